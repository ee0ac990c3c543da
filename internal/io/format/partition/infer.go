package partition

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Only these forms of dates and times are inferred.
var (
	dateForm      = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)
	timestampForm = regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d)?$`)
)

// TypeOf infers the type of a folder's value as Spark does, except that a number which a double would round is a string.
func TypeOf(formatted string) *types.Type {
	if n, ok := text.ParseInt(formatted); ok {
		if math.MinInt32 <= n && n <= math.MaxInt32 {
			return types.Int
		}
		return types.Long
	}
	if numeral, ok := text.ParseNumeral(formatted); ok {
		precision, scale := numeral.Size()
		if scale == 0 && precision <= types.MaxPrecision {
			return types.Decimal(int32(precision), 0)
		}
	}
	if isExactDouble(formatted) {
		return types.Double
	}
	if _, ok := text.ParseDate(formatted); ok && dateForm.MatchString(formatted) {
		return types.Date
	}
	if _, ok := text.ParseTimestamp(formatted, nil); ok && timestampForm.MatchString(formatted) {
		return types.Timestamp
	}
	return types.String
}

// isExactDouble reports whether Java would parse s as a double, and that double keeps all of its digits.
func isExactDouble(s string) bool {
	if s == "NaN" || strings.TrimLeft(s, "+-") == "Infinity" {
		return true
	}
	significant := func(number string) string {
		mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
		return strings.Trim(strings.Replace(mantissa, ".", "", 1), "+-0df")
	}
	f, ok := text.ParseFloat(s, 64)
	return ok && !math.IsNaN(f) && !math.IsInf(f, 0) && significant(s) == significant(strconv.FormatFloat(f, 'e', -1, 64))
}

// Widen returns the type of a column with values of two types from TypeOf. The first may also be the null type.
func Widen(a, b *types.Type) *types.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.IsNumeric() && b.Kind == types.KindDecimal:
		digits := map[types.Kind]int32{types.KindInt: 10, types.KindLong: 20, types.KindDecimal: a.Precision}[a.Kind]
		return types.Decimal(max(digits, b.Precision), 0)
	case a.Kind == types.KindNull, a.Kind == b.Kind, a.Kind == types.KindInt && b.IsNumeric(),
		a.Kind == types.KindDate && b.Kind == types.KindTimestamp:
		return b
	}
	return types.String
}

// IsRounded reports whether a value would lose digits in a column whose type was inferred from others.
func IsRounded(formatted string, t *types.Type) bool {
	switch t.Kind {
	case types.KindDouble:
		return !isExactDouble(formatted)
	case types.KindDecimal:
		numeral, _ := text.ParseNumeral(formatted)
		_, scale := numeral.Size()
		return scale > int(t.Scale)
	}
	return false
}
