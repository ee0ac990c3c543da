package plan

import (
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// Values is a table of expressions that read no column. A SELECT without FROM reads one row that has no columns.
type Values struct {
	Leaf
	Rows [][]expr.Expr
}

func (v *Values) rewrite(r rewriter) {
	v.Columns = r.columns(v.Columns)
	v.Rows = collect(v.Rows, r.exprs)
}

func (v *Values) explain(p printer) string {
	return "Values, " + count(len(v.Rows), "row") + ": " + p.columns(v.Columns)
}

func (v *Values) pruneColumns(needed columnSet) Node {
	v.Rows = collect(v.Rows, func(row []expr.Expr) []expr.Expr { return neededOf(row, v.Columns, needed) })
	v.Columns = keep(v.Columns, needed.has)
	return v
}

func (v *Values) decorrelate(d *decorrelator) (Node, []expr.Expr) {
	d.refuse("an outer column in VALUES", "write SELECT in its place")
	return v, nil
}
