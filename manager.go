package arrowstream

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/session"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/progress"
)

// A QueryManager tracks a session's streaming queries, like Spark's StreamingQueryManager.
// No two active queries can share a name or a checkpoint. It is safe for concurrent use.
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

// AddListener subscribes a listener to all events from now on.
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

// start starts a query, and keeps track of it if it reads a stream.
func (m *QueryManager) start(ctx context.Context, spec session.QuerySpec) (*Query, error) {
	r := &run{manager: m}
	if _, err := spec.Start(ctx, r.launch); err != nil {
		return nil, err
	}
	return r.query, nil
}

// launch is the session.Launcher for the queries of a pipeline.
func (m *QueryManager) launch(ctx context.Context, job stream.Job) (*stream.Query, error) {
	r := &run{manager: m}
	return r.launch(ctx, job)
}

// A run is the manager's record of one query. It implements stream.Watcher, and the manager's lock guards it.
type run struct {
	manager          *QueryManager
	name, checkpoint string
	at               Position
	// query is nil until it has started, and err is set when it ends.
	query *Query
	err   error
}

// launch starts a job with r as its watcher.
func (r *run) launch(ctx context.Context, job stream.Job) (*stream.Query, error) {
	r.name = job.Name
	r.at = job.Outputs[0].Position
	if job.Checkpoint != nil {
		r.checkpoint = job.Checkpoint.Locate("")
		if absolute, err := filepath.Abs(r.checkpoint); err == nil && !strings.Contains(r.checkpoint, "://") {
			r.checkpoint = absolute
		}
	}
	job.Watcher = r
	query, err := stream.Start(ctx, job)
	r.manager.mu.Lock()
	defer r.manager.mu.Unlock()
	if err != nil {
		r.unregister()
		return nil, err
	}
	if r.query == nil { // Started is not called for a query that reads no stream.
		r.query = &Query{query}
	}
	return query, nil
}

// Admit registers the run, unless an active query has its name or its checkpoint.
func (r *run) Admit() error {
	m := r.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, other := range m.runs {
		switch {
		case r.name != "" && r.name == other.name:
			return fault.Invalid(r.at, "", "a query named %q is already active in this session", r.name).
				WithHint("stop it first, or give this one another name")
		case r.checkpoint != "" && r.checkpoint == other.checkpoint:
			return fault.Invalid(r.at, "", "a query on the checkpoint %s is already active in this session", r.checkpoint).
				WithHint("stop it first, or give this one a checkpoint of its own")
		}
	}
	m.runs = append(m.runs, r)
	return nil
}

func (r *run) unregister() {
	r.manager.runs = slices.DeleteFunc(r.manager.runs, func(other *run) bool { return other == r })
}

func (r *run) Started(query *stream.Query) {
	r.manager.mu.Lock()
	defer r.manager.mu.Unlock()
	r.query = &Query{query}
	for _, s := range r.manager.subscriptions {
		if notify := s.listener.OnStarted; notify != nil {
			s.post(maxQueuedEvents, func() { notify(r.query) })
		}
	}
}

func (r *run) Progressed(report progress.Report) {
	r.manager.mu.Lock()
	defer r.manager.mu.Unlock()
	for _, s := range r.manager.subscriptions {
		if notify := s.listener.OnProgress; notify != nil {
			s.post(maxQueuedProgress, func() { notify(r.query, report) })
		}
	}
}

func (r *run) Idled() {
	r.manager.mu.Lock()
	defer r.manager.mu.Unlock()
	for _, s := range r.manager.subscriptions {
		if notify := s.listener.OnIdle; notify != nil {
			s.post(maxQueuedProgress, func() { notify(r.query) })
		}
	}
}

func (r *run) Ended(err error) {
	m := r.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	r.unregister()
	if m.terminated == nil {
		close(m.anyEnded)
	}
	r.err = err
	if m.terminated == nil || err != nil {
		m.terminated = r
	}
	for _, s := range m.subscriptions {
		if notify := s.listener.OnTerminated; notify != nil {
			s.post(maxQueuedEvents, func() { notify(r.query, err) })
		}
	}
}
