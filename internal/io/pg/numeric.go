package pg

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/arrowstream/arrowstream/internal/base/decimal"
)

// In the binary format, a numeric is four 16-bit words followed by its digits in base 10,000. The words are the
// number of digits, the exponent of the first digit, the sign, and the display scale.
const numericNegative = 0x4000

var tens = [...]uint64{1, 10, 100, 1000, 10_000}

// NumericLimits unpacks the modifier of a numeric column, if it has one. The scale may be negative.
func NumericLimits(modifier int32) (precision, scale int32, limited bool) {
	packed := modifier - 4
	return packed >> 16 & 0xFFFF, packed << 21 >> 21, packed >= 0
}

// AppendNumeric adds a decimal with a scale from 0 to 38.
func AppendNumeric(buf []byte, n decimal.Num, scale int32) []byte {
	var sign uint16
	if n.Sign() < 0 {
		n, sign = n.Negate(), numericNegative
	}
	var digits [11]uint16
	first, high, low := len(digits), uint64(n.HighBits()), n.LowBits()
	// The last digit has only as many decimal places as the scale leaves it.
	for places := (scale+3)%4 + 1; high|low != 0; places = 4 {
		var rest uint64
		high, rest = bits.Div64(0, high, tens[places])
		low, rest = bits.Div64(rest, low, tens[places])
		first--
		digits[first] = uint16(rest * tens[4-places])
	}
	count := int32(len(digits) - first)
	for _, word := range [...]uint16{uint16(count), uint16(count - 1 - (scale+3)/4), sign, uint16(scale)} {
		buf = binary.BigEndian.AppendUint16(buf, word)
	}
	for _, digit := range digits[first:] {
		buf = binary.BigEndian.AppendUint16(buf, digit)
	}
	return buf
}

// ReadNumeric reads a value that the server has rounded to the given scale and to at most 38 digits. It reports false for NaN.
func ReadNumeric(value []byte, scale int32) (n decimal.Num, ok bool) {
	if len(value) < 8 || binary.BigEndian.Uint16(value[4:])&^numericNegative != 0 {
		return n, false
	}
	power, digits := int32(int16(binary.BigEndian.Uint16(value[2:]))), value[8:]
	for left := 4*(power+1) + scale; left > 0; left -= 4 {
		var digit uint64
		if len(digits) >= 2 {
			digit, digits = uint64(binary.BigEndian.Uint16(digits)), digits[2:]
		}
		places := min(left, 4)
		n = n.Mul(decimal128.FromU64(tens[places])).Add(decimal128.FromU64(digit / tens[4-places]))
	}
	if binary.BigEndian.Uint16(value[4:]) == numericNegative {
		n = n.Negate()
	}
	return n, true
}
