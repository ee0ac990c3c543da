package stream

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/sources"
)

// planBatch returns the offsets, clock and watermarks of the next micro-batch, or nil if there is nothing to do.
func (r *runner) planBatch(ctx context.Context, now time.Time) (*commitlog.Offsets, error) {
	next := &commitlog.Offsets{
		Batch:      r.last.Batch + 1,
		Clock:      max(now.UnixMilli()*1000, r.last.Clock),
		Watermarks: map[string]int64{},
		Sources:    map[string]sources.Offset{},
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
			current = r.advanceIdleWatermark(p, next)
		}
		isDue, err := r.hasDueTimer(p, next.Clock)
		if err != nil {
			return nil, err
		}
		wanted = wanted || isDue || p.wantsIdleBatch(previous, current)
	}
	if !wanted && !r.drain(next) {
		return nil, nil
	}
	return next, nil
}

// advanceIdleWatermark lets a micro-batch without rows run under the watermark that it would
// itself produce. That saves a micro-batch, and is possible because it depends only on the clock.
func (r *runner) advanceIdleWatermark(p *program, next *commitlog.Offsets) (watermark int64) {
	var after commitlog.Output
	r.combineClauses(p, next, &after)
	if after.NextWatermark != 0 {
		next.Watermarks[p.key] = after.NextWatermark
	}
	return after.NextWatermark
}

// planSources sets where a micro-batch ends in each stream, and reports whether any has new rows.
func (r *runner) planSources(ctx context.Context, next *commitlog.Offsets) (hasRows bool, err error) {
	r.limit.apply(r.Streams)
	ahead := r.partitionsAhead()
	r.pause(ahead)
	hasRows, err = r.fetchEndOffsets(ctx, next)
	// The slowest partition may have nothing to give after all, as when its backlog is beyond a bounded query's end.
	if err == nil && !hasRows && len(ahead) > 0 {
		r.pause(nil)
		hasRows, err = r.fetchEndOffsets(ctx, next)
	}
	if err == nil && slices.ContainsFunc(r.programs, func(p *program) bool { return p.settings.Watermark.tracksParts() }) {
		next.Backlogs = r.backlogs(next)
	}
	return hasRows, err
}

func (r *runner) fetchEndOffsets(ctx context.Context, next *commitlog.Offsets) (hasRows bool, err error) {
	// A source that the query has dropped keeps its offset, in case it comes back.
	maps.Copy(next.Sources, r.last.Sources)
	for _, s := range r.Streams {
		if r.paused[s] {
			continue
		}
		if next.Sources[s.Name], err = r.fetchEndOffset(ctx, s); err != nil {
			return false, err
		}
		hasRows = hasRows || r.hasMoved(s, next)
	}
	return hasRows, r.refetchLagging(ctx, next)
}

// hasMoved reports whether a micro-batch takes any rows from a stream.
func (r *runner) hasMoved(s *physical.Source, next *commitlog.Offsets) bool {
	return !physical.SamePosition(next.Sources[s.Name], r.last.Sources[s.Name])
}

// refetchLagging is for a source that the query reads twice. If rows arrived after the first reading
// was asked and before the second was, it asks the first again, so that both get them in this micro-batch.
func (r *runner) refetchLagging(ctx context.Context, next *commitlog.Offsets) (err error) {
	for i, s := range r.Streams {
		isAhead := func(later *physical.Source) bool {
			return later.Scan.Description.Name == s.Scan.Description.Name && r.hasMoved(later, next)
		}
		if r.paused[s] || r.hasMoved(s, next) || !slices.ContainsFunc(r.Streams[i+1:], isAhead) {
			continue
		}
		if next.Sources[s.Name], err = r.fetchEndOffset(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// slowSourceTime is how long a source may take to give its end offset, before that counts as a sign of an outage.
const slowSourceTime = 3 * time.Second

// errStopped ends a run that was told to stop while it waited for a source.
var errStopped = errors.New("the query was stopped")

// fetchEndOffset returns where a stream's next micro-batch ends. If the source is slow to answer, it warns.
// A stop then does not wait for the answer, since no micro-batch has begun.
func (r *runner) fetchEndOffset(ctx context.Context, s *physical.Source) (end sources.Offset, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	slow := time.AfterFunc(slowSourceTime, func() {
		r.query.setSlowSource(s.Name)
		r.Warn("a source is slow to say what it has, and may be down; the query waits for it", "source", s.Name)
		select {
		case <-r.query.stop:
			cancel(errStopped)
		case <-ctx.Done():
		}
	})
	defer slow.Stop()
	err = physical.Retry(ctx, func() (err error) {
		end, err = s.Reader.Next(ctx, r.last.Sources[s.Name])
		if err != nil {
			r.query.setSlowSource(s.Name)
		}
		return err
	})
	if err != nil && errors.Is(context.Cause(ctx), errStopped) {
		return end, errStopped
	}
	return end, err
}

// boundedClock stops the clock at the start of a bounded query, which timers could otherwise keep running for ever.
func (r *runner) boundedClock(clock int64) int64 {
	if r.job.Trigger.Bounded {
		return min(clock, r.began)
	}
	return clock
}

// hasDueTimer reports whether a processing-time timer calls for a micro-batch even without rows.
func (r *runner) hasDueTimer(p *program, clock int64) (bool, error) {
	clock = r.boundedClock(clock)
	for _, op := range p.Operators {
		for _, part := range op.Timed {
			if next, err := part.NextTimer(); err != nil || next <= clock {
				return !p.settings.OnlyBatchesWithData, err
			}
		}
	}
	return false, nil
}

// drain makes a micro-batch without rows close every window, if the trigger asks for that and it has not been done.
func (r *runner) drain(next *commitlog.Offsets) (drains bool) {
	for _, p := range r.programs {
		if r.job.Trigger.Drain && len(p.clauses) > 0 && p.usesWatermark() && next.Watermarks[p.key] != commitlog.Drained {
			next.Watermarks[p.key] = commitlog.Drained
			drains = true
		}
	}
	return drains
}

func (r *runner) errDrained(p *program) error {
	hint := "start the query with " + fault.FreshStart
	if r.job.Checkpoint != nil {
		rollback := fault.RollbackCommand(r.checkpoint, r.last.Batch-1)
		hint += "; or undo the drain, so that the windows it closed are written again, with: " + rollback
	}
	err := fault.Failed("", "the query was drained, which closed all its windows, and its input has grown since: every new row would be late")
	return fault.At(p.at, err.WithHint("%s", hint))
}

// replayed adapts a logged micro-batch to a query that may have been edited since.
// A source that is new gives it no rows, and one that is gone keeps the offset of the last commit.
func (r *runner) replayed(logged commitlog.Offsets) *commitlog.Offsets {
	ends := map[string]sources.Offset{}
	maps.Copy(ends, r.last.Sources)
	for _, s := range r.Streams {
		if end, isKnown := logged.Sources[s.Name]; isKnown {
			ends[s.Name] = end
		}
	}
	logged.Sources = ends
	return &logged
}
