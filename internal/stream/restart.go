package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources"
)

// DefaultRestarts, with pauses that double from firstPause to longestPause, outlasts an outage of over two minutes.
const (
	DefaultRestarts = 8
	firstPause      = time.Second
	longestPause    = time.Minute
	// steadyRun is how long a restarted query must last, if it commits nothing, for the restart to have worked.
	steadyRun = 10 * time.Minute
)

// retry repeats a call of a connector that meets a passing fault, for about a second.
func retry(ctx context.Context, call func() error) error {
	return objstore.Policy{Attempts: 5}.Do(ctx, call)
}

// A supervisor sees a query through passing faults, each time with a new runner.
type supervisor struct {
	// job is prepared.
	job   Job
	query *Query
	// names are those that the checkpoint has for sources which are now spelled otherwise.
	names respelling
}

// startsLater reports whether a first runner's fault is to be waited out like any other's. For
// a query that has never committed, it is more likely a wrong address, and is told at once.
func (s *supervisor) startsLater(ctx context.Context, r *runner, err error) bool {
	return r.log != nil && s.mayMend(ctx, err) && (r.log.Last != nil || r.log.Epoch > 1 && errors.Is(err, fault.ErrHeld))
}

// run takes the first runner and the fault that it opened with, if any. It returns the error that ends the query.
func (s *supervisor) run(ctx context.Context, r *runner, err error) error {
	if r.log == nil {
		return r.close(guard(func() error { return r.runTable(ctx) }))
	}
	resumed := r.last.Batch
	if err == nil {
		err = r.close(r.runStream(ctx))
	}
	for restarts := 0; s.mayMend(ctx, err); {
		most, newColumns := s.job.settings().MostRestarts, errors.Is(err, sources.ErrNewColumns)
		if newColumns { // which is no fault, so it does not wait for the user's leave
			most = max(most, 1)
		}
		if restarts >= most {
			return fmt.Errorf("after %d restarts in a row: %w", restarts, err)
		}
		s.query.restarting(err)
		restarts++
		if newColumns {
			s.job.Logger.Warn("the query restarts from its checkpoint, to take in new columns", "cause", err)
			if err := s.replan(ctx); err != nil {
				return err
			}
		} else {
			pause := min(firstPause<<min(restarts-1, 16), longestPause)
			s.job.Logger.Warn("the query restarts from its checkpoint", "in", pause, "cause", err)
			if !s.sleep(ctx, pause) {
				break
			}
		}
		if r, err = s.open(ctx, true); err != nil {
			continue
		}
		if s.job.Trigger.Once && r.last.Batch > resumed { // its one batch was committed, and is now published
			return r.close(nil)
		}
		began := time.Now()
		err = r.close(r.runStream(ctx))
		if r.commits.any || time.Since(began) > steadyRun {
			restarts = 0
		}
	}
	return err
}

// mayMend reports whether a restart may mend a fault. Without a checkpoint there is nothing to restart from.
func (s *supervisor) mayMend(ctx context.Context, err error) bool {
	return (objstore.IsTemporary(err) || errors.Is(err, sources.ErrNewColumns)) &&
		ctx.Err() == nil && s.job.Checkpoint != nil && !errors.Is(err, commitlog.ErrFenced)
}

func (s *supervisor) replan(ctx context.Context) error {
	return retry(ctx, func() (err error) {
		defer fault.Recover(&err)
		job, err := s.names.replan(ctx, s.job)
		if err == nil {
			s.job = job
		}
		return err
	})
}

// sleep reports whether the query is still wanted after a pause.
func (s *supervisor) sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-s.query.stop:
	case <-ctx.Done():
	}
	return false
}
