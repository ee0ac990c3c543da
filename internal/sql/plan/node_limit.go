package plan

import (
	"fmt"
	"math"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Limit skips Offset rows and then keeps Count rows, or all the rest if Count is negative.
type Limit struct {
	Unary
	Offset, Count int64
	Position      fault.Position
}

// CountsAcrossBatches reports whether the limit applies to all of a stream's micro-batches together.
// Above an aggregation in complete mode, it applies to each micro-batch separately.
func (l *Limit) CountsAcrossBatches(mode sinks.Mode) bool {
	return IsStreaming(l) && (mode != sinks.Complete || find(l, aggregatesStream) == nil)
}

func (*Limit) rewrite(rewriter) {}

func (l *Limit) explain(printer) string {
	text := "Limit all"
	if l.Count >= 0 {
		text = fmt.Sprint("Limit ", l.Count)
	}
	if l.Offset > 0 {
		text += fmt.Sprint(" after ", l.Offset)
	}
	return text
}

func (l *Limit) describeState(p printer) stateDescription {
	if l.CountsAcrossBatches(p.mode) {
		return stateDescription{text: "one count of rows, for ever"}
	}
	return stateDescription{}
}

func (l *Limit) checkStream(mode sinks.Mode) error {
	switch {
	case l.Offset > 0:
		return fault.Invalid(l.Position, "", "OFFSET cannot be used on a stream").WithHint("skip rows with WHERE")
	case mode == sinks.Update:
		return fault.Invalid(l.Position, "", "LIMIT cannot be used on a stream in update mode").WithHint("use append or complete mode")
	}
	return nil
}

func (l *Limit) pruneColumns(needed columnSet) Node { return pruneInputs(l, needed) }

// decorrelate numbers the rows that belong to each outer row, and keeps the numbers that fall within the limit.
func (l *Limit) decorrelate(d *decorrelator) (Node, []expr.Expr) {
	input, order := l.Input, []SortKey(nil)
	if sort, ok := input.(*Sort); ok {
		input, order = sort.Input, sort.Keys
	}
	over, number := numbered(input, nil, order, l.Position)
	clamped := func(n int64) expr.Expr { return expr.Fixed(types.Int, int32(min(n, math.MaxInt32))) }
	kept := operator(">", number, clamped(l.Offset))
	if l.Count >= 0 {
		last := min(l.Offset, math.MaxInt32) + min(l.Count, math.MaxInt32)
		kept = &expr.And{Left: kept, Right: operator("<=", number, clamped(last))}
	}
	return d.pull(&Filter{Unary{over}, kept})
}
