package fn

import (
	"cmp"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
)

// A WindowSpec says which rows a window function sees from each row. It is
// immutable, and the zero value is all rows. For spans of event time, see Window.
type WindowSpec struct {
	partition, order []Column
	frame            []Bound
	byRange          bool
}

// PartitionBy returns a window of the rows whose keys equal the current row's. Without keys it has all rows.
func PartitionBy(keys ...Column) WindowSpec { return WindowSpec{partition: slices.Clone(keys)} }

// OrderBy sorts each partition. Unless a frame is given, the frame then ends at the last row that ties with the current row.
func (w WindowSpec) OrderBy(keys ...Column) WindowSpec {
	w.order = slices.Clone(keys)
	return w
}

// RowsBetween sets a frame whose bounds count rows.
func (w WindowSpec) RowsBetween(start, end Bound) WindowSpec {
	w.frame, w.byRange = []Bound{start, end}, false
	return w
}

// RangeBetween sets a frame whose bounds are distances along the sort key: numbers, or durations for a time.
func (w WindowSpec) RangeBetween(start, end Bound) WindowSpec {
	w.frame, w.byRange = []Bound{start, end}, true
	return w
}

// A Bound is one inclusive end of a frame. The zero value is CurrentRow.
type Bound struct {
	bound sql.FrameBound
	err   error
}

// CurrentRow is the row itself or, in a range, the rows that tie with it.
func CurrentRow() Bound { return Bound{} }

// Unbounded is the partition's first row as a start, and its last as an end.
func Unbounded() Bound { return Bound{bound: sql.FrameBound{Unbounded: true}} }

// Preceding is a constant distance before the current row.
func Preceding(distance any) Bound {
	b := Following(distance)
	b.bound.Preceding = true
	return b
}

// Following is a constant distance after the current row.
func Following(distance any) Bound {
	exprs, err := dsl.Exprs(Lit(distance))
	return Bound{sql.FrameBound{Offset: exprs[0]}, err}
}

// Over computes an aggregate or a window function for each row, over its window. It cannot be used on a stream.
func (c Column) Over(w WindowSpec) Column {
	at := dsl.Caller()
	exprs, err := dsl.Exprs(slices.Concat([]Column{c}, w.partition, w.order)...)
	call, ok := exprs[0].(*sql.Call)
	if err == nil && !ok {
		err = fault.Invalid(at.Pos(), "UNSUPPORTED_EXPR_FOR_WINDOW", "Over needs an aggregate or a window function").
			WithHint("call As or Cast after Over")
	}
	window := &sql.Window{At: at, Partition: exprs[1 : 1+len(w.partition)]}
	for _, column := range w.order {
		key, _ := dsl.SortKey(dsl.Column(column)) // Exprs has reported any error.
		window.Order = append(window.Order, key)
	}
	if w.frame != nil {
		window.Frame = &sql.Frame{Range: w.byRange, Start: w.frame[0].bound, End: w.frame[1].bound}
		err = cmp.Or(err, w.frame[0].err, w.frame[1].err)
	}
	return Column(dsl.Wrap(&sql.Over{At: at, Call: call, Window: window}, err))
}

// RowNumber is the row's position in its partition, from 1.
func RowNumber() Column { return builtIn("row_number") }

// Rank is one more than the number of rows that sort before the current row.
func Rank() Column { return builtIn("rank") }

// DenseRank is like Rank, but leaves no gaps after ties.
func DenseRank() Column { return builtIn("dense_rank") }

// Lag is the value the given number of rows earlier in the partition, or NULL.
func Lag(value Column, rows int) Column { return builtIn("lag", value, rows) }

// Lead is the value the given number of rows later in the partition, or NULL.
func Lead(value Column, rows int) Column { return builtIn("lead", value, rows) }
