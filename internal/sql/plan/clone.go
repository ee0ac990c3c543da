package plan

import (
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// rewriteAll is rewrite for n and all the nodes under it.
func rewriteAll(n Node, f func(expr.Expr) expr.Expr) Node {
	n = rewrite(n, f)
	replaceInputs(n, func(input Node) Node { return rewriteAll(input, f) })
	return n
}

// freeColumns returns the columns that a plan reads but does not make: those of the queries around it.
func freeColumns(n Node) []*expr.Column {
	var read []*expr.Column
	made := columnSet{}
	find(n, func(n Node) bool {
		read = append(read, reads(n)...)
		made.add(n.Output()...)
		return false
	})
	return keep(expr.Columns(asExprs(read)...), func(c *expr.Column) bool { return !made[c] })
}

func asExprs(columns []*expr.Column) []expr.Expr {
	return collect(columns, func(c *expr.Column) expr.Expr { return c })
}

// clone returns a copy of a plan that makes columns of its own, and which of those stands for each of the plan's.
func (a *analyzer) clone(n Node, at fault.Position) (Node, substitution, error) {
	renamed, nodes := substitution{}, 0
	find(n, func(n Node) bool {
		for _, c := range n.Output() {
			if renamed[c] == nil {
				renamed[c] = new(*c)
			}
		}
		nodes++
		return false
	})
	a.relations += nodes
	if a.relations > maxRelations {
		return n, nil, tooLarge(at, maxRelations, "steps")
	}
	n = rewriteAll(n, renamed.apply)
	find(n, func(n Node) bool { renameColumns(n, renamed); return false })
	return n, renamed, a.spend(len(renamed), at)
}

// renameColumns changes the columns that n, a result of rewrite, holds outside its expressions.
func renameColumns(n Node, renamed substitution) {
	rename := func(c *expr.Column) *expr.Column {
		other, _ := renamed[c].(*expr.Column)
		return other
	}
	named := func(item Named) Named { return Named{rename(item.Column), item.Expr} }
	switch n := n.(type) {
	case *Scan:
		n.Columns = collect(n.Columns, rename)
	case *Values:
		n.Columns = collect(n.Columns, rename)
	case *Range:
		n.Columns = collect(n.Columns, rename)
	case *Union:
		n.Columns = collect(n.Columns, rename)
	case *Process:
		n.Columns = collect(n.Columns, rename)
	case *Project:
		n.Items = collect(n.Items, named)
	case *Watermark:
		n.Column = rename(n.Column)
	case *Window:
		n.Column = rename(n.Column)
	case *Deduplicate:
		n.Keys = collect(n.Keys, rename)
	case *Generate:
		n.Index, n.Element = rename(n.Index), rename(n.Element)
	case *Over:
		n.Calls = collect(n.Calls, func(call OverCall) OverCall { call.Column = rename(call.Column); return call })
	case *Aggregate:
		if n.Window != nil {
			n.Window.Column = rename(n.Window.Column)
		}
		if n.Session != nil {
			n.Session.Column = rename(n.Session.Column)
		}
		n.Keys = collect(n.Keys, named)
		n.Measures = collect(n.Measures, func(m Measure) Measure { return Measure{rename(m.Column), m.Aggregate} })
	}
}
