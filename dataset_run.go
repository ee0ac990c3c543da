package arrowstream

import (
	"context"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/internal/objstore"
	"github.com/arrowstream/arrowstream/progress"
)

// runDatasets starts each dataset after those that it reads.
func (r *PipelineRun) runDatasets(g *graph) error {
	if store, err := objstore.At(r.ctx, r.pipeline.checkpoint); err == nil && r.pipeline.checkpoint != "" {
		objstore.Restrict(store, "") // it will hold the flows' checkpoints
	}
	if err := g.markRefreshes(r.stopping); err != nil {
		return err
	}
	bounded := r.pipeline.trigger.trigger.Bounded
	// stale holds a channel for each view that has to keep up with streams.
	stale := map[*node]chan struct{}{}
	for _, n := range g.nodes {
		if err := n.shape(r.stopping); err != nil {
			return err
		}
		if n.Streaming {
			r.shares += n.stateful
		} else if !bounded && slices.ContainsFunc(n.inputs, func(input *node) bool { return input.Streaming || stale[input] != nil }) {
			stale[n] = make(chan struct{}, 1)
		}
	}
	for _, n := range g.nodes {
		if bounded {
			r.shares = n.stateful
		}
		var err error
		if flows := r.watched(n, stale); n.Streaming {
			err = r.runStreams(flows, n.dataset)
		} else if err = r.refresh(flows[0]); err == nil && stale[n] != nil {
			r.spawn(func() error { return r.resumable(r.keepUp(flows[0], stale[n])) })
		}
		if err := r.resumable(err); err != nil {
			return err
		}
	}
	if bounded {
		r.shares = 0
	}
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

// leastViewPause is the rest between two refreshes of a view. One that takes longer
// rests for as long as it took, which leaves the streams half the time at least.
const leastViewPause = time.Second

// keepUp computes a view again whenever it is stale, until the pipeline stops.
func (r *PipelineRun) keepUp(view Writer, stale <-chan struct{}) error {
	for {
		select {
		case <-stale:
		case <-r.stopping.Done():
			return nil
		}
		began := time.Now()
		if err := r.refresh(view); err != nil {
			return err
		}
		select {
		case <-time.After(max(time.Since(began), leastViewPause)):
		case <-r.stopping.Done():
			return nil
		}
	}
}
