package stream

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources"
)

const (
	// rationTime is how long a batch of a backlog should take.
	rationTime = 3 * time.Second
	// A ration starts as the least, and grows by at most rationGrowth with each batch.
	leastRation, mostRation = 8 << 20, 1 << 40
	rationGrowth            = 4
)

// rations cut a backlog into batches that commit every few seconds. The methods of a nil one do nothing.
type rations struct {
	// served is the bytes that each source was allowed for the batch in hand, and next those for the one after.
	served int64
	next   atomic.Int64
	// quickest is the least that a batch has taken, and so bounds what one costs whatever its size.
	quickest time.Duration
}

// newRations returns nil if batches are to take all that there is. Where they end decides which rows of a query with state are late.
func (r *runner) newRations() *rations {
	cut := r.job.Trigger.onArrival() && len(r.operators) == 0 && !r.job.settings().FeedsWatermark
	if !*cmp.Or(r.job.settings().CutBacklog, &cut) || r.job.Trigger.Once {
		return nil
	}
	rations := &rations{}
	rations.next.Store(leastRation)
	return rations
}

// serve is called before a batch is planned.
func (r *rations) serve(scans []*scan) {
	if r == nil {
		return
	}
	r.served = r.next.Load()
	for _, s := range scans {
		if rationer, ok := s.reader.(sources.Rationer); ok {
			rationer.Ration(r.served)
		}
	}
}

func (b *batch) leavesBacklog() bool {
	return slices.ContainsFunc(b.report.Sources, func(s progress.Source) bool { return s.Backlog != nil && s.Backlog.Waiting })
}

// timing takes a batch that has just been computed, and the function that delivers it. It returns
// one that also learns from the time of both, without that for which the batch waited between them.
func (r *rations) timing(b *batch, deliver func(context.Context) error) func(context.Context) error {
	if r == nil || r.served == 0 { // a batch that is run again was cut by an earlier run
		return deliver
	}
	served, computing, left := r.served, time.Since(b.watch.began), b.leavesBacklog()
	return func(ctx context.Context) error {
		began := time.Now()
		err := deliver(ctx)
		r.learn(served, max(computing+time.Since(began), 1), left)
		return err
	}
}

// learn takes a batch's ration and time, and whether it left a backlog. Otherwise it may have been far smaller than its ration.
func (r *rations) learn(served int64, took time.Duration, left bool) {
	r.quickest = min(cmp.Or(r.quickest, took), took)
	// If every commit takes seconds, small batches would never catch up.
	if factor := float64(max(rationTime, 2*r.quickest)) / float64(took); left || factor < 1 {
		r.next.Store(int64(min(max(float64(served)*min(factor, rationGrowth), leastRation), mostRation)))
	}
}
