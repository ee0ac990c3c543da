package functions

import (
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func timeFieldFunctions() []function {
	return []function{
		{"year", "date", "The year.", dateField(yearOf)},
		{"quarter", "date", "The quarter, from 1 to 4.", dateField(quarterOf)},
		{"month", "date", "The month, from 1 to 12.", dateField(monthOf)},
		{"day dayofmonth", "date", "The day of the month.", dateField(dayOf)},
		{"dayofyear", "date", "The day of the year, from 1.", dateField(civil.YearDay)},
		{"dayofweek", "date", "The day of the week, from 1 for Sunday.", dateField(dayOfWeek)},
		{"weekday", "date", "The day of the week, from 0 for Monday.", dateField(civil.Weekday)},
		{"weekofyear", "date", "The ISO 8601 week.", dateField(weekOf)},
		{"dayname", "date", "The three-letter name of the day of the week.", dateName("EEE")},
		{"monthname", "date", "The three-letter name of the month.", dateName("MMM")},
		{"hour", "timestamp", "The hour, from 0 to 23.", clockField(civil.Hour, 24)},
		{"minute", "timestamp", "The minute.", clockField(civil.Minute, 60)},
		{"second", "timestamp", "The second, without its fraction.", clockField(civil.Second, 60)},
		{"extract date_part datepart", "field, source", "A field of a date, timestamp or interval. Also EXTRACT(field FROM source).",
			bindExtract},
	}
}

func yearOf(date int64) int {
	year, _, _ := civil.Split(date)
	return year
}

func monthOf(date int64) int {
	_, month, _ := civil.Split(date)
	return month
}

func dayOf(date int64) int {
	_, _, day := civil.Split(date)
	return day
}

func weekOf(date int64) int {
	_, week := civil.Week(date)
	return week
}

func weekYearOf(date int64) int {
	year, _ := civil.Week(date)
	return year
}

func quarterOf(date int64) int { return (monthOf(date) + 2) / 3 }
func dayOfWeek(date int64) int { return civil.Weekday(date+1) + 1 }

func dateField(field func(date int64) int) binding {
	return scalar(types.Int, neverFails, lift1(func(_ *rowState, date int32) int32 { return int32(field(int64(date))) }), types.Date)
}

func dateName(pattern string) binding {
	return func(c *call) expr.Expr {
		c.want(types.Date)
		return c.apply("date_format", c.cast(c.args[0], types.TimestampNTZ), expr.String(pattern))
	}
}

// timestamp casts an argument to a timestamp unless it is a timestamp_ntz, and returns the time zone in which to interpret it.
func (c *call) timestamp(i int) *time.Location {
	if c.kindOf(i) != types.KindTimestampNTZ {
		c.coerce(i, types.Timestamp)
	}
	return c.zoneOf(c.typeOf(i))
}

func clockField(unit, count int64) binding {
	return func(c *call) expr.Expr {
		zone := c.timestamp(0)
		return c.lifted(types.Int, neverFails, lift1(func(_ *rowState, at int64) int32 {
			return int32(civil.FloorMod(civil.Local(at, zone), unit*count) / unit)
		}))
	}
}

// fractionalSeconds is the type of a second with its microseconds.
var fractionalSeconds = types.Decimal(8, 6)

// unitSpellings holds the names that extract takes for each unit.
var unitSpellings = [...][]string{
	types.Year:   {"year", "y", "years", "yr", "yrs"},
	types.Month:  {"month", "mon", "mons", "months"},
	types.Day:    {"day", "d", "days"},
	types.Hour:   {"hour", "h", "hours", "hr", "hrs"},
	types.Minute: {"minute", "m", "min", "mins", "minutes"},
	types.Second: {"second", "s", "sec", "seconds", "secs"},
}

func bindExtract(c *call) expr.Expr {
	if field, ok := constant(c.args[0]); ok && field.IsNull() {
		return expr.Null(types.Double)
	}
	name := strings.ToLower(c.constantString(0))
	c.name, c.args = "extract "+name, c.args[1:]
	unit := slices.IndexFunc(unitSpellings[:], func(spellings []string) bool { return slices.Contains(spellings, name) })
	switch t := c.typeOf(0); {
	case isANSIInterval(t) && unit >= int(t.From) && unit <= int(t.To):
		return c.ansiIntervalField(types.Unit(unit))
	case t.Kind == types.KindCalendar && unit >= 0:
		return c.calendarField(types.Unit(unit))
	case isInterval(t):
		return c.refuse("INVALID_EXTRACT_FIELD", "an %s has no field %q", t, name)
	case unit == int(types.Second):
		zone := c.timestamp(0)
		return c.lifted(fractionalSeconds, neverFails, pure1(func(at int64) decimal.Num {
			return decimal128.FromI64(civil.FloorMod(civil.Local(at, zone), civil.Minute))
		}))
	case unit >= 0:
		return c.apply(types.Unit(unit).String(), c.args[0])
	}
	switch name {
	case "quarter", "qtr":
		return dateField(quarterOf)(c)
	case "week", "w", "weeks":
		return dateField(weekOf)(c)
	case "yearofweek":
		return dateField(weekYearOf)(c)
	case "dayofweek", "dow":
		return dateField(dayOfWeek)(c)
	case "dayofweek_iso", "dow_iso":
		return dateField(func(date int64) int { return civil.Weekday(date) + 1 })(c)
	case "doy":
		return dateField(civil.YearDay)(c)
	}
	return c.report(fault.Failed("INVALID_EXTRACT_FIELD", "a date or timestamp has no field %q", name).
		WithHint("choose from year, yearofweek, quarter, month, week, day, dow, dow_iso, doy, hour, minute and second"))
}

func (c *call) ansiIntervalField(unit types.Unit) expr.Expr {
	c.args[0] = c.converted(c.args[0], types.Long, asLong(c.typeOf(0)))
	return intervalField(c, unit, func(length int64) int64 { return length })
}

func (c *call) calendarField(unit types.Unit) expr.Expr {
	return intervalField(c, unit, func(i calendar) int64 {
		if unit <= types.Month {
			return int64(i.Months)
		}
		return int64(i.Days)*civil.Day + i.Nanoseconds/1000
	})
}

// intervalField extracts a field from an interval. The function length returns the
// interval's length in months or microseconds, whichever suits the unit.
func intervalField[T any](c *call, unit types.Unit, length func(T) int64) expr.Expr {
	size := text.UnitSize(unit)
	switch unit {
	case types.Year, types.Day:
		return c.lifted(types.Int, neverFails, pure1(func(i T) int32 { return int32(length(i) / size) }))
	case types.Second:
		return c.lifted(fractionalSeconds, neverFails, pure1(func(i T) decimal.Num { return decimal128.FromI64(length(i) % civil.Minute) }))
	}
	larger := text.UnitSize(unit - 1)
	return c.lifted(types.Byte, neverFails, pure1(func(i T) int8 { return int8(length(i) % larger / size) }))
}
