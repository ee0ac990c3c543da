package physical

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/sources"
)

// A probe finds the rows of a source that fail an expression. It reads the current micro-batch again,
// through its own copies of the operators that follow one scan, as far as those keep no state.
type probe struct {
	program *Program
	scan    *Scan
	// source feeds the scan. It is nil for a table that is opened only while it is read.
	source      *Source
	evaluations []evaluation
}

// A failure is a row of a source that has failed an expression.
type failure struct {
	cause error
	// row counts from the start of its split.
	row           int64
	place, values string
}

// reread calls read with the probe's source, whose splits are ready to be read again.
func (pr *probe) reread(ctx context.Context, read func(*Source) error) error {
	s := pr.source
	if s == nil {
		s = pr.scan.newTable(pr.program)
		s.allColumns = true
		s.rereading.Store(true)
		return s.withWholeTable(ctx, func() error { return read(s) })
	}
	s.rereading.Store(true)
	defer s.rereading.Store(false)
	if err := Retry(ctx, func() error { return s.listSplits(ctx) }); err != nil {
		return err
	}
	return read(s)
}

// errFound ends the search for a first failure.
var errFound = errors.New("the row was found")

// firstFailure returns the first row that fails, in source order. If the source cannot be read again, none is found.
func (pr *probe) firstFailure(ctx context.Context) (first failure, found bool) {
	_ = pr.reread(ctx, func(s *Source) error {
		search := pr.newSearch(s, showRow)
		search.onlyFirst = true
		for split := range s.splits {
			failures, err := search.inSplit(ctx, split)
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

// A rowPrinter prints the only row of a batch.
type rowPrinter func(env arrowexec.Env, row arrowexec.Batch, rowType *types.Type, zone *time.Location) string

// A search is one goroutine's use of a probe.
type search struct {
	source *Source
	env    arrowexec.Env
	// columns are those of the source's batches that the scan takes.
	columns []int
	show    func(row arrowexec.Batch) string
	// tryBatch pushes a batch through the probe's operators, and returns the first error.
	// TryRow does the same for one row, but adds each error to causes and goes on.
	tryBatch, tryRow arrowexec.Emit
	causes           []error
	onlyFirst        bool
}

func (pr *probe) newSearch(source *Source, printRow rowPrinter) *search {
	env, rowType := pr.program.runtime.Env, source.rowType()
	s := &search{source: source, env: env, columns: source.columnsFor(pr.scan.Logical), tryBatch: discard, tryRow: discard}
	s.show = func(row arrowexec.Batch) string { return printRow(env, row, rowType, pr.program.timeZone()) }
	collect := func(_ arrowexec.Batch, cause error) error {
		s.causes = append(s.causes, cause)
		return nil
	}
	for _, e := range slices.Backward(pr.evaluations) {
		s.tryBatch = pushInto(e.create(), s.tryBatch)
		s.tryRow = pushInto(newCatcher(env, e.create(), e.failsMidway, collect), s.tryRow)
	}
	return s
}

// inSplit returns the failures in one split, with their places. A row is listed once for each time that it fails.
func (s *search) inSplit(ctx context.Context, split int) (failures []failure, err error) {
	var first int64
	err = s.source.splits[split](ctx, func(record arrow.RecordBatch) error {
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

// bisect adds the failures in a batch, whose first row has the given number in its split.
func (s *search) bisect(b arrowexec.Batch, first int64, failures *[]failure) error {
	if b.Rows == 1 {
		s.causes = nil
		err := s.tryRow(b.Pick(s.columns))
		for _, cause := range s.causes {
			*failures = append(*failures, failure{cause: cause, row: first, values: s.show(b)})
		}
		if s.onlyFirst && s.causes != nil {
			return errFound
		}
		return err
	}
	err := s.tryBatch(b.Pick(s.columns))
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

// locate sets the places of some failures, such as a file and line. If the source cannot tell, the place is the source's name.
func (s *search) locate(ctx context.Context, split int, failures []failure) error {
	var rows []int64
	for i, f := range failures {
		failures[i].place = s.source.Scan.Description.Name
		rows = append(rows, f.row)
	}
	locator, ok := s.source.Reader.(sources.Locator)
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
