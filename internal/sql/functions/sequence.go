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

// longestSequence bounds the elements that one row of sequence makes.
const longestSequence = 1 << 24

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
		count = lift2(func(c *cell, start, stop int64) listed { return countUp(c, start, stop, direction(start, stop)) })
	}
	c.ANSI = false // the elements lie between the bounds, so narrowing them needs no check
	return c.cast(c.lifted(types.Array(types.Long), alwaysFails, count), types.Array(t))
}

func direction(start, stop int64) int64 { return int64(cmp.Or(cmp.Compare(stop, start), 1)) }

// steps returns how many steps fit between two bounds, or -1 if there is no such sequence.
func (c *cell) steps(start, stop, step int64) int64 {
	if start == stop {
		return 0
	}
	sign := direction(start, stop)
	if step == 0 || step < 0 != (sign < 0) {
		c.fail("", "the step of a sequence must lead from its start towards its stop")
		return -1
	}
	steps := uint64(sign*(stop-start)) / uint64(sign*step)
	if steps >= longestSequence {
		c.fail("COLLECTION_SIZE_LIMIT_EXCEEDED", "a sequence may have at most %d elements", longestSequence)
		return -1
	}
	return int64(steps)
}

func countUp(c *cell, start, stop, step int64) listed {
	for i := range c.steps(start, stop, step) + 1 {
		column.Append(c.elements, start+i*step)
	}
	return listed{}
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
	walk := func(c *cell, start, stop int64, by period) listed {
		if t.Kind == types.KindDate && by.micros != 0 {
			c.fail("", "a sequence of dates must step by whole days")
		}
		return c.walk(start, stop, by, zone)
	}
	var l loop
	switch {
	case len(c.args) == 2:
		l = lift2(func(c *cell, start, stop int64) listed {
			return walk(c, start, stop, period{days: direction(start, stop)})
		})
	case c.kindOf(2) == types.KindYearMonth:
		l = lift3(func(c *cell, start, stop int64, months int32) listed {
			return walk(c, start, stop, period{months: int64(months)})
		})
	case c.kindOf(2) == types.KindDayTime:
		l = lift3(func(c *cell, start, stop, micros int64) listed {
			return walk(c, start, stop, period{days: micros / civil.Day, micros: micros % civil.Day})
		})
	case c.kindOf(2) == types.KindCalendar:
		l = lift3(func(c *cell, start, stop int64, i calendar) listed {
			return walk(c, start, stop, period{int64(i.Months), int64(i.Days), i.Nanoseconds / 1000})
		})
	default:
		return c.mismatch(2, "an interval")
	}
	return c.cast(c.lifted(types.Array(along), alwaysFails, l), types.Array(t))
}

// walk lists the times from start to stop. Each is a multiple of the step from start, so that a short month is not remembered.
func (c *cell) walk(start, stop int64, by period, zone *time.Location) listed {
	const shortestMonth = 28
	roughly := saturate(float64(by.months*shortestMonth+by.days)*civil.Day+float64(by.micros), math.MaxInt64)
	// A change of the clocks may make room for one step more than a fixed length would.
	steps, sign := c.steps(start, stop, roughly), direction(start, stop)
	if steps >= 0 && start != stop {
		steps++
	}
	for i := int64(0); i <= steps && c.err == nil; i++ {
		at := c.later(start, i*by.months, i*by.days, i*by.micros, zone)
		if int64(cmp.Compare(at, stop)) == sign {
			break
		}
		column.Append(c.elements, at)
	}
	return listed{}
}
