package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/sources"
)

const (
	// DefaultRestarts outlasts an outage of over two minutes, with pauses that double from minRestartPause to maxRestartPause.
	DefaultRestarts = 8
	minRestartPause = time.Second
	maxRestartPause = time.Minute
	// stableRunTime is how long a restarted query must last, if it commits nothing, for the restart to count as a success.
	stableRunTime = 10 * time.Minute
)

// A supervisor restarts a query from its checkpoint after transient errors, each time with a new runner.
type supervisor struct {
	// job is prepared.
	job   Job
	query *Query
	// storedNames are those that the checkpoint has for sources whose paths are now spelled otherwise.
	storedNames storedNames
}

// canRetryStart reports whether an error in opening the first runner leads to a restart, like a later one.
// For a query that has never committed, the cause is more likely a wrong address, which is reported at once.
func (s *supervisor) canRetryStart(ctx context.Context, r *runner, err error) bool {
	return r.log != nil && s.canRestart(ctx, err) && (r.log.Last != nil || r.log.Epoch > 1 && errors.Is(err, fault.ErrInUse))
}

// run takes the first runner and the error that it opened with, if any. It returns the error that ends the query.
func (s *supervisor) run(ctx context.Context, r *runner, err error) error {
	if r.log == nil {
		return r.close(parallel.Guard(func() error { return r.runBatchQuery(ctx) }))
	}
	resumedFrom := r.last.Batch
	if err == nil {
		err = r.close(r.runStream(ctx))
	}
	for restarts := 0; s.canRestart(ctx, err); {
		maxRestarts, hasNewColumns := s.job.settings().MaxRestarts, errors.Is(err, sources.ErrNewColumns)
		if hasNewColumns { // That is no failure, so it restarts even if restarts are turned off.
			maxRestarts = max(maxRestarts, 1)
		}
		if restarts >= maxRestarts {
			return fmt.Errorf("after %d restarts in a row: %w", restarts, err)
		}
		s.query.setRestarting(err)
		restarts++
		if hasNewColumns {
			s.job.Logger.Warn("the query restarts from its checkpoint, to take in new columns", "cause", err)
			if err := s.replan(ctx); err != nil {
				return err
			}
		} else {
			pause := min(minRestartPause<<min(restarts-1, 16), maxRestartPause)
			s.job.Logger.Warn("the query restarts from its checkpoint", "in", pause, "cause", err)
			if !s.sleep(ctx, pause) {
				break
			}
		}
		if r, err = s.open(ctx, true); err != nil {
			continue
		}
		if s.job.Trigger.Once && r.last.Batch > resumedFrom { // Its one micro-batch was committed, and is now published.
			return r.close(nil)
		}
		began := time.Now()
		err = r.close(r.runStream(ctx))
		if r.commits.anySucceeded || time.Since(began) > stableRunTime {
			restarts = 0
		}
	}
	return err
}

// canRestart reports whether a restart may get past an error. Without a checkpoint there is nothing to restart from.
func (s *supervisor) canRestart(ctx context.Context, err error) bool {
	return (objstore.IsTransient(err) || errors.Is(err, sources.ErrNewColumns)) &&
		ctx.Err() == nil && s.job.Checkpoint != nil && !errors.Is(err, commitlog.ErrFenced)
}

// replan replaces the job by one that is planned against the sources as they are now.
func (s *supervisor) replan(ctx context.Context) error {
	return physical.Retry(ctx, func() (err error) {
		defer fault.Recover(&err)
		job, err := s.storedNames.replan(ctx, s.job)
		if err == nil {
			s.job = job
		}
		return err
	})
}

// sleep waits for a pause, and reports false if the query was stopped meanwhile.
func (s *supervisor) sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-s.query.stop:
	case <-ctx.Done():
	}
	return false
}
