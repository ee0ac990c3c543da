package arrowstream

import (
	"context"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/arrowstream/arrowstream/progress"
)

// A Listener receives the events of a session's streaming queries, like Spark's StreamingQueryListener.
// Its functions are called one at a time, in the order of the events, on a goroutine that no query
// and no other listener waits for. Any may be nil.
type Listener struct {
	OnStarted func(*Query)
	// OnProgress is called after each micro-batch. The report's maps and slices are shared, and must not be changed.
	OnProgress func(*Query, progress.Report)
	// OnIdle is called after each ten seconds without data.
	OnIdle func(*Query)
	// OnTerminated is given what made the query fail, or nil.
	OnTerminated func(*Query, error)
}

// A listener that is maxQueuedProgress events behind misses progress and idle events. The rest of its
// queue, up to maxQueuedEvents, is kept for starts and terminations, which matter more and are rare.
const (
	maxQueuedProgress = 1000
	maxQueuedEvents   = 10_000
)

// A Subscription is a listener that has been added to a session. It is safe for concurrent use.
type Subscription struct {
	listener Listener
	manager  *QueryManager
	log      *slog.Logger
	missed   atomic.Int64

	mu    sync.Mutex
	queue []func()
	// drained is set while a goroutine delivers the events, and is closed when it has no more.
	drained chan struct{}
	// A slow listener and a panicking one are each logged only once.
	lagged, failed sync.Once
}

// Missed counts the events that the listener was too far behind to be given, or panicked on.
func (s *Subscription) Missed() int64 { return s.missed.Load() }

// Remove ends the subscription, and waits until the listener has received all earlier events, or ctx ends.
// A listener that removes itself must give a ctx that has ended.
func (s *Subscription) Remove(ctx context.Context) error {
	s.manager.remove(s)
	s.mu.Lock()
	drained := s.drained
	s.mu.Unlock()
	if drained == nil {
		return nil
	}
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// post queues an event, unless limit events are queued already.
func (s *Subscription) post(limit int, event func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) >= limit {
		s.missed.Add(1)
		s.lagged.Do(func() { go s.log.Warn("a listener is too slow, and misses events; its subscription counts them") })
		return
	}
	s.queue = append(s.queue, event)
	if s.drained == nil {
		s.drained = make(chan struct{})
		go s.deliver()
	}
}

// deliver calls the listener until the queue is empty.
// If the listener ends the goroutine, by a panic or Goexit, a new goroutine takes over.
func (s *Subscription) deliver() {
	finished := false
	defer func() {
		cause := recover()
		if !finished {
			s.missed.Add(1)
			s.failed.Do(func() {
				s.log.Warn("a listener has panicked; its subscription counts any further times", "cause", cause, "stack", string(debug.Stack()))
			})
			go s.deliver()
		}
	}()
	for event := s.next(); event != nil; event = s.next() {
		event()
	}
	finished = true
}

// next takes the oldest event from the queue. If there is none, it ends the delivery and returns nil.
func (s *Subscription) next() (event func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		close(s.drained)
		s.queue, s.drained = nil, nil
		return nil
	}
	event, s.queue[0] = s.queue[0], nil
	s.queue = s.queue[1:]
	return event
}
