package physical

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/window"
)

// An ExpandWindows repeats each row for every window that holds its time, and adds the window's start as its last column.
type ExpandWindows struct {
	unary
	Window window.Fixed
	Time   expr.Expr
}

func (p *planner) lowerWindow(n *plan.Window, required requirement) Node {
	return p.expandWindows(p.lowerWholeInput(n, required.order), n.TimeWindow)
}

// expandWindows repeats each row for its windows, and adds the window's column.
func (p *planner) expandWindows(in Node, w plan.TimeWindow) Node {
	start := &expr.Column{T: w.Time.Type()}
	n := &ExpandWindows{unary: p.above(in), Window: fixedWindow(w), Time: w.Time}
	n.Columns = slices.Concat(n.Columns, []*expr.Column{start})
	if w.Size != w.Slide {
		n.Order = n.Order.multiplied(start)
	}
	return p.project(n, append(passThrough(in.Props().Columns), windowBounds(w, start)))
}

func fixedWindow(w plan.TimeWindow) window.Fixed {
	return window.Fixed{Size: w.Size, Slide: w.Slide, Offset: w.Offset}
}

// windowBounds computes a window's column from its start.
func windowBounds(w plan.TimeWindow, start *expr.Column) plan.Named {
	bounds := fixedWindow(w).Bounds(w.Column.T.Arrow())
	call := &expr.Call{Name: "window", Args: []expr.Expr{start}, T: w.Column.T, Kernel: bounds.Kernel, Total: true}
	return plan.Named{Column: w.Column, Expr: call}
}

func describeWindow(n plan.Notation, w window.Fixed) string {
	text := n.Duration(w.Size)
	if w.Slide != w.Size {
		text += " every " + n.Duration(w.Slide)
	}
	if w.Offset != 0 {
		text += " offset " + n.Duration(w.Offset)
	}
	return text
}

func (n *ExpandWindows) describe(notation plan.Notation) string {
	return "ExpandWindows of " + describeWindow(notation, n.Window) + " on " + notation.Expr(n.Time) + ": " + notation.Columns(n.Columns)
}

func (n *ExpandWindows) build(b *builder) pipeline {
	return b.evaluating(n, evaluation{exprs: []expr.Expr{n.Time}, create: func() arrowexec.Operator {
		return window.NewExpand(b.env, n.Window, b.compile(n.inputColumns(), n.Time)[0])
	}})
}
