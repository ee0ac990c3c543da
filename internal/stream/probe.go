package stream

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sources"
)

// A probe finds the rows of a source that fail an expression. It reads the current micro-batch again,
// through its own copies of the steps that follow one use of the source, as far as those keep no state.
type probe struct {
	program *program
	use     *plan.Scan
	// stream is the scan that feeds the use, or nil if that reads a table.
	stream *scan
	steps  []step
}

// A failure is a source's row that has failed an expression.
type failure struct {
	cause error
	// row counts from the start of its split.
	row           int64
	place, values string
}

// reread lends the scan that has the probe's rows to read, with its splits ready to run again.
func (pr *probe) reread(ctx context.Context, read func(*scan) error) (err error) {
	s := pr.stream
	if s == nil {
		s = pr.program.changingScan(pr.use)
	}
	if s == nil {
		s = &scan{node: pr.use, owner: pr.program, allColumns: true}
		if err := s.open(ctx, sources.Request{}); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.reader.Close()) }()
		if s.to, err = s.reader.Next(ctx, sources.Offset{}); err != nil {
			return err
		}
	}
	s.rereading.Store(true)
	defer s.rereading.Store(false)
	if err := retry(ctx, func() error { return s.split(ctx) }); err != nil {
		return err
	}
	return read(s)
}

// errFound ends the search for a first failure.
var errFound = errors.New("the row was found")

// firstFailure returns the first row that fails, in source order. If the source cannot be read again, none is found.
func (pr *probe) firstFailure(ctx context.Context) (first failure, found bool) {
	_ = pr.reread(ctx, func(s *scan) error {
		search := pr.newSearch(s, showRow)
		search.onlyFirst = true
		for split := range s.splits {
			failures, err := search.in(ctx, split)
			if len(failures) > 0 {
				first, found = failures[0], true
			}
			if found || err != nil {
				return err
			}
		}
		return nil
	})
	return first, found
}

// A search is one goroutine's use of a probe.
type search struct {
	scan *scan
	env  arrowexec.Env
	// row has the scan's columns, of which picks are those that the steps take.
	row   *types.Type
	picks []int
	show  func(arrowexec.Batch) string
	// plain fails with the first error, and catching adds each to causes and goes on.
	plain, catching arrowexec.Emit
	causes          []error
	onlyFirst       bool
}

func (pr *probe) newSearch(s *scan, printRow rowPrinter) *search {
	p := pr.program
	found := &search{scan: s, env: p.env, row: s.rowType(), picks: s.picks(pr.use), plain: discard, catching: discard}
	found.show = func(b arrowexec.Batch) string { return printRow(p.env, b, found.row, p.settings.TimeZone) }
	collect := func(_ arrowexec.Batch, cause error) error {
		found.causes = append(found.causes, cause)
		return nil
	}
	for _, s := range slices.Backward(pr.steps) {
		found.plain = pushInto(s.create(), found.plain)
		found.catching = pushInto(newCatcher(p.env, s.create(), s.failsMidway, collect), found.catching)
	}
	return found
}

func pushInto(op arrowexec.Operator, next arrowexec.Emit) arrowexec.Emit {
	return func(b arrowexec.Batch) error { return op.Push(b, next) }
}

// in returns the failures in one split, with their places. A row is there once for each time that it fails.
func (s *search) in(ctx context.Context, split int) (failures []failure, err error) {
	var first int64
	err = s.scan.splits[split](ctx, func(record arrow.RecordBatch) error {
		if record.NumRows() == 0 || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		defer func() { first += record.NumRows() }()
		return s.bisect(column.BatchOf(record), first, &failures)
	})
	if err != nil && !errors.Is(err, errFound) {
		return nil, err
	}
	return failures, s.locate(ctx, split, failures)
}

// bisect adds the failures in a batch, whose first row has the given number.
func (s *search) bisect(b arrowexec.Batch, first int64, failures *[]failure) error {
	if b.Rows == 1 {
		s.causes = nil
		err := s.catching(b.Pick(s.picks))
		for _, cause := range s.causes {
			*failures = append(*failures, failure{cause: cause, row: first, values: s.show(b)})
		}
		if s.onlyFirst && s.causes != nil {
			return errFound
		}
		return err
	}
	err := s.plain(b.Pick(s.picks))
	if err == nil || !isRowError(err) {
		return err
	}
	a, half := s.env.NewArena(), b.Rows/2
	defer a.Reset()
	if err := s.bisect(b.Slice(a, 0, half), first, failures); err != nil {
		return err
	}
	return s.bisect(b.Slice(a, half, b.Rows), first+int64(half), failures)
}

// locate gives failures their places. That of a source which cannot tell is its name.
func (s *search) locate(ctx context.Context, split int, failures []failure) error {
	var rows []int64
	for i, f := range failures {
		failures[i].place, rows = s.scan.node.Description.Name, append(rows, f.row)
	}
	locator, ok := s.scan.reader.(sources.Locator)
	if !ok || rows == nil {
		return nil
	}
	rows = slices.Compact(rows)
	places, err := locator.Locate(ctx, split, rows)
	for i, f := range failures {
		if at, _ := slices.BinarySearch(rows, f.row); at < len(places) {
			failures[i].place = places[at]
		}
	}
	return err
}
