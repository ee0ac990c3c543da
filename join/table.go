package join

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/gather"
)

// A Table is the static side of a join, indexed by key. Workers share it.
type Table struct {
	columns []arrow.Array
	keys    *dense.KeyTable
	// The rows of key id are rows[starts[id]:starts[id+1]], in their order in the table.
	starts, rows []int32
}

// isUnique reports whether no key has more than one row.
func (t *Table) isUnique() bool { return len(t.rows) == t.keys.Len() }

// NewTable indexes rows, whose columns must be on the Go heap and not dictionary-encoded. The first len(nullSafe) columns are
// the key, and nullSafe says for each whether NULL equals NULL. The remaining columns are the table's data.
func NewTable(rows arrowexec.Batch, nullSafe []bool) *Table {
	a, keys := column.Heap(), arrowexec.Batch{Columns: rows.Columns[:len(nullSafe)], Rows: rows.Rows}
	var types []arrow.DataType
	for _, key := range keys.Columns {
		types = append(types, key.DataType())
	}
	t := &Table{columns: rows.Columns[len(nullSafe):], keys: dense.NewKeyTable(types)}
	indexed := matchable(a, keys.Columns, nullSafe, rows.Rows)
	ids, _ := t.keys.Insert(a, gather.Selected(a, keys, indexed).Columns, len(indexed))
	t.starts, t.rows = make([]int32, t.keys.Span()+1), make([]int32, len(ids))
	for _, id := range ids {
		t.starts[id+1]++
	}
	for id := range t.keys.Span() {
		t.starts[id+1] += t.starts[id]
	}
	next := slices.Clone(t.starts)
	for i, id := range ids {
		t.rows[next[id]] = indexed[i]
		next[id]++
	}
	return t
}

// take gathers rows of a column; a negative row gives NULL. Strings are not
// copied: the table's column serves as their dictionary.
func (t *Table) take(a *kernels.Arena, c int, rows []int32) arrow.Array {
	col := t.columns[c]
	if column.LayoutOf(col.DataType()) != column.LayoutBytes || col.NullN() > 0 || col.Len() == 0 {
		return kernels.TakeOrNull(a, col, rows)
	}
	codes, encoded := column.NewDict(a, col.Data(), len(rows), nil)
	var negative int32
	for _, row := range rows {
		negative |= row
	}
	if negative >= 0 {
		copy(codes, rows)
		return encoded
	}
	valid := column.AllValid(a, len(rows))
	for i, row := range rows {
		codes[i] = max(row, 0)
		if row < 0 {
			valid.SetNull(i)
		}
	}
	return column.Mask(a, encoded, valid)
}
