package arrowstream

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/state"
)

// A PipelineRun is a running pipeline. The first of its queries to fail stops the others. It is safe for concurrent use.
type PipelineRun struct {
	pipeline Pipeline
	// ctx is the streams', which outlast a request to stop by one micro-batch. All else ends with stopping.
	ctx, stopping context.Context
	stop          context.CancelFunc
	// shares is how many flows with state run beside the statements, and so divide the memory with them.
	shares int
	// tallies have their last say when all has ended.
	tallies []*tally

	tasks     sync.WaitGroup
	reporting sync.Mutex
	failure   sync.Once
	err       error
	done      chan struct{}
}

// Start runs the pipeline in the background. A statement is checked in its turn, since it may read what an earlier
// one wrote, and so most faults come from Await. Ending ctx abandons the micro-batches in hand, which a restart runs again.
func (p Pipeline) Start(ctx context.Context) (*PipelineRun, error) {
	if p.session == nil {
		return nil, fault.Invalid(Position{}, "", "the pipeline has no script").WithHint("make it with Session.Pipeline")
	}
	if err := p.checkRefresh(); err != nil {
		return nil, err
	}
	r := &PipelineRun{pipeline: p, ctx: ctx, done: make(chan struct{})}
	r.stopping, r.stop = context.WithCancel(ctx)
	r.spawn(r.run)
	go func() {
		r.tasks.Wait()
		r.stop()
		for _, t := range r.tallies {
			t.tell()
		}
		close(r.done)
	}()
	return r, nil
}

// Await waits for the whole pipeline to end, and returns what made it fail, if anything.
// If ctx ends first, it returns that error and the pipeline runs on.
func (r *PipelineRun) Await(ctx context.Context) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Stop lets each stream finish the micro-batch in hand, starts nothing more, and then does as Await.
// A statement that reads no stream is cut short, which is a failure, since no later run would resume it.
func (r *PipelineRun) Stop(ctx context.Context) error {
	r.stop()
	return r.Await(ctx)
}

// errStopped ends a task whose work the next run takes up.
var errStopped = errors.New("the pipeline was stopped")

func (r *PipelineRun) spawn(task func() error) {
	r.tasks.Go(func() {
		var err error
		defer func() { r.fail(err) }()
		defer fault.Recover(&err)
		err = task()
	})
}

func (r *PipelineRun) fail(err error) {
	if err != nil && !errors.Is(err, errStopped) {
		r.failure.Do(func() { r.err = r.pipeline.session.secrets.HideError(err) })
		r.stop()
	}
}

// resumable returns errStopped for any outcome of work that a request to stop may have cut short.
func (r *PipelineRun) resumable(err error) error {
	if r.stopping.Err() != nil && r.ctx.Err() == nil && (err == nil || errors.Is(err, context.Canceled)) {
		return errStopped
	}
	return cmp.Or(err, context.Cause(r.ctx))
}

func (r *PipelineRun) run() error {
	p := r.pipeline
	for _, w := range p.before {
		early := p.tooEarly(r.stopping)
		if w.isKnownStream(early) {
			return fault.Invalid(w.at, "", "a streaming query must come after the last streaming table, materialized view and flow").
				WithHint("move it to the end, or make it a flow")
		}
		if err := w.run(early); err != nil {
			return err
		}
	}
	g, err := p.survey(r.stopping)
	if err == nil {
		err = r.check(g)
	}
	if err == nil && g.nodes != nil {
		err = r.runDatasets(g)
	}
	if err != nil {
		return r.resumable(err)
	}
	return r.runStatements()
}

// check finds what it can before any dataset is written.
func (r *PipelineRun) check(g *graph) error {
	p, ctx := r.pipeline, g.planning(r.stopping)
	if _, err := g.explain(r.stopping); err != nil {
		return err
	}
	if err := cmp.Or(checkOrder(ctx, p.after), g.checkReaders(ctx), g.checkCleaning(ctx), p.checkCheckpointUsed(ctx)); err != nil {
		return err
	}
	if p.trigger.trigger.Bounded || len(p.after) == 0 || !slices.ContainsFunc(p.datasets, func(d *dataset) bool { return d.Streaming }) {
		return nil
	}
	if streaming, err := p.after[0].IsStreaming(ctx); err != nil || streaming {
		return err
	}
	return fault.Invalid(p.after[0].at, "", "this statement would wait for streaming tables that never end").
		WithHint("run the pipeline with the trigger available-now, or put the statement in a file of its own")
}

func (r *PipelineRun) runStatements() error {
	for i, w := range r.pipeline.after {
		streaming, err := w.IsStreaming(r.stopping)
		if err == nil && streaming {
			queries := byCheckpoint(r.pipeline.after[i:])
			if err := checkCleaningAmong(r.stopping, queries); err != nil {
				return r.resumable(err)
			}
			_, err := r.runStreams(queries, nil, r.shares+len(queries))
			return r.resumable(err)
		}
		if err == nil {
			err = w.run(r.stopping)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkCheckpointUsed refuses a checkpoint for a script that reads no stream, which would write all its rows again at each run.
// A statement that cannot be planned yet, as it reads what an earlier one writes, may turn out to read a stream.
func (p Pipeline) checkCheckpointUsed(ctx context.Context) error {
	at := slices.IndexFunc(p.after, func(w Writer) bool { return w.checkpoint != "" })
	if at < 0 || p.datasets != nil {
		return nil
	}
	mayStream := slices.ContainsFunc(p.after, func(w Writer) bool {
		streaming, err := w.IsStreaming(ctx)
		return streaming || err != nil
	})
	if mayStream {
		return nil
	}
	return fault.Invalid(p.after[at].at, "", "%w, so its checkpoint would record nothing, and each run would give all the rows again", fault.ErrNoStream).
		WithHint("to take each row once, read the table as STREAM(name); or leave the checkpoint out")
}

// reported adds the pipeline's OnProgress to a writer's own.
func (r *PipelineRun) reported(w Writer) Writer {
	own, all := w.onProgress, r.pipeline.onProgress
	return w.OnProgress(func(report progress.Report) {
		r.reporting.Lock()
		defer r.reporting.Unlock()
		if own != nil {
			own(report)
		}
		if all != nil {
			all(report)
		}
	})
}

// runStreams starts queries that run side by side, and waits for them if they are to end.
// They may be the flows of a dataset, and each gets one of so many shares of the memory.
func (r *PipelineRun) runStreams(writers []Writer, of *dataset, shares int) (queries []*Query, err error) {
	var peers []string
	for _, w := range writers {
		if w.checkpoint != "" {
			peers = append(peers, w.checkpoint)
		}
	}
	var running sync.WaitGroup
	for _, w := range writers {
		if r.stopping.Err() != nil {
			break
		}
		w.peers = peers
		w.frame.settings.Memory = max(cmp.Or(w.frame.settings.Memory, state.DefaultMemoryLimit())/int64(max(shares, 1)), 1)
		query, err := r.reported(w).Trigger(r.pipeline.trigger).Start(r.ctx)
		if err != nil {
			return nil, of.remedied(err)
		}
		queries = append(queries, query)
		running.Add(1)
		r.tasks.Go(func() {
			defer running.Done()
			_ = query.Await(r.stopping) // Stop reports any failure
			r.fail(of.remedied(query.Stop(context.WithoutCancel(r.ctx))))
		})
	}
	if r.pipeline.trigger.trigger.Bounded {
		running.Wait()
	}
	return queries, nil
}
