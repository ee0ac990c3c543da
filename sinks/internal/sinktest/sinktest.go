// Package sinktest drives sinks in unit tests, without the engine.
package sinktest

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/sinks"
)

// Rows makes a record batch with the fields of a struct type, from a JSON list for each column.
func Rows(t testing.TB, row *types.Type, columns ...string) arrow.RecordBatch {
	t.Helper()
	var batch column.Batch
	for i, list := range columns {
		values := columntest.Parse(t, row.Fields[i].Type.Arrow(), list)
		batch.Columns = append(batch.Columns, values)
		batch.Rows = values.Len()
	}
	return column.Record(column.Heap(), row.Schema(), batch)
}

// Deliver writes and stages one micro-batch of a single column, with an Arrow batch for each JSON list.
func Deliver(t testing.TB, w sinks.Writer, row *types.Type, batchID int64, lists ...string) error {
	t.Helper()
	batch, err := w.Begin(t.Context(), batchID)
	if err != nil {
		return err
	}
	for _, list := range lists {
		if err := batch.Write(t.Context(), 0, Rows(t, row, list)); err != nil {
			batch.Abort()
			return err
		}
	}
	_, err = batch.Stage(t.Context())
	return err
}
