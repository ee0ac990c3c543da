package column

import (
	"github.com/apache/arrow-go/v18/arrow"
)

// Flatten converts arr to one of the two layouts that hashing and storing handle: fixed-width values or bytes. A boolean
// becomes a byte, and a nested value becomes its row encoding. A dictionary stays as it is.
func Flatten(a *Arena, arr arrow.Array) arrow.Array { return flatten(a, arr, false) }

// FlattenKey is like Flatten, but values that SQL groups together, such as all NaNs, get equal bytes. The result may be a dictionary.
func FlattenKey(a *Arena, arr arrow.Array) arrow.Array { return flatten(a, arr, true) }

func flatten(a *Arena, arr arrow.Array, key bool) arrow.Array {
	n := arr.Len()
	switch layout := LayoutOf(arr.DataType()); {
	case key && arr.DataType().ID() == arrow.FLOAT32:
		return canonical[float32](a, arr)
	case key && arr.DataType().ID() == arrow.FLOAT64:
		return canonical[float64](a, arr)
	case layout == LayoutFixed, layout == LayoutBytes, layout == LayoutDict:
		return arr
	case layout == LayoutBits:
		bytes, out := NewFixed[int8](a, arrow.PrimitiveTypes.Int8, n, Valid(arr))
		bools := Bools(arr)
		for row := range bytes {
			bytes[row] = int8(bools[row>>3] >> (row & 7) & 1)
		}
		return out
	}
	var runs []int32
	if key {
		runs = runsOf(a, arr)
	}
	encoder := newRowEncoder(arr, key)
	var encoded []byte
	b := NewBuilder(a, arrow.BinaryTypes.Binary, n)
	for row := range n {
		if runs == nil || row == 0 || runs[row] != runs[row-1] {
			encoded = encoder.Append(encoded[:0], row)
			b.AppendBytes(encoded)
		}
	}
	if runs == nil {
		return Mask(a, b.Finish(), Valid(arr))
	}
	codes, out := NewDict(a, b.Finish().Data(), n, nil)
	copy(codes, runs)
	return out
}

// runsOf numbers the runs of equal rows in a struct of 64-bit values, such as a window. It returns nil for any other array, or
// if the runs are short.
func runsOf(a *Arena, arr arrow.Array) []int32 {
	if LayoutOf(arr.DataType()) != LayoutStruct || arr.NullN() > 0 || arr.Len() == 0 {
		return nil
	}
	runs := Scratch[int32](a, arr.Len())
	clear(runs)
	for _, field := range Fields(arr) {
		if LayoutOf(field.DataType()) != LayoutFixed || Width(field.DataType()) != 8 || field.NullN() > 0 {
			return nil
		}
		values := Values[uint64](field)
		for row, v := range values[1:] {
			if v != values[row] {
				runs[row+1] = 1
			}
		}
	}
	var run int32
	for row, starts := range runs {
		run += starts
		runs[row] = run
	}
	if int(run) > len(runs)/4 {
		return nil
	}
	return runs
}

// FlatType returns the type that Flatten gives to values of dt.
func FlatType(dt arrow.DataType) arrow.DataType {
	switch LayoutOf(dt) {
	case LayoutFixed, LayoutBytes:
		return dt
	case LayoutBits:
		return arrow.PrimitiveTypes.Int8
	}
	return arrow.BinaryTypes.Binary
}

// Unflatten is the inverse of Flatten.
func Unflatten(a *Arena, flat arrow.Array, dt arrow.DataType) arrow.Array {
	switch LayoutOf(dt) {
	case LayoutFixed, LayoutBytes:
		return flat
	case LayoutBits:
		bits, out := NewBools(a, flat.Len(), Valid(flat))
		for row, value := range Values[byte](flat) {
			bits[row>>3] |= value & 1 << (row & 7)
		}
		return out
	}
	b, encoded, valid := NewBuilder(a, dt, flat.Len()), StringsOf(flat), Valid(flat)
	for row := range flat.Len() {
		if valid.Null(row) {
			b.AppendNull()
		} else {
			b.AppendEncoded(encoded.Bytes(row))
		}
	}
	return b.Finish()
}

func canonical[T float32 | float64](a *Arena, arr arrow.Array) arrow.Array {
	values, out := NewFixed[T](a, arr.DataType(), arr.Len(), Valid(arr))
	for row, v := range Values[T](arr) {
		values[row] = Canonical(v)
	}
	return out
}
