package foreach

import (
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/sinks"
)

// Row is Spark's foreach. It is called for each row, by one goroutine at a time, as
// the row is computed. T takes the columns as it does for arrowstream.Rows. After
// a crash it may be given rows again. An error or panic fails the query.
type Row[T any] func(ctx context.Context, row T) error

// Describe checks that T can hold the rows.
func (f Row[T]) Describe(_ context.Context, schema *arrow.Schema) (sinks.Description, error) {
	if f == nil {
		return sinks.Description{}, fault.Invalid(fault.Position{}, "", "the function for foreach.Row is nil")
	}
	_, err := typed.NewReader[T](schema)
	return sinks.Description{Name: "foreach"}, err
}

// Open starts a run.
func (f Row[T]) Open(_ context.Context, request sinks.Request) (sinks.Writer, error) {
	read, err := typed.NewReader[T](request.Schema)
	return rowWriter[T]{deliver: f, read: read}, err
}

type rowWriter[T any] struct {
	sinks.Direct
	deliver Row[T]
	read    typed.Reader[T]
}

func (w rowWriter[T]) Begin(context.Context, int64) (sinks.Batch, error) { return w, nil }
func (rowWriter[T]) Stage(context.Context) (json.RawMessage, error)      { return nil, nil }

func (w rowWriter[T]) Write(ctx context.Context, _ int, rows arrow.RecordBatch) (err error) {
	defer fault.RecoverUser(&err, "foreach")
	values, err := w.read(rows)
	for i := 0; err == nil && i < len(values); i++ {
		err = w.deliver(ctx, values[i])
	}
	return err
}

// Rows is Batch, with the rows as Go values.
type Rows[T any] func(ctx context.Context, batchID int64, rows []T) error

// Describe checks that T can hold the rows.
func (f Rows[T]) Describe(_ context.Context, schema *arrow.Schema) (sinks.Description, error) {
	if f == nil {
		return sinks.Description{}, fault.Invalid(fault.Position{}, "", "the function for foreach.Rows is nil")
	}
	_, err := typed.NewReader[T](schema)
	return sinks.Description{Name: "foreachBatch"}, err
}

// Open starts a run.
func (f Rows[T]) Open(ctx context.Context, request sinks.Request) (sinks.Writer, error) {
	read, err := typed.NewReader[T](request.Schema)
	if err != nil {
		return nil, err
	}
	return Batch(func(ctx context.Context, batchID int64, rows arrow.RecordBatch) error {
		values, err := read(rows)
		if err != nil {
			return err
		}
		return f(ctx, batchID, values)
	}).Open(ctx, request)
}
