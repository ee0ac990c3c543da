package stream

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources"
)

const (
	// targetBatchTime is how long a micro-batch of a backlog should take.
	targetBatchTime = 3 * time.Second
	// The limit starts at minBatchBytes, and grows by at most maxBatchGrowth with each micro-batch.
	minBatchBytes  = 8 << 20
	maxBatchBytes  = 1 << 40
	maxBatchGrowth = 4
)

// A batchLimit cuts a backlog into micro-batches that commit every few seconds, by limiting
// the bytes that each source may give. A nil limit does nothing.
type batchLimit struct {
	// current is the limit of the micro-batch being computed, and next that of the one after it.
	current int64
	next    atomic.Int64
	// quickest is the least time that a micro-batch has taken, which bounds the fixed cost of one.
	quickest time.Duration
}

// newBatchLimit returns nil if micro-batches are to take all that there is. That is the default for a query
// with state, because where its micro-batches end decides which rows are late.
func (r *runner) newBatchLimit() *batchLimit {
	settings := r.job.settings()
	cuts := r.job.Trigger.onArrival() && len(r.Operators) == 0 && !settings.FeedsWatermark
	if settings.CutBacklog != nil {
		cuts = *settings.CutBacklog
	}
	if !cuts || r.job.Trigger.Once {
		return nil
	}
	limit := &batchLimit{}
	limit.next.Store(minBatchBytes)
	return limit
}

// apply gives the sources their limit. It is called before a micro-batch is planned.
func (l *batchLimit) apply(streams []*physical.Source) {
	if l == nil {
		return
	}
	l.current = l.next.Load()
	for _, s := range streams {
		if rationer, ok := s.Reader.(sources.Rationer); ok {
			rationer.Ration(l.current)
		}
	}
}

func (b *batch) leavesBacklog() bool {
	return slices.ContainsFunc(b.report.Sources, func(s progress.Source) bool { return s.Backlog != nil && s.Backlog.Waiting })
}

// timed takes a micro-batch that has just been computed, and the function that delivers it. It returns a function that
// also adjusts the limit by the time of computing and delivering, without the time that the micro-batch waits in between.
func (l *batchLimit) timed(b *batch, deliver func(context.Context) error) func(context.Context) error {
	if l == nil || l.current == 0 { // A replayed micro-batch was cut by an earlier run.
		return deliver
	}
	limit, computing, leftBacklog := l.current, time.Since(b.watch.began), b.leavesBacklog()
	return func(ctx context.Context) error {
		began := time.Now()
		err := deliver(ctx)
		l.adjust(limit, max(computing+time.Since(began), 1), leftBacklog)
		return err
	}
}

// adjust sets the next limit from the time that a micro-batch took under a given one. One that left
// no backlog may have been far smaller than its limit, so it can lower the limit but not raise it.
func (l *batchLimit) adjust(limit int64, took time.Duration, leftBacklog bool) {
	l.quickest = min(cmp.Or(l.quickest, took), took)
	// If every commit takes seconds, small micro-batches would never catch up.
	target := max(targetBatchTime, 2*l.quickest)
	factor := min(float64(target)/float64(took), maxBatchGrowth)
	if leftBacklog || factor < 1 {
		l.next.Store(int64(min(max(float64(limit)*factor, minBatchBytes), maxBatchBytes)))
	}
}
