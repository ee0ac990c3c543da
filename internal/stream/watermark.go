package stream

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/state"
	"github.com/arrowstream/arrowstream/window/eventtime"
)

// WatermarkOptions adjust Spark's rule for the watermark.
type WatermarkOptions struct {
	// PerPartition makes a clause wait for the slowest partition of its sources.
	PerPartition bool
	// IdleTimeout is how long the watermark waits for a part that has no rows and no backlog. Zero means for ever.
	IdleTimeout time.Duration
	// AdvanceWhenIdle moves the watermark with the clock while all parts are idle.
	AdvanceWhenIdle bool
	// MaxAhead is how far ahead of the clock an event time may be, and still count.
	// Zero means defaultMaxAhead, and a negative value means no limit.
	MaxAhead time.Duration
}

// defaultMaxAhead is more than any time zone is ahead, so that times in a wrong zone move the watermark as they do in Spark.
const defaultMaxAhead = 24 * time.Hour

// parseMaxAhead reads a duration, or "none" for no limit.
func parseMaxAhead(value string) (time.Duration, error) {
	if strings.EqualFold(value, "none") {
		return -1, nil
	}
	return options.ParseDuration(value)
}

// tracksParts reports whether the checkpoint must store the progress of each part of a clause.
func (o WatermarkOptions) tracksParts() bool { return o.PerPartition || o.IdleTimeout > 0 }

// check refuses options that cannot be followed at one use of a clause.
func (o WatermarkOptions) check(use physical.WatermarkUse) error {
	switch at := use.Logical.Position; {
	case o.AdvanceWhenIdle && o.IdleTimeout == 0:
		return fault.Invalid(at, "", "the watermark is to advance when the input is idle, but no input ever is").
			WithHint("also set arrowstream.watermark.idleTimeout")
	case o.PerPartition && !use.BySplit:
		return fault.Invalid(at, "", "this watermark cannot be kept by partition, as the rows of all partitions are mixed before they reach it").
			WithHint("declare it before any operator that keeps state or draws random values")
	}
	return nil
}

// setWatermarks gives each operator its watermarks, from the query's in the previous micro-batch and in the current one.
func (p *program) setWatermarks(previous, current, clock int64) {
	for _, c := range p.clauses {
		c.setHorizon(clock)
	}
	for _, op := range p.Operators {
		if op.Spec.UsesWatermark {
			op.Watermark = arrowexec.Watermark{Late: op.Spec.Input.At(previous), Current: op.Spec.Input.At(current)}
		}
	}
}

// usesWatermark reports whether any of the program's operators drops rows or evicts state by a watermark.
func (p *program) usesWatermark() bool {
	return slices.ContainsFunc(p.Operators, func(op *physical.StatefulOperator) bool { return op.Spec.UsesWatermark })
}

// wantsIdleBatch reports whether a rise of the watermark calls for a micro-batch even without rows.
func (p *program) wantsIdleBatch(previous, current int64) bool {
	return !p.settings.OnlyBatchesWithData && slices.ContainsFunc(p.Operators, func(op *physical.StatefulOperator) bool {
		return op.Spec.RunsWhenIdle && op.Spec.Input.At(current) > op.Spec.Input.At(previous)
	})
}

// A candidate is the watermark that a part, or a set of parts, proposes.
type candidate struct {
	time int64
	idle bool
}

// slowest returns the least of the candidates that are not idle. If all are idle, none is waited for, and it returns the greatest.
func slowest(candidates []candidate) candidate {
	if active := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return c.idle }); len(active) > 0 {
		return slices.MinFunc(active, compareCandidates)
	}
	return slices.MaxFunc(candidates, compareCandidates)
}

func compareCandidates(a, b candidate) int { return cmp.Compare(a.time, b.time) }

// combineClauses computes a program's watermark for after a micro-batch, and stores it in after. It uses the last
// commit, what was logged of this micro-batch, and the event times that this has given so far. It changes nothing else.
func (r *runner) combineClauses(p *program, batch *commitlog.Offsets, after *commitlog.Output) {
	after.NextWatermark = batch.Watermarks[p.key]
	if len(p.clauses) == 0 {
		return
	}
	options, before := p.settings.Watermark, r.last.Output(p.key)
	after.Clauses = map[string]int64{}
	after.Parts = map[string]map[string]commitlog.Part{}
	var ofClauses []candidate
	var lastRowsAt int64
	for i, name := range p.clauseNames() {
		c, parts := p.clauses[i], map[string]commitlog.Part{}
		var ofParts []candidate
		for partName, hasBacklog := range c.backlogs(batch) {
			part := c.updatedPart(before.Parts[name], partName, batch.Clock, cmp.Or(r.last.Clock, batch.Clock))
			isIdle := options.IdleTimeout > 0 && !hasBacklog && batch.Clock-part.LastSeen >= options.IdleTimeout.Microseconds()
			parts[partName] = part
			ofParts = append(ofParts, candidate{part.Time, isIdle})
			lastRowsAt = max(lastRowsAt, part.LastSeen)
		}
		ofClause := slowest(ofParts)
		ofClause.time = max(ofClause.time, before.Clauses[name])
		ofClauses = append(ofClauses, ofClause)
		after.Clauses[name] = ofClause.time
		if options.tracksParts() {
			after.Parts[name] = parts
		}
	}
	combined := slowest(ofClauses)
	if p.settings.FastestWatermark {
		combined.time = slices.MaxFunc(ofClauses, compareCandidates).time
	}
	if combined.idle && combined.time > 0 && options.AdvanceWhenIdle && p.hasStateToEvict() {
		// The watermark moves in whole multiples of the timeout, so that a quiet query does not run one micro-batch after another.
		quiet := time.Duration(r.boundedClock(batch.Clock)-lastRowsAt) * time.Microsecond
		combined.time += max(quiet, 0).Truncate(max(options.IdleTimeout, time.Second)).Milliseconds() * 1000
	}
	after.NextWatermark = max(after.NextWatermark, combined.time)
}

func (p *program) hasStateToEvict() bool {
	return slices.ContainsFunc(p.Operators, func(op *physical.StatefulOperator) bool {
		return op.Spec.UsesWatermark && slices.ContainsFunc(op.AllTables(), func(t *state.Table) bool { return t.Len() > 0 })
	})
}

// advanceWatermarks gives each output of a micro-batch that has run its next watermark, and returns the event times seen.
func (r *runner) advanceWatermarks(commit *commitlog.Commit) (seen eventtime.Times) {
	for i, p := range r.programs {
		for _, c := range p.clauses {
			c.takeRemainingTimes()
		}
		r.combineClauses(p, &commit.Offsets, &commit.Outputs[i])
		for at, name := range p.clauseNames() {
			c := p.clauses[at]
			c.warnOfFutureRows()
			c.warnOfNulls()
			c.warnOfQuietPartition(commit.Outputs[i].Parts[name], &commit.Offsets)
			seen.Add(c.endBatch(r.last.Output(p.key).Parts[name]))
		}
	}
	return seen
}

// eventTime reports the times seen in a micro-batch, and the earliest watermark that any output ran under.
func (e *execution) eventTime(watermarks map[string]int64, seen eventtime.Times) progress.EventTime {
	var earliest progress.Time
	for _, p := range e.programs {
		if mark := timeAt(watermarks[p.key]); len(p.clauses) > 0 && (earliest.IsZero() || mark.Before(earliest.Time)) {
			earliest = mark
		}
	}
	return eventTimes(seen, earliest)
}

func eventTimes(seen eventtime.Times, watermark progress.Time) progress.EventTime {
	if seen.Count == 0 {
		return progress.EventTime{Watermark: watermark}
	}
	average := timeAt(int64(seen.Sum / float64(seen.Count)))
	return progress.EventTime{Min: timeAt(seen.Min), Max: timeAt(seen.Max), Avg: average, Watermark: watermark}
}

func timeAt(micros int64) progress.Time { return progress.Time{Time: time.UnixMicro(micros)} }
