package typed

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// EncodeRows returns values as a batch with the columns of Row.
func (s *Shape) EncodeRows(a *column.Arena, at Addresses) column.Batch {
	rows := column.Batch{Rows: len(at)}
	if !s.IsRecord() {
		return rows.With(s.Encode(a, at))
	}
	for _, f := range s.fields {
		rows.Columns = append(rows.Columns, f.Encode(a, at.Field(f.offset)))
	}
	return rows
}

// Encode returns values as a column. A nil pointer, slice or map is NULL. If a column cannot hold a value, it panics as
// column.CheckOffset does, and fault.Recover turns the panic into an error.
func (s *Shape) Encode(a *column.Arena, at Addresses) arrow.Array {
	kind := s.goType.Kind()
	if s.TakesNull() {
		// A pointer, a slice and a map all start with a pointer in memory.
		at = slices.Clone(at)
		for row, p := range at {
			if p != nil && (kind == reflect.Pointer || *(*unsafe.Pointer)(p) == nil) {
				at[row] = *(*unsafe.Pointer)(p)
			}
		}
	}
	if kind == reflect.Pointer {
		return s.elem.Encode(a, at)
	}
	dt, valid := s.SQL.Arrow(), validity(a, at)
	switch s.SQL.Kind {
	case types.KindTimestamp:
		return encodeFixed(a, dt, at, valid, microsOf)
	case types.KindDayTime:
		return encodeFixed(a, dt, at, valid, func(d *time.Duration) int64 { return d.Microseconds() })
	case types.KindBoolean:
		bits, out := column.NewBools(a, len(at), valid)
		for row, p := range at {
			if p != nil && *(*bool)(p) {
				bits.Set(row)
			}
		}
		return out
	case types.KindString, types.KindBinary:
		return encodeBytes(a, dt, at, valid)
	case types.KindArray:
		offsets, elements := s.elementsOf(a, at)
		return column.NewList(a, dt, offsets, s.elem.Encode(a, elements), valid)
	case types.KindMap:
		return s.encodeMaps(a, dt, at, valid)
	case types.KindStruct:
		return column.NewStruct(a, dt, len(at), s.EncodeRows(a, at).Columns, valid)
	}
	return encodeNumbers(a, kind, dt, at, valid)
}

func encodeNumbers(a *column.Arena, kind reflect.Kind, dt arrow.DataType, at Addresses, valid column.Validity) arrow.Array {
	switch kind {
	case reflect.Int8:
		return encodeAs[int8, int8](a, dt, at, valid)
	case reflect.Int16:
		return encodeAs[int16, int16](a, dt, at, valid)
	case reflect.Int32:
		return encodeAs[int32, int32](a, dt, at, valid)
	case reflect.Int64:
		return encodeAs[int64, int64](a, dt, at, valid)
	case reflect.Int:
		return encodeAs[int, int64](a, dt, at, valid)
	case reflect.Uint8:
		return encodeAs[uint8, int16](a, dt, at, valid)
	case reflect.Uint16:
		return encodeAs[uint16, int32](a, dt, at, valid)
	case reflect.Uint32:
		return encodeAs[uint32, int64](a, dt, at, valid)
	case reflect.Float32:
		return encodeAs[float32, float32](a, dt, at, valid)
	}
	return encodeAs[float64, float64](a, dt, at, valid)
}

type integer interface {
	int | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32
}

type number interface{ integer | float32 | float64 }

func validity(a *column.Arena, at Addresses) (valid column.Validity) {
	for row, p := range at {
		if p == nil {
			if valid == nil {
				valid = column.AllValid(a, len(at))
			}
			valid.SetNull(row)
		}
	}
	return valid
}

func encodeAs[From, To number](a *column.Arena, dt arrow.DataType, at Addresses, valid column.Validity) arrow.Array {
	values, out := column.NewFixed[To](a, dt, len(at), valid)
	for row, p := range at {
		values[row] = 0
		if p != nil {
			values[row] = To(*(*From)(p))
		}
	}
	return out
}

func encodeFixed[From any](a *column.Arena, dt arrow.DataType, at Addresses, valid column.Validity, convert func(*From) int64) arrow.Array {
	values, out := column.NewFixed[int64](a, dt, len(at), valid)
	for row, p := range at {
		values[row] = 0
		if p != nil {
			values[row] = convert((*From)(p))
		}
	}
	return out
}

// encodeBytes encodes strings or byte slices. It reads both as strings, since a slice header starts like a string header.
func encodeBytes(a *column.Arena, dt arrow.DataType, at Addresses, valid column.Validity) arrow.Array {
	size := 0
	for _, p := range at {
		if p != nil {
			size += len(*(*string)(p))
		}
	}
	offsets, data, out := column.NewBytes(a, dt, len(at), size, valid)
	for row, p := range at {
		offsets[row+1] = offsets[row]
		if p != nil {
			offsets[row+1] += int32(copy(data[offsets[row]:], *(*string)(p)))
		}
	}
	return out
}

// elementsOf returns the addresses of all the slices' elements, and the offset at which each slice starts.
func (s *Shape) elementsOf(a *column.Arena, at Addresses) (offsets []int32, elements Addresses) {
	offsets, size := column.Scratch[int32](a, len(at)+1), s.elem.goType.Size()
	offsets[0] = 0
	for row, p := range at {
		if p != nil {
			slice := (*sliceHeader)(p)
			for i := range uintptr(slice.len) {
				elements = append(elements, unsafe.Add(slice.data, i*size))
			}
		}
		column.CheckOffset(len(elements))
		offsets[row+1] = int32(len(elements))
	}
	return offsets, elements
}

// encodeMaps puts entries in the order of their keys, so that equal maps give equal rows in every run.
func (s *Shape) encodeMaps(a *column.Arena, dt arrow.DataType, at Addresses, valid column.Validity) arrow.Array {
	type entry struct{ key, value reflect.Value }
	var entries []entry
	offsets := column.Scratch[int32](a, len(at)+1)
	offsets[0] = 0
	for row, p := range at {
		if p != nil {
			for key, value := range reflect.NewAt(s.goType, p).Elem().Seq2() {
				entries = append(entries, entry{key, value})
			}
			slices.SortFunc(entries[offsets[row]:], func(x, y entry) int { return compareKeys(x.key, y.key) })
		}
		column.CheckOffset(len(entries))
		offsets[row+1] = int32(len(entries))
	}
	keys, keysAt := s.key.allocate(len(entries))
	values, valuesAt := s.elem.allocate(len(entries))
	for i, e := range entries {
		keys.Index(i).Set(e.key)
		values.Index(i).Set(e.value)
	}
	fields := []arrow.Array{s.key.Encode(a, keysAt), s.elem.Encode(a, valuesAt)}
	pairs := column.NewStruct(a, dt.(*arrow.MapType).Elem(), len(entries), fields, nil)
	return column.NewList(a, dt, offsets, pairs, valid)
}

func compareKeys(x, y reflect.Value) int {
	switch {
	case x.CanInt():
		return cmp.Compare(x.Int(), y.Int())
	case x.CanUint():
		return cmp.Compare(x.Uint(), y.Uint())
	case x.CanFloat():
		return cmp.Compare(x.Float(), y.Float())
	case x.Kind() == reflect.String:
		return strings.Compare(x.String(), y.String())
	case x.Bool():
		return 1
	}
	return -1
}

// allocate returns a slice of n zero values, and their addresses.
func (s *Shape) allocate(n int) (reflect.Value, Addresses) {
	values, at := reflect.MakeSlice(reflect.SliceOf(s.goType), n, n), make(Addresses, n)
	base, size := values.UnsafePointer(), s.goType.Size()
	for i := range at {
		at[i] = unsafe.Add(base, uintptr(i)*size)
	}
	return values, at
}
