package variant

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// The positions of the two fields in the Arrow form of types.Variant.
const (
	valueField = iota
	metadataField
)

// A Column reads an array of variants, which it borrows.
type Column struct {
	valid            column.Validity
	values, metadata column.Strings
}

// ColumnOf returns the reader of an array of variants.
func ColumnOf(arr arrow.Array) *Column {
	fields := column.Fields(arr)
	return &Column{column.Valid(arr), column.StringsOf(fields[valueField]), column.StringsOf(fields[metadataField])}
}

// At returns a row's variant, which does not exist if the row is NULL.
func (c *Column) At(row int) Value {
	if c.valid.Null(row) {
		return Value{}
	}
	return Value{c.metadata.Bytes(row), c.values.Bytes(row)}
}

// Append adds an encoded variant to a column of variants.
func Append(out *column.Builder, metadata, value []byte) {
	out.Child(valueField).AppendBytes(value)
	out.Child(metadataField).AppendBytes(metadata)
	out.EndStruct()
}

// CanHold reports whether a variant can hold the values of a type, and be converted back to it.
func CanHold(t *types.Type) bool {
	for _, field := range t.Fields {
		if !CanHold(field.Type) {
			return false
		}
	}
	switch t.Kind {
	case types.KindNull, types.KindYearMonth, types.KindDayTime, types.KindCalendar:
		return false
	case types.KindMap:
		return t.Key.Kind == types.KindString && CanHold(t.Elem)
	case types.KindArray:
		return CanHold(t.Elem)
	}
	return true
}

// An Encoder adds one row of an array to a Builder.
type Encoder func(b *Builder, row int)

// NewEncoder returns the encoder of an array whose type CanHold accepts. A NULL becomes a null, and a struct or a map an object.
func NewEncoder(arr arrow.Array, t *types.Type) Encoder {
	encode, valid := valueEncoder(arr, t), column.Valid(arr)
	if valid == nil {
		return encode
	}
	return func(b *Builder, row int) {
		if valid.Null(row) {
			b.Null()
		} else {
			encode(b, row)
		}
	}
}

func valueEncoder(arr arrow.Array, t *types.Type) Encoder {
	switch t.Kind {
	case types.KindBoolean:
		bools := column.Bools(arr)
		return func(b *Builder, row int) { b.Bool(bools.Get(row)) }
	case types.KindByte:
		return each(arr, func(b *Builder, n int8) { b.Int(int64(n)) })
	case types.KindShort:
		return each(arr, func(b *Builder, n int16) { b.Int(int64(n)) })
	case types.KindInt:
		return each(arr, func(b *Builder, n int32) { b.Int(int64(n)) })
	case types.KindLong:
		return each(arr, (*Builder).Int)
	case types.KindDecimal:
		return each(arr, func(b *Builder, n decimal.Num) { b.Decimal(n, t.Scale) })
	case types.KindFloat:
		return each(arr, func(b *Builder, f float32) { b.primitive(idFloat, uint64(math.Float32bits(f)), 4) })
	case types.KindDouble:
		return each(arr, (*Builder).Double)
	case types.KindDate:
		return each(arr, func(b *Builder, days int32) { b.primitive(idDate, uint64(days), 4) })
	case types.KindTimestamp:
		return each(arr, func(b *Builder, micros int64) { b.primitive(idTimestamp, uint64(micros), 8) })
	case types.KindTimestampNTZ:
		return each(arr, func(b *Builder, micros int64) { b.primitive(idTimestampNTZ, uint64(micros), 8) })
	case types.KindString:
		values := column.StringsOf(arr)
		return func(b *Builder, row int) { b.String(values.Bytes(row)) }
	case types.KindBinary:
		values := column.StringsOf(arr)
		return func(b *Builder, row int) {
			b.primitive(idBinary, uint64(len(values.Bytes(row))), 4)
			b.data = append(b.data, values.Bytes(row)...)
		}
	case types.KindVariant:
		values := ColumnOf(arr)
		return func(b *Builder, row int) { b.Value(values.At(row)) }
	case types.KindArray:
		offsets, elements := column.Elements(arr)
		return ArrayEncoder(offsets, NewEncoder(elements, t.Elem))
	case types.KindMap:
		return mapEncoder(arr, t)
	}
	return structEncoder(arr, t)
}

func each[T any](arr arrow.Array, add func(*Builder, T)) Encoder {
	values := column.Values[T](arr)
	return func(b *Builder, row int) { add(b, values[row]) }
}

// ArrayEncoder returns the encoder of lists with the given offsets, from that of their elements.
func ArrayEncoder(offsets []int32, element Encoder) Encoder {
	return func(b *Builder, row int) {
		mark := b.Begin()
		for i := offsets[row]; i < offsets[row+1]; i++ {
			b.Element()
			element(b, int(i))
		}
		b.EndArray(mark)
	}
}

func mapEncoder(arr arrow.Array, t *types.Type) Encoder {
	offsets, entries := column.Elements(arr)
	parts := column.Fields(entries)
	keys, value := column.StringsOf(parts[0]), NewEncoder(parts[1], t.Elem)
	return func(b *Builder, row int) {
		mark := b.Begin()
		for i := int(offsets[row]); i < int(offsets[row+1]); i++ {
			b.Key(keys.String(i))
			value(b, i)
		}
		b.EndObject(mark)
	}
}

func structEncoder(arr arrow.Array, t *types.Type) Encoder {
	fields := make([]Encoder, len(t.Fields))
	for i, field := range column.Fields(arr) {
		fields[i] = NewEncoder(field, t.Fields[i].Type)
	}
	return func(b *Builder, row int) {
		mark := b.Begin()
		for i, field := range fields {
			b.Key(t.Fields[i].Name)
			field(b, row)
		}
		b.EndObject(mark)
	}
}
