package physical

import (
	"context"
	"slices"
	"sync"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/arrowexec/exchange"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// An Exchange sends each row to the worker that owns its key. Without keys, it sends all rows to one worker.
type Exchange struct {
	unary
	Keys []*expr.Column
	// MergeOn, if set, is a sequence column. Each worker then gets its rows in that order.
	MergeOn *expr.Column
}

// exchange partitions in by some of its columns. Only an order by value survives that.
func (p *planner) exchange(in Node, keys []*expr.Column) *Exchange {
	x := &Exchange{unary: p.above(in), Keys: keys}
	x.Partitioning = ByKey
	if len(keys) == 0 {
		x.Partitioning = Single
	}
	if x.Order.Kind != ByValue {
		x.Order = Order{}
	}
	return x
}

// merge is exchange for an input that is ordered by a sequence column, and keeps that order.
func (p *planner) merge(in Node, keys []*expr.Column) *Exchange {
	x := p.exchange(in, keys)
	x.Order = in.Props().Order
	x.MergeOn = x.Order.Columns[0]
	return x
}

func (x *Exchange) describe(n plan.Notation) string {
	text := "Exchange to one worker"
	if len(x.Keys) > 0 {
		text = "Exchange by " + n.Columns(x.Keys)
	}
	if x.MergeOn != nil {
		text += ", merging on " + n.Expr(x.MergeOn)
	}
	return text
}

func (x *Exchange) build(b *builder) pipeline {
	in := b.build(x.Input)
	senders, receivers, keys := b.partitions(x.Input), b.partitions(x), indexesIn(x.Columns, x.Keys)
	switch {
	case senders == 1 && receivers == 1:
	case x.MergeOn != nil:
		in.flow = mergeFlow(in.flow, b.env, senders, keys, slices.Index(x.Columns, x.MergeOn))
	case receivers == 1:
		in.flow = gatherFlow(in.flow, senders)
	default:
		in.flow = shuffleFlow(in.flow, b.env, senders, keys)
	}
	return in
}

// shuffleFlow runs a goroutine for each lane, which takes the rows whose keys it owns as they come.
func shuffleFlow(in flow, env arrowexec.Env, senders int, keys []int) flow {
	return func(ctx context.Context, lanes []lane) error {
		queues := exchange.New(len(lanes))
		defer queues.Discard()
		return parallel.Each(ctx, len(lanes)+1, func(ctx context.Context, i int) error {
			if i < len(lanes) {
				return queues.Receive(i, lanes[i].emit)
			}
			defer queues.Close()
			return in(ctx, makeEach(senders, func() lane { return lane{emit: queues.Sender(ctx, env, keys)} }))
		})
	}
}

// mergeFlow is like shuffleFlow, but each lane takes its rows in the order of the sequence column.
func mergeFlow(in flow, env arrowexec.Env, senders int, keys []int, sequenceColumn int) flow {
	return func(ctx context.Context, lanes []lane) error {
		merge := exchange.NewMerge(senders, len(lanes), sequenceColumn)
		defer merge.Discard()
		inputs := make([]lane, senders)
		for sender := range inputs {
			inputs[sender].emit = merge.Sender(sender, env, keys)
			inputs[sender].advance = func(bound int64) { merge.Advance(sender, bound) }
			inputs[sender].abort = merge.Cancel
		}
		return parallel.Each(ctx, len(lanes)+1, func(ctx context.Context, i int) error {
			if i < len(lanes) {
				return lanes[i].produce(func() error { return merge.Receive(i, env, lanes[i].emit, lanes[i].advance) })
			}
			// The context ends at the first error, or else when all these goroutines have returned.
			context.AfterFunc(ctx, func() { merge.Cancel(context.Cause(ctx)) })
			if err := in(ctx, inputs); err != nil {
				return err
			}
			merge.Close()
			return nil
		})
	}
}

// gatherFlow lets all senders push into the only lane, one at a time.
func gatherFlow(in flow, senders int) flow {
	return func(ctx context.Context, lanes []lane) error {
		var mu sync.Mutex
		shared := lane{emit: func(b arrowexec.Batch) error {
			mu.Lock()
			defer mu.Unlock()
			return lanes[0].emit(b)
		}}
		return in(ctx, slices.Repeat([]lane{shared}, senders))
	}
}
