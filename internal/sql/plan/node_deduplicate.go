package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Deduplicate keeps the first row of each key.
type Deduplicate struct {
	Unary
	Keys []*expr.Column
	// WithinWatermark means that a key is forgotten once the watermark is one delay past the time of its first row.
	WithinWatermark bool
	Position        fault.Position
}

func (d *Deduplicate) rewrite(r rewriter) { d.Keys = r.columns(d.Keys) }

func (d *Deduplicate) explain(p printer) string {
	if d.WithinWatermark {
		return "Deduplicate within the watermark on " + p.columns(d.Keys)
	}
	return "Deduplicate on " + p.columns(d.Keys)
}

func (d *Deduplicate) describeState(p printer) stateDescription {
	if times := eventTimes(d.Output()); d.WithinWatermark && len(times) > 0 {
		delay := durationText(times[0].EventTime.Delay)
		return stateDescription{text: "each key, until the watermark is " + delay + " past its first row's " + p.names[times[0]]}
	}
	if times := eventTimes(d.Keys); len(times) > 0 {
		return stateDescription{text: "each key, until " + p.watermarkReaches(times[0])}
	}
	return stateDescription{
		text:     "each key, for ever: no key is an event time with a watermark",
		remedy:   "declare a watermark, and add its column to the keys or use DISTINCT ON (keys) WITHIN WATERMARK",
		position: d.Position,
	}
}

func (d *Deduplicate) checkStream(mode sinks.Mode) error {
	if d.WithinWatermark && len(eventTimes(d.Output())) == 0 {
		return fault.Invalid(d.Position, "", "WITHIN WATERMARK needs an event time with a watermark among its columns").
			WithHint("add WATERMARK ts DELAY OF INTERVAL ... after the table, and select that column")
	}
	if d.WithinWatermark || len(eventTimes(d.Keys)) > 0 {
		return checkFinalInput(d.Input, d.Position, mode)
	}
	return nil
}

func (*Deduplicate) dropsLateRows() bool { return true }

func (d *Deduplicate) pruneColumns(needed columnSet) Node {
	used := d.Keys
	if d.WithinWatermark {
		used = slices.Concat(used, eventTimes(d.Output()))
	}
	return pruneInputs(d, needed, used...)
}

func (d *Deduplicate) decorrelate(dec *decorrelator) (Node, []expr.Expr) {
	pulled, keys, conditions := pullThroughKeyed(dec, d)
	pulled.Keys = slices.Concat(pulled.Keys, keys)
	return pulled, conditions
}
