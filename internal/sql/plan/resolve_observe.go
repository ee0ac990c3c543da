package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// observe resolves the metrics as the select list of an aggregation without keys, and then
// takes that plan apart into the measures and the expressions over them.
func (a *analyzer) observe(q *sql.Observe, in *relation) (*relation, error) {
	refuse := func(condition, message, remedy string) (*relation, error) {
		return nil, fault.Invalid(q.Pos(), "INVALID_OBSERVED_METRICS."+condition, "%s", message).WithHint("%s", remedy)
	}
	if q.Name == "" || len(q.Metrics) == 0 {
		return refuse("MISSING_NAME", "an observation needs a name and a metric", `write Observe("rows", fn.Count(fn.Lit(1)))`)
	}
	in = in.sealed()
	grouped, err := a.selectList(q.Metrics, &sql.Aggregate{At: q.At}, q.Pos(), in)
	if err != nil {
		return nil, err
	}
	n, below := &Observe{Unary: Unary{in.node}, Name: q.Name, Origin: q}, grouped.result()
	n.Metrics = passThrough(below.Output())
	for p, ok := below.(*Project); ok; p, ok = below.(*Project) {
		defined := definitions(p.Items)
		n.Metrics, below = collect(n.Metrics, func(m Named) Named { return Named{m.Column, defined.apply(m.Expr)} }), p.Input
	}
	aggregate, ok := below.(*Aggregate)
	if !ok || aggregate.Input != in.node {
		return refuse("WINDOW_EXPRESSIONS_UNSUPPORTED",
			"a metric cannot hold a window, a generator or a subquery", "compute that in a column before Observe")
	}
	if slices.ContainsFunc(n.Metrics, func(m Named) bool { return expr.IsVolatile(m.Expr) }) {
		return refuse("NON_AGGREGATE_FUNC_ARG_IS_NON_DETERMINISTIC", "a metric cannot be random outside an aggregate", "put it inside one")
	}
	for i, m := range n.Metrics {
		if slices.ContainsFunc(n.Metrics[:i], func(other Named) bool { return other.Column.Name == m.Column.Name }) {
			return nil, fault.Invalid(q.Pos(), "COLUMN_ALREADY_EXISTS", "two metrics are named %q", m.Column.Name).WithHint("rename one with As")
		}
	}
	n.Measures = aggregate.Measures
	return &relation{node: n, scope: in.scope}, nil
}
