package statestore

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/state"
)

// A view turns the entries of an operator's table into the rows that users see.
type view struct {
	schema *arrow.Schema
	// structs holds the fields of each column of the schema.
	structs [][]field
	// lists is the value whose elements are each a row, or -1 if an entry is one row.
	lists   int
	expires bool
}

type field struct {
	types.Field
	read func(a *kernels.Arena, from parts) arrow.Array
}

// parts holds the columns of some entries, with one row for each output row.
type parts struct {
	keys, values []arrow.Array
	expiry       arrow.Array
}

// newView chooses the columns that users see for a table, according to the kind of its operator.
func newView(op commitlog.Operator, table commitlog.Table) (*view, error) {
	layout, err := table.Layout()
	if err != nil {
		return nil, err
	}
	v := &view{lists: -1, expires: table.Expires}
	var values []field
	switch op.Kind {
	case commitlog.KindJoin:
		v.lists = partAt(table, commitlog.PartRows)
		values = rowFields(v.lists, typeOf(layout.Values[v.lists]).Elem)
	case commitlog.KindSessions:
		v.lists = partAt(table, commitlog.PartStart)
		values = append([]field{sessionField(v.lists, partAt(table, commitlog.PartEnd))}, valueFields(table, layout, true)...)
	case commitlog.KindDeduplicate:
		if table.Expires {
			read := func(_ *kernels.Arena, from parts) arrow.Array { return from.expiry }
			values = []field{{types.Field{Name: "expiresAtMicros", Type: types.Long}, read}}
		}
	default:
		values = valueFields(table, layout, false)
	}
	var columns []types.Field
	add := func(name string, fields []field) {
		var typed []types.Field
		for _, f := range fields {
			typed = append(typed, f.Field)
		}
		if len(fields) > 0 {
			columns = append(columns, types.Field{Name: name, Type: types.Struct(typed...)})
			v.structs = append(v.structs, fields)
		}
	}
	add("key", keyFields(op, table, layout))
	add("value", values)
	v.schema = types.Struct(columns...).Schema()
	return v, nil
}

func partAt(table commitlog.Table, part string) int {
	return slices.IndexFunc(table.Values, func(c commitlog.Column) bool { return c.Part == part })
}

func typeOf(dt arrow.DataType) *types.Type {
	t, _ := types.FromField(arrow.Field{Type: dt}) // A layout's types come from SQL types, so this cannot fail.
	return t
}

func keyFields(op commitlog.Operator, table commitlog.Table, layout state.Layout) (fields []field) {
	for i, c := range table.Keys {
		switch t := typeOf(layout.Keys[i]); {
		case c.Part == commitlog.PartPane:
			fields = append(fields, paneField(*op.Window, i, t))
		case c.Name != "":
			read := func(_ *kernels.Arena, from parts) arrow.Array { return from.keys[i] }
			fields = append(fields, field{types.Field{Name: c.Name, Type: t}, read})
		}
	}
	return fields
}

// valueFields returns the fields of the accumulators. listed means that they are stored as arrays.
func valueFields(table commitlog.Table, layout state.Layout, listed bool) (fields []field) {
	for i, c := range table.Values {
		if c.Name == "" {
			continue
		}
		t := typeOf(layout.Values[i])
		if listed {
			t = t.Elem
		}
		read := func(_ *kernels.Arena, from parts) arrow.Array { return from.values[i] }
		fields = append(fields, field{types.Field{Name: c.Name, Type: t}, read})
	}
	return fields
}

func rowFields(rows int, row *types.Type) (fields []field) {
	for i, f := range row.Fields {
		fields = append(fields, field{f, func(_ *kernels.Arena, from parts) arrow.Array { return column.Fields(from.values[rows])[i] }})
	}
	return fields
}

// spanField is a struct of start and end, whose bounds come as microseconds of any type.
func spanField(name string, time *types.Type, bounds func(a *kernels.Arena, from parts) (start, end arrow.Array)) field {
	span := types.Struct(types.Field{Name: "start", Type: time}, types.Field{Name: "end", Type: time})
	dt, timeType := span.Arrow(), time.Arrow()
	return field{types.Field{Name: name, Type: span}, func(a *kernels.Arena, from parts) arrow.Array {
		start, end := bounds(a, from)
		return column.NewStruct(a, dt, start.Len(), []arrow.Array{column.Retype(a, start, timeType), column.Retype(a, end, timeType)}, nil)
	}}
}

func sessionField(start, end int) field {
	return spanField("session_window", types.Timestamp, func(_ *kernels.Arena, from parts) (_, _ arrow.Array) {
		return from.values[start], from.values[end]
	})
}

// paneField returns the field of a pane. It is named window for tumbling windows, where each pane is a window.
func paneField(w commitlog.Window, key int, time *types.Type) field {
	name := "pane"
	if w.Size == w.Slide {
		name = "window"
	}
	return spanField(name, time, func(a *kernels.Arena, from parts) (start, end arrow.Array) {
		start = from.keys[key]
		ends, end := column.NewFixed[int64](a, start.DataType(), start.Len(), nil)
		for row, t := range column.Values[int64](start) {
			ends[row] = t + w.Slide
		}
		return start, end
	})
}

// rows converts one or more entries, whose first keys columns are the key, to output rows.
func (v *view) rows(a *kernels.Arena, entries column.Batch, keys int) column.Batch {
	from, out := parts{keys: entries.Columns[:keys], values: entries.Columns[keys:]}, column.Batch{Rows: entries.Rows}
	if v.expires {
		from.expiry, from.values = from.values[0], from.values[1:]
	}
	if v.lists >= 0 {
		from, out.Rows = unnest(a, from, v.lists)
	}
	for c, fields := range v.structs {
		columns := make([]arrow.Array, len(fields))
		for i, f := range fields {
			columns[i] = f.read(a, from)
		}
		out.Columns = append(out.Columns, column.NewStruct(a, v.schema.Field(c).Type, out.Rows, columns, nil))
	}
	return out
}

// unnest returns a row for each element of the list-valued columns. In each entry,
// all lists are as long as the one at index lists.
func unnest(a *kernels.Arena, from parts, lists int) (out parts, rows int) {
	offsets, _ := column.Elements(from.values[lists])
	entries := len(offsets) - 1
	owners := column.Scratch[int32](a, int(offsets[entries]-offsets[0]))[:0]
	for entry := range entries {
		for range offsets[entry+1] - offsets[entry] {
			owners = append(owners, int32(entry))
		}
	}
	for _, key := range from.keys {
		out.keys = append(out.keys, kernels.Take(a, key, owners))
	}
	out.values = make([]arrow.Array, len(from.values))
	for i, value := range from.values {
		if column.LayoutOf(value.DataType()) == column.LayoutList {
			offsets, elements := column.Elements(value)
			out.values[i] = column.Slice(a, elements, int(offsets[0]), int(offsets[entries]))
		}
	}
	return out, len(owners)
}
