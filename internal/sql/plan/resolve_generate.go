package plan

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

var generatorNames = functions.Generators()

func isGenerator(name string) bool { return indexFold(generatorNames, name) >= 0 }

// generator binds a call such as explode(items). It returns a node whose input the
// caller must set, and the columns that the call produces.
func (b *binder) generator(call *sql.Call) (*Generate, []output, error) {
	call, err := b.positional(call)
	if err != nil {
		return nil, nil, err
	}
	name, outer := strings.CutSuffix(strings.ToLower(call.Name), "_outer")
	collection, err := b.collection(call, name)
	if err != nil {
		return nil, nil, err
	}
	if givesStructs(name) {
		name = "inline"
	}
	t, element := collection.Type(), &expr.Column{Name: "col"}
	switch {
	case t.Kind == types.KindArray && (name != "inline" || t.Elem.Kind == types.KindStruct):
		element.T = t.Elem
	case t.Kind == types.KindMap && name != "inline":
		element.Name, element.T = "entry", types.Struct(types.Field{Name: "key", Type: t.Key}, types.Field{Name: "value", Type: t.Elem})
	default:
		return nil, nil, fault.Invalid(call.Args[0].Pos(), "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "%s cannot take %s", call.Name, t).
			WithHint("explode and posexplode take an array or a map, and inline an array of structs")
	}

	generate := &Generate{Collection: collection, Outer: outer, Element: element}
	outputs := []output{{name: "col", value: element}}
	if name == "inline" || t.Kind == types.KindMap {
		outputs, err = structFields(element, call.Pos())
	}
	if name == "posexplode" {
		generate.Index = &expr.Column{Name: "pos", T: types.Int}
		outputs = slices.Insert(outputs, 0, output{name: "pos", value: generate.Index})
	}
	return generate, outputs, err
}

// givesStructs reports whether a generator is bound as a scalar function that returns an array of structs, one for each row.
func givesStructs(generator string) bool {
	return generator == "stack" || generator == "json_tuple" || generator == "variant_explode"
}

// collection binds the array or map whose elements become a generator's rows.
func (b *binder) collection(call *sql.Call, name string) (expr.Expr, error) {
	if err := checkPlainCall(call); err != nil {
		return nil, err
	}
	if givesStructs(name) {
		return b.scalarCall(call)
	}
	if err := checkArity(call, 1, 1, call.Name+"(collection)"); err != nil {
		return nil, err
	}
	return b.bind(call.Args[0])
}

func (a *analyzer) lateralView(q *sql.LateralView, in *relation) (*relation, error) {
	call := q.Generator
	if err := functions.CheckSupported(call.Pos(), call.Name); err != nil {
		return nil, err
	}
	if !isGenerator(call.Name) {
		return nil, fault.Invalid(call.Pos(), "UNSUPPORTED_GENERATOR.NOT_GENERATOR", "there is no generator %q", call.Name).
			WithHint("%s", fault.Suggest(call.Name, generatorNames))
	}
	s := selection{binder: a.binder("LATERAL VIEW", in.scope), output: slices.Clone(in.scope)}
	generate, outputs, err := s.generator(call)
	if err != nil {
		return nil, err
	}
	if q.Columns != nil && len(q.Columns) != len(outputs) {
		return nil, aliasMismatch(call.Pos(), len(q.Columns), len(outputs))
	}
	generate.Input, generate.Outer = in.node, generate.Outer || q.Outer
	for i, out := range outputs {
		out.table = q.Name
		if q.Columns != nil {
			out.name = q.Columns[i]
		}
		s.output = append(s.output, s.define(out, call.Pos()))
	}
	n, err := a.applyPrerequisites(generate, s.prerequisites, nil)
	return &relation{node: n, scope: s.output}, err
}

// structFields returns an output for each field of a struct.
func structFields(e expr.Expr, at fault.Position) ([]output, error) {
	t := e.Type()
	if t.Kind != types.KindStruct {
		return nil, fault.Invalid(at, "INVALID_EXTRACT_BASE_FIELD_TYPE", "a value of type %s has no fields", t).
			WithHint("only a struct or a table can be expanded")
	}
	fields := make([]output, len(t.Fields))
	for i, field := range t.Fields {
		fields[i] = output{name: field.Name, value: functions.FieldAt(e, i)}
	}
	return fields, nil
}
