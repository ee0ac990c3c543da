// Package inbox turns pushed rows into a stream that can be replayed. It writes them to
// the checkpoint's journal, and gives a row to the query only once it is durable there.
//
// Writes use group commit: all the batches that arrive while one entry is being stored go into the next entry, and share
// its sync. Batches also stay in memory until the query has committed them, so the journal is read only after a restart.
package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sources"
)

const (
	// DefaultBacklog is the value of Options.Backlog when the user has set none.
	DefaultBacklog = 256 << 20
	// groupBytes is the size at which an entry takes no more batches.
	groupBytes = 16 << 20
	// batchOverhead estimates the memory that each column of a batch takes besides its values.
	batchOverhead = 512
)

// ErrClosed is returned by Add after the query has closed the inbox.
var ErrClosed = errors.New("the query has stopped")

// Options configure an inbox.
type Options struct {
	// Name is the source's, for errors.
	Name string
	// Backlog is the number of uncommitted bytes at which Add starts to block.
	Backlog int64
	// Producers is how many producers' sequence numbers are remembered.
	Producers int
	// SkipLost skips missing journal entries with a warning, instead of failing.
	SkipLost bool
}

// An Inbox is one run's use of a journal. It is safe for concurrent use.
type Inbox struct {
	options Options
	request sources.Request
	// stored is closed once nothing more will be stored.
	stored chan struct{}

	mu sync.Mutex
	// changed is signalled when any field below changes.
	changed sync.Cond
	// open is the group that new batches join, and next is the number of the first entry that is not yet durable.
	open *group
	next int64
	// entries holds the durable entries that some reader has not yet committed.
	entries []entry
	// backlog is the total size of the batches in entries, in open, and in the group that is being written.
	backlog   int64
	producers *producers
	readers   []*reader
	// failure is the error of a failed write, after which nothing more is appended to the journal.
	failure error
	// refusal is the error with which the feed has stopped.
	refusal error
	closed  bool
}

type entry struct {
	number, size int64
	// batches are nil if an earlier run stored them.
	batches []arrow.RecordBatch
}

// A group collects the batches of one entry until it is written.
type group struct {
	entry
	// changes is false if the group has nothing to store, and holds only duplicates to acknowledge.
	changes bool
	waiting []func(error)
}

// A Batch is a set of rows to add. They must have the table's schema, and their memory must never be changed or freed.
type Batch struct {
	Rows arrow.RecordBatch
	Size int64
	// Producer may be empty. Otherwise Sequence numbers that producer's batches from
	// 0, and a duplicate is acknowledged but not added.
	Producer string
	Sequence int64
	// Stored, if set, is called with nil once the rows are durable, or with an error if
	// they may not be. The calls come in the order of the batches, and must not block.
	Stored func(error)
}

// recoverInbox returns an inbox that continues from the journal's entries.
func recoverInbox(ctx context.Context, request sources.Request, options Options) (*Inbox, error) {
	found, next, err := request.Journal.Recover(ctx)
	if err != nil {
		return nil, err
	}
	in := &Inbox{options: options, request: request, stored: make(chan struct{}), open: &group{}, next: next}
	in.changed.L = &in.mu
	for _, e := range found {
		in.entries = append(in.entries, entry{number: e.Number, size: e.Size})
		in.backlog += e.Size
	}
	var latest header
	if len(found) > 0 && found[len(found)-1].Number == next-1 {
		latest, _, err = in.read(ctx, next-1)
	} else if next > 0 {
		err = in.lost(next-1, next)
	}
	in.producers = newProducers(latest.Producers)
	return in, err
}

// lost returns the error for a range of missing entries. With SkipLost it logs a warning instead.
func (in *Inbox) lost(from, to int64) error {
	err := fault.Failed("", "%s has lost rows: the checkpoint no longer holds entries %d to %d of its journal", in.options.Name, from, to-1)
	if !in.options.SkipLost {
		return err.WithHint("restore a backup to a new folder, or go on without them by setting the table's failOnDataLoss option to false")
	}
	in.request.Warn(err)
	return nil
}

// Add queues a batch. It blocks while the query is too far behind. If it returns an error, Stored is not called.
func (in *Inbox) Add(ctx context.Context, b Batch) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if err := in.awaitRoom(ctx); err != nil {
		return err
	}
	isNew, err := in.admit(b)
	if err != nil {
		return err
	}
	g, size := in.open, batchOverhead*(1+b.Rows.NumCols())
	if isNew && b.Rows.NumRows() > 0 {
		g.batches, size = append(g.batches, b.Rows), size+b.Size
	}
	g.changes = g.changes || isNew && (b.Producer != "" || b.Rows.NumRows() > 0)
	g.waiting = append(g.waiting, b.Stored)
	g.size += size
	in.backlog += size
	in.changed.Broadcast()
	return nil
}

// Refuse stops the query with an error, once it has read what is stored.
func (in *Inbox) Refuse(cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.refusal = cause
	for _, r := range in.readers {
		r.arrivals.Notify()
	}
}

func (in *Inbox) awaitRoom(ctx context.Context) error {
	defer context.AfterFunc(ctx, in.wake)()
	for {
		switch {
		case in.closed:
			return ErrClosed
		case in.failure != nil || ctx.Err() != nil:
			return cmp.Or(in.failure, ctx.Err())
		case in.backlog < in.options.Backlog && in.open.size < groupBytes:
			return nil
		}
		in.changed.Wait()
	}
}

func (in *Inbox) wake() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.changed.Broadcast()
}

// admit reports whether a batch is new, and if so records it as its producer's latest.
func (in *Inbox) admit(b Batch) (isNew bool, err error) {
	if b.Producer == "" {
		return true, nil
	}
	isNew, err = in.producers.admit(b.Producer, b.Sequence)
	for _, id := range in.producers.evict(in.options.Producers) {
		in.request.Warn(fmt.Errorf("%s has forgotten producer %q, as it remembers only the latest %d", in.options.Name, id, in.options.Producers))
	}
	return isNew, err
}

// store writes one entry after another, until the inbox is closed and all are written, or one fails.
func (in *Inbox) store(ctx context.Context) {
	defer close(in.stored)
	for {
		g, head, failure := in.take()
		if g == nil {
			return
		}
		if failure == nil && g.changes {
			failure = in.write(ctx, g.entry, head)
		}
		in.finish(g, failure)
		for _, stored := range g.waiting {
			if stored != nil {
				stored(failure)
			}
		}
	}
}

// take waits for a group with batches and starts a new one. It returns nil once the inbox is closed and drained.
func (in *Inbox) take() (g *group, head header, failure error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.open.waiting) == 0 {
		if in.closed {
			return nil, head, nil
		}
		in.changed.Wait()
	}
	g, in.open = in.open, &group{}
	g.number = in.next
	in.changed.Broadcast()
	return g, header{Version: version, Producers: in.producers.list()}, in.failure
}

// finish records the result of writing a group, and wakes the readers.
func (in *Inbox) finish(g *group, failure error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.failure = failure
	if failure == nil && g.changes {
		in.entries, in.next = append(in.entries, g.entry), in.next+1
	} else {
		in.backlog -= g.size
	}
	in.changed.Broadcast()
	for _, r := range in.readers {
		r.arrivals.Notify()
	}
}

// release forgets the entries that every reader has committed. The caller holds the lock.
func (in *Inbox) release() {
	minCommitted := slices.MinFunc(in.readers, func(a, b *reader) int { return cmp.Compare(a.committed, b.committed) }).committed
	done := in.search(minCommitted)
	for _, e := range in.entries[:done] {
		in.backlog -= e.size
	}
	in.entries = slices.Delete(in.entries, 0, done)
	in.changed.Broadcast()
}

// search returns the index in entries of the first entry with at least this number. The caller holds the lock.
func (in *Inbox) search(number int64) int {
	at, _ := slices.BinarySearchFunc(in.entries, number, func(e entry, number int64) int { return cmp.Compare(e.number, number) })
	return at
}

// close returns once Stored has been called for every batch that was added.
func (in *Inbox) close() {
	in.mu.Lock()
	in.closed = true
	in.changed.Broadcast()
	in.mu.Unlock()
	<-in.stored
}
