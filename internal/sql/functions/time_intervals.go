package functions

import (
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// intervalOfAmounts binds a function that builds an interval from its arguments, each of which is a
// count of the corresponding unit. An omitted argument counts as zero.
func intervalOfAmounts(t *types.Type, units ...int64) binding {
	return func(c *call) expr.Expr {
		unit := func(size int64) expr.Expr {
			if t.Kind == types.KindYearMonth {
				return expr.Fixed(t, int32(size))
			}
			return expr.Fixed(t, size)
		}
		total := unit(0)
		for i := range c.args {
			if units[i] == civil.Second {
				c.coerce(i, types.Decimal(18, 6))
			} else {
				c.coerce(i, types.Int)
			}
			total = c.apply("+", total, c.apply("*", unit(units[i]), c.args[i]))
		}
		return total
	}
}

func bindConvertTimezone(c *call) expr.Expr {
	if len(c.args) == 2 {
		c.args = slices.Insert(c.args, 0, c.apply("current_timezone"))
	}
	c.want(types.String, types.String, types.TimestampNTZ)
	c.TimeZone = time.UTC // so that the casts do not change the time
	instant := c.apply("to_utc_timestamp", c.cast(c.args[2], types.Timestamp), c.args[0])
	return c.cast(c.apply("from_utc_timestamp", instant, c.args[1]), types.TimestampNTZ)
}
