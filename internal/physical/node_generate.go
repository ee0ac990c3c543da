package physical

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A Generate repeats each row for every element of a collection.
// Its columns are Kept, then the element's index if it is Indexed, and then the element.
type Generate struct {
	unary
	Collection expr.Expr
	Kept       []*expr.Column
	// Outer keeps a row whose collection is empty or NULL, with NULLs.
	Outer, Indexed bool
}

func (p *planner) lowerGenerate(n *plan.Generate, required requirement) Node {
	g := &Generate{unary: p.above(p.lowerWholeInput(n, required.order)), Collection: n.Collection, Outer: n.Outer}
	g.Kept = among(g.Columns, required.columns, g.Order.Columns)
	index := n.Index
	if index == nil && g.Order.Kind == ByValue { // Nothing else keeps the elements of a collection in their order.
		index = &expr.Column{T: types.Int}
	}
	g.Columns = slices.Clone(g.Kept)
	if index != nil {
		g.Indexed = true
		g.Columns = append(g.Columns, index)
	}
	g.Columns = append(g.Columns, n.Element)
	g.Order = g.Order.multiplied(index)
	return g
}

func (g *Generate) describe(n plan.Notation) string {
	text := "Generate from " + n.Expr(g.Collection)
	if g.Outer {
		text += ", outer"
	}
	return text + ": " + n.Columns(g.Columns)
}

func (g *Generate) build(b *builder) pipeline {
	keep := indexesIn(g.inputColumns(), g.Kept)
	return b.evaluating(g, evaluation{exprs: []expr.Expr{g.Collection}, create: func() arrowexec.Operator {
		collection := b.compile(g.inputColumns(), g.Collection)[0]
		return arrowexec.NewGenerate(b.env, arrowexec.GenerateOptions{Collection: collection, Outer: g.Outer, Indexed: g.Indexed, Keep: keep})
	}})
}
