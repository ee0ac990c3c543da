package functions

import (
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func binaryDigits(c *rowState, n int64) string {
	return c.keep(strconv.AppendUint(c.buffer(), uint64(n), 2))
}

func factorial(c *rowState, n int32) int64 {
	const maxArgument = 20
	c.nullIf(n < 0 || n > maxArgument)
	product := int64(1)
	for i := range int64(min(n, maxArgument)) {
		product *= i + 1
	}
	return product
}

func bindBitGet(c *call) expr.Expr {
	if !c.typeOf(0).IsIntegral() {
		return c.mismatch(0, "an integer")
	}
	width := int32(8 * column.Width(c.typeOf(0).Arrow()))
	c.want(types.Long, types.Int)
	return c.lifted(types.Byte, alwaysFails, lift2(func(c *rowState, n int64, position int32) int8 {
		if position < 0 || position >= width {
			c.fail("INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE", "there is no bit %d: they run from 0 to %d", position, width-1)
			return 0
		}
		return int8(n >> position & 1)
	}))
}

// convertBase implements conv. It works on 64 bits, which are unsigned unless the target base
// is negative, and stops at the first character that is not a digit.
func convertBase(c *rowState, s string, from, to int32) string {
	s = strings.Trim(s, " ")
	base := max(to, -to)
	if s == "" || min(from, base) < 2 || max(from, base) > 36 {
		c.null = true
		return ""
	}
	digits, negative := strings.CutPrefix(s, "-")
	var n uint64
	for _, char := range bytesOf(digits) {
		digit := uint64(char - '0')
		if char > '9' {
			digit = uint64(char|0x20-'a') + 10
		}
		if !isAlphanumeric(char) || digit >= uint64(from) {
			break
		}
		if n > (math.MaxUint64-digit)/uint64(from) {
			n = math.MaxUint64
			if c.raises {
				c.raise(fault.Failed("ARITHMETIC_OVERFLOW", "%.*q does not fit in 64 bits", quotedLength, s).WithHint("convert it in parts"))
			}
			break
		}
		n = n*uint64(from) + digit
	}
	buf, high := c.buffer(), int64(n) < 0
	switch {
	case to > 0 && negative && high:
		n = math.MaxUint64
	case to > 0 && negative, to < 0 && high:
		n = -n
	}
	if to < 0 && (negative || high) {
		buf = append(buf, '-')
	}
	buf = strconv.AppendUint(buf, n, int(base))
	flipCase(buf, buf, 'a')
	return c.keep(buf)
}

func bindWidthBucket(c *call) expr.Expr {
	if t := c.typeOf(0); isANSIInterval(t) {
		for i := range 3 {
			if c.kindOf(i) != t.Kind {
				return c.mismatch(i, t)
			}
			c.args[i] = c.converted(c.args[i], types.Double, asDouble(c.typeOf(i)))
		}
	}
	c.want(types.Double, types.Double, types.Double, types.Long)
	return c.lifted(types.Long, neverFails, liftRows(func(r *run, args []arrow.Array) func(int) int64 {
		values, firsts, lasts := column.Values[float64](args[0]), column.Values[float64](args[1]), column.Values[float64](args[2])
		counts := column.Values[int64](args[3])
		return func(row int) int64 {
			x, first, last, count := values[row], firsts[row], lasts[row], counts[row]
			r.nullIf(count <= 0 || count == math.MaxInt64 || math.IsNaN(x) || first == last || !isFinite(first) || !isFinite(last))
			if first > last {
				x, first, last = -x, -first, -last
			}
			switch {
			case x < first:
				return 0
			case x >= last:
				return count + 1
			}
			return int64(float64(count)*(x-first)/(last-first)) + 1
		}
	}))
}
