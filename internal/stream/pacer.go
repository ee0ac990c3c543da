package stream

import (
	"context"
	"time"

	"github.com/arrowstream/arrowstream/sources"
)

// An idle query polls its sources, less often the longer they stay quiet.
const (
	minPollInterval = 10 * time.Millisecond
	maxPollInterval = 250 * time.Millisecond
)

// A pacer waits between micro-batches, for as long as the trigger says.
type pacer struct {
	trigger Trigger
	query   *Query
	poll    time.Duration
	close   context.CancelFunc
}

// newPacer also lets the sources that can signal new rows wake the query.
func (r *runner) newPacer(ctx context.Context) *pacer {
	ctx, cancel := context.WithCancel(ctx)
	for _, s := range r.Streams {
		if notifier, ok := s.Reader.(sources.Notifier); ok && r.job.Trigger.onArrival() {
			go func(arrivals <-chan struct{}) {
				for {
					select {
					case <-arrivals:
						r.query.wakeUp()
					case <-ctx.Done():
						return
					}
				}
			}(notifier.Arrivals())
		}
	}
	return &pacer{trigger: r.job.Trigger, query: r.query, close: cancel}
}

// wait returns when it is time to look for data again. Began is when the last trigger began, and ran whether it found any.
func (p *pacer) wait(ctx context.Context, began time.Time, ran bool) error {
	var pause time.Duration
	wake := p.query.wake
	switch interval := p.trigger.Interval; {
	case interval > 0:
		// As in Spark, batches start on multiples of the interval, or at once if they have missed one.
		wake = nil
		pause = interval - time.Duration(began.UnixNano())%interval - time.Since(began)
	case ran:
		p.poll = 0
		return context.Cause(ctx)
	default:
		p.poll = min(max(2*p.poll, minPollInterval), maxPollInterval)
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
