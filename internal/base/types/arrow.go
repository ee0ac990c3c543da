package types

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// unitsKey is the field metadata that holds an interval's units, which Arrow's types cannot express.
const unitsKey = "arrowstream.interval"

var arrowTypes = map[Kind]arrow.DataType{
	KindNull:         arrow.Null,
	KindBoolean:      arrow.FixedWidthTypes.Boolean,
	KindByte:         arrow.PrimitiveTypes.Int8,
	KindShort:        arrow.PrimitiveTypes.Int16,
	KindInt:          arrow.PrimitiveTypes.Int32,
	KindLong:         arrow.PrimitiveTypes.Int64,
	KindFloat:        arrow.PrimitiveTypes.Float32,
	KindDouble:       arrow.PrimitiveTypes.Float64,
	KindString:       arrow.BinaryTypes.String,
	KindBinary:       arrow.BinaryTypes.Binary,
	KindDate:         arrow.FixedWidthTypes.Date32,
	KindTimestamp:    &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	KindTimestampNTZ: &arrow.TimestampType{Unit: arrow.Microsecond},
	KindYearMonth:    arrow.FixedWidthTypes.MonthInterval,
	KindDayTime:      arrow.FixedWidthTypes.Duration_us,
	KindCalendar:     arrow.FixedWidthTypes.MonthDayNanoInterval,
	KindVariant: arrow.StructOf(
		arrow.Field{Name: "value", Type: arrow.BinaryTypes.Binary, Nullable: true},
		arrow.Field{Name: "metadata", Type: arrow.BinaryTypes.Binary, Nullable: true, Metadata: variantMark},
	),
}

// variantMark is the field metadata by which Spark tells a variant from a struct of two binaries.
var variantMark = arrow.NewMetadata([]string{"variant"}, []string{"true"})

func isVariant(dt *arrow.StructType) bool {
	return arrow.TypeEqual(dt, arrowTypes[KindVariant]) && dt.Field(1).Metadata.Equal(variantMark)
}

// Arrow returns the Arrow type that holds values of t. It allocates for nested
// types and decimals, so call it when planning and not for each batch.
func (t *Type) Arrow() arrow.DataType {
	switch t.Kind {
	case KindDecimal:
		return &arrow.Decimal128Type{Precision: t.Precision, Scale: t.Scale}
	case KindArray:
		return arrow.ListOfField(Field{"element", t.Elem}.Arrow())
	case KindMap:
		key := Field{"key", t.Key}.Arrow()
		key.Nullable = false
		return arrow.MapOfFields(key, Field{"value", t.Elem}.Arrow())
	case KindStruct:
		return arrow.StructOf(t.Schema().Fields()...)
	}
	return arrowTypes[t.Kind]
}

// Arrow returns the Arrow field for f.
func (f Field) Arrow() arrow.Field {
	field := arrow.Field{Name: f.Name, Type: f.Type.Arrow(), Nullable: true}
	if f.Type.Kind == KindYearMonth || f.Type.Kind == KindDayTime {
		field.Metadata = arrow.NewMetadata([]string{unitsKey}, []string{f.Type.From.String() + " " + f.Type.To.String()})
	}
	return field
}

// Schema returns the Arrow schema with the fields of the struct t.
func (t *Type) Schema() *arrow.Schema {
	fields := make([]arrow.Field, len(t.Fields))
	for i, f := range t.Fields {
		fields[i] = f.Arrow()
	}
	return arrow.NewSchema(fields, nil)
}

// FromSchema is the inverse of Schema.
func FromSchema(schema *arrow.Schema) (*Type, error) { return structOf(schema.Fields()) }

// FromField returns the type of an Arrow field. It accepts only the Arrow types that Type.Arrow returns, and dictionaries of
// strings or binaries.
func FromField(field arrow.Field) (*Type, error) {
	switch dt := field.Type.(type) {
	case *arrow.Decimal128Type:
		return Decimal(dt.Precision, dt.Scale), nil
	case *arrow.StructType:
		if isVariant(dt) {
			return Variant, nil
		}
		return structOf(dt.Fields())
	case *arrow.ListType:
		elem, err := FromField(dt.ElemField())
		return Array(elem), err
	case *arrow.MapType:
		entry, err := structOf([]arrow.Field{dt.KeyField(), dt.ItemField()})
		if err != nil {
			return nil, err
		}
		return Map(entry.Fields[0].Type, entry.Fields[1].Type), nil
	case *arrow.DictionaryType:
		if id := dt.ValueType.ID(); dt.IndexType.ID() == arrow.INT32 && (id == arrow.STRING || id == arrow.BINARY) {
			return FromField(arrow.Field{Type: dt.ValueType})
		}
	}
	for kind, dt := range arrowTypes {
		if arrow.TypeEqual(dt, field.Type) {
			return flat(kind, field.Metadata), nil
		}
	}
	return nil, fmt.Errorf("column %q has the Arrow type %s, which has no SQL type", field.Name, field.Type)
}

func flat(kind Kind, metadata arrow.Metadata) *Type {
	if kind != KindYearMonth && kind != KindDayTime {
		return &Type{Kind: kind}
	}
	units, _ := metadata.GetValue(unitsKey)
	first, last, _ := strings.Cut(units, " ")
	from, to := slices.Index(unitNames[:], first), slices.Index(unitNames[:], last)
	switch {
	case from >= 0 && to >= from && Interval(Unit(from), Unit(to)).Kind == kind:
		return Interval(Unit(from), Unit(to))
	case kind == KindYearMonth:
		return Interval(Year, Month)
	}
	return Interval(Day, Second)
}

func structOf(fields []arrow.Field) (*Type, error) {
	converted := make([]Field, len(fields))
	for i, field := range fields {
		t, err := FromField(field)
		if err != nil {
			return nil, err
		}
		converted[i] = Field{field.Name, t}
	}
	return Struct(converted...), nil
}
