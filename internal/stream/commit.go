package stream

import (
	"bytes"
	"context"
	"maps"
	"time"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/sources"
)

// commits are a runner's batches on their way into the checkpoint. One commit runs
// at a time, so at most two batches are in flight, however slow the store is.
type commits struct {
	// running makes the batches of covered durable, by committing the last of them.
	running *task
	covered []*commitlog.Commit
	// any means that a commit has succeeded, and took is how long the last one did.
	any  bool
	took time.Duration
	// fail stops the batch that is being computed.
	fail context.CancelCauseFunc

	// waiting are the batches that have been delivered since a commit began, at began.
	// There are any only if progress is tracked at an interval.
	waiting []*commitlog.Commit
	began   time.Time
	// tab is their report, with the continuous trigger.
	tab tab
}

// submit takes a computed batch to the sink's readers, in the background if they cannot tell.
func (r *runner) submit(ctx context.Context, b *batch) error {
	if r.job.progressInterval() > 0 {
		if err := r.rations.timing(b, func(ctx context.Context) error { return r.deliver(ctx, b) })(ctx); err != nil {
			return err
		}
		return r.rest(ctx)
	}
	computing, behind := time.Since(b.watch.began), b.leavesBacklog()
	commit := r.rations.timing(b, func(ctx context.Context) error {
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
	})
	if err := r.awaitCommit(ctx); err != nil {
		b.abort()
		return err
	}
	r.startCommit(ctx, []*commitlog.Commit{b.commit}, commit)
	if r.isStaged() && !r.job.settings().SyncCommits && r.job.Trigger.Interval == 0 {
		if r.job.Trigger.onArrival() && !behind {
			r.commits.linger(computing)
		}
		return nil
	}
	return r.awaitCommit(ctx)
}

// linger waits until the running commit is likely to end in the time that a batch takes to compute.
// One that was cut sooner would only wait for it, and the rows that came meanwhile for a further commit.
func (c *commits) linger(computing time.Duration) {
	if pause := c.took - computing; pause > 0 {
		select {
		case <-c.running.done:
		case <-time.After(pause):
		}
	}
}

// stage makes a batch's outputs and its state durable, at the same time. Sinks that show their rows in this step go in their order.
func (r *runner) stage(ctx context.Context, b *batch) error {
	var tasks []func(context.Context) error
	var inOrder drafts
	for _, d := range b.drafts {
		if d.description.Staged {
			tasks = append(tasks, func(ctx context.Context) error { return drafts{d}.stage(ctx, b.commit) })
		} else {
			inOrder = append(inOrder, d)
		}
	}
	b.drafts = nil
	if inOrder != nil {
		tasks = append(tasks, func(ctx context.Context) error { return inOrder.stage(ctx, b.commit) })
	}
	if b.state != nil {
		tasks = append(tasks, func(context.Context) error { return b.state.Finish() })
	}
	return each(ctx, len(tasks), func(ctx context.Context, i int) error { return tasks[i](ctx) })
}

// commit is the point of no return. A crash before it runs the batch again; one after it publishes it again.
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
	for _, o := range r.outputs {
		if err := o.publish(ctx, commit.Batch, o.delivery(commit).Receipt); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) startCommit(ctx context.Context, covered []*commitlog.Commit, do func(context.Context) error) {
	c := &r.commits
	c.covered, c.running = covered, launch(ctx, func(ctx context.Context) error {
		err := guard(func() error { return do(ctx) })
		if err != nil {
			c.fail(err)
		}
		return err
	})
}

// awaitCommit waits for the commit that is running, and lets the sources forget what it covers.
func (r *runner) awaitCommit(ctx context.Context) error {
	c := &r.commits
	if c.running == nil {
		return nil
	}
	if err := c.running.wait(); err != nil {
		return err
	}
	c.running, c.any, c.took = nil, true, c.running.took
	for _, commit := range c.covered {
		if err := r.acknowledge(ctx, commit); err != nil {
			return err
		}
		r.mergeIfDue(ctx, commit)
	}
	return nil
}

func (r *runner) acknowledge(ctx context.Context, commit *commitlog.Commit) error {
	for _, s := range r.scans {
		if end := commit.Sources[s.name]; end.Position != nil {
			if err := retry(ctx, func() error { return s.reader.Commit(ctx, end) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// deliver hands a batch to a sink that takes rows at least once, and leaves its commit for later.
func (r *runner) deliver(ctx context.Context, b *batch) error {
	if err := r.stage(ctx, b); err != nil {
		return err
	}
	if err := r.publish(ctx, b.commit); err != nil {
		return err
	}
	c := &r.commits
	b.watch.lap("commitOffsets")
	if r.job.Trigger.Continuous > 0 {
		c.tab.add(b)
	} else {
		r.announce(b)
	}
	for _, o := range r.outputs {
		o.delivery(b.commit).Receipt = nil
	}
	// There may be thousands in a second, and a source needs to hear only of those with a memo of their own.
	if n := len(c.waiting); n > 0 && maps.EqualFunc(c.waiting[n-1].Sources, b.commit.Sources, sameMemo) {
		c.waiting = c.waiting[:n-1]
	}
	c.waiting = append(c.waiting, b.commit)
	return nil
}

func sameMemo(a, b sources.Offset) bool { return bytes.Equal(a.Memo, b.Memo) }

// rest is called when the runner has nothing to compute just now.
func (r *runner) rest(ctx context.Context) error {
	c := &r.commits
	if r.job.progressInterval() > 0 && c.running != nil && !c.running.ended() {
		return nil
	}
	if err := r.awaitCommit(ctx); err != nil {
		return err
	}
	if time.Since(c.began) >= r.job.progressInterval() {
		return r.commitWaiting(ctx)
	}
	return nil
}

func (r *runner) commitWaiting(ctx context.Context) (err error) {
	c := &r.commits
	if len(c.waiting) == 0 {
		return nil
	}
	last, sum := c.waiting[len(c.waiting)-1], c.tab.sum
	if sum != nil {
		if sum.report.ObservedMetrics, err = r.observed(); err != nil {
			return err
		}
	}
	r.startCommit(ctx, c.waiting, func(ctx context.Context) error {
		err := r.commit(ctx, last, nil)
		if err == nil && sum != nil {
			r.announce(sum)
		}
		return err
	})
	c.waiting, c.tab, c.began = nil, tab{}, time.Now()
	return nil
}

// commitRest returns once every batch that was submitted is durable.
func (r *runner) commitRest(ctx context.Context) error {
	r.snapshots.due = false
	if err := r.awaitCommit(ctx); err != nil {
		return err
	}
	if err := r.commitWaiting(ctx); err != nil {
		return err
	}
	return r.awaitCommit(ctx)
}
