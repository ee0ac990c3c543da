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

// figures is an accumulator whose state is a few 8-byte numbers for each group:
// the fields of S, which is empty when it is zero. Each is stored as a column of its bits.
type figures[S comparable] struct {
	groups []S
	// add folds in rows in which no argument is NULL.
	add    func(groups []S, ids []int32, args []arrow.Array)
	merge  func(into *S, other S)
	result func(a *column.Arena, groups []S, ids []int32) (arrow.Array, error)
}

func (f *figures[S]) Grow(n int)   { f.groups = column.Grow(f.groups, n) }
func (f *figures[S]) Bytes() int64 { return column.SizeOf(f.groups) }

func (f *figures[S]) Reset(ids []int32) {
	for _, id := range ids {
		clear(f.groups[id : id+1])
	}
}

func (f *figures[S]) Update(a *column.Arena, ids []int32, args []arrow.Array) error {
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

func (f *figures[S]) State(a *column.Arena, ids []int32) []arrow.Array {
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

func (f *figures[S]) Merge(a *column.Arena, ids []int32, state []arrow.Array) error {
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
			f.groups[id] = others[i] // exactly, so that a restart changes no digit
		} else if others[i] != empty {
			f.merge(&f.groups[id], others[i])
		}
	}
	return nil
}

func (f *figures[S]) Result(a *column.Arena, ids []int32) (arrow.Array, error) {
	return f.result(a, f.groups, ids)
}

// figuring returns the aggregate whose result read takes from a group's state. It is NULL for an empty group.
func figuring[S comparable, R any](c *call, t *types.Type, f figures[S], read func(*cell, S) R) aggregation {
	dt, raises := t.Arrow(), c.ANSI
	f.result = func(a *column.Arena, groups []S, ids []int32) (arrow.Array, error) {
		var empty S
		r := &run{cell: cell{raises: raises}, arena: a, dt: dt, rows: len(ids)}
		out := liftRows(func(*run, []arrow.Array) func(int) R {
			return func(row int) (result R) {
				r.null = groups[ids[row]] == empty
				if !r.null {
					result = read(&r.cell, groups[ids[row]])
				}
				return result
			}
		})(r, nil)
		return out, r.err
	}
	return c.aggregate(t, func() dense.Accumulator { fresh := f; return &fresh })
}

// comoments are the count and means of pairs, and the sums of the products of their deviations.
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

func ofPairs(read func(*cell, comoments) float64) binding {
	return func(c *call) expr.Expr {
		c.want(types.Double)
		return figuring(c, types.Double, figures[comoments]{add: addPairs, merge: (*comoments).merge}, read)
	}
}

// over divides, and gives NULL where the divisor is zero.
func (c *cell) over(dividend, divisor float64) float64 {
	c.nullIf(divisor == 0)
	return dividend / divisor
}

func correlation(c *cell, m comoments) float64 {
	if m.n > 1 && m.xx*m.yy == 0 {
		c.raise(fault.Failed("DIVIDE_BY_ZERO", "corr is undefined where an argument never varies").WithHint("SET spark.sql.ansi.enabled = false to get NULL"))
	}
	return c.over(m.xy, math.Sqrt(m.xx*m.yy))
}

func determination(c *cell, m comoments) float64 {
	if m.yy == 0 && m.xx != 0 {
		return 1
	}
	return c.over(m.xy*m.xy, m.xx*m.yy)
}

// A shape is a count, a mean, and the sums of the second to fourth powers of the deviations.
type shape struct{ n, mean, m2, m3, m4 float64 }

// merge follows Pébay's formulas.
func (s *shape) merge(o shape) {
	n, delta := s.n+o.n, o.mean-s.mean
	step := delta / n
	spread := s.n * o.n * step * delta
	*s = shape{
		n: n, mean: s.mean + step*o.n,
		m2: s.m2 + o.m2 + spread,
		m3: s.m3 + o.m3 + spread*step*(s.n-o.n) + 3*step*(s.n*o.m2-o.n*s.m2),
		m4: s.m4 + o.m4 + spread*step*step*(s.n*s.n-s.n*o.n+o.n*o.n) + 6*step*step*(s.n*s.n*o.m2+o.n*o.n*s.m2) + 4*step*(s.n*o.m3-o.n*s.m3),
	}
}

func addToShapes(groups []shape, ids []int32, args []arrow.Array) {
	for row, x := range column.Values[float64](args[0]) {
		groups[ids[row]].merge(shape{n: 1, mean: x})
	}
}

func ofShape(read func(*cell, shape) float64) binding {
	return func(c *call) expr.Expr {
		c.want(types.Double)
		return figuring(c, types.Double, figures[shape]{add: addToShapes, merge: (*shape).merge}, read)
	}
}

func skewness(c *cell, s shape) float64 {
	return c.over(math.Sqrt(s.n)*s.m3, math.Sqrt(s.m2*s.m2*s.m2))
}

func kurtosis(c *cell, s shape) float64 { return c.over(s.n*s.m4, s.m2*s.m2) - 3 }

// A bitCensus serves all three bitwise aggregates: it marks the bits that were ever set, ever clear, and set an odd number of times.
type bitCensus struct{ set, unset, odd int64 }

func (b *bitCensus) merge(o bitCensus) {
	*b = bitCensus{b.set | o.set, b.unset | o.unset, b.odd ^ o.odd}
}

func addBits(groups []bitCensus, ids []int32, args []arrow.Array) {
	for row, n := range column.Values[int64](args[0]) {
		groups[ids[row]].merge(bitCensus{n, ^n, n})
	}
}

func ofBits(read func(bitCensus) int64) binding {
	return func(c *call) expr.Expr {
		t := c.typeOf(0)
		if !t.IsIntegral() {
			return c.mismatch(0, "an integer")
		}
		c.want(types.Long)
		long := figuring(c, types.Long, figures[bitCensus]{add: addBits, merge: (*bitCensus).merge}, func(_ *cell, b bitCensus) int64 { return read(b) })
		return long.then(func(bits expr.Expr) expr.Expr { return c.cast(bits, t) })
	}
}
