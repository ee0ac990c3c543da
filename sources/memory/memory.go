// Package memory is a source fed from Go with Arrow record batches, like Spark's MemoryStream.
package memory

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

// A Source keeps every batch that it is given, so that any number of queries
// can read it, and be restarted, while the process lives. Any goroutine may use it.
type Source struct {
	schema *arrow.Schema

	mu      sync.Mutex
	batches []arrow.RecordBatch
	readers []*reader
}

// New returns an empty source. Its columns must be of the Arrow types that
// stand for SQL's, which docs/sql.md lists.
func New(schema *arrow.Schema) *Source { return &Source{schema: schema} }

// Add appends rows, all of which land in one micro-batch. It retains them until
// Release. A string or binary column may be a dictionary with int32 indices.
func (s *Source) Add(rows ...arrow.RecordBatch) error {
	want, err := types.FromSchema(s.schema)
	if err != nil {
		return err
	}
	for _, batch := range rows {
		got, err := types.FromSchema(batch.Schema())
		if err != nil {
			return err
		}
		if !got.Equal(want) {
			return fault.Failed("", "the rows are %s, but the source holds %s", got, want).WithHint("build them with the schema given to memory.New")
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, batch := range rows {
		batch.Retain()
		s.batches = append(s.batches, batch)
	}
	for _, r := range s.readers {
		r.arrivals.Notify()
	}
	return nil
}

// Release empties the source. No query may be reading it.
func (s *Source) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, batch := range s.batches {
		batch.Release()
	}
	s.batches = nil
}

// Describe checks the schema.
func (s *Source) Describe(context.Context) (sources.Description, error) {
	if s == nil || s.schema == nil {
		return sources.Description{}, fault.Invalid(fault.Position{}, "", "the memory source has no schema").WithHint("make it with memory.New")
	}
	row, err := types.FromSchema(s.schema)
	if err != nil {
		return sources.Description{}, err
	}
	return sources.Description{Name: "memory", Schema: row.Schema()}, nil
}

// Open starts one query's reading.
func (s *Source) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	description, err := s.Describe(ctx)
	if err != nil {
		return nil, err
	}
	var fields []arrow.Field
	for _, c := range request.Columns {
		fields = append(fields, description.Schema.Field(c))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &reader{source: s, request: request, schema: arrow.NewSchema(fields, nil), opened: len(s.batches), arrivals: arrival.NewSignal()}
	s.readers = append(s.readers, r)
	return r, nil
}

// A reader's offsets count the source's batches.
type reader struct {
	source   *Source
	request  sources.Request
	schema   *arrow.Schema
	opened   int
	arrivals arrival.Signal
}

func (r *reader) Arrivals() <-chan struct{} { return r.arrivals }

// held returns the source's batches before an offset, and all its batches.
func (r *reader) held(offset sources.Offset) (before, all []arrow.RecordBatch, err error) {
	r.source.mu.Lock()
	defer r.source.mu.Unlock()
	all = r.source.batches
	if offset.Position == nil {
		return nil, all, nil
	}
	count, err := strconv.Atoi(string(offset.Position))
	if err != nil || count < 0 || count > len(all) {
		return nil, nil, fault.Failed("", "the checkpoint is at batch %s of a memory source that has %d", offset.Position, len(all)).
			WithHint("resume with the same memory.Source, or use a new checkpoint")
	}
	return all[:count], all, nil
}

func (r *reader) Next(_ context.Context, from sources.Offset) (sources.Offset, error) {
	before, all, err := r.held(from)
	end := len(all)
	if r.request.Bounded {
		end = min(end, r.opened)
	}
	if err != nil || end <= len(before) {
		return from, err
	}
	return sources.Offset{Position: fmt.Append(nil, end)}, nil
}

func (r *reader) Splits(_ context.Context, from, to sources.Offset) ([]sources.Split, error) {
	before, _, err := r.held(from)
	if err != nil {
		return nil, err
	}
	through, _, err := r.held(to)
	if err != nil {
		return nil, err
	}
	var splits []sources.Split
	splitRows := 16 * r.request.BatchRows
	for _, batch := range through[len(before):] {
		rows := column.BatchOf(batch).Pick(r.request.Columns)
		for first := 0; first < rows.Rows; first += splitRows {
			splits = append(splits, func(_ context.Context, emit func(arrow.RecordBatch) error) error {
				return r.read(rows, first, min(first+splitRows, rows.Rows), emit)
			})
		}
	}
	return splits, nil
}

func (r *reader) read(rows column.Batch, from, to int, emit func(arrow.RecordBatch) error) error {
	a := column.NewArena(r.request.Allocator)
	defer a.Reset()
	for ; from < to; from += r.request.BatchRows {
		part := rows.Slice(a, from, min(from+r.request.BatchRows, to))
		for i, col := range part.Columns {
			part.Columns[i] = conform(a, col, r.schema.Field(i).Type)
		}
		if err := emit(column.Record(a, r.schema, part)); err != nil {
			return err
		}
		a.Reset()
	}
	return nil
}

// conform returns a column in exactly the form that the engine expects, copying only if it must.
func conform(a *column.Arena, col arrow.Array, dt arrow.DataType) arrow.Array {
	if dict, ok := col.(*array.Dictionary); ok && dict.Dictionary().NullN() > 0 {
		return kernels.Decode(a, col)
	}
	if _, nested := dt.(arrow.NestedType); nested {
		return kernels.Concat(a, dt, col) // The same values may come with other field names and nullability.
	}
	return col
}

func (r *reader) Report(end sources.Offset) sources.Status {
	through, all, _ := r.held(end) // An invalid offset gives an empty backlog.
	backlog := &progress.Backlog{Waiting: len(all) > len(through)}
	for _, batch := range all[len(through):] {
		backlog.Rows += batch.NumRows()
	}
	return sources.Status{Backlog: backlog}
}

func (*reader) Commit(context.Context, sources.Offset) error { return nil }

func (r *reader) Close() error {
	r.source.mu.Lock()
	defer r.source.mu.Unlock()
	r.source.readers = slices.DeleteFunc(r.source.readers, func(other *reader) bool { return other == r })
	return nil
}
