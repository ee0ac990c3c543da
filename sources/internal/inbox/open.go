package inbox

import (
	"context"
	"slices"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/sources"
)

// A Feed pushes batches into an inbox. It is the source's configuration, and must be comparable.
type Feed interface {
	// Start begins to add batches to an inbox, in the background. stop is called after the inbox is closed.
	Start(ctx context.Context, in *Inbox, request sources.Request) (stop func(), err error)
}

// active holds the open inboxes of a session, so that two readers of one table share an inbox.
type active struct {
	mu        sync.Mutex
	byJournal map[sources.Journal]*fedInbox
}

type fedInbox struct {
	*Inbox
	feed Feed
	stop func()
}

// Open returns a reader of the request's journal. A bounded request reads only what is stored, and does not start the feed.
func Open(ctx context.Context, request sources.Request, options Options, feed Feed) (sources.Reader, error) {
	if !request.Streaming {
		return nil, fault.Invalid(fault.Position{}, "", "%s has no end", options.Name).WithHint("read it with STREAM(...)")
	}
	all := shared.Of[active](ctx)
	if fed := all.find(request.Journal); fed != nil {
		if fed.feed != feed {
			return nil, fault.Invalid(fault.Position{}, "", "the query reads two different tables as %s", options.Name).
				WithHint("read one of them twice, or tell them apart by name")
		}
		return all.join(fed, request), nil
	}
	in, err := recoverInbox(ctx, request, options)
	if err != nil {
		return nil, err
	}
	go in.store(ctx)
	fed := &fedInbox{Inbox: in, feed: feed, stop: func() {}}
	if !request.Bounded {
		if fed.stop, err = feed.Start(ctx, in, request); err != nil {
			in.close()
			return nil, err
		}
	}
	return all.join(fed, request), nil
}

func (all *active) find(journal sources.Journal) *fedInbox {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byJournal[journal]
}

func (all *active) join(fed *fedInbox, request sources.Request) *reader {
	r := newReader(fed.Inbox, request)
	r.leave = func() { all.leave(fed, r) }
	fed.mu.Lock()
	fed.readers = append(fed.readers, r)
	fed.mu.Unlock()

	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byJournal == nil {
		all.byJournal = map[sources.Journal]*fedInbox{}
	}
	all.byJournal[request.Journal] = fed
	return r
}

func (all *active) leave(fed *fedInbox, r *reader) {
	fed.mu.Lock()
	fed.readers = slices.DeleteFunc(fed.readers, func(other *reader) bool { return other == r })
	left := len(fed.readers)
	fed.mu.Unlock()
	if left > 0 {
		return
	}
	fed.close()
	fed.stop()
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byJournal, r.request.Journal)
}
