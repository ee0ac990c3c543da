package dense

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// cells store one value of any type for each id. Values are copied out of the batches and contain no pointers, so the garbage
// collector need not scan them. They are passed in the form that column.Flatten returns.
type cells interface {
	// grow makes room for the ids below n. New cells are NULL.
	grow(n int)
	// set stores rows of flat, each in the cell ids[row].
	set(flat arrow.Array, rows, ids []int32)
	// mismatches appends to found those of rows whose value is not the one in the cell ids[row].
	mismatches(found []int32, flat arrow.Array, rows, ids []int32) []int32
	// get returns the values of ids, still flat.
	get(a *kernels.Arena, ids []int32) arrow.Array
	// unset makes cells NULL.
	unset(ids []int32)
	bytes() int64
}

func newCells(dt arrow.DataType) cells { return cellsOf(presence{dt: column.FlatType(dt)}) }

// newDenseCells returns faster cells, for a caller that never reads a cell that is new or unset.
func newDenseCells(dt arrow.DataType) cells {
	return cellsOf(presence{dt: column.FlatType(dt), noFlags: true})
}

func cellsOf(base presence) cells {
	if column.LayoutOf(base.dt) == column.LayoutBytes {
		return &textCells{presence: base}
	}
	switch column.Width(base.dt) {
	case 1:
		return &fixedCells[uint8]{presence: base}
	case 2:
		return &fixedCells[uint16]{presence: base}
	case 4:
		return &fixedCells[uint32]{presence: base}
	case 8:
		return &fixedCells[uint64]{presence: base}
	}
	return &fixedCells[[2]uint64]{presence: base}
}

// presence records which cells are not NULL.
type presence struct {
	dt      arrow.DataType
	present []bool
	// hasNull is false until a NULL is stored. Until then, a comparison need not read present.
	hasNull bool
	// noFlags means that present is not allocated. Dense fixed-width cells do without it until a NULL is stored.
	noFlags bool
}

// validityOf returns the validity bitmap for the values of ids, given flags that are indexed by id.
func validityOf(a *kernels.Arena, present []bool, ids []int32) column.Validity {
	var valid column.Validity
	for i, id := range ids {
		if !present[id] {
			if valid == nil {
				valid = column.AllValid(a, len(ids))
			}
			valid.SetNull(i)
		}
	}
	return valid
}

type fixedCells[T comparable] struct {
	presence
	values []T
}

func (c *fixedCells[T]) grow(n int) {
	c.values = column.Grow(c.values, n)
	if !c.noFlags {
		c.present = column.Grow(c.present, n)
	}
}

func (c *fixedCells[T]) set(flat arrow.Array, rows, ids []int32) {
	from, valid := column.Values[T](flat), column.Valid(flat)
	if c.noFlags && valid == nil {
		values := c.values
		for _, row := range rows {
			values[ids[row]] = from[row]
		}
		return
	}
	if c.noFlags {
		c.present, c.noFlags = make([]bool, len(c.values)), false
		vector.Fill(c.present, true)
	}
	c.hasNull = c.hasNull || valid != nil
	for _, row := range rows {
		c.values[ids[row]], c.present[ids[row]] = from[row], !valid.Null(int(row))
	}
}

func (c *fixedCells[T]) mismatches(found []int32, flat arrow.Array, rows, ids []int32) []int32 {
	given, valid, held := column.Values[T](flat), column.Valid(flat), c.values
	if valid == nil && !c.hasNull {
		if len(rows) == len(ids) {
			return differing(found, held, ids, given)
		}
		for _, row := range rows {
			if held[ids[row]] != given[row] {
				found = append(found, row)
			}
		}
		return found
	}
	for _, row := range rows {
		if id, null := ids[row], valid.Null(int(row)); (c.noFlags || c.present[id]) == null || !null && held[id] != given[row] {
			found = append(found, row)
		}
	}
	return found
}

// differing appends the rows whose given value is not the one held for their id.
//
//go:noinline
func differing[T comparable](found []int32, held []T, ids []int32, given []T) []int32 {
	given = given[:len(ids)]
	for row, id := range ids {
		if held[id] != given[row] {
			found = append(found, int32(row))
		}
	}
	return found
}

func (c *fixedCells[T]) get(a *kernels.Arena, ids []int32) arrow.Array {
	if c.noFlags {
		return fixedOf(a, c.dt, c.values, ids, nil)
	}
	return fixedOf(a, c.dt, c.values, ids, validityOf(a, c.present, ids))
}

func (c *fixedCells[T]) unset(ids []int32) {
	if !c.noFlags {
		scatter(c.present, ids, false)
	}
}

func (c *fixedCells[T]) bytes() int64 { return column.SizeOf(c.values) + column.SizeOf(c.present) }

// fixedOf makes an array of the values of ids.
func fixedOf[T any](a *kernels.Arena, dt arrow.DataType, values []T, ids []int32, valid column.Validity) arrow.Array {
	to, out := column.NewFixed[T](a, dt, len(ids), valid)
	vector.Gather(to, values, ids)
	return out
}

// scatter sets to[id] to value for each of ids.
func scatter[T any](to []T, ids []int32, value T) {
	for ; len(ids) >= 4; ids = ids[4:] {
		to[ids[0]], to[ids[1]], to[ids[2]], to[ids[3]] = value, value, value, value
	}
	for _, id := range ids {
		to[id] = value
	}
}
