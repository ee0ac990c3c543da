package session

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/sources"
)

// A memorySink keeps the rows that it is given, as Spark's memory sink does. They can be read back by name.
type memorySink interface {
	// Rows returns the rows so far, on garbage-collected memory. It has no columns before any query has started.
	Rows() arrow.RecordBatch
}

// A memorySource reads the rows that a memory sink holds when a query starts.
type memorySource struct {
	sink     memorySink
	declared []types.Field
}

// publishMemoryTable makes the rows of a named query into a memory sink readable under that name, as a temporary view.
func (q QuerySpec) publishMemoryTable() {
	sink, ok := q.Target.Sink.(memorySink)
	if !ok || q.Name == "" {
		return
	}
	at, frame := sql.At(q.Position), q.Frame
	frame.Query = &sql.Source{At: at, Source: &memorySource{sink: sink}}
	if err := frame.CreateTempView(sql.Ident{At: at, Name: q.Name}); err != nil {
		frame.session.warn(fault.Invalid(q.Position, "", "the query's rows cannot be read under its name: %w", err))
	}
}

// Describe implements sources.Source.
func (m *memorySource) Describe(context.Context) (sources.Description, error) {
	schema := types.Struct(m.declared...).Schema()
	if m.declared == nil {
		schema = m.sink.Rows().Schema()
	}
	if schema.NumFields() == 0 {
		return sources.Description{}, fault.Invalid(fault.Position{}, "UNABLE_TO_INFER_SCHEMA", "no query has written the memory table yet").
			WithHint("declare its columns, or insert into it first")
	}
	return sources.Description{Name: "memory", Schema: schema}, nil
}

// Open implements sources.Source.
func (m *memorySource) Open(_ context.Context, request sources.Request) (sources.Reader, error) {
	if request.Streaming {
		return nil, fault.Invalid(fault.Position{}, "", "a memory table cannot be read as a stream").WithHint("leave STREAM out")
	}
	rows := m.sink.Rows()
	if rows.NumRows() == 0 {
		return commandResult{}, nil
	}
	if !rows.Schema().Equal(request.Schema) {
		return nil, fault.Failed("", "the columns of the memory table have changed since the query was planned").WithHint("run it again")
	}
	var fields []arrow.Field
	for _, i := range request.Columns {
		fields = append(fields, request.Schema.Field(i))
	}
	return commandResult{column.Record(column.Heap(), arrow.NewSchema(fields, nil), column.BatchOf(rows).Pick(request.Columns))}, nil
}
