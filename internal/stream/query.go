package stream

import (
	"context"
	"sync"
)

// A Query is the handle of a running job. Any goroutine may use it.
type Query struct {
	ID, RunID, Name string
	monitor

	stop, wake, done chan struct{}
	stopOnce         sync.Once
	caughtUp         chan struct{}
	catchUp          func()

	mu      sync.Mutex
	waiters []chan struct{}
}

func newQuery(id, runID string) *Query {
	q := &Query{ID: id, RunID: runID, stop: make(chan struct{}), wake: make(chan struct{}, 1), done: make(chan struct{})}
	q.caughtUp = make(chan struct{})
	q.catchUp = sync.OnceFunc(func() { close(q.caughtUp) })
	return q
}

// AwaitCatchUp waits until the query has once published all that its sources had, or has ended.
// Unlike ProcessAllAvailable, it returns even if the input never pauses.
func (q *Query) AwaitCatchUp(ctx context.Context) error { return q.await(ctx, q.caughtUp) }

// Await returns the query's error once it has ended, or the error of ctx.
func (q *Query) Await(ctx context.Context) error { return q.await(ctx, nil) }

func (q *Query) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-q.done:
		return q.Err()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// RequestStop asks the query to end after the current micro-batch.
func (q *Query) RequestStop() { q.stopOnce.Do(func() { close(q.stop) }) }

// ProcessAllAvailable waits until the query has looked for data, after this call, and found none.
func (q *Query) ProcessAllAvailable(ctx context.Context) error {
	idle := make(chan struct{})
	q.mu.Lock()
	q.waiters = append(q.waiters, idle)
	q.mu.Unlock()
	q.wakeUp()
	return q.await(ctx, idle)
}

// wakeUp ends the pause between two triggers.
func (q *Query) wakeUp() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *Query) stopping() bool {
	select {
	case <-q.stop:
		return true
	default:
		return false
	}
}

// takeWaiters returns the calls of ProcessAllAvailable that were made before the trigger which is about to begin.
func (q *Query) takeWaiters() []chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiters := q.waiters
	q.waiters = nil
	return waiters
}

// releaseIfIdle releases waiters if the trigger found no data. Otherwise they wait for the next trigger.
func (q *Query) releaseIfIdle(waiters []chan struct{}, idle bool) {
	if idle {
		for _, waiter := range waiters {
			close(waiter)
		}
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiters = append(q.waiters, waiters...)
}

func (q *Query) finish(err error) {
	q.end(err)
	close(q.done)
}
