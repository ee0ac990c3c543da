package arrowipc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Limits on a schema. Its fields may point to the same children, so its size alone bounds nothing.
const (
	mostDepth     = 32
	mostFields    = 10_000
	mostNameBytes = 1024
)

// A field is a column as the stream has it, or a part of one.
type field struct {
	name string
	// dt is that of the values, even if they are in a dictionary.
	dt       arrow.DataType
	children []*field
	// index is the type of the codes, if there is a dictionary.
	index      arrow.DataType
	dictionary int64
	// skipped is set if the table has no place for it.
	skipped bool
}

func (f *field) usesDictionary(id int64) bool {
	return f.index != nil && f.dictionary == id || slices.ContainsFunc(f.children, func(child *field) bool { return child.usesDictionary(id) })
}

type schemaReader struct{ fields int }

// readSchema returns a struct of the columns.
func readSchema(schema table) (*field, error) {
	if schema.scalar(0, 2, 0) != 0 {
		return nil, errors.New("the stream is big-endian")
	}
	columns, err := new(schemaReader).children(schema, 1, 1)
	return &field{dt: structOf(columns), children: columns}, err
}

func (r *schemaReader) children(parent table, slot int64, depth int) (children []*field, err error) {
	offsets, at := parent.vector(slot, 4)
	r.fields += len(offsets) / 4
	if r.fields > mostFields || depth > mostDepth && len(offsets) > 0 {
		return nil, fmt.Errorf("the schema has more than %d fields, or nests more than %d deep", mostFields, mostDepth)
	}
	for i := range int64(len(offsets) / 4) {
		child, err := r.field(parent.follow(at+4*i), depth)
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	return children, nil
}

func (r *schemaReader) field(t table, depth int) (f *field, err error) {
	name, _ := t.vector(0, 1)
	if len(name) > mostNameBytes {
		return nil, fmt.Errorf("a column's name has more than %d bytes", mostNameBytes)
	}
	f = &field{name: string(name)}
	if f.children, err = r.children(t, 5, depth+1); err != nil {
		return nil, err
	}
	kind, detail := t.scalar(2, 1, 0), t.child(3)
	f.dt = nestedType(kind, detail, f.children)
	if f.dt == nil && len(f.children) == 0 {
		f.dt = flatType(kind, detail)
	}
	if encoding := t.child(4); encoding.exists() {
		f.dictionary, f.index = encoding.scalar(0, 8, 0), arrow.PrimitiveTypes.Int32
		if encoding.child(1).exists() {
			f.index = integerType(encoding.child(1))
		}
		if _, nested := f.dt.(arrow.NestedType); nested || f.index == nil {
			f.dt = nil
		}
	}
	if f.dt == nil {
		return nil, fmt.Errorf("column %q is a union, a list view, run-end encoded, a dictionary of nested values, or of no Arrow type at all", f.name)
	}
	return f, nil
}

// The members of the union Type in Schema.fbs.
const (
	typeNull = iota + 1
	typeInt
	typeFloat
	typeBinary
	typeUtf8
	typeBool
	typeDecimal
	typeDate
	typeTime
	typeTimestamp
	typeInterval
	typeList
	typeStruct
	_
	typeFixedSizeBinary
	typeFixedSizeList
	typeMap
	typeDuration
	typeLargeBinary
	typeLargeUtf8
	typeLargeList
	_
	typeBinaryView
	typeUtf8View
)

// choose returns the i-th choice, or nil.
func choose(i int64, choices ...arrow.DataType) arrow.DataType {
	if i >= int64(len(choices)) {
		return nil
	}
	return choices[i]
}

// flatType returns nil for a type that it does not know.
func flatType(kind int64, t table) arrow.DataType {
	primitive, fixed, binary := &arrow.PrimitiveTypes, &arrow.FixedWidthTypes, &arrow.BinaryTypes
	switch kind {
	case typeNull:
		return arrow.Null
	case typeBool:
		return fixed.Boolean
	case typeInt:
		return integerType(t)
	case typeFloat:
		return choose(t.scalar(0, 2, 0), fixed.Float16, primitive.Float32, primitive.Float64)
	case typeDecimal:
		return decimalType(t)
	case typeBinary:
		return binary.Binary
	case typeLargeBinary:
		return binary.LargeBinary
	case typeBinaryView:
		return binary.BinaryView
	case typeFixedSizeBinary:
		return &arrow.FixedSizeBinaryType{ByteWidth: int(t.scalar(0, 4, 0))}
	case typeUtf8:
		return binary.String
	case typeLargeUtf8:
		return binary.LargeString
	case typeUtf8View:
		return binary.StringView
	case typeDate:
		return choose(t.scalar(0, 2, 1), fixed.Date32, fixed.Date64)
	case typeTime:
		return choose(t.scalar(0, 2, 1), fixed.Time32s, fixed.Time32ms, fixed.Time64us, fixed.Time64ns)
	case typeDuration:
		return choose(t.scalar(0, 2, 1), fixed.Duration_s, fixed.Duration_ms, fixed.Duration_us, fixed.Duration_ns)
	case typeInterval:
		return choose(t.scalar(0, 2, 0), fixed.MonthInterval, fixed.DayTimeInterval, fixed.MonthDayNanoInterval)
	case typeTimestamp:
		unit := t.scalar(0, 2, 0)
		if zone, _ := t.vector(1, 1); unit <= int64(arrow.Nanosecond) && len(zone) <= mostNameBytes {
			return &arrow.TimestampType{Unit: arrow.TimeUnit(unit), TimeZone: string(zone)}
		}
	}
	return nil
}

func integerType(t table) arrow.DataType {
	p, signed := &arrow.PrimitiveTypes, t.scalar(1, 1, 0)
	switch t.scalar(0, 4, 0) {
	case 8:
		return choose(signed, p.Uint8, p.Int8)
	case 16:
		return choose(signed, p.Uint16, p.Int16)
	case 32:
		return choose(signed, p.Uint32, p.Int32)
	case 64:
		return choose(signed, p.Uint64, p.Int64)
	}
	return nil
}

func decimalType(t table) arrow.DataType {
	precision, scale := int32(t.scalar(0, 4, 0)), int32(t.scalar(1, 4, 0))
	switch t.scalar(2, 4, 128) {
	case 32:
		return &arrow.Decimal32Type{Precision: precision, Scale: scale}
	case 64:
		return &arrow.Decimal64Type{Precision: precision, Scale: scale}
	case 128:
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	case 256:
		return &arrow.Decimal256Type{Precision: precision, Scale: scale}
	}
	return nil
}

// nestedType returns nil for a type that it does not know, or that has the wrong children.
func nestedType(kind int64, t table, children []*field) arrow.DataType {
	if kind == typeStruct {
		return structOf(children)
	}
	if len(children) != 1 {
		return nil
	}
	switch element := children[0]; kind {
	case typeList:
		return arrow.ListOf(element.dt)
	case typeLargeList:
		return arrow.LargeListOf(element.dt)
	case typeFixedSizeList:
		if size := int32(t.scalar(0, 4, 0)); size > 0 {
			return arrow.FixedSizeListOf(size, element.dt)
		}
	case typeMap:
		if element.dt.ID() == arrow.STRUCT && len(element.children) == 2 {
			return arrow.MapOf(element.children[0].dt, element.children[1].dt)
		}
	}
	return nil
}

func structOf(children []*field) arrow.DataType {
	fields := make([]arrow.Field, len(children))
	for i, child := range children {
		fields[i] = arrow.Field{Name: child.name, Type: child.dt}
	}
	return arrow.StructOf(fields...)
}
