package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Generate repeats each row for every element of an array or entry of a map, as explode does.
type Generate struct {
	Unary
	Collection expr.Expr
	// Outer means that a row whose collection is empty or NULL is kept once, with NULL in the new columns.
	Outer bool
	// Index, if set, numbers the elements from 0.
	Index *expr.Column
	// Element holds an array's element, or a map's entry as a struct of key and value.
	Element *expr.Column
}

// Output returns the input's columns, the index if there is one, and the element.
func (g *Generate) Output() []*expr.Column { return slices.Concat(g.Input.Output(), g.generated()) }

func (g *Generate) generated() []*expr.Column {
	if g.Index == nil {
		return []*expr.Column{g.Element}
	}
	return []*expr.Column{g.Index, g.Element}
}

func (g *Generate) rewrite(r rewriter) {
	g.Collection = r.expr(g.Collection)
	g.Element = r.column(g.Element)
	if g.Index != nil {
		g.Index = r.column(g.Index)
	}
}

func (g *Generate) explain(p printer) string {
	return "Generate " + p.columns(g.generated()) + " from " + p.top(g.Collection) + either(g.Outer, ", outer", "")
}

func (*Generate) checkStream(sinks.Mode) error { return nil }

func (g *Generate) pushFilters(preds []predicate) Node { return pushThrough(g, preds, g.notEmpty()) }

// notEmpty returns the predicate that Spark infers from a generator over a column: that the column has elements.
func (g *Generate) notEmpty() []expr.Expr {
	if g.Outer || !is[*expr.Column](g.Collection) {
		return nil
	}
	length := operator("size", g.Collection)
	if length == nil {
		return nil
	}
	return []expr.Expr{operator(">", length, expr.Fixed(types.Int, int32(0)))}
}

func (g *Generate) pruneColumns(needed columnSet) Node {
	if !needed[g.Index] {
		g.Index = nil
	}
	return pruneInputs(g, needed)
}

func (*Generate) gathersRows() {}

func (g *Generate) decorrelate(d *decorrelator) (Node, []expr.Expr) { return pullThrough(d, g) }
