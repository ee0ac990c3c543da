package over

import (
	"sort"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A Frame is the part of its partition that a row's function sees. Both bounds are included.
type Frame struct{ Start, End Bound }

// A BoundKind says what a bound is measured by.
type BoundKind uint8

// The kinds of bound.
const (
	Unbounded BoundKind = iota
	ByRows              // Offset rows after the row
	ByPeers             // the first or last of the row's peers
	ByValue             // where the column Key reaches the row's value in the column Limit
)

// A Bound is one end of a frame.
type Bound struct {
	Kind       BoundKind
	Offset     int64
	Key, Limit int
}

func (f Frame) spans(in arrowexec.Batch, rows Rows, order []arrowexec.SortKey) []Span {
	starts, ends := f.Start.locate(in, rows, order), f.End.locate(in, rows, order)
	spans := make([]Span, in.Rows)
	for row := range spans {
		spans[row] = Span{starts[row].Start, max(starts[row].Start, ends[row].End)}
	}
	return spans
}

// locate returns, for each row, the rows that lie exactly on its bound. If none does, the span is empty, and starts where they would.
func (b Bound) locate(in arrowexec.Batch, rows Rows, order []arrowexec.SortKey) []Span {
	switch b.Kind {
	case Unbounded:
		return rows.Partitions
	case ByPeers:
		return rows.Peers
	case ByValue:
		return b.search(in, rows, order[0])
	}
	spans := make([]Span, in.Rows)
	for row, p := range rows.Partitions {
		within := func(at int64) int32 { return int32(min(max(at, int64(p.Start)), int64(p.End))) }
		spans[row] = Span{within(int64(row) + b.Offset), within(int64(row) + b.Offset + 1)}
	}
	return spans
}

// search is locate for a bound by value, which it finds by binary search.
func (b Bound) search(in arrowexec.Batch, rows Rows, order arrowexec.SortKey) []Span {
	keys, limits := in.Columns[b.Key], in.Columns[b.Limit]
	ascending, hasKey, hasLimit := vector.Comparator(keys, limits), column.Valid(keys), column.Valid(limits)
	compare := func(other, row int) int {
		reversed := order.Descending
		if hasKey.Null(other) || hasLimit.Null(row) {
			reversed = !order.NullsFirst
		}
		if reversed {
			return -ascending(other, row)
		}
		return ascending(other, row)
	}
	spans := make([]Span, in.Rows)
	for row, p := range rows.Partitions {
		first := func(least int) int32 {
			return p.Start + int32(sort.Search(int(p.size()), func(i int) bool { return compare(int(p.Start)+i, row) >= least }))
		}
		spans[row] = Span{first(0), first(1)}
	}
	return spans
}
