package arrowstream

import (
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
)

// checkCleaning refuses a pipeline in which a flow would remove files, by cleanSource, that another flow or a later statement
// reads, or a streaming statement those of a flow. A statement that cannot be planned yet is left out.
func (g *graph) checkCleaning(ctx context.Context) error {
	if len(g.nodes) == 0 {
		return nil
	}
	var queries [][]*plan.Scan
	for _, n := range g.nodes {
		for _, flow := range n.writers {
			queries = append(queries, scansOf(ctx, n.planned(flow)))
		}
	}
	// The statements are checked against each other when their turn comes.
	return checkApart(append(queries, scansOf(ctx, g.pipeline.after...)))
}

// checkCleaningAmong does the same for queries that are about to run side by side.
func checkCleaningAmong(ctx context.Context, queries []Writer) error {
	if len(queries) < 2 {
		return nil
	}
	scans := make([][]*plan.Scan, len(queries))
	for i, query := range queries {
		scans[i] = scansOf(ctx, query.outputs()...)
	}
	return checkApart(scans)
}

func scansOf(ctx context.Context, writers ...Writer) (scans []*plan.Scan) {
	for _, w := range writers {
		if analyzed, err := w.frame.analyze(w.prepare(ctx)); err == nil { // starting it reports a fault
			scans = append(scans, stream.ScansOf(analyzed)...)
		}
	}
	return scans
}

func checkApart(queries [][]*plan.Scan) error {
	for i, scans := range queries {
		others := slices.Concat(slices.Concat(queries[:i], queries[i+1:])...)
		if err := stream.CheckCleaning(scans, others); err != nil {
			return err
		}
	}
	return nil
}
