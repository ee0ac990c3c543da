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

// A decorrelator turns a subquery that reads outer columns into a plan that does not, and conditions
// for a join: the subquery's rows for an outer row are the plan's rows that meet the conditions with it.
//
// Conditions rise through the plan. An equality passes an aggregation as one more key. Where nothing else
// serves, the plan is joined to the domain, which is the distinct values of the outer columns, and reads those.
type decorrelator struct {
	*analyzer
	rows    Node // the outer ones
	columns []*expr.Column
	outer   columnSet
	at      fault.Position
	// err is the first failure. After it the methods return plans that nobody runs.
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
		conditions = d.ties(local)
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

// keyed restates conditions as equalities with new columns, so that an outer row matches one value of those.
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
			return d.keyed(n, d.ties(local))
		}
		c := &expr.Column{Name: "key", T: key.Right.Type()}
		keys, restated = append(keys, Named{c, key.Right}), append(restated, operator(either(key.NullSafe, "<=>", "="), key.Left, c))
	}
	return extend(n, keys...), columnsOf(keys), restated
}

// joinGroup joins left with an aggregation that has no keys. That gives a row even for no input, so
// the measures it returns supply the result for no rows where the join finds no group.
func (d *decorrelator) joinGroup(left Node, a *Aggregate, local substitution) (Node, []Named) {
	rows, grouped := counting(), *a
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
	return &Join{Left: left, Right: right, Kind: LeftOuter, Condition: expr.Conjoin(collect(conditions, local.apply)), Position: d.at}, measures
}

// localize joins n with the domain under the conditions. It returns the columns that then stand for the outer ones.
func (d *decorrelator) localize(n Node, conditions []expr.Expr) (Node, substitution) {
	domain, local := d.domain()
	return &Join{Left: n, Right: domain, Condition: expr.Conjoin(collect(conditions, local.apply)), Position: d.at}, local
}

// ties equates each outer column with the one that stands for it.
func (d *decorrelator) ties(local substitution) []expr.Expr {
	if d.err != nil {
		return nil
	}
	return collect(d.columns, func(c *expr.Column) expr.Expr { return operator("<=>", c, local[c]) })
}

func (d *decorrelator) domain() (Node, substitution) {
	const remedy = "refer to the outer row only in WHERE, with equalities such as inner.key = outer.key"
	switch {
	case IsStreaming(d.rows):
		d.refuse("on a stream, a subquery that must be computed for each row", remedy)
	case slices.ContainsFunc(d.columns, func(c *expr.Column) bool { return operator("<=>", c, c) == nil }):
		d.refuse("a subquery that must be computed for each value of a map", "select the map's entry under an alias first")
	case slices.ContainsFunc(d.groupings, func(g *grouping) bool { return g.windows.session != nil }):
		d.refuse("after session_window(), a subquery that must be computed for each row", remedy)
	}
	keys := d.standIns()
	rows, renamed, err := d.clone(d.source(), d.at)
	d.err = cmp.Or(d.err, err)
	return rewrite(&Aggregate{Unary: Unary{rows}, Keys: keys, Position: d.at}, renamed.apply), inverse(keys)
}

// source returns the outer rows without the subqueries already joined to them, or each would be copied for the next.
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

// standIns defines a new column as each outer one.
func (d *decorrelator) standIns() []Named {
	return collect(d.columns, func(c *expr.Column) Named { return Named{&expr.Column{Name: c.Name, T: c.T}, c} })
}

func inverse(standIns []Named) substitution {
	s := substitution{}
	for _, item := range standIns {
		s[item.Expr.(*expr.Column)] = item.Column
	}
	return s
}
