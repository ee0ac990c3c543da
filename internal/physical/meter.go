package physical

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A Meter counts the rows that one logical node gives, and the time that its own operators take. Any goroutine may use it.
type Meter struct {
	origin      time.Time
	rows, nanos atomic.Int64
}

// NewMeter returns a meter at zero.
func NewMeter() *Meter { return &Meter{origin: time.Now()} }

// Meter returns the meter of a logical node. The scans that share a source have one between them.
func (r *Runtime) Meter(n plan.Node) *Meter {
	r.metersMu.Lock()
	defer r.metersMu.Unlock()
	if r.meters[n] == nil {
		r.meters[n] = NewMeter()
	}
	return r.meters[n]
}

// AddRows counts rows.
func (m *Meter) AddRows(rows int64) { m.rows.Add(rows) }

// AddTime counts time that no Timer has measured.
func (m *Meter) AddTime(spent time.Duration) { m.nanos.Add(int64(spent)) }

// Read returns the totals so far. The time is summed over the workers.
func (m *Meter) Read() (rows int64, spent time.Duration) {
	return m.rows.Load(), time.Duration(m.nanos.Load())
}

// counted returns a flow that counts the rows of another.
func (m *Meter) counted(in flow) flow {
	return func(ctx context.Context, lanes []lane) error {
		return in(ctx, mapped(lanes, func(next lane) lane {
			return next.withEmit(func(b arrowexec.Batch) error {
				m.AddRows(int64(b.Rows))
				return next.emit(b)
			})
		}))
	}
}

// timed returns the function that pushes a batch through op into next, and adds op's time to the meter.
func (m *Meter) timed(op arrowexec.Operator, next arrowexec.Emit) arrowexec.Emit {
	timer := m.NewTimer(next)
	return func(b arrowexec.Batch) error {
		timer.Start()
		defer timer.Stop()
		return op.Push(b, timer.emit)
	}
}

// A Timer measures one worker's time in an operator. It pauses while a batch is with the
// following operators, which is also where all waiting for a queue or a lock happens.
type Timer struct {
	meter *Meter
	since time.Duration
	// emit leads to the following operators.
	emit arrowexec.Emit
}

// NewTimer returns a timer for an operator that emits into next, which is nil for a sink.
func (m *Meter) NewTimer(next arrowexec.Emit) *Timer {
	t := &Timer{meter: m}
	t.emit = func(b arrowexec.Batch) error {
		t.Stop()
		defer t.Start()
		return next(b)
	}
	return t
}

// Start starts the timer. It uses time.Since, which reads only the monotonic clock and so costs half of time.Now.
func (t *Timer) Start() { t.since = time.Since(t.meter.origin) }

// Stop adds the time since Start to the meter.
func (t *Timer) Stop() { t.meter.AddTime(time.Since(t.meter.origin) - t.since) }
