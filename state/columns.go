package state

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/byteplane"
)

// This file serializes columns for the codec to compress. A column starts with a flag byte, and a validity bitmap if it has
// NULLs. The rest depends on its layout: fixed-width values; lengths and then bytes; lengths and then a column of elements; or
// a column for each field.

// storedSize returns an upper bound on the bytes that appendColumn appends.
func storedSize(col arrow.Array) int {
	n := col.Len()
	size := 2 + n/8
	switch column.LayoutOf(col.DataType()) {
	case column.LayoutFixed:
		return size + len(column.Raw(col))
	case column.LayoutBytes:
		offsets := column.StringsOf(col).Offsets
		return size + 4*n + int(offsets[n]-offsets[0])
	case column.LayoutList:
		_, elements := column.Elements(col)
		return size + 4*n + storedSize(elements)
	case column.LayoutStruct:
		for _, field := range column.Fields(col) {
			size += storedSize(field)
		}
		return size
	}
	return size + 5*n
}

func isNested(dt arrow.DataType) bool {
	return column.LayoutOf(dt) == column.LayoutList || column.LayoutOf(dt) == column.LayoutStruct
}

// appendColumn serializes col to the end of buf, which must have storedSize(col) bytes of spare capacity.
func appendColumn(a *kernels.Arena, buf []byte, col arrow.Array) []byte {
	if !isNested(col.DataType()) {
		col = column.Flatten(a, col)
	}
	n := col.Len()
	if valid := column.Valid(col); valid != nil {
		buf = append(append(buf, 1), valid[:(n+7)/8]...)
	} else {
		buf = append(buf, 0)
	}
	switch column.LayoutOf(col.DataType()) {
	case column.LayoutBytes:
		values := column.StringsOf(col)
		buf = appendLengths(a, buf, values.Offsets[:n+1])
		return append(buf, values.Data[values.Offsets[0]:values.Offsets[n]]...)
	case column.LayoutList:
		offsets, elements := column.Elements(col)
		buf = appendLengths(a, buf, offsets[:n+1])
		return appendColumn(a, buf, column.Slice(a, elements, int(offsets[0]), int(offsets[n])))
	case column.LayoutStruct:
		for _, field := range column.Fields(col) {
			buf = appendColumn(a, buf, field)
		}
		return buf
	}
	return appendPlanes(buf, column.Raw(col), n)
}

func appendLengths(a *kernels.Arena, buf []byte, offsets []int32) []byte {
	lengths := column.Scratch[int32](a, len(offsets)-1)
	for row := range lengths {
		lengths[row] = offsets[row+1] - offsets[row]
	}
	return appendPlanes(buf, column.Cast[byte](lengths), len(lengths))
}

// appendPlanes appends n values of equal width as byte planes.
func appendPlanes(buf, values []byte, n int) []byte {
	start := len(buf)
	buf = buf[:start+len(values)]
	byteplane.Split(buf[start:], values, n)
	return buf
}

// A columnReader is the inverse of appendColumn. If it runs out of bytes, it sets short and returns nil from then on.
type columnReader struct {
	arena *kernels.Arena
	rest  []byte
	short bool
}

func (r *columnReader) take(size int) []byte {
	r.short = r.short || size < 0 || size > len(r.rest)
	if r.short {
		return nil
	}
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

func (r *columnReader) column(dt arrow.DataType, n int) arrow.Array {
	var valid column.Validity
	if flag := r.take(1); !r.short && flag[0] != 0 {
		valid = r.take((n + 7) / 8)
	}
	switch column.LayoutOf(dt) {
	case column.LayoutList:
		offsets := r.offsets(n)
		if r.short {
			return nil
		}
		elements := r.column(dt.(arrow.ListLikeType).Elem(), int(offsets[n]))
		if !r.short {
			return column.NewList(r.arena, dt, offsets, elements, valid)
		}
	case column.LayoutStruct:
		var fields []arrow.Array
		for _, field := range dt.(*arrow.StructType).Fields() {
			fields = append(fields, r.column(field.Type, n))
		}
		if !r.short {
			return column.NewStruct(r.arena, dt, n, fields, valid)
		}
	default:
		flat := r.flat(column.FlatType(dt), n, valid)
		if !r.short {
			return column.Unflatten(r.arena, flat, dt)
		}
	}
	return nil
}

func (r *columnReader) flat(dt arrow.DataType, n int, valid column.Validity) arrow.Array {
	if column.LayoutOf(dt) == column.LayoutBytes {
		return r.strings(dt, n, valid)
	}
	planes := r.take(n * column.Width(dt))
	if r.short {
		return nil
	}
	values, col := column.NewFixed[byte](r.arena, dt, n, valid)
	byteplane.Join(values, planes, n)
	return col
}

// offsets reads n lengths and returns their running sum.
func (r *columnReader) offsets(n int) []int32 {
	planes := r.take(4 * n)
	if r.short {
		return nil
	}
	offsets := column.Scratch[int32](r.arena, n+1)
	byteplane.Join(column.Cast[byte](offsets[1:]), planes, n)
	offsets[0] = 0
	for row := range n {
		offsets[row+1] += offsets[row]
		r.short = r.short || offsets[row+1] < offsets[row]
	}
	return offsets
}

func (r *columnReader) strings(dt arrow.DataType, n int, valid column.Validity) arrow.Array {
	read := r.offsets(n)
	if r.short {
		return nil
	}
	bytes := r.take(int(read[n]))
	if r.short {
		return nil
	}
	offsets, data, col := column.NewBytes(r.arena, dt, n, len(bytes), valid)
	copy(offsets, read)
	copy(data, bytes)
	return col
}
