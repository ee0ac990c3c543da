package dense

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

const testGroups = 5

// accumulate folds rows in random pieces, some of them by way of another
// accumulator's state, into ids that were used and reset before.
func accumulate(t *testing.T, a *kernels.Arena, r *rand.Rand, create func() Accumulator, ids []int32, args ...arrow.Array) arrow.Array {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	all, total := vector.Sequence(a, 0, testGroups), create()
	total.Grow(testGroups)
	must(total.Update(a, ids, args))
	total.Reset(all)
	for from := 0; from < len(ids); {
		to := from + 1 + r.IntN(len(ids)-from)
		piece := make([]arrow.Array, len(args))
		for i, arg := range args {
			piece[i] = column.Slice(a, arg, from, to)
		}
		if r.IntN(2) == 0 {
			partial := create()
			partial.Grow(testGroups)
			must(partial.Update(a, ids[from:to], piece))
			must(total.Merge(a, all, partial.State(a, all)))
		} else {
			must(total.Update(a, ids[from:to], piece))
		}
		from = to
	}
	result, err := total.Result(a, all)
	must(err)
	return result
}

// groupRows draws a group for each row, and returns each group's rows in which arr is not NULL.
func groupRows(r *rand.Rand, arr arrow.Array) (ids []int32, rows [testGroups][]int32) {
	for row := range arr.Len() {
		id := r.Int32N(testGroups)
		ids = append(ids, id)
		if !column.Valid(arr).Null(row) {
			rows[id] = append(rows[id], int32(row))
		}
	}
	return ids, rows
}

func TestChoosingAccumulatorsMatchARowLoop(t *testing.T) {
	columntest.ForEachType(t, func(t *testing.T, a *kernels.Arena, r *rand.Rand, typ *types.Type, n int) {
		arr, dt := columntest.Random(a, r, typ, n, 12), typ.Arrow()
		labels := columntest.Random(a, r, types.String, n, 200)
		ids, rows := groupRows(r, arr)
		order := func(i, j int32) int { return columntest.NaiveOrder(arr, int(i), arr, int(j)) }
		latestFirst := func(rows []int32) []int32 {
			rows = slices.Clone(rows)
			slices.Reverse(rows)
			return rows
		}
		for _, c := range []struct {
			name   string
			create func() Accumulator
			args   []arrow.Array
			winner func(rows []int32) int32
		}{
			{"min", func() Accumulator { return NewExtreme(dt, kernels.Less) }, []arrow.Array{arr}, func(rows []int32) int32 {
				return slices.MinFunc(rows, order)
			}},
			{"max", func() Accumulator { return NewExtreme(dt, kernels.Greater) }, []arrow.Array{arr}, func(rows []int32) int32 {
				return slices.MaxFunc(rows, order)
			}},
			{"max_by", func() Accumulator { return NewExtremeBy(labels.DataType(), dt, kernels.Greater) }, []arrow.Array{labels, arr},
				func(rows []int32) int32 { return slices.MaxFunc(latestFirst(rows), order) }},
			{"first", func() Accumulator { return NewFirst(labels.DataType(), dt) }, []arrow.Array{labels, arr}, func(rows []int32) int32 {
				return rows[0]
			}},
			{"last", func() Accumulator { return NewLast(dt, dt) }, []arrow.Array{arr, arr}, func(rows []int32) int32 { return rows[len(rows)-1] }},
		} {
			got := accumulate(t, a, r, c.create, ids, c.args...)
			for id, rows := range rows {
				want := "\x00"
				if len(rows) > 0 {
					want = columntest.Key(c.args[0], int(c.winner(rows)))
				}
				if columntest.Key(got, id) != want {
					t.Fatalf("%s of rows %v of %v is %s", c.name, rows, arr, got.ValueStr(id))
				}
			}
		}
	})
}

func TestCollectingAccumulatorsMatchARowLoop(t *testing.T) {
	columntest.ForEachType(t, func(t *testing.T, a *kernels.Arena, r *rand.Rand, typ *types.Type, n int) {
		arr, list, dts := columntest.Random(a, r, typ, n, 12), arrow.ListOf(typ.Arrow()), []arrow.DataType{typ.Arrow()}
		ids, rows := groupRows(r, arr)
		counts := column.Values[int64](accumulate(t, a, r, NewCount, ids, arr))
		distinct := column.Values[int64](accumulate(t, a, r, func() Accumulator { return NewDistinct(NewCount(), dts) }, ids, arr))
		offsets, elements := column.Elements(accumulate(t, a, r, func() Accumulator { return NewCollect(list) }, ids, arr))
		for id, rows := range rows {
			seen := map[string]bool{}
			for i, row := range rows {
				seen[columntest.Key(arr, int(row))] = true
				if columntest.RowText(elements, int(offsets[id])+i) != columntest.RowText(arr, int(row)) {
					t.Fatalf("element %d of group %d is not row %d of %v", i, id, row, arr)
				}
			}
			if int(counts[id]) != len(rows) || int(offsets[id+1]-offsets[id]) != len(rows) || int(distinct[id]) != len(seen) {
				t.Fatalf("group %d counts %d rows and %d values, want %d and %d", id, counts[id], distinct[id], len(rows), len(seen))
			}
		}
	})
}

func TestSumAndVarianceMatchARowLoop(t *testing.T) {
	a, r := columntest.Arena(t), rand.New(rand.NewPCG(7, 8))
	for n := range 100 {
		integers := columntest.Random(a, r, types.Long, n, 1000)
		values, doubles := column.NewFixed[float64](a, arrow.PrimitiveTypes.Float64, n, column.Valid(integers))
		for row := range values {
			values[row] = 1e9 + r.Float64() // a mean that would swamp a sum of squares
		}
		ids, rows := groupRows(r, integers)
		sums := accumulate(t, a, r, func() Accumulator { return NewSum(integers.DataType(), false) }, ids, integers)
		spreads := accumulate(t, a, r, func() Accumulator { return NewVariance(VarianceOptions{}) }, ids, doubles)
		for id, rows := range rows {
			var total int64
			var mean, squares float64
			for _, row := range rows {
				total, mean = total+column.Values[int64](integers)[row], mean+(values[row]-1e9)/float64(len(rows))
			}
			for _, row := range rows {
				squares += (values[row] - 1e9 - mean) * (values[row] - 1e9 - mean) / float64(len(rows)-1)
			}
			if sums.IsNull(id) != (len(rows) == 0) || len(rows) > 0 && column.Values[int64](sums)[id] != total {
				t.Fatalf("the sum is %s, want %d", sums.ValueStr(id), total)
			}
			if spreads.IsNull(id) != (len(rows) < 2) || len(rows) > 1 && math.Abs(column.Values[float64](spreads)[id]-squares) > 1e-6 {
				t.Fatalf("the variance is %s, want %g", spreads.ValueStr(id), squares)
			}
		}
		a.Reset()
	}
}

func TestSumsThatOverflow(t *testing.T) {
	const most = `"99999999999999999999999999999999999999"`
	for _, c := range []struct {
		typ           *types.Type
		values        string
		checked, want string // the result, or nothing for an error
	}{
		{types.Long, `[9223372036854775807, 1]`, "", "-9223372036854775808"},
		{types.Decimal(38, 0), `[` + most + `, 1]`, "", "(null)"},
		{types.Decimal(38, 0), `[` + most + `,` + most + `,` + most + `,` + most + `]`, "", "(null)"},
		{types.Decimal(3, 0), `[999, 999, -999]`, "999", "999"},
	} {
		for checked, want := range map[bool]string{true: c.checked, false: c.want} {
			a, arr, sum := columntest.Arena(t), columntest.Parse(t, c.typ.Arrow(), c.values), NewSum(c.typ.Arrow(), checked)
			sum.Grow(1)
			got := ""
			if sum.Update(a, make([]int32, arr.Len()), []arrow.Array{arr}) == nil {
				if result, err := sum.Result(a, []int32{0}); err == nil {
					got = result.ValueStr(0)
				}
			}
			if got != want {
				t.Errorf("the sum of %s (checked: %t) is %q, want %q", c.values, checked, got, want)
			}
		}
	}
}
