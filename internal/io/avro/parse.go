package avro

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	spec "github.com/twmb/avro"

	"github.com/arrowstream/arrowstream/internal/io/format/rowcodec"
)

// Parse reads a schema from its JSON.
func Parse(text string) (*Schema, error) { return newParser().parse(text) }

// A parser parses schemas, each of which may use the named types of the earlier ones. The library twmb/avro parses
// and validates a schema, and the parser converts its tree to the Schema that decoding uses.
type parser struct {
	cache spec.SchemaCache
	// named holds the named types defined so far. A type whose definition is still being converted has a size of zero.
	named map[string]*Schema
}

func newParser() *parser { return &parser{named: map[string]*Schema{}} }

var errTooDeep = fmt.Errorf("it nests more than %d deep", maxSchemaDepth)

func (p *parser) parse(text string) (*Schema, error) {
	if len(text) > maxSchemaBytes {
		return nil, fmt.Errorf("it takes more than %d MiB", maxSchemaBytes>>20)
	}
	text, err := asSparkReads(text)
	if err != nil {
		return nil, err
	}
	parsed, err := p.cache.Parse(text, spec.WithLaxNames(nil))
	if err != nil {
		return nil, err
	}
	return p.convert(parsed.Root(), "")
}

// defaultProperty holds a field's default as JSON text, where the library does not check it.
const defaultProperty = "arrowstream.default"

// asSparkReads removes from a schema what Spark ignores but the library would refuse or apply: an invalid decimal, a logical type on a
// field, and a default of the wrong type. Many real schemas have such a default, which is harmless until a reader needs it.
func asSparkReads(text string) (string, error) {
	tree, err := decodeJSON(text)
	if err != nil {
		return "", err
	}
	trimmed, err := json.Marshal(trim(tree, 0))
	return string(trimmed), err
}

// decodeJSON parses JSON, and keeps numbers as text.
func decodeJSON(text string) (tree any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	if strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		return nil, errors.New("more text follows its JSON")
	}
	return tree, nil
}

// trim returns the JSON of a type without the parts that asSparkReads removes.
func trim(tree any, depth int) any {
	if depth > maxSchemaDepth {
		return tree // it will be refused
	}
	switch tree := tree.(type) {
	case []any:
		for i, branch := range tree {
			tree[i] = trim(branch, depth+1)
		}
	case map[string]any:
		if _, named := tree["type"].(string); !named && tree["type"] != nil {
			return trim(tree["type"], depth+1)
		}
		if tree["logicalType"] == "decimal" && !isValidDecimal(tree) {
			delete(tree, "logicalType")
		}
		for _, key := range []string{"items", "values"} {
			if item, ok := tree[key]; ok {
				tree[key] = trim(item, depth+1)
			}
		}
		fields, _ := tree["fields"].([]any)
		for i, each := range fields {
			f, _ := each.(map[string]any)
			fields[i] = trimField(f, depth)
		}
	}
	return tree
}

func trimField(f map[string]any, depth int) map[string]any {
	trimmed := map[string]any{"name": f["name"], "type": trim(f["type"], depth+1)}
	if aliases, ok := f["aliases"].([]any); ok {
		trimmed["aliases"] = aliases
	}
	if value, ok := f["default"]; ok {
		text, _ := json.Marshal(value) // it was just parsed from JSON
		trimmed[defaultProperty] = string(text)
	}
	return trimmed
}

func isValidDecimal(object map[string]any) bool {
	number := func(key string) int32 {
		text, _ := object[key].(json.Number)
		n, _ := strconv.ParseInt(string(text), 10, 32) // a missing number is zero, and one that overflows is the maximum
		return int32(n)
	}
	precision, scale := number("precision"), number("scale")
	return precision > 0 && 0 <= scale && scale <= precision && (object["type"] != "fixed" || int(number("size")) >= decimalWidth(precision))
}

func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

// convert turns a node of the library's tree into a Schema. The namespace is that of the enclosing type.
func (p *parser) convert(node *spec.SchemaNode, namespace string) (s *Schema, err error) {
	at := slices.Index(kindNames, node.Type)
	if at < 0 {
		return p.find(node.Type, namespace)
	}
	s = &Schema{kind: kind(at)}
	s.sparkType, _ = node.Props["spark.sql.catalyst.type"].(string)
	if kindRecord <= s.kind && s.kind <= kindFixed {
		namespace = p.define(s, node)
	}
	switch s.kind {
	case kindRecord:
		return p.convertFields(s, node, namespace)
	case kindUnion:
		return p.convertBranches(s, node, namespace)
	case kindArray, kindMap:
		item := node.Items
		if s.kind == kindMap {
			item = node.Values
		}
		if s.item, err = p.convert(item, namespace); err != nil {
			return nil, err
		}
		return measure(s, s.item)
	case kindEnum:
		s.symbols, s.defaultSymbol = node.Symbols, node.EnumDefault
	case kindFixed:
		s.width = node.Size
		if s.width <= 0 || s.width > maxSchemaBytes {
			return nil, fmt.Errorf("the fixed %s needs a size from 1 to %d", s.name, maxSchemaBytes)
		}
	}
	s.setLogical(node)
	return measure(s)
}

func (p *parser) find(name, namespace string) (*Schema, error) {
	s := cmp.Or(p.named[qualify(name, namespace)], p.named[name])
	switch {
	case s == nil:
		return nil, fmt.Errorf("there is no type %.80q", name)
	case s.size == 0:
		return nil, fmt.Errorf("the record %s contains itself, and a SQL type cannot be recursive", s.name)
	}
	return s, nil
}

// define registers a named type, and returns the namespace of the types nested in it.
func (p *parser) define(s *Schema, node *spec.SchemaNode) string {
	s.name = qualify(node.Name, node.Namespace)
	p.named[s.name] = s
	namespace := s.name[:max(strings.LastIndexByte(s.name, '.'), 0)]
	for _, alias := range node.Aliases {
		s.aliases = append(s.aliases, qualify(alias, namespace))
	}
	return namespace
}

func (p *parser) convertFields(s *Schema, node *spec.SchemaNode, namespace string) (*Schema, error) {
	var parts []*Schema
	for _, f := range node.Fields {
		schema, err := p.convert(&f.Type, namespace)
		if err != nil {
			return nil, rowcodec.InField(f.Name, err)
		}
		converted := field{name: f.Name, aliases: f.Aliases, schema: schema}
		if text, ok := f.Props[defaultProperty].(string); ok {
			converted.defaultValue, _ = decodeJSON(text) // trimField wrote it
			converted.hasDefault = true
		}
		s.fields, parts = append(s.fields, converted), append(parts, schema)
	}
	return measure(s, parts...)
}

func (p *parser) convertBranches(s *Schema, node *spec.SchemaNode, namespace string) (*Schema, error) {
	if len(node.Branches) > maxUnionBranches {
		return nil, fmt.Errorf("a union has more than %d branches", maxUnionBranches)
	}
	for i := range node.Branches {
		branch, err := p.convert(&node.Branches[i], namespace)
		if err != nil {
			return nil, err
		}
		s.branches = append(s.branches, branch)
	}
	return measure(s, s.branches...)
}

// measure sets a schema's depth and size from its parts, and checks both against the limits.
func measure(s *Schema, parts ...*Schema) (*Schema, error) {
	s.depth, s.size = 1, 1
	for _, part := range parts {
		s.depth, s.size = max(s.depth, part.depth+1), s.size+part.size
		if s.size > maxSchemaTypes {
			return nil, fmt.Errorf("it has more than %d types", maxSchemaTypes)
		}
	}
	if s.depth > maxSchemaDepth {
		return nil, errTooDeep
	}
	return s, nil
}

// setLogical ignores a logical type that is unknown or invalid, as Avro prescribes.
func (s *Schema) setLogical(node *spec.SchemaNode) {
	if !node.OkLogicalType() {
		return
	}
	switch logical := node.LogicalType; {
	case logical == "decimal":
		s.logical, s.precision, s.scale = logical, int32(node.Precision), int32(node.Scale)
	case logical == "date", timeUnits[logical] != 0:
		s.logical = logical
	}
}
