package arrowipc

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A converter gives an array the table's type. Its input is valid, starts at offset 0, and has its field's physical type.
type converter func(b *budget, in arrow.Array) (arrow.Array, error)

// bind returns the converter from a field to a type. Path names it in errors.
func (d *Decoder) bind(f *field, to *types.Type, path string) (converter, error) {
	_, isList := f.dt.(arrow.ListLikeType)
	switch id := f.dt.ID(); {
	case f.index != nil:
		return d.bindDictionary(f, to, path)
	case id == arrow.NULL:
		return nulls(to.Arrow()), nil
	case id == arrow.STRUCT && to.Kind == types.KindStruct:
		return d.bindStruct(f, to, path)
	case id == arrow.MAP && to.Kind == types.KindMap:
		return d.bindMap(f, to, path)
	case id != arrow.MAP && isList && to.Kind == types.KindArray:
		element, err := d.bind(f.children[0], to.Elem, path+"[]")
		return withPath(path, lists(to.Arrow(), element)), err
	}
	if err := d.accept(f, to, path); err != nil {
		return nil, err
	}
	if convert := d.flat(f.dt, to); convert != nil {
		return withPath(path, convert), nil
	}
	hint := "cast it before sending it, or declare the column as it is sent"
	if f.dt.ID() == arrow.TIMESTAMP && to.IsTimestamp() {
		hint = "send a TIMESTAMP with a time zone, and a TIMESTAMP_NTZ without one"
	}
	return nil, fault.Failed("", "column %q is %s, and cannot take Arrow's %.200s", path, to, f.dt).WithHint("%s", hint)
}

func (d *Decoder) accept(f *field, to *types.Type, path string) error {
	if d.options.Accept == nil {
		return nil
	}
	stored, err := f.sqlType(path)
	if err != nil {
		return err
	}
	return d.options.Accept(path, stored, to)
}

// A columnError says in which column a batch is wrong.
type columnError struct {
	path string
	err  error
}

func (e columnError) Error() string { return fmt.Sprintf("column %q: %v", e.path, e.err) }
func (e columnError) Unwrap() error { return e.err }

// withPath adds the column's path to a converter's errors, unless they already name a nested part of it.
func withPath(path string, convert converter) converter {
	return func(b *budget, in arrow.Array) (arrow.Array, error) {
		arr, err := convert(b, in)
		if _, named := errors.AsType[columnError](err); err != nil && !named && path != "" {
			err = columnError{path, err}
		}
		return arr, err
	}
}

func nulls(dt arrow.DataType) converter {
	size := nullSize(dt)
	return func(b *budget, in arrow.Array) (arrow.Array, error) {
		if err := b.spend(in.Len(), size); err != nil {
			return nil, err
		}
		return column.NewNulls(b.arena, dt, in.Len()), nil
	}
}

// nullSize estimates the bytes that one NULL of a type takes.
func nullSize(dt arrow.DataType) int {
	size := 4
	switch column.LayoutOf(dt) {
	case column.LayoutFixed:
		size += column.Width(dt)
	case column.LayoutBytes, column.LayoutList:
		size += 4
	case column.LayoutStruct:
		for _, f := range dt.(*arrow.StructType).Fields() {
			size += nullSize(f.Type)
		}
	}
	return size
}

// isPandasIndex reports whether a name is one that pandas gives to an unnamed index.
func isPandasIndex(name string) bool { return strings.HasPrefix(name, "__index_level_") }

// match returns the index of the child of f that fills each field of a struct, or -1. It marks the other children as skipped.
func (d *Decoder) match(f *field, to *types.Type, prefix string) ([]int, error) {
	names, places := make([]string, len(to.Fields)), map[string]int{}
	for i, target := range to.Fields {
		names[i], places[strings.ToLower(target.Name)] = target.Name, i
	}
	from := slices.Repeat([]int{-1}, len(names))
	for i, child := range f.children {
		switch at, known := places[strings.ToLower(child.name)]; {
		case known && from[at] >= 0:
			return nil, fmt.Errorf("there are two columns named %q", prefix+child.name)
		case known:
			from[at] = i
		case !d.options.IgnoreUnknown && !isPandasIndex(child.name):
			return nil, fault.Failed("", "the table has no column %q", prefix+child.name).WithHint("%s", fault.Suggest(child.name, names))
		default:
			child.skipped = true
		}
	}
	if at := slices.Index(from, -1); at >= 0 && !d.options.AllowMissing {
		return nil, fault.Failed("", "column %q is missing", prefix+names[at]).
			WithHint("send it, if only as NULLs, or set the table's allowMissingColumns option")
	}
	return from, nil
}

func (d *Decoder) bindStruct(f *field, to *types.Type, path string) (converter, error) {
	prefix := strings.TrimPrefix(path+".", ".")
	from, err := d.match(f, to, prefix)
	if err != nil {
		return nil, err
	}
	fields := make([]converter, len(from))
	for i, target := range to.Fields {
		if from[i] < 0 {
			fields[i] = nulls(target.Type.Arrow())
		} else if fields[i], err = d.bind(f.children[from[i]], target.Type, prefix+target.Name); err != nil {
			return nil, err
		}
	}
	// Skipped children are not loaded, so the indices must count the others only.
	loaded, count := make([]int, len(f.children)), 0
	for i, child := range f.children {
		loaded[i] = count
		if !child.skipped {
			count++
		}
	}
	for i, child := range from {
		if child >= 0 {
			from[i] = loaded[child]
		}
	}
	return withPath(path, structs(to.Arrow(), from, fields)), nil
}

func (d *Decoder) bindMap(f *field, to *types.Type, path string) (converter, error) {
	parts, dt := f.children[0].children, to.Arrow().(*arrow.MapType)
	keys, err := d.bind(parts[0], to.Key, path+".key")
	if err != nil {
		return nil, err
	}
	values, err := d.bind(parts[1], to.Elem, path+".value")
	entries := structs(dt.Elem(), []int{0, 1}, []converter{keys, values})
	return withPath(path, lists(dt, func(b *budget, in arrow.Array) (arrow.Array, error) {
		arr, err := entries(b, in)
		if err == nil && arr.NullN()+column.Fields(arr)[0].NullN() > 0 {
			err = errors.New("a map's key is NULL")
		}
		return arr, err
	})), err
}

// structs converts child from[i] of a struct with fields[i]. Where from[i] is -1, the converter needs only the row count.
func structs(dt arrow.DataType, from []int, fields []converter) converter {
	return func(b *budget, in arrow.Array) (_ arrow.Array, err error) {
		if err := b.spend(in.Len(), 1); err != nil {
			return nil, err
		}
		loaded, children := column.Fields(in), make([]arrow.Array, len(fields))
		for i, convert := range fields {
			child := in
			if from[i] >= 0 {
				child = loaded[from[i]]
			}
			if children[i], err = convert(b, child); err != nil {
				return nil, err
			}
		}
		return column.NewStruct(b.arena, dt, in.Len(), children, column.Valid(in)), nil
	}
}

func lists(to arrow.DataType, element converter) converter {
	return func(b *budget, in arrow.Array) (arrow.Array, error) {
		offsets, first, err := b.offsets(in)
		if err != nil {
			return nil, err
		}
		elements, err := element(b, in.(array.ListLike).ListValues())
		if err != nil {
			return nil, err
		}
		used := b.cut(elements, first, first+int(offsets[in.Len()]))
		return column.NewList(b.arena, to, offsets, used, column.Valid(in)), nil
	}
}

// cut returns some rows of arr as an array of their own, so that nothing unused is stored with them.
func (b *budget) cut(arr arrow.Array, from, to int) arrow.Array {
	if from == 0 && to == arr.Len() {
		return arr
	}
	return kernels.Take(b.arena, arr, vector.Sequence(b.arena, from, to-from))
}

// offsets returns 32-bit offsets that start at 0 for an array of lists or byte strings, and the first of the original offsets.
func (b *budget) offsets(in arrow.Array) (offsets []int32, first int, err error) {
	if err := b.spend(in.Len(), 4); err != nil || in.Len() == 0 {
		return []int32{0}, 0, err
	}
	switch dt := in.DataType().(type) {
	case *arrow.FixedSizeListType:
		offsets = strides(in.Len(), int(dt.Len()))
	case *arrow.FixedSizeBinaryType:
		offsets = strides(in.Len(), dt.ByteWidth)
	case *arrow.LargeListType, *arrow.LargeBinaryType:
		offsets, first = rebase[int64](in)
	default:
		offsets, first = rebase[int32](in)
	}
	return offsets, first, nil
}

func strides(rows, width int) []int32 {
	offsets := make([]int32, rows+1)
	for i := range offsets {
		offsets[i] = int32(i * width)
	}
	return offsets
}

func rebase[T int32 | int64](in arrow.Array) (offsets []int32, first int) {
	given := column.Cast[T](bufferOf(in, 1))[:in.Len()+1]
	if same, ok := any(given).([]int32); ok && given[0] == 0 {
		return same, 0
	}
	offsets = make([]int32, len(given))
	for i, offset := range given {
		offsets[i] = int32(offset - given[0])
	}
	return offsets, int(given[0])
}

// bufferOf returns the bytes of an array's i-th buffer, which an empty array may lack.
func bufferOf(in arrow.Array, i int) []byte {
	if buffer := in.Data().Buffers()[i]; buffer != nil {
		return buffer.Bytes()
	}
	return nil
}

// wrap makes an array of buffers that have been checked, without copying them.
func (b *budget) wrap(dt arrow.DataType, rows int, valid column.Validity, buffers ...[]byte) arrow.Array {
	held := []*memory.Buffer{nil}
	for _, buffer := range buffers {
		held = append(held, memory.NewBufferBytes(buffer))
	}
	return column.Mask(b.arena, array.MakeFromData(array.NewData(dt, rows, held, nil, 0, 0)), valid)
}
