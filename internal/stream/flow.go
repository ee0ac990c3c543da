package stream

import (
	"context"
	"errors"
	"sync"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/arrowexec/exchange"
)

// A flow pushes the rows of one micro-batch into lanes, one for each worker,
// and returns when it has pushed them all. Flows nest as the plan's nodes do:
// each hands the one below it lanes that lead through its operators to its own.
type flow func(ctx context.Context, lanes []lane) error

// A lane takes batches from one goroutine at a time.
type lane struct {
	emit arrowexec.Emit
	// turn, if set, brackets the batches of each split. Calls are made in source
	// order, one at a time over all lanes, and each is followed by a call of done.
	turn func() (done func())
}

// begin takes the lane's turn, if it has turns.
func (l lane) begin() (done func()) {
	if l.turn == nil {
		return func() {}
	}
	return l.turn()
}

// pipe leads each lane of in through its own operator. There may be fewer of them than lanes, if in uses only that many.
func pipe(in flow, ops []arrowexec.Operator) flow {
	return func(ctx context.Context, lanes []lane) error {
		through, m := make([]lane, len(lanes)), meterOf(ctx)
		for i, next := range lanes[:min(len(lanes), len(ops))] {
			through[i] = lane{turn: next.turn, emit: m.pushing(ops[i], next.emit)}
		}
		return in(ctx, through)
	}
}

// drain is like pipe for operators that hold rows back.
func drain[T arrowexec.Blocking](in flow, ops []T, watermark *arrowexec.Watermark) flow {
	return func(ctx context.Context, lanes []lane) error {
		through, m := make([]lane, len(lanes)), meterOf(ctx)
		for i, op := range ops {
			through[i].emit = m.pushing(op, lanes[i].emit)
		}
		// Rows have an order here only if they all take the first lane.
		defer lanes[0].begin()()
		if err := in(ctx, through); err != nil {
			return err
		}
		return each(ctx, len(ops), func(_ context.Context, i int) error {
			return m.newShift(lanes[i].emit).work(func(emit arrowexec.Emit) error { return ops[i].EndBatch(*watermark, emit) })
		})
	}
}

// shuffle sends each row of in to the one of the first parts lanes that owns its key.
func shuffle(in flow, env arrowexec.Env, keys []int, parts int) flow {
	return func(ctx context.Context, lanes []lane) error {
		if len(lanes) == 1 {
			return in(ctx, lanes)
		}
		queues := exchange.New(parts)
		defer queues.Discard()
		return each(ctx, parts+1, func(ctx context.Context, i int) error {
			if i < parts {
				return queues.Receive(i, lanes[i].emit)
			}
			defer queues.Close()
			senders := make([]lane, len(lanes))
			for s := range senders {
				senders[s].emit = queues.Sender(ctx, env, keys)
			}
			return in(ctx, senders)
		})
	}
}

// funnel sends all rows of in to the first lane, as they come.
func funnel(in flow) flow {
	return func(ctx context.Context, lanes []lane) error {
		var mu sync.Mutex
		shared := make([]lane, len(lanes))
		for i := range shared {
			shared[i].emit = func(b arrowexec.Batch) error {
				mu.Lock()
				defer mu.Unlock()
				return lanes[0].emit(b)
			}
		}
		return in(ctx, shared)
	}
}

// splitQueue is how many batches a worker may decode ahead of its split's turn:
// enough for a common row group, so that keeping order seldom idles a worker.
const splitQueue = 16

// sequence sends all rows of in to the first lane, in source order. Splits are
// still read at the same time, each into a queue that is emptied in its turn.
func sequence(in flow) flow {
	return func(ctx context.Context, lanes []lane) error {
		if len(lanes) == 1 {
			return in(ctx, []lane{{emit: lanes[0].emit}})
		}
		turns := make(chan chan arrowexec.Batch, 2*len(lanes))
		var current chan arrowexec.Batch
		defer func() {
			if current != nil {
				exchange.Discard(current)
			}
			for queue := range turns {
				exchange.Discard(queue)
			}
		}()
		return each(ctx, 2, func(ctx context.Context, i int) error {
			if i == 0 {
				defer close(turns)
				return in(ctx, queuedLanes(ctx, len(lanes), turns))
			}
			for current = range turns {
				if err := exchange.Receive(current, lanes[0].emit); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func queuedLanes(ctx context.Context, n int, turns chan<- chan arrowexec.Batch) []lane {
	lanes := make([]lane, n)
	for i := range lanes {
		var queue chan arrowexec.Batch
		lanes[i].emit = func(b arrowexec.Batch) error { return exchange.Send(ctx, queue, b) }
		lanes[i].turn = func() func() {
			own := make(chan arrowexec.Batch, splitQueue)
			select {
			case turns <- own:
				queue = own
			case <-ctx.Done():
				queue = nil // nobody would empty it, and a nil channel takes nothing
			}
			return func() { close(own) }
		}
	}
	return lanes
}

// chain runs flows one after another into the same lanes.
func chain(parts []flow) flow {
	return func(ctx context.Context, lanes []lane) error {
		for _, part := range parts {
			if err := part(ctx, lanes); err != nil {
				return err
			}
		}
		return nil
	}
}

// until ends a flow that uses only the first lane as soon as enough says so.
func until(in flow, enough func() bool) flow {
	errEnough := errors.New("no more rows are wanted")
	return func(ctx context.Context, lanes []lane) error {
		watched := append([]lane{{emit: func(b arrowexec.Batch) error {
			if err := lanes[0].emit(b); err != nil || !enough() {
				return err
			}
			return errEnough
		}}}, lanes[1:]...)
		if err := in(ctx, watched); !errors.Is(err, errEnough) {
			return err
		}
		return nil
	}
}
