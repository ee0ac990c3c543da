package arrowstream

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/progress"
)

// A QueryManager knows a session's streaming queries, as Spark's StreamingQueryManager does.
// No two that are active have one name or one checkpoint. It is safe for concurrent use.
type QueryManager struct {
	log *slog.Logger

	mu sync.Mutex
	// runs are those that are starting or active, oldest first.
	runs          []*run
	subscriptions []*Subscription
	// terminated is what AwaitAnyTermination returns, and anyEnded is closed once that is set.
	terminated *run
	anyEnded   chan struct{}
}

// Streams returns the manager of the session's streaming queries.
func (s *Session) Streams() *QueryManager { return s.streams }

func newQueryManager(log *slog.Logger) *QueryManager {
	return &QueryManager{log: log, anyEnded: make(chan struct{})}
}

// Active returns the queries that have started and not ended, oldest first.
func (m *QueryManager) Active() (queries []*Query) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.runs {
		if r.query != nil {
			queries = append(queries, r.query)
		}
	}
	return queries
}

// Get returns the active query with an ID.
func (m *QueryManager) Get(id string) (*Query, bool) {
	return m.find(func(q *Query) bool { return q.ID() == id })
}

// Named returns the active query that was given a name with QueryName.
func (m *QueryManager) Named(name string) (*Query, bool) {
	return m.find(func(q *Query) bool { return q.query.IsNamed(name) })
}

func (m *QueryManager) find(matches func(*Query) bool) (*Query, bool) {
	active := m.Active()
	if at := slices.IndexFunc(active, matches); at >= 0 {
		return active[at], true
	}
	return nil, false
}

// AwaitAnyTermination waits until some query has ended since the session was made, or since
// ResetTerminated, and returns it with what made it fail, if anything. Of several, it returns
// the last that failed, or else the first. If ctx ends before any, it returns nil and that error.
func (m *QueryManager) AwaitAnyTermination(ctx context.Context) (*Query, error) {
	for {
		m.mu.Lock()
		r, anyEnded := m.terminated, m.anyEnded
		m.mu.Unlock()
		if r != nil {
			return r.query, r.err
		}
		select {
		case <-anyEnded:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// ResetTerminated forgets the queries that have ended, so that AwaitAnyTermination waits for another.
func (m *QueryManager) ResetTerminated() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.terminated != nil {
		m.terminated, m.anyEnded = nil, make(chan struct{})
	}
}

// AddListener has a listener told of all events from now on.
func (m *QueryManager) AddListener(listener Listener) *Subscription {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &Subscription{listener: listener, manager: m, log: m.log}
	m.subscriptions = append(m.subscriptions, s)
	return s
}

func (m *QueryManager) remove(s *Subscription) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.subscriptions = slices.DeleteFunc(m.subscriptions, func(other *Subscription) bool { return other == s })
}

// start runs a job, and keeps track of it if it is a stream.
func (m *QueryManager) start(ctx context.Context, job stream.Job) (*Query, error) {
	r := &run{manager: m, name: job.Name, at: job.Outputs[0].Position}
	if job.Checkpoint != nil {
		r.checkpoint = job.Checkpoint.Locate("")
		if absolute, err := filepath.Abs(r.checkpoint); err == nil && !strings.Contains(r.checkpoint, "://") {
			r.checkpoint = absolute
		}
	}
	job.Watcher = r
	query, err := stream.Start(ctx, job)
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case err != nil:
		r.leave()
		return nil, err
	case r.query == nil:
		return &Query{query}, nil
	}
	return r.query, nil
}

// A run is a streaming query as its manager sees it, and is that query's stream.Watcher.
type run struct {
	manager          *QueryManager
	name, checkpoint string
	at               Position
	// query is nil until it has started, and err is set when it ends.
	query *Query
	err   error
}

func (r *run) Admit() error {
	m := r.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, other := range m.runs {
		switch {
		case r.name != "" && r.name == other.name:
			return fault.Invalid(r.at, "", "a query named %q is already active in this session", r.name).WithHint("stop it first, or give this one another name")
		case r.checkpoint != "" && r.checkpoint == other.checkpoint:
			return fault.Invalid(r.at, "", "a query on the checkpoint %s is already active in this session", r.checkpoint).
				WithHint("stop it first, or give this one a checkpoint of its own")
		}
	}
	m.runs = append(m.runs, r)
	return nil
}

func (r *run) leave() {
	r.manager.runs = slices.DeleteFunc(r.manager.runs, func(other *run) bool { return other == r })
}

func (r *run) Started(query *stream.Query) {
	r.manager.mu.Lock()
	defer r.manager.mu.Unlock()
	r.query = &Query{query}
	for _, s := range r.manager.subscriptions {
		if tell := s.listener.OnStarted; tell != nil {
			s.post(mostWaitingEvents, func() { tell(r.query) })
		}
	}
}

func (r *run) Progressed(report progress.Report) {
	r.manager.mu.Lock()
	defer r.manager.mu.Unlock()
	for _, s := range r.manager.subscriptions {
		if tell := s.listener.OnProgress; tell != nil {
			s.post(mostWaitingProgress, func() { tell(r.query, report) })
		}
	}
}

func (r *run) Idled() {
	r.manager.mu.Lock()
	defer r.manager.mu.Unlock()
	for _, s := range r.manager.subscriptions {
		if tell := s.listener.OnIdle; tell != nil {
			s.post(mostWaitingProgress, func() { tell(r.query) })
		}
	}
}

func (r *run) Ended(err error) {
	m := r.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	r.leave()
	if m.terminated == nil {
		close(m.anyEnded)
	}
	r.err = err
	if m.terminated == nil || err != nil {
		m.terminated = r
	}
	for _, s := range m.subscriptions {
		if tell := s.listener.OnTerminated; tell != nil {
			s.post(mostWaitingEvents, func() { tell(r.query, err) })
		}
	}
}
