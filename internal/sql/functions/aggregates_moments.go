package functions

import (
	"math"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A fixedStateAccumulator keeps one S for each group. S must be a struct of 8-byte numbers, whose zero value means that
// the group is empty. In a checkpoint, the bits of each field are stored as one int64 column.
type fixedStateAccumulator[S comparable] struct {
	groups []S
	// add updates the groups with rows in which no argument is NULL.
	add    func(groups []S, ids []int32, args []arrow.Array)
	merge  func(into *S, other S)
	result func(a *column.Arena, groups []S, ids []int32) (arrow.Array, error)
}

func (f *fixedStateAccumulator[S]) Grow(n int)   { f.groups = column.Grow(f.groups, n) }
func (f *fixedStateAccumulator[S]) Bytes() int64 { return column.SizeOf(f.groups) }

func (f *fixedStateAccumulator[S]) Reset(ids []int32) {
	for _, id := range ids {
		clear(f.groups[id : id+1])
	}
}

func (f *fixedStateAccumulator[S]) Update(a *column.Arena, ids []int32, args []arrow.Array) error {
	if valid := column.ValidInAll(a, args...); valid != nil {
		rows := kernels.SelectBits(a, valid, len(ids))
		ids, args = vector.Pick(a, ids, rows), slices.Clone(args)
		for i, arg := range args {
			args[i] = kernels.Take(a, arg, rows)
		}
	}
	f.add(f.groups, ids, args)
	return nil
}

func (f *fixedStateAccumulator[S]) State(a *column.Arena, ids []int32) []arrow.Array {
	var one S
	state, words := make([]arrow.Array, unsafe.Sizeof(one)/8), column.Cast[int64](f.groups)
	for field := range state {
		var values []int64
		values, state[field] = column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(ids), nil)
		for i, id := range ids {
			values[i] = words[int(id)*len(state)+field]
		}
	}
	return state
}

func (f *fixedStateAccumulator[S]) Merge(a *column.Arena, ids []int32, state []arrow.Array) error {
	others := column.Scratch[S](a, len(ids))
	words := column.Cast[int64](others)
	for field, values := range state {
		for i, value := range column.Values[int64](values) {
			words[i*len(state)+field] = value
		}
	}
	var empty S
	for i, id := range ids {
		if f.groups[id] == empty {
			f.groups[id] = others[i] // copied rather than merged, so that a restart causes no rounding
		} else if others[i] != empty {
			f.merge(&f.groups[id], others[i])
		}
	}
	return nil
}

func (f *fixedStateAccumulator[S]) Result(a *column.Arena, ids []int32) (arrow.Array, error) {
	return f.result(a, f.groups, ids)
}

// fixedStateAggregate returns an aggregate that uses f, and whose result read computes
// from a group's state. The result is NULL for an empty group.
func fixedStateAggregate[S comparable, R any](c *call, t *types.Type, f fixedStateAccumulator[S], read func(*rowState, S) R) aggregation {
	dt, raises := t.Arrow(), c.ANSI
	f.result = func(a *column.Arena, groups []S, ids []int32) (arrow.Array, error) {
		var empty S
		r := &run{rowState: rowState{raises: raises}, arena: a, dt: dt, rows: len(ids)}
		out := liftRows(func(*run, []arrow.Array) func(int) R {
			return func(row int) (result R) {
				r.null = groups[ids[row]] == empty
				if !r.null {
					result = read(&r.rowState, groups[ids[row]])
				}
				return result
			}
		})(r, nil)
		return out, r.err
	}
	return c.aggregate(t, func() dense.Accumulator {
		fresh := f
		return &fresh
	})
}

// comoments holds the count of the (y, x) pairs, their means, and the sums of the products of their deviations from the means.
type comoments struct{ n, y, x, yy, xx, xy float64 }

func (m *comoments) merge(o comoments) {
	n := m.n + o.n
	dy, dx, weight := o.y-m.y, o.x-m.x, m.n*o.n/n
	*m = comoments{n, m.y + dy/n*o.n, m.x + dx/n*o.n, m.yy + o.yy + dy*weight*dy, m.xx + o.xx + dx*weight*dx, m.xy + o.xy + dx*weight*dy}
}

func addPairs(groups []comoments, ids []int32, args []arrow.Array) {
	ys, xs := column.Values[float64](args[0]), column.Values[float64](args[1])
	for row, id := range ids {
		groups[id].merge(comoments{n: 1, y: ys[row], x: xs[row]})
	}
}

// pairAggregate binds a correlation, covariance or regression aggregate.
func pairAggregate(read func(*rowState, comoments) float64) binding {
	return func(c *call) expr.Expr {
		c.want(types.Double)
		return fixedStateAggregate(c, types.Double, fixedStateAccumulator[comoments]{add: addPairs, merge: (*comoments).merge}, read)
	}
}

// divide returns the quotient, and makes the row's result NULL if the divisor is zero.
func (c *rowState) divide(dividend, divisor float64) float64 {
	c.nullIf(divisor == 0)
	return dividend / divisor
}

func correlation(c *rowState, m comoments) float64 {
	if m.n > 1 && m.xx*m.yy == 0 {
		c.raise(fault.Failed("DIVIDE_BY_ZERO", "corr is undefined where an argument never varies").
			WithHint("SET spark.sql.ansi.enabled = false to get NULL"))
	}
	return c.divide(m.xy, math.Sqrt(m.xx*m.yy))
}

func determination(c *rowState, m comoments) float64 {
	if m.yy == 0 && m.xx != 0 {
		return 1
	}
	return c.divide(m.xy*m.xy, m.xx*m.yy)
}

// centralMoments holds a count, a mean, and the sums of the second to fourth powers of the deviations from the mean.
type centralMoments struct{ n, mean, m2, m3, m4 float64 }

// merge combines two sets of moments by Pébay's formulas.
func (s *centralMoments) merge(o centralMoments) {
	n, delta := s.n+o.n, o.mean-s.mean
	step := delta / n
	weighted := s.n * o.n * step * delta
	*s = centralMoments{
		n: n, mean: s.mean + step*o.n,
		m2: s.m2 + o.m2 + weighted,
		m3: s.m3 + o.m3 + weighted*step*(s.n-o.n) + 3*step*(s.n*o.m2-o.n*s.m2),
		m4: s.m4 + o.m4 + weighted*step*step*(s.n*s.n-s.n*o.n+o.n*o.n) + 6*step*step*(s.n*s.n*o.m2+o.n*o.n*s.m2) + 4*step*(s.n*o.m3-o.n*s.m3),
	}
}

func addMoments(groups []centralMoments, ids []int32, args []arrow.Array) {
	for row, x := range column.Values[float64](args[0]) {
		groups[ids[row]].merge(centralMoments{n: 1, mean: x})
	}
}

func momentAggregate(read func(*rowState, centralMoments) float64) binding {
	return func(c *call) expr.Expr {
		c.want(types.Double)
		return fixedStateAggregate(c, types.Double, fixedStateAccumulator[centralMoments]{add: addMoments, merge: (*centralMoments).merge}, read)
	}
}

func skewness(c *rowState, s centralMoments) float64 {
	return c.divide(math.Sqrt(s.n)*s.m3, math.Sqrt(s.m2*s.m2*s.m2))
}

func kurtosis(c *rowState, s centralMoments) float64 { return c.divide(s.n*s.m4, s.m2*s.m2) - 3 }

// A bitState serves all three bitwise aggregates. It marks the bits that were set in any
// value, clear in any value, and set in an odd number of values.
type bitState struct{ set, unset, odd int64 }

func (b *bitState) merge(o bitState) {
	*b = bitState{b.set | o.set, b.unset | o.unset, b.odd ^ o.odd}
}

func addBits(groups []bitState, ids []int32, args []arrow.Array) {
	for row, n := range column.Values[int64](args[0]) {
		groups[ids[row]].merge(bitState{n, ^n, n})
	}
}

func bitAggregate(read func(bitState) int64) binding {
	return func(c *call) expr.Expr {
		t := c.typeOf(0)
		if !t.IsIntegral() {
			return c.mismatch(0, "an integer")
		}
		c.want(types.Long)
		accumulator := fixedStateAccumulator[bitState]{add: addBits, merge: (*bitState).merge}
		long := fixedStateAggregate(c, types.Long, accumulator, func(_ *rowState, b bitState) int64 { return read(b) })
		return long.then(func(bits expr.Expr) expr.Expr { return c.cast(bits, t) })
	}
}
