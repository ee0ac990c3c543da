// Package memtable is Spark's memory sink: it keeps a query's output for tests and small results.
package memtable

import (
	"context"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/foreach"
)

// A Sink holds all the rows that a query has output or, in complete mode, only those of the latest micro-batch. A batch
// that is replayed replaces its first attempt. The zero value is an empty sink. Use it by pointer, from any goroutine.
type Sink struct {
	mu      sync.Mutex
	schema  *arrow.Schema
	queryID string
	batches []batch
	// isTable is set for a table of SQL, which keeps the rows of earlier queries. settled counts their batches.
	isTable bool
	settled int
}

// Connector lets SQL say USING memory. Such a table lasts for the session, can be read too, and gains the rows of each INSERT.
func Connector() sinks.Connector {
	return sinks.Connector{Name: "memory", New: func() sinks.Sink { return &Sink{isTable: true} }}
}

type batch struct {
	id   int64
	rows arrow.RecordBatch
}

// Describe accepts any rows.
func (s *Sink) Describe(context.Context, *arrow.Schema) (sinks.Description, error) {
	return sinks.Description{Name: "memory"}, nil
}

// Open starts a run. The sink is emptied unless the same query, with the same schema, wrote to it last.
func (s *Sink) Open(ctx context.Context, request sinks.Request) (sinks.Writer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isAnotherQuery := request.QueryID != s.queryID || !request.Schema.Equal(s.schema)
	switch {
	case !s.isTable && isAnotherQuery:
		s.batches = nil
	case s.isTable && s.schema != nil && !request.Schema.Equal(s.schema):
		return nil, fault.Invalid(fault.Position{}, "", "the memory table has rows with other columns than this query's").
			WithHint("declare the table's columns, or use another table")
	case s.isTable && (isAnotherQuery || !request.Streaming):
		s.settled = len(s.batches)
	}
	s.schema, s.queryID = request.Schema, request.QueryID
	return foreach.Batch(func(_ context.Context, id int64, rows arrow.RecordBatch) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if request.Mode == sinks.Complete {
			s.batches, s.settled = nil, 0
		}
		for n := len(s.batches); n > s.settled && s.batches[n-1].id >= id; n-- {
			s.batches = s.batches[:n-1]
		}
		s.batches = append(s.batches, batch{id, rows})
		return nil
	}).Open(ctx, request)
}

// Rows returns a copy of the rows so far, in order, on garbage-collected
// memory. Before any query has started, it has no columns.
func (s *Sink) Rows() arrow.RecordBatch {
	s.mu.Lock()
	defer s.mu.Unlock()
	schema := s.schema
	if schema == nil {
		schema = arrow.NewSchema(nil, nil)
	}
	buffer := column.NewBuffer(schema)
	for _, b := range s.batches {
		buffer.Append(column.BatchOf(b.rows))
	}
	all := buffer.Finish()
	return array.NewRecordBatch(schema, all.Columns, int64(all.Rows))
}
