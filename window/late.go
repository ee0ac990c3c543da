// Package window holds the event-time operators: the filter for late rows, and tumbling, sliding and session windows. Times
// are microseconds since 1970.
//
// A row is aggregated once, into the pane that holds its time. A tumbling window is a single pane, and a sliding window is
// merged from its panes when it is emitted.
//
// The operators are driven like those of package arrowexec, and likewise do not validate their options.
package window

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// LateOptions say which rows are late: those whose Time plus Lifetime microseconds
// is at or before the watermark's Late. A NULL time is never late.
type LateOptions struct {
	Time     arrowexec.Expr
	Lifetime int64
	// Watermark is read at each Push. Its owner advances it between micro-batches.
	Watermark *arrowexec.Watermark
	// Inverted passes the late rows, and drops the others.
	Inverted bool
}

// A LateFilter is an operator that drops the rows that a watermark has passed, and counts them.
type LateFilter struct {
	options LateOptions
	arena   *kernels.Arena
	dropped int64
}

// NewLateFilter returns a filter to place before an operator that evicts state by the same watermark.
func NewLateFilter(env arrowexec.Env, options LateOptions) *LateFilter {
	return &LateFilter{options: options, arena: env.NewArena()}
}

// Push emits the rows that are on time.
func (f *LateFilter) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	switch {
	case f.options.Watermark.Late != arrowexec.NoTime:
	case f.options.Inverted:
		return nil
	default:
		return emit(in)
	}
	a := f.arena
	defer a.Reset()
	times, err := f.options.Time.Eval(a, in)
	if err != nil {
		return err
	}
	value, limit := column.NewFixed[int64](a, times.DataType(), 1, nil)
	value[0] = f.options.Watermark.Late - f.options.Lifetime
	drop := column.Trues(a, kernels.Compare(a, kernels.LessOrEqual, times, limit))
	if f.options.Inverted {
		drop = column.Invert(a, drop, in.Rows)
	}
	count := drop.Count(in.Rows)
	f.dropped += int64(count)
	switch count {
	case 0:
		return emit(in)
	case in.Rows:
		return nil
	}
	return emit(gather.Rows(a, in, kernels.SelectBits(a, column.Invert(a, drop, in.Rows), in.Rows)))
}

// TakeDropped returns the number of rows dropped since the last call.
func (f *LateFilter) TakeDropped() int64 {
	dropped := f.dropped
	f.dropped = 0
	return dropped
}

// withTimes drops the rows of in whose time is NULL, as they are in no window.
func withTimes(a *kernels.Arena, in arrowexec.Batch, times arrow.Array) (arrowexec.Batch, []int64) {
	values := column.Values[int64](times)
	if valid := column.Valid(times); valid != nil {
		rows := kernels.SelectBits(a, valid, in.Rows)
		return gather.Rows(a, in, rows), vector.Pick(a, values, rows)
	}
	return in, values
}
