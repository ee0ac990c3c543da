package dense

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// Values is a Store that holds, for each id, the last value given to it. An empty id holds NULL.
type Values struct {
	dt    arrow.DataType
	cells cells
}

// NewValues returns a store for values of any one type. They may be given as dictionaries.
func NewValues(dt arrow.DataType) *Values { return &Values{dt, newCells(dt)} }

// NewFullValues is like NewValues, for a caller that never reads an empty id. It is faster as long as no value is NULL.
func NewFullValues(dt arrow.DataType) *Values { return &Values{dt, newDenseCells(dt)} }

// Grow makes room for the ids below n.
func (v *Values) Grow(n int) { v.cells.grow(n) }

// Reset makes ids NULL.
func (v *Values) Reset(ids []int32) { v.cells.unset(ids) }

// Bytes estimates the memory held.
func (v *Values) Bytes() int64 { return v.cells.bytes() }

// Set copies row i of values to ids[i].
func (v *Values) Set(a *kernels.Arena, ids []int32, values arrow.Array) {
	v.SetRows(a, vector.Sequence(a, 0, len(ids)), ids, values)
}

// SetRows copies each of rows from values to ids[row].
func (v *Values) SetRows(a *kernels.Arena, rows, ids []int32, values arrow.Array) {
	v.cells.set(column.Flatten(a, values), rows, ids)
}

// Get returns the values of ids.
func (v *Values) Get(a *kernels.Arena, ids []int32) arrow.Array {
	return column.Unflatten(a, v.cells.get(a, ids), v.dt)
}

// State returns the result of Get as its only column.
func (v *Values) State(a *kernels.Arena, ids []int32) []arrow.Array {
	return []arrow.Array{v.Get(a, ids)}
}

// Merge replaces the values of ids, as Set does.
func (v *Values) Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error {
	v.Set(a, ids, state[0])
	return nil
}
