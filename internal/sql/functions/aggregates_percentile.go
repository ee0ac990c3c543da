package functions

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

// This file holds the percentiles and mode, which count the occurrences of each distinct value. Unlike a
// quantile sketch, such a frequency table is the same however the rows are divided among workers.

// frequencyAggregate returns an aggregate that builds a frequency table of the first argument,
// weighted by the second, and then applies finish to each group's table.
func (c *call) frequencyAggregate(result *types.Type, finish loop) aggregation {
	dt, kernel := c.typeOf(0).Arrow(), finish.kernel(result, false)
	return c.aggregate(result, func() dense.Accumulator {
		return dense.NewDerived(func(a *column.Arena, tables []arrow.Array) (arrow.Array, error) {
			return kernel(a, tables[0].Len(), tables)
		}, dense.NewValueCounts(dt))
	})
}

var unitWeight = expr.Fixed(types.Long, int64(1))

// frequencyTables holds the sorted frequency tables of several groups, one after the other.
type frequencyTables struct {
	offsets []int32
	values  arrow.Array
	// upTo holds cumulative counts: for each value, the number of the group's rows that have that value or a smaller one.
	upTo []int64
}

func frequencyTablesOf(a *column.Arena, lists arrow.Array) frequencyTables {
	offsets, entries := column.Elements(lists)
	fields := column.Fields(entries)
	t := frequencyTables{offsets, fields[0], column.Scratch[int64](a, entries.Len())}
	counts := column.Values[int64](fields[1])
	for group := range lists.Len() {
		var total int64
		for i := offsets[group]; i < offsets[group+1]; i++ {
			total += counts[i]
			t.upTo[i] = total
		}
	}
	return t
}

func (t frequencyTables) total(group int) int64 {
	if t.offsets[group] == t.offsets[group+1] {
		return 0
	}
	return t.upTo[t.offsets[group+1]-1]
}

// find returns the index of the value that has the given rank among a group's rows, counted from 0.
func (t frequencyTables) find(group int, rank int64, descending bool) int32 {
	rank = min(max(rank, 0), t.total(group)-1)
	if descending {
		rank = t.total(group) - 1 - rank
	}
	i, _ := slices.BinarySearch(t.upTo[t.offsets[group]:t.offsets[group+1]], rank+1)
	return t.offsets[group] + int32(i)
}

// quantiles describes the quantiles that a call asks for. If isArray is set, they were given as an array, and the result is one too.
type quantiles struct {
	fractions           []float64
	isArray, descending bool
	// discrete picks the first value that has at least that fraction of the rows at or before it, instead of interpolating.
	discrete bool
}

// fractions reads an argument that must be a constant from 0 to 1, or an array of them.
func (c *call) fractions(i int) (q quantiles) {
	q.isArray = c.kindOf(i) == types.KindArray
	if q.isArray {
		c.coerce(i, types.Array(types.Double))
	} else {
		c.coerce(i, types.Double)
	}
	literal, ok := constant(c.args[i])
	if !ok {
		c.refuse("DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "the percentage in %s must be a constant", c.name)
		return q
	}
	values := literal.Value
	if q.isArray {
		_, values = liveElements(column.Heap(), values)
	}
	q.fractions = column.Values[float64](values)
	if literal.IsNull() || values.NullN() > 0 {
		c.refuse("DATATYPE_MISMATCH.UNEXPECTED_NULL", "the percentage in %s cannot be NULL", c.name)
	} else if slices.ContainsFunc(q.fractions, func(f float64) bool { return !(0 <= f && f <= 1) }) {
		c.refuse("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "the percentage in %s must be from 0 to 1, not %v", c.name, q.fractions)
	}
	return q
}

func (q quantiles) typeFor(value *types.Type) *types.Type {
	if q.isArray {
		return types.Array(value)
	}
	return value
}

func (q quantiles) compute(r *run, args []arrow.Array) arrow.Array {
	a, t, width := r.arena, frequencyTablesOf(r.arena, args[0]), len(q.fractions)
	column.CheckOffset(r.rows * width)
	lower, upper := column.Scratch[int32](a, r.rows*width), column.Scratch[int32](a, r.rows*width)
	weights := column.Scratch[float64](a, r.rows*width)
	offsets, valid := column.Scratch[int32](a, r.rows+1), column.AllValid(a, r.rows)
	offsets[0] = 0
	for group := range r.rows {
		offsets[group+1] = int32((group + 1) * width)
		total := float64(t.total(group))
		if total == 0 || width == 0 {
			valid.SetNull(group)
		}
		for j, fraction := range q.fractions {
			i, position := group*width+j, (total-1)*fraction
			if q.discrete {
				position = math.Ceil(total*fraction) - 1
			}
			lower[i], upper[i] = -1, -1
			if total > 0 {
				lower[i], upper[i] = t.find(group, int64(position), q.descending), t.find(group, int64(math.Ceil(position)), q.descending)
				weights[i] = position - math.Floor(position)
			}
		}
	}
	results := kernels.TakeOrNull(a, t.values, lower)
	if !q.discrete {
		results = interpolate(a, column.Values[float64](t.values), lower, upper, weights, column.Valid(results))
	}
	if q.isArray {
		return column.NewList(a, r.dt, offsets, results, valid)
	}
	return results
}

func interpolate(a *column.Arena, values []float64, lower, upper []int32, weights []float64, valid column.Validity) arrow.Array {
	between, out := column.NewFixed[float64](a, arrow.PrimitiveTypes.Float64, len(lower), valid)
	for i, weight := range weights {
		if lower[i] != upper[i] {
			between[i] = (1-weight)*values[lower[i]] + weight*values[upper[i]]
		} else if lower[i] >= 0 {
			between[i] = values[lower[i]]
		}
	}
	return out
}

func bindPercentile(c *call) expr.Expr {
	c.optional(2, unitWeight)
	if !c.typeOf(2).IsIntegral() {
		return c.mismatch(2, "an integer")
	}
	checkWeight := call{Binder: c.Binder, name: "frequency", args: []expr.Expr{c.cast(c.args[2], types.Long)}}
	c.args[2] = fold(checkWeight.lifted(types.Long, alwaysFails, lift1(func(c *rowState, weight int64) int64 {
		if weight < 0 {
			c.fail("NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION", "a value cannot occur %d times", weight)
		}
		return weight
	})))
	return c.percentile(c.fractions(1))
}

// percentile binds a percentile whose arguments are the value, the percentage and
// the weight. It computes on doubles, even for intervals.
func (c *call) percentile(q quantiles) expr.Expr {
	t := c.typeOf(0)
	c.args[1], c.args[2] = c.args[2], c.args[1]
	if !isANSIInterval(t) {
		c.coerce(0, types.Double)
		return c.frequencyAggregate(q.typeFor(types.Double), q.compute)
	}
	unit := expr.Fixed(types.Interval(types.Day, types.Second), int64(1))
	if t.Kind == types.KindYearMonth {
		unit = expr.Fixed(types.Interval(types.Year, types.Month), int32(1))
	}
	c.args[0] = c.converted(c.args[0], types.Double, asDouble(t))
	inUnits := func(count expr.Expr) expr.Expr { return c.apply("*", unit, c.cast(count, types.Long)) }
	return c.frequencyAggregate(q.typeFor(types.Double), q.compute).then(func(counts expr.Expr) expr.Expr {
		if !q.isArray {
			return inUnits(counts)
		}
		count := &expr.Variable{Column: expr.Column{T: types.Double}}
		return c.apply("transform", counts, &Lambda{1, func([]*types.Type) (*expr.Lambda, error) {
			return &expr.Lambda{Params: []*expr.Variable{count}, Body: inUnits(count)}, nil
		}})
	})
}

// orderedValue inserts the single key of WITHIN GROUP as the first argument, and reports whether its order is descending.
func (c *call) orderedValue() (descending bool) {
	switch len(c.Within) {
	case 0:
		c.refuse("INVALID_WITHIN_GROUP_EXPRESSION.WITHIN_GROUP_MISSING", "%s needs WITHIN GROUP (ORDER BY ...)", c.name)
	case 1:
		c.args = slices.Insert(c.args, 0, c.Within[0].Expr)
		return c.Within[0].Descending
	default:
		c.refuse("INVALID_WITHIN_GROUP_EXPRESSION.WRONG_NUM_ORDERINGS", "%s orders by exactly one key", c.name)
	}
	c.args = slices.Insert(c.args, 0, expr.Expr(expr.Null(types.Double)))
	return false
}

func percentileWithin(discrete bool) binding {
	return func(c *call) expr.Expr {
		descending := c.orderedValue()
		q := c.fractions(1)
		q.discrete, q.descending = discrete, descending
		c.args = append(c.args, unitWeight, expr.Bool(descending))
		return c.percentile(q)
	}
}

func bindApproxPercentile(c *call) expr.Expr {
	c.optional(2, intLiteral(1))
	if accuracy, ok := constant(c.args[2]); !ok || !accuracy.T.IsIntegral() || accuracy.IsNull() || accuracy.Int() < 1 {
		return c.refuse("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "the accuracy in %s must be a constant integer of at least 1", c.name)
	}
	if t := c.typeOf(0); !t.IsNumeric() && !isDatetime(t) && !isANSIInterval(t) {
		c.coerce(0, types.Double)
	}
	q := c.fractions(1)
	q.discrete, c.args = true, []expr.Expr{c.args[0], unitWeight, c.args[1]}
	return c.frequencyAggregate(q.typeFor(c.typeOf(0)), q.compute)
}

func bindMode(c *call) expr.Expr {
	greatest := false
	switch {
	case len(c.args) == 0:
		greatest = c.orderedValue()
	case c.Within != nil:
		return c.refuse("INVALID_WITHIN_GROUP_EXPRESSION.WRONG_NUM_ORDERINGS", "mode takes either an argument or WITHIN GROUP")
	case len(c.args) == 2 && c.kindOf(1) != types.KindBoolean:
		return c.mismatch(1, "TRUE or FALSE")
	}
	c.requireOrdered(c.typeOf(0))
	c.args = []expr.Expr{c.args[0], unitWeight, expr.Bool(greatest)}
	return c.frequencyAggregate(c.typeOf(0), func(r *run, args []arrow.Array) arrow.Array {
		offsets, entries := column.Elements(args[0])
		fields, modes := column.Fields(entries), column.Scratch[int32](r.arena, r.rows)
		counts := column.Values[int64](fields[1])
		for group := range modes {
			best := int32(-1)
			for i := offsets[group]; i < offsets[group+1]; i++ {
				if best < 0 || counts[i] > counts[best] || counts[i] == counts[best] && greatest {
					best = i
				}
			}
			modes[group] = best
		}
		return kernels.TakeOrNull(r.arena, fields[0], modes)
	})
}
