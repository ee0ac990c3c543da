package avro

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/types"
)

var validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func checkName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the name %q is not letters, digits and underscores that start with a letter or an underscore", name)
	}
	return nil
}

// RecordSchema returns the JSON of the schema that SchemaFor gives a struct, as a record of the given full name.
// As in Spark, each type inside it is named for its field, in a namespace that is the path to that field.
func RecordSchema(table *types.Type, fullName string) (string, error) {
	for part := range strings.SplitSeq(fullName, ".") {
		if err := checkName(part); err != nil {
			return "", err
		}
	}
	tree, err := treeOf(table, fullName)
	if err != nil {
		return "", err
	}
	data, err := json.Marshal(tree)
	return string(data), err
}

// treeOf returns a type's schema in the shape of its JSON. fullName is for the one named type that it may be or hold directly.
func treeOf(t *types.Type, fullName string) (any, error) {
	type object = map[string]any
	s := plainSchemas[t.Kind]
	switch t.Kind {
	case types.KindNull:
		return "null", nil
	case types.KindDecimal:
		return object{
			"type": "fixed", "name": fullName + ".fixed", "size": decimalWidth(t.Precision),
			"logicalType": "decimal", "precision": t.Precision, "scale": t.Scale,
		}, nil
	case types.KindYearMonth, types.KindDayTime:
		return object{"type": kindNames[s.kind], "spark.sql.catalyst.type": t.String()}, nil
	case types.KindArray:
		items, err := nullableTreeOf(t.Elem, fullName)
		return object{"type": "array", "items": items}, err
	case types.KindMap:
		if t.Key.Kind != types.KindString {
			return nil, fmt.Errorf("the keys of %s are not strings", t)
		}
		values, err := nullableTreeOf(t.Elem, fullName)
		return object{"type": "map", "values": values}, err
	case types.KindStruct:
		fields := []object{}
		for _, f := range t.Fields {
			if err := checkName(f.Name); err != nil {
				return nil, err
			}
			tree, err := nullableTreeOf(f.Type, fullName+"."+f.Name)
			if err != nil {
				return nil, err
			}
			fields = append(fields, object{"name": f.Name, "type": tree})
		}
		return object{"type": "record", "name": fullName, "fields": fields}, nil
	}
	switch {
	case s.kind == kindNull:
		return nil, fmt.Errorf("it has no type for %s", t)
	case s.logical != "":
		return object{"type": kindNames[s.kind], "logicalType": s.logical}, nil
	}
	return kindNames[s.kind], nil
}

func nullableTreeOf(t *types.Type, fullName string) (any, error) {
	tree, err := treeOf(t, fullName)
	if t.Kind == types.KindNull {
		return tree, err
	}
	return []any{tree, "null"}, err
}
