package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/state"
)

// A Run is a running pipeline. The first of its queries to fail stops the others. It is safe for concurrent use.
type Run struct {
	pipeline Pipeline
	launch   Launcher
	// ctx is the caller's context. Streaming queries run under it, so that they can finish their micro-batch after Stop.
	// Everything else runs under stopping, which also ends at Stop and at the first failure.
	ctx, stopping context.Context
	stop          context.CancelFunc
	// statefulFlows is how many flows with state run beside the streaming statements, and share the memory limit with them.
	statefulFlows int
	// violations are logged once more when the pipeline ends.
	violations []*violationLog

	tasks sync.WaitGroup
	// reporting makes the calls of OnProgress one at a time.
	reporting sync.Mutex
	// failure guards err, which is the first error of any task, and may be read once done is closed.
	failure sync.Once
	err     error
	done    chan struct{}
}

// Start runs the pipeline in the background, and starts each of its streaming queries with launch.
// A statement is analyzed in its turn, since it may read what an earlier one wrote, so most errors come from Await.
func (p Pipeline) Start(ctx context.Context, launch Launcher) (*Run, error) {
	if err := p.checkRefreshNames(); err != nil {
		return nil, err
	}
	r := &Run{pipeline: p, launch: launch, ctx: ctx, done: make(chan struct{})}
	r.stopping, r.stop = context.WithCancel(ctx)
	r.spawn(r.run)
	go func() {
		r.tasks.Wait()
		r.stop()
		for _, log := range r.violations {
			log.flush()
		}
		close(r.done)
	}()
	return r, nil
}

// Await waits for the pipeline to end, and returns its error. If ctx ends first, it returns that error and the pipeline runs on.
func (r *Run) Await(ctx context.Context) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// RequestStop asks each stream to end after its current micro-batch, and starts nothing more.
// A batch statement that is running is cancelled, which fails the pipeline, since no later run would resume it.
func (r *Run) RequestStop() { r.stop() }

// errStopped ends a task that was stopped on request. It is no failure, because the next run resumes the task's work.
var errStopped = errors.New("the pipeline was stopped")

// spawn runs a task on its own goroutine. An error or a panic in it fails the pipeline.
func (r *Run) spawn(task func() error) {
	r.tasks.Go(func() {
		var err error
		defer func() { r.fail(err) }()
		defer fault.Recover(&err)
		err = task()
	})
}

// fail stops the pipeline, unless err is nil or errStopped.
func (r *Run) fail(err error) {
	if err != nil && !errors.Is(err, errStopped) {
		r.failure.Do(func() { r.err = r.pipeline.session.secrets.HideError(err) })
		r.stop()
	}
}

// resumable filters the outcome of work that a later run can resume.
// After a request to stop, success and cancellation both become errStopped, since the work may be incomplete.
func (r *Run) resumable(err error) error {
	if r.stopping.Err() != nil && r.ctx.Err() == nil && (err == nil || errors.Is(err, context.Canceled)) {
		return errStopped
	}
	return cmp.Or(err, context.Cause(r.ctx))
}

// run is the pipeline's first task, which spawns the others.
func (r *Run) run() error {
	p := r.pipeline
	if err := p.checkStreamsKeepTheirRows(r.stopping); err != nil {
		return r.resumable(err)
	}
	for _, statement := range p.before {
		statement = statement.describedBy(p.forbidDatasets)
		if statement.isKnownStream(r.stopping) {
			return fault.Invalid(statement.Position, "", "a streaming query must come after the last streaming table, materialized view and flow").
				WithHint("move it to the end, or make it a flow")
		}
		if _, err := statement.RunBatch(r.stopping); err != nil {
			return err
		}
	}
	g, err := p.buildGraph(r.stopping)
	if err == nil {
		err = g.validate(r.stopping)
	}
	if err == nil && g.nodes != nil {
		err = r.runDatasets(g)
	}
	if err != nil {
		return r.resumable(err)
	}
	return r.runStatements(p.after)
}

// runStatements runs batch statements one after another. From the first streaming statement on, it starts all together.
func (r *Run) runStatements(statements []QuerySpec) error {
	for i, statement := range statements {
		streaming, err := statement.IsStreaming(r.stopping)
		if err != nil {
			return err
		}
		if streaming {
			return r.resumable(r.runStreamingStatements(statements[i:]))
		}
		if _, err := statement.RunBatch(r.stopping); err != nil {
			return err
		}
	}
	return nil
}

// runStreamingStatements first creates any tables and views that are declared among the statements.
func (r *Run) runStreamingStatements(statements []QuerySpec) error {
	for _, statement := range statements {
		if !statement.isDeclaration() {
			continue
		}
		if _, err := statement.RunBatch(r.stopping); err != nil {
			return err
		}
	}
	queries := groupByCheckpoint(slices.DeleteFunc(slices.Clone(statements), QuerySpec.isDeclaration))
	if err := checkCleanSourceAmong(r.stopping, queries); err != nil {
		return err
	}
	_, err := r.runStreams(queries, nil, r.statefulFlows+len(queries))
	return err
}

// reporter returns a function that gives a report to a query's own OnProgress, and then to the pipeline's.
func (r *Run) reporter(q QuerySpec) func(progress.Report) {
	return func(report progress.Report) {
		r.reporting.Lock()
		defer r.reporting.Unlock()
		if q.OnProgress != nil {
			q.OnProgress(report)
		}
		if r.pipeline.OnProgress != nil {
			r.pipeline.OnProgress(report)
		}
	}
}

// runStreams starts streaming queries that run side by side, and waits for them if the trigger is one that ends.
// They are the flows of owner, or statements if that is nil. Each gets the memory limit divided by shares.
func (r *Run) runStreams(specs []QuerySpec, owner *dataset, shares int) (queries []*stream.Query, err error) {
	var peers []string
	for _, spec := range specs {
		if spec.checkpoint != "" {
			peers = append(peers, spec.checkpoint)
		}
	}
	var running sync.WaitGroup
	for _, spec := range specs {
		if r.stopping.Err() != nil {
			break
		}
		memoryLimit := cmp.Or(spec.Frame.settings.Memory, state.DefaultMemoryLimit())
		spec.Frame.settings.Memory = max(memoryLimit/int64(max(shares, 1)), 1)
		spec.peers = peers
		spec.Trigger = r.pipeline.trigger
		spec.OnProgress = r.reporter(spec)
		query, err := spec.Start(r.ctx, r.launch)
		if err != nil {
			return nil, owner.withRefreshHint(err)
		}
		queries = append(queries, query)
		running.Add(1)
		r.tasks.Go(func() {
			defer running.Done()
			_ = query.Await(r.stopping) // The second Await returns any failure.
			query.RequestStop()
			r.fail(owner.withRefreshHint(query.Await(context.WithoutCancel(r.ctx))))
		})
	}
	if r.pipeline.trigger.Bounded {
		running.Wait()
	}
	return queries, nil
}
