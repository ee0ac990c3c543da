package column

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// A Layout is how a type's values are arranged in memory. Loops that only move or compare bytes switch on the layout rather
// than on the many types.
type Layout uint8

// The layouts.
const (
	LayoutNull   Layout = iota
	LayoutBits          // booleans
	LayoutFixed         // Width bytes a value
	LayoutBytes         // strings and binaries
	LayoutList          // arrays, and maps as lists of key-value structs
	LayoutStruct        // structs
	LayoutDict          // int32 codes into strings or binaries
)

// LayoutOf returns the layout of an Arrow type that represents a SQL type.
func LayoutOf(dt arrow.DataType) Layout {
	switch dt.ID() {
	case arrow.NULL:
		return LayoutNull
	case arrow.BOOL:
		return LayoutBits
	case arrow.STRING, arrow.BINARY:
		return LayoutBytes
	case arrow.LIST, arrow.MAP:
		return LayoutList
	case arrow.STRUCT:
		return LayoutStruct
	case arrow.DICTIONARY:
		return LayoutDict
	}
	return LayoutFixed
}

// Width returns the bytes in a value of a fixed-width type: 1, 2, 4, 8 or 16.
func Width(dt arrow.DataType) int { return dt.(arrow.FixedWidthDataType).BitWidth() / 8 }

// Values returns the values of a fixed-width array. T must be as wide as they
// are: int32 for a date, int64 for a timestamp, decimal128.Num for a decimal.
func Values[T any](arr arrow.Array) []T {
	if arr.Len() == 0 {
		return nil
	}
	data := arr.Data()
	return Cast[T](data.Buffers()[1].Bytes())[data.Offset():][:data.Len()]
}

// Raw returns the bytes of a fixed-width array's values.
func Raw(arr arrow.Array) []byte {
	if arr.Len() == 0 {
		return nil
	}
	data, width := arr.Data(), Width(arr.DataType())
	return data.Buffers()[1].Bytes()[data.Offset()*width:][:data.Len()*width]
}

// Strings are the values of a string or binary array, and alias its memory. The methods have pointer receivers because the
// compiler would otherwise copy the struct for each row.
type Strings struct {
	Offsets []int32 // one more than there are rows
	Data    []byte
}

// StringsOf returns the values of a string or binary array.
func StringsOf(arr arrow.Array) Strings {
	s := Strings{Offsets: offsetsOf(arr)}
	if data := arr.Data().Buffers()[2]; data != nil {
		s.Data = data.Bytes()
	}
	return s
}

// Bytes returns a row's value.
func (s *Strings) Bytes(row int) []byte { return s.Data[s.Offsets[row]:s.Offsets[row+1]] }

// String returns a row's value without copying it. A caller that keeps it must clone it.
func (s *Strings) String(row int) string { return AsString(s.Bytes(row)) }

// BytesAt is Bytes for one row of an array. A loop should call StringsOf once instead.
func BytesAt(arr arrow.Array, row int) []byte {
	s := StringsOf(arr)
	return s.Bytes(row)
}

// StringAt is like BytesAt, but returns a string that aliases the array.
func StringAt(arr arrow.Array, row int) string { return AsString(BytesAt(arr, row)) }

// AsString returns b as a string without copying it. The string is valid for as long as b is unchanged.
func AsString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Elements returns the parts of an array of lists or maps. Row i holds the elements from offsets[i] to offsets[i+1]. A map's
// elements are key-value structs.
func Elements(arr arrow.Array) (offsets []int32, elements arrow.Array) {
	return offsetsOf(arr), arr.(array.ListLike).ListValues()
}

// Fields returns a struct array's children. Where the struct is NULL they are arbitrary.
func Fields(arr arrow.Array) []arrow.Array {
	s := arr.(*array.Struct)
	fields := make([]arrow.Array, s.NumField())
	for i := range fields {
		fields[i] = s.Field(i)
	}
	return fields
}

func offsetsOf(arr arrow.Array) []int32 {
	if arr.Len() == 0 {
		return []int32{0}
	}
	data := arr.Data()
	return Cast[int32](data.Buffers()[1].Bytes())[data.Offset():][:data.Len()+1]
}

// A Dict holds the parts of a dictionary array. Its values may repeat but are never NULL, and every code is in range, even
// under a NULL.
type Dict struct {
	Codes  []int32
	Values arrow.Array
	// ID is the same for arrays that share their values, which lets work on them be cached.
	ID arrow.ArrayData
}

// DictOf returns the parts of arr, and reports whether it is dictionary-encoded.
func DictOf(arr arrow.Array) (Dict, bool) {
	encoded, ok := arr.(*array.Dictionary)
	if !ok {
		return Dict{}, false
	}
	d := Dict{Codes: Values[int32](arr), Values: encoded.Dictionary(), ID: arr.Data().Dictionary()}
	if arr.NullN() == 0 {
		return d, true
	}
	// Arrow allows any code under a NULL, and an empty dictionary when all rows are NULL.
	if d.Values.Len() == 0 {
		offsets, _, one := NewBytes(Heap(), d.Values.DataType(), 1, 0, nil)
		offsets[0] = 0
		d.Values = one
	}
	size := uint32(d.Values.Len())
	if slices.ContainsFunc(d.Codes, func(code int32) bool { return uint32(code) >= size }) {
		d.Codes = slices.Clone(d.Codes)
		for row, code := range d.Codes {
			if uint32(code) >= size {
				d.Codes[row] = 0
			}
		}
	}
	return d, true
}

// ValueType returns dt, or the type of its values if it is a dictionary.
func ValueType(dt arrow.DataType) arrow.DataType {
	if dict, ok := dt.(*arrow.DictionaryType); ok {
		return dict.ValueType
	}
	return dt
}
