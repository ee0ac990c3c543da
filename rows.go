package arrowstream

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/sinks"
)

// Batches runs df and yields its rows as they are computed. Each batch is valid
// only until the next: call Retain to keep it. A stream runs in append mode, without
// a checkpoint, until the loop breaks or ctx ends. An error is the last thing yielded.
func (df DataFrame) Batches(ctx context.Context) iter.Seq2[arrow.RecordBatch, error] {
	return df.batches(ctx, dsl.Caller().Pos(), func(*arrow.Schema) error { return nil })
}

// batches is Batches, with a function that may refuse the schema before the query starts.
func (df DataFrame) batches(ctx context.Context, at Position, accept func(*arrow.Schema) error) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		sink := iteratorSink{accept: accept, lent: make(chan arrow.RecordBatch), returned: make(chan struct{}, 1)}
		query, err := df.writer(sink, at).Start(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		ended := make(chan error, 1)
		go func() {
			defer close(ended)
			defer close(sink.lent)
			ended <- query.Await(context.WithoutCancel(ctx))
		}()
		defer func() { // The caller's loop may have ended early, or panicked.
			cancel()
			close(sink.returned)
			<-ended
		}()
		for rows := range sink.lent {
			if !yield(rows, nil) {
				return
			}
			sink.returned <- struct{}{}
		}
		if err := <-ended; err != nil {
			yield(nil, err)
		}
	}
}

// An iteratorSink lends each batch to the goroutine of the caller's loop, and waits until that has finished with it.
type iteratorSink struct {
	sinks.Direct
	accept   func(*arrow.Schema) error
	lent     chan arrow.RecordBatch
	returned chan struct{}
}

func (s iteratorSink) Describe(_ context.Context, schema *arrow.Schema) (sinks.Description, error) {
	return sinks.Description{Name: "iterator"}, s.accept(schema)
}

func (s iteratorSink) Open(context.Context, sinks.Request) (sinks.Writer, error) { return s, nil }
func (s iteratorSink) Begin(context.Context, int64) (sinks.Batch, error)         { return s, nil }
func (iteratorSink) Stage(context.Context) (json.RawMessage, error)              { return nil, nil }

func (s iteratorSink) Write(ctx context.Context, _ int, rows arrow.RecordBatch) error {
	select {
	case s.lent <- rows:
		<-s.returned
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// Rows is Batches, with each row as a Go value.
//
// A struct takes each exported field from the column of its name, in any letter case, or of
// the name in its `sql:"name"` tag; the tag "-" skips a field. Any other type takes the only
// column. NULL needs a pointer, slice or map. docs/library.md lists the types.
func Rows[T any](ctx context.Context, df DataFrame) iter.Seq2[T, error] {
	at := dsl.Caller().Pos()
	return func(yield func(T, error) bool) {
		var read typed.Reader[T]
		var zero T
		for rows, err := range df.batches(ctx, at, func(schema *arrow.Schema) (err error) {
			read, err = typed.NewReader[T](schema)
			return err
		}) {
			var values []T
			if err == nil {
				values, err = read(rows)
				err = fault.At(at, err)
			}
			if err != nil {
				yield(zero, err)
				return
			}
			for _, value := range values {
				if !yield(value, nil) {
					return
				}
			}
		}
	}
}

// Collect returns all the Rows of a DataFrame that reads no stream.
func Collect[T any](ctx context.Context, df DataFrame) (all []T, err error) {
	streaming, err := df.WriteStream(nil).IsStreaming(ctx)
	if err != nil {
		return nil, err
	}
	if streaming {
		return nil, fault.Invalid(dsl.Caller().Pos(), "", "a stream has no end to collect up to").WithHint("use Rows, or WriteStream")
	}
	for row, err := range Rows[T](ctx, df) {
		if err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, nil
}

// Count returns the number of rows of a DataFrame that reads no stream.
func (df DataFrame) Count(ctx context.Context) (int64, error) {
	counts, err := Collect[int64](ctx, df.GroupBy().Count())
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}
