package deltalog

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// maxDepth is the deepest nesting of types that is read.
const maxDepth = 100

// A Field is a column, a struct's field, an array's element, or a map's key or value. A table's schema is a Field without a name.
type Field struct {
	Name     string
	Type     *types.Type
	Nullable bool
	Metadata map[string]any
	// Parts are the fields inside a nested type.
	Parts []*Field
	// physical is the field's name in the data files, if the table uses column mapping.
	physical string
}

var primitives = map[string]*types.Type{
	"boolean": types.Boolean, "byte": types.Byte, "short": types.Short, "integer": types.Int, "long": types.Long,
	"float": types.Float, "double": types.Double, "string": types.String, "binary": types.Binary,
	"date": types.Date, "timestamp": types.Timestamp, "timestamp_ntz": types.TimestampNTZ, "void": types.Null,
	"variant": types.Variant,
}

type object = map[string]any

// Schema parses the table's schema.
func (m *Metadata) Schema() (*Field, error) {
	decoder := json.NewDecoder(strings.NewReader(m.SchemaString))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, fmt.Errorf("its schema is damaged: %w", err)
	}
	schema, err := parseType("", tree, false, 0)
	if err == nil && schema.Type.Kind != types.KindStruct {
		err = fmt.Errorf("its schema is %s, and not a struct", schema.Type)
	}
	if err == nil && m.MapsColumns() { // a table without mapping may have inherited physical names that it does not use
		schema.takePhysicalNames()
	}
	return schema, err
}

func parseType(name string, tree, nullable any, depth int) (*Field, error) {
	f, nested := &Field{Name: name, Nullable: nullable != false}, object{}
	switch tree := tree.(type) {
	case string:
		f.Type = primitives[tree]
		if strings.HasPrefix(tree, "decimal") {
			f.Type, _ = types.Parse(tree) // an invalid type stays nil, and is reported below
		}
		if f.Type == nil {
			return nil, fmt.Errorf("the column %q has the type %s, which is not supported", name, tree)
		}
		return f, nil
	case object:
		nested = tree
	}
	if depth == maxDepth {
		return nil, fmt.Errorf("its schema is nested more than %d deep", maxDepth)
	}
	var err error
	add := func(name string, tree, nullable, metadata any) {
		if err == nil {
			var part *Field
			if part, err = parseType(name, tree, nullable, depth+1); err == nil {
				part.Metadata, _ = metadata.(object)
				f.Parts = append(f.Parts, part)
			}
		}
	}
	kind := types.KindStruct
	switch fields, _ := nested["fields"].([]any); nested["type"] {
	case "array":
		kind = types.KindArray
		add(name, nested["elementType"], nested["containsNull"], nil)
	case "map":
		kind = types.KindMap
		add(name, nested["keyType"], false, nil)
		add(name, nested["valueType"], nested["valueContainsNull"], nil)
	case "struct":
		for _, field := range fields {
			field, _ := field.(object)
			name, _ := field["name"].(string)
			add(name, field["type"], field["nullable"], field["metadata"])
		}
	case "udt":
		return parseType(name, nested["sqlType"], nullable, depth+1)
	default:
		return nil, fmt.Errorf("the column %q has no type that is known", name)
	}
	if err != nil {
		return nil, err
	}
	return f.WithParts(kind, f.Parts), nil
}

// WithParts returns a copy of f that is a nested type of the given parts.
func (f Field) WithParts(kind types.Kind, parts []*Field) *Field {
	f.Parts = parts
	switch kind {
	case types.KindArray:
		f.Type = types.Array(parts[0].Type)
	case types.KindMap:
		f.Type = types.Map(parts[0].Type, parts[1].Type)
	default:
		f.Type = types.Struct()
		for _, part := range parts {
			f.Type.Fields = append(f.Type.Fields, types.Field{Name: part.Name, Type: part.Type})
		}
	}
	return &f
}

// NewField returns a nullable field, or an error if a Delta table cannot have that type.
func NewField(name string, t *types.Type) (*Field, error) {
	if t.Kind == types.KindNull || types.KindYearMonth <= t.Kind && t.Kind <= types.KindCalendar {
		return nil, fault.Invalid(fault.Position{}, "DELTA_UNSUPPORTED_DATA_TYPES",
			"a Delta table cannot hold the column %q of type %s", name, t).
			WithHint("CAST it to another type, such as STRING")
	}
	f := &Field{Name: name, Type: t, Nullable: true}
	for i, inner := range PartsOf(name, t) {
		part, err := NewField(inner.Name, inner.Type)
		if err != nil {
			return nil, err
		}
		part.Nullable = t.Kind != types.KindMap || i > 0
		f.Parts = append(f.Parts, part)
	}
	return f, nil
}

// PartsOf returns the types that are nested directly in t, in the order of Field.Parts.
func PartsOf(name string, t *types.Type) []types.Field {
	switch t.Kind {
	case types.KindArray:
		return []types.Field{{Name: name, Type: t.Elem}}
	case types.KindMap:
		return []types.Field{{Name: name, Type: t.Key}, {Name: name, Type: t.Elem}}
	}
	return t.Fields
}

// String returns a schema as the JSON of Metadata.SchemaString.
func (f *Field) String() string {
	data, _ := json.Marshal(f.tree()) // every value in it came from JSON
	return string(data)
}

func (f *Field) tree() any {
	switch f.Type.Kind {
	case types.KindArray:
		return object{"type": "array", "elementType": f.Parts[0].tree(), "containsNull": f.Parts[0].Nullable}
	case types.KindMap:
		return object{"type": "map", "keyType": f.Parts[0].tree(), "valueType": f.Parts[1].tree(), "valueContainsNull": f.Parts[1].Nullable}
	case types.KindStruct:
		fields := []object{}
		for _, part := range f.Parts {
			fields = append(fields, object{"name": part.Name, "type": part.tree(), "nullable": part.Nullable, "metadata": orEmpty(part.Metadata)})
		}
		return object{"type": "struct", "fields": fields}
	}
	for name, t := range primitives {
		if t.Kind == f.Type.Kind {
			return name
		}
	}
	return f.Type.String()
}

func orEmpty[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return m
}

// Part returns a struct's field of that name, in any letter case, or nil.
func (f *Field) Part(name string) *Field {
	if i := f.Type.Index(name); i >= 0 {
		return f.Parts[i]
	}
	return nil
}

// find returns the first field in f, at any depth, that has a metadata key with the given prefix.
func (f *Field) find(prefix string) *Field {
	for key := range f.Metadata {
		if strings.HasPrefix(key, prefix) {
			return f
		}
	}
	for _, part := range f.Parts {
		if found := part.find(prefix); found != nil {
			return found
		}
	}
	return nil
}

// Stores reports whether files with the schema f contain a column from another version of the table, even if it was renamed since.
func (f *Field) Stores(column *Field) bool {
	return slices.ContainsFunc(f.Parts, func(own *Field) bool { return strings.EqualFold(own.StoredName(), column.StoredName()) })
}

// Extends reports whether f contains everything in an older field, with the same names and types. It may have more fields.
func (f *Field) Extends(older *Field) bool {
	if !f.Type.IsNested() || f.Type.Kind != older.Type.Kind {
		return f.Type.Equal(older.Type)
	}
	for i, was := range older.Parts {
		if f.Type.Kind == types.KindStruct {
			i = slices.IndexFunc(f.Parts, func(is *Field) bool { return is.Name == was.Name && is.StoredName() == was.StoredName() })
		}
		if i < 0 || !f.Parts[i].Extends(was) {
			return false
		}
	}
	return true
}
