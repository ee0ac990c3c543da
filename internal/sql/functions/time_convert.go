package functions

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func timeConversionFunctions() []function {
	ts, ntz := types.Timestamp, types.TimestampNTZ
	now := func(t *types.Type) binding { return func(c *call) expr.Expr { return c.cast(&expr.Clock{}, t) } }
	retype := func(from, to *types.Type) binding { return scalar(to, neverFails, retyped, from) }
	return []function{
		{"current_timestamp now", "", "The time at which the micro-batch was planned. A replay of the micro-batch sees the same time.", now(ts)},
		{"current_date curdate", "", "The date of current_timestamp.", now(types.Date)},
		{"localtimestamp", "", "current_timestamp as a timestamp_ntz.", now(ntz)},
		{"current_timezone", "", "The session's time zone.",
			func(c *call) expr.Expr { return expr.String(cmp.Or(c.TimeZone, time.UTC).String()) }},
		{"to_date", "expr[, pattern]", "Casts a value to a date, or parses a string with a pattern.", parsingTime(types.Date)},
		{"try_to_date", "expr[, pattern]", "Like to_date, but NULL for malformed input.", tryVariant(parsingTime(types.Date))},
		{"to_timestamp to_timestamp_ltz", "expr[, pattern]", "Casts a value to a timestamp, or parses a string with a pattern.", parsingTime(ts)},
		{"to_timestamp_ntz", "expr[, pattern]", "Like to_timestamp, for a timestamp_ntz.", parsingTime(ntz)},
		{"try_to_timestamp", "expr[, pattern]", "Like to_timestamp, but NULL for malformed input.", tryVariant(parsingTime(ts))},
		{"date_format", "timestamp, pattern", "Formats a timestamp with a pattern such as 'yyyy-MM-dd HH:mm'.", bindDateFormat},
		{"unix_timestamp", "[expr[, pattern]]",
			"Converts a time or a string to seconds since 1970. Without arguments, it converts current_timestamp.",
			withDefault(0, &expr.Clock{}, bindUnixTimestamp)},
		{"to_unix_timestamp", "expr[, pattern]", "Converts a time, or a string parsed with a pattern, to seconds since 1970.", bindUnixTimestamp},
		{"from_unixtime", "seconds[, pattern]", "Formats seconds since 1970 as a time.", func(c *call) expr.Expr {
			c.optional(1, expr.String(defaultPattern))
			c.coerce(0, types.Long)
			return c.apply("date_format", c.cast(c.args[0], ts), c.args[1])
		}},
		{"timestamp_seconds", "seconds", "Converts seconds since 1970, which may have a fraction, to a timestamp.", bindTimestampSeconds},
		{"timestamp_millis", "millis", "Converts milliseconds since 1970 to a timestamp.", sinceEpoch(civil.Millisecond)},
		{"timestamp_micros", "micros", "Converts microseconds since 1970 to a timestamp.", sinceEpoch(1)},
		{"unix_seconds", "timestamp", "The whole seconds since 1970.", countSinceEpoch(civil.Second)},
		{"unix_millis", "timestamp", "The whole milliseconds since 1970.", countSinceEpoch(civil.Millisecond)},
		{"unix_micros", "timestamp", "The microseconds since 1970.", retype(ts, types.Long)},
		{"unix_date", "date", "The days since 1970.", retype(types.Date, types.Int)},
		{"date_from_unix_date", "days", "Converts days since 1970 to a date.", retype(types.Int, types.Date)},
		{"make_date", "year, month, day", "The date with the given fields.", scalar(types.Date, failsIfANSI, lift3(makeDate), types.Int)},
		{"make_timestamp make_timestamp_ltz", "year[, month, day, hour, minute, second[, zone]]",
			"The timestamp with the given fields. The second may have a fraction. Given only a date, it gives that date's midnight.",
			makeTimestamp(ts)},
		{"make_timestamp_ntz", "year, month, day, hour, minute, second", "Like make_timestamp, for a timestamp_ntz.", makeTimestamp(ntz)},
		{"make_interval", "[years[, months[, weeks[, days[, hours[, minutes[, seconds]]]]]]]",
			"A calendar interval that is the sum of the given amounts.", bindMakeInterval},
		{"try_make_timestamp try_make_timestamp_ltz", "year[, month, day, hour, minute, second[, zone]]",
			"Like make_timestamp, but NULL for fields out of range.", withoutANSI(makeTimestamp(ts))},
		{"try_make_timestamp_ntz", "year, month, day, hour, minute, second", "Like try_make_timestamp, for a timestamp_ntz.",
			withoutANSI(makeTimestamp(ntz))},
		{"try_make_interval", "years[, months[, weeks[, days[, hours[, minutes[, seconds]]]]]]", "Like make_interval, but NULL on overflow.",
			tryVariant(bindMakeInterval)},
		{"make_dt_interval", "[days[, hours[, minutes[, seconds]]]]", "A day-time interval that is the sum of the given amounts.",
			intervalOfAmounts(types.Interval(types.Day, types.Second), civil.Day, civil.Hour, civil.Minute, civil.Second)},
		{"make_ym_interval", "[years[, months]]", "A year-month interval that is the sum of the given amounts.",
			intervalOfAmounts(types.Interval(types.Year, types.Month), 12, 1)},
		{"convert_timezone", "[from, ]to, time",
			"Converts a timestamp_ntz from local time in one zone (the session's by default) to local time in another.", bindConvertTimezone},
		{"from_utc_timestamp", "timestamp, zone", "Converts a time from UTC to local time in a zone.", zoneShift(civil.Local)},
		{"to_utc_timestamp", "timestamp, zone", "Converts a time from local time in a zone to UTC.", zoneShift(civil.Instant)},
	}
}

const defaultPattern = "yyyy-MM-dd HH:mm:ss"

func parsingTime(to *types.Type) binding {
	return func(c *call) expr.Expr {
		if len(c.args) == 1 || isDatetime(c.typeOf(0)) {
			if to.Kind == types.KindDate && !isDatetime(c.typeOf(0)) {
				c.coerce(0, types.String)
			}
			return castTo(to)(c)
		}
		c.want(types.String)
		t, policy := types.Timestamp, c.TimeParser
		if to.Kind == types.KindTimestampNTZ {
			t = to
		}
		if to.Kind == types.KindTimestampNTZ && policy == text.Legacy { // Spark 2 had no such type.
			policy = text.Corrected
		}
		patternOf, compiling := prepare(c, 1, func(source string) (*text.Pattern, error) {
			return policy.CompileParser(source, text.InFunctions)
		})
		zone, local := c.TimeZone, t.Kind == types.KindTimestampNTZ
		tolerant := !c.raises(failsIfANSI)
		if policy == text.Exception {
			c.try, compiling = false, alwaysFails
		}
		parsed := c.lifted(t, max(failsIfANSI, compiling), lift2(func(c *rowState, s, source string) (at int64) {
			pattern, ok := patternOf(c, source)
			if ok && local {
				at, ok = pattern.ParseLocal(s)
			} else if ok {
				at, ok = pattern.Parse(s, zone)
			}
			c.nullIf(!ok)
			if !ok && pattern != nil {
				c.raise(pattern.CheckLegacy(s))
			}
			if !ok && !tolerant && pattern != nil {
				c.fail("CANNOT_PARSE_TIMESTAMP", "%.*q is no time in the pattern %q%s", quotedLength, s, source, pattern.Explain(s))
			}
			return at
		}))
		if tolerant {
			parsed.Nulls = nil
		}
		return c.cast(parsed, to)
	}
}

func bindDateFormat(c *call) expr.Expr {
	zone := c.timestamp(0)
	c.coerce(1, types.String)
	patternOf, compiling := prepare(c, 1, func(source string) (*text.Pattern, error) {
		return c.TimeParser.CompilePattern(source, text.InFunctions)
	})
	return c.lifted(types.String, compiling, lift2(func(c *rowState, at int64, source string) string {
		if pattern, ok := patternOf(c, source); ok {
			return c.keep(pattern.Append(c.buffer(), at, zone))
		}
		return ""
	}))
}

func bindUnixTimestamp(c *call) expr.Expr {
	c.optional(1, expr.String(defaultPattern))
	if c.kindOf(0) != types.KindTimestampNTZ {
		c.args[0] = c.apply("to_timestamp", c.args...)
	}
	c.args = c.args[:1]
	return c.lifted(types.Long, neverFails, pure1(func(at int64) int64 { return at / civil.Second }))
}

func bindTimestampSeconds(c *call) expr.Expr {
	t := c.typeOf(0)
	switch {
	case t.IsIntegral():
		return sinceEpoch(civil.Second)(c)
	case t.Kind == types.KindDecimal:
		return c.lifted(types.Timestamp, alwaysFails, lift1(func(c *rowState, seconds decimal.Num) int64 {
			micros, ok := decimal.Of(seconds, t.Scale).Shift(6).Int64()
			if !ok {
				c.timeOverflow()
			}
			return micros
		}))
	}
	c.want(types.Double)
	e := c.lifted(types.Timestamp, neverFails, lift1(func(c *rowState, seconds float64) int64 {
		c.nullIf(!isFinite(seconds))
		return saturate(seconds*civil.Second, math.MaxInt64)
	}))
	e.Nulls = nil
	return e
}

func sinceEpoch(unit int64) binding {
	return func(c *call) expr.Expr {
		if !c.typeOf(0).IsIntegral() && c.kindOf(0) != types.KindNull {
			return c.mismatch(0, "an integer")
		}
		c.want(types.Long)
		return c.lifted(types.Timestamp, alwaysFails, lift1(func(c *rowState, count int64) int64 {
			micros, ok := multiplyExact(count, unit)
			if !ok {
				c.timeOverflow()
			}
			return micros
		}))
	}
}

func countSinceEpoch(unit int64) binding {
	return scalar(types.Long, neverFails, lift1(func(_ *rowState, at int64) int64 { return civil.FloorDiv(at, unit) }), types.Timestamp)
}

func makeDate(c *rowState, year, month, day int32) int32 {
	if !civil.Valid(int(year), int(month), int(day)) {
		c.fail("DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION", "the year %d has no month %d with a day %d", year, month, day)
	}
	return c.date(civil.Date(int(year), int(month), int(day)))
}

func makeTimestamp(t *types.Type) binding {
	return func(c *call) expr.Expr {
		switch {
		case len(c.args) == 1:
			c.want(types.Date)
			return c.cast(c.args[0], t)
		case len(c.args) < 6:
			return c.refuse("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "%s takes a date alone, or all six fields from the year to the second", c.name)
		}
		c.want(types.Int, types.Int, types.Int, types.Int, types.Int, types.Decimal(16, 6), types.String)
		zone := c.args[6:]
		c.args = []expr.Expr{c.apply("make_date", c.args[:3]...), c.args[3], c.args[4], c.args[5]}
		local := c.lifted(types.TimestampNTZ, failsIfANSI, liftRows(addTimeOfDay))
		if len(zone) == 0 {
			return c.cast(local, t)
		}
		c.TimeZone = time.UTC // so that the cast does not change the time
		return c.apply("to_utc_timestamp", c.cast(local, t), zone[0])
	}
}

// addTimeOfDay combines a date with an hour, a minute and a second. The second may be exactly 60.
func addTimeOfDay(r *run, args []arrow.Array) func(row int) int64 {
	dates, hours, minutes := column.Values[int32](args[0]), column.Values[int32](args[1]), column.Values[int32](args[2])
	seconds := column.Values[decimal.Num](args[3])
	return func(row int) int64 {
		hour, minute, micros := int64(hours[row]), int64(minutes[row]), int64(seconds[row].LowBits())
		if min(hour, minute, micros) < 0 || hour > 23 || minute > 59 || micros > civil.Minute {
			r.fail("DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION", "no clock shows %d:%d:%v", hour, minute, float64(micros)/civil.Second)
		}
		return r.joinDateTime(int64(dates[row]), hour*civil.Hour+minute*civil.Minute+micros)
	}
}

func bindMakeInterval(c *call) expr.Expr {
	const wholeUnits = 6
	for i := range wholeUnits + 1 {
		c.optional(i, intLiteral(0))
	}
	c.want(append(slices.Repeat([]*types.Type{types.Int}, wholeUnits), types.Decimal(18, 6))...)
	return c.lifted(types.Calendar, failsIfANSI, liftRows(func(r *run, args []arrow.Array) func(int) calendar {
		var amounts [wholeUnits][]int32
		for i := range amounts {
			amounts[i] = column.Values[int32](args[i])
		}
		seconds := column.Values[decimal.Num](args[wholeUnits])
		return func(row int) calendar {
			// Each pair is years and months, weeks and days, or hours and minutes.
			sum := func(pair int, ratio int64) int64 {
				return int64(amounts[2*pair][row])*ratio + int64(amounts[2*pair+1][row])
			}
			months, days := sum(0, 12), sum(1, 7)
			micros, minutesOK := multiplyExact(sum(2, 60), civil.Minute)
			micros, secondsOK := addExact(micros, int64(seconds[row].LowBits()))
			interval, ok := calendarOf(text.Interval{Months: int32(months), Days: int32(days), Micros: micros})
			if !ok || !minutesOK || !secondsOK || int64(interval.Months) != months || int64(interval.Days) != days {
				r.fail(intervalOverflow, "the result is too long for an interval")
			}
			return interval
		}
	}))
}

func zoneShift(shift func(int64, *time.Location) int64) binding {
	return func(c *call) expr.Expr {
		c.want(types.Timestamp, types.String)
		zoneOf, compiling := prepare(c, 1, text.ParseZone)
		return c.lifted(types.Timestamp, compiling, lift2(func(c *rowState, at int64, name string) int64 {
			zone, _ := zoneOf(c, name)
			return shift(at, zone)
		}))
	}
}
