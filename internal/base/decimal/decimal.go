// Package decimal does exact arithmetic on numbers of up to 38 digits, without allocating.
//
// An operation returns an Exact, which has room for any sum or product. Fit then rounds that to the precision and scale of the
// result type.
package decimal

import "github.com/apache/arrow-go/v18/arrow/decimal128"

const maxDigits = 38

// A Num is a decimal's unscaled value. The scale is part of its SQL type.
type Num = decimal128.Num

// A Rounding is a rounding mode.
type Rounding uint8

// The roundings, as Java's RoundingMode names them.
const (
	HalfUp Rounding = iota
	HalfEven
	Down
	Floor
	Ceiling
)

// An Exact is a number with its scale, the count of its digits after the point.
type Exact struct {
	magnitude uint256
	scale     int32
	negative  bool
}

// Of returns the number with the unscaled value n and the given scale.
func Of(n Num, scale int32) Exact {
	negative := n.HighBits() < 0
	if negative {
		n = n.Negate()
	}
	return Exact{uint256{n.LowBits(), uint64(n.HighBits())}, scale, negative}
}

// OfInt is Of for an int64.
func OfInt(n int64, scale int32) Exact { return Of(decimal128.FromI64(n), scale) }

// Int64 returns n if it fits.
func Int64(n Num) (int64, bool) {
	low := int64(n.LowBits())
	return low, n.HighBits() == low>>63
}

// Round returns x with at most scale digits after the point. A negative scale rounds to tens, hundreds and so on.
func (x Exact) Round(scale int32, mode Rounding) Exact {
	if scale < x.scale {
		x.magnitude, x.scale = x.magnitude.scaleDown(x.scale-scale, x.negative, mode), scale
	}
	return x
}

// Fit rounds x half up to a scale, and reports whether it then has at most precision digits.
func (x Exact) Fit(precision, scale int32) (Num, bool) {
	x = x.Round(scale, HalfUp)
	magnitude, ok := x.magnitude.scaleUp(scale - x.scale)
	n := decimal128.New(int64(magnitude[1]), magnitude[0])
	if x.negative {
		n = n.Negate()
	}
	return n, ok && magnitude.less(powers[precision])
}

// Int64 drops the fraction of x, and reports whether the rest fits in an int64. If it does not, the result is its low 64 bits.
func (x Exact) Int64() (int64, bool) {
	whole, ok := x.Round(0, Down).Fit(maxDigits, 0)
	n, fits := Int64(whole)
	return n, ok && fits
}

// Shift multiplies x by a power of ten.
func (x Exact) Shift(digits int32) Exact {
	x.scale -= digits
	return x
}

// align brings two decimals to the larger of their scales.
func align(x, y Exact) (Exact, Exact) {
	scale := max(x.scale, y.scale)
	x.magnitude, _ = x.magnitude.scaleUp(scale - x.scale)
	y.magnitude, _ = y.magnitude.scaleUp(scale - y.scale)
	x.scale, y.scale = scale, scale
	return x, y
}

// Add returns x + y. Here and below, the operands have at most 38 digits and scales from 0 to 38.
func (x Exact) Add(y Exact) Exact {
	x, y = align(x, y)
	if x.negative == y.negative {
		x.magnitude = x.magnitude.add(y.magnitude)
		return x
	}
	if x.magnitude.less(y.magnitude) {
		x, y = y, x
	}
	x.magnitude, _ = x.magnitude.sub(y.magnitude)
	return x
}

// Sub returns x - y.
func (x Exact) Sub(y Exact) Exact {
	y.negative = !y.negative
	return x.Add(y)
}

// Mul returns x * y.
func (x Exact) Mul(y Exact) Exact {
	return Exact{x.magnitude.mul(y.magnitude), x.scale + y.scale, x.negative != y.negative}
}

// Div returns x / y, for a y that is not zero. It keeps more than scale digits
// after the point, so that Fit to that scale rounds as the true quotient would.
func (x Exact) Div(y Exact, scale int32) Exact {
	extra := max(0, scale-x.scale+y.scale)
	quotient := Exact{scale: x.scale + extra - y.scale + 1, negative: x.negative != y.negative}
	dividend, ok := x.magnitude.scaleUp(extra)
	whole, rest := dividend.div(y.magnitude)
	if !ok || !whole.less(powers[2*maxDigits]) {
		quotient.magnitude = powers[2*maxDigits] // too large for any decimal, so Fit will fail
		return quotient
	}
	whole, _ = whole.mulWord(10)
	rest, _ = rest.mulWord(10)
	lastDigit, _ := rest.div(y.magnitude)
	quotient.magnitude = whole.add(lastDigit)
	return quotient
}

// Rem returns the remainder of x / y, with the sign of x, for a y that is not zero.
func (x Exact) Rem(y Exact) Exact {
	x, y = align(x, y)
	_, x.magnitude = x.magnitude.div(y.magnitude)
	return x
}

// Mod is Spark's pmod: Rem, made positive if y is.
func (x Exact) Mod(y Exact) Exact {
	x = x.Rem(y)
	if x.negative && !y.negative && x.magnitude != (uint256{}) {
		return x.Add(y)
	}
	return x
}
