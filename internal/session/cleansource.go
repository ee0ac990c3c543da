package session

import (
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
)

// checkCleanSource refuses a pipeline in which the option cleanSource would remove files that another query still has to read.
// It compares each flow with the other flows and with the later statements. A statement that cannot be analyzed yet is left out.
func (g *graph) checkCleanSource(ctx context.Context) error {
	if len(g.nodes) == 0 {
		return nil
	}
	var scans [][]*plan.Scan
	for _, n := range g.nodes {
		for _, flow := range n.queries {
			scans = append(scans, scansOf(ctx, n.forPlanning(flow)))
		}
	}
	// The statements count as one query here. They are compared with each other when their turn comes.
	return checkCleanedFilesUnshared(append(scans, scansOf(ctx, g.pipeline.after...)))
}

// checkCleanSourceAmong makes the same check for queries that are about to run side by side.
func checkCleanSourceAmong(ctx context.Context, queries []QuerySpec) error {
	if len(queries) < 2 {
		return nil
	}
	scans := make([][]*plan.Scan, len(queries))
	for i, query := range queries {
		scans[i] = scansOf(ctx, query.outputs()...)
	}
	return checkCleanedFilesUnshared(scans)
}

// scansOf returns the scans of those queries that can be analyzed. The others report their error when they start.
func scansOf(ctx context.Context, queries ...QuerySpec) (scans []*plan.Scan) {
	for _, query := range queries {
		if analyzed, err := query.analyze(ctx); err == nil {
			scans = append(scans, stream.ScansOf(analyzed)...)
		}
	}
	return scans
}

func checkCleanedFilesUnshared(scansByQuery [][]*plan.Scan) error {
	for i, scans := range scansByQuery {
		otherQueries := slices.Concat(scansByQuery[:i], scansByQuery[i+1:])
		if err := stream.CheckCleaning(scans, slices.Concat(otherQueries...)); err != nil {
			return err
		}
	}
	return nil
}
