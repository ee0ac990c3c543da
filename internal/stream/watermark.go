package stream

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/state"
	"github.com/arrowstream/arrowstream/window"
	"github.com/arrowstream/arrowstream/window/eventtime"
)

// WatermarkOptions adjust Spark's rule for the watermark.
type WatermarkOptions struct {
	// PerPartition has a clause wait for the slowest partition of its sources.
	PerPartition bool
	// IdleTimeout is how long a quiet part without a backlog is waited for. Zero means for ever.
	IdleTimeout time.Duration
	// AdvanceWhenIdle moves the watermark with the clock while all parts are idle.
	AdvanceWhenIdle bool
	// MaxAhead is how far ahead of the clock an event time may be, and still count. Zero means defaultMaxAhead,
	// and a negative value no limit.
	MaxAhead time.Duration
}

// defaultMaxAhead is more than any time zone is ahead, so that times in a wrong zone move the watermark as they do in Spark.
const defaultMaxAhead = 24 * time.Hour

// parseMaxAhead also takes "none", for no limit.
func parseMaxAhead(value string) (time.Duration, error) {
	if strings.EqualFold(value, "none") {
		return -1, nil
	}
	return options.ParseDuration(value)
}

func (o WatermarkOptions) hasParts() bool { return o.PerPartition || o.IdleTimeout > 0 }

// unmarked is the watermark of an operator that has none. It is never changed.
var unmarked = arrowexec.Watermark{Late: arrowexec.NoTime, Current: arrowexec.NoTime}

// dropLate makes op evict by the watermark, and drops the rows of in that come too late for it.
func (p *program) dropLate(in stream, op *operator, eventTime expr.Expr, lifetime int64) stream {
	op.watches = true
	return p.through(in, in.columns, func() arrowexec.Operator {
		op.filters = append(op.filters, window.NewLateFilter(p.env, window.LateOptions{
			Time: p.compile(in.columns, eventTime)[0], Lifetime: lifetime, Watermark: &op.watermark,
		}))
		return op.filters[len(op.filters)-1]
	})
}

// setWatermarks tells each operator its own, from the query's in the last batch and in this one, which has the clock.
func (p *program) setWatermarks(previous, current, clock int64) {
	for _, c := range p.clauses {
		c.setHorizon(clock)
	}
	for _, op := range p.steps {
		if op.watches {
			op.watermark = arrowexec.Watermark{Late: op.input(previous), Current: op.input(current)}
		}
	}
}

// wantsIdleBatch reports whether a rise of the watermark calls for a batch even without rows.
func (p *program) wantsIdleBatch(previous, current int64) bool {
	return !p.settings.OnlyBatchesWithData && slices.ContainsFunc(p.steps, func(op *operator) bool {
		return op.idles && op.input(current) > op.input(previous)
	})
}

// A voice is what a part, or a set of them, has to say about the watermark.
type voice struct {
	time int64
	idle bool
}

// slowest returns the least of the voices that are not idle. If all are, none is waited for, and it returns the greatest.
func slowest(voices []voice) voice {
	if active := slices.DeleteFunc(slices.Clone(voices), func(v voice) bool { return v.idle }); len(active) > 0 {
		return slices.MinFunc(active, compareVoices)
	}
	return slices.MaxFunc(voices, compareVoices)
}

func compareVoices(a, b voice) int { return cmp.Compare(a.time, b.time) }

// reckon works out p's watermark for after a batch, from the last commit, what was logged
// of this one and the event times that it has given so far. It changes nothing but after.
func (r *runner) reckon(p *program, batch *commitlog.Offsets, after *commitlog.Output) {
	after.NextWatermark = batch.Watermarks[p.key]
	if len(p.clauses) == 0 {
		return
	}
	options, before := p.settings.Watermark, r.last.Output(p.key)
	after.Clauses, after.Parts = map[string]int64{}, map[string]map[string]commitlog.Part{}
	var clauses []voice
	var lastHeard int64
	for i, name := range p.clauseNames() {
		c, parts := p.clauses[i], map[string]commitlog.Part{}
		var voices []voice
		for partName, waiting := range c.backlogs(batch) {
			part := c.follow(before, name, partName, batch.Clock, cmp.Or(r.last.Clock, batch.Clock))
			idle := options.IdleTimeout > 0 && !waiting && batch.Clock-part.Heard >= options.IdleTimeout.Microseconds()
			parts[partName], voices, lastHeard = part, append(voices, voice{part.Time, idle}), max(lastHeard, part.Heard)
		}
		v := slowest(voices)
		v.time = max(v.time, before.Clauses[name])
		after.Clauses[name], clauses = v.time, append(clauses, v)
		if options.hasParts() {
			after.Parts[name] = parts
		}
	}
	all := slowest(clauses)
	if p.settings.FastestWatermark {
		all.time = slices.MaxFunc(clauses, compareVoices).time
	}
	if all.idle && all.time > 0 && options.AdvanceWhenIdle && p.holdsState() {
		// Whole steps keep a quiet query from running one batch after another.
		quiet := time.Duration(r.boundedClock(batch.Clock)-lastHeard) * time.Microsecond
		all.time += max(quiet, 0).Truncate(max(options.IdleTimeout, time.Second)).Milliseconds() * 1000
	}
	after.NextWatermark = max(after.NextWatermark, all.time)
}

func (p *program) holdsState() bool {
	return slices.ContainsFunc(p.steps, func(op *operator) bool {
		return op.watches && slices.ContainsFunc(op.tables(), func(t *state.Table) bool { return t.Len() > 0 })
	})
}

// advance gives each output of a batch that has run its next watermark, and returns the event times seen.
func (r *runner) advance(commit *commitlog.Commit) (seen eventtime.Times) {
	for i, p := range r.programs {
		for _, c := range p.clauses {
			c.collect()
		}
		r.reckon(p, &commit.Offsets, &commit.Outputs[i])
		for at, name := range p.clauseNames() {
			c := p.clauses[at]
			c.warnOfFuture()
			c.warnOfNulls()
			c.warnOfSilence(commit.Outputs[i].Parts[name], &commit.Offsets)
			seen.Add(c.endBatch(r.last.Output(p.key).Parts[name]))
		}
	}
	return seen
}

// eventTime reports the times seen in a batch, and the earliest watermark that any output ran under.
func (a *assembly) eventTime(watermarks map[string]int64, seen eventtime.Times) progress.EventTime {
	var earliest progress.Time
	for _, p := range a.programs {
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
	return progress.EventTime{Min: timeAt(seen.Min), Max: timeAt(seen.Max), Avg: timeAt(int64(seen.Sum / float64(seen.Count))), Watermark: watermark}
}

func timeAt(micros int64) progress.Time { return progress.Time{Time: time.UnixMicro(micros)} }
