package memory

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/sources"
)

// Rows is a source of Go values. A struct is a row with a column for each field,
// and any other value is a row with one column named value.
type Rows[T any] struct {
	source *Source
	shape  *typed.Shape
	err    error
}

// Of returns a source that holds the given rows, if any. If T has no SQL type, a query of the source returns that error.
func Of[T any](rows ...T) *Rows[T] {
	r := &Rows[T]{}
	r.shape, r.err = typed.For[T]()
	if r.err == nil {
		r.source = New(r.shape.Row().SQL.Schema())
	}
	if len(rows) > 0 {
		r.err = r.Add(rows...)
	}
	return r
}

// Add copies rows into the source. They all land in one micro-batch.
func (r *Rows[T]) Add(rows ...T) (err error) {
	defer fault.Recover(&err)
	if r.err != nil {
		return r.err
	}
	a := column.Heap()
	return r.source.Add(column.Record(a, r.source.schema, r.shape.EncodeRows(a, typed.Each(rows))))
}

// Describe gives T's columns.
func (r *Rows[T]) Describe(ctx context.Context) (sources.Description, error) {
	if r.err != nil {
		return sources.Description{}, r.err
	}
	return r.source.Describe(ctx)
}

// Open starts one query's reading.
func (r *Rows[T]) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	return r.source.Open(ctx, request)
}
