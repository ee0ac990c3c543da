package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// TimeWindow is a call of window(). Its lengths are in microseconds.
type TimeWindow struct {
	// Column holds the window, as a struct of start and end.
	Column *expr.Column
	// Time is a timestamp, with or without a time zone.
	Time                expr.Expr
	Size, Slide, Offset int64
}

// A Window repeats each row for every window that contains its time. It drops rows whose time is NULL.
type Window struct {
	Unary
	TimeWindow
}

// Output returns the input's columns and then the window.
func (w *Window) Output() []*expr.Column {
	return slices.Concat(w.Input.Output(), []*expr.Column{w.Column})
}

func (w *Window) rewrite(r rewriter) { w.TimeWindow = r.window(w.TimeWindow) }

func (w *Window) explain(p printer) string { return "Window " + p.window(&w.TimeWindow) }

func (*Window) checkStream(sinks.Mode) error { return nil }

func (w *Window) pushFilters(preds []predicate) Node {
	// An inferred predicate on the window only says that it is not NULL. That always holds, so it is dropped.
	window := columnSet{w.Column: true}
	preds = keep(preds, func(p predicate) bool { return isWritten(p) || !window.touches(p.Expr) })
	return pushThrough(w, preds, notNulls(w, w.Time))
}

func (w *Window) pruneColumns(needed columnSet) Node { return pruneInputs(w, needed) }

func (*Window) gathersRows() {}

func (w *Window) decorrelate(d *decorrelator) (Node, []expr.Expr) { return pullThrough(d, w) }

func (r rewriter) window(w TimeWindow) TimeWindow {
	w.Column = r.column(w.Column)
	w.Time = r.expr(w.Time)
	return w
}

func (p printer) window(w *TimeWindow) string {
	args := []string{p.top(w.Time), durationText(w.Size)}
	if w.Slide != w.Size {
		args = append(args, "every "+durationText(w.Slide))
	}
	if w.Offset != 0 {
		args = append(args, "offset "+durationText(w.Offset))
	}
	return p.as(callText("window", args), w.Column)
}
