// Package widen converts stored columns to wider types, such as INT to BIGINT or a struct to one with more fields.
// It offers only conversions that lose no value which is still wanted.
package widen

import (
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/kernels"
)

// A Conversion gives a column of stored state another type. Several goroutines may call it at once.
type Conversion func(a *kernels.Arena, stored arrow.Array) (arrow.Array, error)

// Unchanged is the conversion between equal types.
func Unchanged(_ *kernels.Arena, stored arrow.Array) (arrow.Array, error) { return stored, nil }

// integerDigits are the decimal digits that each integer type can need.
var integerDigits = map[types.Kind]int32{types.KindByte: 3, types.KindShort: 5, types.KindInt: 10, types.KindLong: 19}

// A StructRule says how structs may change. Fields are matched by name, and a new field is NULL.
type StructRule uint8

const (
	// SameFields allows only the types of the fields to widen.
	SameFields StructRule = iota
	// MoreFields allows new fields. The old ones must keep their order, by which min and max compare structs.
	MoreFields
	// AnyFields allows fields to be added, removed and reordered.
	AnyFields
)

// Between returns the conversion between two types, if it loses no value that is still wanted.
func Between(from, to *types.Type, rule StructRule) (Conversion, bool) {
	switch {
	case from.Equal(to):
		return Unchanged, true
	case from.Kind == types.KindNull:
		return Nulls(to), true
	case from.Kind == types.KindStruct && to.Kind == types.KindStruct:
		return widenStruct(from, to, rule)
	case from.Kind == types.KindArray && to.Kind == types.KindArray:
		elements, ok := Between(from.Elem, to.Elem, rule)
		return EachElement(to, elements), ok
	case from.Kind == types.KindMap && to.Kind == types.KindMap:
		keys, keysFit := Between(from.Key, to.Key, SameFields)
		values, valuesFit := Between(from.Elem, to.Elem, rule)
		entry := to.Arrow().(arrow.ListLikeType).Elem()
		return EachElement(to, EachField(entry, []int{0, 1}, []Conversion{keys, values})), keysFit && valuesFit
	case from.Kind == types.KindDecimal && to.Kind == types.KindDecimal && from.Scale == to.Scale:
		// A cast would check the range, and a running total may be out of range until it is read.
		dt := to.Arrow()
		return func(a *kernels.Arena, stored arrow.Array) (arrow.Array, error) {
			return column.Retype(a, stored, dt), nil
		}, from.Precision <= to.Precision
	case !holdsNumbers(to, from):
		return nil, false
	}
	cast, err := functions.Binder{Settings: functions.Settings{ANSI: true, TimeZone: time.UTC}}.Cast(&expr.Column{T: from}, to)
	return func(a *kernels.Arena, stored arrow.Array) (arrow.Array, error) {
		return cast.(*expr.Call).Kernel(a, stored.Len(), []arrow.Array{stored})
	}, err == nil
}

// holdsNumbers reports whether wide can hold every value of narrow.
func holdsNumbers(wide, narrow *types.Type) bool {
	switch {
	case wide.IsIntegral() && narrow.IsIntegral(), wide.IsFloating() && narrow.IsFloating():
		return narrow.Kind <= wide.Kind
	case wide.Kind != types.KindDecimal:
		return false
	case narrow.IsIntegral():
		return integerDigits[narrow.Kind] <= wide.Precision-wide.Scale
	}
	return narrow.Kind == types.KindDecimal && narrow.Scale <= wide.Scale && narrow.Precision-narrow.Scale <= wide.Precision-wide.Scale
}

func widenStruct(from, to *types.Type, rule StructRule) (Conversion, bool) {
	picks, converts := make([]int, len(to.Fields)), make([]Conversion, len(to.Fields))
	next := 0 // This is the first old field that has not been matched, where they must keep their order.
	for i, field := range to.Fields {
		ok := rule > SameFields
		picks[i] = slices.IndexFunc(from.Fields, func(old types.Field) bool { return strings.EqualFold(old.Name, field.Name) })
		if rule < AnyFields && next < len(from.Fields) && strings.EqualFold(from.Fields[next].Name, field.Name) {
			picks[i] = next
			next++
		} else if rule < AnyFields {
			picks[i] = -1
		}
		converts[i] = Nulls(field.Type)
		if picks[i] >= 0 {
			converts[i], ok = Between(from.Fields[picks[i]].Type, field.Type, rule)
		}
		if !ok {
			return nil, false
		}
	}
	return EachField(to.Arrow(), picks, converts), rule == AnyFields || next == len(from.Fields)
}

// Nulls returns a conversion that gives as many NULLs as its input has rows.
func Nulls(t *types.Type) Conversion {
	dt := t.Arrow()
	return func(a *kernels.Arena, stored arrow.Array) (arrow.Array, error) {
		return column.NewNulls(a, dt, stored.Len()), nil
	}
}

// Repeated is like Nulls, but repeats the only value of an array, which must be on the Go heap.
func Repeated(value arrow.Array) Conversion {
	return func(a *kernels.Arena, stored arrow.Array) (arrow.Array, error) {
		rows := column.Scratch[int32](a, stored.Len())
		clear(rows)
		return kernels.Take(a, value, rows), nil
	}
}

// EachElement applies a conversion to the elements of lists, or to the entries of maps.
func EachElement(to *types.Type, convert Conversion) Conversion {
	dt := to.Arrow()
	return func(a *kernels.Arena, lists arrow.Array) (arrow.Array, error) {
		offsets, elements := column.Elements(lists)
		elements, err := convert(a, elements)
		if err != nil {
			return nil, err
		}
		return column.NewList(a, dt, offsets, elements, column.Valid(lists)), nil
	}
}

// EachField makes field i by converting the stored field picks[i], or the whole struct if that is negative.
func EachField(dt arrow.DataType, picks []int, converts []Conversion) Conversion {
	return func(a *kernels.Arena, structs arrow.Array) (_ arrow.Array, err error) {
		stored, fields := column.Fields(structs), slices.Repeat([]arrow.Array{structs}, len(picks))
		for i, pick := range picks {
			if pick >= 0 {
				fields[i] = stored[pick]
			}
			if fields[i], err = converts[i](a, fields[i]); err != nil {
				return nil, err
			}
		}
		return column.NewStruct(a, dt, structs.Len(), fields, column.Valid(structs)), nil
	}
}
