package arrowstream

import (
	"context"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/arrowstream/arrowstream/progress"
)

// A Listener is told of the lives of a session's streaming queries, as Spark's StreamingQueryListener is.
// Its functions are called one at a time, in the order of the events, on a goroutine that no query
// and no other listener waits for. Any may be nil.
type Listener struct {
	OnStarted func(*Query)
	// OnProgress follows each micro-batch. The report's maps and slices are shared, and must not be changed.
	OnProgress func(*Query, progress.Report)
	// OnIdle follows each ten seconds without data.
	OnIdle func(*Query)
	// OnTerminated is given what made the query fail, or nil.
	OnTerminated func(*Query, error)
}

// A listener that is this many events behind misses progress and idle events. The rest
// of its queue is kept for starts and terminations, which matter more and come seldom.
const (
	mostWaitingProgress = 1000
	mostWaitingEvents   = 10_000
)

// A Subscription is a listener that has been added to a session. It is safe for concurrent use.
type Subscription struct {
	listener Listener
	manager  *QueryManager
	log      *slog.Logger
	missed   atomic.Int64

	mu      sync.Mutex
	waiting []func()
	// emptied is set while a goroutine delivers the events, and is closed when it has no more.
	emptied chan struct{}
	// Each kind of trouble is logged once.
	lagged, failed sync.Once
}

// Missed counts the events that the listener was too far behind to be given, or panicked on.
func (s *Subscription) Missed() int64 { return s.missed.Load() }

// Remove ends the subscription, and waits until the listener has had the events from before, or ctx ends.
// A listener that removes itself must give a ctx that has ended.
func (s *Subscription) Remove(ctx context.Context) error {
	s.manager.remove(s)
	s.mu.Lock()
	emptied := s.emptied
	s.mu.Unlock()
	if emptied == nil {
		return nil
	}
	select {
	case <-emptied:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// post queues an event, unless so many wait already.
func (s *Subscription) post(most int, event func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) >= most {
		s.missed.Add(1)
		s.lagged.Do(func() { go s.log.Warn("a listener is too slow, and misses events; its subscription counts them") })
		return
	}
	s.waiting = append(s.waiting, event)
	if s.emptied == nil {
		s.emptied = make(chan struct{})
		go s.deliver()
	}
}

// deliver calls the listener until no event waits. If that ends the goroutine, by a panic or Goexit, another goes on.
func (s *Subscription) deliver() {
	finished := false
	defer func() {
		if cause := recover(); !finished {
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

func (s *Subscription) next() (event func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 0 {
		close(s.emptied)
		s.waiting, s.emptied = nil, nil
		return nil
	}
	event, s.waiting[0] = s.waiting[0], nil
	s.waiting = s.waiting[1:]
	return event
}
