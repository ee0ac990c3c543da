package functions

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
)

func calendarFunctions() []function {
	date := types.Date
	return []function{
		{"date_add dateadd", "[unit, ]start, days", "Adds days to a date. With a unit as the first argument, it is the same as timestampadd.",
			orWithUnit(bindTimestampAdd, addDays(kernels.Plus))},
		{"date_sub", "start, days", "Subtracts days from a date.", addDays(kernels.Minus)},
		{"datediff date_diff", "[unit, ]end, start",
			"The number of days from `start` to `end`. With a unit as the first argument, it is the same as timestampdiff.",
			orWithUnit(bindTimestampDiff,
				scalar(types.Int, neverFails, pure2(func(end, start int32) int32 { return end - start }), date))},
		{"add_months", "start, months", "Adds months to a date. If the resulting month is too short for the day, it gives that month's last day.",
			scalar(date, alwaysFails, lift2(func(c *rowState, start, months int32) int32 {
				return c.date(civil.AddMonths(int64(start), int64(months)))
			}), date, types.Int)},
		{"months_between", "end, start[, round]",
			"The months from `start` to `end`. A partial month counts in 31sts. It is rounded to 8 places unless `round` is false.",
			withDefault(2, expr.Bool(true), bindMonthsBetween)},
		{"last_day", "date", "The last day of the month.", scalar(date, neverFails, pure1(lastDay), date)},
		{"next_day", "date, weekday", "The first date after `date` that falls on a weekday such as 'Mon'.",
			scalar(date, failsIfANSI, lift2(nextDay), date, types.String)},
		{"timestampadd", "unit, count, timestamp", "Adds `count` units to a timestamp. The units range from MICROSECOND to YEAR.",
			bindTimestampAdd},
		{"timestampdiff timediff", "unit, start, end", "The number of whole units from `start` to `end`.", bindTimestampDiff},
		{"date_trunc", "unit, timestamp", "Truncates a timestamp to the start of a unit, from 'MICROSECOND' to 'YEAR'.", bindDateTrunc},
		{"trunc", "date, unit", "Truncates a date to the start of its 'WEEK', 'MONTH', 'QUARTER' or 'YEAR'.", bindTrunc},
	}
}

func orWithUnit(withUnit, without binding) binding {
	return func(c *call) expr.Expr {
		if len(c.args) == 3 {
			return withUnit(c)
		}
		return without(c)
	}
}

func lastDay(date int32) int32 {
	year, month, day := civil.Split(int64(date))
	return date + int32(civil.DaysIn(year, month)-day)
}

func nextDay(c *rowState, date int32, name string) int32 {
	for ahead := range int32(7) {
		full := time.Weekday(dayOfWeek(int64(date)+int64(ahead)+1) - 1).String()
		if strings.EqualFold(name, full) || strings.EqualFold(name, full[:3]) || strings.EqualFold(name, full[:2]) {
			return date + ahead + 1
		}
	}
	c.fail("ILLEGAL_DAY_OF_WEEK", "%.*q is not a day of the week, such as Mon or Monday", quotedLength, name)
	return 0
}

func bindMonthsBetween(c *call) expr.Expr {
	c.want(types.Timestamp, types.Timestamp, types.Boolean)
	zone := c.TimeZone
	split := func(at int64) (months int, seconds int64, day int, last bool) {
		date := civil.FloorDiv(civil.Local(at, zone), civil.Day)
		year, month, day := civil.Split(date)
		seconds = (at-civil.Instant(date*civil.Day, zone))/civil.Second + int64(day)*(civil.Day/civil.Second)
		return year*12 + month, seconds, day, day == civil.DaysIn(year, month)
	}
	return c.lifted(types.Double, neverFails, lift3(func(_ *rowState, end, start int64, round bool) float64 {
		endMonths, endSeconds, endDay, endIsLast := split(end)
		startMonths, startSeconds, startDay, startIsLast := split(start)
		months := float64(endMonths - startMonths)
		if endDay != startDay && (!endIsLast || !startIsLast) {
			months += float64(endSeconds-startSeconds) / (31 * civil.Day / civil.Second)
		}
		if round {
			return math.Floor(months*1e8+0.5) / 1e8
		}
		return months
	}))
}

// A period is a length of time in calendar months, calendar days and microseconds. For a unit of time, exactly one field is set.
type period struct{ months, days, micros int64 }

var periods = map[string]period{
	"year": {months: 12}, "quarter": {months: 3}, "month": {months: 1}, "week": {days: 7}, "day": {days: 1},
	"hour": {micros: civil.Hour}, "minute": {micros: civil.Minute}, "second": {micros: civil.Second},
	"millisecond": {micros: civil.Millisecond}, "microsecond": {micros: 1},
}

// period returns the unit that the first argument names.
func (c *call) period() period {
	name := strings.ToLower(c.constantString(0))
	if name == "dayofyear" {
		name = "day"
	}
	p, ok := periods[name]
	if !ok {
		c.report(fault.Failed("INVALID_PARAMETER_VALUE.DATETIME_UNIT", "%q is not a unit of time", name).
			WithHint("%s", fault.Suggest(name, slices.Sorted(maps.Keys(periods)))))
	}
	return p
}

func bindTimestampAdd(c *call) expr.Expr {
	unit, zone := c.period(), c.timestamp(2)
	c.coerce(1, types.Long)
	return c.lifted(c.typeOf(2), alwaysFails, lift3(func(c *rowState, _ string, count, at int64) int64 {
		micros, ok := multiplyExact(count, unit.micros)
		if !ok || unit.micros == 0 && count != int64(int32(count)) {
			c.timeOverflow()
		}
		return c.addInterval(at, count*unit.months, count*unit.days, micros, zone)
	}))
}

func bindTimestampDiff(c *call) expr.Expr {
	unit, t := c.period(), types.Timestamp
	if c.kindOf(1) == types.KindTimestampNTZ && c.kindOf(2) == types.KindTimestampNTZ {
		t = types.TimestampNTZ
	}
	c.want(nil, t)
	zone := c.zoneOf(t)
	return c.lifted(types.Long, neverFails, lift3(func(_ *rowState, _ string, start, end int64) int64 {
		start, end = civil.Local(start, zone), civil.Local(end, zone)
		if unit.months == 0 {
			return (end - start) / (unit.days*civil.Day + unit.micros)
		}
		return wholeMonths(start, end) / unit.months
	}))
}

// wholeMonths returns the number of complete months from one local time to another.
func wholeMonths(start, end int64) int64 {
	if end < start {
		return -wholeMonths(end, start)
	}
	split := func(local int64) (months, rest int64) {
		year, month, day := civil.Split(civil.FloorDiv(local, civil.Day))
		return int64(year*12 + month), int64(day)*civil.Day + civil.FloorMod(local, civil.Day)
	}
	startMonths, startRest := split(start)
	endMonths, endRest := split(end)
	if endRest < startRest {
		endMonths--
	}
	return endMonths - startMonths
}

// truncationUnit returns the unit for date_trunc or trunc. For an unknown name it returns the zero period, which gives a NULL result.
func truncationUnit(name string) (period, error) {
	name = strings.ToLower(name)
	switch name {
	case "yyyy", "yy":
		name = "year"
	case "mm", "mon":
		name = "month"
	case "dd":
		name = "day"
	}
	return periods[name], nil
}

// start returns the first date of the period that contains date. The period must be a day or longer.
func (p period) start(date int64) int64 {
	switch {
	case p.months > 0:
		year, month, _ := civil.Split(date)
		return civil.Date(year, month-(month-1)%int(p.months), 1)
	case p.days > 1:
		return date - int64(civil.Weekday(date))
	}
	return date
}

func bindDateTrunc(c *call) expr.Expr {
	c.want(types.String, types.Timestamp)
	unitOf, _ := prepare(c, 0, truncationUnit)
	zone := c.TimeZone
	return c.lifted(types.Timestamp, neverFails, lift2(func(c *rowState, name string, at int64) int64 {
		unit, _ := unitOf(c, name)
		c.nullIf(unit == period{})
		local := civil.Local(at, zone)
		if unit.micros > 0 {
			return civil.InstantNear(local-civil.FloorMod(local, unit.micros), at, zone)
		}
		return civil.Instant(unit.start(civil.FloorDiv(local, civil.Day))*civil.Day, zone)
	}))
}

func bindTrunc(c *call) expr.Expr {
	c.want(types.Date, types.String)
	unitOf, _ := prepare(c, 1, truncationUnit)
	return c.lifted(types.Date, neverFails, lift2(func(c *rowState, date int32, name string) int32 {
		unit, _ := unitOf(c, name)
		c.nullIf(unit.months == 0 && unit.days <= 1)
		return int32(unit.start(int64(date)))
	}))
}
