package stream

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
	"github.com/arrowstream/arrowstream/internal/io/origin"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/state"
	"github.com/arrowstream/arrowstream/window/eventtime"
)

// A runner drives a query from its checkpoint until it ends or fails. One
// goroutine computes the micro-batches, and hands each to another to commit.
type runner struct {
	*execution
	job   Job
	query *Query

	log *commitlog.Log
	// last is the latest micro-batch that was computed. Before the first, it stands for batch -1.
	last      *commitlog.Commit
	commits   commits
	snapshots snapshots
	limit     *batchLimit
	// paused says which streams without partitions the next micro-batch takes nothing from.
	paused map[*physical.Source]bool
	// storedOrigins go into each commit.
	storedOrigins map[string]origin.Origin
	// disk has Pebble's metrics as of the last micro-batch.
	disk state.DiskMetrics
	// reachedEnd means that a micro-batch has taken all that the sources had.
	reachedEnd bool
	// began is the clock when the runner was made, in microseconds.
	began int64
	// triggered is when the last micro-batch that was reported began.
	triggered time.Time
}

// A batch is a micro-batch that has been computed, and is not yet durable.
type batch struct {
	commit *commitlog.Commit
	state  *commitlog.StateWriter
	// written is in the order of the runner's destinations, and is nil once it has been staged.
	written sinkBatches
	report  progress.Report
	times   eventtime.Times
	watch   *stopwatch
	// catchesUp means that once it is published, the output reflects all that the sources had at some time.
	catchesUp bool
}

func (b *batch) abort() {
	b.state.Abort()
	b.written.abort()
}

// runBatchQuery runs a query that reads no stream.
func (r *runner) runBatchQuery(ctx context.Context) (err error) {
	b := &batch{commit: &commitlog.Commit{Outputs: r.describeOutputs()}, watch: startWatch()}
	if b.written, err = r.write(ctx, 0); err != nil {
		return err
	}
	b.report = r.newReport(b.commit, b.written, b.watch.began)
	if b.report.ObservedMetrics, err = r.TakeObserved(); err != nil {
		b.written.abort()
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

// runStream runs micro-batches until the trigger or a stop ends the query.
// If a micro-batch fails, the one before it still commits. If a commit fails, everything stops.
func (r *runner) runStream(ctx context.Context) error {
	ctx, r.commits.fail = context.WithCancelCause(ctx)
	defer r.commits.fail(nil)
	defer r.snapshots.stop()
	fencing := launch(ctx, r.stopWhenFenced)
	err := parallel.Guard(func() error { return r.loop(ctx) })
	err = cmp.Or(r.commitRemaining(ctx), err)
	fencing.cancel()
	if fenced := fencing.wait(); err != nil && fenced != nil {
		return fenced
	}
	return err
}

// fencingPeriod is how often a run checks whether a later one has claimed its checkpoint. It also checks after each commit.
const fencingPeriod = 2 * time.Second

// stopWhenFenced stops a superseded run even if it is idle, since it may hold a port or a connection that the later run needs.
func (r *runner) stopWhenFenced(ctx context.Context) error {
	for r.job.Checkpoint != nil {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(fencingPeriod):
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
	r.limit = r.newBatchLimit()
	for pending := r.log.Pending; !r.query.stopping(); pending = nil {
		watch, waiters := startWatch(), r.query.takeWaiters()
		r.query.setGettingOffsets()
		ran, err := r.trigger(ctx, pending, watch)
		isIdle := err == nil && !ran
		if err == nil {
			r.query.setWaiting(ran)
		}
		r.query.releaseIfIdle(waiters, isIdle)
		if isIdle {
			r.query.catchUp()
		}
		if errors.Is(err, errStopped) {
			return nil
		}
		if err != nil || r.job.Trigger.Once || r.job.Trigger.Bounded && isIdle {
			return err
		}
		if err := pace.wait(ctx, watch.began, ran); err != nil {
			return err
		}
	}
	return nil
}

// trigger replays a micro-batch that an earlier run logged and did not commit. Without one, it runs the next if there is any.
func (r *runner) trigger(ctx context.Context, pending *commitlog.Offsets, watch *stopwatch) (ran bool, err error) {
	var next *commitlog.Offsets
	if pending != nil {
		next = r.replayed(*pending)
	} else if next, err = r.planBatch(ctx, r.job.Clock()); err != nil {
		return false, err
	}
	watch.lap("latestOffset")
	if next == nil {
		return false, r.commitIfDue(ctx)
	}
	b, err := r.compute(ctx, *next, watch)
	if err != nil {
		return false, err
	}
	return true, r.submit(ctx, b)
}

// compute runs a micro-batch from its sources into the sinks, and saves the state that it changed.
func (r *runner) compute(ctx context.Context, offsets commitlog.Offsets, watch *stopwatch) (*batch, error) {
	if err := r.beginBatch(ctx, &offsets, watch); err != nil {
		return nil, err
	}
	written, err := r.write(ctx, offsets.Batch)
	if err != nil {
		return nil, err
	}
	commit := &commitlog.Commit{Offsets: offsets, Outputs: r.describeOutputs(), Operators: r.describeOperators()}
	commit.Readings = r.readings
	commit.Origins = r.storedOrigins
	commit.TimeZone = r.job.settings().TimeZone.String()
	b := &batch{commit: commit, written: written, watch: watch, report: r.newReport(commit, written, watch.began)}
	b.times = r.advanceWatermarks(commit)
	b.catchesUp = r.catchesUp(b)
	b.report.EventTime = r.eventTime(offsets.Watermarks, b.times)
	if err := r.saveState(ctx, b); err != nil {
		b.abort()
		return nil, err
	}
	watch.lap("addBatch")
	// The next micro-batch reads a copy, since this one's receipts are filled in meanwhile.
	r.last = new(*commit)
	r.last.Outputs = slices.Clone(commit.Outputs)
	return b, nil
}

// beginBatch fixes all the inputs of a micro-batch: the versions of tables, the splits of streams, the clock and the watermarks.
func (r *runner) beginBatch(ctx context.Context, offsets *commitlog.Offsets, watch *stopwatch) error {
	for _, p := range r.programs {
		if err := p.pinTables(ctx, offsets); err != nil {
			return err
		}
	}
	// If all sinks stage, nobody sees a micro-batch that never commits, so it need not be replayed with the same rows.
	if !r.isStaged() && r.job.progressInterval() == 0 {
		if err := r.log.Begin(ctx, *offsets); err != nil {
			return err
		}
	}
	watch.lap("walCommit")

	for _, s := range r.Streams {
		from, to := r.last.Sources[s.Name], offsets.Sources[s.Name]
		if err := physical.Retry(ctx, func() error { return s.Cut(ctx, from, to) }); err != nil {
			return err
		}
	}
	watch.lap("getBatch")
	r.query.setProcessing(r.inputProgress())

	r.Run.BatchInfo = expr.BatchInfo{Clock: offsets.Clock, Query: r.log.QueryID, Ordinal: offsets.Batch + 1}
	for _, p := range r.programs {
		if err := p.RefreshTables(ctx, offsets.Tables); err != nil {
			return err
		}
		p.setWatermarks(r.last.Watermarks[p.key], offsets.Watermarks[p.key], offsets.Clock)
	}
	watch.lap("queryPlanning")
	return nil
}

// catchesUp reports whether a micro-batch leaves no backlog and no window that is due, or follows one that left no backlog.
func (r *runner) catchesUp(b *batch) bool {
	if r.reachedEnd {
		return true
	}
	r.reachedEnd = !b.leavesBacklog()
	return r.reachedEnd && !slices.ContainsFunc(r.programs, func(p *program) bool {
		return p.wantsIdleBatch(b.commit.Watermarks[p.key], b.commit.Output(p.key).NextWatermark)
	})
}

// saveState completes a micro-batch's report with what the operators know, and writes their state.
func (r *runner) saveState(ctx context.Context, b *batch) (err error) {
	if r.job.Trigger.Continuous == 0 { // With the continuous trigger, observations accumulate until the next commit.
		if b.report.ObservedMetrics, err = r.TakeObserved(); err != nil {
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
	isSnapshot := b.commit.Base.Batch == b.commit.Batch
	return r.save(ctx, b.state, isSnapshot, b.report.StateOperators)
}
