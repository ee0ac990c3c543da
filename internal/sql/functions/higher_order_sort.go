package functions

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

func bindArraySort(c *call) expr.Expr {
	t := c.array(0)
	if len(c.args) == 1 {
		c.requireOrdered(t)
		return c.lifted(t, neverFails, selectElements(func(_ *run, elements arrow.Array, _ []arrow.Array) elementSelector {
			order := sortComparator(elements, false, false)
			return func(_ int, list []int32) []int32 {
				slices.SortStableFunc(list, order)
				return list
			}
		}))
	}
	c.requireDeterministic(c.returning(types.Int, 1, 2, t.Elem, t.Elem))
	return c.higher(t, alwaysFails, func(a *column.Arena, _ int, args []arrow.Array, f []expr.Closure) (arrow.Array, error) {
		lists := unnest(a, args[0])
		order, err := mergeSort(lists, f[0])
		if err != nil {
			return nil, err
		}
		return lists.with(args[0].DataType(), kernels.Take(a, lists.elements, order)), nil
	})
}

// sortComparator returns a function that compares two rows of values, as a sort key with the given options does.
func sortComparator(values arrow.Array, descending, nullsFirst bool) func(i, j int32) int {
	order, valid := vector.Comparator(values, values), column.Valid(values)
	return func(i, j int32) int {
		reversed := descending
		if valid.Null(int(i)) || valid.Null(int(j)) {
			reversed = !nullsFirst
		}
		if reversed {
			i, j = j, i
		}
		return order(int(i), int(j))
	}
}

// A runMerge is the state of merging two sorted runs in one row's list. The elements still to be
// merged are those from left to middle, and those from right to end.
type runMerge struct{ row, left, middle, right, end int32 }

// mergeSort returns the indexes of the elements, sorted stably within each list. All the merges of a pass advance
// together, so that one vectorized call of the lambda compares a pair of elements for each of them.
func mergeSort(lists unnested, compare expr.Closure) ([]int32, error) {
	a, n := lists.arena, lists.elements.Len()
	from, to := vector.Sequence(a, 0, n), column.Scratch[int32](a, n)
	merges := column.Scratch[runMerge](a, n/2)
	for width := 1; ; width *= 2 {
		merges = merges[:0]
		for row := range int32(lists.rows()) {
			for start, end := int(lists.offsets[row]), int(lists.offsets[row+1]); start+width < end; start += 2 * width {
				merges = append(merges, runMerge{row, int32(start), int32(start + width), int32(start + width), int32(min(start+2*width, end))})
			}
		}
		if len(merges) == 0 {
			return from, nil
		}
		copy(to, from)
		for len(merges) > 0 {
			var err error
			if merges, err = advance(lists, merges, from, to, compare); err != nil {
				return nil, err
			}
		}
		from, to = to, from
	}
}

// advance places one element for each merge, and returns the merges that are not yet finished.
func advance(lists unnested, merges []runMerge, from, to []int32, compare expr.Closure) ([]runMerge, error) {
	a, n := lists.arena, len(merges)
	defer a.Rewind(a.Mark())
	owners, lefts, rights := column.Scratch[int32](a, n), column.Scratch[int32](a, n), column.Scratch[int32](a, n)
	for i, m := range merges {
		owners[i], lefts[i], rights[i] = m.row, from[m.left], from[m.right]
	}
	signs, err := compare(owners, kernels.Take(a, lists.elements, rights), kernels.Take(a, lists.elements, lefts))
	if err != nil {
		return nil, err
	}
	if signs.NullN() > 0 {
		return nil, fault.Failed("COMPARATOR_RETURNS_NULL", "the lambda of array_sort gave NULL").
			WithHint("give -1, 0 or 1 for NULL elements too")
	}
	open := merges[:0]
	for i, sign := range column.Values[int32](signs) {
		m := merges[i]
		at := m.left + m.right - m.middle
		if sign < 0 {
			to[at], m.right = rights[i], m.right+1
		} else {
			to[at], m.left = lefts[i], m.left+1
		}
		if m.left < m.middle && m.right < m.end {
			open = append(open, m)
		} else {
			// Only the rest of the left run needs copying. The rest of the right run is already in place.
			copy(to[m.left+m.right-m.middle:], from[m.left:m.middle])
		}
	}
	return open, nil
}
