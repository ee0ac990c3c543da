package kernels

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// An Operation is an arithmetic operation.
type Operation uint8

// The operations. Quotient and Remainder round towards zero. Modulo is Spark's
// pmod: the remainder, made positive if the divisor is.
const (
	Plus Operation = iota
	Minus
	Times
	Quotient
	Remainder
	Modulo
)

// Calculate returns left op right for each row, with left's type. A row is NULL if either operand is. The operands must be
// floats of one width, or types stored as integers of one width. Right has either left's length or a single row, which is then
// used for every row.
//
// It also returns the non-NULL rows that failed because of a division by zero or an overflow. A result that overflows wraps around.
func Calculate(a *Arena, op Operation, left, right arrow.Array) (result arrow.Array, failed []int32) {
	valid := column.Valid(left)
	switch {
	case right.Len() != 1:
		valid = column.Intersect(a, valid, column.Valid(right), left.Len())
	case right.IsNull(0):
		return column.NewNulls(a, left.DataType(), left.Len()), nil
	}
	switch vector.DomainOf(left.DataType()) {
	case vector.DomainInt8:
		return calculate(a, op, left, right, valid, integerLoop[int8], integerFails)
	case vector.DomainInt16:
		return calculate(a, op, left, right, valid, integerLoop[int16], integerFails)
	case vector.DomainInt32:
		return calculate(a, op, left, right, valid, integerLoop[int32], integerFails)
	case vector.DomainFloat32:
		return calculate(a, op, left, right, valid, floatLoop[float32], floatFails)
	case vector.DomainFloat64:
		return calculate(a, op, left, right, valid, floatLoop[float64], floatFails)
	}
	return calculate(a, op, left, right, valid, integerLoop[int64], integerFails)
}

// calculate runs a loop that ignores NULLs and reports only whether any row may have failed, which keeps it free of branches.
// Only in that rare case are the rows checked one by one.
func calculate[T any](a *Arena, op Operation, left, right arrow.Array, valid column.Validity,
	loop func(op Operation, out, left, right []T) (mayFail bool), fails func(op Operation, l, r T) bool,
) (result arrow.Array, failed []int32) {
	l, r := column.Values[T](left), column.Values[T](right)
	out, result := column.NewFixed[T](a, left.DataType(), len(l), valid)
	if !loop(op, out, l, r) {
		return result, nil
	}
	failed, step := column.Scratch[int32](a, len(l))[:0], strideOf(len(r))
	for row := range l {
		if !valid.Null(row) && fails(op, l[row], r[row*step]) {
			failed = append(failed, int32(row))
		}
	}
	return result, failed
}

func floatFails[T vector.Float](_ Operation, _, r T) bool { return r == 0 }

func floatLoop[T vector.Float](op Operation, out, left, right []T) (mayFail bool) {
	out, step := out[:len(left)], strideOf(len(right))
	switch op {
	case Plus:
		for i, l := range left {
			out[i] = l + right[i*step]
		}
	case Minus:
		for i, l := range left {
			out[i] = l - right[i*step]
		}
	case Times:
		for i, l := range left {
			out[i] = l * right[i*step]
		}
	case Quotient:
		for i, l := range left {
			out[i] = l / right[i*step]
		}
	default:
		for i, l := range left {
			r := right[i*step]
			out[i] = T(math.Mod(float64(l), float64(r)))
			if op == Modulo && out[i] < 0 {
				out[i] = T(math.Mod(float64(out[i]+r), float64(r)))
			}
		}
	}
	return op >= Quotient && slices.Contains(right, 0)
}
