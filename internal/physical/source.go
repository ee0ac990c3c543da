package physical

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sources"
)

// Retry repeats a call of a connector after transient errors, for about a second.
func Retry(ctx context.Context, call func() error) error {
	return objstore.Policy{Attempts: 5}.Do(ctx, call)
}

// A Source is one reading of a stream or a table. The scans of several outputs may share a stream's.
type Source struct {
	// Scan is the first logical node that reads it.
	Scan *plan.Scan
	// Name tells it from the query's other sources in the checkpoint.
	Name string
	// Reader is nil until Open.
	Reader sources.Reader
	// Version is the one at which a changing table was last read.
	Version sources.Offset
	// AfterSplit are called by each worker that has read a split, before it takes the next.
	AfterSplit []func(worker, split int)

	template sources.Request
	// uses are the logical nodes that a stream feeds, one in each output that shares it.
	uses    []*plan.Scan
	barrier barrier
	// allColumns makes it read every column, and not only those that the query uses.
	allColumns bool
	// rereading means that a probe is reading the splits again, whose malformed records have already been counted.
	rereading atomic.Bool

	// The current micro-batch lies between from and to, and consists of splits. The counts are those of that micro-batch.
	from, to                    sources.Offset
	splits                      []sources.Split
	splitsRead, rows, malformed atomic.Int64
}

// NewSource returns a source that is not yet open. The template has the fields of its request that do not depend on the scan.
func NewSource(scan *plan.Scan, template sources.Request) *Source {
	return &Source{Scan: scan, template: template}
}

// Request returns the request to open the source with, for the caller to add to.
func (s *Source) Request() sources.Request {
	request := s.template
	request.Streaming = s.Scan.Streaming
	request.Schema = s.Scan.Description.Schema
	request.Columns = s.fields()
	request.Malformed = func(cause error) {
		if !s.rereading.Load() {
			s.malformed.Add(1)
			s.template.Malformed(cause)
		}
	}
	return request
}

// Open sets Reader.
func (s *Source) Open(ctx context.Context, request sources.Request) (err error) {
	s.Reader, err = s.Scan.Source.Open(ctx, request)
	return fault.At(s.Scan.Position, err)
}

// Follow opens a table that changes, unless it is open.
func (s *Source) Follow(ctx context.Context) error {
	if s.Reader != nil {
		return nil
	}
	request := s.Request()
	request.Followed = true
	return Retry(ctx, func() error { return s.Open(ctx, request) })
}

// LatestVersion returns the offset that stands for a changing table as it is now.
func (s *Source) LatestVersion(ctx context.Context) (version sources.Offset, err error) {
	if err := s.Follow(ctx); err != nil {
		return version, err
	}
	err = Retry(ctx, func() (err error) {
		version, err = s.Reader.Next(ctx, s.Version)
		return err
	})
	return version, err
}

// Cut makes the rows between two offsets the current micro-batch.
func (s *Source) Cut(ctx context.Context, from, to sources.Offset) error {
	s.from, s.to = from, to
	s.splitsRead.Store(0)
	s.rows.Store(0)
	s.malformed.Store(0)
	return s.listSplits(ctx)
}

func (s *Source) listSplits(ctx context.Context) (err error) {
	s.splits = nil
	if !SamePosition(s.from, s.to) || !s.Scan.Streaming {
		s.splits, err = s.Reader.Splits(ctx, s.from, s.to)
	}
	return err
}

// SamePosition reports whether no rows lie between two offsets.
func SamePosition(a, b sources.Offset) bool { return string(a.Position) == string(b.Position) }

// Splits returns the number of splits in the current micro-batch.
func (s *Source) Splits() int { return len(s.splits) }

// SplitsRead returns how many of those have been read. Any goroutine may call it.
func (s *Source) SplitsRead() int64 { return s.splitsRead.Load() }

// Counts returns the rows that the current micro-batch has read, and the malformed records among them.
func (s *Source) Counts() (rows, malformed int64) { return s.rows.Load(), s.malformed.Load() }

// read pushes the current micro-batch into the lanes.
func (s *Source) read(ctx context.Context, lanes []lane, m *Meter) error {
	return readSplits(ctx, lanes, len(s.splits), func(ctx context.Context, worker, split int, emit arrowexec.Emit) error {
		timer := m.NewTimer(emit)
		timer.Start()
		defer timer.Stop()
		defer s.endSplit(worker, split)
		return s.splits[split](ctx, func(record arrow.RecordBatch) error {
			if record.NumRows() == 0 || ctx.Err() != nil {
				return context.Cause(ctx)
			}
			s.rows.Add(record.NumRows())
			m.AddRows(record.NumRows())
			return timer.emit(column.BatchOf(record))
		})
	})
}

func (s *Source) endSplit(worker, split int) {
	s.splitsRead.Add(1)
	for _, notify := range s.AfterSplit {
		notify(worker, split)
	}
}

// withWholeTable opens a table, cuts all its rows as one micro-batch, calls use, and closes the table.
func (s *Source) withWholeTable(ctx context.Context, use func() error) (err error) {
	if err := s.Open(ctx, s.Request()); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Reader.Close()) }()
	end, err := s.Reader.Next(ctx, sources.Offset{})
	if err != nil {
		return err
	}
	if err := s.Cut(ctx, sources.Offset{}, end); err != nil {
		return err
	}
	return use()
}

// fields returns the indexes of the source's fields that any use needs, in ascending order.
func (s *Source) fields() []int {
	fields := slices.Clone(s.Scan.Fields)
	for _, use := range s.uses {
		fields = append(fields, use.Fields...)
	}
	if s.allColumns {
		for field := range s.Scan.Description.Schema.NumFields() {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// columnsFor returns the indexes, in the source's batches, of the columns that one use needs.
func (s *Source) columnsFor(use *plan.Scan) []int {
	fields := s.fields()
	return mapped(use.Fields, func(field int) int { return slices.Index(fields, field) })
}

// rowType returns the columns of the source's batches as a struct.
func (s *Source) rowType() *types.Type {
	all := slices.Concat(s.Scan.Description.Schema.Fields(), s.Scan.Description.Hidden)
	return types.Struct(mapped(s.fields(), func(field int) types.Field {
		return types.Field{Name: all[field].Name, Type: types.Of(all[field].Type)}
	})...)
}
