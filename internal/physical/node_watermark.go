package physical

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/window/eventtime"
)

// An ObserveTime passes rows on, and notes their event times for the next watermark.
type ObserveTime struct {
	unary
	Logical *plan.Watermark
}

// A WatermarkUse is one place at which a program observes event times for a WATERMARK clause.
type WatermarkUse struct {
	Logical *plan.Watermark
	// Observers has one for each partition.
	Observers []*eventtime.Observer
	// Streams are those whose rows pass it.
	Streams []*Source
	// BySplit means that each observer sees the rows of its worker's split before that worker takes another.
	BySplit bool
}

func (p *planner) lowerWatermark(n *plan.Watermark, required requirement) Node {
	in := p.lowerWholeInput(n, required.order)
	if !plan.IsStreaming(n) {
		return in
	}
	o := &ObserveTime{unary: p.above(in), Logical: n}
	o.Watermark = Watermark{Defined: true}
	return o
}

func (o *ObserveTime) describe(n plan.Notation) string {
	return "ObserveTime " + n.Expr(o.Logical.Column) + ", delay " + n.Duration(o.Logical.Column.EventTime.Delay)
}

func (o *ObserveTime) build(b *builder) pipeline {
	use := WatermarkUse{Logical: o.Logical, BySplit: o.Partitioning == BySplit}
	built := b.streaming(o, func() arrowexec.Operator {
		observer := eventtime.NewObserver(b.env, slices.Index(o.Columns, o.Logical.Column))
		use.Observers = append(use.Observers, observer)
		return observer
	})
	use.Streams = b.program.streamsBelow(o.Logical)
	b.program.Watermarks = append(b.program.Watermarks, use)
	return built
}
