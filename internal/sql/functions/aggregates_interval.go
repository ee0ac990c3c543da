package functions

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// bindTryAverage gives NULL where the total of the values does not fit the type in which Spark adds them up.
func bindTryAverage(c *call) expr.Expr {
	c.ANSI = false
	switch t := c.typeOf(0); t.Kind {
	case types.KindDayTime:
		dt := t.Arrow()
		return c.aggregate(types.Interval(types.Day, types.Second), func() dense.Accumulator { return &durationAverage{dt: dt} })
	case types.KindYearMonth:
		return c.inMonths(types.Interval(types.Year, types.Month), bindTryAverageOfMonths)
	}
	return bindAverage(c)
}

func bindTryAverageOfMonths(c *call) expr.Expr {
	c.want(types.Double)
	kernel := lift2(func(c *rowState, months float64, count int64) float64 {
		c.nullIf(months < math.MinInt32 || months > math.MaxInt32)
		return months / float64(count)
	}).kernel(types.Double, false)
	divide := func(a *column.Arena, parts []arrow.Array) (arrow.Array, error) {
		return kernel(a, parts[0].Len(), parts)
	}
	return c.aggregate(types.Double, func() dense.Accumulator {
		return dense.NewDerived(divide, dense.NewSum(types.Double.Arrow(), false), dense.NewCount())
	})
}

// A durationAverage is try_avg of day-time intervals. Its state is a total and a count, like that of avg, so that either
// can resume the other's. A total that does not fit in 64 bits is stored as NULL, and the group's mean is NULL from then on.
type durationAverage struct {
	dt     arrow.DataType
	groups []durationTotal
}

type durationTotal struct {
	micros vector.Int128
	count  int64
	// lost means that a stored total had overflowed.
	lost bool
}

func (t *durationTotal) add(micros, count int64) {
	low, carry := bits.Add64(t.micros.Lo, uint64(micros), 0)
	t.micros = vector.Int128{Lo: low, Hi: t.micros.Hi + micros>>63 + int64(carry)}
	t.count += count
}

func (t *durationTotal) isNull() bool {
	return t.count == 0 || t.lost || t.micros.Hi != int64(t.micros.Lo)>>63
}

func (d *durationAverage) Grow(n int)   { d.groups = column.Grow(d.groups, n) }
func (d *durationAverage) Bytes() int64 { return column.SizeOf(d.groups) }

func (d *durationAverage) Reset(ids []int32) {
	for _, id := range ids {
		d.groups[id] = durationTotal{}
	}
}

func (d *durationAverage) Update(_ *column.Arena, ids []int32, args []arrow.Array) error {
	values, valid := column.Values[int64](args[0]), column.Valid(args[0])
	for row, id := range ids {
		if !valid.Null(row) {
			d.groups[id].add(values[row], 1)
		}
	}
	return nil
}

func (d *durationAverage) State(a *column.Arena, ids []int32) []arrow.Array {
	totals, totalArray := column.NewFixed[int64](a, d.dt, len(ids), nil)
	counts, countArray := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(ids), nil)
	valid := column.AllValid(a, len(ids))
	for row, id := range ids {
		group := &d.groups[id]
		totals[row], counts[row] = int64(group.micros.Lo), group.count
		if group.isNull() {
			valid.SetNull(row)
		}
	}
	return []arrow.Array{column.Mask(a, totalArray, valid), countArray}
}

func (d *durationAverage) Merge(_ *column.Arena, ids []int32, state []arrow.Array) error {
	totals, valid, counts := column.Values[int64](state[0]), column.Valid(state[0]), column.Values[int64](state[1])
	for row, id := range ids {
		switch group := &d.groups[id]; {
		case !valid.Null(row):
			group.add(totals[row], counts[row])
		case counts[row] > 0:
			group.add(0, counts[row])
			group.lost = true
		}
	}
	return nil
}

func (d *durationAverage) Result(a *column.Arena, ids []int32) (arrow.Array, error) {
	return divideDurations(a, d.State(a, ids))
}
