package column

import "github.com/apache/arrow-go/v18/arrow"

// A Buffer concatenates batches on the Go heap. The zero value takes its column types from the first batch.
type Buffer struct {
	columns []*Builder
	rows    int
}

// NewBuffer returns a buffer that has the schema's columns even if it is given no rows.
func NewBuffer(schema *arrow.Schema) *Buffer {
	b := &Buffer{}
	for _, field := range schema.Fields() {
		b.columns = append(b.columns, NewBuilder(Heap(), field.Type, 0))
	}
	return b
}

// Len returns the number of rows so far.
func (b *Buffer) Len() int { return b.rows }

// Append copies the rows of in.
func (b *Buffer) Append(in Batch) {
	for i, col := range in.Columns {
		if i == len(b.columns) {
			b.columns = append(b.columns, NewBuilder(Heap(), ValueType(col.DataType()), in.Rows))
		}
		b.columns[i].AppendRows(col, 0, in.Rows)
	}
	b.rows += in.Rows
}

// Finish returns all the rows, without dictionary encoding. The buffer must not be used afterwards.
func (b *Buffer) Finish() Batch {
	all := Batch{Rows: b.rows}
	for _, builder := range b.columns {
		all.Columns = append(all.Columns, builder.Finish())
	}
	return all
}
