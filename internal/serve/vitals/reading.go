package vitals

import (
	"cmp"
	"fmt"
	"time"

	"github.com/arrowstream/arrowstream/progress"
)

// A State is where a query is in its life.
type State string

// The states of a query.
const (
	Running    State = "running"
	Restarting State = "restarting"
	Stopped    State = "stopped"
	Failed     State = "failed"
)

// IsActive reports whether the query has yet to end.
func (s State) IsActive() bool { return s == Running || s == Restarting }

// A Reading says how a query is doing. Its rates and shares are over the last half minute.
type Reading struct {
	ID      string          `json:"id"`
	RunID   string          `json:"runId"`
	Name    string          `json:"name"`
	State   State           `json:"state"`
	Status  progress.Status `json:"status"`
	Started progress.Time   `json:"started"`
	Totals  progress.Totals `json:"totals"`
	Levels

	// RowsPerSecond is how fast rows have been read, pauses included.
	RowsPerSecond float64 `json:"rowsPerSecond"`
	// BusyRatio is the share of the workers' time that went to operators.
	BusyRatio float64 `json:"busyRatio"`
	// Shares holds each operator's share of all operators' time in the latest micro-batches.
	Shares []float64 `json:"operatorShares"`
	// BacklogSeconds is how long the backlog would take to read if nothing were added.
	// If that cannot be estimated, it is how long there has been a backlog.
	BacklogSeconds float64 `json:"backlogSeconds"`
	// IsIdle means that there has been no input for the whole half minute.
	IsIdle bool `json:"isIdle"`
	// Completion is nil unless the query is running and bounded.
	Completion *Completion `json:"completion"`
	Diagnosis  Diagnosis   `json:"diagnosis"`
	// ran is how long the query has been active.
	ran time.Duration
}

// Label is the query's name, or else the start of its id.
func (r Reading) Label() string { return cmp.Or(r.Name, r.ID[:min(8, len(r.ID))]) }

// Summary describes in a sentence what the query has done.
func (r Reading) Summary() string {
	text := fmt.Sprintf("Read %s and wrote %s, in %s and %s", counted(r.Totals.InputRows, "row", "rows"), Count(float64(r.Totals.OutputRows)),
		counted(r.Totals.Batches, "batch", "batches"), r.ran.Round(100*time.Millisecond))
	if r.Totals.LateRows > 0 {
		text += "; " + Count(float64(r.Totals.LateRows)) + " came late"
	}
	return text
}

// assess computes a reading from the history and from a sample that may be later than any in it.
func (h *history) assess(now sample) Reading {
	r := Reading{
		State:   now.state,
		Status:  now.status,
		Started: progress.Time{Time: h.began},
		Totals:  now.Totals,
		Levels:  now.levels(),
		ran:     now.at.Sub(h.began),
	}
	_, lately := workBetween(h.samples[0], now)
	r.BusyRatio = ratio(lately, now.at.Sub(h.samples[0].at)*time.Duration(now.Workers))
	r.IsIdle = now.state == Running && !now.status.IsDataAvailable &&
		now.status.SlowSource == "" && now.Batches == h.samples[0].Batches && lately == 0
	work, all := workBetween(h.ends[0], now)
	r.Shares = make([]float64, len(work))
	for i, took := range work {
		r.Shares[i] = ratio(took, all)
	}
	if !r.IsIdle && now.Last != nil {
		r.RowsPerSecond = perSecond(now.InputRows-h.ends[0].InputRows, h.readingTime(now))
	}
	seconds, isEstimate := h.backlogSeconds(r, now)
	r.BacklogSeconds = seconds
	if now.Bounded && now.state == Running {
		r.Completion = h.completion(r, isEstimate, now)
	}
	r.Diagnosis = h.diagnose(r, now)
	return r
}

// readingTime returns the time by which to divide the window's rows. It includes any pause that is longer than
// the query's usual one, and is at least a second, so that one short batch is not mistaken for a steady rate.
func (h *history) readingTime(now sample) time.Duration {
	span := h.between(h.ends[0], now)
	if batches := now.Batches - h.ends[0].Batches; batches > 0 && now.state.IsActive() {
		pause := now.at.Sub(now.batchEnded()) - h.batchAge(now)
		span += max(pause-span/time.Duration(batches), 0)
	}
	return max(span, samplePeriod)
}

func (h *history) backlogSeconds(r Reading, now sample) (seconds float64, isEstimate bool) {
	switch backlog, bytesPerSecond := r.backlog(), h.drainRate(); {
	case !backlog.Waiting:
		return 0, false
	case backlog.Rows > 0 && r.RowsPerSecond > 0:
		return float64(backlog.Rows) / r.RowsPerSecond, true
	case backlog.Bytes > 0 && bytesPerSecond > 0:
		return float64(backlog.Bytes) / bytesPerSecond, true
	}
	return now.at.Sub(h.clear).Seconds(), false
}

// workBetween returns each operator's time, and the sum.
func workBetween(from, to sample) (work []time.Duration, all time.Duration) {
	work = make([]time.Duration, len(to.Operators))
	for i, op := range to.Operators {
		// A restart creates new operators, which count from zero.
		work[i] = op.Time
		if i < len(from.Operators) && from.Operators[i].Time <= op.Time {
			work[i] -= from.Operators[i].Time
		}
		all += work[i]
	}
	return work, all
}

// drainRate returns the bytes per second by which the backlog shrank, over the
// batches in which it did. Sources do not report how many bytes they have read.
func (h *history) drainRate() float64 {
	var fall int64
	var over time.Duration
	for i, after := range h.ends[1:] {
		if fell := h.ends[i].levels().backlog().Bytes - after.levels().backlog().Bytes; fell > 0 {
			fall, over = fall+fell, over+h.between(h.ends[i], after)
		}
	}
	return perSecond(fall, over)
}

// ratio returns part/whole, capped at 1. Operators' time can exceed the workers'
// time, since a goroutine that is waiting for a core still counts as busy.
func ratio(part, whole time.Duration) float64 {
	if whole <= 0 {
		return 0
	}
	return min(1, part.Seconds()/whole.Seconds())
}

// Load returns how busy a process is, from 0 to 1, and the longest backlog of its active queries, in seconds.
func Load(readings []Reading) (busyRatio, backlogSeconds float64) {
	for _, r := range readings {
		if r.State.IsActive() {
			busyRatio += r.BusyRatio
			backlogSeconds = max(backlogSeconds, r.BacklogSeconds)
		}
	}
	return min(1, busyRatio), backlogSeconds
}
