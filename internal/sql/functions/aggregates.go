package functions

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

func aggregateFunctions() []function {
	return []function{
		{"count", "[expr, ...]", "The number of rows in which no argument is NULL. `count(*)` counts all rows.", bindCount},
		{"count_if", "condition", "The number of rows in which the condition is true.", bindCountIf},
		{"sum", "expr", "The sum of the values.", bindSum},
		{"avg mean", "expr", "The mean of the values.", bindAverage},
		{"min", "expr", "The minimum value.", extremum(kernels.Less, nil)},
		{"max", "expr", "The maximum value.", extremum(kernels.Greater, nil)},
		{"bool_and every", "condition", "Whether all values are true.", extremum(kernels.Less, types.Boolean)},
		{"bool_or any some", "condition", "Whether any value is true.", extremum(kernels.Greater, types.Boolean)},
		{"min_by", "value, order", "The value from the row in which `order` is smallest.", extremumBy(kernels.Less)},
		{"max_by", "value, order", "The value from the row in which `order` is largest.", extremumBy(kernels.Greater)},
		{"first first_value any_value", "expr[, ignoreNulls]", "The first value, in source order.", byPosition(dense.NewFirst)},
		{"last last_value", "expr[, ignoreNulls]", "The last value, in source order.", byPosition(dense.NewLast)},
		{"var_samp variance", "expr", "The variance of a sample.", varianceAggregate(dense.VarianceOptions{})},
		{"var_pop", "expr", "The variance of a population.", varianceAggregate(dense.VarianceOptions{Population: true})},
		{"stddev_samp stddev std", "expr", "The standard deviation of a sample.", varianceAggregate(dense.VarianceOptions{Root: true})},
		{"stddev_pop", "expr", "The standard deviation of a population.", varianceAggregate(dense.VarianceOptions{Population: true, Root: true})},
		{"collect_list array_agg", "expr", "An array of the values that are not NULL, in source order.", bindCollect(false)},
		{"collect_set", "expr", "An array of the distinct values that are not NULL, in order of first appearance.", bindCollect(true)},
		{"schema_of_variant_agg", "variant", "The narrowest type that fits all the variants, written as by schema_of_variant.",
			bindSchemaOfVariantAgg},
		{"listagg string_agg", "expr[, separator]",
			"Concatenates the values that are not NULL, in source order or in that of `WITHIN GROUP (ORDER BY ...)`.", bindListAgg},
		{"try_sum", "expr", "Like sum, but NULL on overflow.", bindTrySum},
		{"try_avg", "expr", "Like avg, but NULL on overflow.", bindTryAverage},
		{"bit_and", "expr", "The bitwise AND of the values.", bitAggregate(func(b bitState) int64 { return ^b.unset })},
		{"bit_or", "expr", "The bitwise OR of the values.", bitAggregate(func(b bitState) int64 { return b.set })},
		{"bit_xor", "expr", "The bitwise exclusive OR of the values.", bitAggregate(func(b bitState) int64 { return b.odd })},
		{"bitmap_construct_agg", "position", "A bitmap in which the bit at each position is set.", bindBitmapConstruct},
		{"bitmap_or_agg", "bitmap", "The bitwise OR of the bitmaps.", bitmapCombiner(false)},
		{"bitmap_and_agg", "bitmap", "The bitwise AND of the bitmaps.", bitmapCombiner(true)},
		{"approx_count_distinct", "expr[, deviation]",
			"A HyperLogLog estimate of the number of distinct values. The relative standard deviation is 0.05 by default.", bindApproxCountDistinct},
		{"percentile", "expr, percentage[, frequency]",
			"The interpolated percentile for a percentage from 0 to 1, or an array of percentiles for an array of percentages.", bindPercentile},
		{"median", "expr", "The same as percentile(expr, 0.5).", withDefault(1, expr.Fixed(types.Double, 0.5), bindPercentile)},
		{"percentile_cont", "percentage", "The interpolated percentile of the key in `WITHIN GROUP (ORDER BY ...)`.", percentileWithin(false)},
		{"percentile_disc", "percentage", "Like percentile_cont, but without interpolation, so the result is always one of the values.",
			percentileWithin(true)},
		{"percentile_approx approx_percentile", "expr, percentage[, accuracy]",
			"The smallest value for which at least that fraction of the rows is less than or equal to it.", bindApproxPercentile},
		{"mode", "[expr[, deterministic]]",
			"The most frequent value. A tie goes to the smallest, or to the first by `WITHIN GROUP (ORDER BY ...)`.", bindMode},
		{"histogram_numeric", "expr, bins", "A histogram of at most that many bins, as an array of structs of a center x and a height y.",
			bindHistogram},
		{"skewness", "expr", "The skewness of a population.", momentAggregate(skewness)},
		{"kurtosis", "expr", "The excess kurtosis of a population.", momentAggregate(kurtosis)},
		{"corr", "y, x", "Pearson's correlation coefficient, over the rows in which neither argument is NULL.", pairAggregate(correlation)},
		{"covar_samp", "y, x", "The covariance of a sample.",
			pairAggregate(func(c *rowState, m comoments) float64 { return c.divide(m.xy, m.n-1) })},
		{"covar_pop", "y, x", "The covariance of a population.", pairAggregate(func(_ *rowState, m comoments) float64 { return m.xy / m.n })},
		{"regr_count", "y, x", "The number of rows in which neither argument is NULL. The regression functions use only those rows.", bindCount},
		{"regr_slope", "y, x", "The slope of the least-squares line.",
			pairAggregate(func(c *rowState, m comoments) float64 { return c.divide(m.xy, m.xx) })},
		{"regr_intercept", "y, x", "The intercept of the least-squares line.",
			pairAggregate(func(c *rowState, m comoments) float64 { return m.y - c.divide(m.xy, m.xx)*m.x })},
		{"regr_r2", "y, x", "The coefficient of determination of the least-squares line.", pairAggregate(determination)},
		{"regr_avgx", "y, x", "The mean of x.", pairAggregate(func(_ *rowState, m comoments) float64 { return m.x })},
		{"regr_avgy", "y, x", "The mean of y.", pairAggregate(func(_ *rowState, m comoments) float64 { return m.y })},
		{"regr_sxx", "y, x", "The sum of the squared deviations of x.", pairAggregate(func(_ *rowState, m comoments) float64 { return m.xx })},
		{"regr_syy", "y, x", "The sum of the squared deviations of y.", pairAggregate(func(_ *rowState, m comoments) float64 { return m.yy })},
		{"regr_sxy", "y, x", "The sum of the products of the deviations of x and y.",
			pairAggregate(func(_ *rowState, m comoments) float64 { return m.xy })},
	}
}

var aggregatesByName = map[string]function{}

func init() {
	for _, f := range aggregateFunctions() {
		for name := range strings.FieldsSeq(f.names) {
			aggregatesByName[name] = f
		}
	}
}

func findAggregate(name string) (function, bool) {
	f, ok := aggregatesByName[strings.ToLower(name)]
	return f, ok
}

// IsAggregate reports whether a name, in any letter case, is an aggregate function's.
func IsAggregate(name string) bool {
	_, ok := findAggregate(name)
	return ok
}

func aggregateNames() (names []string) {
	for _, f := range aggregateFunctions() {
		names = append(names, strings.Fields(f.names)...)
	}
	return names
}

// Aggregate binds a function for which IsAggregate holds.
func (b Binder) Aggregate(name string, args ...expr.Expr) (*expr.Aggregate, error) {
	f, _ := findAggregate(name)
	if u := b.resolvedUser(name); u != nil {
		f = function{names: u.Name, params: "[...]", bind: u.bind}
	}
	if !f.takes(len(args)) {
		return nil, fault.Invalid(b.Position, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "%s cannot take %d arguments", name, len(args)).
			WithHint("write %s", f.usage())
	}
	if b.Within != nil && (b.resolvedUser(name) != nil || !slices.Contains(withinGroupAggregates, f.name())) {
		return nil, fault.Invalid(b.Position, "INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX", "%s does not take WITHIN GROUP", name).
			WithHint("those that do are %s", strings.Join(withinGroupAggregates, ", "))
	}
	if slices.ContainsFunc(args, expr.IsVolatile) {
		return nil, fault.Invalid(b.Position, "AGGREGATE_FUNCTION_WITH_NONDETERMINISTIC_EXPRESSION",
			"%s cannot take a random value directly", name).
			WithHint("select the value in a subquery first")
	}
	bound, err := b.bind(f.name(), args, f.bind)
	if err != nil {
		return nil, err
	}
	return bound.(aggregation).Aggregate, nil
}

// An aggregation wraps an aggregate as an Expr, so that a binding can return it.
type aggregation struct{ *expr.Aggregate }

func (a aggregation) Type() *types.Type { return a.T }

func (c *call) aggregate(result *types.Type, create func() dense.Accumulator) aggregation {
	return aggregation{&expr.Aggregate{Name: c.name, Args: c.args, T: result, New: create, Position: c.Position}}
}

// inOrder marks the aggregate's result as depending on the order of the rows.
func (a aggregation) inOrder() aggregation {
	a.Ordered = true
	return a
}

// then returns an aggregate that computes a, and then applies the expression that finish builds to its result.
func (a aggregation) then(finish func(result expr.Expr) expr.Expr) aggregation {
	input, inner := []*expr.Column{{T: a.T}}, a.New
	e := finish(input[0])
	a.T, a.New = e.Type(), func() dense.Accumulator {
		compiled := expr.Compile(e, input, nil)
		return dense.NewDerived(func(arena *column.Arena, results []arrow.Array) (arrow.Array, error) {
			return compiled.Eval(arena, column.Batch{Columns: results, Rows: results[0].Len()})
		}, inner())
	}
	return a
}

func bindCount(c *call) expr.Expr { return c.aggregate(types.Long, dense.NewCount) }

func bindCountIf(c *call) expr.Expr {
	c.want(types.Boolean)
	return c.aggregate(types.Long, dense.NewCountIf)
}

// sumType is the type in which Spark adds up decimals of type t.
func sumType(t *types.Type) *types.Type {
	return types.Decimal(min(t.Precision+10, types.MaxPrecision), t.Scale)
}

// timestampAsSeconds casts the argument of sum or avg to a double, if it is a timestamp.
func (c *call) timestampAsSeconds() {
	if c.kindOf(0) == types.KindTimestamp {
		c.args[0] = c.cast(c.args[0], types.Double)
	}
}

func bindSum(c *call) expr.Expr {
	c.timestampAsSeconds()
	result := c.typeOf(0)
	switch {
	case result.Kind == types.KindDecimal:
		result = sumType(result)
	case result.Kind == types.KindDayTime:
	case result.Kind == types.KindYearMonth:
		return c.inMonths(result, bindSum)
	case result.IsIntegral():
		result = types.Long
		c.want(result)
	default:
		result = types.Double
		c.want(result)
	}
	dt, checked := result.Arrow(), c.ANSI || result.Kind == types.KindDayTime
	return c.aggregate(result, func() dense.Accumulator { return dense.NewSum(dt, checked) })
}

// inMonths binds a numeric aggregate over year-month intervals, by converting them to months and the result back.
func (c *call) inMonths(result *types.Type, bind binding) expr.Expr {
	c.args[0] = c.converted(c.args[0], types.Long, asLong(c.typeOf(0)))
	return bind(c).(aggregation).then(func(months expr.Expr) expr.Expr {
		return c.cast(c.apply("*", expr.Fixed(types.Interval(types.Month, types.Month), int32(1)), months), result)
	})
}

// bindTrySum adds integers and intervals as decimals, so that only the final total has to fit the result type.
func bindTrySum(c *call) expr.Expr {
	result := c.typeOf(0)
	c.ANSI = false
	if !result.IsIntegral() && !isANSIInterval(result) {
		return bindSum(c)
	}
	if result.IsIntegral() {
		result = types.Long
	}
	c.args[0] = c.cast(c.args[0], types.Decimal(25, 6))
	return bindSum(c).(aggregation).then(func(total expr.Expr) expr.Expr {
		narrowed, err := c.TryCast(total, result)
		if err != nil {
			return c.report(err)
		}
		return narrowed
	})
}

func bindAverage(c *call) expr.Expr {
	c.timestampAsSeconds()
	total, result, divide := types.Double, types.Double, divideDoubles
	switch t := c.typeOf(0); t.Kind {
	case types.KindDecimal:
		total = sumType(t)
		result = types.Decimal(min(t.Precision+4, types.MaxPrecision), min(t.Scale+4, types.MaxPrecision))
		divide = divideDecimals(t.Scale, result, c.ANSI)
	case types.KindDayTime:
		total, result, divide = t, types.Interval(types.Day, types.Second), divideDurations
	case types.KindYearMonth:
		return c.inMonths(types.Interval(types.Year, types.Month), bindAverage)
	default:
		c.want(types.Double)
	}
	dt, checked := total.Arrow(), c.ANSI || total.Kind == types.KindDayTime
	return c.aggregate(result, func() dense.Accumulator {
		return dense.NewDerived(divide, dense.NewSum(dt, checked), dense.NewCount())
	})
}

// A division computes means from totals and counts. A total is NULL where its count is zero.
type division = func(a *column.Arena, totalAndCount []arrow.Array) (arrow.Array, error)

func divideDoubles(a *column.Arena, parts []arrow.Array) (arrow.Array, error) {
	means, out := column.NewFixed[float64](a, parts[0].DataType(), parts[0].Len(), column.Valid(parts[0]))
	totals, counts := column.Values[float64](parts[0]), column.Values[int64](parts[1])
	for row := range means {
		means[row] = totals[row] / float64(counts[row])
	}
	return out, nil
}

func divideDurations(a *column.Arena, parts []arrow.Array) (arrow.Array, error) {
	means, out := column.NewFixed[int64](a, parts[0].DataType(), parts[0].Len(), column.Valid(parts[0]))
	totals, counts := column.Values[int64](parts[0]), column.Values[int64](parts[1])
	for row := range means {
		count := max(counts[row], 1)
		means[row] = totals[row]/count + totals[row]%count*2/count // rounds half away from zero
	}
	return out, nil
}

func divideDecimals(scale int32, result *types.Type, raises bool) division {
	kernel := lift2(func(c *rowState, total decimal.Num, count int64) decimal.Num {
		mean, fits := decimal.Of(total, scale).Div(decimal.OfInt(count, 0), result.Scale).Fit(result.Precision, result.Scale)
		if !fits {
			c.fail("NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION", "the mean does not fit %s", result)
		}
		return mean
	}).kernel(result, raises)
	return func(a *column.Arena, parts []arrow.Array) (arrow.Array, error) {
		return kernel(a, parts[0].Len(), parts)
	}
}

// extremum binds min or max. A value replaces the current one if the comparison
// wins holds. If param is set, the argument is cast to it.
func extremum(wins kernels.Comparison, param *types.Type) binding {
	return func(c *call) expr.Expr {
		c.want(param)
		c.requireOrdered(c.typeOf(0))
		dt := c.typeOf(0).Arrow()
		return c.aggregate(c.typeOf(0), func() dense.Accumulator { return dense.NewExtreme(dt, wins) })
	}
}

// extremumBy binds min_by or max_by. The order of the rows matters only for breaking ties.
func extremumBy(wins kernels.Comparison) binding {
	return func(c *call) expr.Expr {
		c.requireOrdered(c.typeOf(1))
		value, order := c.typeOf(0).Arrow(), c.typeOf(1).Arrow()
		return c.aggregate(c.typeOf(0), func() dense.Accumulator { return dense.NewExtremeBy(value, order, wins) }).inOrder()
	}
}

// byPosition binds first or last.
func byPosition(create func(value, marker arrow.DataType) dense.Accumulator) binding {
	return func(c *call) expr.Expr {
		c.optional(1, expr.Bool(false))
		ignoreNulls, ok := constant(c.args[1])
		if !ok || ignoreNulls.T.Kind != types.KindBoolean {
			return c.mismatch(1, "TRUE or FALSE")
		}
		// The second argument is replaced by a marker, which is NULL in the rows that must be skipped.
		c.args[1] = expr.Bool(true)
		if ignoreNulls.IsTrue() {
			c.args[1] = c.args[0]
		}
		value, marker := c.typeOf(0).Arrow(), c.typeOf(1).Arrow()
		return c.aggregate(c.typeOf(0), func() dense.Accumulator { return create(value, marker) }).inOrder()
	}
}

func varianceAggregate(options dense.VarianceOptions) binding {
	return func(c *call) expr.Expr {
		c.want(types.Double)
		return c.aggregate(types.Double, func() dense.Accumulator { return dense.NewVariance(options) })
	}
}

func bindCollect(distinct bool) binding {
	return func(c *call) expr.Expr {
		result := types.Array(c.typeOf(0))
		if distinct && result.Contains(types.KindMap) {
			return c.refuse("DATATYPE_MISMATCH.UNSUPPORTED_INPUT_TYPE", "%s cannot compare maps", c.name)
		}
		dt := result.Arrow().(*arrow.ListType)
		return c.aggregate(result, func() dense.Accumulator {
			if distinct {
				return dense.NewDistinct(dense.NewCollect(dt), []arrow.DataType{dt.Elem()})
			}
			return dense.NewCollect(dt)
		}).inOrder()
	}
}
