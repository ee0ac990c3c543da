package decimal

import "math/bits"

// A uint256 is an unsigned integer of 256 bits, least significant word first. It
// holds the product of any two decimals.
type uint256 [4]uint64

// wordDigits is the maximum number of decimal digits that always fit in a word.
const wordDigits = 19

// powers holds the powers of ten up to the square of the largest decimal.
var powers = func() (p [2*maxDigits + 1]uint256) {
	p[0] = uint256{1}
	for i := 1; i < len(p); i++ {
		p[i], _ = p[i-1].mulWord(10)
	}
	return p
}()

func (x uint256) isWord() bool { return x[1]|x[2]|x[3] == 0 }

func (x uint256) less(y uint256) bool {
	_, borrow := x.sub(y)
	return borrow != 0
}

func (x uint256) add(y uint256) uint256 {
	var carry uint64
	for i := range x {
		x[i], carry = bits.Add64(x[i], y[i], carry)
	}
	return x
}

func (x uint256) sub(y uint256) (difference uint256, borrow uint64) {
	for i := range x {
		x[i], borrow = bits.Sub64(x[i], y[i], borrow)
	}
	return x, borrow
}

func (x uint256) mulWord(y uint64) (product uint256, overflow uint64) {
	for i := range x {
		hi, lo := bits.Mul64(x[i], y)
		var carry uint64
		x[i], carry = bits.Add64(lo, overflow, 0)
		overflow = hi + carry
	}
	return x, overflow
}

// mul multiplies two numbers of at most 128 bits.
func (x uint256) mul(y uint256) uint256 {
	low, _ := x.mulWord(y[0])
	if y[1] == 0 {
		return low
	}
	high, _ := x.mulWord(y[1])
	return low.add(uint256{0, high[0], high[1], high[2]})
}

func (x uint256) divWord(y uint64) (quotient uint256, remainder uint64) {
	if x.isWord() {
		return uint256{x[0] / y}, x[0] % y
	}
	for i := len(x) - 1; i >= 0; i-- {
		x[i], remainder = bits.Div64(remainder, x[i], y)
	}
	return x, remainder
}

// div divides by a number below 2^255. Divisors longer than a word are rare, so they use slow bit-by-bit long division.
func (x uint256) div(y uint256) (quotient, remainder uint256) {
	if y.isWord() {
		quotient, remainder[0] = x.divWord(y[0])
		return quotient, remainder
	}
	for i := x.bitLen() - 1; i >= 0; i-- {
		remainder = remainder.add(remainder)
		remainder[0] |= x[i/64] >> (i % 64) & 1
		if rest, borrow := remainder.sub(y); borrow == 0 {
			remainder = rest
			quotient[i/64] |= 1 << (i % 64)
		}
	}
	return quotient, remainder
}

func (x uint256) bitLen() int {
	top := len(x) - 1
	for top > 0 && x[top] == 0 {
		top--
	}
	return top*64 + bits.Len64(x[top])
}

// scaleUp multiplies x by 10^digits, and reports false if that overflows.
func (x uint256) scaleUp(digits int32) (grown uint256, ok bool) {
	for ; digits > 0 && x != (uint256{}); digits -= wordDigits {
		var overflow uint64
		x, overflow = x.mulWord(powers[min(digits, wordDigits)][0])
		if overflow != 0 {
			return x, false
		}
	}
	return x, true
}

// scaleDown divides a magnitude by 10^digits, where digits is at least 1, and rounds the quotient.
func (x uint256) scaleDown(digits int32, negative bool, mode Rounding) uint256 {
	var rest, lower uint64
	for digits = min(digits, int32(len(powers))+2); digits > wordDigits; digits -= wordDigits {
		x, rest = x.divWord(powers[wordDigits][0])
		lower |= rest
	}
	unit := powers[digits][0]
	x, rest = x.divWord(unit)
	var up bool
	switch mode {
	case HalfUp:
		up = rest >= unit/2
	case HalfEven:
		up = rest > unit/2 || rest == unit/2 && lower|x[0]&1 != 0
	case Floor, Ceiling:
		up = rest|lower != 0 && negative == (mode == Floor)
	}
	if up {
		return x.add(uint256{1})
	}
	return x
}
