// Package foreach has the sinks that pass each row or micro-batch to a Go function.
// They deliver at least once: after a crash, the function may see the same rows again.
package foreach

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sinks"
)

// Batch is Spark's foreachBatch. It is called once for each micro-batch, even an empty
// one. The rows are in garbage-collected memory, so the function may keep them.
//
// It is called before the batch is committed, so after a crash it may be given
// the same id and rows again. An error or panic fails the query.
type Batch func(ctx context.Context, batchID int64, rows arrow.RecordBatch) error

// Describe accepts any rows.
func (f Batch) Describe(context.Context, *arrow.Schema) (sinks.Description, error) {
	if f == nil {
		return sinks.Description{}, errors.New("the function for foreach.Batch is nil")
	}
	return sinks.Description{Name: "foreachBatch"}, nil
}

// Open starts a run.
func (f Batch) Open(_ context.Context, request sinks.Request) (sinks.Writer, error) {
	return &writer{deliver: f, schema: request.Schema}, nil
}

type writer struct {
	sinks.Direct
	deliver Batch
	schema  *arrow.Schema
	batchID int64
	rows    *column.Buffer
}

func (w *writer) Begin(_ context.Context, batchID int64) (sinks.Batch, error) {
	w.batchID, w.rows = batchID, column.NewBuffer(w.schema)
	return w, nil
}

func (w *writer) Write(_ context.Context, _ int, rows arrow.RecordBatch) error {
	w.rows.Append(column.BatchOf(rows))
	return nil
}

func (w *writer) Stage(ctx context.Context) (_ json.RawMessage, err error) {
	defer fault.RecoverUser(&err, "foreachBatch")
	all := w.rows.Finish()
	w.rows = nil
	return nil, w.deliver(ctx, w.batchID, array.NewRecordBatch(w.schema, all.Columns, int64(all.Rows)))
}
