// Package eventtime collects statistics of the event times in a stream, from which the engine advances its watermarks.
package eventtime

import (
	"math"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// Times summarizes event times. The zero value holds none.
type Times struct {
	Count    int64
	Min, Max int64
	// Sum is inexact, and serves only for the mean.
	Sum float64
}

// Add merges another summary into t.
func (t *Times) Add(other Times) {
	switch {
	case t.Count == 0:
		*t = other
	case other.Count > 0:
		*t = Times{t.Count + other.Count, min(t.Min, other.Min), max(t.Max, other.Max), t.Sum + other.Sum}
	}
}

// An Observer is an operator that passes batches on unchanged, and records their event times.
type Observer struct {
	arena  *kernels.Arena
	column int
	seen   Times
	// horizon is the latest time that is recorded in seen. Later times are recorded in beyond.
	horizon int64
	beyond  Times
	nulls   int64
}

// NewObserver returns an observer of a timestamp column.
func NewObserver(env arrowexec.Env, column int) *Observer {
	return &Observer{arena: env.NewArena(), column: column, horizon: math.MaxInt64}
}

// SetHorizon makes the observer record the times after the given one separately, for TakeBeyond.
func (o *Observer) SetHorizon(time int64) { o.horizon = time }

// Push records the times, and counts those that are NULL.
func (o *Observer) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	times := column.Values[int64](in.Columns[o.column])
	if valid := column.Valid(in.Columns[o.column]); valid != nil {
		defer o.arena.Reset()
		times = vector.Pick(o.arena, times, kernels.SelectBits(o.arena, valid, in.Rows))
		o.nulls += int64(in.Rows - len(times))
	}
	if all := summarize(times); all.Count == 0 || all.Max <= o.horizon {
		o.seen.Add(all)
		return emit(in)
	}
	for _, t := range times {
		one := Times{1, t, t, float64(t)}
		if t <= o.horizon {
			o.seen.Add(one)
		} else {
			o.beyond.Add(one)
		}
	}
	return emit(in)
}

func summarize(times []int64) Times {
	if len(times) == 0 {
		return Times{}
	}
	// The integer sum may wrap around, but the sum of the distances from the first time is small, and can be recovered from it.
	s, n := vector.Summarize(times), int64(len(times))
	return Times{n, s.Min, s.Max, float64(s.Sum-times[0]*n) + float64(times[0])*float64(n)}
}

// Take returns the times up to the horizon that were seen since the last call.
func (o *Observer) Take() Times {
	seen := o.seen
	o.seen = Times{}
	return seen
}

// TakeBeyond returns the times after the horizon that were seen since the last call.
func (o *Observer) TakeBeyond() Times {
	beyond := o.beyond
	o.beyond = Times{}
	return beyond
}

// TakeNulls returns how many rows had a NULL time since the last call.
func (o *Observer) TakeNulls() int64 {
	nulls := o.nulls
	o.nulls = 0
	return nulls
}
