package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// A grouping is an aggregation while its query is being resolved. Expressions
// are bound over its input, with a column in the place of each aggregate, and
// then lifted: each key in them becomes the key's column, and no input column may remain.
type grouping struct {
	node    *Aggregate
	input   scope
	windows *windows
	// computed holds the columns that the select list makes above the node.
	computed columnSet
	// carriers are the select list's projections, which must pass on a measure that HAVING or ORDER BY adds.
	carriers []*Project
	// ungrouped is Spark's condition for a column that cannot be lifted.
	ungrouped string
	// outer holds the columns around a subquery, which are the same for all its rows.
	outer []scope
	// correlated is a scalar subquery of the select list that reads the input, if there is one.
	correlated *sql.Subquery
	// firstOver is the lowest window function of the select list, which HAVING must precede.
	firstOver *Over

	// With grouping sets, the column set says which of sets a row is in, and written holds the keys as if all were in each.
	sets       []keySet
	set        *expr.Column
	written    []Named
	asksForSet bool
}

// scopes returns the names that grouped expressions see. A new window hides an older one.
func (g *grouping) scopes() []scope { return []scope{g.windows.scope(), g.input} }

// aggregate ends a select list that groups. GroupBy is nil if only its aggregates say so.
func (s *selection) aggregate(groupBy *sql.Aggregate, places []fault.Position) (*relation, error) {
	g := s.grouping
	if g.correlated != nil {
		return nil, fault.Invalid(g.correlated.Pos(), "SCALAR_SUBQUERY_IS_IN_GROUP_BY_OR_AGGREGATE_FUNCTION", "a subquery that reads the grouped rows must be inside an aggregate").
			WithHint("put it in first(...), or group in a subquery in FROM")
	}
	if groupBy != nil {
		if err := s.groupKeys(groupBy, places); err != nil {
			return nil, err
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
	if err := g.liftSteps(s.steps); err != nil {
		return nil, err
	}
	for i, b := range s.output {
		lifted, err := g.lift(b.column, places[i])
		if err != nil {
			return nil, err
		}
		s.output[i].column = lifted.(*expr.Column)
	}
	s.windows.closed, g.ungrouped = true, "UNRESOLVED_COLUMN.WITH_SUGGESTION"
	s.groupings = append(s.groupings, g)
	n, err := s.stack(g.node, s.steps, g)
	return &relation{node: n, scope: s.output, grouping: g}, err
}

func (s *selection) groupKeys(q *sql.Aggregate, places []fault.Position) error {
	g := s.grouping
	measures := setOf(collect(g.node.Measures, func(m Measure) *expr.Column { return m.Column }))
	// A key may name an item of the select list, and then stands for that item's definition.
	items := substitution{}
	for _, step := range s.steps {
		if step.isComputed() {
			items[step.Column] = items.apply(step.Expr)
			if err := s.checkSize(items[step.Column], step.at); err != nil {
				return err
			}
		}
	}
	available := setOf(slices.Concat(g.input, g.windows.scope(), slices.Concat(g.outer...)).columns())
	add := func(name string, e expr.Expr, at fault.Position) (int, error) {
		column := s.newColumn(name, e)
		e = items.apply(e)
		if measures.touches(e) {
			return 0, fault.Invalid(at, "GROUP_BY_POS_AGGREGATE", "a key of GROUP BY cannot hold an aggregate").WithHint("group by the other items, or aggregate in a subquery first")
		}
		if !available.covers(e) {
			return 0, fault.Invalid(at, "UNSUPPORTED_GENERATOR.OUTSIDE_SELECT", "a key of GROUP BY cannot come from a generator, subquery or window function of the same select list").
				WithHint("compute it in a subquery in FROM")
		}
		if c, ok := e.(*expr.Column); ok {
			column = c
		}
		i := slices.IndexFunc(g.node.Keys, func(key Named) bool { return expr.Equal(key.Expr, e) })
		if i < 0 {
			i, g.node.Keys = len(g.node.Keys), append(g.node.Keys, Named{column, e})
		}
		return i, nil
	}

	for i, b := range s.output {
		if q.All && !measures.touches(items.apply(b.column)) {
			if _, err := add(b.name, b.column, places[i]); err != nil {
				return err
			}
		}
	}
	b := *s.binder
	b.clause, b.grouping, b.require = "GROUP BY", nil, nil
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
		// A volatile item equals nothing, not even its own definition, so it is tied to its key here.
		if i := slices.IndexFunc(s.steps, func(st step) bool { return st.isComputed() && expr.Expr(st.Column) == e }); i >= 0 && len(g.node.Keys) > keys {
			s.steps[i].Expr = g.node.Keys[keys].Column
		}
		return at, err
	}
	if slices.ContainsFunc(q.Keys, func(key sql.Expr) bool { return is[*sql.Grouping](key) }) {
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

// lift rewrites an expression over the input as one over the groups. Without a grouping it returns e.
func (g *grouping) lift(e expr.Expr, at fault.Position) (_ expr.Expr, err error) {
	if g == nil {
		return e, nil
	}
	keys := either(g.sets != nil, g.written, g.node.Keys)
	lifted := expr.Replace(e, func(part expr.Expr) (swapped expr.Expr) {
		if call, ok := part.(*expr.Call); ok && isGroupingCall(call.Name) && err == nil {
			swapped, err = g.liftGroupingCall(call)
		} else if i := slices.IndexFunc(keys, func(key Named) bool { return expr.Equal(key.Expr, part) }); i >= 0 && !is[*expr.Literal](part) {
			swapped = keys[i].Column
		}
		return swapped
	})
	if err != nil {
		return nil, err
	}
	for _, c := range expr.Columns(lifted) {
		if g.computed[c] || slices.Contains(g.node.Output(), c) || slices.Contains(slices.Concat(g.outer...).columns(), c) {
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
	if b.grouping == nil {
		return nil, b.misplacedAggregate(call)
	}
	g := b.grouping
	inner := b.binder("an aggregate", g.input)
	inner.windows = g.windows
	inner.require = func(s step) (err error) {
		g.node.Input, err = b.stack(g.node.Input, []step{s}, nil)
		return err
	}
	aggregate, err := inner.bindAggregate(call)
	if err != nil {
		return nil, err
	}
	if outer := setOf(slices.Concat(g.outer...).columns()); slices.ContainsFunc(aggregate.Args, outer.touches) {
		return nil, fault.Invalid(call.Pos(), "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.CORRELATED_REFERENCE", "an aggregate in a subquery cannot take a column of the outer query").
			WithHint("use the outer column outside the aggregate, or aggregate it under an alias in the outer query")
	}
	return g.measure(inner.defaultName(call), aggregate), nil
}

func (b *binder) bindAggregate(call *sql.Call) (*expr.Aggregate, error) {
	name, written := b.functionName(call), call.Args
	if name == "count" && !call.Distinct && len(written) == 1 {
		if star, ok := written[0].(*sql.Star); ok && (len(star.Target) > 0 || len(star.Except) > 0) {
			return nil, fault.Invalid(star.Pos(), "", "count takes only a plain *").WithHint("write count(*) for all rows, or list the columns that must not be NULL")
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
			return nil, fault.Invalid(key.Expr.Pos(), "INVALID_WITHIN_GROUP_EXPRESSION.MISMATCH_WITH_DISTINCT_INPUT", "with DISTINCT, only the argument itself can give the order").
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

// measure returns the column of an aggregate, which is computed once however often it is written.
func (g *grouping) measure(name string, a *expr.Aggregate) *expr.Column {
	for _, m := range g.node.Measures {
		// The name tells apart constant arguments that binding has absorbed.
		if b := m.Aggregate; m.Column.Name == name && a.Name == b.Name && a.Distinct == b.Distinct &&
			expr.Equal(a.Filter, b.Filter) && slices.EqualFunc(a.Args, b.Args, expr.Equal) {
			return m.Column
		}
	}
	column := &expr.Column{Name: name, T: a.T}
	g.node.Measures = append(g.node.Measures, Measure{column, a})
	for _, carrier := range g.carriers {
		carrier.Items = append(carrier.Items, Named{column, column})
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
	return fault.Invalid(call.Pos(), condition, "the aggregate %s cannot be used in %s", call.Name, b.clause).WithHint("%s", hint)
}

// absorbWindow moves a window or session from the keys into the node itself, which can then
// aggregate by panes. It runs last, when no clause can add a measure that reads the window.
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
