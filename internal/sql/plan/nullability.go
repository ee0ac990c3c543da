package plan

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// Schema returns the columns of an analyzed plan as Spark shows them to users. A field that is not nullable never holds a NULL.
// Sinks and state do not use this schema: for them, every field is nullable.
func Schema(n Node) *arrow.Schema {
	known := nullabilities(n)
	return arrow.NewSchema(collect(n.Output(), func(c *expr.Column) arrow.Field {
		return known[c].Mark(types.Field{Name: c.Name, Type: c.T}.Arrow())
	}), nil)
}

// A nullTracker is a node that knows where its output holds no NULL.
type nullTracker interface {
	// trackNulls is given what is known about the columns of the node's inputs, and updates it for the node's output.
	trackNulls(known expr.Nullabilities)
}

// nullabilities returns what is known about the output of a plan. Without a nullTracker, a node with one input keeps
// what is known about the columns that it passes on, and all other columns are nullable.
func nullabilities(root Node) expr.Nullabilities {
	known := expr.Nullabilities{}
	walk(root, func(n Node) {
		if tracker, ok := n.(nullTracker); ok {
			tracker.trackNulls(known)
		} else if len(n.Inputs()) != 1 {
			for _, c := range n.Output() {
				delete(known, c)
			}
		}
	})
	return known
}

func trackItems(known expr.Nullabilities, items []Named) {
	for _, item := range items {
		known[item.Column] = known.Of(item.Expr)
	}
}

func (p *Project) trackNulls(known expr.Nullabilities) { trackItems(known, p.Items) }

func (r *Range) trackNulls(known expr.Nullabilities) {
	for _, c := range r.Columns {
		known[c] = expr.NeverNull()
	}
}

func (v *Values) trackNulls(known expr.Nullabilities) {
	for i, c := range v.Columns {
		known[c] = expr.AnyOf(collect(v.Rows, func(row []expr.Expr) expr.Nullability { return known.Of(row[i]) })...)
	}
}

func (u *Union) trackNulls(known expr.Nullabilities) {
	parts := collect(u.Parts, Node.Output)
	for i, c := range u.Columns {
		known[c] = expr.AnyOf(collect(parts, func(part []*expr.Column) expr.Nullability { return known[part[i]] })...)
	}
}

// An outer join pads a side with NULLs.
func (j *Join) trackNulls(known expr.Nullabilities) {
	var padded []*expr.Column
	if j.Kind == LeftOuter || j.Kind == FullOuter {
		padded = j.Right.Output()
	}
	if j.Kind == RightOuter || j.Kind == FullOuter {
		padded = slices.Concat(padded, j.Left.Output())
	}
	for _, c := range padded {
		known[c] = known[c].NotNullIf(false)
	}
}

func (g *Generate) trackNulls(known expr.Nullabilities) {
	collection := known.Of(g.Collection)
	element := collection.Part(0)
	if g.Collection.Type().Kind == types.KindMap {
		element = expr.NeverNull(collection.Part(0).NotNullIf(true), collection.Part(1))
	}
	known[g.Element] = element.NotNullIf(element.NotNull && !g.Outer)
	if g.Index != nil {
		known[g.Index] = expr.Nullability{NotNull: !g.Outer}
	}
}

// A row whose time is NULL is in no window. Spark calls the start and end nullable all the same.
func (w *Window) trackNulls(known expr.Nullabilities) { known[w.Column] = expr.NeverNull() }

func (a *Aggregate) trackNulls(known expr.Nullabilities) {
	if a.Window != nil {
		known[a.Window.Column] = expr.NeverNull()
	}
	if a.Session != nil {
		known[a.Session.Column] = expr.NeverNull()
	}
	for _, m := range a.Measures {
		known[m.Column] = functions.AggregateNullability(m.Aggregate.Name, known.OfEach(m.Aggregate.Args))
	}
	trackItems(known, a.Keys)
}

func (o *Over) trackNulls(known expr.Nullabilities) {
	for _, call := range o.Calls {
		known[call.Column] = functions.AggregateNullability(call.Name, known.OfEach(call.Args))
	}
}
