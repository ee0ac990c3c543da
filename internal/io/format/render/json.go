package render

import (
	"encoding/base64"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// JSONOptions say how values become JSON. The zero value is to_json in UTC.
type JSONOptions struct {
	TimeZone *time.Location
	// KeepNulls prints a struct's NULL fields instead of leaving them out.
	KeepNulls bool
	// Exact keeps the microseconds of a timestamp that has any. Otherwise it stops at milliseconds.
	Exact bool
	// CastKeys prints the decimals, arrays and structs that are keys of a map as CAST does. Stored signatures spell them so.
	CastKeys bool
	// The patterns, if set, replace the ISO 8601 forms.
	DateFormat, TimestampFormat, TimestampNTZFormat *text.Pattern
}

// JSON prints values as to_json does, and a NULL row as null.
func JSON(arr arrow.Array, t *types.Type, options JSONOptions) Appender {
	return orNull(arr, "null", options.value(arr, t))
}

func (o JSONOptions) value(arr arrow.Array, t *types.Type) Appender {
	plain := style{zone: o.TimeZone, null: "null"}
	switch t.Kind {
	case types.KindFloat:
		return each(arr, func(buf []byte, v float32) []byte { return appendNumber(buf, float64(v), 32) })
	case types.KindDouble:
		return each(arr, func(buf []byte, v float64) []byte { return appendNumber(buf, v, 64) })
	case types.KindDecimal:
		return each(arr, func(buf []byte, v decimal.Num) []byte { return text.AppendScientific(buf, v, t.Scale) })
	case types.KindString:
		return quoted(plain.value(arr, t))
	case types.KindBinary:
		return quoted(eachBytes(arr, base64.StdEncoding.AppendEncode))
	case types.KindDate, types.KindTimestamp, types.KindTimestampNTZ:
		return quoted(o.time(arr, t))
	case types.KindYearMonth, types.KindDayTime, types.KindCalendar:
		return quoted(plain.value(arr, t))
	case types.KindArray:
		offsets, elements := column.Elements(arr)
		return list(offsets, '[', ",", ']', JSON(elements, t.Elem, o))
	case types.KindMap:
		offsets, entries := column.Elements(arr)
		parts := column.Fields(entries)
		return list(offsets, '{', ",", '}', pair(quoted(o.mapKey(parts[0], t.Key)), ":", JSON(parts[1], t.Elem, o)))
	case types.KindStruct:
		return Objects(column.Fields(arr), t, o)
	}
	return plain.value(arr, t)
}

func (o JSONOptions) time(arr arrow.Array, t *types.Type) Appender {
	switch {
	case t.Kind == types.KindDate && o.DateFormat != nil:
		return each(arr, func(buf []byte, v int32) []byte { return o.DateFormat.Append(buf, int64(v)*civil.Day, nil) })
	case t.Kind == types.KindDate:
		return each(arr, text.AppendDate)
	case t.Kind == types.KindTimestamp && o.TimestampFormat != nil:
		return each(arr, func(buf []byte, v int64) []byte { return o.TimestampFormat.Append(buf, v, o.TimeZone) })
	case t.Kind == types.KindTimestamp:
		return each(arr, func(buf []byte, v int64) []byte { return text.AppendISO(buf, v, o.TimeZone, o.Exact) })
	case o.TimestampNTZFormat != nil:
		return each(arr, func(buf []byte, v int64) []byte { return o.TimestampNTZFormat.Append(buf, v, nil) })
	}
	return each(arr, func(buf []byte, v int64) []byte { return text.AppendISOLocal(buf, v, o.Exact) })
}

// Objects prints columns, which are the fields of the struct t, as JSON.
func Objects(columns []arrow.Array, t *types.Type, o JSONOptions) Appender {
	type member struct {
		key     []byte
		present column.Validity
		value   Appender
	}
	members := make([]member, len(t.Fields))
	for i, field := range columns {
		key := append(appendEscaped([]byte{'"'}, []byte(t.Fields[i].Name)), `":`...)
		members[i] = member{key: key, value: JSON(field, t.Fields[i].Type, o)}
		if !o.KeepNulls {
			members[i].present = column.Valid(field)
		}
	}
	return func(buf []byte, row int) []byte {
		buf = append(buf, '{')
		start := len(buf)
		for i := range members {
			if m := &members[i]; !m.present.Null(row) {
				if len(buf) > start {
					buf = append(buf, ',')
				}
				buf = m.value(append(buf, m.key...), row)
			}
		}
		return append(buf, '}')
	}
}

// appendNumber quotes NaN and the infinities, for which JSON has no numbers.
func appendNumber(buf []byte, v float64, bits int) []byte {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return append(text.AppendFloat(append(buf, '"'), v, bits), '"')
	}
	return text.AppendFloat(buf, v, bits)
}

// quoted wraps an Appender so that it prints its text as a JSON string.
func quoted(value Appender) Appender {
	return func(buf []byte, row int) []byte {
		start := len(buf) + 1
		buf = value(append(buf, '"'), row)
		if !isClean(buf[start:]) {
			end := len(buf)
			buf = appendEscaped(buf, buf[start:])
			buf = append(buf[:start], buf[end:]...)
		}
		return append(buf, '"')
	}
}

// isClean reports whether s is valid UTF-8 that needs no escapes in JSON.
func isClean(s []byte) bool {
	var all byte
	for _, c := range s {
		if c < ' ' || c == '"' || c == '\\' {
			return false
		}
		all |= c
	}
	return all < utf8.RuneSelf || utf8.Valid(s)
}

// appendEscaped appends s with JSON's escapes, and replaces bytes that are not UTF-8.
func appendEscaped(buf, s []byte) []byte {
	const special, letters, hex = "\"\\\b\t\n\f\r", `"\btnfr`, "0123456789ABCDEF"
	for _, c := range column.AsString(s) {
		switch i := strings.IndexRune(special, c); {
		case i >= 0:
			buf = append(buf, '\\', letters[i])
		case c < ' ':
			buf = append(buf, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			buf = utf8.AppendRune(buf, c)
		}
	}
	return buf
}
