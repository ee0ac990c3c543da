// Package typed converts between Go values and Arrow columns.
//
// A Go type is analyzed once, by reflection, into a Shape. Conversion then works a column at a time, through the addresses of
// the rows' values. A nil address means NULL.
package typed

import (
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Addresses point at one value for each row.
type Addresses []unsafe.Pointer

// Each returns the addresses of values.
func Each[T any](values []T) Addresses {
	at := make(Addresses, len(values))
	for i := range values {
		at[i] = unsafe.Pointer(&values[i])
	}
	return at
}

// Field returns the addresses that are offset bytes into each value.
func (at Addresses) Field(offset uintptr) Addresses {
	if offset == 0 {
		return at
	}
	moved := make(Addresses, len(at))
	for i, p := range at {
		if p != nil {
			moved[i] = unsafe.Add(p, offset)
		}
	}
	return moved
}

// A Shape is the analyzed structure of a Go type.
type Shape struct {
	// SQL is the type that values are encoded as.
	SQL *types.Type

	goType    reflect.Type
	elem, key *Shape
	fields    []field
}

type field struct {
	name   string
	offset uintptr
	*Shape
}

var named = map[reflect.Type]*types.Type{
	reflect.TypeFor[time.Time]():     types.Timestamp,
	reflect.TypeFor[time.Duration](): types.Interval(types.Day, types.Second),
	reflect.TypeFor[arrow.Date32]():  types.Date,
}

// namedType returns the SQL type of a type in named, or of a type whose underlying type is that of time.Time. Otherwise it
// returns nil.
func namedType(t reflect.Type) *types.Type {
	if t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()) {
		return types.Timestamp
	}
	return named[t]
}

var basic = map[reflect.Kind]*types.Type{
	reflect.Bool: types.Boolean, reflect.String: types.String, reflect.Float32: types.Float, reflect.Float64: types.Double,
	reflect.Int8: types.Byte, reflect.Int16: types.Short, reflect.Int32: types.Int, reflect.Int64: types.Long, reflect.Int: types.Long,
	reflect.Uint8: types.Short, reflect.Uint16: types.Int, reflect.Uint32: types.Long,
}

// For returns the shape of T, or an error that says why T has no SQL type.
func For[T any]() (*Shape, error) { return Of(reflect.TypeFor[T]()) }

// Of is For, given a reflect.Type.
func Of(t reflect.Type) (*Shape, error) { return shapeOf(t, nil) }

func unsupportedType(t reflect.Type, why, hint string) error {
	return fault.Invalid(fault.Position{}, "ENCODER_NOT_FOUND", "the Go type %s %s", t, why).WithHint("%s", hint)
}

func shapeOf(t reflect.Type, within []reflect.Type) (s *Shape, err error) {
	if slices.Contains(within, t) {
		return nil, unsupportedType(t, "contains itself", "store a flat form of it, such as a slice of nodes")
	}
	s, within = &Shape{goType: t, SQL: namedType(t)}, append(within, t)
	switch kind := t.Kind(); {
	case s.SQL != nil:
	case basic[kind] != nil:
		s.SQL = basic[kind]
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		s.SQL = types.Binary
	case kind == reflect.Pointer || kind == reflect.Slice:
		if s.elem, err = shapeOf(t.Elem(), within); err != nil {
			return nil, err
		}
		s.SQL = s.elem.SQL
		if kind == reflect.Slice {
			s.SQL = types.Array(s.elem.SQL)
		}
	case kind == reflect.Map && basic[t.Key().Kind()] != nil:
		s.key, _ = shapeOf(t.Key(), nil)
		if s.elem, err = shapeOf(t.Elem(), within); err != nil {
			return nil, err
		}
		s.SQL = types.Map(s.key.SQL, s.elem.SQL)
	case kind == reflect.Struct:
		if err := s.addFields(t, 0, within); err != nil {
			return nil, err
		}
		s.SQL = types.Struct(s.columns()...)
	default:
		return nil, unsupportedType(t, "has no SQL type",
			"use bool, int, int8 to int64, uint8 to uint32, a float, string, []byte, time.Time, time.Duration or arrow.Date32; "+
				"or a pointer, slice, struct, or map by one of the basic types")
	}
	return s, nil
}

func (s *Shape) addFields(t reflect.Type, base uintptr, within []reflect.Type) error {
	for f := range t.Fields() {
		name := f.Tag.Get("sql")
		switch {
		case name == "-" || f.Name == "_":
			continue
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct && namedType(f.Type) == nil:
			if err := s.addFields(f.Type, base+f.Offset, within); err != nil {
				return err
			}
			continue
		case !f.IsExported():
			return unsupportedType(t, "has the unexported field "+f.Name+", which would be lost", "export it, or tag it `sql:\"-\"`")
		case name == "":
			name = f.Name
		}
		if slices.ContainsFunc(s.fields, func(other field) bool { return strings.EqualFold(other.name, name) }) {
			return unsupportedType(t, "has two fields named "+name, "give one another name with a tag, as in `sql:\"name\"`")
		}
		shape, err := shapeOf(f.Type, within)
		if err != nil {
			return err
		}
		s.fields = append(s.fields, field{name, base + f.Offset, shape})
	}
	return nil
}

func (s *Shape) columns() (columns []types.Field) {
	for _, f := range s.fields {
		columns = append(columns, types.Field{Name: f.name, Type: f.SQL})
	}
	return columns
}

// IsRecord reports whether values are structs of columns.
func (s *Shape) IsRecord() bool {
	return s.goType.Kind() == reflect.Struct && s.SQL.Kind == types.KindStruct
}

// Row returns the shape of a table of these values. A struct has a column for each field, and any other type has one column,
// named "value".
func (s *Shape) Row() *Shape {
	if s.IsRecord() {
		return s
	}
	row := &Shape{goType: reflect.StructOf([]reflect.StructField{{Name: "Value", Type: s.goType}}), fields: []field{{"value", 0, s}}}
	row.SQL = types.Struct(row.columns()...)
	return row
}

// TakesNull reports whether the type can represent NULL, as nil.
func (s *Shape) TakesNull() bool {
	return slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, s.goType.Kind())
}

// FieldTypes returns the SQL types of a struct's fields.
func (s *Shape) FieldTypes() (all []*types.Type) {
	for _, f := range s.fields {
		all = append(all, f.SQL)
	}
	return all
}

// A sliceHeader is the memory layout of any slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}
