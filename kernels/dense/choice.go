package dense

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// NewExtremeBy returns min_by for Less and max_by for Greater: the first argument of the row in which the second is smallest
// or largest. In a tie, the last row wins.
func NewExtremeBy(value, order arrow.DataType, wins kernels.Comparison) Accumulator {
	return newChoice(wins|kernels.Equal, true, value, order)
}

// NewFirst returns the first argument in the first row where the second, of type marker, is not NULL.
func NewFirst(value, marker arrow.DataType) Accumulator { return newChoice(0, false, value, marker) }

// NewLast is like NewFirst, for the last such row.
func NewLast(value, marker arrow.DataType) Accumulator {
	return newChoice(kernels.Less|kernels.Equal|kernels.Greater, false, value, marker)
}

// A choice keeps the arguments of one chosen row for each group. The first argument is the result. The last is the row's rank,
// and a row whose rank is NULL is ignored.
type choice struct {
	// wins is how a new row's rank must compare with that of the stored row to replace it.
	wins   kernels.Comparison
	ranked bool
	types  []arrow.DataType
	held   []cells
	// best holds, during an update, each group's best row so far plus one. Zero means none.
	best []int32
}

func newChoice(wins kernels.Comparison, ranked bool, types ...arrow.DataType) *choice {
	c := &choice{wins: wins, ranked: ranked, types: types}
	for _, dt := range types {
		c.held = append(c.held, newCells(dt))
	}
	return c
}

func (c *choice) Grow(n int) {
	c.best = column.Grow(c.best, n)
	for _, held := range c.held {
		held.grow(n)
	}
}

func (c *choice) Reset(ids []int32) {
	for _, held := range c.held {
		held.unset(ids)
	}
}

func (c *choice) Bytes() int64 {
	total := column.SizeOf(c.best)
	for _, held := range c.held {
		total += held.bytes()
	}
	return total
}

// Update first finds each group's best row within the batch, so that at most one row is copied for each group.
func (c *choice) Update(a *kernels.Arena, ids []int32, args []arrow.Array) error {
	last := len(args) - 1
	ranks, valid := args[last], column.Valid(args[last])
	beats := c.comparator(ranks, ranks)
	groups := column.Scratch[int32](a, len(ids))[:0]
	for row, id := range ids {
		switch best := c.best[id]; {
		case valid.Null(row):
		case best == 0:
			groups = append(groups, id)
			fallthrough
		case beats(row, int(best-1)):
			c.best[id] = int32(row + 1)
		}
	}
	currents := c.read(a, last, groups)
	beats, holds := c.comparator(ranks, currents), column.Valid(currents)
	winners := column.Scratch[int32](a, len(groups))[:0]
	for i, id := range groups {
		if row := c.best[id] - 1; holds.Null(i) || beats(int(row), i) {
			winners = append(winners, row)
		}
		c.best[id] = 0
	}
	for i, held := range c.held {
		held.set(column.Flatten(a, kernels.Take(a, args[i], winners)), vector.Sequence(a, 0, len(winners)), vector.Pick(a, ids, winners))
	}
	return nil
}

// comparator returns a function that reports whether a candidate row replaces the current one.
func (c *choice) comparator(candidates, currents arrow.Array) func(candidate, current int) bool {
	if !c.ranked {
		return func(int, int) bool { return c.wins != 0 }
	}
	order := vector.ValueComparator(candidates, currents)
	// Less, Equal and Greater are successive bits.
	return func(candidate, current int) bool {
		return c.wins&(kernels.Less<<uint(order(candidate, current)+1)) != 0
	}
}

func (c *choice) read(a *kernels.Arena, part int, ids []int32) arrow.Array {
	return column.Unflatten(a, c.held[part].get(a, ids), c.types[part])
}

func (c *choice) Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error {
	return c.Update(a, ids, state)
}

func (c *choice) State(a *kernels.Arena, ids []int32) []arrow.Array {
	state := make([]arrow.Array, len(c.held))
	for i := range state {
		state[i] = c.read(a, i, ids)
	}
	return state
}

func (c *choice) Result(a *kernels.Arena, ids []int32) (arrow.Array, error) {
	return c.read(a, 0, ids), nil
}
