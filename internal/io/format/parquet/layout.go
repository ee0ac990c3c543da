package parquet

import (
	"encoding/json"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// CheckSchema reports whether Parquet can hold a table with the fields of a struct.
func CheckSchema(table *types.Type) error {
	if len(table.Fields) == 0 {
		return fault.Invalid(fault.Position{}, "EMPTY_SCHEMA_NOT_SUPPORTED_FOR_DATASOURCE", "Parquet cannot hold rows without columns")
	}
	for _, f := range table.Fields {
		if !storable(f.Type) {
			return fault.Invalid(fault.Position{}, "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
				"Parquet cannot hold the column %q of type %s", f.Name, f.Type).
				WithHint("CAST it to another type, such as STRING")
		}
	}
	return checkNames(table)
}

func storable(t *types.Type) bool {
	switch t.Kind {
	case types.KindNull, types.KindCalendar:
		return false
	case types.KindArray:
		return storable(t.Elem)
	case types.KindMap:
		return storable(t.Key) && storable(t.Elem)
	}
	for _, f := range t.Fields {
		if !storable(f.Type) {
			return false
		}
	}
	return t.Kind != types.KindStruct || len(t.Fields) > 0
}

// checkNames refuses fields that a reader could not tell apart.
func checkNames(t *types.Type) error {
	if t == nil {
		return nil
	}
	seen := map[string]bool{}
	for _, f := range t.Fields {
		name := strings.ToLower(f.Name)
		if seen[name] {
			return fault.Invalid(fault.Position{}, "COLUMN_ALREADY_EXISTS", "two columns or fields are named %q", f.Name).
				WithHint("rename one with AS")
		}
		seen[name] = true
		if err := checkNames(f.Type); err != nil {
			return err
		}
	}
	if err := checkNames(t.Key); err != nil {
		return err
	}
	return checkNames(t.Elem)
}

// A layout is the Parquet schema of a table, in the forms that Spark writes.
type layout struct {
	elements []meta.SchemaElement
	paths    [][]string // of the leaves
}

func layoutOf(table *types.Type) *layout {
	l := &layout{elements: []meta.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(table.Fields)))}}}
	for _, f := range table.Fields {
		l.add(nil, f.Name, f.Type, meta.Optional)
	}
	return l
}

func (l *layout) add(path []string, name string, t *types.Type, repetition meta.FieldRepetitionType) {
	path = append(path[:len(path):len(path)], name)
	e := meta.SchemaElement{Name: name, RepetitionType: thrift.New(repetition)}
	group := func(e meta.SchemaElement, children int) {
		e.NumChildren.Set(int32(children))
		l.elements = append(l.elements, e)
	}
	repeated := meta.SchemaElement{RepetitionType: thrift.New(meta.Repeated)}
	switch t.Kind {
	case types.KindStruct:
		group(e, len(t.Fields))
		for _, f := range t.Fields {
			l.add(path, f.Name, f.Type, meta.Optional)
		}
	case types.KindVariant:
		l.addVariant(path, e)
	case types.KindArray:
		annotate(&e, &meta.ListType{}, deprecated.List)
		repeated.Name = "list"
		group(e, 1)
		group(repeated, 1)
		l.add(append(path, repeated.Name), "element", t.Elem, meta.Optional)
	case types.KindMap:
		annotate(&e, &meta.MapType{}, deprecated.Map)
		repeated.Name = "key_value"
		group(e, 1)
		group(repeated, 2)
		l.add(append(path, repeated.Name), "key", t.Key, meta.Required)
		l.add(append(path, repeated.Name), "value", t.Elem, meta.Optional)
	default:
		e.Type.Set(store(&e, t))
		l.elements, l.paths = append(l.elements, e), append(l.paths, path)
	}
}

func annotate(e *meta.SchemaElement, logical meta.LogicalTypeValue, converted deprecated.ConvertedType) {
	e.LogicalType.Value = logical
	e.ConvertedType.Set(converted)
}

// store sets the logical type of a leaf, and returns its physical type.
func store(e *meta.SchemaElement, t *types.Type) meta.Type {
	micros := meta.TimeUnit{Value: &meta.MicroSeconds{}}
	switch t.Kind {
	case types.KindBoolean:
		return meta.Boolean
	case types.KindByte:
		annotate(e, &meta.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case types.KindShort:
		annotate(e, &meta.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case types.KindDate:
		annotate(e, &meta.DateType{}, deprecated.Date)
	case types.KindLong, types.KindDayTime:
		return meta.Int64
	case types.KindFloat:
		return meta.Float
	case types.KindDouble:
		return meta.Double
	case types.KindString:
		annotate(e, &meta.StringType{}, deprecated.UTF8)
		return meta.ByteArray
	case types.KindBinary:
		return meta.ByteArray
	case types.KindTimestamp:
		annotate(e, &meta.TimestampType{IsAdjustedToUTC: true, Unit: micros}, deprecated.TimestampMicros)
		return meta.Int64
	case types.KindTimestampNTZ:
		e.LogicalType.Value = &meta.TimestampType{Unit: micros}
		return meta.Int64
	case types.KindDecimal:
		annotate(e, &meta.DecimalType{Precision: t.Precision, Scale: t.Scale}, deprecated.Decimal)
		e.Precision.Set(t.Precision)
		e.Scale.Set(t.Scale)
		if t.Precision > 18 {
			e.TypeLength.Set(16)
			return meta.FixedLenByteArray
		}
		if t.Precision > 9 {
			return meta.Int64
		}
	}
	return meta.Int32
}

// sparkMetadata tells Spark which integers are intervals, for which Parquet has no annotation.
func sparkMetadata(table *types.Type) ([]meta.KeyValue, error) {
	if !table.Contains(types.KindYearMonth) && !table.Contains(types.KindDayTime) {
		return nil, nil
	}
	schema, err := json.Marshal(sparkType(table))
	return []meta.KeyValue{{Key: "org.apache.spark.sql.parquet.row.metadata", Value: string(schema)}}, err
}

// sparkType returns a type in the shape of Spark's JSON notation.
func sparkType(t *types.Type) any {
	type object = map[string]any
	switch t.Kind {
	case types.KindByte, types.KindShort, types.KindInt, types.KindLong:
		return [...]string{"byte", "short", "integer", "long"}[t.Kind-types.KindByte]
	case types.KindArray:
		return object{"type": "array", "elementType": sparkType(t.Elem), "containsNull": true}
	case types.KindMap:
		return object{"type": "map", "keyType": sparkType(t.Key), "valueType": sparkType(t.Elem), "valueContainsNull": true}
	case types.KindStruct:
		fields := make([]object, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = object{"name": f.Name, "type": sparkType(f.Type), "nullable": true, "metadata": object{}}
		}
		return object{"type": "struct", "fields": fields}
	}
	return t.String()
}
