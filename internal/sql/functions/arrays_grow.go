package functions

import (
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// This file holds the functions that make arrays longer or wider.

// zip aligns the elements of several arrays by index. It returns a list layout with the length of the longest
// array in each row, and each array's elements in that layout, padded with NULLs.
func zip(a *column.Arena, rows int, arrays []arrow.Array) (unnested, []arrow.Array) {
	shape := unnested{arena: a, offsets: column.Scratch[int32](a, rows+1), valid: column.ValidInAll(a, arrays...)}
	clear(shape.offsets)
	for _, lists := range arrays {
		offsets, _ := column.Elements(lists)
		for row := range rows {
			if !shape.valid.Null(row) {
				shape.offsets[row+1] = max(shape.offsets[row+1], offsets[row+1]-offsets[row])
			}
		}
	}
	for row := range rows {
		column.CheckOffset(int(shape.offsets[row+1]) + int(shape.offsets[row]))
		shape.offsets[row+1] += shape.offsets[row]
	}
	owners, sides := shape.owners(), make([]arrow.Array, len(arrays))
	picks := column.Scratch[int32](a, len(owners))
	for side, lists := range arrays {
		offsets, elements := column.Elements(lists)
		for i, row := range owners {
			picks[i] = offsets[row] + int32(i) - shape.offsets[row]
			if picks[i] >= offsets[row+1] {
				picks[i] = -1
			}
		}
		sides[side] = kernels.TakeOrNull(a, elements, picks)
	}
	return shape, sides
}

func bindArraysZip(c *call) expr.Expr {
	fields := make([]types.Field, len(c.args))
	for i := range fields {
		fields[i] = types.Field{Name: strconv.Itoa(i), Type: c.array(i).Elem}
		if i < len(c.Names) && c.Names[i] != "" {
			fields[i].Name = c.Names[i]
		}
	}
	return c.lifted(types.Array(types.Struct(fields...)), neverFails, func(r *run, args []arrow.Array) arrow.Array {
		shape, sides := zip(r.arena, r.rows, args)
		return shape.with(r.dt, column.NewStruct(r.arena, r.dt.(*arrow.ListType).Elem(), int(shape.offsets[r.rows]), sides, nil))
	})
}

func bindArraysOverlap(c *call) expr.Expr {
	c.array(0)
	c.array(1)
	c.requireOrdered(c.unify(c.args))
	return c.lifted(types.Boolean, neverFails, liftRows(func(r *run, args []arrow.Array) func(int) bool {
		offsets, elements := column.Elements(args[0])
		otherOffsets, others := column.Elements(args[1])
		valid, otherValid, contains := column.Valid(elements), column.Valid(others), membership(r, elements, args[1])
		return func(row int) bool {
			from, to, otherFrom, otherTo := int(offsets[row]), int(offsets[row+1]), int(otherOffsets[row]), int(otherOffsets[row+1])
			for i := from; i < to; i++ {
				if !valid.Null(i) && contains(row, int32(i)) {
					return true
				}
			}
			r.nullIf(from < to && otherFrom < otherTo && (anyNull(valid, from, to) || anyNull(otherValid, otherFrom, otherTo)))
			return false
		}
	}))
}

// membership returns a function that reports whether an element occurs in a row of lists. It sorts each
// row's list when that row is first searched, so calls should be grouped by row.
func membership(r *run, elements, lists arrow.Array) func(row int, element int32) bool {
	offsets, others := column.Elements(lists)
	within, across := sortComparator(others, false, true), vector.Comparator(others, elements)
	indexes, sorted := vector.Sequence(r.arena, 0, others.Len()), -1
	return func(row int, element int32) bool {
		list := indexes[offsets[row]:offsets[row+1]]
		if row != sorted {
			slices.SortFunc(list, within)
			sorted = row
		}
		_, found := slices.BinarySearchFunc(list, element, func(i, j int32) int { return across(int(i), int(j)) })
		return found
	}
}

// allowsElements reports whether an array may have that many elements, and fails the row if not.
func (c *rowState) allowsElements(count int) bool {
	if count > maxElements {
		c.fail("COLLECTION_SIZE_LIMIT_EXCEEDED.PARAMETER", "an array of %d elements is longer than the limit of %d", count, maxElements)
	}
	return count <= maxElements
}

func bindArrayRepeat(c *call) expr.Expr {
	c.coerce(1, types.Int)
	t := types.Array(c.typeOf(0))
	repeat := liftRows(func(r *run, args []arrow.Array) func(int) listResult {
		r.valid = column.Valid(args[1])
		counts := column.Values[int32](args[1])
		encoder := column.NewRowEncoder(args[0])
		return func(row int) listResult {
			size := len(r.keep(encoder.Append(r.buffer(), row))) * int(counts[row])
			if size > maxRepeatedBytes {
				r.fail("COLLECTION_SIZE_LIMIT_EXCEEDED.PARAMETER", "an array of %d bytes is larger than the limit of %d", size, maxRepeatedBytes)
			} else if r.allowsElements(int(counts[row])) {
				for range counts[row] {
					r.elements.AppendRows(args[0], row, row+1)
				}
			}
			return listResult{}
		}
	})
	return c.custom(t, alwaysFails, repeat.kernel(t, true))
}

// insertingAt binds array_prepend if position is 1, and array_append if it is -1.
func insertingAt(position int32) binding {
	return func(c *call) expr.Expr {
		c.args = slices.Insert(c.args, 1, expr.Expr(intLiteral(position)))
		return bindArrayInsert(c)
	}
}

func bindArrayInsert(c *call) expr.Expr {
	t := c.arrayAndValue(2)
	c.coerce(1, types.Int)
	insert := liftRows(func(r *run, args []arrow.Array) func(int) listResult {
		r.valid = column.ValidInAll(r.arena, args[:2]...)
		offsets, elements := column.Elements(args[0])
		positions := column.Values[int32](args[1])
		return func(row int) listResult {
			from, to, position := int(offsets[row]), int(offsets[row+1]), int(positions[row])
			if position == 0 {
				r.fail("INVALID_INDEX_OF_ZERO", "an array has no element number 0")
			}
			if !r.allowsElements(max(position, -position)) {
				return listResult{}
			}
			at := from + position - 1
			if position < 0 {
				at = to + position + 1
			}
			cut := min(max(at, from), to)
			r.elements.AppendRows(elements, from, cut)
			appendNulls(r.elements, at-to)
			r.elements.AppendRows(args[2], row, row+1)
			appendNulls(r.elements, from-at)
			r.elements.AppendRows(elements, cut, to)
			return listResult{}
		}
	})
	return c.custom(t, alwaysFails, insert.kernel(t, true))
}

func appendNulls(b *column.Builder, count int) {
	for range count {
		b.AppendNull()
	}
}
