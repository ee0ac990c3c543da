package plan

import (
	"cmp"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A decorrelator rewrites a correlated subquery, which reads columns of an outer query, as a join. It
// produces a plan that reads no outer column, and join conditions: the subquery's rows for an outer row are
// those rows of the plan that satisfy the conditions together with that row.
//
// Conditions on outer columns are pulled up through the plan. An equality passes through an aggregation by becoming
// an extra grouping key. Where a condition cannot be pulled up, the plan is joined to the domain, which is the set
// of distinct values of the outer columns, and reads the values from there.
type decorrelator struct {
	*analyzer
	// rows is the outer query's plan. The columns of it that the subquery reads are in both columns and outer.
	rows    Node
	columns []*expr.Column
	outer   columnSet
	at      fault.Position
	// err is the first failure. Once it is set, the methods return plans that are never run.
	err error
}

func (a *analyzer) decorrelator(rows, subquery Node, at fault.Position) *decorrelator {
	columns := keep(freeColumns(subquery), setOf(rows.Output()).has)
	return &decorrelator{analyzer: a, rows: rows, columns: columns, outer: setOf(columns), at: at}
}

func (d *decorrelator) refuse(feature, remedy string) {
	d.err = cmp.Or[error](d.err, sql.Unsupported(d.at, feature, remedy))
}

func (d *decorrelator) readsOuter(n Node) bool { return slices.ContainsFunc(reads(n), d.outer.has) }

// A correlatable node can stand in a subquery at or above a reference to an outer column. Any other node is refused there,
// because a node that combines rows would mix those that belong to different outer rows.
type correlatable interface {
	// decorrelate implements [decorrelator.pull] for the node. It must leave the node itself unchanged.
	decorrelate(d *decorrelator) (Node, []expr.Expr)
}

// pull returns a version of n that reads no outer column, and the conditions that select its rows for an outer row.
func (d *decorrelator) pull(n Node) (Node, []expr.Expr) {
	if d.err != nil || find(n, d.readsOuter) == nil {
		return n, nil
	}
	if node, ok := n.(correlatable); ok {
		return node.decorrelate(d)
	}
	name, _ := newPrinter(n, sinks.Append).summary(n)
	d.refuse("an outer column under "+name, "compare with it in WHERE, at the top of the subquery")
	return n, nil
}

// split separates the conjuncts that read an outer column from those that do not.
func (d *decorrelator) split(condition expr.Expr) (correlated, own []expr.Expr) {
	conjuncts := expr.Conjuncts(condition)
	return keep(conjuncts, d.outer.touches), slices.DeleteFunc(conjuncts, d.outer.touches)
}

// pullThrough decorrelates a node that has one input and treats each row separately. It returns a copy of the node.
func pullThrough[N Node](d *decorrelator, n N) (N, []expr.Expr) {
	input, conditions := d.pull(n.Inputs()[0])
	var local substitution
	if d.readsOuter(n) {
		input, local = d.localize(input, conditions)
		conditions = d.domainEqualities(local)
	}
	n = rewrite(n, local.apply)
	n.replaceInputs(func(Node) Node { return input })
	return n, conditions
}

// pullThroughKeyed is pullThrough for a node that combines rows. The caller must make the copy
// group by the returned keys as well, so that rows for different outer rows stay apart.
func pullThroughKeyed[N Node](d *decorrelator, n N) (pulled N, keys []*expr.Column, conditions []expr.Expr) {
	pulled, conditions = pullThrough(d, n)
	pulled.replaceInputs(func(input Node) Node {
		input, keys, conditions = d.keyed(input, conditions)
		return input
	})
	return pulled, keys, conditions
}

// keyed rewrites the conditions as equalities with new key columns, which it adds to n. Each outer row then
// matches exactly one value of the keys, so grouping by them keeps outer rows apart.
func (d *decorrelator) keyed(n Node, conditions []expr.Expr) (Node, []*expr.Column, []expr.Expr) {
	var keys []Named
	var restated []expr.Expr
	inner := setOf(n.Output())
	for _, condition := range conditions {
		if d.outer.covers(condition) {
			restated = append(restated, condition)
			continue
		}
		key, ok := joinKey(condition, d.outer, inner)
		if !ok {
			n, local := d.localize(n, conditions)
			if d.err != nil {
				return n, nil, nil
			}
			return d.keyed(n, d.domainEqualities(local))
		}
		c := &expr.Column{Name: "key", T: key.Right.Type()}
		keys = append(keys, Named{c, key.Right})
		restated = append(restated, operator(either(key.NullSafe, "<=>", "="), key.Left, c))
	}
	return extend(n, keys...), columnsOf(keys), restated
}

// joinGroup left-joins left with a correlated aggregation that has no keys. Such an aggregation has a result even for empty input,
// such as 0 for count. So the returned measures substitute that result wherever the join finds no group.
func (d *decorrelator) joinGroup(left Node, a *Aggregate, local substitution) (Node, []Named) {
	rows, grouped := countMeasure(), *a
	grouped.Measures = []Measure{rows}
	var measures []Named
	for _, m := range a.Measures {
		found := new(*m.Column)
		grouped.Measures = append(grouped.Measures, Measure{found, m.Aggregate})
		var value expr.Expr = found
		empty := m.Aggregate.New()
		empty.Grow(1)
		result, err := empty.Result(column.Heap(), []int32{0})
		d.err = cmp.Or(d.err, err)
		if err == nil && !column.Valid(result).Null(0) {
			value = when(operator("isnull", rows.Column), &expr.Literal{T: found.T, Value: result}, found)
		}
		measures = append(measures, Named{m.Column, value})
	}
	right, conditions := grouped.groupByOuterRow(d)
	on := expr.Conjoin(collect(conditions, local.apply))
	return &Join{Left: left, Right: right, Kind: LeftOuter, Condition: on, Position: d.at}, measures
}

// localize joins n with the domain on the conditions. The substitution maps each outer column to the domain's copy of it.
func (d *decorrelator) localize(n Node, conditions []expr.Expr) (Node, substitution) {
	domain, local := d.domain()
	return &Join{Left: n, Right: domain, Condition: expr.Conjoin(collect(conditions, local.apply)), Position: d.at}, local
}

// domainEqualities returns a null-safe equality between each outer column and the domain's copy of it.
func (d *decorrelator) domainEqualities(local substitution) []expr.Expr {
	if d.err != nil {
		return nil
	}
	return collect(d.columns, func(c *expr.Column) expr.Expr { return operator("<=>", c, local[c]) })
}

// domain returns a plan for the distinct values of the outer columns, and a substitution from those columns to the plan's.
func (d *decorrelator) domain() (Node, substitution) {
	const remedy = "refer to the outer row only in WHERE, with equalities such as inner.key = outer.key"
	switch {
	case IsStreaming(d.rows):
		d.refuse("on a stream, a subquery that must be computed for each row", remedy)
	case slices.ContainsFunc(d.columns, func(c *expr.Column) bool { return operator("<=>", c, c) == nil }):
		d.refuse("a subquery that must be computed for each value of a map or a variant",
			"select the part that it needs under an alias first")
	case slices.ContainsFunc(d.groupings, func(g *grouping) bool { return g.windows.session != nil }):
		d.refuse("after session_window(), a subquery that must be computed for each row", remedy)
	}
	keys := d.copyOuterColumns()
	rows, renamed, err := d.clone(d.source(), d.at)
	d.err = cmp.Or(d.err, err)
	return rewrite(&Aggregate{Unary: Unary{rows}, Keys: keys, Position: d.at}, renamed.apply), inverse(keys)
}

// source returns the outer rows without the subqueries that are already joined to them.
// Otherwise each subquery would be cloned again for the domain of the next.
func (d *decorrelator) source() Node {
	n := d.rows
	for {
		j, isJoin := n.(*Join)
		if !is[*Project](n) && (!isJoin || j.Kind != LeftOuter && !j.onlyFilters()) {
			return n
		}
		if below := setOf(n.Inputs()[0].Output()); len(keep(d.columns, below.has)) < len(d.columns) {
			return n
		}
		n = n.Inputs()[0]
	}
}

// copyOuterColumns returns an item for each outer column, which defines a new column with the same value.
func (d *decorrelator) copyOuterColumns() []Named {
	return collect(d.columns, func(c *expr.Column) Named { return Named{&expr.Column{Name: c.Name, T: c.T}, c} })
}

// inverse maps each original column to its copy.
func inverse(copies []Named) substitution {
	s := substitution{}
	for _, item := range copies {
		s[item.Expr.(*expr.Column)] = item.Column
	}
	return s
}
