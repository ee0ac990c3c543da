package stream

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/state"
	"github.com/arrowstream/arrowstream/window/eventtime"
)

// A runner drives a query from its checkpoint until it ends or fails. One
// goroutine computes the micro-batches, and hands each to another to commit.
type runner struct {
	*assembly
	job   Job
	query *Query

	log *commitlog.Log
	// disk is Pebble's figures after the last batch.
	disk state.DiskMetrics
	// last is the latest batch that was computed, or stands for batch -1.
	last      *commitlog.Commit
	commits   commits
	snapshots snapshots
	rations   *rations
	// storedOrigins go into each commit.
	storedOrigins map[string]origin.Origin
	// reachedEnd means that a micro-batch has taken all that the sources had.
	reachedEnd bool
	// began is the clock as the runner was made, in microseconds.
	began int64
	// triggered is when the last batch that was announced began.
	triggered time.Time
}

// A batch is a micro-batch that has been computed, and is not yet durable.
type batch struct {
	commit *commitlog.Commit
	state  *commitlog.StateWriter
	// drafts are in the order of the runner's outputs, and nil once they are staged.
	drafts drafts
	report progress.Report
	times  eventtime.Times
	watch  *stopwatch
	// catchesUp means that once it is published, the output reflects all that the sources had at some time.
	catchesUp bool
}

func (b *batch) abort() {
	b.state.Abort()
	b.drafts.abort()
}

// runTable runs a batch query.
func (r *runner) runTable(ctx context.Context) error {
	b := &batch{commit: &commitlog.Commit{Outputs: r.describeOutputs()}, watch: startWatch()}
	var err error
	if b.drafts, err = r.write(ctx, 0); err != nil {
		return err
	}
	b.report = r.describe(b.commit, b.drafts, b.watch.began)
	if b.report.ObservedMetrics, err = r.observed(); err != nil {
		b.drafts.abort()
		return err
	}
	b.watch.lap("addBatch")
	if err := r.stage(ctx, b); err != nil {
		return err
	}
	if err := r.publish(ctx, b.commit); err != nil {
		return err
	}
	b.watch.lap("commitOffsets")
	r.record(b)
	return nil
}

// runStream runs micro-batches until the trigger or a stop ends the query. If
// one fails, the one before it still commits; if a commit fails, all stops.
func (r *runner) runStream(ctx context.Context) error {
	ctx, r.commits.fail = context.WithCancelCause(ctx)
	defer r.commits.fail(nil)
	defer r.snapshots.stop()
	watch := launch(ctx, r.yieldToSuccessor)
	err := guard(func() error { return r.loop(ctx) })
	err = cmp.Or(r.commitRest(ctx), err)
	watch.cancel()
	if fenced := watch.wait(); err != nil && fenced != nil {
		return fenced
	}
	return err
}

// successorPeriod is how often a run looks for a later one, besides after each commit.
const successorPeriod = 2 * time.Second

// yieldToSuccessor stops a run that is superseded even if it is idle, since it may hold a port or a connection that the later one needs.
func (r *runner) yieldToSuccessor(ctx context.Context) error {
	for r.job.Checkpoint != nil {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(successorPeriod):
		}
		if err := r.log.Fenced(ctx); err != nil {
			r.commits.fail(err)
			return err
		}
	}
	return nil
}

func (r *runner) loop(ctx context.Context) error {
	pace := r.newPacer(ctx)
	defer pace.close()
	r.rations = r.newRations()
	for next := r.log.Pending; !r.query.stopping(); next = nil {
		watch, waiters := startWatch(), r.query.takeWaiters()
		r.query.looking()
		ran, err := r.step(ctx, next, watch)
		if err == nil {
			r.query.waiting(ran)
		}
		r.query.answer(waiters, err == nil && !ran)
		if err == nil && !ran {
			r.query.catchUp()
		}
		if errors.Is(err, errStopped) {
			return nil
		}
		if err != nil || r.job.Trigger.Once || r.job.Trigger.Bounded && !ran {
			return err
		}
		if err := pace.wait(ctx, watch.began, ran); err != nil {
			return err
		}
	}
	return nil
}

// step runs the given micro-batch, or else the next if there is one.
func (r *runner) step(ctx context.Context, next *commitlog.Offsets, watch *stopwatch) (ran bool, err error) {
	if next != nil {
		next = r.replayed(*next)
	} else if next, err = r.plan(ctx, r.job.Clock()); err != nil {
		return false, err
	}
	watch.lap("latestOffset")
	if next == nil {
		return false, r.rest(ctx)
	}
	b, err := r.compute(ctx, *next, watch)
	if err != nil {
		return false, err
	}
	return true, r.submit(ctx, b)
}

// compute runs a micro-batch from its sources into the sinks, and saves the state that it changed.
func (r *runner) compute(ctx context.Context, offsets commitlog.Offsets, watch *stopwatch) (*batch, error) {
	for _, p := range r.programs {
		if err := p.pinTables(ctx, &offsets); err != nil {
			return nil, err
		}
	}
	// Nobody can tell whether a staged batch that never committed is run again over the same rows.
	if !r.isStaged() && r.job.progressInterval() == 0 {
		if err := r.log.Begin(ctx, offsets); err != nil {
			return nil, err
		}
	}
	watch.lap("walCommit")

	for _, s := range r.scans {
		if err := retry(ctx, func() error { return s.cut(ctx, r.last.Sources[s.name], offsets.Sources[s.name]) }); err != nil {
			return nil, err
		}
	}
	watch.lap("getBatch")
	r.query.processing(r.reading())

	r.run.Moment = expr.Moment{Clock: offsets.Clock, Query: r.log.QueryID, Ordinal: offsets.Batch + 1}
	for _, p := range r.programs {
		if err := p.refreshLookups(ctx, offsets.Tables); err != nil {
			return nil, err
		}
		p.setWatermarks(r.last.Watermarks[p.key], offsets.Watermarks[p.key], offsets.Clock)
	}
	watch.lap("queryPlanning")

	written, err := r.write(ctx, offsets.Batch)
	if err != nil {
		return nil, err
	}
	commit := &commitlog.Commit{Offsets: offsets, Outputs: r.describeOutputs(), Operators: r.descriptions()}
	commit.Readings, commit.Origins, commit.TimeZone = r.readings(), r.storedOrigins, r.job.settings().TimeZone.String()
	b := &batch{commit: commit, drafts: written, watch: watch, report: r.describe(commit, written, watch.began)}
	b.times = r.advance(commit)
	b.catchesUp = r.catchesUp(b)
	b.report.EventTime = r.eventTime(offsets.Watermarks, b.times)
	if err := r.saveState(ctx, b); err != nil {
		b.abort()
		return nil, err
	}
	watch.lap("addBatch")
	// The next batch reads a copy, since this one's receipts are filled in meanwhile.
	r.last = new(*commit)
	r.last.Outputs = slices.Clone(commit.Outputs)
	return b, nil
}

// catchesUp reports whether a batch leaves no backlog and no window that is due, or follows one that left no backlog.
func (r *runner) catchesUp(b *batch) bool {
	if r.reachedEnd {
		return true
	}
	r.reachedEnd = !b.leavesBacklog()
	return r.reachedEnd && !slices.ContainsFunc(r.programs, func(p *program) bool {
		return p.wantsIdleBatch(b.commit.Watermarks[p.key], b.commit.Output(p.key).NextWatermark)
	})
}

func (r *runner) saveState(ctx context.Context, b *batch) (err error) {
	if r.job.Trigger.Continuous == 0 { // or else they gather until the next commit
		if b.report.ObservedMetrics, err = r.observed(); err != nil {
			return err
		}
	}
	if b.report.StateOperators, err = r.stateReports(); err != nil {
		return err
	}
	r.chooseBase(b.commit)
	if r.job.Checkpoint != nil {
		b.state = r.log.NewState(ctx, b.commit.Batch)
	}
	return r.save(ctx, b.state, b.commit.Base.Batch == b.commit.Batch, b.report.StateOperators)
}
