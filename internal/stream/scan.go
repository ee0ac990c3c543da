package stream

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sources"
)

// A scan is one reading of a source.
type scan struct {
	node *plan.Scan
	// owner is the first program to use it, whose settings it takes.
	owner *program
	// name tells a stream from the query's others in the checkpoint, and reading is a digest of how its owner uses it.
	name, reading string
	reader        sources.Reader
	// uses are the nodes that it feeds, one in each output that shares it.
	uses    []*plan.Scan
	meeting meeting
	// version is the one at which a changing table was last read.
	version sources.Offset
	// allColumns has it read every column, and not just those that the query uses.
	allColumns bool
	// rereading means that a probe is reading the splits, whose malformed records have been counted.
	rereading atomic.Bool
	// splits are the current micro-batch, which lies between from and to, and the counts are of it.
	from, to                    sources.Offset
	splits                      []sources.Split
	splitsRead, rows, malformed atomic.Int64
	// afterSplit are called by each worker that has read a split, before it takes the next.
	afterSplit []func(worker, split int)
	// held means that the next micro-batch is to take nothing from it.
	held bool
	// watermarked means that a watermark follows its rows.
	watermarked bool
}

func (p *program) scan(n *plan.Scan) stream {
	pr := &probe{program: p, use: n}
	out := stream{columns: n.Columns, ordered: true, watermark: noWatermark, probes: []*probe{pr}}
	if n.Streaming {
		pr.stream = p.scanFor(n)
		out.flow = pr.stream.feed(n)
	} else {
		s := &scan{node: n, owner: p}
		out.flow = func(ctx context.Context, lanes []lane) error { return p.readTable(ctx, s, lanes) }
	}
	return out
}

// open completes a request and opens the source with it.
func (s *scan) open(ctx context.Context, request sources.Request) (err error) {
	p := s.owner
	request.Streaming, request.Columns = s.node.Streaming, s.fields()
	request.BatchRows, request.Allocator, request.TimeZone = p.env.Rows(), p.env.Allocator, p.settings.TimeZone
	request.Schema, request.Retain, request.Workers = s.node.Description.Schema, p.settings.Retain, p.settings.Workers
	request.Warn = func(cause error) { p.warnings.warn("the input may not be read as it was meant", "cause", cause) }
	request.Notice = func(cause error) { p.warnings.warn("the input is not in the default dialect", "cause", cause) }
	request.Accepted = func(cause error) error {
		refusal, explained := fault.Copy(cause)
		if !explained {
			refusal = fault.Failed("", "%w", cause)
		}
		return refuseUnless(p.settings.Accepted, refusal)
	}
	if condition := p.conditions[s.node]; condition != nil {
		request.Wanted = p.skipper(s.node, condition).wanted
	}
	request.Malformed = func(cause error) {
		if s.rereading.Load() {
			return
		}
		s.malformed.Add(1)
		p.warnings.warn("a record is malformed", "cause", cause)
	}
	s.reader, err = s.node.Source.Open(ctx, request)
	return fault.At(s.node.Position, err)
}

func (p *program) readTable(ctx context.Context, s *scan, lanes []lane) (err error) {
	if held := p.changingScan(s.node); held != nil {
		if err := held.cut(ctx, sources.Offset{}, held.version); err != nil {
			return err
		}
		return held.read(ctx, lanes)
	}
	if err := s.open(ctx, sources.Request{}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.reader.Close()) }()
	end, err := s.reader.Next(ctx, sources.Offset{})
	if err != nil {
		return err
	}
	if err := s.cut(ctx, sources.Offset{}, end); err != nil {
		return err
	}
	return s.read(ctx, lanes)
}

// cut prepares to read the rows between two offsets.
func (s *scan) cut(ctx context.Context, from, to sources.Offset) error {
	s.from, s.to = from, to
	s.splitsRead.Store(0)
	s.rows.Store(0)
	s.malformed.Store(0)
	return s.split(ctx)
}

func (s *scan) split(ctx context.Context) (err error) {
	s.splits = nil
	if !samePlace(s.from, s.to) || !s.node.Streaming {
		s.splits, err = s.reader.Splits(ctx, s.from, s.to)
	}
	return err
}

func samePlace(a, b sources.Offset) bool { return string(a.Position) == string(b.Position) }

// read is the scan's flow: each worker takes the next split until none is left.
func (s *scan) read(ctx context.Context, lanes []lane) error {
	m := meterOf(ctx)
	return dealSplits(ctx, lanes, len(s.splits), func(ctx context.Context, worker, split int, emit arrowexec.Emit) error {
		clock := m.newShift(emit)
		clock.start()
		defer clock.stop()
		defer s.endSplit(worker, split)
		return s.splits[split](ctx, func(record arrow.RecordBatch) error {
			if record.NumRows() == 0 || ctx.Err() != nil {
				return context.Cause(ctx)
			}
			s.rows.Add(record.NumRows())
			m.rows.Add(record.NumRows())
			return clock.emit(column.BatchOf(record))
		})
	})
}

func (s *scan) endSplit(worker, split int) {
	s.splitsRead.Add(1)
	for _, tell := range s.afterSplit {
		tell(worker, split)
	}
}

// dealSplits hands n splits out to the lanes' workers, in order.
func dealSplits(ctx context.Context, lanes []lane, n int, read func(ctx context.Context, worker, split int, emit arrowexec.Emit) error) error {
	var mu sync.Mutex
	taken := 0
	take := func(l lane) (split int, done func()) {
		mu.Lock()
		defer mu.Unlock()
		taken++
		if taken > n {
			return 0, nil
		}
		return taken - 1, l.begin()
	}
	return each(ctx, min(len(lanes), n), func(ctx context.Context, worker int) error {
		for ctx.Err() == nil {
			split, done := take(lanes[worker])
			if done == nil {
				return nil
			}
			if err := func() error { defer done(); return read(ctx, worker, split, lanes[worker].emit) }(); err != nil {
				return err
			}
			// With every core busy, the last batch's commit would wait a whole time slice after each of its syncs.
			runtime.Gosched()
		}
		return context.Cause(ctx)
	})
}
