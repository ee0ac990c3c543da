package arrowstream

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
)

// Batches runs df and yields its rows as they are computed. Each batch is lent
// until the next: call Retain to keep it. A stream runs in append mode, without
// a checkpoint, until the loop breaks or ctx ends. An error is the last thing yielded.
func (df DataFrame) Batches(ctx context.Context) iter.Seq2[arrow.RecordBatch, error] {
	return df.batches(ctx, dsl.Caller().Pos(), func(*arrow.Schema) error { return nil })
}

func (df DataFrame) batches(ctx context.Context, at fault.Position, accept func(*arrow.Schema) error) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		sink := lender{accept: accept, lent: make(chan arrow.RecordBatch), returned: make(chan struct{}, 1)}
		query, err := Writer{frame: df, target: stream.Target{Sink: sink}, at: at}.Start(ctx)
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
		defer func() { // the loop's body may have broken off, or panicked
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

// A lender is a sink that hands each batch to another goroutine, and waits to have it back.
type lender struct {
	sinks.Direct
	accept   func(*arrow.Schema) error
	lent     chan arrow.RecordBatch
	returned chan struct{}
}

func (l lender) Describe(_ context.Context, schema *arrow.Schema) (sinks.Description, error) {
	return sinks.Description{Name: "iterator"}, l.accept(schema)
}

func (l lender) Open(context.Context, sinks.Request) (sinks.Writer, error) { return l, nil }
func (l lender) Begin(context.Context, int64) (sinks.Batch, error)         { return l, nil }
func (lender) Stage(context.Context) (json.RawMessage, error)              { return nil, nil }

func (l lender) Write(ctx context.Context, _ int, rows arrow.RecordBatch) error {
	select {
	case l.lent <- rows:
		<-l.returned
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
	if streaming, err := (Writer{frame: df}).IsStreaming(ctx); err != nil || streaming {
		return nil, cmp.Or(err, error(fault.Invalid(dsl.Caller().Pos(), "", "a stream has no end to collect up to").WithHint("use Rows, or WriteStream")))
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
