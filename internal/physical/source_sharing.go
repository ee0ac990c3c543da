package physical

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/base/parallel"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sources"
)

// streamFor returns the source that feeds a scan, which is that of an earlier output if possible.
//
// Outputs wait for each other at a source that they share. Two outputs that read two streams in opposite orders
// would deadlock if they shared both, so a program shares only sources that come after its last one in readOrder.
func (p *Program) streamFor(scan *plan.Scan) *Source {
	r, next := p.runtime, 0
	if len(p.Streams) > 0 {
		next = slices.Index(r.readOrder, p.Streams[len(p.Streams)-1]) + 1
	}
	var s *Source
	if at := slices.IndexFunc(r.readOrder[next:], func(s *Source) bool { return s.canFeed(scan, p.bindings.Request) }); at >= 0 {
		s = r.readOrder[next+at]
	} else {
		s = NewSource(scan, p.bindings.Request)
		s.Name = names.Unique(scan.Description.Name, func(name string) bool {
			return slices.ContainsFunc(r.Streams, func(other *Source) bool { return other.Name == name })
		})
		r.Streams = append(r.Streams, s)
		r.readOrder = slices.Insert(r.readOrder, next, s)
	}
	s.uses = append(s.uses, scan)
	r.meters[scan] = r.Meter(s.Scan)
	p.Streams = append(p.Streams, s)
	return s
}

func (s *Source) canFeed(scan *plan.Scan, request sources.Request) bool {
	ours, theirs := s.Scan.Description, scan.Description
	return ours.Name == theirs.Name && ours.Schema.Equal(theirs.Schema) && reflect.DeepEqual(s.Scan.Source, scan.Source) &&
		s.template.TimeZone.String() == request.TimeZone.String() && s.template.TimeParserPolicy == request.TimeParserPolicy
}

// streamsBelow returns the sources that feed a logical node.
func (p *Program) streamsBelow(n plan.Node) (streams []*Source) {
	for scan := range plan.Scans(n) {
		if at := slices.IndexFunc(p.Streams, func(s *Source) bool { return slices.Contains(s.uses, scan) }); at >= 0 {
			streams = append(streams, p.Streams[at])
		}
	}
	return streams
}

// feed returns the flow of one of a stream's uses.
func (s *Source) feed(use *plan.Scan, m *Meter) flow {
	read := func(ctx context.Context, lanes []lane) error { return s.read(ctx, lanes, m) }
	return func(ctx context.Context, lanes []lane) error {
		if len(s.uses) == 1 && !s.allColumns {
			return read(ctx, lanes)
		}
		columns := s.columnsFor(use)
		picking := mapped(lanes, func(next lane) lane {
			return next.withEmit(func(b arrowexec.Batch) error { return next.emit(b.Pick(columns)) })
		})
		return s.barrier.await(ctx, picking, len(s.uses), read)
	}
}

// A barrier runs one flow into the lanes of several goroutines, once they have all arrived.
type barrier struct {
	mu sync.Mutex
	// waiting is nil unless some goroutines have arrived and others have not.
	waiting *barrierRound
}

// A barrierRound is one use of a barrier.
type barrierRound struct {
	lanes [][]lane
	done  chan struct{}
	// err is set before done is closed.
	err error
}

// await returns when the flow has ended. The last of the expected goroutines to arrive runs it.
func (b *barrier) await(ctx context.Context, lanes []lane, expected int, in flow) error {
	round, isLast := b.arrive(lanes, expected)
	if isLast {
		defer close(round.done)
		round.err = parallel.Guard(func() error { return in(ctx, fanOut(round.lanes...)) })
		return round.err
	}
	select {
	case <-round.done:
	case <-ctx.Done():
		b.cancel(round, context.Cause(ctx))
		<-round.done // Once the flow has begun, it uses the lanes until it ends.
	}
	return round.err
}

func (b *barrier) arrive(lanes []lane, expected int) (round *barrierRound, isLast bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = &barrierRound{done: make(chan struct{})}
	}
	round = b.waiting
	round.lanes = append(round.lanes, lanes)
	if len(round.lanes) == expected {
		b.waiting = nil
	}
	return round, b.waiting == nil
}

// cancel ends a round whose flow has not begun.
func (b *barrier) cancel(round *barrierRound, cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == round {
		b.waiting = nil
		round.err = cause
		close(round.done)
	}
}
