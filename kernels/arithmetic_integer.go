package kernels

import (
	"math/bits"
	"unsafe"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

func integerLoop[T vector.Integer](op Operation, out, left, right []T) (mayFail bool) {
	switch {
	case op == Plus:
		return addIntegers(out, left, right)
	case op == Minus:
		return subtractIntegers(out, left, right)
	case op == Times:
		return multiplyIntegers(out, left, right)
	case len(right) == 1 && (right[0] > 1 || right[0] < -1):
		divideByConstant(op, out, left, int64(right[0]))
		return false
	}
	return divideIntegers(op, out, left, right)
}

func integerFails[T vector.Integer](op Operation, l, r T) bool {
	switch op {
	case Plus:
		return l+r < l != (r < 0)
	case Minus:
		return l-r > l != (r < 0)
	case Times:
		return r != 0 && (l*r/r != l || r == -1 && isMinValue(l))
	}
	return r == 0 || op == Quotient && r == -1 && isMinValue(l)
}

func isMinValue[T vector.Integer](v T) bool { return v < 0 && -v < 0 }

// addIntegers reports whether any sum overflowed. A sum has overflowed if its sign differs from that of both operands.
func addIntegers[T vector.Integer](out, left, right []T) bool {
	var signs T
	out, step := out[:len(left)], strideOf(len(right))
	for i, l := range left {
		r := right[i*step]
		sum := l + r
		out[i] = sum
		signs |= (sum ^ l) & (sum ^ r)
	}
	return signs < 0
}

func subtractIntegers[T vector.Integer](out, left, right []T) bool {
	var signs T
	out, step := out[:len(left)], strideOf(len(right))
	for i, l := range left {
		r := right[i*step]
		difference := l - r
		out[i] = difference
		signs |= (l ^ r) & (l ^ difference)
	}
	return signs < 0
}

// multiplyIntegers reports a possible overflow if the widest left and right operands together have too many bits.
func multiplyIntegers[T vector.Integer](out, left, right []T) bool {
	var leftBits, rightBits T
	out, step := out[:len(left)], strideOf(len(right))
	for i, l := range left {
		r := right[i*step]
		out[i] = l * r
		leftBits |= l ^ T(int64(l)>>63)
		rightBits |= r ^ T(int64(r)>>63)
	}
	return bits.Len64(uint64(leftBits))+bits.Len64(uint64(rightBits)) >= int(unsafe.Sizeof(leftBits))*8-1
}

func divideIntegers[T vector.Integer](op Operation, out, left, right []T) (mayFail bool) {
	out, step := out[:len(left)], strideOf(len(right))
	for i, l := range left {
		switch r := right[i*step]; {
		case r == 0:
			out[i], mayFail = 0, true
		case op == Quotient:
			out[i], mayFail = l/r, mayFail || r == -1
		default:
			out[i] = l % r
			if op == Modulo && out[i] < 0 && r > 0 {
				out[i] += r
			}
		}
	}
	return mayFail
}

// A reciprocal divides a number of up to 2^63 by multiplying, which is several times faster than a division; see
// BenchmarkCalculate. The method is Granlund and Montgomery's.
type reciprocal struct {
	factor uint64
	shift  uint
}

// reciprocalOf returns the reciprocal of a divisor, which must be at least 2.
func reciprocalOf(divisor uint64) reciprocal {
	shift := uint(bits.Len64(divisor-1)) - 1
	factor, _ := bits.Div64(1<<shift, 0, divisor)
	return reciprocal{factor + 1, shift}
}

func (r reciprocal) divide(n uint64) uint64 {
	high, _ := bits.Mul64(n, r.factor)
	return high >> (r.shift & 63)
}

// withSign negates n if sign is -1, and leaves it if sign is 0.
func withSign(n, sign int64) int64 { return n ^ sign - sign }

// divideByConstant computes a quotient, remainder or modulo by a divisor whose magnitude is at least 2, and so cannot fail.
func divideByConstant[T vector.Integer](op Operation, out, left []T, divisor int64) {
	size := withSign(divisor, divisor>>63)
	by := reciprocalOf(uint64(size))
	if op == Quotient {
		constantQuotients(out, left, by, divisor>>63)
		return
	}
	if unsafe.Sizeof(T(0)) == 8 {
		done := smallRemainders(column.Cast[int64](out), column.Cast[int64](left), size)
		out, left = out[done:], left[done:]
	}
	constantRemainders(out, left, by, size)
	if op == Modulo && divisor > 0 {
		for i, rest := range out {
			out[i] = rest + T(divisor&(int64(rest)>>63))
		}
	}
}

func constantQuotients[T vector.Integer](out, left []T, by reciprocal, divisorSign int64) {
	out = out[:len(left)]
	for i, l := range left {
		sign := int64(l) >> 63
		out[i] = T(withSign(int64(by.divide(uint64(withSign(int64(l), sign)))), sign^divisorSign))
	}
}

func constantRemainders[T vector.Integer](out, left []T, by reciprocal, size int64) {
	out = out[:len(left)]
	for i, l := range left {
		sign := int64(l) >> 63
		n := withSign(int64(l), sign)
		out[i] = T(withSign(n-int64(by.divide(uint64(n)))*size, sign))
	}
}
