package functions

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

func arrayFunctions() []function {
	return []function{
		{"array", "[expr, ...]", "An array of the arguments.", bindArray},
		{"size cardinality", "collection", "The count of elements or entries. Without ANSI mode, -1 for NULL.", bindSize},
		{"array_size", "array", "The count of elements.", func(c *call) expr.Expr {
			c.array(0)
			return c.lifted(types.Int, neverFails, sizes)
		}},
		{"element_at", "collection, key", "An array's element, counted from 1 or from the end if negative, or a map's value.", bindElementAt},
		{"try_element_at", "collection, key", "Like element_at, but NULL for a missing element.", trying(bindElementAt)},
		{"get", "array, index", "An element counted from 0, or NULL if there is none.", trying(bindSubscript)},
		{"array_contains", "array, value", "Whether an element equals value, or NULL if none does but one is NULL.", bindArrayContains},
		{"array_position", "array, value", "Where value first occurs, counted from 1, or else 0.", bindArrayPosition},
		{"array_min", "array", "The smallest element that is not NULL.", extremeElement(-1)},
		{"array_max", "array", "The largest element that is not NULL.", extremeElement(1)},
		{"array_join", "array, separator[, null]", "Joins the elements as strings. A NULL is skipped unless it has a stand-in.", bindArrayJoin},
		{"sort_array", "array[, ascending]", "The elements in order, with NULL as the smallest.", withDefault(1, expr.Bool(true), bindSortArray)},
		{"array_distinct", "array", "The elements without repeats.", bindArrayDistinct},
		{"array_union", "left, right", "The elements of either array, without repeats.", func(c *call) expr.Expr {
			return c.apply("array_distinct", concatArrays(c))
		}},
		{"array_intersect", "left, right", "The elements of left that are in right, without repeats.", sifting(true)},
		{"array_except", "left, right", "The elements of left that are not in right, without repeats.", sifting(false)},
		{"sequence", "start, stop[, step]", "The integers, dates or timestamps from start to stop, by default in steps of one or of a day.", bindSequence},
		{"array_compact", "array", "The elements that are not NULL.", bindArrayCompact},
		{"array_remove", "array, value", "The elements that do not equal value.", bindArrayRemove},
		{"slice", "array, start, length", "So many elements from start, counted from 1 or from the end if negative.", bindSlice},
		{"flatten", "arrays", "The elements of an array's arrays, or NULL if one of them is.", bindFlatten},
		{"array_append", "array, value", "The array with value at its end.", insertingAt(-1)},
		{"array_prepend", "array, value", "The array with value at its start.", insertingAt(1)},
		{"array_insert", "array, position, value", "The array with value at a position, counted from 1 or from the end if negative. NULLs fill any gap.", bindArrayInsert},
		{"array_repeat", "value, count", "An array of the value so many times.", bindArrayRepeat},
		{"arrays_overlap", "left, right", "Whether the arrays share an element, or NULL if a NULL element leaves that unknown.", bindArraysOverlap},
		{"arrays_zip", "array[, ...]", "A struct of the elements at each index. Shorter arrays are padded with NULLs.", bindArraysZip},
	}
}

func bindArray(c *call) expr.Expr {
	t := types.Array(c.unify(c.args))
	dt := t.Arrow()
	return c.custom(t, neverFails, func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		return interleave(a, dt, rows, args), nil
	})
}

// interleave makes lists of one element from each of the columns.
func interleave(a *column.Arena, dt arrow.DataType, rows int, columns []arrow.Array) arrow.Array {
	width := len(columns)
	column.CheckOffset(rows * width)
	offsets, order := column.Scratch[int32](a, rows+1), column.Scratch[int32](a, rows*width)
	for row := range offsets {
		offsets[row] = int32(row * width)
	}
	for row := range rows {
		for i := range width {
			order[row*width+i] = int32(i*rows + row)
		}
	}
	all := kernels.Concat(a, dt.(arrow.ListLikeType).Elem(), columns...)
	return column.NewList(a, dt, offsets, kernels.Take(a, all, order), nil)
}

func sizes(r *run, args []arrow.Array) arrow.Array {
	offsets, _ := column.Elements(args[0])
	counts, arr := column.NewFixed[int32](r.arena, r.dt, r.rows, r.valid)
	for row := range counts {
		counts[row] = offsets[row+1] - offsets[row]
	}
	return arr
}

func bindSize(c *call) expr.Expr {
	if c.kindOf(0) != types.KindMap {
		c.collection(0, types.Array(types.Null), "an array or a map")
	}
	size := c.lifted(types.Int, neverFails, sizes)
	if c.ANSI {
		return size
	}
	return c.apply("coalesce", size, intLiteral(-1))
}

// arrayAndElement is arrayAndValue for a second argument that is compared with the elements.
func (c *call) arrayAndElement() *types.Type {
	t := c.arrayAndValue(1)
	c.ordered(t.Elem)
	return t
}

// arrayAndValue gives an array's elements and another argument one type, and returns the array's.
func (c *call) arrayAndValue(i int) *types.Type {
	elem, value := c.array(0).Elem, c.typeOf(i)
	common := c.wider(elem, value)
	if common == nil || (elem.Kind == types.KindString) != (value.Kind == types.KindString) && min(elem.Kind, value.Kind) != types.KindNull {
		c.refuse("DATATYPE_MISMATCH.ARRAY_FUNCTION_DIFF_TYPES", "%s cannot mix %s with values of %s", c.name, value, elem)
		return c.typeOf(0)
	}
	c.args[0], c.args[i] = c.cast(c.args[0], types.Array(common)), c.cast(c.args[i], common)
	return c.typeOf(0)
}

func bindArrayContains(c *call) expr.Expr {
	c.arrayAndElement()
	return c.lifted(types.Boolean, neverFails, liftRows(func(r *run, args []arrow.Array) func(int) bool {
		offsets, elements := column.Elements(args[0])
		find, valid := finder(elements, args[1]), column.Valid(elements)
		return func(row int) bool {
			from, to := int(offsets[row]), int(offsets[row+1])
			found := find(row, from, to) >= 0
			r.nullIf(!found && anyNull(valid, from, to))
			return found
		}
	}))
}

func anyNull(valid column.Validity, from, to int) bool {
	for i := from; i < to && valid != nil; i++ {
		if valid.Null(i) {
			return true
		}
	}
	return false
}

func bindArrayPosition(c *call) expr.Expr {
	c.arrayAndElement()
	return c.lifted(types.Long, neverFails, liftRows(func(_ *run, args []arrow.Array) func(int) int64 {
		offsets, elements := column.Elements(args[0])
		find := finder(elements, args[1])
		return func(row int) int64 {
			from := int(offsets[row])
			return int64(max(find(row, from, int(offsets[row+1]))-from+1, 0))
		}
	}))
}

func extremeElement(direction int) binding {
	return func(c *call) expr.Expr {
		t := c.array(0).Elem
		c.ordered(t)
		return c.lifted(t, neverFails, picking(func(_ *run, elements arrow.Array, _ []arrow.Array) func(row, from, to int) int {
			order, valid := vector.Comparator(elements, elements), column.Valid(elements)
			return func(_, from, to int) int {
				best := -1
				for i := from; i < to; i++ {
					if !valid.Null(i) && (best < 0 || order(i, best) == direction) {
						best = i
					}
				}
				return best
			}
		}))
	}
}

func bindArrayJoin(c *call) expr.Expr {
	c.want(types.Array(types.String), types.String)
	return c.lifted(types.String, neverFails, liftRows(func(r *run, args []arrow.Array) func(int) string {
		lists, separators, standIns := joinableOf(args[0]), column.StringsOf(args[1]), column.StringsOf(args[len(args)-1])
		var null *string
		if len(args) == 3 {
			null = new(string)
		}
		return func(row int) string {
			if null != nil {
				*null = standIns.String(row)
			}
			separator := separators.String(row)
			return strings.TrimPrefix(r.keep(lists.appendRow(r.buffer(), row, separator, null)), separator)
		}
	}))
}

// A chooser is given the indexes of a row's elements, and returns those to keep, in order. It may change them in place.
type chooser func(row int, elements []int32) []int32

// choosing is the loop that filters or reorders each list of its first argument.
func choosing(open func(r *run, elements arrow.Array, args []arrow.Array) chooser) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		old, elements := column.Elements(args[0])
		choose := open(r, elements, args)
		offsets, chosen := column.Scratch[int32](r.arena, r.rows+1), vector.Sequence(r.arena, int(old[0]), int(old[r.rows]-old[0]))
		offsets[0] = 0
		for row := range r.rows {
			offsets[row+1] = offsets[row]
			if !r.valid.Null(row) {
				kept := choose(row, chosen[old[row]-old[0]:old[row+1]-old[0]])
				offsets[row+1] += int32(copy(chosen[offsets[row]:], kept))
			}
		}
		return column.NewList(r.arena, r.dt, offsets, kernels.Take(r.arena, elements, chosen[:offsets[r.rows]]), r.valid)
	}
}

func bindSortArray(c *call) expr.Expr {
	t := c.array(0)
	c.ordered(t)
	ascending, ok := constant(c.args[1])
	if !ok || ascending.T.Kind != types.KindBoolean {
		return c.mismatch(1, "a constant boolean")
	}
	direction := -1
	if ascending.IsTrue() {
		direction = 1
	}
	return c.lifted(t, neverFails, choosing(func(_ *run, elements arrow.Array, _ []arrow.Array) chooser {
		order := vector.Comparator(elements, elements)
		return func(_ int, list []int32) []int32 {
			slices.SortFunc(list, func(i, j int32) int { return cmp.Or(direction*order(int(i), int(j)), int(i-j)) })
			return list
		}
	}))
}

func reverseArray(c *call) expr.Expr {
	return c.lifted(c.typeOf(0), neverFails, choosing(func(*run, arrow.Array, []arrow.Array) chooser {
		return func(_ int, list []int32) []int32 {
			slices.Reverse(list)
			return list
		}
	}))
}

// withoutRepeats keeps the first of each run of equal elements, in their order. It sorts, so a long list costs no quadratic time.
func withoutRepeats(list []int32, order func(i, j int) int) []int32 {
	slices.SortFunc(list, func(i, j int32) int { return cmp.Or(order(int(i), int(j)), int(i-j)) })
	list = slices.CompactFunc(list, func(i, j int32) bool { return order(int(i), int(j)) == 0 })
	slices.Sort(list)
	return list
}

func bindArrayDistinct(c *call) expr.Expr {
	c.ordered(c.array(0))
	return c.lifted(c.typeOf(0), neverFails, distinctElements)
}

var distinctElements = choosing(func(_ *run, elements arrow.Array, _ []arrow.Array) chooser {
	order := vector.Comparator(elements, elements)
	return func(_ int, list []int32) []int32 { return withoutRepeats(list, order) }
})

// sifting keeps the distinct elements of one array that are, or are not, among those of another.
func sifting(present bool) binding {
	return func(c *call) expr.Expr {
		c.array(0)
		c.array(1)
		t := c.unify(c.args)
		c.ordered(t)
		return c.lifted(t, neverFails, choosing(func(r *run, elements arrow.Array, args []arrow.Array) chooser {
			order, contains := vector.Comparator(elements, elements), membership(r, elements, args[1])
			return func(row int, list []int32) []int32 {
				return slices.DeleteFunc(withoutRepeats(list, order), func(element int32) bool { return contains(row, element) != present })
			}
		}))
	}
}

func bindArrayCompact(c *call) expr.Expr {
	return c.lifted(c.array(0), neverFails, choosing(func(_ *run, elements arrow.Array, _ []arrow.Array) chooser {
		valid := column.Valid(elements)
		return func(_ int, list []int32) []int32 {
			return slices.DeleteFunc(list, func(i int32) bool { return valid.Null(int(i)) })
		}
	}))
}

func bindArrayRemove(c *call) expr.Expr {
	return c.lifted(c.arrayAndElement(), neverFails, choosing(func(_ *run, elements arrow.Array, args []arrow.Array) chooser {
		order := vector.Comparator(elements, args[1])
		return func(row int, list []int32) []int32 {
			return slices.DeleteFunc(list, func(i int32) bool { return order(int(i), row) == 0 })
		}
	}))
}

func bindSlice(c *call) expr.Expr {
	t := c.array(0)
	c.want(t, types.Int)
	return c.lifted(t, alwaysFails, choosing(func(r *run, _ arrow.Array, args []arrow.Array) chooser {
		starts, lengths := column.Values[int32](args[1]), column.Values[int32](args[2])
		return func(row int, list []int32) []int32 {
			start, length := int(starts[row])-1, int(lengths[row])
			if start < -1 {
				start += len(list) + 1
			}
			switch {
			case starts[row] == 0:
				r.fail("INVALID_PARAMETER_VALUE.START", "a slice cannot start at 0: the first element is 1 and the last is -1")
			case length < 0:
				r.fail("INVALID_PARAMETER_VALUE.LENGTH", "a slice cannot have the length %d", length)
			case start >= 0 && start < len(list):
				return list[start:min(start+length, len(list))]
			}
			return nil
		}
	}))
}

func bindFlatten(c *call) expr.Expr {
	t := c.array(0).Elem
	if t.Kind != types.KindArray {
		return c.mismatch(0, "an array of arrays")
	}
	return c.lifted(t, neverFails, flattened)
}

func flattened(r *run, args []arrow.Array) arrow.Array {
	outer, lists := column.Elements(args[0])
	inner, elements := column.Elements(lists)
	offsets := column.Scratch[int32](r.arena, r.rows+1)
	for row, first := range outer {
		offsets[row] = inner[first]
	}
	return column.NewList(r.arena, r.dt, offsets, elements, withoutNullElements(r, args[0]))
}

// withoutNullElements returns the rows of lists that are not NULL and hold no NULL.
func withoutNullElements(r *run, lists arrow.Array) column.Validity {
	offsets, elements := column.Elements(lists)
	valid, elementValid := column.CopyValidity(r.arena, r.valid, r.rows), column.Valid(elements)
	for row := range r.rows {
		if anyNull(elementValid, int(offsets[row]), int(offsets[row+1])) {
			valid.SetNull(row)
		}
	}
	return valid
}

func concatArrays(c *call) expr.Expr { return c.apply("flatten", c.apply("array", c.args...)) }
