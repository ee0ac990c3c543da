package arrowstream

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/session"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/noop"
)

// ForeachBatch returns the writer that calls a function for each micro-batch, even an empty one, as Spark's foreachBatch does.
// The rows are computed once and held in memory, so the function may use its DataFrame any number of times.
//
// That DataFrame belongs to a copy of the session, which is made for each call. A view that the
// function creates is therefore its own, and is to be used through batch.Session().
//
// After a crash, the function may be given the same id and rows again. To write them to a Delta table exactly
// once, give its sink the id as TxnVersion. An error or panic fails the query.
func (df DataFrame) ForeachBatch(process func(ctx context.Context, batchID int64, batch DataFrame) error) Writer {
	at := dsl.Caller().Pos()
	if process == nil {
		df = df.withError(fault.Invalid(at, "", "the function for ForeachBatch is nil"))
	}
	return df.writer(foreach.Batch(func(ctx context.Context, batchID int64, rows arrow.RecordBatch) error {
		own := &Session{inner: df.session.inner.Fork(), streams: df.session.streams}
		return process(ctx, batchID, own.Read(session.MicroBatch{Rows: rows}))
	}), at)
}

// Session returns the session that df was made from, or nil if a mistake has left it without one.
func (df DataFrame) Session() *Session { return df.session }

// Exec executes a script that reads no stream, such as a MERGE, and returns when it has ended. It discards the statements' results.
func (s *Session) Exec(ctx context.Context, script string) error {
	queries, err := s.inner.Script("", script, noop.Sink{})
	if err != nil {
		return err
	}
	for _, query := range queries {
		streaming, err := query.IsStreaming(ctx)
		if err != nil {
			return err
		}
		if streaming {
			return fault.Invalid(query.Position, "", "Exec would never return for a stream").WithHint("use Script or Pipeline")
		}
		if _, err := query.RunBatch(ctx); err != nil {
			return err
		}
	}
	return nil
}
