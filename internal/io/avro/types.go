package avro

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/rowcodec"
)

// Naming says what the members of a union are called. The zero value numbers them: member0, member1.
type Naming struct {
	// ByType names each member after its type, with Prefix in front.
	ByType bool
	Prefix string
}

var plainTypes = [...]*types.Type{
	kindNull: types.Null, kindBoolean: types.Boolean, kindInt: types.Int, kindLong: types.Long,
	kindFloat: types.Float, kindDouble: types.Double,
	kindBytes: types.Binary, kindString: types.String, kindEnum: types.String, kindFixed: types.Binary,
}

// Type returns the SQL type of a schema's values.
func (s *Schema) Type(naming Naming) (*types.Type, error) {
	switch s.kind {
	case kindUnion:
		return s.unionType(naming)
	case kindArray, kindMap:
		item, err := s.item.Type(naming)
		if s.kind == kindMap {
			return types.Map(types.String, item), err
		}
		return types.Array(item), err
	case kindRecord:
		fields := make([]types.Field, len(s.fields))
		for i, f := range s.fields {
			t, err := f.schema.Type(naming)
			if err != nil {
				return nil, rowcodec.InField(f.name, err)
			}
			fields[i] = types.Field{Name: f.name, Type: t}
		}
		return types.Struct(fields...), nil
	}
	if s.precision > types.MaxPrecision {
		return nil, fmt.Errorf("a decimal can have %d digits, not %d", types.MaxPrecision, s.precision)
	}
	return s.scalarType(), nil
}

func (s *Schema) scalarType() *types.Type {
	switch {
	case s.logical == "decimal":
		return types.Decimal(s.precision, s.scale)
	case s.logical == "date":
		return types.Date
	case strings.HasPrefix(s.logical, "timestamp"):
		return types.Timestamp
	case strings.HasPrefix(s.logical, "local-timestamp"):
		return types.TimestampNTZ
	case s.sparkType != "":
		t, err := types.Parse(s.sparkType)
		if err == nil && (s.kind == kindInt && t.Kind == types.KindYearMonth || s.kind == kindLong && t.Kind == types.KindDayTime) {
			return t
		}
	}
	return plainTypes[s.kind]
}

// members returns a union's branches other than null.
func (s *Schema) members() []*Schema {
	return slices.DeleteFunc(slices.Clone(s.branches), func(branch *Schema) bool { return branch.kind == kindNull })
}

// merged returns the single type that can represent a whole union, or nil if the union needs a struct.
func (s *Schema) merged() *Schema {
	members := s.members()
	switch len(members) {
	case 0:
		return &Schema{kind: kindNull}
	case 1:
		return members[0]
	case 2:
		narrow, wide := min(members[0].kind, members[1].kind), max(members[0].kind, members[1].kind)
		if narrow == kindInt && wide == kindLong || narrow == kindFloat && wide == kindDouble {
			return &Schema{kind: wide}
		}
	}
	return nil
}

func (s *Schema) unionType(naming Naming) (*types.Type, error) {
	if merged := s.merged(); merged != nil {
		return merged.Type(naming)
	}
	var fields []types.Field
	for i, member := range s.members() {
		t, err := member.Type(naming)
		if err != nil {
			return nil, err
		}
		name := "member" + strconv.Itoa(i)
		if naming.ByType {
			name = naming.Prefix + cmp.Or(unqualified(member.name), kindNames[member.kind])
			if slices.ContainsFunc(fields, func(f types.Field) bool { return strings.EqualFold(f.Name, name) }) {
				return nil, fmt.Errorf("two members of a union would be called %s", name)
			}
		}
		fields = append(fields, types.Field{Name: name, Type: t})
	}
	return types.Struct(fields...), nil
}

// SchemaFor returns the schema in which Spark writes a type. Everything in it is nullable, except an outermost struct.
func SchemaFor(t *types.Type) *Schema {
	if t.Kind == types.KindStruct {
		return schemaOf(t)
	}
	return nullable(t)
}

func nullable(t *types.Type) *Schema {
	if t.Kind == types.KindNull {
		return schemaOf(t)
	}
	return &Schema{kind: kindUnion, branches: []*Schema{schemaOf(t), {kind: kindNull}}}
}

var plainSchemas = map[types.Kind]Schema{
	types.KindBoolean: {kind: kindBoolean}, types.KindByte: {kind: kindInt}, types.KindShort: {kind: kindInt}, types.KindInt: {kind: kindInt},
	types.KindLong: {kind: kindLong}, types.KindFloat: {kind: kindFloat}, types.KindDouble: {kind: kindDouble},
	types.KindString: {kind: kindString}, types.KindBinary: {kind: kindBytes}, types.KindDate: {kind: kindInt, logical: "date"},
	types.KindTimestamp:    {kind: kindLong, logical: "timestamp-micros"},
	types.KindTimestampNTZ: {kind: kindLong, logical: "local-timestamp-micros"},
	types.KindYearMonth:    {kind: kindInt}, types.KindDayTime: {kind: kindLong},
}

func schemaOf(t *types.Type) *Schema {
	s := plainSchemas[t.Kind]
	switch t.Kind {
	case types.KindDecimal:
		s = Schema{kind: kindFixed, width: decimalWidth(t.Precision), logical: "decimal", precision: t.Precision, scale: t.Scale}
	case types.KindArray:
		s = Schema{kind: kindArray, item: nullable(t.Elem)}
	case types.KindMap:
		s = Schema{kind: kindMap, item: nullable(t.Elem)}
	case types.KindStruct:
		s.kind = kindRecord
		for _, f := range t.Fields {
			s.fields = append(s.fields, field{name: f.Name, schema: nullable(f.Type)})
		}
	}
	return &s
}
