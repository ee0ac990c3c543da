package delta

import (
	"cmp"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
)

// required returns the paths of the NOT NULL parts of a field, among the parts that type t has.
func required(field *deltalog.Field, t *types.Type) (names []string) {
	for i, part := range deltalog.PartsOf(field.Name, t) {
		if t.Kind == types.KindStruct {
			i = field.Type.Index(part.Name)
		}
		if isKey := t.Kind == types.KindMap && i == 0; !field.Parts[i].Nullable && !isKey {
			names = append(names, part.Name)
		}
		for _, inner := range required(field.Parts[i], part.Type) {
			names = append(names, part.Name+"."+inner)
		}
	}
	return names
}

// checkNulls returns an error if the rows in [from, to) of a struct's columns have a NULL where the table forbids one.
func checkNulls(field *deltalog.Field, t *types.Type, columns []arrow.Array, from, to int) error {
	for i, f := range t.Fields {
		if err := checkValues(field.Part(f.Name), f.Type, columns[i], from, to); err != nil {
			return err
		}
	}
	return nil
}

func checkValues(field *deltalog.Field, t *types.Type, values arrow.Array, from, to int) error {
	valid := column.Valid(values)
	if field.Nullable && !t.IsNested() {
		return nil
	}
	// The children of a NULL hold arbitrary values, so they are checked only for each run of rows between NULLs.
	for from < to {
		end := to
		for row := from; valid != nil && row < end; row++ {
			if valid.Null(row) {
				end = row
			}
		}
		if end < to && !field.Nullable {
			return fault.Failed("DELTA_NOT_NULL_CONSTRAINT_VIOLATED", "a row has a NULL in %q, which is NOT NULL in the Delta table", field.Name).
				WithHint("filter such rows out, or give them a value with coalesce")
		}
		if err := checkParts(field, t, values, from, end); err != nil {
			return err
		}
		from = end + 1
	}
	return nil
}

func checkParts(field *deltalog.Field, t *types.Type, values arrow.Array, from, to int) error {
	if t.Kind == types.KindStruct && from < to {
		return checkNulls(field, t, column.Fields(values), from, to)
	}
	if !t.IsNested() || from == to {
		return nil
	}
	offsets, elements := column.Elements(values)
	from, to = int(offsets[from]), int(offsets[to])
	if t.Kind == types.KindArray {
		return checkValues(field.Parts[0], t.Elem, elements, from, to)
	}
	entry := column.Fields(elements)
	return cmp.Or(checkValues(field.Parts[0], t.Key, entry[0], from, to), checkValues(field.Parts[1], t.Elem, entry[1], from, to))
}
