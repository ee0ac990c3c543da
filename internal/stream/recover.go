package stream

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
)

// open makes a runner with new operators, and brings it to the last commit. Again means that this is a restart.
// After an error the runner is closed, and shows only how far it came.
func (s *supervisor) open(ctx context.Context, again bool) (*runner, error) {
	r := &runner{job: s.job, query: s.query, began: s.job.Clock().UnixMicro(), assembly: newAssembly(s.job)}
	err := guard(func() error {
		if err := r.assemble(ctx, s.job); err != nil {
			return err
		}
		r.query.setProfile(r.profile(s.job.Outputs), r.workers)
		if !s.job.IsStreaming() {
			return r.openSinks(ctx, sinks.Request{QueryID: r.query.ID})
		}
		return r.recover(ctx, again)
	})
	if err != nil {
		return r, r.close(err)
	}
	return r, nil
}

// recover opens the checkpoint, the sinks and the sources, and brings them all to the last commit.
func (r *runner) recover(ctx context.Context, again bool) error {
	retain := int64(r.job.settings().Retain)
	if r.job.Checkpoint == nil { // nobody can go back to a batch, and journals would fill the memory
		retain = 1
	}
	log, err := commitlog.Open(ctx, cmp.Or[objstore.Store](r.job.Checkpoint, &objstore.Memory{}), commitlog.Options{
		QueryID: r.query.ID, RunID: r.query.RunID, Retain: retain, Again: again, Accept: r.accept, Masking: r.masking(),
	})
	if err != nil {
		return err
	}
	r.log, r.last = log, cmp.Or(log.Last, &commitlog.Commit{Offsets: commitlog.Offsets{Batch: -1}})
	if err := r.checkNotCopied(ctx); err != nil {
		return err
	}
	if log.Last == nil {
		if err := r.checkJoinedOutputs(); err != nil {
			return err
		}
	}
	r.storedOrigins = r.originsToStore(r.last)
	err = r.openSinks(ctx, sinks.Request{Streaming: true, QueryID: log.QueryID, Epoch: log.Epoch, NextBatch: r.last.Batch + 1, Incarnation: log.Incarnation})
	if err != nil {
		return err
	}
	for _, o := range r.outputs {
		if err := r.publishAgain(ctx, o); err != nil {
			return err
		}
	}
	if err := r.restore(ctx, log); err != nil {
		return err
	}
	for _, s := range r.scans {
		request := sources.Request{Bounded: r.job.Trigger.Bounded, Unlimited: r.job.Trigger.Once, Notes: log.Notes(s.name)}
		request.Continuous, request.Watermarked = r.job.Trigger.Continuous > 0, s.watermarked || r.job.settings().FeedsWatermark
		request.Journal, request.Transient = log.Journal(s.node.Description.Name), r.job.Checkpoint == nil
		if err := s.open(ctx, request); err != nil {
			return err
		}
	}
	if log.Last != nil {
		r.query.setRestored(r.restoredReport())
		r.snapshots.forced = r.isEdited() // so that no chain of deltas mixes layouts
		for _, n := range r.notes {
			if n.impact != harmless {
				r.job.Logger.Warn(n.text)
			}
		}
	}
	return r.acknowledge(ctx, r.last)
}

// publishAgain finishes publishing the last batch, unless that was staged for a sink which the output no longer has.
func (r *runner) publishAgain(ctx context.Context, o *output) error {
	if o.isNew {
		o.isNew = false // from now on it must keep what it is given
		return nil
	}
	return o.publish(ctx, r.last.Batch, o.delivery(r.last).Receipt)
}

func (r *runner) openSinks(ctx context.Context, shared sinks.Request) error {
	shared.RunID, shared.Logger, shared.Checkpoint = r.query.RunID, r.job.Logger, r.checkpoint
	for _, o := range r.outputs {
		if shared.Streaming {
			shared.Guard = sinkGuard{r, o}
		}
		if err := o.open(ctx, shared); err != nil {
			return err
		}
	}
	return nil
}

// close frees all that the runner holds, and returns the best account of why it ended.
func (r *runner) close(cause error) error {
	if r.log != nil && !errors.Is(cause, context.Canceled) {
		ctx, cancel := objstore.Cleanup()
		defer cancel()
		cause = r.log.Explain(ctx, cause)
	}
	r.warnings.flush()
	errs := []error{cause}
	scans := r.scans
	for _, p := range r.programs {
		scans = slices.Concat(scans, p.changing)
	}
	for _, s := range scans {
		if s.reader != nil {
			errs = append(errs, guard(s.reader.Close))
		}
	}
	for _, o := range r.outputs {
		if o.writer != nil {
			errs = append(errs, guard(o.writer.Close))
		}
	}
	return cmp.Or(append(errs, r.env.State.Close())...)
}
