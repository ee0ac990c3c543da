package physical

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A Project computes each of its columns from the input row.
type Project struct {
	unary
	Items []plan.Named
}

func (p *planner) lowerProject(n *plan.Project, required requirement) Node {
	in := p.lowerInput(n, requirement{columns: expr.Columns(exprsOf(n.Items)...), order: required.order})
	return p.project(in, n.Items)
}

// project computes the items. Columns that define the input's order, and that no item keeps, are added after them.
func (p *planner) project(in Node, items []plan.Named) *Project {
	items = slices.Clip(items)
	n := &Project{unary: p.above(in)}
	n.Order.Columns = mapped(n.Order.Columns, func(c *expr.Column) *expr.Column {
		at := indexOrAdd(&items, c)
		return items[at].Column
	})
	n.Items, n.Columns = items, columnsOf(items)
	return n
}

// pick returns a node with exactly the given columns of in. An order that depends on columns is forgotten.
func (p *planner) pick(in Node, columns []*expr.Column) Node {
	if slices.Equal(in.Props().Columns, columns) {
		return in
	}
	n := &Project{unary: p.above(in), Items: passThrough(columns)}
	n.Columns = columns
	if n.Order.Kind != ByArrival {
		n.Order = Order{}
	}
	return n
}

// checked returns in after a node that only evaluates expressions, and so removes or reports the rows for which they fail.
// It protects an operator that evaluates the same expressions and cannot be given a row twice.
func (p *planner) checked(in Node, exprs ...expr.Expr) Node {
	if !slices.ContainsFunc(exprs, expr.CanFail) || slices.ContainsFunc(exprs, expr.IsVolatile) {
		return in
	}
	kept := passThrough(in.Props().Columns)
	return p.project(p.project(in, slices.Concat(kept, mapped(exprs, computed))), kept)
}

// onlyRenames reports whether the output batches are the input batches.
func (n *Project) onlyRenames() bool {
	return slices.EqualFunc(n.Items, n.inputColumns(), func(item plan.Named, c *expr.Column) bool { return item.Expr == expr.Expr(c) })
}

func (n *Project) describe(notation plan.Notation) string {
	text := notation.Items(n.Items)
	if text == notation.Columns(n.inputColumns()) {
		return ""
	}
	return "Project " + text
}

func (n *Project) build(b *builder) pipeline {
	if n.onlyRenames() {
		return b.build(n.Input)
	}
	exprs := exprsOf(n.Items)
	return b.evaluating(n, evaluation{exprs: exprs, create: func() arrowexec.Operator {
		return arrowexec.NewProject(b.env, b.compile(n.inputColumns(), exprs...))
	}})
}

// conversionsOf takes a plan that fits a table to its sink. It returns the projections, in the order in which they apply.
func conversionsOf(fitted plan.Node) (conversions []*plan.Project) {
	for {
		conversion, ok := fitted.(*plan.Project)
		if !ok {
			return conversions
		}
		conversions = slices.Insert(conversions, 0, conversion)
		fitted = conversion.Input
	}
}
