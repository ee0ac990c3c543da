package plan

import (
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A keeping is what a node keeps between micro-batches, and for how long.
type keeping struct {
	text string
	// remedy is set if the state can grow without end.
	remedy string
	at     fault.Position
}

// EndlessState returns a warning for each step of an optimized plan whose state can grow and never expires.
func EndlessState(n Node, mode sinks.Mode) (warnings []error) {
	p := newPrinter(n, mode)
	var visit func(n Node)
	visit = func(n Node) {
		for _, input := range n.Inputs() {
			visit(input)
		}
		if k := p.state(n); k.remedy != "" {
			warnings = append(warnings, fault.Invalid(k.at, "", "this step keeps %s", k.text).WithHint("%s", k.remedy))
		}
	}
	visit(n)
	return warnings
}

// KeepsState reports whether any step of a plan remembers something between micro-batches.
func KeepsState(n Node, mode sinks.Mode) bool {
	p := newPrinter(n, mode)
	return find(n, func(n Node) bool { return p.state(n).text != "" }) != nil
}

func (p printer) state(n Node) keeping {
	if !IsStreaming(n) {
		return keeping{}
	}
	switch n := n.(type) {
	case *Aggregate:
		return p.aggregateState(n)
	case *Deduplicate:
		return p.deduplicateState(n)
	case *Process:
		return keeping{text: "each key, until its function removes it"}
	case *Join:
		if joinsStreams(n) {
			return p.joinState(n)
		}
	case *Limit:
		if n.CountsAcrossBatches(p.mode) {
			return keeping{text: "one count of rows, for ever"}
		}
	}
	return keeping{}
}

func (p printer) aggregateState(a *Aggregate) keeping {
	const ifMany = "unless the groups are few, "
	switch time := eventTimes(a.Output()); {
	case len(a.Output()) == len(a.Measures):
		return keeping{text: "one group, for ever"}
	case p.mode == sinks.Complete:
		return keeping{"each group, for ever: complete mode gives them all in every micro-batch",
			ifMany + "use append or update mode, and group by a window on a time with a watermark", a.Position}
	case len(time) == 0:
		return keeping{"each group, for ever: no key is an event time with a watermark",
			ifMany + "declare a watermark and also group by a window on its column", a.Position}
	default:
		return keeping{text: "each group, until " + p.passes(time[0])}
	}
}

func (p printer) deduplicateState(d *Deduplicate) keeping {
	if time := eventTimes(d.Output()); d.WithinWatermark && len(time) > 0 {
		return keeping{text: "each key, until the watermark is " + durationText(time[0].EventTime.Delay) + " past its first row's " + p.names[time[0]]}
	}
	if time := eventTimes(d.Keys); len(time) > 0 {
		return keeping{text: "each key, until " + p.passes(time[0])}
	}
	return keeping{"each key, for ever: no key is an event time with a watermark",
		"declare a watermark, and add its column to the keys or use DISTINCT ON (keys) WITHIN WATERMARK", d.Position}
}

func (p printer) joinState(j *Join) keeping {
	left, right := j.Bounds()
	k := keeping{text: "left rows " + p.joinExpiry(left) + "; right rows " + p.joinExpiry(right), at: j.Position}
	if left.Time == nil || right.Time == nil {
		k.remedy = "declare a watermark on both sides, and bound each time by the other in ON, as in r.ts BETWEEN l.ts AND l.ts + INTERVAL 1 HOUR"
	}
	return k
}

func (p printer) joinExpiry(b Bound) string {
	switch {
	case b.Time == nil:
		return "for ever: nothing bounds their event time"
	case b.Lifetime > 0:
		return "until " + p.passes(b.Time) + " + " + durationText(b.Lifetime)
	case b.Lifetime < 0:
		return "until " + p.passes(b.Time) + " - " + durationText(-b.Lifetime)
	}
	return "until " + p.passes(b.Time)
}

func (p printer) passes(time expr.Expr) string {
	if isWindow(time.Type()) {
		return "the watermark reaches " + p.top(time) + ".end"
	}
	return "the watermark reaches " + p.top(time)
}
