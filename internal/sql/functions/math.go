package functions

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func mathFunctions() []function {
	double := types.Double
	of := func(f func(float64) float64) binding { return scalar(double, neverFails, pure1(f), double) }
	ofTwo := func(f func(x, y float64) float64) binding { return scalar(double, neverFails, pure2(f), double) }
	constantly := func(f float64) binding { return func(*call) expr.Expr { return expr.Fixed(double, f) } }
	return []function{
		{"round", "expr[, places]", "Rounds half away from zero. If `places` is negative, it rounds to tens, hundreds and so on.",
			rounding(decimal.HalfUp)},
		{"bround", "expr[, places]", "Rounds half to even.", rounding(decimal.HalfEven)},
		{"floor", "expr[, places]", "Rounds down.", floorOrCeil(decimal.Floor, math.Floor)},
		{"ceil ceiling", "expr[, places]", "Rounds up.", floorOrCeil(decimal.Ceiling, math.Ceil)},
		{"rint", "expr", "Rounds half to even, to a double that is a whole number.", of(math.RoundToEven)},
		{"signum sign", "expr", "-1.0, 0.0 or 1.0, depending on the sign of a number or an interval.", func(c *call) expr.Expr {
			if t := c.typeOf(0); isANSIInterval(t) {
				c.args[0] = c.converted(c.args[0], double, asDouble(t))
			}
			return of(signum)(c)
		}},
		{"sqrt", "expr", "The square root.", of(math.Sqrt)},
		{"cbrt", "expr", "The cube root.", of(math.Cbrt)},
		{"power pow", "base, exponent", "The base raised to a power.", ofTwo(power)},
		{"hypot", "x, y", "The square root of the sum of two squares.", ofTwo(math.Hypot)},
		{"exp", "expr", "e raised to a power.", of(math.Exp)},
		{"expm1", "expr", "exp(expr) - 1.", of(math.Expm1)},
		{"ln", "expr", "The natural logarithm, or NULL unless expr is positive.", logarithm(math.Log, 0)},
		{"log", "[base, ]expr", "The logarithm, by default the natural one, or NULL unless the arguments are positive.", bindLog},
		{"log10", "expr", "The logarithm to base 10.", logarithm(log10, 0)},
		{"log2", "expr", "The logarithm to base 2.", logarithm(func(x float64) float64 { return math.Log(x) / math.Ln2 }, 0)},
		{"log1p", "expr", "ln(1 + expr).", logarithm(math.Log1p, -1)},
		{"sin", "angle", "The sine of an angle in radians.", of(math.Sin)},
		{"cos", "angle", "The cosine.", of(math.Cos)},
		{"tan", "angle", "The tangent.", of(math.Tan)},
		{"asin", "expr", "The inverse sine.", of(math.Asin)},
		{"acos", "expr", "The inverse cosine.", of(math.Acos)},
		{"atan", "expr", "The inverse tangent.", of(math.Atan)},
		{"atan2", "y, x", "The angle of the point (x, y).", ofTwo(func(y, x float64) float64 {
			return math.Atan2(column.Canonical(y), column.Canonical(x))
		})},
		{"sinh", "expr", "The hyperbolic sine.", of(math.Sinh)},
		{"cosh", "expr", "The hyperbolic cosine.", of(math.Cosh)},
		{"tanh", "expr", "The hyperbolic tangent.", of(math.Tanh)},
		{"cot", "angle", "The cotangent.", of(func(x float64) float64 { return 1 / math.Tan(x) })},
		{"sec", "angle", "The secant.", of(func(x float64) float64 { return 1 / math.Cos(x) })},
		{"csc", "angle", "The cosecant.", of(func(x float64) float64 { return 1 / math.Sin(x) })},
		{"asinh", "expr", "The inverse hyperbolic sine.", of(math.Asinh)},
		{"acosh", "expr", "The inverse hyperbolic cosine.", of(math.Acosh)},
		{"atanh", "expr", "The inverse hyperbolic tangent.", of(math.Atanh)},
		{"degrees", "angle", "Converts radians to degrees.", of(func(x float64) float64 { return x * (180 / math.Pi) })},
		{"radians", "angle", "Converts degrees to radians.", of(func(x float64) float64 { return x * (math.Pi / 180) })},
		{"pi", "", "The ratio of a circle's circumference to its diameter.", constantly(math.Pi)},
		{"e", "", "The base of the natural logarithm.", constantly(math.E)},
		{"isnan", "expr", "Whether expr is NaN. False for NULL.", bindIsNaN},
		{"nanvl", "expr, fallback", "Gives `expr`, or `fallback` if `expr` is NaN.", bindNaNValue},
		{"factorial", "n", "The product of 1 to n, or NULL unless n is from 0 to 20.",
			scalar(types.Long, neverFails, lift1(factorial), types.Int)},
		{"bin", "n", "Formats a bigint in base 2.", scalar(types.String, neverFails, lift1(binaryDigits), types.Long)},
		{"bit_get getbit", "n, position", "The bit at a position, counted from 0 for the least significant bit.", bindBitGet},
		{"conv", "str, from, to", "Converts a 64-bit number between bases from 2 to 36. The result is signed only if `to` is negative.",
			scalar(types.String, failsIfANSI, lift3(convertBase), types.String, types.Int)},
		{"width_bucket", "expr, min, max, count",
			"The bucket that holds `expr`, counted from 1, among `count` of equal width. Outside the range it is 0 or count + 1.", bindWidthBucket},
	}
}

func signum(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

// power is like math.Pow, but follows Java in the cases where Java gives NaN and C gives 1.
func power(base, exponent float64) float64 {
	if math.Abs(base) == 1 && !isFinite(exponent) {
		return math.NaN()
	}
	return math.Pow(base, exponent)
}

// log10 is like math.Log10, but exact for powers of ten, so that floor(log10(n)) can be used to count digits.
func log10(x float64) float64 {
	log := math.Log10(x)
	if whole := math.Round(log); isFinite(whole) && math.Pow10(int(whole)) == x {
		return whole
	}
	return log
}

// logarithm binds a logarithm, whose result is NULL unless its argument is greater than the asymptote.
func logarithm(f func(float64) float64, asymptote float64) binding {
	return scalar(types.Double, neverFails, lift1(func(c *rowState, x float64) float64 {
		c.nullIf(x <= asymptote)
		return f(x)
	}), types.Double)
}

func bindLog(c *call) expr.Expr {
	if len(c.args) == 1 {
		return c.apply("ln", c.args...)
	}
	c.want(types.Double)
	return c.lifted(types.Double, neverFails, lift2(func(c *rowState, base, x float64) float64 {
		c.nullIf(base <= 0 || x <= 0)
		return math.Log(x) / math.Log(base)
	}))
}

func bindIsNaN(c *call) expr.Expr {
	c.want(types.Double)
	return c.apply("coalesce", c.lifted(types.Boolean, neverFails, pure1(math.IsNaN)), expr.Bool(false))
}

func bindNaNValue(c *call) expr.Expr {
	t := types.Double
	if c.kindOf(0) == types.KindFloat && (c.kindOf(1) == types.KindFloat || c.kindOf(1) == types.KindNull) {
		t = types.Float
	}
	c.want(types.Double)
	fill := liftRows(func(r *run, args []arrow.Array) func(int) float64 {
		r.valid = column.Valid(args[0])
		values, fallbacks, fallbackValid := column.Values[float64](args[0]), column.Values[float64](args[1]), column.Valid(args[1])
		return func(row int) float64 {
			if !math.IsNaN(values[row]) {
				return values[row]
			}
			r.nullIf(fallbackValid.Null(row))
			return fallbacks[row]
		}
	})
	return c.cast(c.custom(types.Double, neverFails, fill.kernel(types.Double, false)), t)
}

// places returns the number of decimal places in the second argument, which must be a constant. It reports false if that is NULL.
func (c *call) places() (int32, bool) {
	const beyondAnyDouble = 400
	c.optional(1, intLiteral(0))
	c.coerce(1, types.Int)
	literal, ok := constant(c.args[1])
	if !ok {
		c.refuse("DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "the places in %s must be a constant", c.name)
	}
	if !ok || literal.IsNull() {
		return 0, false
	}
	return int32(min(max(literal.Int(), -beyondAnyDouble), beyondAnyDouble)), true
}

func rounding(mode decimal.Rounding) binding {
	return func(c *call) expr.Expr {
		if !c.typeOf(0).IsNumeric() {
			c.coerce(0, types.Double)
		}
		t := c.typeOf(0)
		switch places, ok := c.places(); {
		case t.Kind == types.KindDecimal:
			return c.roundDecimal(places, mode)
		case !ok:
			return expr.Null(t)
		case t.IsFloating():
			c.coerce(0, types.Double)
			return c.cast(c.lifted(types.Double, neverFails, pure1(func(f float64) float64 { return roundFloat(f, places, mode) })), t)
		case places >= 0:
			return c.args[0]
		default:
			high := maxValue(t)
			return c.onLongs(t, failsIfANSI, lift1(func(c *rowState, n int64) int64 {
				rounded, ok := decimal.OfInt(n, 0).Round(places, mode).Int64()
				if c.raises && (!ok || rounded > high || rounded < ^high) {
					c.fail("ARITHMETIC_OVERFLOW", "%d, when rounded, does not fit in %s", n, t)
				}
				return rounded
			}))
		}
	}
}

// roundFloat rounds the shortest decimal form of f. So 1.005 rounds up, although the double is slightly less than that.
func roundFloat(f float64, places int32, mode decimal.Rounding) float64 {
	if !isFinite(f) {
		return f
	}
	if 0 <= places && places <= 15 {
		// Fast path: unless the value is close to a tie, the rounding error from scaling cannot change the result.
		unit := math.Pow10(int(places))
		if scaled, whole := f*unit, math.Round(f*unit); math.Abs(scaled) < 1e12 && math.Abs(scaled-whole) < 0.499 {
			return column.Canonical(whole / unit)
		}
	}
	digits, ok := text.DecimalOfFloat(f).Round(places, mode).Fit(types.MaxPrecision, places)
	if !ok {
		return f // it has no digit that far to the right
	}
	return text.FloatOfDecimal(digits, places, 64)
}

func (c *call) roundDecimal(places int32, mode decimal.Rounding) expr.Expr {
	from := c.typeOf(0)
	whole, scale := max(from.Precision-from.Scale, -places)+1, max(min(from.Scale, places), 0)
	t, p := types.Decimal(min(whole+scale, types.MaxPrecision), scale), neverFails
	if t.Precision == types.MaxPrecision {
		p = alwaysFails
	}
	return c.lifted(t, p, lift1(func(c *rowState, n decimal.Num) decimal.Num {
		return c.fit(decimal.Of(n, from.Scale).Round(places, mode), t)
	}))
}

// floorOrCeil binds floor or ceil.
func floorOrCeil(mode decimal.Rounding, round func(float64) float64) binding {
	return func(c *call) expr.Expr {
		switch t := c.typeOf(0); {
		case len(c.args) == 2:
			c.coerce(0, asDecimal(t))
			places, _ := c.places()
			return c.roundDecimal(places, mode)
		case t.IsIntegral():
			return c.cast(c.args[0], types.Long)
		case t.Kind == types.KindDecimal && t.Scale == 0:
			return c.args[0]
		case t.Kind == types.KindDecimal:
			return c.roundDecimal(0, mode)
		}
		c.want(types.Double)
		return c.lifted(types.Long, neverFails, pure1(func(f float64) int64 { return saturate(round(f), math.MaxInt64) }))
	}
}
