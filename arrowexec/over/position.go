package over

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
)

// ranking makes a function of a row's number, its partition and its peers.
func ranking[T int32 | float64](dt arrow.DataType, rank func(row int32, partition, peers Span) T) Function {
	return func(a *kernels.Arena, rows Rows, _ []arrow.Array) (arrow.Array, error) {
		ranks, out := column.NewFixed[T](a, dt, len(rows.Peers), nil)
		for row, peers := range rows.Peers {
			ranks[row] = rank(int32(row), rows.Partitions[row], peers)
		}
		return out, nil
	}
}

// The ranking functions that take no argument.
var (
	RowNumber   = ranking(arrow.PrimitiveTypes.Int32, func(row int32, p, _ Span) int32 { return row - p.Start + 1 })
	Rank        = ranking(arrow.PrimitiveTypes.Int32, func(_ int32, p, peers Span) int32 { return peers.Start - p.Start + 1 })
	PercentRank = ranking(arrow.PrimitiveTypes.Float64, func(_ int32, p, peers Span) float64 {
		return float64(peers.Start-p.Start) / float64(max(p.size()-1, 1))
	})
	CumeDist = ranking(arrow.PrimitiveTypes.Float64, func(_ int32, p, peers Span) float64 {
		return float64(peers.End-p.Start) / float64(p.size())
	})
)

// DenseRank counts the runs of peers up to a row's own.
func DenseRank(a *kernels.Arena, rows Rows, _ []arrow.Array) (arrow.Array, error) {
	ranks, out := column.NewFixed[int32](a, arrow.PrimitiveTypes.Int32, len(rows.Peers), nil)
	for row, peers := range rows.Peers {
		ranks[row] = 1
		if peers.Start > rows.Partitions[row].Start {
			ranks[row] += ranks[peers.Start-1]
		}
	}
	return out, nil
}

// Ntile divides a partition into buckets of equal size. If rows are left over, the first buckets get one more each.
func Ntile(buckets int32) Function {
	return ranking(arrow.PrimitiveTypes.Int32, func(row int32, p, _ Span) int32 {
		at, small, larger := row-p.Start, p.size()/buckets, p.size()%buckets
		if at < larger*(small+1) {
			return at/(small+1) + 1
		}
		return (at-larger)/small + 1
	})
}

// counted lists the rows that an offset counts, and says how many of them lie before each row and before the end.
func counted(values arrow.Array, ignoreNulls bool) (rows []int32, before []int64) {
	valid := column.Valid(values)
	rows, before = make([]int32, 0, values.Len()), make([]int64, values.Len()+1)
	for row := range values.Len() {
		if !ignoreNulls || !valid.Null(row) {
			rows = append(rows, int32(row))
		}
		before[row+1] = int64(len(rows))
	}
	return rows, before
}

// Shift is lead for a positive offset, and lag for a negative one. It gives the first argument
// of the row at that offset, or the row's own third argument if the partition has no such row.
func Shift(offset int64, ignoreNulls bool) Function {
	return func(a *kernels.Arena, rows Rows, args []arrow.Array) (arrow.Array, error) {
		candidates, before := counted(args[0], ignoreNulls && offset != 0)
		picks := column.Scratch[int32](a, args[0].Len())
		for row, p := range rows.Partitions {
			at := before[row] + offset
			if offset > 0 {
				at = before[row+1] + offset - 1
			}
			picks[row] = int32(len(picks) + row)
			if before[p.Start] <= at && at < before[p.End] {
				picks[row] = candidates[at]
			}
		}
		return kernels.Take(a, kernels.Concat(a, args[0].DataType(), args[0], args[2]), picks), nil
	}
}

// Nth gives the argument in the nth row of the frame, counted from 1.
func Nth(n int64, ignoreNulls bool) Function {
	return func(a *kernels.Arena, rows Rows, args []arrow.Array) (arrow.Array, error) {
		candidates, before := counted(args[0], ignoreNulls)
		picks := column.Scratch[int32](a, args[0].Len())
		for row, frame := range rows.Frames {
			picks[row] = -1
			if at := before[frame.Start] + n - 1; at < before[frame.End] {
				picks[row] = candidates[at]
			}
		}
		return kernels.TakeOrNull(a, args[0], picks), nil
	}
}
