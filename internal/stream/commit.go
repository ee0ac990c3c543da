package stream

import (
	"bytes"
	"context"
	"maps"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/sources"
)

// commits tracks a runner's micro-batches on their way into the checkpoint. One commit
// runs at a time, so at most two micro-batches are in flight, however slow the store is.
type commits struct {
	// running makes the micro-batches in covered durable, by committing the last of them.
	running *task
	covered []*commitlog.Commit
	// anySucceeded means that a commit of this run has succeeded, and took is how long the last one took.
	anySucceeded bool
	took         time.Duration
	// fail cancels the micro-batch that is being computed.
	fail context.CancelCauseFunc

	// The rest is used only if progress is tracked at an interval.
	// Uncommitted are the micro-batches that have been delivered since the last commit began.
	uncommitted []*commitlog.Commit
	lastBegan   time.Time
	// reports adds up their reports, with the continuous trigger.
	reports reportSum
}

// submit commits and publishes a computed micro-batch. It returns before that is done if no reader of the sinks could tell.
func (r *runner) submit(ctx context.Context, b *batch) error {
	if r.job.progressInterval() > 0 {
		deliver := r.limit.timed(b, func(ctx context.Context) error { return r.deliverUncommitted(ctx, b) })
		if err := deliver(ctx); err != nil {
			return err
		}
		return r.commitIfDue(ctx)
	}
	computing, leftBacklog := time.Since(b.watch.began), b.leavesBacklog()
	commit := r.limit.timed(b, func(ctx context.Context) error { return r.commitBatch(ctx, b) })
	if err := r.awaitCommit(ctx); err != nil {
		b.abort()
		return err
	}
	r.startCommit(ctx, []*commitlog.Commit{b.commit}, commit)
	if !r.isStaged() || r.job.settings().SyncCommits || r.job.Trigger.Interval > 0 {
		return r.awaitCommit(ctx)
	}
	if r.job.Trigger.onArrival() && !leftBacklog {
		r.commits.linger(computing)
	}
	return nil
}

// commitBatch stages, commits, publishes and reports a micro-batch.
func (r *runner) commitBatch(ctx context.Context, b *batch) error {
	defer b.abort()
	if err := r.stage(ctx, b); err != nil {
		return err
	}
	if err := r.commit(ctx, b.commit, b.state); err != nil {
		return err
	}
	b.watch.lap("commitOffsets")
	r.announce(b)
	if b.catchesUp {
		r.query.catchUp()
	}
	return nil
}

// linger delays the next micro-batch so that it is likely to be computed just as the running commit ends.
// One that started sooner would only wait for that commit, and the rows that came meanwhile would wait for another.
func (c *commits) linger(computing time.Duration) {
	if pause := c.took - computing; pause > 0 {
		select {
		case <-c.running.done:
		case <-time.After(pause):
		}
	}
}

// stage makes a micro-batch's outputs and its state durable, concurrently.
// Sinks that show their rows already when they stage, such as the console, go one after another in their order.
func (r *runner) stage(ctx context.Context, b *batch) error {
	var tasks []func(context.Context) error
	var inOrder sinkBatches
	for _, written := range b.written {
		if written.description.Staged {
			tasks = append(tasks, func(ctx context.Context) error { return sinkBatches{written}.stage(ctx, b.commit) })
		} else {
			inOrder = append(inOrder, written)
		}
	}
	b.written = nil
	if inOrder != nil {
		tasks = append(tasks, func(ctx context.Context) error { return inOrder.stage(ctx, b.commit) })
	}
	if b.state != nil {
		tasks = append(tasks, func(context.Context) error { return b.state.Finish() })
	}
	return parallel.Each(ctx, len(tasks), func(ctx context.Context, i int) error { return tasks[i](ctx) })
}

// commit writes the commit record, and then publishes. A crash before the record is durable
// runs the micro-batch again. A crash after that publishes it again, which sinks must tolerate.
func (r *runner) commit(ctx context.Context, commit *commitlog.Commit, state *commitlog.StateWriter) error {
	if err := r.log.Commit(ctx, *commit, state); err != nil {
		return err
	}
	if err := r.publish(ctx, commit); err != nil {
		return r.noteIfCopied(ctx, commit, err)
	}
	return r.log.Trim(ctx)
}

func (r *runner) publish(ctx context.Context, commit *commitlog.Commit) error {
	for _, d := range r.destinations {
		if err := d.publish(ctx, commit.Batch, d.delivery(commit).Receipt); err != nil {
			return err
		}
	}
	return nil
}

// startCommit runs do in the background. If that fails, the micro-batch being computed is cancelled.
func (r *runner) startCommit(ctx context.Context, covered []*commitlog.Commit, do func(context.Context) error) {
	c := &r.commits
	c.covered = covered
	c.running = launch(ctx, func(ctx context.Context) error {
		err := parallel.Guard(func() error { return do(ctx) })
		if err != nil {
			c.fail(err)
		}
		return err
	})
}

// awaitCommit waits for the commit that is running, and then tells the sources that they may forget what it covers.
func (r *runner) awaitCommit(ctx context.Context) error {
	c := &r.commits
	if c.running == nil {
		return nil
	}
	if err := c.running.wait(); err != nil {
		return err
	}
	c.anySucceeded = true
	c.took = c.running.took
	c.running = nil
	for _, commit := range c.covered {
		if err := r.acknowledge(ctx, commit); err != nil {
			return err
		}
		r.mergeIfDue(ctx, commit)
	}
	return nil
}

func (r *runner) acknowledge(ctx context.Context, commit *commitlog.Commit) error {
	for _, s := range r.Streams {
		end := commit.Sources[s.Name]
		if end.Position == nil {
			continue
		}
		if err := physical.Retry(ctx, func() error { return s.Reader.Commit(ctx, end) }); err != nil {
			return err
		}
	}
	return nil
}

// deliverUncommitted hands a micro-batch to sinks that take rows at least once, and leaves its commit for later.
func (r *runner) deliverUncommitted(ctx context.Context, b *batch) error {
	if err := r.stage(ctx, b); err != nil {
		return err
	}
	if err := r.publish(ctx, b.commit); err != nil {
		return err
	}
	c := &r.commits
	b.watch.lap("commitOffsets")
	if r.job.Trigger.Continuous > 0 {
		c.reports.add(b)
	} else {
		r.announce(b)
	}
	for _, d := range r.destinations {
		d.delivery(b.commit).Receipt = nil
	}
	// There may be thousands in a second. A source needs an acknowledgement only for those whose offset has a memo of its own.
	if n := len(c.uncommitted); n > 0 && maps.EqualFunc(c.uncommitted[n-1].Sources, b.commit.Sources, sameMemo) {
		c.uncommitted = c.uncommitted[:n-1]
	}
	c.uncommitted = append(c.uncommitted, b.commit)
	return nil
}

func sameMemo(a, b sources.Offset) bool { return bytes.Equal(a.Memo, b.Memo) }

// commitIfDue is called when the runner has nothing to compute. It completes the running commit, and starts
// the next if the progress interval has passed. With such an interval, it never waits for the store.
func (r *runner) commitIfDue(ctx context.Context) error {
	c := &r.commits
	if r.job.progressInterval() > 0 && c.running != nil && !c.running.ended() {
		return nil
	}
	if err := r.awaitCommit(ctx); err != nil {
		return err
	}
	if time.Since(c.lastBegan) >= r.job.progressInterval() {
		return r.commitDelivered(ctx)
	}
	return nil
}

// commitDelivered starts one commit for all the micro-batches that were delivered without one.
func (r *runner) commitDelivered(ctx context.Context) (err error) {
	c := &r.commits
	if len(c.uncommitted) == 0 {
		return nil
	}
	last, sum := c.uncommitted[len(c.uncommitted)-1], c.reports.sum
	if sum != nil {
		if sum.report.ObservedMetrics, err = r.TakeObserved(); err != nil {
			return err
		}
	}
	r.startCommit(ctx, c.uncommitted, func(ctx context.Context) error {
		err := r.commit(ctx, last, nil)
		if err == nil && sum != nil {
			r.announce(sum)
		}
		return err
	})
	c.uncommitted = nil
	c.reports = reportSum{}
	c.lastBegan = time.Now()
	return nil
}

// commitRemaining returns once every micro-batch that was submitted is durable.
func (r *runner) commitRemaining(ctx context.Context) error {
	r.snapshots.due = false
	if err := r.awaitCommit(ctx); err != nil {
		return err
	}
	if err := r.commitDelivered(ctx); err != nil {
		return err
	}
	return r.awaitCommit(ctx)
}
