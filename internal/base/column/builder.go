package column

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// A Builder builds one array a row at a time, for when its size is not known beforehand. It is one concrete type for all
// layouts, so that an append is a direct call. Its memory belongs to its arena, and it must not be used after Finish.
type Builder struct {
	arena    *Arena
	dt       arrow.DataType
	layout   Layout
	width    int
	rows     int
	nulls    []int32    // the NULL rows, in order: most columns have few
	values   growBuffer // fixed-width values, a byte for each boolean, or string data
	offsets  growBuffer
	children []*Builder
}

// NewBuilder returns a builder with room for about the given number of rows.
func NewBuilder(a *Arena, dt arrow.DataType, rows int) *Builder {
	b := &Builder{arena: a, dt: dt, layout: LayoutOf(dt)}
	switch b.layout {
	case LayoutBits:
		b.width = 1
	case LayoutFixed:
		b.width = Width(dt)
	case LayoutList:
		b.children = []*Builder{NewBuilder(a, dt.(arrow.ListLikeType).Elem(), rows)}
	case LayoutStruct:
		for _, field := range dt.(*arrow.StructType).Fields() {
			b.children = append(b.children, NewBuilder(a, field.Type, rows))
		}
	}
	if b.layout == LayoutBytes || b.layout == LayoutList {
		b.offsets.grow(a, 4*(rows+1))
		push(a, &b.offsets, int32(0))
	}
	if b.layout == LayoutBytes {
		b.values.grow(a, 16*rows)
	} else {
		b.values.grow(a, b.width*rows)
	}
	return b
}

// Reserve makes room for the given total bytes of strings or binaries, which avoids copying them as the array grows.
func (b *Builder) Reserve(bytes int) { b.values.grow(b.arena, max(bytes, cap(b.values.data))) }

// Len returns the number of rows so far.
func (b *Builder) Len() int { return b.rows }

// Child returns the builder of a struct's field or, with 0, of a list's
// elements. A map's elements are structs of a key and a value.
func (b *Builder) Child(i int) *Builder { return b.children[i] }

// Append adds a fixed-width value, which must be exactly as wide as the builder's type.
func Append[T any](b *Builder, value T) {
	push(b.arena, &b.values, value)
	b.rows++
}

// AppendBool adds a boolean.
func (b *Builder) AppendBool(value bool) { Append(b, value) }

// AppendBytes adds a string or binary.
func (b *Builder) AppendBytes(value []byte) { b.AppendString(AsString(value)) }

// AppendString adds a string or binary.
func (b *Builder) AppendString(value string) {
	copy(b.values.extend(b.arena, len(value)), value)
	b.endAt(len(b.values.data))
}

// EndList adds a list or map of the elements appended to Child(0) since the last row.
func (b *Builder) EndList() { b.endAt(b.children[0].rows) }

// EndStruct adds a struct, after one row was appended to each child.
func (b *Builder) EndStruct() { b.rows++ }

func (b *Builder) endAt(offset int) {
	CheckOffset(offset)
	push(b.arena, &b.offsets, int32(offset))
	b.rows++
}

// AppendNull adds a NULL.
func (b *Builder) AppendNull() {
	b.nulls = append(b.nulls, int32(b.rows))
	switch b.layout {
	case LayoutBytes:
		b.endAt(len(b.values.data))
	case LayoutList:
		b.EndList()
	default:
		for _, field := range b.children {
			field.AppendNull()
		}
		clear(b.values.extend(b.arena, b.width))
		b.rows++
	}
}

// AppendRows adds the rows [from, to) of arr, which has the builder's type or is a dictionary of it.
func (b *Builder) AppendRows(arr arrow.Array, from, to int) {
	if from == to {
		return
	}
	if dict, ok := arr.(*array.Dictionary); ok {
		b.appendDecoded(dict, from, to)
		return
	}
	if arr.NullN() > 0 && b.layout != LayoutNull {
		for row := from; row < to; row++ {
			if arr.IsNull(row) {
				b.nulls = append(b.nulls, int32(b.rows+row-from))
			}
		}
	}
	switch b.layout {
	case LayoutBits:
		bools := arr.(*array.Boolean)
		for row := from; row < to; row++ {
			push(b.arena, &b.values, bools.Value(row))
		}
	case LayoutFixed:
		copy(b.values.extend(b.arena, (to-from)*b.width), Raw(arr)[from*b.width:])
	case LayoutBytes:
		s := StringsOf(arr)
		b.appendOffsets(s.Offsets[from:to+1], len(b.values.data))
		data := s.Data[s.Offsets[from]:s.Offsets[to]]
		copy(b.values.extend(b.arena, len(data)), data)
	case LayoutList:
		offsets, elements := Elements(arr)
		b.appendOffsets(offsets[from:to+1], b.children[0].rows)
		b.children[0].AppendRows(elements, int(offsets[from]), int(offsets[to]))
	case LayoutStruct:
		for i, field := range b.children {
			field.AppendRows(arr.(*array.Struct).Field(i), from, to)
		}
	}
	b.rows += to - from
}

func (b *Builder) appendDecoded(dict *array.Dictionary, from, to int) {
	codes, values, nulls := Values[int32](dict), StringsOf(dict.Dictionary()), dict.NullN() > 0
	for row := from; row < to; row++ {
		if nulls && dict.IsNull(row) {
			b.AppendNull()
		} else {
			b.AppendBytes(values.Bytes(int(codes[row])))
		}
	}
}

func (b *Builder) appendOffsets(offsets []int32, base int) {
	shift := base - int(offsets[0])
	CheckOffset(int(offsets[len(offsets)-1]) + shift)
	ends := Cast[int32](b.offsets.extend(b.arena, 4*(len(offsets)-1)))
	for i := range ends {
		ends[i] = offsets[i+1] + int32(shift)
	}
}

// Truncate keeps only the given number of leading rows. It also drops any unfinished row in the children.
func (b *Builder) Truncate(rows int) {
	b.rows = rows
	for len(b.nulls) > 0 && int(b.nulls[len(b.nulls)-1]) >= rows {
		b.nulls = b.nulls[:len(b.nulls)-1]
	}
	bytes, childRows := rows*b.width, rows
	if b.layout == LayoutBytes || b.layout == LayoutList {
		b.offsets.data = b.offsets.data[:4*(rows+1)]
		childRows = int(Cast[int32](b.offsets.data)[rows])
	}
	if b.layout == LayoutBytes {
		bytes = childRows
	}
	b.values.data = b.values.data[:bytes]
	for _, child := range b.children {
		child.Truncate(childRows)
	}
}

// Finish returns the array.
func (b *Builder) Finish() arrow.Array {
	var valid Validity
	if len(b.nulls) > 0 {
		valid = AllValid(b.arena, b.rows)
		for _, row := range b.nulls {
			valid.SetNull(int(row))
		}
	}
	children := make([]arrow.Array, len(b.children))
	for i, child := range b.children {
		children[i] = child.Finish()
	}
	switch b.layout {
	case LayoutNull:
		return Own(b.arena, array.NewNull(b.rows))
	case LayoutBits:
		bits, arr := NewBools(b.arena, b.rows, valid)
		for row, value := range b.values.data {
			bits[row>>3] |= value << (row & 7)
		}
		return arr
	case LayoutFixed:
		return assemble(b.arena, b.dt, b.rows, valid, nil, b.values.finish())
	case LayoutBytes:
		return assemble(b.arena, b.dt, b.rows, valid, nil, b.offsets.finish(), b.values.finish())
	case LayoutList:
		return assemble(b.arena, b.dt, b.rows, valid, children, b.offsets.finish())
	}
	return assemble(b.arena, b.dt, b.rows, valid, children)
}

// A growBuffer is an arena buffer that is appended to. Data is the part that is filled.
type growBuffer struct {
	data []byte
	buf  *memory.Buffer
}

// extend lengthens the buffer by n bytes, and returns them for the caller to fill.
func (g *growBuffer) extend(a *Arena, n int) []byte {
	at := len(g.data)
	if at+n > cap(g.data) {
		g.grow(a, 2*(at+n))
	}
	g.data = g.data[:at+n]
	return g.data[at:]
}

func (g *growBuffer) grow(a *Arena, size int) {
	if g.buf == nil {
		_, g.buf = allocate[byte](a, size)
	} else {
		g.buf.Resize(size)
	}
	g.data = g.buf.Bytes()[:len(g.data):size]
}

func (g *growBuffer) finish() *memory.Buffer {
	g.buf.ResizeNoShrink(len(g.data))
	return g.buf
}

func push[T any](a *Arena, g *growBuffer, value T) {
	*(*T)(unsafe.Pointer(unsafe.SliceData(g.extend(a, int(unsafe.Sizeof(value)))))) = value
}

func copyBits(from []byte, n int, to []byte, at int) { bitutil.CopyBitmap(from, 0, n, to, at) }
