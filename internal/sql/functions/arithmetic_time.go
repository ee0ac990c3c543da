package functions

import (
	"math"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
)

const intervalOverflow = "INTERVAL_ARITHMETIC_OVERFLOW"

var (
	yearsToMonths = types.Interval(types.Year, types.Month)
	daysToSeconds = types.Interval(types.Day, types.Second)
	wholeDays     = types.Interval(types.Day, types.Day)
)

func isTemporal(t *types.Type) bool { return isDatetime(t) || isInterval(t) }

// temporalArithmetic binds an operator of which at least one operand is a date, a timestamp or an interval.
func (c *call) temporalArithmetic(op kernels.Operation) expr.Expr {
	// Put the date or timestamp that is shifted, or the interval that is scaled, on the left.
	if op == kernels.Plus && !isDatetime(c.typeOf(0)) && !isInterval(c.typeOf(1)) ||
		op == kernels.Times && isInterval(c.typeOf(1)) {
		c.args[0], c.args[1] = c.args[1], c.args[0]
	}
	left, right := c.typeOf(0), c.typeOf(1)
	switch {
	case (op == kernels.Times || op == kernels.Quotient) && isANSIInterval(left):
		return c.scaleInterval(op)
	case (op == kernels.Times || op == kernels.Quotient) && left.Kind == types.KindCalendar:
		return c.scaleCalendar(op)
	case op > kernels.Minus:
	case isDatetime(left) && isInterval(right):
		return c.move(op)
	case left.Kind == types.KindString && isInterval(right):
		c.coerce(0, types.Timestamp)
		return c.cast(c.move(op), types.String)
	case isInterval(left) || isInterval(right):
		return c.addIntervals(op)
	case left.Kind == types.KindDate && right.IsNumeric():
		return addDays(op)(c)
	case op == kernels.Minus && !left.IsNumeric() && !right.IsNumeric():
		return c.timeBetween()
	case right.Kind == types.KindNull:
		c.coerce(1, daysToSeconds)
		return c.move(op)
	}
	c.castOperands(nil)
	return nil
}

func (c *call) addIntervals(op kernels.Operation) expr.Expr {
	t := c.wider(c.typeOf(0), c.typeOf(1))
	if !c.castOperands(t) || !isInterval(t) {
		return c.wrongOperands("intervals")
	}
	if isANSIInterval(t) {
		return c.calculate(t, op, alwaysFails, intervalOverflow)
	}
	sign := signOf(op)
	return c.lifted(t, alwaysFails, lift2(func(c *rowState, x, y calendar) calendar {
		months, days := int64(x.Months)+sign*int64(y.Months), int64(x.Days)+sign*int64(y.Days)
		nanos, ok := addExact(x.Nanoseconds, sign*y.Nanoseconds)
		if !ok || months != int64(int32(months)) || days != int64(int32(days)) {
			c.fail(intervalOverflow, "the result is too long for an interval")
		}
		return calendar{Months: int32(months), Days: int32(days), Nanoseconds: nanos}
	}))
}

func signOf(op kernels.Operation) int64 {
	if op == kernels.Minus {
		return -1
	}
	return 1
}

// scaleInterval multiplies or divides an interval, and rounds half up to a month or a microsecond.
func (c *call) scaleInterval(op kernels.Operation) expr.Expr {
	t := daysToSeconds
	if c.kindOf(0) == types.KindYearMonth {
		t = yearsToMonths
	}
	high := maxValue(t)
	check := func(c *rowState, n int64, ok, zero bool) int64 {
		if zero && op == kernels.Quotient {
			c.fail("INTERVAL_DIVIDED_BY_ZERO", "division of an interval by zero")
		} else if !ok || n > high || n < ^high {
			c.fail(intervalOverflow, "the result is too long for an interval")
		}
		return n
	}
	var scale loop
	if isExact(c.typeOf(1)) {
		factor := asDecimal(c.typeOf(1))
		c.coerce(1, factor)
		scale = lift2(func(c *rowState, length int64, by decimal.Num) int64 {
			x, y, zero := decimal.OfInt(length, 0), decimal.Of(by, factor.Scale), by == decimal.Num{}
			if op == kernels.Times {
				x = x.Mul(y)
			} else if !zero {
				x = x.Div(y, 0)
			}
			n, ok := roundToInt64(x)
			return check(c, n, ok, zero)
		})
	} else {
		c.coerce(1, types.Double)
		scale = lift2(func(c *rowState, length int64, by float64) int64 {
			f := float64(length) * by
			if op == kernels.Quotient {
				f = float64(length) / by
			}
			return check(c, int64(math.Round(f)), math.Abs(f) < math.MaxInt64, by == 0)
		})
	}
	c.args[0] = c.converted(c.args[0], types.Long, asLong(c.typeOf(0)))
	scaled := conversion{kernel: scale.kernel(types.Long, c.raises(alwaysFails))}
	e := c.strict(t, alwaysFails, scaled.then(convertNumber(types.Long, t)).kernel)
	if !c.try {
		e.Nulls = nullIfAnyIs // Spark calls the quotient of numbers nullable, but not that of an interval.
	}
	return e
}

// scaleCalendar multiplies or divides each part of a calendar interval. A fraction of a month is dropped, and one of a day is kept as time.
func (c *call) scaleCalendar(op kernels.Operation) expr.Expr {
	c.coerce(1, types.Double)
	e := c.lifted(types.Calendar, failsIfANSI, lift2(func(c *rowState, i calendar, by float64) calendar {
		months, days, micros := float64(i.Months)*by, float64(i.Days)*by, float64(i.Nanoseconds/1000)*by
		if op == kernels.Quotient {
			months, days, micros = float64(i.Months)/by, float64(i.Days)/by, float64(i.Nanoseconds/1000)/by
		}
		micros = math.Floor(micros + float64(civil.Day*(days-math.Trunc(days))) + 0.5)
		switch {
		case op == kernels.Quotient && by == 0:
			c.fail("INTERVAL_DIVIDED_BY_ZERO", "division of an interval by zero")
		case !(math.Abs(months) <= math.MaxInt32 && math.Abs(days) <= math.MaxInt32 && math.Abs(micros) < math.MaxInt64/1000):
			c.fail("ARITHMETIC_OVERFLOW", "the result is too long for an interval")
		}
		return calendar{Months: int32(months), Days: int32(days), Nanoseconds: int64(micros) * 1000}
	}))
	e.Nulls = nil
	return e
}

// addDays binds the addition or subtraction of a date and a count of days.
func addDays(op kernels.Operation) binding {
	return func(c *call) expr.Expr {
		if t := c.typeOf(1); t.IsNumeric() && t.Kind > types.KindInt {
			return c.mismatch(1, types.Int)
		}
		c.want(types.Date, types.Int)
		return c.calculate(types.Date, op, neverFails, "")
	}
}

// move adds an interval to a date or a timestamp, or subtracts it.
func (c *call) move(op kernels.Operation) expr.Expr {
	by, sign := c.typeOf(1), signOf(op)
	if c.kindOf(0) == types.KindDate {
		if by.Kind != types.KindDayTime || by.Equal(wholeDays) {
			return c.moveDate(sign)
		}
		c.coerce(0, types.Timestamp)
	}
	t := c.typeOf(0)
	zone := c.zoneOf(t)
	switch {
	case by.Kind == types.KindYearMonth:
		return c.lifted(t, alwaysFails, lift2(func(c *rowState, at int64, months int32) int64 {
			return c.addInterval(at, sign*int64(months), 0, 0, zone)
		}))
	case by.Kind == types.KindCalendar:
		return c.lifted(t, alwaysFails, lift2(func(c *rowState, at int64, i calendar) int64 {
			return c.addInterval(at, sign*int64(i.Months), sign*int64(i.Days), sign*(i.Nanoseconds/1000), zone)
		}))
	case civil.IsUTC(zone):
		return c.calculate(t, op, alwaysFails, "DATETIME_OVERFLOW")
	}
	return c.lifted(t, alwaysFails, lift2(func(c *rowState, at, micros int64) int64 {
		return c.addInterval(at, 0, sign*(micros/civil.Day), sign*(micros%civil.Day), zone)
	}))
}

// addInterval adds months and days to an instant according to a zone's calendar, and then adds micros as elapsed time.
func (c *rowState) addInterval(at, months, days, micros int64, zone *time.Location) int64 {
	if months != 0 || days != 0 {
		local := civil.Local(at, zone)
		date := civil.AddMonths(civil.FloorDiv(local, civil.Day), months) + days
		at = civil.InstantNear(c.joinDateTime(date, civil.FloorMod(local, civil.Day)), at, zone)
	}
	at, ok := addExact(at, micros)
	if !ok {
		c.timeOverflow()
	}
	return at
}

// date converts a count of days to a date, and fails if it is out of range.
func (c *rowState) date(days int64) int32 {
	if days != int64(int32(days)) {
		c.timeOverflow()
	}
	return int32(days)
}

func (c *call) moveDate(sign int64) expr.Expr {
	var move loop
	ansi := c.ANSI
	switch c.kindOf(1) {
	case types.KindYearMonth:
		move = lift2(func(c *rowState, date, months int32) int32 {
			return c.date(civil.AddMonths(int64(date), sign*int64(months)))
		})
	case types.KindDayTime:
		move = lift2(func(c *rowState, date int32, micros int64) int32 {
			return c.date(int64(date) + sign*(micros/civil.Day))
		})
	default:
		move = lift2(func(c *rowState, date int32, i calendar) int32 {
			if ansi && i.Nanoseconds != 0 {
				c.fail("INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION", "a date cannot be moved by part of a day; cast it to a timestamp first")
			}
			days := sign*int64(i.Days) + civil.FloorDiv(sign*(i.Nanoseconds/1000), civil.Day)
			return c.date(civil.AddMonths(int64(date), sign*int64(i.Months)) + days)
		})
	}
	return c.lifted(types.Date, alwaysFails, move)
}

// timeBetween subtracts two dates or timestamps. It compares local wall-clock times, not instants.
func (c *call) timeBetween() expr.Expr {
	t, other := c.typeOf(0), c.typeOf(1)
	if !isDatetime(t) {
		t = other
	} else if isDatetime(other) {
		t = c.wider(t, other)
	}
	c.want(t)
	if t.Kind == types.KindDate {
		return c.lifted(wholeDays, alwaysFails, lift2(func(c *rowState, end, start int32) int64 {
			return c.joinDateTime(int64(end)-int64(start), 0)
		}))
	}
	zone := c.zoneOf(t)
	return c.lifted(daysToSeconds, alwaysFails, lift2(func(c *rowState, end, start int64) int64 {
		end, start = civil.Local(end, zone), civil.Local(start, zone)
		if end-start > end != (start < 0) {
			c.timeOverflow()
		}
		return end - start
	}))
}
