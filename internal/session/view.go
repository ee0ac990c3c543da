package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sources"
)

const (
	// minViewPause is the least time between two refreshes of a view, and between two polls of the tables that others write.
	// After a refresh that takes longer, the view waits as long as the refresh took, so it uses at most half the time.
	minViewPause = time.Second
	// clockViewPause is the time between two refreshes of a view that reads the clock, unless the trigger gives an interval.
	clockViewPause = time.Minute
)

// fillView computes a materialized view for the first time in a run.
func (r *Run) fillView(n *node, view QuerySpec) error {
	if err := r.refreshView(view); err != nil {
		return err
	}
	return n.dropOldFlows(r.stopping)
}

// refreshView computes a materialized view, and reports that as a micro-batch.
func (r *Run) refreshView(view QuerySpec) error {
	report, err := view.RunBatch(r.stopping)
	if err != nil {
		return err
	}
	r.reporter(view)(report)
	return nil
}

// maintainView computes a materialized view and closes ready. It then refreshes the view whenever an input changes,
// until the pipeline stops. The pipeline's own datasets signal their changes on stale, and external tables are polled.
func (r *Run) maintainView(n *node, view QuerySpec, stale <-chan struct{}, ready chan<- struct{}) (err error) {
	ctx := view.connectorContext(r.stopping)
	analyzed, err := view.Frame.Analyze(ctx)
	if err != nil {
		return err
	}
	isExternal := func(source sources.Source) bool {
		return !slices.ContainsFunc(n.inputs, func(input *node) bool { return source == sources.Source(input.dataset) })
	}
	external := stream.WatchTables(analyzed, view.Frame.settings, r.pipeline.session.Logger(), isExternal)
	defer func() { err = errors.Join(err, external.Close()) }()
	// The first refresh covers all changes so far, so note the tables' versions and clear the signal before it.
	if _, err := external.Changed(ctx); err != nil {
		return err
	}
	select {
	case <-stale:
	default:
	}
	began := time.Now()
	if err := r.fillView(n, view); err != nil {
		return err
	}
	close(ready)
	for r.sleep(max(time.Since(began), minViewPause)) {
		if err := r.awaitChange(ctx, external, stale); err != nil {
			return err
		}
		began = time.Now()
		if err := r.refreshView(view); err != nil {
			return err
		}
	}
	return nil
}

// sleep waits for a time. It returns false at once if the pipeline stops.
func (r *Run) sleep(length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-r.stopping.Done():
		return false
	}
}

// awaitChange returns once a view is stale, an external table has changed, or a view that reads the clock is due again.
// It keeps polling through transient errors.
func (r *Run) awaitChange(ctx context.Context, external *stream.TableWatch, stale <-chan struct{}) error {
	interval := r.pipeline.trigger.Interval
	var due <-chan time.Time
	if external.ReadsClock {
		due = time.After(cmp.Or(interval, clockViewPause) - minViewPause)
	}
	warned := false
	for {
		changed, err := external.Changed(ctx)
		switch {
		case changed || err != nil && !objstore.IsTransient(err):
			return err
		case err != nil && !warned:
			r.pipeline.session.Logger().Warn("a materialized view cannot tell whether a table has changed, and keeps trying", "cause", err)
			warned = true
		}
		select {
		case <-stale:
			return nil
		case <-due:
			return nil
		case <-time.After(max(interval, minViewPause)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
