package stream

import (
	"context"
	"time"

	"github.com/arrowstream/arrowstream/sources"
)

// An idle query polls its sources, less often the longer they stay quiet.
const (
	shortestPoll = 10 * time.Millisecond
	longestPoll  = 250 * time.Millisecond
)

// A pacer waits between micro-batches, as the trigger has it.
type pacer struct {
	trigger Trigger
	query   *Query
	poll    time.Duration
	close   context.CancelFunc
}

// newPacer has the sources that can tell of arrivals wake the query.
func (r *runner) newPacer(ctx context.Context) *pacer {
	ctx, cancel := context.WithCancel(ctx)
	for _, s := range r.scans {
		if notifier, ok := s.reader.(sources.Notifier); ok && r.job.Trigger.onArrival() {
			go func(arrivals <-chan struct{}) {
				for {
					select {
					case <-arrivals:
						r.query.nudge()
					case <-ctx.Done():
						return
					}
				}
			}(notifier.Arrivals())
		}
	}
	return &pacer{trigger: r.job.Trigger, query: r.query, close: cancel}
}

// wait returns when it is time to look for data again. The last look began at a time, and ran a batch or not.
func (p *pacer) wait(ctx context.Context, began time.Time, ran bool) error {
	var pause time.Duration
	wake := p.query.wake
	switch interval := p.trigger.Interval; {
	case interval > 0:
		// As in Spark, batches start on multiples of the interval, or at once if they have missed one.
		wake, pause = nil, interval-time.Duration(began.UnixNano())%interval-time.Since(began)
	case ran:
		p.poll = 0
		return context.Cause(ctx)
	default:
		p.poll = min(max(2*p.poll, shortestPoll), longestPoll)
		pause = p.poll
	}
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-p.query.stop:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
