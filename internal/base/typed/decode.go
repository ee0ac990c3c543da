package typed

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
)

// A Decoder copies each row of a column to the row's address, which must hold a zero value. It skips rows whose address is
// nil. Any goroutine may call it.
type Decoder func(a *column.Arena, col arrow.Array, to Addresses) error

// A RowDecoder is a Decoder for several columns.
type RowDecoder func(a *column.Arena, columns []arrow.Array, to Addresses) error

// Decoder returns the decoder for a column of the given type. The name is used in errors.
func (s *Shape) Decoder(name string, from *types.Type) (Decoder, error) {
	return binding{name: name}.decoder(s, from)
}

// StateDecoder returns the decoder for stored state of this shape. A NULL field was added after the state was stored, and
// keeps its zero value.
func (s *Shape) StateDecoder() Decoder {
	decode, _ := binding{name: "state", lenient: true}.decoder(s, s.SQL) // a shape fits its own type
	return decode
}

// RowDecoder returns a decoder that fills a struct's fields from the columns with their names, or any other type from the only
// column. Reads lists the columns that must be passed to the decoder.
func (s *Shape) RowDecoder(columns []types.Field) (reads []int, decode RowDecoder, err error) {
	if s.IsRecord() {
		reads, decode, err = binding{}.fields(s, columns)
		if err == nil || len(columns) != 1 || columns[0].Type.Kind != types.KindStruct {
			return reads, decode, err
		}
	}
	if len(columns) != 1 {
		return nil, nil, fault.Invalid(fault.Position{}, "UNSUPPORTED_DESERIALIZER.FIELD_NUMBER_MISMATCH",
			"Go's %s takes one column, and is given %d", s.goType, len(columns)).
			WithHint("select one column, or use a struct")
	}
	only, err := s.Decoder(columns[0].Name, columns[0].Type)
	return []int{0}, func(a *column.Arena, columns []arrow.Array, to Addresses) error { return only(a, columns[0], to) }, err
}

// ArgumentDecoder returns a decoder that fills a struct's fields, in order, from a function's arguments. The decoder first
// sets a row's address to nil if the row has a NULL that its field cannot hold.
func (s *Shape) ArgumentDecoder(function string, args []*types.Type) (_ RowDecoder, err error) {
	decoders := make([]Decoder, len(args))
	for i, f := range s.fields {
		if decoders[i], err = f.Decoder(fmt.Sprintf("argument %d of %s", i+1, function), args[i]); err != nil {
			return nil, err
		}
	}
	return func(a *column.Arena, columns []arrow.Array, to Addresses) error {
		for i, f := range s.fields {
			if valid := column.Valid(columns[i]); valid != nil && !f.TakesNull() {
				for row := range to {
					if valid.Null(row) {
						to[row] = nil
					}
				}
			}
		}
		return s.decodeFields(a, decoders, columns, to)
	}, nil
}

func (s *Shape) decodeFields(a *column.Arena, decoders []Decoder, columns []arrow.Array, to Addresses) error {
	for i, f := range s.fields {
		if err := decoders[i](a, columns[i], to.Field(f.offset)); err != nil {
			return err
		}
	}
	return nil
}

// A binding is the context in which a decoder is built: the value's name for errors, and whether a NULL may be left as zero.
type binding struct {
	name    string
	lenient bool
}

func (b binding) within(part string) binding {
	b.name = strings.TrimPrefix(b.name+"."+part, ".")
	return b
}

func (b binding) decoder(s *Shape, from *types.Type) (Decoder, error) {
	decode, err := b.values(s, from)
	if decode == nil && err == nil {
		err = fault.Invalid(fault.Position{}, "CANNOT_UP_CAST_DATATYPE", "%s is of type %s, which Go's %s cannot hold", b.name, from, s.goType).
			WithHint("change the Go type, or CAST it to %s", s.SQL)
	}
	return func(a *column.Arena, col arrow.Array, to Addresses) error {
		if valid := column.Valid(col); valid != nil {
			to = slices.Clone(to)
			for row, p := range to {
				if p == nil || !valid.Null(row) {
					continue
				}
				to[row] = nil
				if !s.TakesNull() && !b.lenient {
					return fault.Failed("NOT_NULL_ASSERT_VIOLATION", "%s is NULL in a row, which Go's %s cannot hold", b.name, s.goType).
						WithHint("use a pointer, or filter out or coalesce the NULLs")
				}
			}
		}
		return decode(a, kernels.Decode(a, col), to)
	}, err
}

// values returns a decoder for the rows that are not NULL, or nil if the types do not fit.
func (b binding) values(s *Shape, from *types.Type) (Decoder, error) {
	switch kind := s.goType.Kind(); {
	case from.Kind == types.KindNull:
		return func(*column.Arena, arrow.Array, Addresses) error { return nil }, nil
	case kind == reflect.Pointer:
		return b.pointers(s, from)
	case !s.SQL.IsNested():
		return b.scalars(s, from), nil
	case s.SQL.Kind != from.Kind:
		return nil, nil
	case kind == reflect.Slice:
		return b.slices(s, from)
	case kind == reflect.Map:
		return b.maps(s, from)
	}
	reads, decode, err := b.fields(s, from.Fields)
	return func(a *column.Arena, col arrow.Array, to Addresses) error {
		return decode(a, column.Batch{Columns: column.Fields(col)}.Pick(reads).Columns, to)
	}, err
}

func (b binding) fields(s *Shape, columns []types.Field) (reads []int, decode RowDecoder, err error) {
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	decoders := make([]Decoder, len(s.fields))
	for i, f := range s.fields {
		matches := func(name string) bool { return strings.EqualFold(name, f.name) }
		at := slices.IndexFunc(names, matches)
		if at < 0 {
			return nil, nil, fault.Invalid(fault.Position{}, "UNRESOLVED_COLUMN.WITH_SUGGESTION",
				"there is no column %q for Go's %s", b.within(f.name).name, s.goType).
				WithHint("%s (a field takes another name from a tag, as in `sql:\"name\"`)", fault.Suggest(f.name, names))
		}
		if slices.ContainsFunc(names[at+1:], matches) {
			return nil, nil, fault.Invalid(fault.Position{}, "AMBIGUOUS_REFERENCE", "two columns are named %q", b.within(f.name).name).
				WithHint("rename or drop one")
		}
		if decoders[i], err = b.within(names[at]).decoder(f.Shape, columns[at].Type); err != nil {
			return nil, nil, err
		}
		reads = append(reads, at)
	}
	return reads, func(a *column.Arena, columns []arrow.Array, to Addresses) error {
		return s.decodeFields(a, decoders, columns, to)
	}, nil
}

func (b binding) pointers(s *Shape, from *types.Type) (Decoder, error) {
	decode, err := b.values(s.elem, from)
	if decode == nil {
		return nil, err
	}
	return func(a *column.Arena, col arrow.Array, to Addresses) error {
		_, targets := s.elem.allocate(len(to))
		for row, p := range to {
			if p == nil {
				targets[row] = nil
			} else {
				*(*unsafe.Pointer)(p) = targets[row]
			}
		}
		return decode(a, col, targets)
	}, err
}

// elements returns the offsets, rebased to zero, and the elements of a list column. For each shape it also allocates a value
// for every element, and returns their addresses, which are nil for the rows that are skipped.
func elements(
	a *column.Arena, col arrow.Array, to Addresses, shapes ...*Shape,
) (offsets []int32, all arrow.Array, values []reflect.Value, at []Addresses) {
	given, all := column.Elements(col)
	offsets = column.Scratch[int32](a, len(to)+1)
	for row := range offsets {
		offsets[row] = given[row] - given[0]
	}
	for _, shape := range shapes {
		slice, addresses := shape.allocate(int(offsets[len(to)]))
		for row, p := range to {
			if p == nil {
				clear(addresses[offsets[row]:offsets[row+1]])
			}
		}
		values, at = append(values, slice), append(at, addresses)
	}
	return offsets, column.Slice(a, all, int(given[0]), int(given[len(to)])), values, at
}

// emptySliceData is what an empty slice points to, since a nil slice would mean NULL.
var emptySliceData struct{}

func (b binding) slices(s *Shape, from *types.Type) (Decoder, error) {
	decode, err := b.within("element").decoder(s.elem, from.Elem)
	return func(a *column.Arena, col arrow.Array, to Addresses) error {
		offsets, all, _, at := elements(a, col, to, s.elem)
		for row, p := range to {
			switch n := int(offsets[row+1] - offsets[row]); {
			case p != nil && n == 0:
				*(*sliceHeader)(p) = sliceHeader{data: unsafe.Pointer(&emptySliceData)}
			case p != nil:
				*(*sliceHeader)(p) = sliceHeader{at[0][offsets[row]], n, n}
			}
		}
		return decode(a, all, at[0])
	}, err
}

func (b binding) maps(s *Shape, from *types.Type) (Decoder, error) {
	decodeKeys, err := b.within("key").decoder(s.key, from.Key)
	if err != nil {
		return nil, err
	}
	decodeValues, err := b.within("value").decoder(s.elem, from.Elem)
	return func(a *column.Arena, col arrow.Array, to Addresses) error {
		offsets, all, values, at := elements(a, col, to, s.key, s.elem)
		for i, decode := range []Decoder{decodeKeys, decodeValues} {
			if err := decode(a, column.Fields(all)[i], at[i]); err != nil {
				return err
			}
		}
		for row, p := range to {
			if p == nil {
				continue
			}
			m := reflect.MakeMapWithSize(s.goType, int(offsets[row+1]-offsets[row]))
			for i := int(offsets[row]); i < int(offsets[row+1]); i++ {
				m.SetMapIndex(values[0].Index(i), values[1].Index(i))
			}
			reflect.NewAt(s.goType, p).Elem().Set(m)
		}
		return nil
	}, err
}

// A Reader turns record batches of one schema into Go values.
type Reader[T any] func(rows arrow.RecordBatch) ([]T, error)

// NewReader returns a reader, or says why T cannot hold the schema's rows.
func NewReader[T any](schema *arrow.Schema) (Reader[T], error) {
	shape, err := For[T]()
	if err != nil {
		return nil, err
	}
	row, err := types.FromSchema(schema)
	if err != nil {
		return nil, err
	}
	reads, decode, err := shape.RowDecoder(row.Fields)
	return func(rows arrow.RecordBatch) ([]T, error) {
		values := make([]T, rows.NumRows())
		return values, decode(column.Heap(), column.BatchOf(rows).Pick(reads).Columns, Each(values))
	}, err
}
