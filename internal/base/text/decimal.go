package text

import (
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
)

// A Numeral holds the parts of a decimal number of any length.
type Numeral struct {
	negative        bool
	whole, fraction string
	exponent        int
}

// ParseNumeral reads a sign, digits with an optional point, and an optional exponent.
func ParseNumeral(s string) (n Numeral, ok bool) {
	s, n.negative = cutSign(s)
	n.whole, s = CutDigits(s)
	if s != "" && s[0] == '.' {
		n.fraction, s = CutDigits(s[1:])
	}
	if s != "" {
		exponent, ok := ParseInt(s[1:])
		if s[0]|0x20 != 'e' || !ok || exponent != int64(int32(exponent)) {
			return n, false
		}
		n.exponent = int(exponent)
	}
	return n, n.whole != "" || n.fraction != ""
}

// digit returns the digit at an index that runs over the whole part and then the fraction.
func (n Numeral) digit(i int) uint64 {
	switch {
	case i < 0 || i >= len(n.whole)+len(n.fraction):
		return 0
	case i < len(n.whole):
		return uint64(n.whole[i] - '0')
	}
	return uint64(n.fraction[i-len(n.whole)] - '0')
}

// significant returns the index of the first digit that is not zero, and how many follow from there.
func (n Numeral) significant() (first, count int) {
	all := len(n.whole) + len(n.fraction)
	for first < all && n.digit(first) == 0 {
		first++
	}
	return first, all - first
}

// Size returns the smallest precision and scale that hold the number as it is written.
func (n Numeral) Size() (precision, scale int) {
	_, count := n.significant()
	scale = len(n.fraction) - n.exponent
	return max(1, count-min(scale, 0), scale), max(scale, 0)
}

// Fit rounds the number half up to a scale, and reports whether it then has at most precision digits.
func (n Numeral) Fit(precision, scale int32) (decimal.Num, bool) {
	first, count := n.significant()
	end := len(n.whole) + n.exponent + int(scale)
	if count == 0 || end-first > int(precision) {
		return decimal.Num{}, count == 0
	}
	var hi, lo uint64
	for i := first; i < end; i++ {
		upper, lower := bits.Mul64(lo, 10)
		var carry uint64
		lo, carry = bits.Add64(lower, n.digit(i), 0)
		hi = hi*10 + upper + carry
	}
	value, ok := decimal128.New(int64(hi), lo), true
	if n.digit(end) >= 5 {
		value, ok = decimal.Of(value.Add(decimal128.FromI64(1)), 0).Fit(precision, 0)
	}
	if n.negative {
		value = value.Negate()
	}
	return value, ok
}

// ParseDecimal is ParseNumeral and Fit.
func ParseDecimal(s string, precision, scale int32) (decimal.Num, bool) {
	n, ok := ParseNumeral(s)
	if !ok {
		return decimal.Num{}, false
	}
	return n.Fit(precision, scale)
}

// AppendDecimal prints a decimal with all the digits of its scale and no exponent.
func AppendDecimal(buf []byte, n decimal.Num, scale int32) []byte {
	if n.HighBits() < 0 {
		buf, n = append(buf, '-'), n.Negate()
	}
	const lowDigits, lowUnit = 19, uint64(1e19)
	start := len(buf)
	high, low := bits.Div64(uint64(n.HighBits()), n.LowBits(), lowUnit)
	if high > 0 {
		buf = strconv.AppendUint(buf, high, 10)
		buf = appendPadded(buf, int64(low/10), lowDigits-1)
		low %= 10
	}
	buf = strconv.AppendUint(buf, low, 10)
	if scale == 0 {
		return buf
	}
	for len(buf)-start <= int(scale) {
		buf = slices.Insert(buf, start, '0')
	}
	return slices.Insert(buf, len(buf)-int(scale), '.')
}

// AppendScientific prints a decimal as Java's BigDecimal does, which is like
// AppendDecimal but for an exponent on numbers below a millionth: 1.5E-7.
func AppendScientific(buf []byte, n decimal.Num, scale int32) []byte {
	var scratch [40]byte
	digits := len(AppendDecimal(scratch[:0], n.Abs(), 0))
	exponent := digits - 1 - int(scale)
	if exponent >= -6 {
		return AppendDecimal(buf, n, scale)
	}
	buf = append(AppendDecimal(buf, n, int32(digits-1)), 'E')
	return strconv.AppendInt(buf, int64(exponent), 10)
}

// DecimalOfFloat returns the decimal that a finite double prints as, which is how Spark converts it.
func DecimalOfFloat(f float64) decimal.Exact {
	var scratch [32]byte
	n, _ := ParseNumeral(column.AsString(strconv.AppendFloat(scratch[:0], f, 'e', -1, 64)))
	scale := int32(len(n.fraction) - n.exponent)
	digits, _ := n.Fit(18, scale)
	return decimal.Of(digits, scale)
}

// FloatOfDecimal returns the float of 32 or 64 bits that is nearest to a decimal.
func FloatOfDecimal(n decimal.Num, scale int32, bits int) float64 {
	if small, ok := decimal.Int64(n); ok && bits == 64 && -1<<53 <= small && small <= 1<<53 && 0 <= scale && scale <= 22 {
		return float64(small) / math.Pow10(int(scale))
	}
	var scratch [64]byte
	numeral := strconv.AppendInt(append(AppendDecimal(scratch[:0], n, 0), 'e'), -int64(scale), 10)
	f, _ := strconv.ParseFloat(column.AsString(numeral), bits)
	return f
}
