package physical

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// rangeSplitBatches is the number of batches in each split of a Range.
const rangeSplitBatches = 16

// A Range gives Count numbers, from Start by Step, in at most one column.
type Range struct {
	leaf
	Start, Step int64
	Count       uint64
}

func (p *planner) lowerRange(n *plan.Range) Node {
	r := &Range{leaf: p.source(n.Columns), Start: n.Start, Step: n.Step}
	switch {
	case n.Step > 0 && n.Start < n.End:
		r.Count = (uint64(n.End-n.Start)-1)/uint64(n.Step) + 1
	case n.Step < 0 && n.Start > n.End:
		r.Count = (uint64(n.Start-n.End)-1)/uint64(-n.Step) + 1
	}
	return r
}

func (r *Range) describe(n plan.Notation) string {
	return fmt.Sprintf("Range of %d from %d by %d: %s", r.Count, r.Start, r.Step, n.Columns(r.Columns))
}

func (r *Range) build(b *builder) pipeline {
	splitRows := uint64(b.env.Rows()) * rangeSplitBatches
	splits := int(r.Count/splitRows + min(r.Count%splitRows, 1))
	read := func(_ context.Context, _, split int, emit arrowexec.Emit) error {
		a, first := b.env.NewArena(), uint64(split)*splitRows
		return b.env.Chunks(a, int(min(splitRows, r.Count-first)), func(from, to int) error {
			values, ids := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, to-from, nil)
			start, step := r.Start+(int64(first)+int64(from))*r.Step, r.Step
			for i := range values {
				values[i] = start + int64(i)*step
			}
			return emit(arrowexec.Batch{Columns: []arrow.Array{ids}[:len(r.Columns)], Rows: to - from})
		})
	}
	return pipeline{flow: func(ctx context.Context, lanes []lane) error { return readSplits(ctx, lanes, splits, read) }}
}
