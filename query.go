package arrowstream

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/progress"
)

// A Query is a running query. It is safe for concurrent use.
type Query struct{ query *stream.Query }

// ID is the same for all runs on one checkpoint.
func (q *Query) ID() string { return q.query.ID }

// RunID is different for each run.
func (q *Query) RunID() string { return q.query.RunID }

// Name is what QueryName gave it, or empty.
func (q *Query) Name() string { return q.query.Name }

// IsActive reports whether the query has yet to end.
func (q *Query) IsActive() bool { return q.query.IsActive() }

// Err returns what made the query fail. It is nil while the query is active.
func (q *Query) Err() error { return q.query.Err() }

// Status says what the query is doing now.
func (q *Query) Status() progress.Status { return q.query.Status() }

// Totals returns the sums for this run so far, with the rows and time of each operator of its plan.
func (q *Query) Totals() progress.Totals { return q.query.Totals() }

// Await waits for the query to end, and returns what made it fail, if anything.
// If ctx ends first, it returns that error and the query runs on.
func (q *Query) Await(ctx context.Context) error { return q.query.Await(ctx) }

// Stop lets the current micro-batch finish, starts no other, and then waits as Await does.
func (q *Query) Stop(ctx context.Context) error {
	q.query.RequestStop()
	return q.query.Await(ctx)
}

// ProcessAllAvailable waits until the query has published all the data in its
// sources, or has ended. It is meant for tests: it waits for as long as data keeps coming.
func (q *Query) ProcessAllAvailable(ctx context.Context) error {
	return q.query.ProcessAllAvailable(ctx)
}

// LastProgress returns the report of the latest micro-batch of this run, if there has been one.
func (q *Query) LastProgress() (progress.Report, bool) {
	if recent := q.query.Recent(); len(recent) > 0 {
		return recent[len(recent)-1], true
	}
	return progress.Report{}, false
}

// RecentProgress returns the reports of the latest hundred micro-batches, oldest first.
func (q *Query) RecentProgress() []progress.Report { return q.query.Recent() }
