package evolve

import (
	"fmt"
	"reflect"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/internal/sql/widen"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// rows returns the conversion of the rows that a side of a join has stored in table t, as withKeys gives them.
// Their fields are matched by signature, and not by name.
func (f *comparison) rows(t int, keys []commitlog.Column, keyTypes []arrow.DataType, from, to *types.Type) widen.Conversion {
	side := physical.SideOfTable(t)
	now, then := f.op.Inputs[side].Stored, f.stored.Inputs[side].Stored
	fields := func(meanings []commitlog.Meaning, row *types.Type) (columns []commitlog.Column) {
		for i, m := range meanings {
			columns = append(columns, commitlog.Column{Meaning: m, Type: row.Fields[i].Type.DDL()})
		}
		return columns
	}
	var picks []int
	var converts []widen.Conversion
	for i, c := range fields(now, to) {
		what := fmt.Sprintf("the %s side's %s", physical.SideNames[side], c.Expr)
		if found := f.sides[side].find(c, fields(then, from)); len(found) > 0 {
			picks = append(picks, found[0])
			converts = append(converts, f.widenType(valuesDiffer, what, from.Fields[found[0]].Type, to.Fields[i].Type))
		} else if key, convert := f.keyFor(t, c.Meaning, keys, keyTypes, to.Fields[i].Type); convert != nil {
			picks = append(picks, len(from.Fields)+key)
			converts = append(converts, convert)
		} else {
			picks = append(picks, -1)
			converts = append(converts, widen.Nulls(to.Fields[i].Type))
			f.note(f.impactOfNew(c.Meaning), "%s is new, so it is NULL in the rows that are already stored", what)
		}
	}
	// The flag that says whether a row has matched comes last.
	return widen.EachField(to.Arrow(), append(picks, len(then)), append(converts, widen.Unchanged))
}

// keyFor finds the stored key that has a field's value, and its conversion, which is nil if there is no such key.
// A join does not store a column in its rows if that column is itself a key.
func (f *comparison) keyFor(
	t int, field commitlog.Meaning, keys []commitlog.Column, keyTypes []arrow.DataType, to *types.Type,
) (key int, convert widen.Conversion) {
	for i, m := range f.op.SideKeys[physical.SideOfTable(t)] {
		if found := f.find(f.op.Tables[t].Keys[i], keys); reflect.DeepEqual(m, field) && len(found) > 0 {
			if convert, ok := widen.Between(types.Of(keyTypes[found[0]]), to, widen.MoreFields); ok {
				return found[0], convert
			}
		}
	}
	return 0, nil
}

// withKeys adds each entry's keys to the structs in its list, as their last fields.
func withKeys(a *kernels.Arena, lists arrow.Array, keys []arrow.Array) arrow.Array {
	offsets, rows := column.Elements(lists)
	owners := column.Scratch[int32](a, rows.Len())
	for entry := range lists.Len() {
		vector.Fill(owners[offsets[entry]:offsets[entry+1]], int32(entry))
	}
	fields, values := rows.DataType().(*arrow.StructType).Fields(), column.Fields(rows)
	for _, key := range keys {
		fields = append(fields, arrow.Field{Type: key.DataType()})
		values = append(values, kernels.Take(a, key, owners))
	}
	row := arrow.StructOf(fields...)
	return column.NewList(a, arrow.ListOf(row), offsets, column.NewStruct(a, row, rows.Len(), values, nil), nil)
}
