package dense

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// NewSum returns sum, whose argument and result have type dt: a 64-bit integer or duration, a double, or a decimal. A decimal
// argument may have a lower precision. If checked is set, overflow is an error. Otherwise an integer wraps around and a
// decimal becomes NULL.
func NewSum(dt arrow.DataType, checked bool) Accumulator {
	switch dt := dt.(type) {
	case *arrow.Float64Type:
		return &sum[float64]{dt: dt, add: func(totals []float64, ids []int32, values []float64) error {
			addTo(totals, ids, values)
			return nil
		}}
	case *arrow.Decimal128Type:
		return &decimalSum{sum[vector.Int128]{dt: dt, add: addDecimalsTo}, dt.Precision, checked}
	}
	return &sum[int64]{dt: dt, add: func(totals []int64, ids []int32, values []int64) error {
		if addIntegersTo(totals, ids, values) && checked {
			return sumOverflow()
		}
		return nil
	}}
}

func sumOverflow() error {
	return fault.Failed("ARITHMETIC_OVERFLOW", "the sum overflows its type").
		WithHint("cast the argument to DOUBLE or to a wider DECIMAL")
}

type sum[T any] struct {
	dt     arrow.DataType
	totals []T
	seen   []bool
	add    func(totals []T, ids []int32, values []T) error
}

func (s *sum[T]) Grow(n int)   { s.totals, s.seen = column.Grow(s.totals, n), column.Grow(s.seen, n) }
func (s *sum[T]) Bytes() int64 { return column.SizeOf(s.totals) + column.SizeOf(s.seen) }

func (s *sum[T]) Reset(ids []int32) {
	var zero T
	scatter(s.totals, ids, zero)
	scatter(s.seen, ids, false)
}

func (s *sum[T]) Update(a *kernels.Arena, ids []int32, args []arrow.Array) error {
	ids, values := withoutNulls(a, ids, args[0])
	scatter(s.seen, ids, true)
	return s.add(s.totals, ids, column.Values[T](values))
}

func (s *sum[T]) Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error {
	return s.Update(a, ids, state)
}

func (s *sum[T]) State(a *kernels.Arena, ids []int32) []arrow.Array {
	return []arrow.Array{fixedOf(a, s.dt, s.totals, ids, validityOf(a, s.seen, ids))}
}

func (s *sum[T]) Result(a *kernels.Arena, ids []int32) (arrow.Array, error) {
	return s.State(a, ids)[0], nil
}

func addIntegersTo(totals []int64, ids []int32, values []int64) (overflowed bool) {
	var signs int64
	values = values[:len(ids)]
	for i, id := range ids {
		before := totals[id]
		after := before + values[i]
		signs |= (before ^ after) & (values[i] ^ after)
		totals[id] = after
	}
	return signs < 0
}

// overflowedSum marks a decimal total that overflowed 128 bits. No valid decimal has this value, and adding to it leaves it unchanged.
var overflowedSum = vector.Int128{Hi: -1 << 63}

func addDecimalsTo(totals []vector.Int128, ids []int32, values []vector.Int128) error {
	for i, id := range ids {
		x, y := totals[id], values[i]
		lo, carry := bits.Add64(x.Lo, y.Lo, 0)
		totals[id] = vector.Int128{Lo: lo, Hi: x.Hi + y.Hi + int64(carry)}
		if hi := totals[id].Hi; (x.Hi^hi)&(y.Hi^hi) < 0 || x == overflowedSum || y == overflowedSum {
			totals[id] = overflowedSum
		}
	}
	return nil
}

// A decimalSum checks its precision only when it is read, since a running total may exceed the precision and later fit again.
type decimalSum struct {
	sum[vector.Int128]
	precision int32
	checked   bool
}

func (s *decimalSum) Result(a *kernels.Arena, ids []int32) (arrow.Array, error) {
	totals, fits := s.State(a, ids)[0], column.AllValid(a, len(ids))
	for row, total := range column.Values[vector.Int128](totals) {
		if total == overflowedSum || !decimal128.New(total.Hi, total.Lo).FitsInPrecision(s.precision) {
			if s.checked {
				return nil, sumOverflow()
			}
			fits.SetNull(row)
		}
	}
	return column.Mask(a, totals, fits), nil
}
