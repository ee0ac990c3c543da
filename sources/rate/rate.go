// Package rate generates rows for tests and demonstrations: a timestamp, and a value that counts from 0.
package rate

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sources"
)

// Connectors lets SQL say USING rate and `rate-micro-batch`.
func Connectors() []sources.Connector {
	return []sources.Connector{
		{Name: "rate", New: func(string) sources.Source { return &Source{} }},
		{Name: "rate-micro-batch", New: func(string) sources.Source { return &MicroBatch{} }},
	}
}

// A Source generates rows in real time, counted from when its query first started. It emits
// one second's rows at a time or, with the continuous trigger, each row when it is due.
type Source struct {
	// RowsPerSecond is 1 if it is zero.
	RowsPerSecond int64 `option:"rowsPerSecond"`
	// RampUpTime is how long the rate takes to rise to RowsPerSecond, in whole seconds.
	RampUpTime time.Duration `option:"rampUpTime" zero:"allowed"`
	// NumPartitions is accepted for compatibility with Spark, and ignored. Rows are always shared among all workers.
	NumPartitions int `option:"numPartitions"`
}

// maxRows limits the rows per second or per batch, so that the value cannot overflow in a lifetime.
const maxRows = math.MaxInt32

// Describe checks the options.
func (s Source) Describe(context.Context) (sources.Description, error) {
	return describe("rate", cmp.Or(
		inRange("rowsPerSecond", s.RowsPerSecond, 0, maxRows),
		inRange("rampUpTime", int64(s.RampUpTime/time.Second), 0, 1<<15),
		inRange("numPartitions", int64(s.NumPartitions), 0, math.MaxInt32),
	))
}

// Open starts a stream.
func (s Source) Open(_ context.Context, request sources.Request) (sources.Reader, error) {
	s.RowsPerSecond = cmp.Or(s.RowsPerSecond, 1)
	return open(request, &clocked{Source: s, bounded: request.Bounded, continuous: request.Continuous, opened: time.Now()})
}

// clocked is the schedule of a Source.
type clocked struct {
	Source
	bounded, continuous bool
	opened              time.Time
}

func (c *clocked) next(from place, started bool) place {
	if !started {
		from.Millis = c.opened.UnixMilli()
	}
	now := time.Now()
	if c.bounded {
		now = c.opened
	}
	return c.reach(from, now.UnixMilli())
}

// reach returns the furthest place that is due at the given time.
func (c *clocked) reach(from place, now int64) place {
	age := from.age() + now - from.Millis
	end := age / 1000 * 1000
	if c.continuous && now >= from.Millis {
		// Include the rows of this millisecond, and end at the time of the next row.
		if rate := c.rateIn(age / 1000); rate > 0 {
			end += (c.rowsWithin(age+1) - c.rowsBy(age/1000)) * 1000 / rate
		} else {
			end += 1000
		}
	}
	if end <= from.age() {
		return from
	}
	// Counting from the last offset keeps the values consecutive if the rate is changed between runs.
	rows := c.rowsWithin(end) - c.rowsWithin(from.age())
	return place{Value: from.Value + rows, Millis: from.Millis + end - from.age(), Second: end / 1000, Milli: end % 1000}
}

func (c *clocked) due(from place) int64 { return c.next(from, true).Value - from.Value }

func (c *clocked) pause(end place) time.Duration {
	if c.continuous {
		return time.Until(time.UnixMilli(end.Millis))
	}
	return time.Until(time.UnixMilli(end.Millis + 1000 - end.Milli))
}

// rowsBy returns the number of rows in the stream's first seconds. During the ramp-up, the rate rises in equal steps.
func (c *clocked) rowsBy(seconds int64) int64 {
	ramp := int64(c.RampUpTime / time.Second)
	rising := min(seconds, ramp)
	return c.RowsPerSecond/(ramp+1)*(rising*(rising+1)/2) + (seconds-rising)*c.RowsPerSecond
}

func (c *clocked) rateIn(second int64) int64 { return c.rowsBy(second+1) - c.rowsBy(second) }

// rowsWithin returns the number of rows in the stream's first millis milliseconds.
func (c *clocked) rowsWithin(millis int64) int64 {
	return c.rowsBy(millis/1000) + (c.rateIn(millis/1000)*(millis%1000)+999)/1000
}

// times spreads a batch's rows evenly over its time.
func (c *clocked) times(from, to place) func(row int64) int64 {
	span := uint64(to.age() - from.age())
	rows := uint64(to.Value - from.Value)
	first := to.Millis - int64(span)
	return func(row int64) int64 {
		hi, lo := bits.Mul64(uint64(row), span)
		millis, _ := bits.Div64(hi, lo, rows)
		return first + int64(millis)
	}
}

// A MicroBatch makes the same number of rows for every micro-batch, as fast as they are asked for.
type MicroBatch struct {
	// RowsPerBatch must be set.
	RowsPerBatch int64 `option:"rowsPerBatch"`
	// StartTimestamp is the time of the first batch's rows, to the millisecond. Zero means the start of 1970.
	StartTimestamp time.Time `option:"startTimestamp" unit:"millis"`
	// AdvanceMillisPerBatch is how much later each batch's rows are. Nil means 1000.
	AdvanceMillisPerBatch *int64 `option:"advanceMillisPerBatch"`
	// NumPartitions is accepted for compatibility with Spark, and ignored. Rows are always shared among all workers.
	NumPartitions int `option:"numPartitions"`
}

func (m MicroBatch) start() int64 {
	if m.StartTimestamp.IsZero() {
		return 0
	}
	return m.StartTimestamp.UnixMilli()
}

func (m MicroBatch) advance() int64 {
	if m.AdvanceMillisPerBatch == nil {
		return 1000
	}
	return *m.AdvanceMillisPerBatch
}

// Describe checks the options.
func (m MicroBatch) Describe(context.Context) (sources.Description, error) {
	if m.RowsPerBatch == 0 {
		return sources.Description{}, fault.Invalid(fault.Position{}, "", "rate-micro-batch needs rowsPerBatch").
			WithHint("add OPTIONS (rowsPerBatch 1000)")
	}
	return describe("rate-micro-batch", cmp.Or(
		inRange("rowsPerBatch", m.RowsPerBatch, 1, maxRows),
		inRange("startTimestamp", m.start(), 0, math.MaxInt64/2000),
		inRange("advanceMillisPerBatch", m.advance(), 0, math.MaxInt32),
		inRange("numPartitions", int64(m.NumPartitions), 0, math.MaxInt32),
	))
}

// Open starts a stream. A bounded stream has one batch.
func (m MicroBatch) Open(_ context.Context, request sources.Request) (sources.Reader, error) {
	return open(request, &stepped{MicroBatch: m, bounded: request.Bounded})
}

// stepped is the schedule of a MicroBatch.
type stepped struct {
	MicroBatch
	bounded, spent bool
}

func (s *stepped) next(from place, started bool) place {
	if s.spent {
		return from
	}
	s.spent = s.bounded
	if !started {
		return place{Value: s.RowsPerBatch, Millis: s.start()}
	}
	return place{Value: from.Value + s.RowsPerBatch, Millis: from.Millis + s.advance()}
}

func (*stepped) due(place) int64           { return 0 }
func (*stepped) pause(place) time.Duration { return 0 }

func (s *stepped) times(_, to place) func(int64) int64 {
	return func(int64) int64 { return to.Millis }
}
