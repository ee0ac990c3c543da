package kernels

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// An Operation is one of arithmetic.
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

// Calculate returns left op right for each row, with left's type, or NULL where
// either is. The operands are floats, or are held as integers, of one width.
// Right has left's length or one row, which then stands for all.
//
// It also returns the rows that are not NULL and have no true result, because
// they divide by zero or because they overflow, in which case they wrap around.
func Calculate(a *Arena, op Operation, left, right arrow.Array) (result arrow.Array, faulty []int32) {
	valid := column.Valid(left)
	switch {
	case right.Len() != 1:
		valid = column.Intersect(a, valid, column.Valid(right), left.Len())
	case right.IsNull(0):
		return column.NewNulls(a, left.DataType(), left.Len()), nil
	}
	switch vector.DomainOf(left.DataType()) {
	case vector.DomainInt8:
		return calculate(a, op, left, right, valid, integerLoop[int8], integerFault)
	case vector.DomainInt16:
		return calculate(a, op, left, right, valid, integerLoop[int16], integerFault)
	case vector.DomainInt32:
		return calculate(a, op, left, right, valid, integerLoop[int32], integerFault)
	case vector.DomainFloat32:
		return calculate(a, op, left, right, valid, floatLoop[float32], floatFault)
	case vector.DomainFloat64:
		return calculate(a, op, left, right, valid, floatLoop[float64], floatFault)
	}
	return calculate(a, op, left, right, valid, integerLoop[int64], integerFault)
}

// calculate runs a loop that ignores NULLs and only says whether some row may
// be at fault. That keeps it free of branches, and the rows are seldom searched.
func calculate[T any](a *Arena, op Operation, left, right arrow.Array, valid column.Validity,
	loop func(op Operation, out, left, right []T) (suspect bool), isFault func(op Operation, l, r T) bool,
) (result arrow.Array, faulty []int32) {
	l, r := column.Values[T](left), column.Values[T](right)
	out, result := column.NewFixed[T](a, left.DataType(), len(l), valid)
	if !loop(op, out, l, r) {
		return result, nil
	}
	faulty, step := column.Scratch[int32](a, len(l))[:0], stepOf(len(r))
	for row := range l {
		if !valid.Null(row) && isFault(op, l[row], r[row*step]) {
			faulty = append(faulty, int32(row))
		}
	}
	return result, faulty
}

func floatFault[T vector.Float](_ Operation, _, r T) bool { return r == 0 }

func floatLoop[T vector.Float](op Operation, out, left, right []T) (suspect bool) {
	out, step := out[:len(left)], stepOf(len(right))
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
