package stream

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

// A conversion gives a column of stored state another type. Workers share it.
type conversion func(a *kernels.Arena, stored arrow.Array) (arrow.Array, error)

func unconverted(_ *kernels.Arena, stored arrow.Array) (arrow.Array, error) { return stored, nil }

// integerDigits are the most digits of each integer.
var integerDigits = map[types.Kind]int32{types.KindByte: 3, types.KindShort: 5, types.KindInt: 10, types.KindLong: 19}

// A latitude says how structs may change. They go by their fields' names, and a new field is NULL.
type latitude uint8

const (
	sameFields latitude = iota
	// moreFields keeps the old ones in their old order, by which min and max compare them.
	moreFields
	anyFields
)

// widening returns the conversion between two types, if it loses no value that is still wanted.
func widening(from, to *types.Type, room latitude) (conversion, bool) {
	switch {
	case from.Equal(to):
		return unconverted, true
	case from.Kind == types.KindNull:
		return nulls(to), true
	case from.Kind == types.KindStruct && to.Kind == types.KindStruct:
		return widenStruct(from, to, room)
	case from.Kind == types.KindArray && to.Kind == types.KindArray:
		elements, ok := widening(from.Elem, to.Elem, room)
		return eachElement(to, elements), ok
	case from.Kind == types.KindMap && to.Kind == types.KindMap:
		keys, keysFit := widening(from.Key, to.Key, sameFields)
		values, valuesFit := widening(from.Elem, to.Elem, room)
		entry := to.Arrow().(arrow.ListLikeType).Elem()
		return eachElement(to, eachField(entry, []int{0, 1}, []conversion{keys, values})), keysFit && valuesFit
	case from.Kind == types.KindDecimal && to.Kind == types.KindDecimal && from.Scale == to.Scale:
		// No cast, which would check a total that may be out of range until it is read.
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

// holdsNumbers reports whether wide has a value for each of narrow's.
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

func widenStruct(from, to *types.Type, room latitude) (conversion, bool) {
	picks, converts, next := make([]int, len(to.Fields)), make([]conversion, len(to.Fields)), 0
	for i, field := range to.Fields {
		ok := room > sameFields
		picks[i] = slices.IndexFunc(from.Fields, func(old types.Field) bool { return strings.EqualFold(old.Name, field.Name) })
		if room < anyFields && next < len(from.Fields) && strings.EqualFold(from.Fields[next].Name, field.Name) {
			picks[i], next = next, next+1
		} else if room < anyFields {
			picks[i] = -1
		}
		converts[i] = nulls(field.Type)
		if picks[i] >= 0 {
			converts[i], ok = widening(from.Fields[picks[i]].Type, field.Type, room)
		}
		if !ok {
			return nil, false
		}
	}
	return eachField(to.Arrow(), picks, converts), room == anyFields || next == len(from.Fields)
}

// nulls looks only at its column's length.
func nulls(t *types.Type) conversion {
	dt := t.Arrow()
	return func(a *kernels.Arena, stored arrow.Array) (arrow.Array, error) {
		return column.NewNulls(a, dt, stored.Len()), nil
	}
}

// repeated is like nulls, for the one value of a column on the heap.
func repeated(value arrow.Array) conversion {
	return func(a *kernels.Arena, stored arrow.Array) (arrow.Array, error) {
		rows := column.Scratch[int32](a, stored.Len())
		clear(rows)
		return kernels.Take(a, value, rows), nil
	}
}

func eachElement(to *types.Type, convert conversion) conversion {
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

// eachField makes field i by converting the stored field picks[i], or the whole struct if that is negative.
func eachField(dt arrow.DataType, picks []int, converts []conversion) conversion {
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
