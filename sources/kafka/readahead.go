package kafka

import (
	"context"
	"maps"
	"runtime"
	"sync"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
)

// A cursor is an offset in a partition. topicID distinguishes the topic from earlier ones of the same name. epoch
// is the leader epoch under which the offset was planned, since a later leader may have other records there.
type cursor struct {
	partition partition
	topicID   string
	epoch     int32
	offset    int64
}

// readAhead prefetches pages: the next page of each running split, the first page of the next window
// splits, and up to window first pages for the next micro-batch. It is safe for concurrent use.
type readAhead struct {
	// ctx outlives the micro-batches.
	ctx     context.Context
	client  *kafkaclient.Client
	window  int
	running sync.WaitGroup

	mu sync.Mutex
	// pages holds a channel for each prefetch, which delivers one page, or nil if the fetch failed.
	pages   map[cursor]chan *kafkaclient.Page
	carried int
}

// minWindow is large enough to hide the round trips to many partitions that each have little to read.
const minWindow = 32

func newReadAhead(ctx context.Context, client *kafkaclient.Client, workers int) *readAhead {
	return &readAhead{ctx: ctx, client: client, window: max(minWindow, 2*workers), pages: map[cursor]chan *kafkaclient.Page{}}
}

// plan begins a micro-batch. It drops the pages that the batch will not use, and prefetches its first ones.
func (a *readAhead) plan(spans []span) {
	wanted := make(map[cursor]bool, len(spans))
	for _, s := range spans {
		wanted[s.cursor] = true
	}
	a.mu.Lock()
	maps.DeleteFunc(a.pages, func(at cursor, _ chan *kafkaclient.Page) bool { return !wanted[at] })
	a.carried = 0
	a.mu.Unlock()
	for _, s := range spans[:min(len(spans), a.window)] {
		a.start(s.cursor)
	}
}

// expect returns the channel on which to deliver a page, or nil if the page is already being fetched.
func (a *readAhead) expect(at cursor) chan<- *kafkaclient.Page {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pages[at] != nil {
		return nil
	}
	a.pages[at] = make(chan *kafkaclient.Page, 1)
	return a.pages[at]
}

func (a *readAhead) fetch(ctx context.Context, at cursor) (*kafkaclient.Page, error) {
	return a.client.Fetch(ctx, at.partition, at.offset, a.client.ReadCommitted)
}

func (a *readAhead) start(at cursor) {
	if delivery := a.expect(at); delivery != nil {
		a.running.Go(func() {
			if page, err := a.fetch(a.ctx, at); err == nil {
				delivery <- page
			}
			close(delivery)
		})
		// If every core has a busy worker, the request would otherwise not be sent until one of them blocks on it.
		runtime.Gosched()
	}
}

// carryOver prepares the next micro-batch's first page. It keeps the current page
// if that has records beyond the cursor, and otherwise prefetches the next.
func (a *readAhead) carryOver(at cursor, page *kafkaclient.Page) {
	a.mu.Lock()
	a.carried++
	full := a.carried > a.window
	a.mu.Unlock()
	if full {
		return
	}
	if page.End == at.offset {
		a.start(at)
	} else if delivery := a.expect(at); delivery != nil {
		delivery <- page
	}
}

// take returns the page at a cursor. It repeats a prefetch that failed, since the cause may be long gone.
func (a *readAhead) take(ctx context.Context, at cursor) (*kafkaclient.Page, error) {
	a.mu.Lock()
	delivery := a.pages[at]
	delete(a.pages, at)
	a.mu.Unlock()
	if delivery != nil {
		select {
		case page := <-delivery:
			if page != nil {
				return page, nil
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return a.fetch(ctx, at)
}
