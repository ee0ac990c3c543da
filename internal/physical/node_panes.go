package physical

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/window"
)

// An AssignPanes replaces the Time column by the start of its pane, which is the slide interval that holds it.
// An aggregation then updates one pane for each row, however many windows overlap. Rows without a time are dropped.
// If the window's size is not a multiple of its slide, a last column says whether the row is in the head of its pane.
type AssignPanes struct {
	unary
	Window window.Fixed
	Time   *expr.Column
}

func (p *planner) assignPanes(in Node, w plan.TimeWindow, time *expr.Column) Node {
	if props := in.Props(); slices.Contains(props.Order.Columns, time) {
		// The order must go on comparing the times themselves, so it gets a copy of them.
		original := computed(time)
		copied := p.project(in, append(passThrough(props.Columns), original))
		for i, c := range copied.Order.Columns {
			if c == time {
				copied.Order.Columns[i] = original.Column
			}
		}
		in = copied
	}
	n := &AssignPanes{unary: p.above(in), Window: fixedWindow(w), Time: time}
	if w.Size%w.Slide != 0 {
		n.Columns = slices.Concat(n.Columns, []*expr.Column{{T: types.Boolean}})
	}
	return n
}

func (n *AssignPanes) describe(notation plan.Notation) string {
	return "AssignPanes of " + describeWindow(notation, n.Window) + " on " + notation.Expr(n.Time)
}

func (n *AssignPanes) build(b *builder) pipeline {
	return b.streaming(n, func() arrowexec.Operator {
		return window.NewPanes(b.env, n.Window, slices.Index(n.Columns, n.Time))
	})
}
