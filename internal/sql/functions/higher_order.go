package functions

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

func higherOrderFunctions() []function {
	return []function{
		{"transform", "array, func", "Applies `x -> ...` to each element. The form `(x, i) -> ...` also gets the index, counted from 0.",
			bindTransform},
		{"filter", "array, func", "The elements for which `x -> ...` or `(x, i) -> ...` is true.", func(c *call) expr.Expr {
			c.returning(types.Boolean, 1, 1, c.array(0).Elem, types.Int)
			return c.higher(c.typeOf(0), neverFails, filterKernel(unnested.applyToElements))
		}},
		{"exists", "array, func", "Whether `x -> ...` is true for some element, or NULL if that is unknown.", quantifier(true)},
		{"forall", "array, func", "Whether `x -> ...` is true for all elements, or NULL if that is unknown.", quantifier(false)},
		{"aggregate reduce", "array, start, func[, finish]",
			"Folds the elements with `(acc, x) -> ...`, beginning with `start`, and then applies the optional `acc -> ...`.", bindReduce},
		{"array_sort", "array[, func]",
			"Sorts the elements, with NULLs last, or by a comparator `(x, y) -> ...` that gives a negative, zero or positive int.", bindArraySort},
		{"zip_with", "left, right, func", "Applies `(x, y) -> ...` to the elements at each index. The shorter array is padded with NULLs.",
			bindZipWith},
		{"map_filter", "map, func", "The entries for which `(k, v) -> ...` is true.", func(c *call) expr.Expr {
			t := c.mapArgument(0)
			c.returning(types.Boolean, 1, 2, t.Key, t.Elem)
			return c.higher(t, neverFails, filterKernel(unnested.applyToEntries))
		}},
		{"transform_keys", "map, func", "The map with each key replaced by `(k, v) -> ...`.", bindTransformKeys},
		{"transform_values", "map, func", "The map with each value replaced by `(k, v) -> ...`.", func(c *call) expr.Expr {
			t := c.mapArgument(0)
			return c.replaceInEntries(1, types.Map(t.Key, c.lambda(1, 2, t.Key, t.Elem).Type()))
		}},
		{"map_zip_with", "left, right, func", "For each key of either map, applies `(k, x, y) -> ...` to the key and its two values.",
			bindMapZipWith},
	}
}

func bindTransform(c *call) expr.Expr {
	t := types.Array(c.lambda(1, 1, c.array(0).Elem, types.Int).Type())
	dt := t.Arrow()
	return c.higher(t, neverFails, func(a *column.Arena, _ int, args []arrow.Array, f []expr.Closure) (arrow.Array, error) {
		lists := unnest(a, args[0])
		results, err := lists.applyToElements(f[0])
		if err != nil {
			return nil, err
		}
		return lists.with(dt, results), nil
	})
}

// filterKernel returns the kernel of filter or map_filter.
func filterKernel(apply func(unnested, expr.Closure) (arrow.Array, error)) expr.HigherKernel {
	return func(a *column.Arena, rows int, args []arrow.Array, f []expr.Closure) (arrow.Array, error) {
		lists := unnest(a, args[0])
		outcomes, err := apply(lists, f[0])
		if err != nil {
			return nil, err
		}
		kept, offsets, n := kernels.Select(a, outcomes), column.Scratch[int32](a, rows+1), 0
		for row, end := range lists.offsets {
			for n < len(kept) && kept[n] < end {
				n++
			}
			offsets[row] = int32(n)
		}
		return column.NewList(a, args[0].DataType(), offsets, kernels.Take(a, lists.elements, kept), lists.valid), nil
	}
}

// quantifier binds exists or forall. The decisive value is the one that fixes the result: true for exists, and false for forall.
func quantifier(decisive bool) binding {
	return func(c *call) expr.Expr {
		test := c.returning(types.Boolean, 1, 1, c.array(0).Elem)
		random := expr.IsVolatile(test)
		return c.higher(types.Boolean, neverFails, func(a *column.Arena, rows int, args []arrow.Array, f []expr.Closure) (arrow.Array, error) {
			q := quantifierBatch{unnest(a, args[0]), f[0], decisive, column.NewBitmap(a, rows), column.NewBitmap(a, rows)}
			err := q.testElements(q.owners(), q.elements)
			if err != nil && !random {
				// Spark stops at the first decisive element, so it may never reach the one that failed. Retry in that order.
				err = q.testInOrder()
			}
			return q.results(), err
		})
	}
}

// A quantifierBatch evaluates exists or forall over one batch.
type quantifierBatch struct {
	unnested
	test     expr.Closure
	decisive bool
	// decided marks the rows in which the test has returned the decisive value, and unknown those in which it has returned NULL.
	decided, unknown column.Bitmap
}

// testElements applies the test to elements, each of which belongs to the row in owners.
func (q quantifierBatch) testElements(owners []int32, elements arrow.Array) error {
	outcomes, err := q.test(owners, elements)
	if err != nil {
		return err
	}
	truth, known := column.Bools(outcomes), column.Valid(outcomes)
	for i, row := range owners {
		if known.Null(i) {
			q.unknown.Set(int(row))
		} else if truth.Get(i) == q.decisive {
			q.decided.Set(int(row))
		}
	}
	return nil
}

// testInOrder tests the first element of every list, then the second, and so on, skipping the rows that are already decided.
func (q quantifierBatch) testInOrder() error {
	open := q.present()
	for index := int32(0); ; index++ {
		open = slices.DeleteFunc(open, func(row int32) bool { return q.length(row) == index || q.decided.Get(int(row)) })
		if len(open) == 0 {
			return nil
		}
		mark := q.arena.Mark()
		if err := q.testElements(open, q.at(open, index)); err != nil {
			return err
		}
		q.arena.Rewind(mark)
	}
}

// at returns the element at the given index from the list in each of the rows.
func (u unnested) at(rows []int32, index int32) arrow.Array {
	picks := vector.Pick(u.arena, u.offsets, rows)
	for i := range picks {
		picks[i] += index
	}
	return kernels.Take(u.arena, u.elements, picks)
}

func (q quantifierBatch) results() arrow.Array {
	valid, truth := column.CopyValidity(q.arena, q.valid, q.rows()), q.decided
	for row := range q.rows() {
		if q.unknown.Get(row) && !q.decided.Get(row) {
			valid.SetNull(row)
		}
	}
	if !q.decisive {
		truth = column.Invert(q.arena, truth, q.rows())
	}
	return boolsOf(q.arena, q.rows(), truth, valid)
}

func bindReduce(c *call) expr.Expr {
	state := c.typeOf(1)
	c.requireDeterministic(c.returning(state, 2, 2, state, c.array(0).Elem))
	result := state
	if len(c.args) == 4 {
		result = c.lambda(3, 1, state).Type()
	}
	return c.higher(result, neverFails, func(a *column.Arena, _ int, args []arrow.Array, f []expr.Closure) (arrow.Array, error) {
		lists := unnest(a, args[0])
		folded, places, err := reduce(lists, args[1], f[0])
		if err != nil {
			return nil, err
		}
		if len(f) > 1 {
			present := lists.present()
			if folded, err = f[1](present, kernels.Take(a, folded, vector.Pick(a, places, present))); err != nil {
				return nil, err
			}
			for i, row := range present {
				places[row] = int32(i)
			}
		}
		return kernels.TakeOrNull(a, folded, places), nil
	})
}

// reduce folds the first element of every list into its state, then the second, and so on. It returns the
// final states, and for each row the index of its state, or -1 if the row is NULL.
func reduce(lists unnested, start arrow.Array, merge expr.Closure) (folded arrow.Array, places []int32, err error) {
	a, open := lists.arena, lists.present()
	// With the longest lists first, the lists that end in a round are always at the end of open.
	slices.SortStableFunc(open, func(x, y int32) int { return cmp.Compare(lists.length(y), lists.length(x)) })
	places = column.Scratch[int32](a, lists.rows())
	for row := range places {
		places[row] = -1
	}
	ended := column.NewBuilder(a, start.DataType(), len(open))
	states, mark := kernels.Take(a, start, open), a.Mark()
	for index := int32(0); ; index++ {
		n := len(open)
		for n > 0 && lists.length(open[n-1]) == index {
			n--
		}
		for i, row := range open[n:] {
			places[row] = int32(ended.Len() + i)
		}
		ended.AppendRows(states, n, len(open))
		if n == 0 {
			return ended.Finish(), places, nil
		}
		open = open[:n]
		if states, err = merge(open, column.Slice(a, states, 0, n), lists.at(open, index)); err != nil {
			return nil, nil, err
		}
		// Free everything but the states after each round. Otherwise a long list would keep the memory of all its rounds.
		states.Retain()
		a.Rewind(mark)
		column.Own(a, states)
	}
}

func bindZipWith(c *call) expr.Expr {
	t := types.Array(c.lambda(2, 2, c.array(0).Elem, c.array(1).Elem).Type())
	dt := t.Arrow()
	return c.higher(t, neverFails, func(a *column.Arena, rows int, args []arrow.Array, f []expr.Closure) (arrow.Array, error) {
		shape, sides := zip(a, rows, args)
		results, err := f[0](shape.owners(), sides...)
		if err != nil {
			return nil, err
		}
		return shape.with(dt, results), nil
	})
}

func bindTransformKeys(c *call) expr.Expr {
	t := c.mapArgument(0)
	// Build an array of entries first, so that map_from_entries checks the new keys.
	entry := entryType(types.Map(c.lambda(1, 2, t.Key, t.Elem).Type(), t.Elem))
	return c.apply("map_from_entries", c.replaceInEntries(0, types.Array(entry)))
}

// replaceInEntries replaces a map's keys, if field is 0, or its values, if field is 1, with the results of the lambda.
func (c *call) replaceInEntries(field int, result *types.Type) expr.Expr {
	dt := result.Arrow().(arrow.ListLikeType)
	return c.higher(result, neverFails, func(a *column.Arena, _ int, args []arrow.Array, f []expr.Closure) (_ arrow.Array, err error) {
		maps := unnest(a, args[0])
		fields := column.Fields(maps.elements)
		if fields[field], err = maps.applyToEntries(f[0]); err != nil {
			return nil, err
		}
		return maps.with(dt, column.NewStruct(a, dt.Elem(), maps.elements.Len(), fields, nil)), nil
	})
}

func bindMapZipWith(c *call) expr.Expr {
	left, right := c.mapArgument(0), c.mapArgument(1)
	key := c.unify([]expr.Expr{expr.Null(left.Key), expr.Null(right.Key)})
	c.want(types.Map(key, left.Elem), types.Map(key, right.Elem), nil)
	t := types.Map(key, c.lambda(2, 3, key, left.Elem, right.Elem).Type())
	dt, keyLists := t.Arrow().(*arrow.MapType), types.Array(key).Arrow()
	keysOf := elementField(0).kernel(types.Array(key), false)
	return c.higher(t, neverFails, func(a *column.Arena, rows int, args []arrow.Array, f []expr.Closure) (arrow.Array, error) {
		r := &run{arena: a, dt: keyLists, rows: rows, valid: column.ValidInAll(a, args...)}
		leftKeys, _ := keysOf(a, rows, args[:1])
		rightKeys, _ := keysOf(a, rows, args[1:])
		both := interleave(a, arrow.ListOf(keyLists), rows, []arrow.Array{leftKeys, rightKeys})
		keys := unnest(a, distinctElements(r, []arrow.Array{flattened(r, []arrow.Array{both})}))
		owners := keys.owners()
		values, err := f[0](owners, keys.elements, lookUp(a, args[0], owners, keys.elements), lookUp(a, args[1], owners, keys.elements))
		if err != nil {
			return nil, err
		}
		return keys.with(dt, column.NewStruct(a, dt.Elem(), len(owners), []arrow.Array{keys.elements, values}, nil)), nil
	})
}

// lookUp returns the value for each key, from the map in the row that owners gives for it.
func lookUp(a *column.Arena, maps arrow.Array, owners []int32, keys arrow.Array) arrow.Array {
	offsets, entries := column.Elements(maps)
	fields := column.Fields(entries)
	find, found := elementFinder(fields[0], keys), column.Scratch[int32](a, len(owners))
	for i, row := range owners {
		found[i] = int32(find(i, int(offsets[row]), int(offsets[row+1])))
	}
	return kernels.TakeOrNull(a, fields[1], found)
}
