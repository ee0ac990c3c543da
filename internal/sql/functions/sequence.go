package functions

import (
	"cmp"
	"math"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// maxElements limits the length of an array that sequence, array_repeat or array_insert builds.
const maxElements = 1 << 24

func bindSequence(c *call) expr.Expr {
	if isDatetime(c.typeOf(0)) {
		return c.timeSequence()
	}
	t := c.unify(c.args)
	if !t.IsIntegral() {
		return c.mismatch(0, "an integer, a date or a timestamp")
	}
	c.want(types.Long)
	count := lift3(countUp)
	if len(c.args) == 2 {
		count = lift2(func(c *rowState, start, stop int64) listResult {
			return countUp(c, start, stop, direction(start, stop))
		})
	}
	c.ANSI = false // the elements lie between the bounds, so narrowing them needs no check
	return c.cast(c.lifted(types.Array(types.Long), alwaysFails, count), types.Array(t))
}

func direction(start, stop int64) int64 { return int64(cmp.Or(cmp.Compare(stop, start), 1)) }

// steps returns how many whole steps fit between start and stop. If there is no such sequence, it fails the row and returns -1.
func (c *rowState) steps(start, stop, step int64) int64 {
	if start == stop {
		return 0
	}
	sign := direction(start, stop)
	if step == 0 || step < 0 != (sign < 0) {
		c.fail("", "the step of a sequence must lead from its start towards its stop")
		return -1
	}
	steps := uint64(sign*(stop-start)) / uint64(sign*step)
	if steps >= maxElements {
		c.fail("COLLECTION_SIZE_LIMIT_EXCEEDED", "a sequence may have at most %d elements", maxElements)
		return -1
	}
	return int64(steps)
}

func countUp(c *rowState, start, stop, step int64) listResult {
	for i := range c.steps(start, stop, step) + 1 {
		column.Append(c.elements, start+i*step)
	}
	return listResult{}
}

func (c *call) timeSequence() expr.Expr {
	t := c.unify(c.args[:2])
	if !isDatetime(t) {
		return c.mismatch(1, "a date or a timestamp")
	}
	along, zone := t, c.zoneOf(t)
	if t.Kind == types.KindDate {
		along = types.TimestampNTZ
	}
	c.want(along, along, nil)
	walk := func(c *rowState, start, stop int64, by period) listResult {
		if t.Kind == types.KindDate && by.micros != 0 {
			c.fail("", "a sequence of dates must step by whole days")
		}
		return c.walk(start, stop, by, zone)
	}
	var l loop
	switch {
	case len(c.args) == 2:
		l = lift2(func(c *rowState, start, stop int64) listResult {
			return walk(c, start, stop, period{days: direction(start, stop)})
		})
	case c.kindOf(2) == types.KindYearMonth:
		l = lift3(func(c *rowState, start, stop int64, months int32) listResult {
			return walk(c, start, stop, period{months: int64(months)})
		})
	case c.kindOf(2) == types.KindDayTime:
		l = lift3(func(c *rowState, start, stop, micros int64) listResult {
			return walk(c, start, stop, period{days: micros / civil.Day, micros: micros % civil.Day})
		})
	case c.kindOf(2) == types.KindCalendar:
		l = lift3(func(c *rowState, start, stop int64, i calendar) listResult {
			return walk(c, start, stop, period{int64(i.Months), int64(i.Days), i.Nanoseconds / 1000})
		})
	default:
		return c.mismatch(2, "an interval")
	}
	return c.cast(c.lifted(types.Array(along), alwaysFails, l), types.Array(t))
}

// walk appends the times from start to stop. Each is computed as start plus a multiple of the step, so a
// day of the month that is clamped in a short month does not affect later ones.
func (c *rowState) walk(start, stop int64, by period, zone *time.Location) listResult {
	const shortestMonth = 28
	roughly := saturate(float64(by.months*shortestMonth+by.days)*civil.Day+float64(by.micros), math.MaxInt64)
	// A daylight saving transition may leave room for one more step than a fixed step length would.
	steps, sign := c.steps(start, stop, roughly), direction(start, stop)
	if steps >= 0 && start != stop {
		steps++
	}
	for i := int64(0); i <= steps && c.err == nil; i++ {
		at := c.addInterval(start, i*by.months, i*by.days, i*by.micros, zone)
		if int64(cmp.Compare(at, stop)) == sign {
			break
		}
		column.Append(c.elements, at)
	}
	return listResult{}
}
