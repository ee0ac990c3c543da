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
		{"size cardinality", "collection", "The number of elements in an array or entries in a map. Without ANSI mode, it is -1 for NULL.",
			bindSize},
		{"array_size", "array", "The number of elements.", func(c *call) expr.Expr {
			c.array(0)
			return c.lifted(types.Int, neverFails, sizes)
		}},
		{"element_at", "collection, key",
			"An array's element, counted from 1, or from the end if the index is negative. For a map, the value for the key.", bindElementAt},
		{"try_element_at", "collection, key", "Like element_at, but NULL for a missing element.", tryVariant(bindElementAt)},
		{"get", "array, index", "The element at an index counted from 0, or NULL if there is none.", tryVariant(bindSubscript)},
		{"array_contains", "array, value", "Whether an element equals the value. It is NULL if none does and the array contains a NULL.",
			bindArrayContains},
		{"array_position", "array, value", "The position of the value's first occurrence, counted from 1, or 0 if there is none.",
			bindArrayPosition},
		{"array_min", "array", "The smallest element that is not NULL.", extremeElement(-1)},
		{"array_max", "array", "The largest element that is not NULL.", extremeElement(1)},
		{"array_join", "array, separator[, null]",
			"Concatenates the elements with a separator. NULL elements are skipped, unless `null` gives text to use for them.", bindArrayJoin},
		{"sort_array", "array[, ascending]", "The elements in sorted order. NULL counts as the smallest.",
			withDefault(1, expr.Bool(true), bindSortArray)},
		{"array_distinct", "array", "The elements without duplicates.", bindArrayDistinct},
		{"array_union", "left, right", "The elements that are in either array, without duplicates.", func(c *call) expr.Expr {
			return c.apply("array_distinct", concatArrays(c))
		}},
		{"array_intersect", "left, right", "The elements of `left` that are also in `right`, without duplicates.", filterByMembership(true)},
		{"array_except", "left, right", "The elements of `left` that are not in `right`, without duplicates.", filterByMembership(false)},
		{"sequence", "start, stop[, step]",
			"An array of the integers, dates or timestamps from `start` to `stop`. The default step is one, or one day.", bindSequence},
		{"array_compact", "array", "The elements that are not NULL.", bindArrayCompact},
		{"array_remove", "array, value", "The elements that do not equal the value.", bindArrayRemove},
		{"slice", "array, start, length",
			"Up to `length` elements from position `start`, which counts from 1, or from the end if it is negative.", bindSlice},
		{"flatten", "arrays", "Concatenates the arrays in an array. The result is NULL if any of them is NULL.", bindFlatten},
		{"array_append", "array, value", "The array with the value added at its end.", insertingAt(-1)},
		{"array_prepend", "array, value", "The array with the value added at its start.", insertingAt(1)},
		{"array_insert", "array, position, value",
			"Inserts the value at a position, which counts from 1, or from the end if it is negative. NULLs fill any gap.", bindArrayInsert},
		{"array_repeat", "value, count", "An array that holds the value `count` times.", bindArrayRepeat},
		{"arrays_overlap", "left, right", "Whether the arrays have an element in common. It is NULL if a NULL element makes that unknown.",
			bindArraysOverlap},
		{"arrays_zip", "array[, ...]", "An array of structs, each with the arrays' elements at one index. Shorter arrays are padded with NULLs.",
			bindArraysZip},
	}
}

func bindArray(c *call) expr.Expr {
	t := types.Array(c.unify(c.args))
	dt := t.Arrow()
	return c.custom(t, neverFails, func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		return interleave(a, dt, rows, args), nil
	})
}

// interleave returns a column of lists, in which each row has that row's value from each of the columns.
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

// arrayAndElement is like arrayAndValue, for a second argument that will be compared with the elements.
func (c *call) arrayAndElement() *types.Type {
	t := c.arrayAndValue(1)
	c.requireOrdered(t.Elem)
	return t
}

// arrayAndValue casts the elements of the first argument, and argument i, to a common type. It returns the array's new type.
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
		find, valid := elementFinder(elements, args[1]), column.Valid(elements)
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
		find := elementFinder(elements, args[1])
		return func(row int) int64 {
			from := int(offsets[row])
			return int64(max(find(row, from, int(offsets[row+1]))-from+1, 0))
		}
	}))
}

func extremeElement(direction int) binding {
	return func(c *call) expr.Expr {
		t := c.array(0).Elem
		c.requireOrdered(t)
		return c.lifted(t, neverFails, pickElement(func(_ *run, elements arrow.Array, _ []arrow.Array) func(row, from, to int) int {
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
		lists, separators, replacements := stringListOf(args[0]), column.StringsOf(args[1]), column.StringsOf(args[len(args)-1])
		var null *string
		if len(args) == 3 {
			null = new(string)
		}
		return func(row int) string {
			if null != nil {
				*null = replacements.String(row)
			}
			separator := separators.String(row)
			return strings.TrimPrefix(r.keep(lists.appendRow(r.buffer(), row, separator, null)), separator)
		}
	}))
}

// An elementSelector is given the indexes of a row's elements, and returns those to keep, in order. It may change the slice in place.
type elementSelector func(row int, elements []int32) []int32

// selectElements returns a loop that filters or reorders each list in its first argument. It calls open once for each batch.
func selectElements(open func(r *run, elements arrow.Array, args []arrow.Array) elementSelector) loop {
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
	c.requireOrdered(t)
	ascending, ok := constant(c.args[1])
	if !ok || ascending.T.Kind != types.KindBoolean {
		return c.mismatch(1, "a constant boolean")
	}
	direction := -1
	if ascending.IsTrue() {
		direction = 1
	}
	return c.lifted(t, neverFails, selectElements(func(_ *run, elements arrow.Array, _ []arrow.Array) elementSelector {
		order := vector.Comparator(elements, elements)
		return func(_ int, list []int32) []int32 {
			slices.SortFunc(list, func(i, j int32) int { return cmp.Or(direction*order(int(i), int(j)), int(i-j)) })
			return list
		}
	}))
}

func reverseArray(c *call) expr.Expr {
	return c.lifted(c.typeOf(0), neverFails, selectElements(func(*run, arrow.Array, []arrow.Array) elementSelector {
		return func(_ int, list []int32) []int32 {
			slices.Reverse(list)
			return list
		}
	}))
}

// withoutDuplicates keeps the first occurrence of each element, in the original order.
// It sorts, so that a long list does not take quadratic time.
func withoutDuplicates(list []int32, order func(i, j int) int) []int32 {
	slices.SortFunc(list, func(i, j int32) int { return cmp.Or(order(int(i), int(j)), int(i-j)) })
	list = slices.CompactFunc(list, func(i, j int32) bool { return order(int(i), int(j)) == 0 })
	slices.Sort(list)
	return list
}

func bindArrayDistinct(c *call) expr.Expr {
	c.requireOrdered(c.array(0))
	return c.lifted(c.typeOf(0), neverFails, distinctElements)
}

var distinctElements = selectElements(func(_ *run, elements arrow.Array, _ []arrow.Array) elementSelector {
	order := vector.Comparator(elements, elements)
	return func(_ int, list []int32) []int32 { return withoutDuplicates(list, order) }
})

// filterByMembership binds array_intersect if present is set, and otherwise array_except.
func filterByMembership(present bool) binding {
	return func(c *call) expr.Expr {
		c.array(0)
		c.array(1)
		t := c.unify(c.args)
		c.requireOrdered(t)
		return c.lifted(t, neverFails, selectElements(func(r *run, elements arrow.Array, args []arrow.Array) elementSelector {
			order, contains := vector.Comparator(elements, elements), membership(r, elements, args[1])
			return func(row int, list []int32) []int32 {
				return slices.DeleteFunc(withoutDuplicates(list, order), func(element int32) bool { return contains(row, element) != present })
			}
		}))
	}
}

func bindArrayCompact(c *call) expr.Expr {
	return c.lifted(c.array(0), neverFails, selectElements(func(_ *run, elements arrow.Array, _ []arrow.Array) elementSelector {
		valid := column.Valid(elements)
		return func(_ int, list []int32) []int32 {
			return slices.DeleteFunc(list, func(i int32) bool { return valid.Null(int(i)) })
		}
	}))
}

func bindArrayRemove(c *call) expr.Expr {
	return c.lifted(c.arrayAndElement(), neverFails, selectElements(func(_ *run, elements arrow.Array, args []arrow.Array) elementSelector {
		order := vector.Comparator(elements, args[1])
		return func(row int, list []int32) []int32 {
			return slices.DeleteFunc(list, func(i int32) bool { return order(int(i), row) == 0 })
		}
	}))
}

func bindSlice(c *call) expr.Expr {
	t := c.array(0)
	c.want(t, types.Int)
	return c.lifted(t, alwaysFails, selectElements(func(r *run, _ arrow.Array, args []arrow.Array) elementSelector {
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

// withoutNullElements returns a validity bitmap of the lists that are not NULL and contain no NULL.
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
