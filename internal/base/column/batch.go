package column

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// A Batch is an Arrow record batch without its schema, which is fixed when a
// query is planned. That lets a string or binary column be dictionary-encoded
// in one batch and plain in the next.
type Batch struct {
	Columns []arrow.Array
	Rows    int
}

// BatchOf borrows the columns of a record batch.
func BatchOf(record arrow.RecordBatch) Batch {
	return Batch{Columns: record.Columns(), Rows: int(record.NumRows())}
}

// Retain keeps the columns alive until Release.
func (b Batch) Retain() {
	for _, col := range b.Columns {
		col.Retain()
	}
}

// Release undoes one Retain.
func (b Batch) Release() {
	for _, col := range b.Columns {
		col.Release()
	}
}

// Record returns b as a record batch in the arena. It has the given schema, except that dictionary-encoded columns have
// dictionary types.
func Record(a *Arena, schema *arrow.Schema, b Batch) arrow.RecordBatch {
	var fields []arrow.Field
	for i, col := range b.Columns {
		if col.DataType().ID() == arrow.DICTIONARY {
			if fields == nil {
				fields = schema.Fields()
			}
			fields[i].Type = col.DataType()
		}
	}
	if fields != nil {
		schema = arrow.NewSchema(fields, nil)
	}
	return Own(a, array.NewRecordBatch(schema, b.Columns, int64(b.Rows)))
}

// Pick returns the given columns of b.
func (b Batch) Pick(columns []int) Batch {
	out := Batch{Columns: make([]arrow.Array, len(columns)), Rows: b.Rows}
	for i, c := range columns {
		out.Columns[i] = b.Columns[c]
	}
	return out
}

// With returns a copy of b with more columns appended.
func (b Batch) With(columns ...arrow.Array) Batch {
	return Batch{Columns: slices.Concat(b.Columns, columns), Rows: b.Rows}
}

// Slice returns the rows of b in the range [from, to), without copying them.
func (b Batch) Slice(a *Arena, from, to int) Batch {
	out := Batch{Columns: make([]arrow.Array, len(b.Columns)), Rows: to - from}
	for i, col := range b.Columns {
		out.Columns[i] = Slice(a, col, from, to)
	}
	return out
}

// DefaultBatchRows is small enough that a few columns fit in the L2 cache; see `go run ./bench -batch-rows`.
const DefaultBatchRows = 8192
