package stream

import (
	"cmp"
	"context"
	"errors"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/stream/evolve"
	"github.com/arrowstream/arrowstream/sinks"
)

// open makes a runner with new operators, and brings it to the last commit.
// After an error the runner is closed, and only shows how far it came.
func (s *supervisor) open(ctx context.Context, isRestart bool) (*runner, error) {
	r := &runner{job: s.job, query: s.query, began: s.job.Clock().UnixMicro(), execution: newExecution(s.job)}
	err := parallel.Guard(func() error {
		if err := r.build(s.job); err != nil {
			return err
		}
		if !s.job.IsStreaming() {
			// A sink that overwrites a table must know its version from before the query reads it, to notice other writers.
			if err := r.openSinks(ctx, sinks.Request{QueryID: r.query.ID}); err != nil {
				return err
			}
		}
		if err := r.LoadStatic(ctx); err != nil {
			return err
		}
		r.query.setProfile(r.profile(), r.Workers)
		if !s.job.IsStreaming() {
			return nil
		}
		return r.recover(ctx, isRestart)
	})
	if err != nil {
		return r, r.close(err)
	}
	return r, nil
}

// recover opens the checkpoint, the sinks and the sources, and brings them all to the last commit.
func (r *runner) recover(ctx context.Context, isRestart bool) error {
	if err := r.openCheckpoint(ctx, isRestart); err != nil {
		return err
	}
	request := sinks.Request{Streaming: true, QueryID: r.log.QueryID, Epoch: r.log.Epoch, Incarnation: r.log.Incarnation}
	request.NextBatch = r.last.Batch + 1
	if err := r.openSinks(ctx, request); err != nil {
		return err
	}
	for _, d := range r.destinations {
		if err := r.publishAgain(ctx, d); err != nil {
			return err
		}
	}
	if err := r.restore(ctx, r.log); err != nil {
		return err
	}
	if err := r.openStreams(ctx); err != nil {
		return err
	}
	if r.log.Last != nil {
		r.query.setRestored(r.restoredReport())
		r.snapshots.forced = r.changesLayout() // A chain of deltas must not mix layouts.
		for _, note := range r.notes {
			if note.Impact != evolve.Harmless {
				r.job.Logger.Warn(note.Text)
			}
		}
	}
	return r.acknowledge(ctx, r.last)
}

// openCheckpoint claims the checkpoint for this run, once the query has been matched to it.
func (r *runner) openCheckpoint(ctx context.Context, isRestart bool) error {
	store, retain := r.job.Checkpoint, int64(r.job.settings().Retain)
	if store == nil {
		store = &objstore.Memory{}
		retain = 1 // No micro-batch can be returned to, and the sources' journals would fill the memory.
	}
	log, err := commitlog.Open(ctx, store, commitlog.Options{
		QueryID: r.query.ID,
		RunID:   r.query.RunID,
		Retain:  retain,
		Reopen:  isRestart,
		Accept:  r.matchCheckpoint,
		Masking: r.masking(),
	})
	if err != nil {
		return err
	}
	r.log = log
	r.last = cmp.Or(log.Last, &commitlog.Commit{Offsets: commitlog.Offsets{Batch: -1}})
	r.storedOrigins = r.originsToStore(r.last)
	if log.Last == nil {
		return r.checkJoinedOutputs()
	}
	return r.checkNotCopied(ctx)
}

func (r *runner) openStreams(ctx context.Context) error {
	for _, s := range r.Streams {
		request := s.Request()
		request.Bounded = r.job.Trigger.Bounded
		request.Unlimited = r.job.Trigger.Once
		request.Continuous = r.job.Trigger.Continuous > 0
		request.Watermarked = r.isWatermarked(s) || r.job.settings().FeedsWatermark
		request.Transient = r.job.Checkpoint == nil
		request.Notes = r.log.Notes(s.Name)
		request.Journal = r.log.Journal(s.Scan.Description.Name)
		if err := s.Open(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// publishAgain finishes publishing the last micro-batch, unless that was staged for a sink which the output no longer has.
func (r *runner) publishAgain(ctx context.Context, d *destination) error {
	if d.isNew {
		d.isNew = false // From now on it must keep what it is given.
		return nil
	}
	return d.publish(ctx, r.last.Batch, d.delivery(r.last).Receipt)
}

func (r *runner) openSinks(ctx context.Context, request sinks.Request) error {
	request.RunID = r.query.RunID
	request.Logger = r.job.Logger
	request.Checkpoint = r.checkpoint
	for _, d := range r.destinations {
		if request.Streaming {
			request.Guard = sinkGuard{r, d}
		}
		if err := d.open(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// close frees all that the runner holds. It returns the cause of its end, or else the first error of closing.
func (r *runner) close(cause error) error {
	if r.log != nil && !errors.Is(cause, context.Canceled) {
		ctx, cancel := objstore.Cleanup()
		defer cancel()
		cause = r.log.Explain(ctx, cause)
	}
	r.warnings.flush()
	errs := []error{cause}
	for _, s := range r.Sources() {
		if s.Reader != nil {
			errs = append(errs, parallel.Guard(s.Reader.Close))
		}
	}
	for _, d := range r.destinations {
		if d.writer != nil {
			errs = append(errs, parallel.Guard(d.writer.Close))
		}
	}
	errs = append(errs, r.Env.State.Close())
	return cmp.Or(errs...)
}
