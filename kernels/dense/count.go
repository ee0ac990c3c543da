package dense

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// NewCount returns count: the rows in which no argument is NULL. With no arguments it is count(*).
func NewCount() Accumulator { return &count{} }

// NewCountIf returns count_if: the rows in which the boolean argument is true.
func NewCountIf() Accumulator { return &count{trues: true} }

type count struct {
	counts []int64
	trues  bool
}

func (c *count) Grow(n int)        { c.counts = column.Grow(c.counts, n) }
func (c *count) Reset(ids []int32) { scatter(c.counts, ids, 0) }
func (c *count) Bytes() int64      { return column.SizeOf(c.counts) }

func (c *count) Update(a *kernels.Arena, ids []int32, args []arrow.Array) error {
	counted, counts := column.Bitmap(column.ValidInAll(a, args...)), c.counts
	if c.trues {
		counted = column.Trues(a, args[0])
	}
	if counted == nil {
		for _, id := range ids {
			counts[id]++
		}
		return nil
	}
	for _, row := range kernels.SelectBits(a, counted, len(ids)) {
		counts[ids[row]]++
	}
	return nil
}

func (c *count) Merge(_ *kernels.Arena, ids []int32, state []arrow.Array) error {
	addTo(c.counts, ids, column.Values[int64](state[0]))
	return nil
}

func (c *count) State(a *kernels.Arena, ids []int32) []arrow.Array {
	return []arrow.Array{fixedOf(a, arrow.PrimitiveTypes.Int64, c.counts, ids, nil)}
}

func (c *count) Result(a *kernels.Arena, ids []int32) (arrow.Array, error) {
	return c.State(a, ids)[0], nil
}

func addTo[T int64 | float64](totals []T, ids []int32, values []T) {
	values = values[:len(ids)]
	for i, id := range ids {
		totals[id] += values[i]
	}
}

// withoutNulls drops the rows in which arr is NULL, so that the loop that follows need not check for them.
func withoutNulls(a *kernels.Arena, ids []int32, arr arrow.Array) ([]int32, arrow.Array) {
	valid := column.Valid(arr)
	if valid == nil {
		return ids, arr
	}
	rows := kernels.SelectBits(a, valid, len(ids))
	return vector.Pick(a, ids, rows), kernels.Take(a, arr, rows)
}
