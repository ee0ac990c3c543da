package session

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/rowedit"
	"github.com/arrowstream/arrowstream/sources"
)

// This file has the sources and sinks of the queries that carry out a MERGE, an UPDATE or a DELETE.

// describeWithID describes a table that also has a hidden column with the ID of each row.
// That column has no name, so it hides no other, and errors do not show it.
func describeWithID(name string, columns *types.Type) sources.Description {
	return sources.Description{Name: name, Schema: columns.Schema(), Hidden: []arrow.Field{{Type: types.Long.Arrow()}}}
}

// withoutID returns the requested columns that come before the hidden ID.
func withoutID(request sources.Request, columns *types.Type) []int {
	return slices.DeleteFunc(slices.Clone(request.Columns), func(c int) bool { return c == len(columns.Fields) })
}

// requestedSchema returns the schema of the batches that a request asks for.
func requestedSchema(request sources.Request, columns *types.Type) *arrow.Schema {
	all := append(slices.Clip(columns.Fields), types.Field{Type: types.Long})
	requested := types.Struct()
	for _, c := range request.Columns {
		requested.Fields = append(requested.Fields, all[c])
	}
	return requested.Schema()
}

// A targetSource reads the version of the table that an edit changes.
type targetSource struct {
	edit    rowedit.Edit
	columns *types.Type
	keys    []rowedit.Key
}

func (s *targetSource) Describe(context.Context) (sources.Description, error) {
	return describeWithID("target", s.columns), nil
}

func (s *targetSource) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	scan := rowedit.Scan{Columns: withoutID(request, s.columns), Keys: s.keys, BatchRows: request.BatchRows, Allocator: request.Allocator}
	if request.Wanted != nil {
		scan.Wanted = func(rangeOf func(int) sinks.Range) bool {
			return request.Wanted(func(c int) sources.Range {
				if c == len(s.columns.Fields) {
					return sources.Range{}
				}
				return sources.Range(rangeOf(c))
			})
		}
	}
	splits, err := s.edit.Scan(ctx, scan)
	schema := requestedSchema(request, s.columns)
	var reader splitReader
	for _, split := range splits {
		// The IDs come last, so this drops them if the query has no use for them.
		reader = append(reader, format.Map(split, request.Allocator, schema, func(_ *column.Arena, rows column.Batch) column.Batch {
			return column.Batch{Columns: rows.Columns[:schema.NumFields()], Rows: rows.Rows}
		}))
	}
	return reader, err
}

// A heldSource reads a MERGE's source from memory. The ID of a row is its index.
type heldSource struct {
	columns *types.Type
	rows    column.Batch
}

func (s *heldSource) Describe(context.Context) (sources.Description, error) {
	return describeWithID("source", s.columns), nil
}

func (s *heldSource) Open(_ context.Context, request sources.Request) (sources.Reader, error) {
	schema := requestedSchema(request, s.columns)
	var reader splitReader
	for from := 0; from < s.rows.Rows; from += request.BatchRows {
		reader = append(reader, func(_ context.Context, emit func(arrow.RecordBatch) error) error {
			a := column.NewArena(request.Allocator)
			defer a.Reset()
			rows := s.rows.Slice(a, from, min(from+request.BatchRows, s.rows.Rows))
			ids, idColumn := column.NewFixed[int64](a, types.Long.Arrow(), rows.Rows, nil)
			for i := range ids {
				ids[i] = int64(from + i)
			}
			return emit(column.Record(a, schema, rows.With(idColumn).Pick(request.Columns)))
		})
	}
	return reader, nil
}

// A splitReader reads a table whose splits are known.
type splitReader []sources.Split

func (splitReader) Next(context.Context, sources.Offset) (sources.Offset, error) {
	return sources.Offset{Position: json.RawMessage("1")}, nil
}

func (r splitReader) Splits(context.Context, sources.Offset, sources.Offset) ([]sources.Split, error) {
	return r, nil
}

func (splitReader) Commit(context.Context, sources.Offset) error { return nil }
func (splitReader) Close() error                                 { return nil }

// A callbackSink lends the rows of a batch query to a function. It is its own Writer and Batch.
type callbackSink struct {
	sinks.Direct
	parallel bool
	write    func(lane int, rows arrow.RecordBatch) error
}

func (s callbackSink) Describe(context.Context, *arrow.Schema) (sinks.Description, error) {
	return sinks.Description{Name: "change", Parallel: s.parallel}, nil
}

func (s callbackSink) Open(context.Context, sinks.Request) (sinks.Writer, error) { return s, nil }
func (s callbackSink) Begin(context.Context, int64) (sinks.Batch, error)         { return s, nil }
func (callbackSink) Stage(context.Context) (json.RawMessage, error)              { return nil, nil }

func (s callbackSink) Write(_ context.Context, lane int, rows arrow.RecordBatch) error {
	return s.write(lane, rows)
}

// applier returns the sink that passes the rows of an editQuery to the edit. If found is set, the rows are pairs, which it records.
func (c *changer) applier(actions []sql.Action, found *matches) sinks.Sink {
	schema := c.after.Schema()
	memory := new(column.Pool)
	// The rows to insert have no ID, and pairs have two.
	ids := 1
	if found != nil {
		ids = 2
	} else if actions[0].Kind == sql.InsertRow {
		ids = 0
	}
	return callbackSink{parallel: true, write: func(lane int, record arrow.RecordBatch) error {
		a := column.NewArena(memory)
		defer a.Reset()
		rows := column.BatchOf(record)
		chosen := column.Values[int32](rows.Columns[ids])
		if found != nil {
			if err := found.add(column.Values[int64](rows.Columns[0]), column.Values[int64](rows.Columns[1])); err != nil {
				return err
			}
		}
		values := column.Batch{Columns: rows.Columns[ids+1:], Rows: rows.Rows}
		for kind, reason := range reasons {
			taken := column.Scratch[int32](a, rows.Rows)[:0]
			for row, action := range chosen {
				if action >= 0 && actions[action].Kind == sql.ActionKind(kind) {
					taken = append(taken, int32(row))
				}
			}
			if len(taken) == 0 {
				continue
			}
			if reason != rowedit.Inserted {
				c.edit.Remove(column.Values[int64](kernels.Take(a, rows.Columns[0], taken)), reason)
			}
			if reason == rowedit.Deleted {
				continue
			}
			if err := c.edit.Add(lane, column.Record(a, schema, gather.Selected(a, values, taken)), reason); err != nil {
				return err
			}
		}
		return nil
	}}
}

var reasons = [...]rowedit.Reason{sql.DeleteRow: rowedit.Deleted, sql.UpdateRow: rowedit.Updated, sql.InsertRow: rowedit.Inserted}
