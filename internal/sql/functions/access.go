package functions

import (
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// Field returns e.name: a struct's field, that field of each struct in an array, or a map's value.
func (b Binder) Field(e expr.Expr, name string) (expr.Expr, error) {
	record := e.Type()
	if record.Kind == types.KindArray {
		record = record.Elem
	}
	switch {
	case e.Type().Kind == types.KindMap:
		return b.Index(e, expr.String(name))
	case record.Kind != types.KindStruct:
		return nil, b.notExtractable(e.Type())
	}
	var names []string
	index := -1
	for i, field := range record.Fields {
		names = append(names, field.Name)
		if strings.EqualFold(field.Name, name) {
			if index >= 0 {
				return nil, fault.Invalid(b.Position, "AMBIGUOUS_REFERENCE_TO_FIELDS", "%s has more than one field %q", record, name).
					WithHint("rename the fields by casting the struct")
			}
			index = i
		}
	}
	switch {
	case index < 0:
		return nil, fault.Invalid(b.Position, "FIELD_NOT_FOUND", "%s has no field %q", record, name).WithHint("%s", fault.Suggest(name, names))
	case record == e.Type():
		return FieldAt(e, index), nil
	}
	result := types.Array(record.Fields[index].Type)
	return extraction("fields", e, index, result, elementField(index)), nil
}

func (b Binder) notExtractable(t *types.Type) error {
	err := fault.Invalid(b.Position, "INVALID_EXTRACT_BASE_FIELD_TYPE", "a value of %s has no such parts", t)
	if t.Kind == types.KindString {
		return err.WithHint("parse the string with from_json first")
	}
	return err
}

// FieldAt returns a struct's field by its position.
func FieldAt(e expr.Expr, index int) expr.Expr {
	return extraction("field", e, index, e.Type().Fields[index].Type, func(r *run, args []arrow.Array) arrow.Array {
		return fieldOf(r.arena, args[0], index)
	})
}

// extraction returns a call that extracts the field at an index. The index goes in Detail, so calls for different fields are not equal.
func extraction(name string, e expr.Expr, index int, result *types.Type, l loop) expr.Expr {
	return &expr.Call{
		Name: name, Detail: strconv.Itoa(index), Args: []expr.Expr{e}, T: result,
		Kernel: l.kernel(result, false), Nulls: fieldRule(index, e.Type().Kind == types.KindArray), Strict: true, Total: true,
	}
}

// fieldOf returns one field of a column of structs. It is NULL wherever the struct is.
func fieldOf(a *column.Arena, structs arrow.Array, index int) arrow.Array {
	return column.Mask(a, structs.(*array.Struct).Field(index), column.Valid(structs))
}

// elementField returns a loop that extracts one field from each struct in an array.
// Applied to a map, it extracts the keys or the values.
func elementField(index int) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		offsets, elements := column.Elements(args[0])
		return column.NewList(r.arena, r.dt, offsets, fieldOf(r.arena, elements, index), r.valid)
	}
}

// Index returns e[key]: an array's element counted from 0, a map's value, or a struct's field.
func (b Binder) Index(e, key expr.Expr) (expr.Expr, error) {
	t := e.Type()
	name, isConstant := constant(key)
	switch {
	case t.Kind == types.KindMap:
		return b.bind("element_at", []expr.Expr{e, key}, bindMapValue)
	case isConstant && name.T.Kind == types.KindString && !name.IsNull() &&
		(t.Kind == types.KindStruct || t.Kind == types.KindArray && t.Elem.Kind == types.KindStruct):
		return b.Field(e, name.Text())
	case t.Kind == types.KindArray:
		return b.bind("[]", []expr.Expr{e, key}, bindSubscript)
	case t.Kind == types.KindStruct:
		return nil, fault.Invalid(b.Position, "INVALID_EXTRACT_FIELD_TYPE", "the name of a struct's field must be a constant string")
	}
	return nil, b.notExtractable(t)
}

// pickElement returns a loop that picks one element from each list in its first argument. It calls open
// once for each batch, and the function that open returns gives the element's index for a row, or -1 for
// NULL. For a map, the result is the value of the picked entry.
func pickElement(open func(r *run, elements arrow.Array, args []arrow.Array) func(row, from, to int) int) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		offsets, elements := column.Elements(args[0])
		pick, chosen := open(r, elements, args), column.Scratch[int32](r.arena, r.rows)
		for row := range chosen {
			chosen[row] = -1
			if !r.valid.Null(row) {
				chosen[row] = int32(pick(row, int(offsets[row]), int(offsets[row+1])))
			}
		}
		if args[0].DataType().ID() == arrow.MAP {
			elements = column.Fields(elements)[1]
		}
		return kernels.TakeOrNull(r.arena, elements, chosen)
	}
}

func bindSubscript(c *call) expr.Expr {
	t := c.array(0)
	if c.typeOf(1).IsNumeric() && !c.typeOf(1).IsIntegral() {
		return c.mismatch(1, "an integer")
	}
	c.coerce(1, types.Long)
	return c.lifted(t.Elem, failsIfANSI, pickElement(func(r *run, _ arrow.Array, args []arrow.Array) func(row, from, to int) int {
		indexes := column.Values[int64](args[1])
		return func(row, from, to int) int {
			if i := indexes[row]; i >= 0 && i < int64(to-from) {
				return from + int(i)
			}
			if r.raises {
				r.fail("INVALID_ARRAY_INDEX", "an array of %d elements has none at index %d", to-from, indexes[row])
			}
			return -1
		}
	}))
}

func bindElementAt(c *call) expr.Expr {
	if c.kindOf(0) == types.KindMap {
		return bindMapValue(c)
	}
	t, mustExist := c.array(0), c.raises(failsIfANSI)
	c.coerce(1, types.Int)
	c.try = false // an index of zero is an error even in try_element_at
	return c.lifted(t.Elem, alwaysFails, pickElement(func(r *run, _ arrow.Array, args []arrow.Array) func(row, from, to int) int {
		positions := column.Values[int32](args[1])
		return func(row, from, to int) int {
			switch position := int(positions[row]); {
			case position == 0:
				r.fail("INVALID_INDEX_OF_ZERO", "an array has no element number 0")
			case position > 0 && position <= to-from:
				return from + position - 1
			case position < 0 && -position <= to-from:
				return to + position
			case mustExist:
				r.fail("INVALID_ARRAY_INDEX_IN_ELEMENT_AT", "an array of %d elements has no element number %d", to-from, position)
			}
			return -1
		}
	}))
}

func bindMapValue(c *call) expr.Expr {
	t := c.typeOf(0)
	if wide := c.wider(t.Key, c.typeOf(1)); wide != nil && (t.Key.Kind == types.KindNull || t.Key.IsNumeric() && c.typeOf(1).IsNumeric()) {
		t = types.Map(wide, t.Elem)
	}
	c.want(t, t.Key)
	c.requireOrdered(t.Key)
	return c.lifted(t.Elem, neverFails, pickElement(func(_ *run, entries arrow.Array, args []arrow.Array) func(row, from, to int) int {
		return elementFinder(column.Fields(entries)[0], args[1])
	}))
}

// elementFinder returns a function that searches elements[from:to] for the value in a given
// row. That function returns the index of the first match, or -1.
func elementFinder(elements, values arrow.Array) func(row, from, to int) int {
	order := vector.Comparator(elements, values)
	return func(row, from, to int) int {
		for i := from; i < to; i++ {
			if order(i, row) == 0 {
				return i
			}
		}
		return -1
	}
}

// array returns the type of an argument that must be an array.
func (c *call) array(i int) *types.Type { return c.collection(i, types.Array(types.Null), "an array") }

// mapArgument returns the type of an argument that must be a map.
func (c *call) mapArgument(i int) *types.Type {
	return c.collection(i, types.Map(types.Null, types.Null), "a map")
}

// collection returns the type of an argument that must be of the same kind as empty. An untyped NULL is given the type empty.
func (c *call) collection(i int, empty *types.Type, wanted string) *types.Type {
	if c.kindOf(i) != empty.Kind {
		if c.kindOf(i) != types.KindNull {
			c.mismatch(i, wanted)
		}
		c.args[i] = expr.Null(empty)
	}
	return c.typeOf(i)
}
