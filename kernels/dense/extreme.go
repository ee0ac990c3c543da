package dense

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// NewExtreme returns min for Less and max for Greater, over values of dt in the order of vector.Comparator.
func NewExtreme(dt arrow.DataType, wins kernels.Comparison) Accumulator {
	switch vector.DomainOf(column.FlatType(dt)) {
	case vector.DomainInt8:
		return newExtreme[int8](dt, wins, math.MinInt8, math.MaxInt8)
	case vector.DomainInt16:
		return newExtreme[int16](dt, wins, math.MinInt16, math.MaxInt16)
	case vector.DomainInt32:
		return newExtreme[int32](dt, wins, math.MinInt32, math.MaxInt32)
	case vector.DomainInt64:
		return newExtreme[int64](dt, wins, math.MinInt64, math.MaxInt64)
	case vector.DomainFloat32:
		return newExtreme(dt, wins, float32(math.Inf(-1)), float32(math.NaN()))
	case vector.DomainFloat64:
		return newExtreme(dt, wins, math.Inf(-1), math.NaN())
	}
	return newChoice(wins, true, dt)
}

type extreme[T vector.Integer | vector.Float] struct {
	dt    arrow.DataType
	isMax bool
	// identity is the value of an empty group. Any value replaces it, so updates need no branch for the first.
	identity T
	values   []T
	seen     []bool
}

func newExtreme[T vector.Integer | vector.Float](dt arrow.DataType, wins kernels.Comparison, lowest, highest T) *extreme[T] {
	if wins == kernels.Greater {
		return &extreme[T]{dt: dt, isMax: true, identity: lowest}
	}
	return &extreme[T]{dt: dt, identity: highest}
}

func (e *extreme[T]) Grow(n int) {
	old := len(e.values)
	e.values, e.seen = column.Grow(e.values, n), column.Grow(e.seen, n)
	vector.Fill(e.values[old:], e.identity)
}

func (e *extreme[T]) Reset(ids []int32) {
	scatter(e.values, ids, e.identity)
	scatter(e.seen, ids, false)
}

func (e *extreme[T]) Bytes() int64 { return column.SizeOf(e.values) + column.SizeOf(e.seen) }

func (e *extreme[T]) Update(a *kernels.Arena, ids []int32, args []arrow.Array) error {
	ids, arg := withoutNulls(a, ids, column.Flatten(a, args[0]))
	given, held := column.Values[T](arg)[:len(ids)], e.values
	scatter(e.seen, ids, true)
	if e.isMax {
		for i, id := range ids {
			held[id] = max(held[id], given[i]) // NaN wins, as in Spark
		}
		return nil
	}
	for i, id := range ids {
		lowest := held[id]
		if v := given[i]; v < lowest || vector.IsNaN(lowest) {
			lowest = v
		}
		held[id] = lowest
	}
	return nil
}

func (e *extreme[T]) Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error {
	return e.Update(a, ids, state)
}

func (e *extreme[T]) State(a *kernels.Arena, ids []int32) []arrow.Array {
	return []arrow.Array{column.Unflatten(a, fixedOf(a, column.FlatType(e.dt), e.values, ids, validityOf(a, e.seen, ids)), e.dt)}
}

func (e *extreme[T]) Result(a *kernels.Arena, ids []int32) (arrow.Array, error) {
	return e.State(a, ids)[0], nil
}
