package render

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// mapKey prints the keys of a map for JSON. Spark prints a key's internal form: a date, timestamp or interval is the
// number that holds it, and a struct is a list of its fields.
func (o JSONOptions) mapKey(arr arrow.Array, t *types.Type) Appender {
	plain := style{zone: o.TimeZone, null: "null"}
	part := func(arr arrow.Array, t *types.Type) Appender { return orNull(arr, plain.null, o.mapKey(arr, t)) }
	switch {
	case types.KindDate <= t.Kind && t.Kind <= types.KindDayTime:
		return integers(arr)
	case o.CastKeys:
	case t.Kind == types.KindDecimal:
		return each(arr, func(buf []byte, v decimal.Num) []byte { return text.AppendScientific(buf, v, t.Scale) })
	case t.Kind == types.KindArray:
		offsets, elements := column.Elements(arr)
		return list(offsets, '[', ",", ']', part(elements, t.Elem))
	case t.Kind == types.KindStruct:
		fields := make([]Appender, len(t.Fields))
		for i, field := range column.Fields(arr) {
			fields[i] = part(field, t.Fields[i].Type)
		}
		return tuple('[', ",", ']', fields)
	}
	return plain.value(arr, t)
}
