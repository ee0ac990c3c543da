package partition

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

// A Layout says which of a table's columns name its folders, and which are stored in its files.
type Layout struct {
	// Keys and Stored are structs of those columns.
	Keys, Stored *types.Type
	keys, stored []int
}

// NewLayout partitions a table by the named columns, of which there may be none.
func NewLayout(table *types.Type, by []string) (Layout, error) {
	l := Layout{Keys: types.Struct(), Stored: types.Struct()}
	refuse := func(condition, hint, format string, args ...any) (Layout, error) {
		return l, options.Blame("partitionBy", fault.Invalid(fault.Position{}, condition, format, args...).WithHint("%s", hint))
	}
	names := table.Names()
	for _, name := range by {
		i := table.Index(name)
		switch {
		case i < 0:
			return refuse("PARTITION_COLUMN_NOT_FOUND_IN_SCHEMA", fault.Suggest(name, names), "there is no column %q to partition by", name)
		case slices.Contains(l.keys, i):
			return refuse("COLUMN_ALREADY_EXISTS", "name it once", "the table is partitioned by %q twice", name)
		}
		if t := table.Fields[i].Type; t.Kind == types.KindNull || t.Kind == types.KindBinary || t.Kind >= types.KindYearMonth {
			return refuse("INVALID_PARTITION_COLUMN_DATA_TYPE", "partition by a string, a number, a boolean, a date or a timestamp",
				"a folder cannot be named for %q, of type %s", name, t)
		}
		l.keys, l.Keys.Fields = append(l.keys, i), append(l.Keys.Fields, table.Fields[i])
	}
	for i, f := range table.Fields {
		if !slices.Contains(l.keys, i) {
			l.stored, l.Stored.Fields = append(l.stored, i), append(l.Stored.Fields, f)
		}
	}
	if l.keys != nil && l.stored == nil {
		return refuse("ALL_PARTITION_COLUMNS_NOT_ALLOWED", "leave one for the files",
			"the table is partitioned by all of its columns: %s", strings.Join(names, ", "))
	}
	return l, nil
}

// A Splitter divides rows among partitions, which it numbers from 0 in order of first appearance. One goroutine uses it.
type Splitter struct {
	layout Layout
	keys   *dense.KeyTable
}

// NewSplitter returns a splitter that has seen no partition yet.
func (l Layout) NewSplitter() *Splitter {
	s := &Splitter{layout: l}
	var keys []arrow.DataType
	for _, f := range l.Keys.Fields {
		keys = append(keys, f.Type.Arrow())
	}
	if keys != nil {
		s.keys = dense.NewKeyTable(keys)
	}
	return s
}

// Key returns a partition's values, each in an array of one row.
func (s *Splitter) Key(a *column.Arena, partition int32) []arrow.Array {
	if s.keys == nil {
		return nil
	}
	return s.keys.Keys(a, []int32{partition})
}

// Split calls take for each partition in a batch, and lends it the stored columns of that partition's rows, in their original order.
func (s *Splitter) Split(a *column.Arena, rows column.Batch, take func(partition int32, rows column.Batch) error) error {
	stored := rows.Pick(s.layout.stored)
	if s.keys == nil {
		return take(0, stored)
	}
	ids, _ := s.keys.Insert(a, rows.Pick(s.layout.keys).Columns, rows.Rows)
	ends := column.Scratch[int32](a, s.keys.Span()+1)
	clear(ends)
	for _, id := range ids {
		ends[id+1]++
	}
	if int(ends[ids[0]+1]) == rows.Rows {
		return take(ids[0], stored)
	}
	for id := range s.keys.Span() {
		ends[id+1] += ends[id]
	}
	// This is a counting sort. Placing the rows advances each entry of ends from its partition's start to its end.
	order := column.Scratch[int32](a, rows.Rows)
	for row, id := range ids {
		order[ends[id]] = int32(row)
		ends[id]++
	}
	start := int32(0)
	for id, end := range ends[:len(ends)-1] {
		if end == start {
			continue
		}
		mark, part := a.Mark(), column.Batch{Rows: int(end - start)}
		for _, col := range stored.Columns {
			part.Columns = append(part.Columns, kernels.Take(a, col, order[start:end]))
		}
		if err := take(int32(id), part); err != nil {
			return err
		}
		a.Rewind(mark)
		start = end
	}
	return nil
}
