// Package exchange moves batches between goroutines, so that each key has one owner.
package exchange

import (
	"context"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/kernels/vector"
	"github.com/arrowstream/arrowstream/state"
)

// queueLength bounds the batches that wait for one receiver.
const queueLength = 8

// An Exchange moves the rows of one micro-batch to the workers that own their
// keys. Rows from one sender reach each receiver in the order they were sent.
type Exchange struct{ queues []chan arrowexec.Batch }

// New returns an exchange with the given number of receivers.
func New(receivers int) *Exchange {
	x := &Exchange{queues: make([]chan arrowexec.Batch, receivers)}
	for i := range x.queues {
		x.queues[i] = make(chan arrowexec.Batch, queueLength)
	}
	return x
}

// Sender returns the function by which one goroutine sends rows, placed by the
// key columns. It waits while a queue is full, or until ctx ends.
func (x *Exchange) Sender(ctx context.Context, env arrowexec.Env, keys []int) arrowexec.Emit {
	var router state.Router
	a := env.NewArena()
	return func(in arrowexec.Batch) error {
		defer a.Reset()
		for receiver, rows := range x.route(a, &router, in, keys) {
			if len(rows) == 0 {
				continue
			}
			if err := Send(ctx, x.queues[receiver], gather.Selected(a, in, rows)); err != nil {
				return err
			}
		}
		return nil
	}
}

func (x *Exchange) route(a *kernels.Arena, router *state.Router, in arrowexec.Batch, keys []int) [][]int32 {
	if len(x.queues) == 1 {
		return [][]int32{vector.Sequence(a, 0, in.Rows)}
	}
	return router.Route(a, in.Pick(keys).Columns, in.Rows, len(x.queues))
}

// Close says that all senders have finished. It must be called, also after an error.
func (x *Exchange) Close() {
	for _, queue := range x.queues {
		close(queue)
	}
}

// Receive lends emit each batch for one receiver, until Close or an error.
func (x *Exchange) Receive(receiver int, emit arrowexec.Emit) error {
	return Receive(x.queues[receiver], emit)
}

// Discard frees the batches that an error left behind, after Close.
func (x *Exchange) Discard() {
	for _, queue := range x.queues {
		Discard(queue)
	}
}

// Send queues a batch for another goroutine, waiting for room or until ctx ends.
func Send(ctx context.Context, queue chan<- arrowexec.Batch, b arrowexec.Batch) error {
	b = b.With() // the lender may reuse its slice of columns
	b.Retain()
	select {
	case queue <- b:
		return nil
	case <-ctx.Done():
		b.Release()
		return context.Cause(ctx)
	}
}

// Receive lends emit each batch from Send, until the queue is closed or emit fails.
func Receive(queue <-chan arrowexec.Batch, emit arrowexec.Emit) error {
	for b := range queue {
		err := emit(b)
		b.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// Discard frees the batches in a queue that is, or is about to be, closed.
func Discard(queue <-chan arrowexec.Batch) {
	for b := range queue {
		b.Release()
	}
}
