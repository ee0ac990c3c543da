package lines

import (
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Append parses s as a date, a timestamp or an interval and appends it. It reports whether s was valid.
func (f *Times) Append(b *column.Builder, t *types.Type, s string) bool {
	// The most common case needs none of the checks in Parse.
	if t.Kind == types.KindTimestamp && f.Patterns[types.KindTimestamp] == nil && f.Policy != text.Legacy && len(s) > len("yyyy-MM-dd") {
		if value, ok := text.ParseTimestamp(s, f.Zone); ok {
			return appendIf(b, value, true)
		}
	}
	var value int64
	var ok bool
	switch t.Kind {
	case types.KindDate, types.KindTimestamp, types.KindTimestampNTZ:
		value, ok = f.Parse(t.Kind, s)
	case types.KindYearMonth, types.KindDayTime:
		value, ok = text.ParseRange(s, t.From, t.To)
	}
	if t.Kind == types.KindDate || t.Kind == types.KindYearMonth {
		return appendIf(b, int32(value), ok)
	}
	return appendIf(b, value, ok)
}

// AppendInteger adds a number to a column of one of the four integer types, if it fits.
func AppendInteger(b *column.Builder, kind types.Kind, n int64) bool {
	switch kind {
	case types.KindInt:
		return appendIf(b, int32(n), int64(int32(n)) == n)
	case types.KindShort:
		return appendIf(b, int16(n), int64(int16(n)) == n)
	case types.KindByte:
		return appendIf(b, int8(n), int64(int8(n)) == n)
	}
	return appendIf(b, n, kind == types.KindLong)
}

// AppendFraction parses s as a float, a double or a decimal and appends it. It reports whether s was valid.
func AppendFraction(b *column.Builder, t *types.Type, s string) bool {
	switch t.Kind {
	case types.KindDouble:
		f, ok := text.ParseFloat(s, 64)
		return appendIf(b, f, ok)
	case types.KindFloat:
		f, ok := text.ParseFloat(s, 32)
		return appendIf(b, float32(f), ok)
	case types.KindDecimal:
		n, ok := text.ParseDecimal(s, t.Precision, t.Scale)
		return appendIf(b, n, ok)
	}
	return false
}

// AppendBool adds true or false, in any letter case, or reports that s is neither.
func AppendBool(b *column.Builder, s string) bool {
	truth := strings.EqualFold(s, "true")
	return appendIf(b, truth, truth || strings.EqualFold(s, "false"))
}

func appendIf[T any](b *column.Builder, value T, ok bool) bool {
	if ok {
		column.Append(b, value)
	}
	return ok
}

// Wider returns the type that is inferred for a column with values of two types. The null type widens to any other.
func Wider(a, b *types.Type) *types.Type {
	if a.Kind > b.Kind || a.Kind == b.Kind && a.Precision > b.Precision {
		a, b = b, a
	}
	switch {
	case a == types.Long && b.Kind == types.KindDecimal:
		return types.Decimal(max(b.Precision, 20), 0)
	case a == types.Null, a.Kind == b.Kind, a.IsNumeric() && b.IsNumeric(), a == types.Date && b == types.Timestamp:
		return b
	}
	return types.String
}
