// Package exchange moves the rows of one micro-batch between workers, so that each key has one owner.
//
// An Exchange delivers batches as they come. A Merge delivers rows in the order of a sequence column.
// Both hold a bounded number of batches, so a slow receiver slows the senders down.
package exchange

import (
	"context"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/state"
)

// queueLength bounds the batches that wait for one receiver of an Exchange.
const queueLength = 8

// An Exchange moves rows to the workers that own their keys.
// Rows from one sender reach each receiver in the order in which they were sent.
type Exchange struct{ queues []chan arrowexec.Batch }

// New returns an exchange with the given number of receivers.
func New(receivers int) *Exchange {
	x := &Exchange{queues: make([]chan arrowexec.Batch, receivers)}
	for i := range x.queues {
		x.queues[i] = make(chan arrowexec.Batch, queueLength)
	}
	return x
}

// Sender returns the function by which one goroutine sends rows, partitioned by the key columns.
// The function blocks while a receiver's queue is full, or until ctx ends.
func (x *Exchange) Sender(ctx context.Context, env arrowexec.Env, keys []int) arrowexec.Emit {
	p := &partitioner{arena: env.NewArena(), keys: keys, parts: len(x.queues)}
	return func(in arrowexec.Batch) error {
		defer p.arena.Reset()
		for receiver, part := range p.split(in) {
			if part.Rows == 0 {
				continue
			}
			queued := retained(part)
			select {
			case x.queues[receiver] <- queued:
			case <-ctx.Done():
				queued.Release()
				return context.Cause(ctx)
			}
		}
		return nil
	}
}

// Close says that all senders have finished. It must be called, also after an error.
func (x *Exchange) Close() {
	for _, queue := range x.queues {
		close(queue)
	}
}

// Receive lends emit each batch for one receiver, until Close or an error.
func (x *Exchange) Receive(receiver int, emit arrowexec.Emit) error {
	for b := range x.queues[receiver] {
		err := emit(b)
		b.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// Discard releases the batches that an error left in the queues. It is called after Close.
func (x *Exchange) Discard() {
	for _, queue := range x.queues {
		for b := range queue {
			b.Release()
		}
	}
}

// A partitioner splits one sender's batches by the hash of their keys, in the way that state tables are partitioned.
type partitioner struct {
	arena  *kernels.Arena
	router state.Router
	keys   []int
	parts  int
}

// split returns a batch for each receiver, which may be empty. The batches live in the arena.
func (p *partitioner) split(in arrowexec.Batch) []arrowexec.Batch {
	parts := make([]arrowexec.Batch, p.parts)
	if p.parts == 1 {
		parts[0] = in
		return parts
	}
	for receiver, rows := range p.router.Route(p.arena, in.Pick(p.keys).Columns, in.Rows, p.parts) {
		if len(rows) > 0 {
			parts[receiver] = gather.Selected(p.arena, in, rows)
		}
	}
	return parts
}

// retained returns a reference to a borrowed batch that another goroutine can hold, and must release.
func retained(b arrowexec.Batch) arrowexec.Batch {
	b = b.With() // The lender may reuse its slice of columns.
	b.Retain()
	return b
}
