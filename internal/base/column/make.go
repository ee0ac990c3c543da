package column

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// NewFixed makes a fixed-width array of n rows and returns its values for the caller to fill.
func NewFixed[T any](a *Arena, dt arrow.DataType, n int, valid Validity) ([]T, arrow.Array) {
	bytes, buf := allocate[byte](a, n*Width(dt))
	return Cast[T](bytes), assemble(a, dt, n, valid, nil, buf)
}

// NewBools makes a boolean array of n false rows and returns its bits for the caller to set.
func NewBools(a *Arena, n int, valid Validity) (Bitmap, arrow.Array) {
	bits, buf := allocate[byte](a, bitmapBytes(n))
	clear(bits)
	return bits, assemble(a, arrow.FixedWidthTypes.Boolean, n, valid, nil, buf)
}

// NewBytes makes a string or binary array with n rows and size bytes of data, and returns its offsets and data for the caller to fill.
func NewBytes(a *Arena, dt arrow.DataType, n, size int, valid Validity) (offsets []int32, data []byte, arr arrow.Array) {
	CheckOffset(size)
	offsets, offsetBuf := allocate[int32](a, n+1)
	offsets[0], offsets[n] = 0, int32(size)
	data, dataBuf := allocate[byte](a, size)
	return offsets, data, assemble(a, dt, n, valid, nil, offsetBuf, dataBuf)
}

// NewList makes an array of lists or maps over elements. It copies the offsets.
func NewList(a *Arena, dt arrow.DataType, offsets []int32, elements arrow.Array, valid Validity) arrow.Array {
	copied, buf := allocate[int32](a, len(offsets))
	copy(copied, offsets)
	return assemble(a, dt, len(offsets)-1, valid, []arrow.Array{elements}, buf)
}

// NewStruct makes a struct array of n rows from its fields, which must not be dictionaries.
func NewStruct(a *Arena, dt arrow.DataType, n int, fields []arrow.Array, valid Validity) arrow.Array {
	return assemble(a, dt, n, valid, fields)
}

// NewDict makes a dictionary array of n rows over values, which are strings or
// binaries without NULLs, and returns its codes for the caller to fill.
func NewDict(a *Arena, values arrow.ArrayData, n int, valid Validity) ([]int32, arrow.Array) {
	codes, buf := allocate[int32](a, n)
	bitmap, nulls := storeValidity(a, valid, n)
	dt := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: values.DataType()}
	data := array.NewDataWithDictionary(dt, n, []*memory.Buffer{bitmap, buf}, nulls, 0, values.(*array.Data))
	defer data.Release()
	return codes, Own(a, array.MakeFromData(data))
}

// NewNulls makes an array of n NULLs.
func NewNulls(a *Arena, dt arrow.DataType, n int) arrow.Array {
	switch LayoutOf(dt) {
	case LayoutFixed:
		values, arr := NewFixed[byte](a, dt, n, Validity(NewBitmap(a, n)))
		clear(values)
		return arr
	case LayoutBytes:
		offsets, _, arr := NewBytes(a, dt, n, 0, Validity(NewBitmap(a, n)))
		clear(offsets)
		return arr
	}
	b := NewBuilder(a, dt, n)
	for range n {
		b.AppendNull()
	}
	return b.Finish()
}

// Slice returns the rows [from, to) of arr, without copying them.
func Slice(a *Arena, arr arrow.Array, from, to int) arrow.Array {
	if from == 0 && to == arr.Len() {
		return arr
	}
	return Own(a, array.NewSlice(arr, int64(from), int64(to)))
}

// Mask returns arr with additional NULLs where valid has them. The result shares arr's values.
func Mask(a *Arena, arr arrow.Array, valid Validity) arrow.Array {
	n := arr.Len()
	if valid.Nulls(n) == 0 || arr.DataType().ID() == arrow.NULL {
		return arr
	}
	both := Intersect(a, Valid(arr), valid, n)
	old := arr.Data()
	bits, bitmap := allocate[byte](a, bitmapBytes(old.Offset()+n))
	clear(bits)
	copyBits(both, n, bits, old.Offset())
	data := array.NewData(old.DataType(), n, append([]*memory.Buffer{bitmap}, old.Buffers()[1:]...),
		old.Children(), both.Nulls(n), old.Offset())
	defer data.Release()
	if arr.DataType().ID() == arrow.DICTIONARY {
		data.SetDictionary(old.Dictionary())
	}
	return Own(a, array.MakeFromData(data))
}

// Retype returns arr's memory as another type of the same layout, such as a timestamp as an int64.
func Retype(a *Arena, arr arrow.Array, dt arrow.DataType) arrow.Array {
	old := arr.Data()
	data := array.NewData(dt, old.Len(), old.Buffers(), old.Children(), arr.NullN(), old.Offset())
	defer data.Release()
	return Own(a, array.MakeFromData(data))
}

// CheckOffset stops the query if a column is too large for Arrow's 32-bit offsets. It panics, as running out of memory would,
// and fault.Recover turns the panic into an error.
func CheckOffset(size int) {
	if size > math.MaxInt32 {
		panic(fault.Failed("", "one column of an Arrow batch would hold more than 2 GiB").
			WithHint("lower the rows in a batch, with SET spark.sql.execution.arrow.maxRecordsPerBatch"))
	}
}
