package functions

import (
	"cmp"
	"encoding/binary"
	"math"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

type (
	anyInt    interface{ int8 | int16 | int32 | int64 }
	anyNumber interface{ anyInt | float32 | float64 }
)

const outOfRange = "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION"

// storageKind returns the numeric kind that has the same Go representation as t.
func storageKind(t *types.Type) types.Kind {
	switch t.Kind {
	case types.KindDate, types.KindYearMonth:
		return types.KindInt
	case types.KindTimestamp, types.KindTimestampNTZ, types.KindDayTime:
		return types.KindLong
	}
	return t.Kind
}

// convertNumber returns the plain Go conversion between the representations of two types. It has no overflow check.
func convertNumber(from, to *types.Type) conversion {
	switch storageKind(to) {
	case storageKind(from):
		return safe(to, retyped)
	case types.KindByte:
		return safe(to, convertNumberTo[int8](from))
	case types.KindShort:
		return safe(to, convertNumberTo[int16](from))
	case types.KindInt:
		return safe(to, convertNumberTo[int32](from))
	case types.KindLong:
		return safe(to, convertNumberTo[int64](from))
	case types.KindFloat:
		return safe(to, convertNumberTo[float32](from))
	}
	return safe(to, convertNumberTo[float64](from))
}

func convertNumberTo[To anyNumber](from *types.Type) loop {
	switch storageKind(from) {
	case types.KindByte:
		return bulk(convertAll[int8, To])
	case types.KindShort:
		return bulk(convertAll[int16, To])
	case types.KindInt:
		return bulk(convertAll[int32, To])
	case types.KindLong:
		return bulk(convertAll[int64, To])
	case types.KindFloat:
		return bulk(convertAll[float32, To])
	}
	return bulk(convertAll[float64, To])
}

func convertAll[From, To anyNumber](out []To, in []From) {
	for i, v := range in[:len(out)] {
		out[i] = To(v)
	}
}

// asLong and asDouble widen the representation of a type, so that one loop can serve all widths.
func asLong(from *types.Type) conversion   { return convertNumber(from, types.Long) }
func asDouble(from *types.Type) conversion { return convertNumber(from, types.Double) }

// maxValue returns the maximum of a type that is stored as an integer. The minimum is its bitwise complement.
func maxValue(t *types.Type) int64 { return math.MaxInt64 >> (64 - 8*column.Width(t.Arrow())) }

func (k caster) overflowed(c *rowState, value any, from, to *types.Type) {
	c.fail(cmp.Or(k.overflow, "CAST_OVERFLOW"), "the %s %v does not fit in %s", from, value, to)
}

func (k caster) toBoolean(from *types.Type) conversion {
	switch {
	case from.Kind == types.KindDecimal:
		return safe(types.Boolean, pure1(func(n decimal.Num) bool { return n != decimal.Num{} }))
	case from.IsNumeric() || from.Kind == types.KindTimestamp && !k.ANSI:
		return asDouble(from).then(safe(types.Boolean, pure1(func(f float64) bool { return f != 0 })))
	}
	return conversion{}
}

func (k caster) fromBoolean(to *types.Type) conversion {
	digit := safe(types.Byte, pure1(func(b bool) int8 {
		if b {
			return 1
		}
		return 0
	}))
	switch {
	case to.IsNumeric():
		return digit.then(k.conversion(types.Byte, to))
	case to.Kind == types.KindTimestamp && !k.ANSI:
		return digit.then(convertNumber(types.Byte, to))
	}
	return conversion{}
}

func (k caster) toInteger(from, to *types.Type) conversion {
	var long conversion
	switch high := maxValue(to); {
	case from.IsIntegral() && (from.Kind < to.Kind || !k.ANSI):
		return convertNumber(from, to)
	case from.IsIntegral():
		long = k.inUnits(from, to, func(n int64) int64 { return n })
	case from.Kind == types.KindTimestamp:
		long = k.inUnits(from, to, func(micros int64) int64 { return civil.FloorDiv(micros, civil.Second) })
	case isANSIInterval(from):
		unit := text.UnitSize(from.To)
		k.raises = k.raises || !k.ANSI
		long = k.inUnits(from, to, func(n int64) int64 { return n / unit })
	case from.IsFloating():
		long = asDouble(from).then(k.checked(types.Long, lift1(func(c *rowState, f float64) int64 {
			if whole := math.Trunc(f); k.ANSI && (math.IsNaN(f) || whole < float64(^high) || whole > float64(high)) {
				k.overflowed(c, f, from, to)
			}
			return saturate(f, max(high, math.MaxInt32))
		})))
	case from.Kind == types.KindDecimal:
		long = k.checked(types.Long, lift1(func(c *rowState, d decimal.Num) int64 {
			n, ok := decimal.Of(d, from.Scale).Int64()
			if k.ANSI && (!ok || n > high || n < ^high) {
				k.overflowed(c, string(text.AppendDecimal(nil, d, from.Scale)), from, to)
			}
			return n
		}))
	default:
		return conversion{}
	}
	return long.then(convertNumber(types.Long, to))
}

// inUnits applies count to a value that is stored as an integer. The result is a bigint, which is checked to fit the type to.
func (k caster) inUnits(from, to *types.Type, count func(int64) int64) conversion {
	high := maxValue(to)
	k.raises = k.raises && to.Kind != types.KindLong
	return asLong(from).then(k.checked(types.Long, lift1(func(c *rowState, n int64) int64 {
		n = count(n)
		if n > high || n < ^high {
			k.overflowed(c, n, from, to)
		}
		return n
	})))
}

// saturate converts a float to an integer as Java does: it rounds toward zero, clamps to the range, and maps NaN to zero.
func saturate(f float64, high int64) int64 {
	switch {
	case math.IsNaN(f):
		return 0
	case f >= float64(high):
		return high
	case f <= float64(^high):
		return ^high
	}
	return int64(f)
}

func (k caster) toFloat(from, to *types.Type) conversion {
	var double loop
	switch {
	case from.Kind == types.KindDecimal:
		width := 8 * column.Width(to.Arrow())
		double = pure1(func(n decimal.Num) float64 { return text.FloatOfDecimal(n, from.Scale, width) })
	case from.IsNumeric():
		return convertNumber(from, to)
	case from.Kind == types.KindTimestamp:
		double = pure1(func(micros int64) float64 { return float64(micros) / civil.Second })
	default:
		return conversion{}
	}
	return safe(types.Double, double).then(convertNumber(types.Double, to))
}

// fit rounds a number to a decimal type, and fails the row if it is too large.
func (c *rowState) fit(x decimal.Exact, to *types.Type) decimal.Num {
	n, ok := x.Fit(to.Precision, to.Scale)
	if !ok {
		c.fail(outOfRange, "%s does not fit in %s", approximately(x), to)
	}
	return n
}

// approximately formats a number for an error message, with as many decimal places as fit.
func approximately(x decimal.Exact) string {
	for scale := int32(types.MaxPrecision); scale >= 0; scale-- {
		if n, ok := x.Fit(types.MaxPrecision, scale); ok {
			digits := string(text.AppendDecimal(nil, n, scale))
			if scale > 0 {
				digits = strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
			}
			return digits
		}
	}
	return "a number of more than 38 digits"
}

func (k caster) toDecimal(from, to *types.Type) conversion {
	if isExact(from) {
		have := asDecimal(from)
		spare := to.Precision - to.Scale - (have.Precision - have.Scale)
		k.raises = k.raises && (spare < 0 || spare == 0 && to.Scale < have.Scale)
	}
	switch {
	case from.Kind == types.KindDecimal:
		return k.checked(to, lift1(func(c *rowState, n decimal.Num) decimal.Num { return c.fit(decimal.Of(n, from.Scale), to) }))
	case from.IsFloating():
		return asDouble(from).then(k.checked(to, lift1(func(c *rowState, f float64) decimal.Num {
			if !isFinite(f) {
				c.null = true
				return decimal.Num{}
			}
			return c.fit(text.DecimalOfFloat(f), to)
		})))
	case from.IsIntegral() || from.Kind == types.KindTimestamp || isANSIInterval(from):
		unit, scale := int64(1), int32(0)
		if from.Kind == types.KindTimestamp || from.To == types.Second {
			scale = 6
		} else if isANSIInterval(from) {
			unit = text.UnitSize(from.To)
		}
		return asLong(from).then(k.checked(to, lift1(func(c *rowState, n int64) decimal.Num {
			if unit > 1 {
				n /= unit
			}
			return c.fit(decimal.OfInt(n, scale), to)
		})))
	}
	return conversion{}
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// bigEndian gives the bytes of an integer.
func bigEndian(from *types.Type) conversion {
	width := column.Width(from.Arrow())
	return asLong(from).then(safe(types.Binary, lift1(func(c *rowState, n int64) string {
		return c.keep(binary.BigEndian.AppendUint64(c.buffer(), uint64(n)))[8-width:]
	})))
}
