package session

import (
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/progress"
)

// runDatasets runs the datasets, and returns once the statements after them may start.
func (r *Run) runDatasets(g *graph) error {
	if store, err := objstore.At(r.ctx, r.pipeline.checkpoint); err == nil && r.pipeline.checkpoint != "" {
		objstore.Restrict(store, "") // The folder will hold the flows' checkpoints, so only its owner may read it.
	}
	if err := g.register(r.stopping); err != nil {
		return err
	}
	if err := g.markFullRefreshes(r.stopping); err != nil {
		return err
	}
	for _, n := range g.nodes {
		if err := n.prepareTable(r.stopping); err != nil {
			return err
		}
	}
	if g.pipeline.isUnbounded(r.stopping) {
		return r.runConcurrently(g)
	}
	return r.runSequentially(g)
}

// isUnbounded reports whether the pipeline runs until it is stopped: its trigger does not end,
// and it either reads a stream or is to refresh its views at an interval.
func (p Pipeline) isUnbounded(ctx context.Context) bool {
	if p.trigger.Bounded {
		return false
	}
	return p.trigger.Interval > 0 ||
		p.hasStreamingTable() ||
		slices.ContainsFunc(p.after, func(q QuerySpec) bool { return q.isKnownStream(ctx) })
}

// runSequentially starts each dataset when those that it reads have ended.
func (r *Run) runSequentially(g *graph) error {
	for _, n := range g.nodes {
		var err error
		flows := r.monitoredFlows(n, nil)
		if n.Streaming {
			_, err = r.runStreams(flows, n.dataset, n.statefulFlows)
		} else {
			err = r.fillView(n, flows[0])
		}
		if err := r.resumable(err); err != nil {
			return err
		}
	}
	return nil
}

// runConcurrently starts each dataset as soon as its prerequisites have caught up with their sources.
// It returns when the datasets that the later statements read as tables have caught up.
func (r *Run) runConcurrently(g *graph) error {
	// A dataset's channel in ready is closed when it has caught up.
	ready := map[*node]chan struct{}{}
	// A view's channel in stale receives when a dataset that it reads has changed.
	stale := map[*node]chan struct{}{}
	for _, n := range g.nodes {
		ready[n] = make(chan struct{})
		if !n.Streaming {
			stale[n] = make(chan struct{}, 1)
		}
		r.statefulFlows += n.statefulFlows
	}
	awaitReady := func(nodes []*node) error {
		for _, n := range nodes {
			select {
			case <-ready[n]:
			case <-r.stopping.Done():
			}
		}
		return r.resumable(nil)
	}
	readByStatements := g.readByStatements(r.stopping)
	prerequisites := g.prerequisites(readByStatements)
	feedsWatermark := g.feedingWatermarks(r.stopping)
	for _, n := range g.nodes {
		flows := r.monitoredFlows(n, stale)
		for i := range flows {
			flows[i].Frame.settings.FeedsWatermark = feedsWatermark[n]
		}
		r.spawn(func() error {
			if err := awaitReady(prerequisites[n]); err != nil {
				return err
			}
			if n.Streaming {
				return r.resumable(r.catchUp(n, flows, ready[n]))
			}
			return r.resumable(r.maintainView(n, flows[0], stale[n], ready[n]))
		})
	}
	return awaitReady(readByStatements)
}

// readByStatements returns the datasets that the later statements read as tables.
// If any of those is a batch statement, or cannot be analyzed yet, it returns all datasets.
func (g *graph) readByStatements(ctx context.Context) (read []*node) {
	for _, statement := range g.pipeline.after {
		analyzed, err := statement.analyze(ctx)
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

// feedingWatermarks returns the streaming tables whose rows reach a watermark, directly or through other streaming tables.
func (g *graph) feedingWatermarks(ctx context.Context) map[*node]bool {
	feeds := map[*node]bool{}
	markInputsOf := func(readers []QuerySpec) {
		for _, reader := range readers {
			analyzed, err := reader.analyze(ctx)
			if err != nil {
				continue // The error is reported when the reader starts.
			}
			for _, n := range g.nodes {
				feeds[n] = feeds[n] || plan.WatermarksStream(analyzed, n.dataset)
			}
		}
	}
	markInputsOf(g.pipeline.after)
	for _, n := range slices.Backward(g.nodes) {
		if len(n.streamInputs) > 0 {
			markInputsOf(g.planned(n.queries))
		}
		for _, input := range n.streamInputs {
			feeds[input] = feeds[input] || feeds[n]
		}
	}
	return feeds
}

// prerequisites returns the datasets that each dataset must wait for, given those that the later statements wait for.
// A dataset always waits for the ones that it reads as tables. If something waits for it in turn, it also waits for
// the ones that it reads as streams, because it has not caught up until they have.
func (g *graph) prerequisites(readByStatements []*node) map[*node][]*node {
	prerequisites := map[*node][]*node{}
	awaited := slices.Clone(readByStatements)
	for _, n := range slices.Backward(g.nodes) {
		prerequisites[n] = n.tableInputs
		if slices.Contains(awaited, n) {
			prerequisites[n] = n.inputs
		}
		awaited = append(awaited, prerequisites[n]...)
	}
	return prerequisites
}

// catchUp starts a streaming table's flows, and closes ready when they have all caught up with their sources.
func (r *Run) catchUp(n *node, flows []QuerySpec, ready chan<- struct{}) error {
	queries, err := r.runStreams(flows, n.dataset, r.statefulFlows)
	if err != nil {
		return err
	}
	for _, query := range queries {
		if err := query.AwaitCatchUp(r.stopping); err != nil {
			return n.withRefreshHint(err)
		}
	}
	close(ready)
	return nil
}

// monitoredFlows returns a dataset's flows, set up to log violated expectations and to mark the views that read it as stale.
func (r *Run) monitoredFlows(n *node, stale map[*node]chan struct{}) []QuerySpec {
	violations := &violationLog{dataset: n.dataset, warn: r.pipeline.session.warn, pending: map[string]int64{}}
	r.violations = append(r.violations, violations)
	onProgress := func(report progress.Report) {
		violations.add(report)
		if n.Streaming && report.Sink.NumOutputRows <= 0 {
			return
		}
		for view, signal := range stale {
			if slices.Contains(view.inputs, n) {
				select {
				case signal <- struct{}{}:
				default: // The view is already marked.
				}
			}
		}
	}
	flows := slices.Clone(n.queries)
	for i := range flows {
		flows[i].OnProgress = onProgress
	}
	return flows
}
