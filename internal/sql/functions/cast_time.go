package functions

import (
	"math"
	"math/bits"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A calendar is a value of types.Calendar.
type calendar = arrow.MonthDayNanoInterval

// calendarOf converts an interval. It reports false if the hours and smaller units,
// which Arrow stores in nanoseconds, exceed 292 years.
func calendarOf(i text.Interval) (calendar, bool) {
	nanos, ok := multiplyExact(i.Micros, 1000)
	return calendar{Months: i.Months, Days: i.Days, Nanoseconds: nanos}, ok
}

// zoneOf returns the time zone in which values of a type are interpreted: the session's for a timestamp, and otherwise nil for UTC.
func (s Settings) zoneOf(t *types.Type) *time.Location {
	if t.Kind == types.KindTimestamp {
		return s.TimeZone
	}
	return nil
}

func (k caster) toDatetime(from, to *types.Type) conversion {
	fromZone, toZone := k.zoneOf(from), k.zoneOf(to)
	switch {
	case from.IsTimestamp() && to.Kind == types.KindDate:
		return safe(to, datesIn(fromZone))
	case from.IsTimestamp() && civil.IsUTC(k.TimeZone):
		return safe(to, retyped)
	case from.IsTimestamp():
		return safe(to, pure1(func(t int64) int64 { return civil.Instant(civil.Local(t, fromZone), toZone) }))
	case from.Kind == types.KindDate:
		return k.checked(to, lift1(func(c *rowState, date int32) int64 { return civil.Instant(c.joinDateTime(int64(date), 0), toZone) }))
	case from.IsNumeric() && to.Kind == types.KindTimestamp:
		return k.fromSeconds(from)
	}
	return conversion{}
}

func datesIn(zone *time.Location) loop {
	if !civil.IsUTC(zone) {
		return pure1(func(t int64) int32 { return int32(civil.FloorDiv(civil.Local(t, zone), civil.Day)) })
	}
	return bulk(func(dates []int32, times []int64) {
		for i, t := range times[:len(dates)] {
			dates[i] = int32(civil.FloorDiv(t, civil.Day))
		}
	})
}

// joinDateTime is like civil.Join, but fails the row on overflow.
func (c *rowState) joinDateTime(date, micros int64) int64 {
	local, ok := civil.Join(date, micros)
	if !ok {
		c.timeOverflow()
	}
	return local
}

func (c *rowState) timeOverflow() {
	c.fail("DATETIME_OVERFLOW", "the result lies beyond the range of its type")
}

// fromSeconds converts seconds since 1970 to a timestamp.
func (k caster) fromSeconds(from *types.Type) conversion {
	to := types.Timestamp
	switch {
	case from.IsIntegral():
		return asLong(from).then(safe(to, pure1(func(seconds int64) int64 {
			if micros, ok := multiplyExact(seconds, civil.Second); ok {
				return micros
			}
			return math.MaxInt64 ^ seconds>>63
		})))
	case from.IsFloating():
		return asDouble(from).then(k.checked(to, lift1(func(c *rowState, seconds float64) int64 {
			if !isFinite(seconds) {
				c.fail("CAST_INVALID_INPUT", "%v cannot be cast to %s", seconds, to)
			} else if k.ANSI && math.Abs(seconds*civil.Second) > math.MaxInt64 {
				k.overflowed(c, seconds, from, to)
			}
			return saturate(seconds*civil.Second, math.MaxInt64)
		})))
	}
	return safe(to, pure1(func(seconds decimal.Num) int64 {
		micros, _ := decimal.Of(seconds, from.Scale).Shift(6).Int64()
		return micros
	}))
}

// toInterval casts to an ANSI interval. A number is taken as a count of the interval's
// last unit, and another interval is truncated to that unit.
func (k caster) toInterval(from, to *types.Type) conversion {
	unit, high := text.UnitSize(to.To), maxValue(to)
	switch {
	case from.Kind == to.Kind && (to.To >= from.To):
		return safe(to, retyped)
	case from.Kind == to.Kind:
		return asLong(from).then(safe(types.Long, pure1(func(n int64) int64 { return n - n%unit }))).then(convertNumber(types.Long, to))
	case from.IsIntegral():
		return k.via(from, asDecimal(from), to)
	case from.Kind == types.KindDecimal:
		k.raises = k.raises || !k.ANSI
		return k.checked(types.Long, lift1(func(c *rowState, count decimal.Num) int64 {
			n, ok := roundToInt64(decimal.Of(count, from.Scale).Mul(decimal.OfInt(unit, 0)))
			if !ok || n > high || n < ^high {
				k.overflowed(c, string(text.AppendDecimal(nil, count, from.Scale)), from, to)
			}
			return n
		})).then(convertNumber(types.Long, to))
	}
	return conversion{}
}

func roundToInt64(x decimal.Exact) (int64, bool) { return x.Round(0, decimal.HalfUp).Int64() }

// addExact returns x + y, and reports whether the sum did not overflow.
func addExact(x, y int64) (int64, bool) { return x + y, x+y < x == (y < 0) }

// multiplyExact returns x * factor, and reports whether the product did not overflow. The factor must not be negative.
func multiplyExact(x, factor int64) (int64, bool) {
	high, low := bits.Mul64(uint64(x), uint64(factor))
	return int64(low), int64(high)-x>>63&factor == int64(low)>>63
}
