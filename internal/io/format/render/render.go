// Package render prints the rows of an Arrow array as text or as JSON, the way Spark does.
//
// Each function looks at the type once and returns an Appender, which borrows
// the array. An array of strings or binaries may be dictionary-encoded.
package render

import (
	"fmt"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// An Appender adds the text of one row to buf.
type Appender func(buf []byte, row int) []byte

// Text prints values as CAST(value AS STRING) does. A row that is itself NULL prints as NULL.
func Text(arr arrow.Array, t *types.Type, zone *time.Location) Appender {
	return orNull(arr, "NULL", style{zone: zone, null: "null"}.value(arr, t))
}

// Display prints values as show() does. Unlike Text, it prints binaries in hexadecimal and every NULL in capitals.
func Display(arr arrow.Array, t *types.Type, zone *time.Location) Appender {
	return style{zone: zone, null: "NULL", hex: true}.nullable(arr, t)
}

type style struct {
	zone *time.Location
	null string
	hex  bool
}

func (s style) nullable(arr arrow.Array, t *types.Type) Appender {
	return orNull(arr, s.null, s.value(arr, t))
}

// value prints the rows that are not NULL.
func (s style) value(arr arrow.Array, t *types.Type) Appender {
	switch t.Kind {
	case types.KindBoolean:
		bools := column.Bools(arr)
		return func(buf []byte, row int) []byte { return strconv.AppendBool(buf, bools.Get(row)) }
	case types.KindByte, types.KindShort, types.KindInt, types.KindLong:
		return integers(arr)
	case types.KindFloat:
		return each(arr, func(buf []byte, v float32) []byte { return text.AppendFloat(buf, float64(v), 32) })
	case types.KindDouble:
		return each(arr, func(buf []byte, v float64) []byte { return text.AppendFloat(buf, v, 64) })
	case types.KindDecimal:
		return each(arr, func(buf []byte, v decimal.Num) []byte { return text.AppendDecimal(buf, v, t.Scale) })
	case types.KindString, types.KindBinary:
		if s.hex && t.Kind == types.KindBinary {
			return eachBytes(arr, func(buf, v []byte) []byte { return fmt.Appendf(buf, "[% X]", v) })
		}
		return eachBytes(arr, func(buf, v []byte) []byte { return append(buf, v...) })
	case types.KindDate:
		return each(arr, text.AppendDate)
	case types.KindTimestamp:
		return each(arr, func(buf []byte, v int64) []byte { return text.AppendTimestamp(buf, v, s.zone) })
	case types.KindTimestampNTZ:
		return each(arr, func(buf []byte, v int64) []byte { return text.AppendTimestamp(buf, v, nil) })
	case types.KindYearMonth:
		return each(arr, func(buf []byte, v int32) []byte { return text.AppendRange(buf, int64(v), t.From, t.To) })
	case types.KindDayTime:
		return each(arr, func(buf []byte, v int64) []byte { return text.AppendRange(buf, v, t.From, t.To) })
	case types.KindCalendar:
		return each(arr, func(buf []byte, v arrow.MonthDayNanoInterval) []byte {
			return text.AppendAmounts(buf, v.Months, v.Days, v.Nanoseconds/1000)
		})
	case types.KindVariant:
		return variants(arr, s.zone)
	case types.KindArray:
		offsets, elements := column.Elements(arr)
		return list(offsets, '[', ", ", ']', s.nullable(elements, t.Elem))
	case types.KindMap:
		offsets, entries := column.Elements(arr)
		parts := column.Fields(entries)
		return list(offsets, '{', ", ", '}', pair(s.value(parts[0], t.Key), " -> ", s.nullable(parts[1], t.Elem)))
	case types.KindStruct:
		return s.record(arr, t)
	}
	return func(buf []byte, _ int) []byte { return append(buf, s.null...) }
}

func (s style) record(arr arrow.Array, t *types.Type) Appender {
	fields := make([]Appender, len(t.Fields))
	for i, field := range column.Fields(arr) {
		fields[i] = s.nullable(field, t.Fields[i].Type)
	}
	return tuple('{', ", ", '}', fields)
}

func tuple(opening byte, separator string, closing byte, fields []Appender) Appender {
	return func(buf []byte, row int) []byte {
		buf = append(buf, opening)
		for i, field := range fields {
			if i > 0 {
				buf = append(buf, separator...)
			}
			buf = field(buf, row)
		}
		return append(buf, closing)
	}
}

func orNull(arr arrow.Array, null string, value Appender) Appender {
	valid := column.Valid(arr)
	if valid == nil {
		return value
	}
	return func(buf []byte, row int) []byte {
		if valid.Null(row) {
			return append(buf, null...)
		}
		return value(buf, row)
	}
}

func each[T any](arr arrow.Array, add func([]byte, T) []byte) Appender {
	values := column.Values[T](arr)
	return func(buf []byte, row int) []byte { return add(buf, values[row]) }
}

func eachBytes(arr arrow.Array, add func(buf, value []byte) []byte) Appender {
	if dict, ok := column.DictOf(arr); ok {
		values := column.StringsOf(dict.Values)
		return func(buf []byte, row int) []byte { return add(buf, values.Bytes(int(dict.Codes[row]))) }
	}
	values := column.StringsOf(arr)
	return func(buf []byte, row int) []byte { return add(buf, values.Bytes(row)) }
}

// integers prints any array whose values are held as integers.
func integers(arr arrow.Array) Appender {
	switch column.Width(arr.DataType()) {
	case 1:
		return integersOf(column.Values[int8](arr))
	case 2:
		return integersOf(column.Values[int16](arr))
	case 4:
		return integersOf(column.Values[int32](arr))
	}
	return integersOf(column.Values[int64](arr))
}

func integersOf[T int8 | int16 | int32 | int64](values []T) Appender {
	return func(buf []byte, row int) []byte { return strconv.AppendInt(buf, int64(values[row]), 10) }
}

func list(offsets []int32, opening byte, separator string, closing byte, element Appender) Appender {
	return func(buf []byte, row int) []byte {
		buf = append(buf, opening)
		for i := offsets[row]; i < offsets[row+1]; i++ {
			if i > offsets[row] {
				buf = append(buf, separator...)
			}
			buf = element(buf, int(i))
		}
		return append(buf, closing)
	}
}

func pair(key Appender, separator string, value Appender) Appender {
	return func(buf []byte, row int) []byte { return value(append(key(buf, row), separator...), row) }
}
