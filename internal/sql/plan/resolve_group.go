package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// A grouping is an aggregation that is still being resolved. Expressions are first bound over the aggregation's input, with
// each aggregate call replaced by the column for its result. They are then lifted above the aggregation: each grouping key
// in them is replaced by the key's column, and no other input column may remain.
type grouping struct {
	node    *Aggregate
	input   scope
	windows *windows
	// computed holds the columns that the select list computes above the aggregation.
	computed columnSet
	// projections are those of the select list. They must pass on any measure that HAVING or ORDER BY adds later.
	projections []*Project
	// ungrouped is Spark's error condition for a column that is neither grouped nor aggregated.
	ungrouped string
	// outer holds the columns of enclosing queries. They are constant within a subquery, so they need no grouping.
	outer []scope
	// outerMeasures is that of the analyzer. Those columns are constant too.
	outerMeasures columnSet
	// correlated has the column and the position of each scalar subquery in the select list that reads the aggregation's input.
	correlated map[*expr.Column]fault.Position
	// firstOver is the lowest window function of the select list. The filter for HAVING goes below it.
	firstOver *Over

	// The rest is for grouping sets. The column set holds the index in sets of each row's grouping set. The keys as the
	// query wrote them, before NULL is substituted for those that a set omits, are in written.
	sets             []keySet
	set              *expr.Column
	written          []Named
	usesGroupingCall bool
}

// scopes returns the names that grouped expressions can use. A window defined by this grouping hides an input column of the same name.
func (g *grouping) scopes() []scope { return []scope{g.windows.scope(), g.input} }

// aggregate finishes a select list that aggregates. If the list has aggregate calls but no GROUP BY, groupBy is nil.
func (s *selection) aggregate(groupBy *sql.Aggregate, positions []fault.Position) (*relation, error) {
	g := s.grouping
	if groupBy != nil {
		if err := s.groupKeys(groupBy, positions); err != nil {
			return nil, err
		}
	}
	for _, p := range s.prerequisites {
		if at, ok := g.correlated[p.Column]; ok && p.subquery != nil {
			return nil, fault.Invalid(at, "SCALAR_SUBQUERY_IS_IN_GROUP_BY_OR_AGGREGATE_FUNCTION",
				"a subquery that reads the grouped rows must be a key, or inside an aggregate").
				WithHint("to group by it, give its alias or its position in GROUP BY, without repeating it; otherwise put it in first(...)")
		}
	}
	g.node.Input = s.windows.over(g.node.Input)
	g.computed, g.ungrouped = columnSet{}, "MISSING_AGGREGATION"
	if len(g.node.Keys) == 0 {
		g.ungrouped = "MISSING_GROUP_BY"
		if groupBy != nil && groupBy.All {
			g.ungrouped = "UNRESOLVED_ALL_IN_GROUP_BY"
		}
	}
	if err := g.liftPrerequisites(s.prerequisites); err != nil {
		return nil, err
	}
	for i, b := range s.output {
		lifted, err := g.lift(b.column, positions[i])
		if err != nil {
			return nil, err
		}
		s.output[i].column = lifted.(*expr.Column)
	}
	s.windows.closed, g.ungrouped = true, "UNRESOLVED_COLUMN.WITH_SUGGESTION"
	s.groupings = append(s.groupings, g)
	n, err := s.applyPrerequisites(g.node, s.prerequisites, g)
	return &relation{node: n, scope: s.output, grouping: g}, err
}

// groupKeys binds the keys of GROUP BY, and adds them to the aggregation.
func (s *selection) groupKeys(q *sql.Aggregate, positions []fault.Position) error {
	g := s.grouping
	all := &sql.Name{At: q.At, Parts: []string{"all"}}
	if m, err := s.find(all); q.All && (m != nil || err != nil) { // A column or an alias of that name comes first.
		q = &sql.Aggregate{At: q.At, Keys: []sql.Expr{all}}
	}
	hasSets := slices.ContainsFunc(q.Keys, func(key sql.Expr) bool { return is[*sql.Grouping](key) })
	// Without grouping sets, a key that repeats another in other words does no harm, and checkpoints may have stored it.
	sameKey := either(hasSets, sameValue, expr.Equal)
	measures := setOf(collect(g.node.Measures, func(m Measure) *expr.Column { return m.Column }))
	// A key may name an item of the select list, in which case it means that item's definition.
	items := substitution{}
	for _, p := range s.prerequisites {
		if p.isComputed() {
			items[p.Column] = items.apply(p.Expr)
			if err := s.checkSize(items[p.Column], p.at); err != nil {
				return err
			}
		}
	}
	available := setOf(slices.Concat(g.input, g.windows.scope(), slices.Concat(g.outer...)).columns())
	add := func(name string, e expr.Expr, at fault.Position) (int, error) {
		column := s.newColumn(name, e)
		e = items.apply(e)
		if err := refuseVariants(at, "GROUP_EXPRESSION_TYPE_IS_NOT_ORDERABLE", e); err != nil {
			return 0, err
		}
		if measures.touches(e) {
			return 0, fault.Invalid(at, "GROUP_BY_POS_AGGREGATE", "a key of GROUP BY cannot hold an aggregate").
				WithHint("group by the other items, or aggregate in a subquery first")
		}
		if err := s.computeBeforeGrouping(expr.Columns(e), false); err != nil {
			return 0, err
		}
		available.add(g.node.Input.Output()...)
		if !available.covers(e) {
			return 0, fault.Invalid(at, "UNSUPPORTED_GENERATOR.OUTSIDE_SELECT",
				"a key of GROUP BY cannot come from a generator or window function of the same select list").
				WithHint("compute it in a subquery in FROM")
		}
		if c, ok := e.(*expr.Column); ok {
			column = c
		}
		i := slices.IndexFunc(g.node.Keys, func(key Named) bool { return sameKey(key.Expr, e) })
		if i < 0 {
			i = len(g.node.Keys)
			g.node.Keys = append(g.node.Keys, Named{column, e})
		}
		return i, nil
	}

	for i, b := range s.output {
		if q.All && !measures.touches(items.apply(b.column)) {
			if _, err := add(b.column.Name, b.column, positions[i]); err != nil {
				return err
			}
		}
	}
	b := *s.binder
	b.clause, b.grouping, b.require = "GROUP BY", nil, s.requireBeforeGrouping
	index := func(key sql.Expr) (int, error) {
		e, err := b.bindOrOrdinal(key, s.output, "GROUP_BY_POS_OUT_OF_RANGE")
		if err != nil {
			return 0, err
		}
		available.add(g.windows.scope().columns()...)
		name := b.defaultName(key)
		if c, ok := e.(*expr.Column); ok {
			name = c.Name
		}
		keys := len(g.node.Keys)
		at, err := add(name, e, key.Pos())
		// A volatile expression is not equal to anything, even itself, so lift would not recognize it. Link the item to its key here.
		i := slices.IndexFunc(s.prerequisites, func(p prerequisite) bool { return p.isComputed() && expr.Expr(p.Column) == e })
		if i >= 0 && len(g.node.Keys) > keys {
			s.prerequisites[i].Expr = g.node.Keys[keys].Column
		}
		return at, err
	}
	if hasSets {
		sets, err := s.expandSets(&sql.Grouping{At: q.At, Items: q.Keys}, index)
		if err == nil {
			g.groupBySets(sets)
		}
		return err
	}
	for _, key := range q.Keys {
		if _, err := index(key); err != nil {
			return err
		}
	}
	return nil
}

// requireBeforeGrouping computes a prerequisite of a key or an aggregate, below the aggregation.
func (b *binder) requireBeforeGrouping(p prerequisite) (err error) {
	g := b.grouping
	g.node.Input, err = b.applyPrerequisites(g.node.Input, []prerequisite{p}, nil)
	return err
}

// computeBeforeGrouping moves the select list's subqueries that give these columns below the aggregation, because a key reads them.
// With operands, it also moves computed columns, as it must for those that such a subquery reads.
func (s *selection) computeBeforeGrouping(columns []*expr.Column, operands bool) error {
	for _, c := range columns {
		i := slices.IndexFunc(s.prerequisites, func(p prerequisite) bool {
			return p.Column == c && (p.subquery != nil || operands && p.isComputed())
		})
		if i < 0 {
			continue
		}
		p := s.prerequisites[i]
		s.prerequisites = slices.Delete(s.prerequisites, i, i+1)
		if err := s.computeBeforeGrouping(p.reads(), true); err != nil {
			return err
		}
		available := setOf(slices.Concat(s.grouping.node.Input.Output(), slices.Concat(s.env.outer...).columns()))
		if len(keep(p.reads(), available.has)) < len(p.reads()) {
			return sql.Unsupported(p.at, "a key with a subquery that reads an aggregate, a generator or a window", "group in a subquery in FROM")
		}
		if err := s.requireBeforeGrouping(p); err != nil {
			return err
		}
	}
	return nil
}

// keyColumns returns the input's columns that are keys as they stand.
func (g *grouping) keyColumns() scope {
	keys := either(g.sets != nil, g.written, g.node.Keys)
	return keep(g.input, func(b binding) bool {
		return slices.ContainsFunc(keys, func(key Named) bool { return key.Expr == expr.Expr(b.column) })
	})
}

// lift rewrites an expression over the aggregation's input as one over its output. If g is nil, it returns e.
func (g *grouping) lift(e expr.Expr, at fault.Position) (expr.Expr, error) {
	if g == nil {
		return e, nil
	}
	if g.sets == nil {
		if lifted, err := g.liftBy(expr.Equal, e, at); err == nil {
			return lifted, nil
		}
	}
	return g.liftBy(sameValue, e, at)
}

// liftBy is lift with a given test of whether an expression is a key.
func (g *grouping) liftBy(same func(a, b expr.Expr) bool, e expr.Expr, at fault.Position) (_ expr.Expr, err error) {
	keys := either(g.sets != nil, g.written, g.node.Keys)
	lifted := expr.Replace(e, func(part expr.Expr) (swapped expr.Expr) {
		if call, ok := part.(*expr.Call); ok && isGroupingCall(call.Name) && err == nil {
			swapped, err = g.liftGroupingCall(call)
			return swapped
		}
		i := slices.IndexFunc(keys, func(key Named) bool { return same(key.Expr, part) })
		if i >= 0 && !is[*expr.Literal](part) {
			swapped = keys[i].Column
		}
		return swapped
	})
	if err != nil {
		return nil, err
	}
	for _, c := range expr.Columns(lifted) {
		if g.computed[c] || g.outerMeasures[c] || slices.Contains(g.node.Output(), c) || slices.Contains(slices.Concat(g.outer...).columns(), c) {
			continue
		}
		name := c.Name
		if i := slices.IndexFunc(g.input, func(b binding) bool { return b.column == c }); i >= 0 {
			name = g.input[i].name
		}
		return nil, fault.Invalid(at, g.ungrouped, "%q is neither grouped nor aggregated", name).
			WithHint("add it to GROUP BY, or write any_value(%s) if any row's value will do", name)
	}
	return lifted, nil
}

// aggregateCall binds an aggregate, and returns the column that will hold its result.
func (b *binder) aggregateCall(call *sql.Call) (expr.Expr, error) {
	if outer, err := b.outerAggregate(call); outer != nil || err != nil {
		return outer, err
	}
	if b.grouping == nil {
		return nil, b.misplacedAggregate(call)
	}
	b.aggregateCalls++
	g := b.grouping
	inner := b.binder("an aggregate", g.input)
	inner.windows, inner.rows = g.windows, g.node.Input
	inner.require = b.requireBeforeGrouping
	aggregate, err := inner.bindAggregate(call)
	if err != nil {
		return nil, err
	}
	if outer := setOf(slices.Concat(g.outer...).columns()); slices.ContainsFunc(aggregate.Args, outer.touches) {
		return nil, fault.Invalid(call.Pos(), "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.CORRELATED_REFERENCE",
			"an aggregate in a subquery cannot take a column of the outer query").
			WithHint("use the outer column outside the aggregate, or aggregate it under an alias in the outer query")
	}
	return g.measure(inner.defaultName(call), aggregate), nil
}

func (b *binder) bindAggregate(call *sql.Call) (*expr.Aggregate, error) {
	name, written := b.functionName(call), call.Args
	if name == "count" && !call.Distinct && len(written) == 1 {
		if star, ok := written[0].(*sql.Star); ok && (len(star.Target) > 0 || len(star.Except) > 0) {
			return nil, fault.Invalid(star.Pos(), "", "count takes only a plain *").
				WithHint("write count(*) for all rows, or list the columns that must not be NULL")
		} else if ok {
			written = nil
		}
	} else if name == "count" && len(written) == 0 {
		return nil, checkArity(call, 1, 1, "count(*) or count(value)")
	}
	args, err := b.arguments(written)
	if err != nil {
		return nil, err
	}
	if call.IgnoreNulls {
		if !slices.Contains([]string{"first", "first_value", "last", "last_value", "any_value"}, name) {
			return nil, misplacedModifier(call, "IGNORE NULLS")
		}
		args = append(args, expr.Bool(true))
	}
	fns := b.functions(call.Pos())
	for _, key := range call.Within {
		value, err := b.bind(key.Expr)
		if err != nil {
			return nil, err
		}
		if call.Distinct && !slices.ContainsFunc(args, func(arg expr.Expr) bool { return expr.Equal(arg, value) }) {
			return nil, fault.Invalid(key.Expr.Pos(), "INVALID_WITHIN_GROUP_EXPRESSION.MISMATCH_WITH_DISTINCT_INPUT",
				"with DISTINCT, only the argument itself can give the order").
				WithHint("remove the repeats in a subquery first")
		}
		fns.Within = append(fns.Within, functions.Order{Expr: value, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	aggregate, err := fns.Aggregate(name, args...)
	if err != nil {
		return nil, err
	}
	aggregate.Distinct = call.Distinct
	if call.Filter != nil {
		if aggregate.Filter, err = b.condition(call.Filter, "INVALID_AGGREGATE_FILTER.NOT_BOOLEAN"); err != nil {
			return nil, err
		}
	}
	if call.Distinct && slices.ContainsFunc(args, func(e expr.Expr) bool { return e.Type().Contains(types.KindMap) }) {
		return nil, fault.Invalid(call.Pos(), "UNSUPPORTED_FEATURE.SET_OPERATION_ON_MAP_TYPE", "DISTINCT cannot compare maps").
			WithHint("use array_sort(map_entries(...)) in the map's place")
	}
	return aggregate, nil
}

// measure returns the column for an aggregate call. A call that is written several times is computed once.
func (g *grouping) measure(name string, a *expr.Aggregate) *expr.Column {
	for _, m := range g.node.Measures {
		// Binding may move a constant argument into the accumulator. Such calls differ only in their column names.
		if b := m.Aggregate; m.Column.Name == name && a.Name == b.Name && a.Distinct == b.Distinct &&
			expr.Equal(a.Filter, b.Filter) && slices.EqualFunc(a.Args, b.Args, expr.Equal) {
			return m.Column
		}
	}
	column := &expr.Column{Name: name, T: a.T}
	g.node.Measures = append(g.node.Measures, Measure{column, a})
	for _, p := range g.projections {
		p.Items = append(p.Items, Named{column, column})
	}
	return column
}

func (b *binder) misplacedAggregate(call *sql.Call) error {
	condition, hint := "UNSUPPORTED_EXPR_FOR_OPERATOR", "aggregate in a subquery, and use the result by its alias"
	switch b.clause {
	case "WHERE":
		condition, hint = "INVALID_WHERE_CONDITION", "WHERE chooses rows before they are grouped; use HAVING"
	case "GROUP BY":
		condition = "GROUP_BY_AGGREGATE"
	case "an aggregate":
		condition = "NESTED_AGGREGATE_FUNCTION"
	}
	if b.inPipe {
		condition, hint = "PIPE_OPERATOR_CONTAINS_AGGREGATE_FUNCTION", "use |> AGGREGATE"
	}
	return fault.Invalid(call.Pos(), condition, "the aggregate %s cannot be used in %s", call.Name, b.clause).WithHint("%s", hint)
}

// absorbWindow moves a window or session from the keys into the Aggregate's own field, which lets the operator aggregate
// by panes. It must run last, when no clause can add another measure that reads the window.
func (g *grouping) absorbWindow() error {
	for _, b := range g.windows.scope() {
		rest := *g.node
		rest.Keys = keep(rest.Keys, func(key Named) bool { return key.Column != b.column })
		absorbable := len(rest.Keys) < len(g.node.Keys) && !slices.Contains(reads(&rest), b.column)
		switch {
		case g.windows.session != nil && !absorbable:
			return sessionOutsideKeys(g.windows.at)
		case g.windows.session != nil:
			g.node.Keys, g.node.Session = rest.Keys, g.windows.session
		case absorbable && is[*Window](g.node.Input):
			g.node.Keys, g.node.Window, g.node.Input = rest.Keys, g.windows.time, g.node.Input.Inputs()[0]
		}
	}
	return nil
}
