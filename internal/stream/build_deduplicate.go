package stream

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

func (p *program) deduplicate(in stream, n *plan.Deduplicate, d demand) (stream, error) {
	items := make([]plan.Named, len(n.Keys))
	for i, key := range n.Keys {
		items[i] = computed(key)
	}
	options := arrowexec.DeduplicateOptions{Keys: typesOf(items)}
	op := &operator{watermark: unmarked}
	if plan.IsStreaming(n) {
		op = p.stateful(n, n.Position, commitlog.KindDeduplicate, "dedupe", in)
		op.idles = true
		if n.WithinWatermark {
			op.Variant, op.sparkName = "within watermark", "dedupeWithinWatermark"
		}
		if eventTime := eventTimeOf(slices.Concat(n.Keys, in.columns)); eventTime != nil {
			in = p.withoutLate(in, op, timeOf(eventTime))
			options.Expires, options.Time = n.WithinWatermark || slices.Contains(n.Keys, eventTime), len(items)
			if options.Expires {
				op.Inputs[0].Time = meaningOf(n.Input, eventTime)
			}
			time := timeOf(eventTime)
			if n.WithinWatermark {
				// Spark takes a NULL time here for the start of 1970, so its key expires too.
				time = &expr.Coalesce{Args: []expr.Expr{time, expr.Fixed(time.Type(), int64(0))}}
				options.Lifetime = eventTime.EventTime.Delay
			}
			items = append(items, computed(time))
		}
	}
	kept, _ := keeping(in.columns, d.columns)
	for i := range kept {
		options.Keep = append(options.Keep, len(items)+i)
	}
	placing := len(n.Keys)
	if d.order {
		placing = 0 // one worker keeps the order
	}
	in = p.project(in, append(items, passing(kept)...))
	spread, parts := p.exchange(in.single(), placing)
	op.parts = times(parts, func() arrowexec.Stateful { return arrowexec.NewDeduplicate(p.env, options) })
	if plan.IsStreaming(n) {
		op.describeDeduplicate(n)
	}
	// A row that passes is the row that came, so a probe goes on as if all did.
	probes := p.arrange(in, kept).probes
	return stream{flow: drain(spread, op.parts, &op.watermark), columns: kept, ordered: parts == 1, watermark: in.watermark, probes: probes}, nil
}

// eventTimeOf returns the first of columns that a watermark governs, or nil.
func eventTimeOf(columns []*expr.Column) *expr.Column {
	if at := slices.IndexFunc(columns, func(c *expr.Column) bool { return c.EventTime != nil }); at >= 0 {
		return columns[at]
	}
	return nil
}
