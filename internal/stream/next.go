package stream

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sources"
)

// plan returns the next micro-batch, or nil if there is nothing to do.
func (r *runner) plan(ctx context.Context, now time.Time) (*commitlog.Offsets, error) {
	next := &commitlog.Offsets{
		Batch: r.last.Batch + 1, Clock: max(now.UnixMilli()*1000, r.last.Clock),
		Watermarks: map[string]int64{}, Sources: map[string]sources.Offset{},
	}
	hasRows, err := r.planSources(ctx, next)
	if err != nil {
		return nil, err
	}
	wanted := r.commitSoon.Swap(false) || hasRows
	for _, p := range r.programs {
		previous, current := r.last.Watermarks[p.key], r.last.Output(p.key).NextWatermark
		if previous == commitlog.Drained && hasRows {
			return nil, r.errDrained(p)
		}
		if current != 0 {
			next.Watermarks[p.key] = current
		}
		if !hasRows && p.settings.Watermark.IdleTimeout > 0 {
			current = r.skipIdle(p, next)
		}
		due, err := r.hasDueTimer(p, next.Clock)
		if err != nil {
			return nil, err
		}
		wanted = wanted || due || p.wantsIdleBatch(previous, current)
	}
	if !wanted && !r.drain(next) {
		return nil, nil
	}
	return next, nil
}

// skipIdle has a batch without rows run under the watermark that it would give, as that now depends only on the clock.
func (r *runner) skipIdle(p *program, next *commitlog.Offsets) (watermark int64) {
	var after commitlog.Output
	r.reckon(p, next, &after)
	if after.NextWatermark != 0 {
		next.Watermarks[p.key] = after.NextWatermark
	}
	return after.NextWatermark
}

// planSources sets where a batch ends in each source, and reports whether any has moved.
func (r *runner) planSources(ctx context.Context, next *commitlog.Offsets) (moved bool, err error) {
	r.rations.serve(r.scans)
	holding := r.hold(r.leaders())
	// The slowest part may have nothing to give after all, as when its backlog is beyond a bounded query's end.
	if moved, err = r.askSources(ctx, next); holding && !moved && err == nil {
		r.hold(nil)
		moved, err = r.askSources(ctx, next)
	}
	if err == nil && slices.ContainsFunc(r.programs, func(p *program) bool { return p.settings.Watermark.hasParts() }) {
		next.Backlogs = r.backlogs(next)
	}
	return moved, err
}

func (r *runner) askSources(ctx context.Context, next *commitlog.Offsets) (moved bool, err error) {
	// A source that the query has dropped keeps its place, in case it comes back.
	maps.Copy(next.Sources, r.last.Sources)
	for _, s := range r.scans {
		if s.held {
			continue
		}
		if next.Sources[s.name], err = r.ask(ctx, s); err != nil {
			return false, err
		}
		moved = moved || r.hasMoved(s, next)
	}
	return moved, r.askAgain(ctx, next)
}

func (r *runner) hasMoved(s *scan, next *commitlog.Offsets) bool {
	return !samePlace(next.Sources[s.name], r.last.Sources[s.name])
}

// askAgain is for a source that is read twice. If rows came between the two questions, both readings get them in this batch.
func (r *runner) askAgain(ctx context.Context, next *commitlog.Offsets) (err error) {
	for i, s := range r.scans {
		isAhead := func(later *scan) bool {
			return later.node.Description.Name == s.node.Description.Name && r.hasMoved(later, next)
		}
		if s.held || r.hasMoved(s, next) || !slices.ContainsFunc(r.scans[i+1:], isAhead) {
			continue
		}
		if next.Sources[s.name], err = r.ask(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// slowAnswer is how long a source may take to say what it has, before that is taken for a sign of an outage.
const slowAnswer = 3 * time.Second

// errStopped ends a run that was told to stop as it waited for a source.
var errStopped = errors.New("the query was stopped")

// ask returns where a source's next batch ends. A slow answer is warned of, and a stop does not wait for it: no batch is in hand yet.
func (r *runner) ask(ctx context.Context, s *scan) (end sources.Offset, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(slowAnswer, func() {
		r.query.waitingFor(s.name)
		r.warnings.warn("a source is slow to say what it has, and may be down; the query waits for it", "source", s.name)
		select {
		case <-r.query.stop:
			cancel(errStopped)
		case <-ctx.Done():
		}
	}).Stop()
	err = retry(ctx, func() (err error) {
		end, err = s.reader.Next(ctx, r.last.Sources[s.name])
		if err != nil {
			r.query.waitingFor(s.name)
		}
		return err
	})
	if err != nil && errors.Is(context.Cause(ctx), errStopped) {
		return end, errStopped
	}
	return end, err
}

// boundedClock stops at the start of a query that is to end, or the clock could keep it going for ever.
func (r *runner) boundedClock(clock int64) int64 {
	if r.job.Trigger.Bounded {
		return min(clock, r.began)
	}
	return clock
}

// hasDueTimer reports whether the clock calls for a batch even without rows.
func (r *runner) hasDueTimer(p *program, clock int64) (bool, error) {
	clock = r.boundedClock(clock)
	for _, op := range p.steps {
		for _, part := range op.timed {
			if next, err := part.NextTimer(); err != nil || next <= clock {
				return !p.settings.OnlyBatchesWithData, err
			}
		}
	}
	return false, nil
}

// drain makes a batch without rows the one that closes every window, and reports whether there was call for that.
func (r *runner) drain(next *commitlog.Offsets) (wanted bool) {
	for _, p := range r.programs {
		waits := len(p.clauses) > 0 && slices.ContainsFunc(p.steps, func(op *operator) bool { return op.watches })
		if r.job.Trigger.Drain && waits && next.Watermarks[p.key] != commitlog.Drained {
			next.Watermarks[p.key], wanted = commitlog.Drained, true
		}
	}
	return wanted
}

func (r *runner) errDrained(p *program) error {
	hint := "start the query with " + fault.FreshStart
	if r.job.Checkpoint != nil {
		hint += "; or undo the drain, so that the windows it closed are written again, with: " + fault.RollbackCommand(r.job.Checkpoint.Locate(""), r.last.Batch-1)
	}
	return fault.At(p.at, fault.Failed("", "the query was drained, which closed all its windows, and its input has grown since: every new row would be late").WithHint("%s", hint))
}

// replayed fits a logged batch to a query that may have been edited since. A source
// that is new gives it no rows, and one that is gone stays where it was last read.
func (r *runner) replayed(logged commitlog.Offsets) *commitlog.Offsets {
	ends := map[string]sources.Offset{}
	maps.Copy(ends, r.last.Sources)
	for _, s := range r.scans {
		if end, known := logged.Sources[s.name]; known {
			ends[s.name] = end
		}
	}
	logged.Sources = ends
	return &logged
}
