package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// lacksDomain reports whether the outer columns have no set of distinct values to compute a subquery for. That is so if they
// come from a stream, or cannot be compared, as maps and variants cannot.
func (d *decorrelator) lacksDomain() bool {
	return slices.ContainsFunc(d.columns, func(c *expr.Column) bool { return IsStreaming(d.rows) || operator("<=>", c, c) == nil })
}

// asLateralView returns the view that is equivalent to a lateral join with a generator, apart from the condition of an inner
// join. It returns nil if there is none.
func asLateralView(q *sql.Join) *sql.LateralView {
	view, right := &sql.LateralView{Outer: q.Kind == LeftOuter}, q.Right
	if alias, ok := right.(*sql.Alias); ok {
		view.Name, view.Columns, right = alias.Name, alias.Columns, alias.Input
	}
	function, ok := right.(*sql.TableFunction)
	on, isLiteral := q.On.(*sql.Literal)
	if !ok || !isGenerator(function.Call.Name) || view.Outer && q.On != nil && (!isLiteral || !on.Value.IsTrue()) {
		return nil
	}
	view.Generator = function.Call
	return view
}

// lateralGenerator resolves a lateral join as the view that asLateralView has returned for it.
func (a *analyzer) lateralGenerator(q *sql.Join, view *sql.LateralView, left *relation) (*relation, error) {
	r, err := a.lateralView(view, left)
	if err != nil || q.On == nil {
		return r, err
	}
	on, err := a.binder("ON", r.scope).condition(q.On, "JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE")
	if err != nil {
		return nil, err
	}
	return &relation{node: &Filter{Unary: Unary{r.node}, Condition: on}, scope: r.scope}, nil
}
