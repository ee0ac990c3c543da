package plan

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// An assignment is one item of SET or INSERT, with the parts of its column's name that are still to be resolved.
type assignment struct {
	sql.Assignment
	path []string
}

func (a assignment) name() string { return strings.Join(a.Column.Parts, ".") }

// byField resolves the next part of each assignment's name among the fields of a struct, and returns the assignments to each field.
func byField(t *types.Type, assignments []assignment) ([][]assignment, error) {
	assigned := make([][]assignment, len(t.Fields))
	for _, a := range assignments {
		i := t.Index(a.path[0])
		if i < 0 {
			return nil, fault.Invalid(a.Column.Pos(), "UNRESOLVED_COLUMN.WITH_SUGGESTION", "the table has no column %q to assign", a.name()).
				WithHint("%s", fault.Suggest(a.path[0], t.Names()))
		}
		a.path = a.path[1:]
		assigned[i] = append(assigned[i], a)
	}
	return assigned, nil
}

// assign returns a field's value after assignments to it, or to fields inside it. It returns nil if there are none.
func (e *editor) assign(old expr.Expr, field types.Field, assignments []assignment) (expr.Expr, error) {
	if len(assignments) == 0 {
		return nil, nil
	}
	last := assignments[len(assignments)-1]
	at := last.Column.Pos()
	isWhole := slices.ContainsFunc(assignments, func(a assignment) bool { return len(a.path) == 0 })
	switch {
	case isWhole && len(assignments) > 1:
		return nil, fault.Invalid(at, "DELTA_CONFLICT_SET_COLUMN", "%q is assigned more than once", field.Name).WithHint("remove one assignment")
	case isWhole:
		value, err := e.bind(last.Value)
		if err != nil {
			return nil, err
		}
		return e.assignable(value, field, last.Value.Pos())
	case field.Type.Kind != types.KindStruct:
		return nil, fault.Invalid(at, "DELTA_UNSUPPORTED_FIELD_UPDATE_NON_STRUCT",
			"%q cannot be assigned, since %q is %s and not a struct", last.name(), field.Name, field.Type).WithHint("assign the whole value")
	}
	assigned, err := byField(field.Type, assignments)
	if err != nil {
		return nil, err
	}
	var args []expr.Expr
	for i, inner := range field.Type.Fields {
		value, err := e.functions(at).Field(old, inner.Name)
		if err == nil && assigned[i] != nil {
			value, err = e.assign(value, inner, assigned[i])
		}
		if err != nil {
			return nil, err
		}
		args = append(args, expr.String(inner.Name), value)
	}
	return e.functions(at).Call("named_struct", args...)
}

// assignable converts a value to a field's type as Delta does. The fields of structs are matched by name, and
// a value that does not fit is an error even without ANSI mode.
func (e *editor) assignable(value expr.Expr, field types.Field, at fault.Position) (expr.Expr, error) {
	from := value.Type()
	if from.Equal(field.Type) {
		return value, nil
	}
	arranged, ok := arrangedLike(from, field.Type, e.q.Evolves)
	if !ok {
		return nil, fault.Invalid(at, "DELTA_UPDATE_SCHEMA_MISMATCH_EXPRESSION", "%q is %s, and cannot take %s", field.Name, field.Type, from).
			WithHint("give the value the same fields, or add new ones with MERGE WITH SCHEMA EVOLUTION")
	}
	if !arranged.Equal(from) {
		kernel := func(a *column.Arena, _ int, args []arrow.Array) (arrow.Array, error) {
			return rearrange(a, args[0], from, arranged), nil
		}
		value = &expr.Call{
			Name: "by_name", Detail: arranged.String(), Args: []expr.Expr{value}, T: arranged, Kernel: kernel, Strict: true, Total: true,
		}
	}
	strict := e.functions(at)
	strict.ANSI = true
	if stored, err := strict.Store(value, field.Type); err == nil {
		return withDeltaOverflow(stored), nil
	}
	return strict.Cast(value, field.Type) // Unlike INSERT, an assignment may parse a string.
}

// withDeltaOverflow gives a store assignment's overflow the error condition that Delta has for it.
func withDeltaOverflow(stored expr.Expr) expr.Expr {
	cast, ok := stored.(*expr.Call)
	if !ok || cast.Name != "cast" || cast.Total {
		return stored
	}
	renamed := *cast
	renamed.Kernel = func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		result, err := cast.Kernel(a, rows, args)
		if failure, ok := fault.Copy(err); ok && failure.Condition == "CAST_OVERFLOW_IN_TABLE_INSERT" {
			failure.Condition = "DELTA_CAST_OVERFLOW_IN_TABLE_WRITE"
			return nil, failure
		}
		return result, err
	}
	return &renamed
}

// arrangedLike returns from with the fields of its structs in the order, and under the names, that they have in to.
// It reports false if from has a field that to lacks or, unless mayLack is set, lacks one that to has.
func arrangedLike(from, to *types.Type, mayLack bool) (arranged *types.Type, ok bool) {
	if from.Kind != to.Kind {
		return from, true
	}
	switch from.Kind {
	case types.KindArray:
		element, ok := arrangedLike(from.Elem, to.Elem, mayLack)
		return types.Array(element), ok
	case types.KindMap:
		key, keyOK := arrangedLike(from.Key, to.Key, mayLack)
		value, valueOK := arrangedLike(from.Elem, to.Elem, mayLack)
		return types.Map(key, value), keyOK && valueOK
	case types.KindStruct:
		fields, found := slices.Clone(to.Fields), 0
		for i, field := range to.Fields {
			given := from.Index(field.Name)
			if given < 0 {
				continue
			}
			found++
			fields[i].Type, ok = arrangedLike(from.Fields[given].Type, field.Type, mayLack)
			if !ok {
				return from, false
			}
		}
		return types.Struct(fields...), found == len(from.Fields) && (mayLack || found == len(to.Fields))
	}
	return from, true
}

// rearrange converts values to a type that arrangedLike has returned. It copies no values.
func rearrange(a *column.Arena, values arrow.Array, from, to *types.Type) arrow.Array {
	if from.Equal(to) {
		return values
	}
	if to.Kind == types.KindStruct {
		given := column.Fields(values)
		fields := make([]arrow.Array, len(to.Fields))
		for i, field := range to.Fields {
			if at := from.Index(field.Name); at >= 0 {
				fields[i] = rearrange(a, given[at], from.Fields[at].Type, field.Type)
			} else {
				fields[i] = column.NewNulls(a, field.Type.Arrow(), values.Len())
			}
		}
		return column.NewStruct(a, to.Arrow(), values.Len(), fields, column.Valid(values))
	}
	offsets, elements := column.Elements(values)
	if to.Kind == types.KindArray {
		elements = rearrange(a, elements, from.Elem, to.Elem)
	} else {
		entry := column.Fields(elements)
		entry = []arrow.Array{rearrange(a, entry[0], from.Key, to.Key), rearrange(a, entry[1], from.Elem, to.Elem)}
		elements = column.NewStruct(a, to.Arrow().(*arrow.MapType).Elem(), elements.Len(), entry, nil)
	}
	return column.NewList(a, to.Arrow(), offsets, elements, column.Valid(values))
}
