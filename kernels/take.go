package kernels

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// Take gathers the given rows of arr. A dictionary stays encoded.
func Take(a *Arena, arr arrow.Array, rows []int32) arrow.Array {
	return take(a, arr, rows, nil)
}

// TakeOrNull is like Take, but a negative row gives NULL.
func TakeOrNull(a *Arena, arr arrow.Array, rows []int32) arrow.Array {
	if !slices.ContainsFunc(rows, func(row int32) bool { return row < 0 }) {
		return take(a, arr, rows, nil)
	}
	if arr.Len() == 0 {
		return column.NewNulls(a, column.ValueType(arr.DataType()), len(rows))
	}
	present, clamped := column.AllValid(a, len(rows)), column.Scratch[int32](a, len(rows))
	for i, row := range rows {
		clamped[i] = max(row, 0)
		if row < 0 {
			present.SetNull(i)
		}
	}
	return take(a, arr, clamped, present)
}

// Decode returns arr as a plain array if it is a dictionary, and otherwise arr itself.
func Decode(a *Arena, arr arrow.Array) arrow.Array {
	if dict, ok := column.DictOf(arr); ok {
		return take(a, dict.Values, dict.Codes, column.Valid(arr))
	}
	return arr
}

// Concat copies the rows of parts, which have type dt or are dictionaries of it, into one plain array.
func Concat(a *Arena, dt arrow.DataType, parts ...arrow.Array) arrow.Array {
	rows := 0
	for _, part := range parts {
		rows += part.Len()
	}
	b := column.NewBuilder(a, dt, rows)
	for _, part := range parts {
		b.AppendRows(part, 0, part.Len())
	}
	return b.Finish()
}

// Repeat returns n copies of the first row of arr.
func Repeat(a *Arena, arr arrow.Array, n int) arrow.Array {
	rows := column.Scratch[int32](a, n)
	clear(rows)
	return Take(a, arr, rows)
}

// take gathers rows. A result is also NULL where present, which may be nil, says so.
func take(a *Arena, arr arrow.Array, rows []int32, present column.Validity) arrow.Array {
	dt, n := arr.DataType(), len(rows)
	if dt.ID() == arrow.NULL || arr.NullN() == arr.Len() && dt.ID() != arrow.DICTIONARY {
		return column.NewNulls(a, dt, n)
	}
	valid := present
	if from := column.Valid(arr); from != nil {
		gathered := column.NewBitmap(a, n)
		gatherBits(gathered, column.Bitmap(from), arr.Len(), rows)
		valid = column.Intersect(a, column.Validity(gathered), present, n)
	}
	switch column.LayoutOf(dt) {
	case column.LayoutBits:
		bits, out := column.NewBools(a, n, valid)
		gatherBits(bits, column.Bools(arr), arr.Len(), rows)
		return out
	case column.LayoutBytes:
		return takeBytes(a, arr, rows, valid)
	case column.LayoutDict:
		codes, out := column.NewDict(a, arr.Data().Dictionary(), n, valid)
		vector.Gather(codes, column.Values[int32](arr), rows)
		return out
	case column.LayoutList:
		return takeLists(a, arr, rows, valid)
	case column.LayoutStruct:
		fields := column.Fields(arr)
		for i, field := range fields {
			fields[i] = take(a, field, rows, present)
		}
		return column.NewStruct(a, dt, n, fields, valid)
	}
	switch column.Width(dt) {
	case 1:
		return takeFixed[uint8](a, arr, rows, valid)
	case 2:
		return takeFixed[uint16](a, arr, rows, valid)
	case 4:
		return takeFixed[uint32](a, arr, rows, valid)
	case 8:
		return takeFixed[uint64](a, arr, rows, valid)
	}
	return takeFixed[[2]uint64](a, arr, rows, valid)
}

func takeFixed[T any](a *Arena, arr arrow.Array, rows []int32, valid column.Validity) arrow.Array {
	values, out := column.NewFixed[T](a, arr.DataType(), len(rows), valid)
	vector.Gather(values, column.Values[T](arr), rows)
	return out
}

// gatherBits copies bit rows[i] of from, which has size bits, to bit i of to.
func gatherBits(to, from column.Bitmap, size int, rows []int32) {
	words := column.Cast[uint64](to)
	if size <= len(rows) && from.Count(size) == size {
		vector.Fill(words[:(len(rows)+63)/64], math.MaxUint64)
		return
	}
	for w := lookUpBits(to, from, size, rows) / 64; w*64 < len(rows); w++ {
		var word uint64
		for i, row := range rows[w*64 : min(w*64+64, len(rows))] {
			word |= uint64(from[uint32(row)>>3]>>(uint32(row)&7)&1) << (uint(i) & 63)
		}
		words[w] = word
	}
}

func takeBytes(a *Arena, arr arrow.Array, rows []int32, valid column.Validity) arrow.Array {
	from := column.StringsOf(arr)
	starts, lengths, size := vector.Pick(a, from.Offsets, rows), vector.Pick(a, from.Offsets[1:], rows), 0
	for i, start := range starts {
		lengths[i] -= start
		if valid.Null(i) {
			lengths[i] = 0
		}
		size += int(lengths[i])
	}
	offsets, data, out := column.NewBytes(a, arr.DataType(), len(rows), size, valid)
	const ahead = vector.Stride / 8 // a value may span several cache lines
	for first := 0; first < len(rows); first += ahead {
		end := min(first+ahead, len(rows))
		vector.Prefetch(from.Data, starts[end:min(end+ahead, len(rows))])
		vector.CopyValues(data, offsets[first:end+1], from.Data, starts[first:end], lengths[first:end])
	}
	return out
}

func takeLists(a *Arena, arr arrow.Array, rows []int32, valid column.Validity) arrow.Array {
	from, elements := column.Elements(arr)
	size := 0
	for i, row := range rows {
		if !valid.Null(i) {
			size += int(from[row+1] - from[row])
		}
	}
	column.CheckOffset(size)
	offsets, picked := column.Scratch[int32](a, len(rows)+1), column.Scratch[int32](a, size)[:0]
	offsets[0] = 0
	for i, row := range rows {
		if !valid.Null(i) {
			for element := from[row]; element < from[row+1]; element++ {
				picked = append(picked, element)
			}
		}
		offsets[i+1] = int32(len(picked))
	}
	return column.NewList(a, arr.DataType(), offsets, Take(a, elements, picked), valid)
}
