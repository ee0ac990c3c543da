package physical

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/kernels"
)

// A sequence number has the number of its split, counted within the micro-batch, above the row's position in that split.
const (
	positionBits = 36
	maxSplits    = 1<<(63-positionBits) - 1
)

// A Sequence turns the order in which rows arrive into a column, which it adds as its last.
type Sequence struct{ unary }

// sequenced returns in with a sequence column. In must be ordered by arrival, unless it has one already.
func (p *planner) sequenced(in Node) Node {
	if in.Props().Order.Kind == BySequence {
		return in
	}
	n := &Sequence{p.above(in)}
	n.Order = Order{Kind: BySequence, Columns: []*expr.Column{{T: types.Long}}}
	n.Columns = slices.Concat(n.Columns, n.Order.Columns)
	return n
}

func (n *Sequence) describe(plan.Notation) string { return "Sequence" }

func (n *Sequence) build(b *builder) pipeline {
	in := b.build(n.Input)
	create := func() *numberer { return &numberer{arena: b.env.NewArena()} }
	for _, pr := range in.probes { // The numbers mean nothing to a probe, but later operators expect the column.
		pr.evaluations = append(pr.evaluations, evaluation{create: func() arrowexec.Operator { return create() }})
	}
	source, numberers, m := in.flow, makeEach(b.partitions(n), create), b.meter(n)
	in.flow = func(ctx context.Context, lanes []lane) error {
		splits := &splitCounter{lanes: lanes, numberers: numberers, isBusy: make([]bool, len(lanes))}
		inputs := make([]lane, len(lanes))
		for i, next := range lanes {
			inputs[i].emit = m.timed(numberers[i], next.emit)
			inputs[i].beginSplit = func() func() { return splits.begin(i) }
			inputs[i].abort = next.abort
		}
		if n.Partitioning == Single {
			return asOneSplit(source)(ctx, inputs)
		}
		return source(ctx, inputs)
	}
	return in
}

// asOneSplit runs the flow of a single partition into the first lane, where all its rows count as one split.
func asOneSplit(in flow) flow {
	return func(ctx context.Context, lanes []lane) error {
		end := lanes[0].begin()
		if err := in(ctx, []lane{{emit: lanes[0].emit}}); err != nil {
			return err
		}
		end()
		return nil
	}
}

// A splitCounter numbers the splits of one micro-batch, and tells the merge that follows which numbers each lane may still give.
type splitCounter struct {
	lanes     []lane
	numberers []*numberer

	mu     sync.Mutex
	begun  int64
	isBusy []bool
}

func (c *splitCounter) begin(worker int) (end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.numberers[worker].split, c.numberers[worker].position = c.begun, 0
	c.isBusy[worker] = true
	c.begun = min(c.begun+1, maxSplits)
	c.advanceIdle()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.isBusy[worker] = false
		c.advanceIdle()
	}
}

// advanceIdle promises that the lanes which are between splits give no row of a split that has begun.
func (c *splitCounter) advanceIdle() {
	for worker, isBusy := range c.isBusy {
		if !isBusy {
			c.lanes[worker].advance(c.begun << positionBits)
		}
	}
}

// A numberer adds the sequence column to the batches of one worker.
type numberer struct {
	arena           *kernels.Arena
	split, position int64
}

func (n *numberer) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	defer n.arena.Reset()
	first := n.split<<positionBits + n.position
	n.position += int64(in.Rows)
	if n.split == maxSplits || n.position > 1<<positionBits {
		return fault.Failed("", "the order of rows cannot be kept for more than %d splits, or %d rows of one split, in a micro-batch",
			maxSplits, int64(1)<<positionBits).WithHint("limit the size of micro-batches, as with maxFilesPerTrigger")
	}
	values, numbers := column.NewFixed[int64](n.arena, arrow.PrimitiveTypes.Int64, in.Rows, nil)
	for row := range values {
		values[row] = first + int64(row)
	}
	return emit(in.With(numbers))
}
