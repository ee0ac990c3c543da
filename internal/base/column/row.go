package column

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
)

// A RowEncoder writes the values of an array as self-delimiting bytes, so that they can be stored one at a time. A value
// starts with a byte that is 0 for NULL. Its content follows: fixed-width bytes, a length and string bytes, a length and
// elements, or fields. Builder.AppendEncoded reads it back.
type RowEncoder struct {
	layout   Layout
	valid    Validity
	width    int
	data     []byte
	offsets  []int32
	codes    []int32
	children []RowEncoder
	// floats is set if NaNs and zeros are to be written in their canonical forms.
	floats bool
}

// NewRowEncoder returns an encoder that keeps values exactly. Arr may be a dictionary.
func NewRowEncoder(arr arrow.Array) *RowEncoder { return newRowEncoder(arr, false) }

// NewKeyEncoder returns an encoder under which values that SQL groups together have equal bytes.
func NewKeyEncoder(arr arrow.Array) *RowEncoder { return newRowEncoder(arr, true) }

func newRowEncoder(arr arrow.Array, key bool) *RowEncoder {
	e := &RowEncoder{layout: LayoutOf(arr.DataType()), valid: Valid(arr)}
	switch e.layout {
	case LayoutBits:
		e.data = Bools(arr)
	case LayoutFixed:
		e.data, e.width = Raw(arr), Width(arr.DataType())
		e.floats = key && arrow.IsFloating(arr.DataType().ID())
	case LayoutDict:
		dict, _ := DictOf(arr)
		e.codes, arr = dict.Codes, dict.Values
		fallthrough
	case LayoutBytes:
		s := StringsOf(arr)
		e.data, e.offsets = s.Data, s.Offsets
	case LayoutList:
		offsets, elements := Elements(arr)
		e.offsets, e.children = offsets, []RowEncoder{*newRowEncoder(elements, key)}
	case LayoutStruct:
		for _, field := range Fields(arr) {
			e.children = append(e.children, *newRowEncoder(field, key))
		}
	}
	return e
}

// Append adds the encoding of a row to buf.
func (e *RowEncoder) Append(buf []byte, row int) []byte {
	if e.valid.Null(row) {
		return append(buf, 0)
	}
	buf = append(buf, 1)
	switch e.layout {
	case LayoutBits:
		return append(buf, e.data[row>>3]>>(row&7)&1)
	case LayoutFixed:
		value := e.data[row*e.width:][:e.width]
		if e.floats {
			return appendCanonical(buf, value)
		}
		return append(buf, value...)
	case LayoutDict:
		row = int(e.codes[row])
		fallthrough
	case LayoutBytes:
		value := e.data[e.offsets[row]:e.offsets[row+1]]
		return append(binary.AppendUvarint(buf, uint64(len(value))), value...)
	case LayoutList:
		buf = binary.AppendUvarint(buf, uint64(e.offsets[row+1]-e.offsets[row]))
		for element := e.offsets[row]; element < e.offsets[row+1]; element++ {
			buf = e.children[0].Append(buf, int(element))
		}
	case LayoutStruct:
		for i := range e.children {
			buf = e.children[i].Append(buf, row)
		}
	}
	return buf
}

func appendCanonical(buf, value []byte) []byte {
	if len(value) == 4 {
		return binary.LittleEndian.AppendUint32(buf, math.Float32bits(Canonical(Cast[float32](value)[0])))
	}
	return binary.LittleEndian.AppendUint64(buf, math.Float64bits(Canonical(Cast[float64](value)[0])))
}

// Canonical maps every NaN to one bit pattern, and both zeros to positive zero.
func Canonical[T float32 | float64](v T) T {
	switch {
	case v == 0:
		return 0
	case math.IsNaN(float64(v)):
		return T(math.Float64frombits(0x7FF8000000000000))
	}
	return v
}

// AppendEncoded adds the value that a RowEncoder wrote at the start of data, and returns the rest.
func (b *Builder) AppendEncoded(data []byte) []byte {
	present, data := data[0] != 0, data[1:]
	if !present {
		b.AppendNull()
		return data
	}
	switch b.layout {
	case LayoutBytes:
		size, n := binary.Uvarint(data)
		b.AppendBytes(data[n:][:size])
		return data[n+int(size):]
	case LayoutList:
		count, n := binary.Uvarint(data)
		data = data[n:]
		for range count {
			data = b.children[0].AppendEncoded(data)
		}
		b.EndList()
		return data
	}
	for _, field := range b.children {
		data = field.AppendEncoded(data)
	}
	b.rows++
	return data[copy(b.values.extend(b.arena, b.width), data):]
}
