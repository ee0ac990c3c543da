package vitals

import (
	"cmp"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/progress"
)

const (
	// window is how far back a reading looks.
	window = 30 * time.Second
	// maxPoints covers ten minutes of a query that runs a batch every second.
	maxPoints = 600
	// quiet is how long a query must be idle before its charts fall to zero.
	quiet = 5 * time.Second
)

// A sample is a query at one moment.
type sample struct {
	at     time.Time
	state  State
	status progress.Status
	progress.Totals
}

func (s sample) isWorking() bool { return s.status.IsTriggerActive && s.status.IsDataAvailable }

// batchEnded returns the exact time at which the latest micro-batch ended, or the zero time if there was none.
func (s sample) batchEnded() time.Time {
	if s.Last == nil {
		return time.Time{}
	}
	return s.Last.Timestamp.Add(time.Duration(s.Last.BatchDuration) * time.Millisecond)
}

// A Point averages the micro-batches that ended between two samples. What is not known is nil.
type Point struct {
	Time progress.Time `json:"time"`
	// As in a progress report, the first rate is over the time between triggers, and the second over the time of the batches.
	InputRowsPerSecond     *float64 `json:"inputRowsPerSecond"`
	ProcessedRowsPerSecond float64  `json:"processedRowsPerSecond"`
	// DurationMs is the mean of each phase.
	DurationMs map[string]float64 `json:"durationMs"`
	LateRows   int64              `json:"lateRows"`
	Levels
}

// Levels are the gauges at the end of a micro-batch. A value that is not known is nil.
type Levels struct {
	// Backlog is the total of the sources that report one.
	Backlog *progress.Backlog `json:"backlog"`
	// WatermarkLagSeconds is how far the watermark is behind the clock.
	WatermarkLagSeconds *float64 `json:"watermarkLagSeconds"`
	StateRows           int64    `json:"stateRows"`
	StateMemoryBytes    int64    `json:"stateMemoryBytes"`
	StateDiskBytes      int64    `json:"stateDiskBytes"`
}

func (s sample) levels() (l Levels) {
	last := cmp.Or(s.Last, s.Restored)
	if last == nil {
		return l
	}
	for _, source := range last.Sources {
		if b := source.Backlog; b != nil {
			sum := l.backlog()
			l.Backlog = &progress.Backlog{Waiting: sum.Waiting || b.Waiting, Rows: sum.Rows + b.Rows, Bytes: sum.Bytes + b.Bytes}
		}
	}
	// A watermark stays at 1970 until there have been rows.
	if mark := last.EventTime.Watermark; mark.UnixMilli() > 0 {
		l.WatermarkLagSeconds = new(float64(s.at.UnixMilli()-mark.UnixMilli()) / 1000)
	}
	for _, op := range last.StateOperators {
		l.StateRows, l.StateMemoryBytes = l.StateRows+op.NumRowsTotal, l.StateMemoryBytes+op.MemoryUsedBytes
		// All operators share one store, so this is not a sum.
		l.StateDiskBytes = op.CustomMetrics["pebbleBytesOnDisk"]
	}
	return l
}

func (l Levels) backlog() progress.Backlog {
	if l.Backlog == nil {
		return progress.Backlog{}
	}
	return *l.Backlog
}

// A history is what has been seen of one query.
type history struct {
	began time.Time
	// samples cover the window. The first may be older.
	samples []sample
	// ends holds the first sample after the end of each batch. It covers the window
	// too, and has at least two samples even if batches are long.
	ends   []sample
	points []Point
	// clear is when the query last had no backlog, and lastIdle is when it was last seen without work.
	clear, lastIdle time.Time
	// moved is when the query was last seen to process rows, or to have none to process.
	moved time.Time
	// isRecovering means that the query has restarted, and has since neither published a batch nor found that there is none to run.
	isRecovering bool
}

// newHistory counts from zero, so that it misses no batch that ended before the first sample.
func newHistory(first sample) history {
	zero := sample{at: first.at, state: Running}
	if first.Last != nil && first.Last.Timestamp.Before(zero.at) {
		zero.at = first.Last.Timestamp.Time
	}
	h := history{began: zero.at, clear: first.at, lastIdle: first.at, moved: first.at, samples: []sample{zero}, ends: []sample{zero}}
	h.add(first)
	return h
}

func (h *history) latest() sample { return h.samples[len(h.samples)-1] }

func (h *history) add(s sample) {
	if !s.isWorking() || s.hasMovedSince(h.latest()) {
		h.moved = s.at
	}
	h.isRecovering = h.stillRecovers(s)
	h.samples = within(append(h.samples, s))
	levels := s.levels()
	if !levels.backlog().Waiting {
		h.clear = s.at
	}
	if !s.isWorking() {
		h.lastIdle = s.at
	}
	switch before := h.ends[len(h.ends)-1]; {
	case s.Batches > before.Batches:
		h.ends = within(append(h.ends, s))
		h.plot(pointBetween(before, s))
	case s.at.Sub(before.at) >= quiet && !s.status.IsDataAvailable:
		h.plot(Point{Time: progress.Time{Time: s.at}, InputRowsPerSecond: new(0.0), Levels: levels})
	case s.Batches == 0 && s.Restored != nil:
		h.plot(Point{Time: progress.Time{Time: s.at}, Levels: levels})
	}
}

func (h *history) stillRecovers(s sample) bool {
	return s.state == Restarting || h.isRecovering && s.status.IsTriggerActive && s.Batches == h.latest().Batches
}

func (s sample) hasMovedSince(before sample) bool {
	sameRows := func(a, b progress.Operator) bool { return a.OutputRows == b.OutputRows }
	return s.Batches != before.Batches || s.status.BatchRead != before.status.BatchRead ||
		!slices.EqualFunc(s.Operators, before.Operators, sameRows)
}

// between returns the time between the ends of two samples' latest micro-batches.
// If from has none, it counts from the query's start.
func (h *history) between(from, to sample) time.Duration {
	return min(to.batchEnded().Sub(from.batchEnded()), to.batchEnded().Sub(h.began))
}

func (h *history) plot(p Point) {
	h.points = append(h.points[max(0, len(h.points)+1-maxPoints):], p)
}

// within drops the samples that are not needed to cover the window that ends at the last sample.
func within(samples []sample) []sample {
	start := samples[len(samples)-1].at.Add(-window)
	inside := slices.IndexFunc(samples, func(s sample) bool { return s.at.After(start) })
	return samples[max(0, inside-1):]
}

func pointBetween(from, to sample) Point {
	rows := to.InputRows - from.InputRows
	p := Point{Time: progress.Time{Time: to.at}, DurationMs: map[string]float64{}, LateRows: to.LateRows - from.LateRows, Levels: to.levels()}
	for phase, took := range to.Phases {
		p.DurationMs[phase] = (took - from.Phases[phase]).Seconds() * 1000 / float64(to.Batches-from.Batches)
	}
	p.ProcessedRowsPerSecond = perSecond(rows, to.Phases[wholeBatch]-from.Phases[wholeBatch])
	if from.Last != nil {
		p.InputRowsPerSecond = new(perSecond(rows, to.Last.Timestamp.Sub(from.Last.Timestamp.Time)))
	}
	return p
}

// wholeBatch is the phase that covers all the others.
const wholeBatch = "triggerExecution"

func perSecond(n int64, over time.Duration) float64 {
	if over <= 0 {
		return 0
	}
	return float64(n) / over.Seconds()
}
