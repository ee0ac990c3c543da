package physical

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// withSortedMaps returns an expression that applies sortMaps to e.
func withSortedMaps(e expr.Expr) expr.Expr {
	kernel := func(a *kernels.Arena, _ int, args []arrow.Array) (arrow.Array, error) {
		return sortMaps(a, args[0]), nil
	}
	return &expr.Call{Name: "map_sort", Args: []expr.Expr{e}, T: e.Type(), Strict: true, Total: true, Kernel: kernel}
}

// sortMaps returns a plain array with the entries of every map in it, at any
// depth, in order of their keys. Equal maps then hash and compare alike.
func sortMaps(a *kernels.Arena, arr arrow.Array) arrow.Array {
	dt := arr.DataType()
	switch column.LayoutOf(dt) {
	case column.LayoutStruct:
		fields := column.Fields(arr)
		for i, field := range fields {
			fields[i] = sortMaps(a, field)
		}
		return column.NewStruct(a, dt, arr.Len(), fields, column.Valid(arr))
	case column.LayoutList:
		offsets, elements := column.Elements(arr)
		elements = sortMaps(a, elements)
		if dt.ID() == arrow.MAP {
			elements = kernels.Take(a, elements, orderOfEntries(a, offsets, column.Fields(elements)[0]))
		}
		return column.NewList(a, dt, offsets, elements, column.Valid(arr))
	}
	return arr
}

func orderOfEntries(a *kernels.Arena, offsets []int32, keys arrow.Array) []int32 {
	rows := column.Scratch[int32](a, keys.Len())
	for i := range rows {
		rows[i] = int32(i)
	}
	order := vector.Comparator(keys, keys)
	byKey := func(i, j int32) int { return order(int(i), int(j)) }
	for i := 1; i < len(offsets); i++ {
		slices.SortStableFunc(rows[offsets[i-1]:offsets[i]], byKey)
	}
	return rows
}
