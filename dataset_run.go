package arrowstream

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources"
)

// runDatasets returns once the statements after the datasets may start.
func (r *PipelineRun) runDatasets(g *graph) error {
	if store, err := objstore.At(r.ctx, r.pipeline.checkpoint); err == nil && r.pipeline.checkpoint != "" {
		objstore.Restrict(store, "") // it will hold the flows' checkpoints
	}
	if err := g.markRefreshes(r.stopping); err != nil {
		return err
	}
	for _, n := range g.nodes {
		if err := n.shape(r.stopping); err != nil {
			return err
		}
	}
	if r.pipeline.isEndless(g.planning(r.stopping)) {
		return r.runTogether(g)
	}
	return r.runInTurn(g)
}

// isEndless reports whether the pipeline runs until it is stopped: if it reads a stream, or is to refresh its views at an interval.
func (p Pipeline) isEndless(ctx context.Context) bool {
	if p.trigger.trigger.Bounded {
		return false
	}
	return p.trigger.trigger.Interval > 0 ||
		slices.ContainsFunc(p.datasets, func(d *dataset) bool { return d.Streaming }) ||
		slices.ContainsFunc(p.after, func(w Writer) bool { return w.isKnownStream(ctx) })
}

// runInTurn starts each dataset when those that it reads have ended.
func (r *PipelineRun) runInTurn(g *graph) error {
	for _, n := range g.nodes {
		var err error
		flows := r.watched(n, nil)
		if n.Streaming {
			_, err = r.runStreams(flows, n.dataset, n.stateful)
		} else {
			err = r.fillView(n, flows[0])
		}
		if err := r.resumable(err); err != nil {
			return err
		}
	}
	return nil
}

// runTogether starts each dataset as soon as those that it reads as tables have caught up with their sources.
func (r *PipelineRun) runTogether(g *graph) error {
	// A view's channel in stale receives when a dataset that it reads has changed, and any dataset's in ready is closed when it has caught up.
	stale, ready := map[*node]chan struct{}{}, map[*node]chan struct{}{}
	for _, n := range g.nodes {
		ready[n] = make(chan struct{})
		if !n.Streaming {
			stale[n] = make(chan struct{}, 1)
		}
		r.shares += n.stateful
	}
	await := func(nodes []*node) error {
		for _, n := range nodes {
			select {
			case <-ready[n]:
			case <-r.stopping.Done():
			}
		}
		return r.resumable(nil)
	}
	joined := g.readByStatements(r.stopping)
	awaited, shares := g.prerequisites(joined), r.shares
	feeders := g.feedingWatermarks(r.stopping)
	for _, n := range g.nodes {
		flows := r.watched(n, stale)
		for i := range flows {
			flows[i].frame.settings.FeedsWatermark = feeders[n]
		}
		r.spawn(func() error {
			if err := await(awaited[n]); err != nil {
				return err
			}
			if n.Streaming {
				return r.resumable(r.catchUp(n, flows, shares, ready[n]))
			}
			return r.resumable(r.keepUp(n, flows[0], stale[n], ready[n]))
		})
	}
	return await(joined)
}

// readByStatements returns the datasets that the statements after them read as tables, or may.
func (g *graph) readByStatements(ctx context.Context) (read []*node) {
	for _, w := range g.pipeline.after {
		analyzed, err := w.frame.analyze(w.prepare(g.planning(ctx)))
		if err != nil || !plan.IsStreaming(analyzed) {
			return g.nodes
		}
		for _, n := range g.nodes {
			if plan.ReadsTable(analyzed, n.dataset) {
				read = append(read, n)
			}
		}
	}
	return read
}

// feedingWatermarks returns the streaming tables whose rows reach a watermark, be it through other streaming tables.
func (g *graph) feedingWatermarks(ctx context.Context) map[*node]bool {
	feeders := map[*node]bool{}
	mark := func(readers []Writer) {
		for _, w := range readers {
			analyzed, err := w.frame.analyze(w.prepare(g.planning(ctx)))
			if err != nil { // starting it reports the fault
				continue
			}
			for _, n := range g.nodes {
				feeders[n] = feeders[n] || plan.WatermarksStream(analyzed, n.dataset)
			}
		}
	}
	mark(g.pipeline.after)
	for _, n := range slices.Backward(g.nodes) {
		if len(n.streams) > 0 {
			mark(n.writers)
		}
		for _, input := range n.streams {
			feeders[input] = feeders[input] || feeders[n]
		}
	}
	return feeders
}

// prerequisites returns the datasets that each must wait for. Those are the ones that it reads as tables, and
// if another waits for it, also those that it reads as streams: it has not caught up until they have.
func (g *graph) prerequisites(joined []*node) map[*node][]*node {
	awaited, needed := map[*node][]*node{}, slices.Clone(joined)
	for _, n := range slices.Backward(g.nodes) {
		awaited[n] = n.tables
		if slices.Contains(needed, n) {
			awaited[n] = n.inputs
		}
		needed = append(needed, awaited[n]...)
	}
	return awaited
}

// catchUp starts a streaming table's flows, and closes ready when they have all caught up.
func (r *PipelineRun) catchUp(n *node, flows []Writer, shares int, ready chan<- struct{}) error {
	queries, err := r.runStreams(flows, n.dataset, shares)
	if err != nil {
		return err
	}
	for _, q := range queries {
		if err := q.query.AwaitCatchUp(r.stopping); err != nil {
			return n.remedied(err)
		}
	}
	close(ready)
	return nil
}

// watched returns a dataset's flows, which now tell of violations and wake the views that read it.
func (r *PipelineRun) watched(n *node, stale map[*node]chan struct{}) (flows []Writer) {
	violated := &tally{dataset: n.dataset, warn: r.pipeline.session.options.Logger.Warn, untold: map[string]int64{}}
	r.tallies = append(r.tallies, violated)
	for _, w := range n.writers {
		flows = append(flows, w.OnProgress(func(report progress.Report) {
			violated.add(report)
			for view, wake := range stale {
				if slices.Contains(view.inputs, n) && (!n.Streaming || report.Sink.NumOutputRows > 0) {
					select {
					case wake <- struct{}{}:
					default:
					}
				}
			}
		}))
	}
	return flows
}

// fillView computes a view for the first time in a run.
func (r *PipelineRun) fillView(n *node, view Writer) error {
	if err := r.refresh(view); err != nil {
		return err
	}
	return n.replaceFlows(r.stopping)
}

// refresh computes a view, and reports that as a micro-batch.
func (r *PipelineRun) refresh(view Writer) error {
	query, err := view.Start(r.stopping)
	if err == nil {
		err = query.Await(context.WithoutCancel(r.ctx))
	}
	if err != nil {
		return err
	}
	report, _ := query.LastProgress()
	r.reported(view).onProgress(report)
	return nil
}

// leastViewPause is the pause between two refreshes of a view, and between two looks at the tables that others write.
// After a refresh that takes longer, the view waits as long as the refresh took, so it uses at most half the time.
const leastViewPause = time.Second

// keepUp computes a view and closes ready, and then computes it again whenever it is stale, until the pipeline stops.
func (r *PipelineRun) keepUp(n *node, view Writer, stale <-chan struct{}, ready chan<- struct{}) (err error) {
	ctx := view.prepare(r.stopping)
	analyzed, err := view.frame.analyze(ctx)
	if err != nil {
		return err
	}
	foreign := stream.WatchTables(analyzed, view.frame.settings, r.pipeline.session.options.Logger, func(source sources.Source) bool {
		return !slices.ContainsFunc(n.inputs, func(input *node) bool { return source == sources.Source(input.dataset) })
	})
	defer func() { err = errors.Join(err, foreign.Close()) }()
	if _, err := foreign.Changed(ctx); err != nil {
		return err
	}
	select {
	case <-stale: // the first refresh takes this change in
	default:
	}
	began := time.Now()
	if err := r.fillView(n, view); err != nil {
		return err
	}
	close(ready)
	for {
		if !r.pause(max(time.Since(began), leastViewPause)) {
			return nil
		}
		if err := r.awaitChange(ctx, foreign, stale); err != nil {
			return err
		}
		began = time.Now()
		if err := r.refresh(view); err != nil {
			return err
		}
	}
}

// pause reports whether the pipeline still runs after a time.
func (r *PipelineRun) pause(length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-r.stopping.Done():
		return false
	}
}

// clockViewPause is the pause between two refreshes of a view that reads the clock, unless the trigger gives an interval.
const clockViewPause = time.Minute

// awaitChange returns once a view is stale, a table that others write has changed, or the clock that the view reads has moved on.
// It waits out a transient error.
func (r *PipelineRun) awaitChange(ctx context.Context, foreign *stream.TableWatch, stale <-chan struct{}) error {
	var aged <-chan time.Time
	if foreign.ReadsClock {
		aged = time.After(cmp.Or(r.pipeline.trigger.trigger.Interval, clockViewPause) - leastViewPause)
	}
	for warned := false; ; {
		changed, err := foreign.Changed(ctx)
		switch {
		case changed || err != nil && !objstore.IsTemporary(err):
			return err
		case err != nil && !warned:
			r.pipeline.session.options.Logger.Warn("a materialized view cannot tell whether a table has changed, and keeps trying", "cause", err)
			warned = true
		}
		select {
		case <-stale:
			return nil
		case <-aged:
			return nil
		case <-time.After(max(r.pipeline.trigger.trigger.Interval, leastViewPause)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
