package functions

import (
	"cmp"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// Number returns a numeric literal. Its suffix or form determines its type, as in 7, -2147483648, 7L, 2.50, 2.5e2 and 25BD.
func (b Binder) Number(source string) (*expr.Literal, error) {
	upper := strings.ToUpper(source)
	digits := strings.TrimRight(upper, "BDFLSY")
	var literal *expr.Literal
	switch suffix := upper[len(digits):]; {
	case suffix == "Y":
		literal = integerLiteral[int8](types.Byte, digits)
	case suffix == "S":
		literal = integerLiteral[int16](types.Short, digits)
	case suffix == "L":
		literal = integerLiteral[int64](types.Long, digits)
	case suffix == "F":
		literal = floatLiteral[float32](types.Float, digits)
	case suffix == "D" || suffix == "" && strings.Contains(digits, "E"):
		literal = floatLiteral[float64](types.Double, digits)
	case suffix == "BD":
		return b.decimalLiteral(digits)
	case suffix == "":
		literal = cmp.Or(integerLiteral[int32](types.Int, digits), integerLiteral[int64](types.Long, digits))
		if literal == nil {
			return b.decimalLiteral(digits)
		}
	}
	if literal == nil {
		return nil, fault.Invalid(b.Position, "INVALID_NUMERIC_LITERAL_RANGE", "%.*s is not within the range of its type", quotedLength, source).
			WithHint("the suffixes are Y, S and L for integers of 8, 16 and 64 bits, F and D for floats, and BD for a decimal")
	}
	return literal, nil
}

func integerLiteral[T anyInt](t *types.Type, digits string) *expr.Literal {
	if n, ok := text.ParseInt(digits); ok && int64(T(n)) == n {
		return expr.Fixed(t, T(n))
	}
	return nil
}

func floatLiteral[T float32 | float64](t *types.Type, digits string) *expr.Literal {
	if f, ok := text.ParseFloat(digits, 8*column.Width(t.Arrow())); ok && isFinite(f) {
		return expr.Fixed(t, T(f))
	}
	return nil
}

func (b Binder) decimalLiteral(digits string) (*expr.Literal, error) {
	numeral, ok := text.ParseNumeral(digits)
	if !ok {
		return nil, fault.Invalid(b.Position, "PARSE_SYNTAX_ERROR", "%.*q is not a number", quotedLength, digits)
	}
	precision, scale := numeral.Size()
	if precision > types.MaxPrecision {
		return nil, fault.Invalid(b.Position, "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
			"the number has %d digits, but a decimal holds %d", precision, types.MaxPrecision).
			WithHint("add the suffix D to make it a double")
	}
	t := types.Decimal(int32(precision), int32(scale))
	value, _ := numeral.Fit(t.Precision, t.Scale)
	return expr.Fixed(t, value), nil
}

// Typed returns a literal that is written as a type and a string, such as DATE'2024-02-29'.
func (b Binder) Typed(t *types.Type, source string) (*expr.Literal, error) {
	b.ANSI = true
	cast, err := b.Cast(expr.String(source), t)
	if err != nil {
		return nil, err
	}
	literal, ok := constant(cast)
	if !ok {
		return nil, fault.Invalid(b.Position, "INVALID_TYPED_LITERAL", "%.*q is not a %s", quotedLength, source, t).
			WithHint("a date looks like 2024-02-29, and a timestamp like 2024-02-29 13:45:06")
	}
	return literal, nil
}

// Interval returns an interval literal that is written as amounts of units, such as "1
// day -2 hours". Its type spans the units that are named.
func (b Binder) Interval(source string) (*expr.Literal, error) {
	amounts, err := text.ParseAmounts(source)
	if err != nil {
		return nil, b.asInvalid(err)
	}
	t := types.Interval(amounts.From, amounts.To)
	switch micros, fits := civil.Join(int64(amounts.Days), amounts.Micros); {
	case amounts.To <= types.Month:
		return expr.Fixed(t, amounts.Months), nil
	case amounts.From <= types.Month:
		return nil, fault.Invalid(b.Position, "INVALID_INTERVAL_FORMAT", "%q mixes years or months with smaller units", source).
			WithHint("add the two intervals one after the other, or use make_interval")
	case !fits:
		return nil, fault.Invalid(b.Position, "INVALID_INTERVAL_FORMAT", "%q is too long for an interval", source)
	default:
		return expr.Fixed(t, micros), nil
	}
}

// IntervalRange returns an interval in the SQL standard's form, as in INTERVAL '1 02:03' DAY TO MINUTE.
func (b Binder) IntervalRange(source string, from, to types.Unit) (*expr.Literal, error) {
	if from > to || from <= types.Month && to > types.Month {
		return nil, fault.Invalid(b.Position, "INVALID_INTERVAL_FORMAT", "no interval runs from %s to %s", from, to).
			WithHint("an interval spans years to months, or days to seconds")
	}
	t := types.Interval(from, to)
	value, ok := text.ParseRange(text.Trim(source), from, to)
	switch {
	case !ok:
		return nil, b.asInvalid(invalidInterval(source, t))
	case t.Kind == types.KindYearMonth:
		return expr.Fixed(t, int32(value)), nil
	}
	return expr.Fixed(t, value), nil
}
