// Package vitals samples a session's streaming queries, and works out how they are doing:
// their rates, their backlog, and where their time goes. The dashboard, the metrics and
// the status line all show its readings.
//
// It samples running totals at a fixed interval, so its cost does not grow with
// the number of micro-batches, and it misses none of them.
package vitals

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/arrowstream/arrowstream"
)

const (
	samplePeriod = time.Second
	// maxEnded is the number of ended queries that are kept.
	maxEnded = 10
)

// A Tracker follows the queries of a session, as they come and go. It is safe for concurrent use.
type Tracker struct {
	streams      *arrowstream.QueryManager
	subscription *arrowstream.Subscription
	stop         context.CancelFunc

	mu      sync.Mutex
	queries []*tracked
}

type tracked struct {
	query *arrowstream.Query
	history
}

// Track starts sampling, until Close.
func Track(streams *arrowstream.QueryManager) *Tracker {
	ctx, stop := context.WithCancel(context.Background())
	t := &Tracker{streams: streams, stop: stop}
	// A query may start and fail between two samples.
	t.subscription = streams.AddListener(arrowstream.Listener{OnStarted: func(q *arrowstream.Query) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.follow(q)
	}})
	go func() {
		for ticks := time.Tick(samplePeriod); ; {
			t.sample()
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
	}()
	return t
}

// Close stops sampling. The tracker can still be read, and knows every query that had started.
func (t *Tracker) Close() {
	t.stop()
	_ = t.subscription.Remove(context.Background()) // This fails only if its context ends.
}

func (t *Tracker) follow(queries ...*arrowstream.Query) {
	for _, q := range queries {
		if !slices.ContainsFunc(t.queries, func(known *tracked) bool { return known.query == q }) {
			t.queries = append(t.queries, &tracked{query: q, history: newHistory(take(q))})
		}
	}
	ended := 0
	for i, known := range slices.Backward(t.queries) {
		if known.query.IsActive() {
			continue
		}
		ended++
		if ended > maxEnded {
			t.queries = slices.Delete(t.queries, i, i+1)
		}
	}
}

func (t *Tracker) sample() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.follow(t.streams.Active()...)
	for _, known := range t.queries {
		if known.latest().state.IsActive() {
			known.add(take(known.query))
		}
	}
}

func take(q *arrowstream.Query) sample {
	// Read the state first, so that the metrics of an ended query are its final ones.
	active := q.IsActive()
	s := sample{at: time.Now(), state: Running, status: q.Status(), Totals: q.Totals()}
	switch {
	case !active && q.Err() != nil:
		s.state = Failed
	case !active:
		s.state = Stopped
	case s.status.IsRestarting:
		s.state = Restarting
	}
	return s
}

func (known *tracked) read() Reading {
	now := known.latest()
	if now.state.IsActive() {
		now = take(known.query)
		if !now.state.IsActive() {
			known.add(now) // This is the final sample, so the query's running time stops here.
		}
	}
	r := known.assess(now)
	r.ID = known.query.ID()
	r.RunID = known.query.RunID()
	r.Name = known.query.Name()
	return r
}

// Readings returns one for each active query and for the last few that have ended, oldest first.
func (t *Tracker) Readings() []Reading {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.follow(t.streams.Active()...)
	readings := make([]Reading, len(t.queries))
	for i, known := range t.queries {
		readings[i] = known.read()
	}
	return readings
}

// Active returns the readings of the active queries, oldest first.
func (t *Tracker) Active() []Reading {
	return slices.DeleteFunc(t.Readings(), func(r Reading) bool { return !r.State.IsActive() })
}

func (t *Tracker) find(runID string) *tracked {
	t.follow(t.streams.Active()...)
	if at := slices.IndexFunc(t.queries, func(known *tracked) bool { return known.query.RunID() == runID }); at >= 0 {
		return t.queries[at]
	}
	return nil
}

// Query returns the query of one run.
func (t *Tracker) Query(runID string) (_ *arrowstream.Query, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.find(runID); known != nil {
		return known.query, true
	}
	return nil, false
}

// History returns the reading of one run, and its points, oldest first.
func (t *Tracker) History(runID string) (_ Reading, _ []Point, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.find(runID)
	if known == nil {
		return Reading{}, nil, false
	}
	reading := known.read() // This may add the last point.
	return reading, append([]Point{}, known.points...), true
}
