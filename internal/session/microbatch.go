package session

import (
	"context"
	"encoding/json"
	"maps"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sources"
)

// Fork returns a session that starts with the catalog, settings and variables of s. What either changes afterwards, the other does not see.
func (s *Session) Fork() *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	fork := *s
	fork.mu, fork.variables = new(sync.Mutex), maps.Clone(s.variables)
	return &fork
}

// A MicroBatch is a source of the rows that a stream has computed, which are in garbage-collected memory.
type MicroBatch struct{ Rows arrow.RecordBatch }

// Describe implements sources.Source.
func (b MicroBatch) Describe(context.Context) (sources.Description, error) {
	return sources.Description{Name: "microBatch", Schema: b.Rows.Schema()}, nil
}

// Open implements sources.Source.
func (b MicroBatch) Open(_ context.Context, request sources.Request) (sources.Reader, error) {
	if request.Streaming {
		return nil, fault.Invalid(fault.Position{}, "", "a micro-batch is a table, and not a stream").WithHint("read it without STREAM")
	}
	var fields []arrow.Field
	for _, c := range request.Columns {
		fields = append(fields, b.Rows.Schema().Field(c))
	}
	return microBatchReader{column.BatchOf(b.Rows).Pick(request.Columns), arrow.NewSchema(fields, nil), request.BatchRows}, nil
}

type microBatchReader struct {
	rows      column.Batch
	schema    *arrow.Schema
	batchRows int
}

func (microBatchReader) Next(context.Context, sources.Offset) (sources.Offset, error) {
	return sources.Offset{Position: json.RawMessage("1")}, nil
}

// Splits returns a split for each Arrow batch, so that all workers share the rows.
func (r microBatchReader) Splits(context.Context, sources.Offset, sources.Offset) (splits []sources.Split, err error) {
	for from := 0; from < r.rows.Rows; from += r.batchRows {
		splits = append(splits, func(_ context.Context, emit func(arrow.RecordBatch) error) error {
			heap := column.Heap()
			return emit(column.Record(heap, r.schema, r.rows.Slice(heap, from, min(from+r.batchRows, r.rows.Rows))))
		})
	}
	return splits, nil
}

func (microBatchReader) Commit(context.Context, sources.Offset) error { return nil }
func (microBatchReader) Close() error                                 { return nil }
