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

// A converter checks an array of a batch, and gives it the table's type.
type converter func(b *body, n *node) (arrow.Array, error)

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
		return placed(path, lists(f.dt, to.Arrow(), element)), err
	}
	if err := d.accept(f, to, path); err != nil {
		return nil, err
	}
	if convert := d.flat(f.dt, to); convert != nil {
		return placed(path, convert), nil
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

// placed has a converter's errors name a column, unless they name a part of it.
func placed(path string, convert converter) converter {
	return func(b *body, n *node) (arrow.Array, error) {
		arr, err := convert(b, n)
		if _, named := errors.AsType[columnError](err); err != nil && !named && path != "" {
			err = columnError{path, err}
		}
		return arr, err
	}
}

func nulls(dt arrow.DataType) converter {
	size := nullSize(dt)
	return func(b *body, n *node) (arrow.Array, error) {
		if err := b.spend(n.rows, size); err != nil {
			return nil, err
		}
		return column.NewNulls(b.arena, dt, n.rows), nil
	}
}

// nullSize returns about the bytes that making a NULL takes.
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

// isPandasIndex reports whether a name is that which pandas gives to the labels of a frame's rows.
func isPandasIndex(name string) bool { return strings.HasPrefix(name, "__index_level_") }

// match returns the child of f that fills each field of a struct, or -1.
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
		return nil, fault.Failed("", "column %q is missing", prefix+names[at]).WithHint("send it, if only as NULLs, or set the table's allowMissingColumns option")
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
	return placed(path, structs(to.Arrow(), from, fields)), nil
}

func (d *Decoder) bindMap(f *field, to *types.Type, path string) (converter, error) {
	parts, dt := f.children[0].children, to.Arrow().(*arrow.MapType)
	keys, err := d.bind(parts[0], to.Key, path+".key")
	if err != nil {
		return nil, err
	}
	values, err := d.bind(parts[1], to.Elem, path+".value")
	entries := structs(dt.Elem(), []int{0, 1}, []converter{keys, values})
	return placed(path, lists(f.dt, dt, func(b *body, n *node) (arrow.Array, error) {
		arr, err := entries(b, n)
		if err == nil && arr.NullN()+column.Fields(arr)[0].NullN() > 0 {
			err = errors.New("a map's key is NULL")
		}
		return arr, err
	})), err
}

func structs(dt arrow.DataType, from []int, fields []converter) converter {
	return func(b *body, n *node) (arrow.Array, error) {
		valid, err := b.validity(n)
		if err = errors.Join(err, b.spend(n.rows, 1)); err != nil {
			return nil, err
		}
		children := make([]arrow.Array, len(fields))
		for i, convert := range fields {
			child := n
			if from[i] >= 0 {
				child = n.children[from[i]]
			}
			if child.rows < n.rows {
				return nil, errLayout
			}
			if children[i], err = convert(b, child); err != nil {
				return nil, err
			}
			children[i] = b.cut(children[i], 0, n.rows)
		}
		return column.NewStruct(b.arena, dt, n.rows, children, valid), nil
	}
}

func lists(from, to arrow.DataType, element converter) converter {
	return func(b *body, n *node) (arrow.Array, error) {
		valid, err := b.validity(n)
		if err != nil {
			return nil, err
		}
		offsets, first, err := b.offsets(from, n, n.children[0].rows)
		if err != nil {
			return nil, err
		}
		elements, err := element(b, n.children[0])
		if err != nil {
			return nil, err
		}
		return column.NewList(b.arena, to, offsets, b.cut(elements, first, first+int(offsets[n.rows])), valid), nil
	}
}

// cut returns some rows of arr as an array of their own, so that nothing unused is stored with them.
func (b *body) cut(arr arrow.Array, from, to int) arrow.Array {
	if from == 0 && to == arr.Len() {
		return arr
	}
	return kernels.Take(b.arena, arr, vector.Sequence(b.arena, from, to-from))
}

// offsets returns those of strings or lists as they are from the first, which it also returns. None is past end.
func (b *body) offsets(dt arrow.DataType, n *node, end int) (offsets []int32, first int, err error) {
	if err := b.spend(n.rows, 4); err != nil || n.rows == 0 {
		return []int32{0}, 0, err
	}
	switch dt := dt.(type) {
	case *arrow.FixedSizeListType:
		return strides(n.rows, int(dt.Len()), end)
	case *arrow.FixedSizeBinaryType:
		return strides(n.rows, dt.ByteWidth, end)
	case *arrow.LargeListType, *arrow.LargeStringType, *arrow.LargeBinaryType:
		return readOffsets[int64](b, n, end)
	}
	return readOffsets[int32](b, n, end)
}

func strides(rows, width, end int) (offsets []int32, first int, err error) {
	if rows*width > end {
		return nil, 0, errLayout
	}
	offsets = make([]int32, rows+1)
	for i := range offsets {
		offsets[i] = int32(i * width)
	}
	return offsets, 0, nil
}

func readOffsets[T int32 | int64](b *body, n *node, end int) (offsets []int32, first int, err error) {
	given, err := valuesOf[T](b, n.buffers[0], n.rows+1)
	if err != nil {
		return nil, 0, err
	}
	if given[0] < 0 || int64(given[n.rows]) > int64(end) || !slices.IsSorted(given) {
		return nil, 0, errors.New("its offsets are out of order or out of range")
	}
	if same, ok := any(given).([]int32); ok && given[0] == 0 {
		return same, 0, nil
	}
	offsets = make([]int32, len(given))
	for i, offset := range given {
		offsets[i] = int32(offset - given[0])
	}
	return offsets, int(given[0]), nil
}

// wrap makes an array of buffers that have been checked, without copying them.
func (b *body) wrap(dt arrow.DataType, rows int, valid column.Validity, buffers ...[]byte) arrow.Array {
	held := []*memory.Buffer{nil}
	for _, buffer := range buffers {
		held = append(held, memory.NewBufferBytes(buffer))
	}
	return column.Mask(b.arena, array.MakeFromData(array.NewData(dt, rows, held, nil, 0, 0)), valid)
}
