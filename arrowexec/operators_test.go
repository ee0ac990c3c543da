package arrowexec

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/kernels"
)

var long = arrow.PrimitiveTypes.Int64

// longs makes a batch from a JSON list for each column.
func longs(t *testing.T, lists ...string) (b Batch) {
	for _, list := range lists {
		b.Columns = append(b.Columns, columntest.Parse(t, long, list))
	}
	b.Rows = b.Columns[0].Len()
	return b
}

// run gives an operator one micro-batch, and returns each row of its output as its values, separated by spaces.
func run(t *testing.T, op Operator, watermark int64, batches ...Batch) (rows []string) {
	collect := func(b Batch) error {
		for row := range b.Rows {
			var values []string
			for _, col := range b.Columns {
				values = append(values, col.ValueStr(row))
			}
			rows = append(rows, strings.Join(values, " "))
		}
		return nil
	}
	for _, b := range batches {
		check.OK(t, op.Push(b, collect))
	}
	if blocking, ok := op.(Blocking); ok {
		check.OK(t, blocking.EndBatch(Watermark{Late: NoTime, Current: watermark}, collect))
	}
	return rows
}

func expectRows(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGroupSortAgreesWithSortingEachGroup(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	env := Env{Allocator: columntest.Allocator(t), BatchRows: 4}
	options := GroupSortOptions{Keys: []arrow.DataType{long}, Order: []SortKey{{Column: 1}}}
	all := NewGroupSort(env, options)
	options.FirstOnly = true
	firstOnly := NewGroupSort(env, options)
	for _, size := range []int{300, 0, 1, 40} { // The operators are used for one micro-batch after another.
		var batches []Batch
		var want []string
		for range size {
			key, value := r.IntN(9), 100+r.IntN(900)
			batches = append(batches, longs(t, fmt.Sprint([]int{key}), fmt.Sprint([]int{value})))
			want = append(want, fmt.Sprint(key, " ", value))
		}
		slices.Sort(want)
		byKey := func(rows []string) []string {
			slices.SortStableFunc(rows, func(a, b string) int { return int(a[0]) - int(b[0]) })
			return rows
		}
		expectRows(t, byKey(run(t, all, NoTime, batches...)), want...)
		want = slices.CompactFunc(want, func(a, b string) bool { return a[0] == b[0] })
		expectRows(t, byKey(run(t, firstOnly, NoTime, batches...)), want...)
	}
}

func TestSortKeepsTiesInOrderAndOnlyTheTop(t *testing.T) {
	env, in := Env{BatchRows: 1}, longs(t, `[1, null, 2, 1, 2, 0, 0, 0, 0, 0]`, `[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]`)
	descending := []SortKey{{Descending: true}}
	expectRows(t, run(t, NewSort(env, descending, 3), NoTime, in), "2 2", "2 4", "1 0")
	expectRows(t, run(t, NewSort(env, []SortKey{{NullsFirst: true}}, 2), NoTime, in), "(null) 1", "0 5")
}

func TestDeduplicateForgetsAKeyOnceItsLifetimeIsOver(t *testing.T) {
	op := NewDeduplicate(Env{}, DeduplicateOptions{Keys: []arrow.DataType{long}, Expires: true, Time: 1, Lifetime: 10, Keep: []int{0, 1}})
	expectRows(t, run(t, op, 109, longs(t, `[1, 2, 1]`, `[100, 105, 101]`)), "1 100", "2 105")
	expectRows(t, run(t, op, 110, longs(t, `[1]`, `[120]`)))
	expectRows(t, run(t, op, 110, longs(t, `[1, 2]`, `[130, 130]`)), "1 130")
}

func TestPartialStatesMergeToTheSameResult(t *testing.T) {
	options := AggregateOptions{Keys: []arrow.DataType{long}, Measures: []Measure{Count(), Sum(1, long), Max(1, long)}}
	partial := NewPreAggregate(Env{}, options)
	options.Partial = true
	final := NewAggregate(Env{}, options)
	intoFinal := func(b Batch) error { return final.Push(b, nil) }
	for _, in := range []Batch{longs(t, `[1, 2, 1]`, `[5, null, 7]`), longs(t, `[2, 1]`, `[3, 1]`)} {
		check.OK(t, partial.Push(in, intoFinal))
		check.OK(t, partial.EndBatch(Watermark{}, intoFinal))
	}
	expectRows(t, run(t, final, NoTime), "1 3 13 7", "2 2 3 3")
}

func TestGenerate(t *testing.T) {
	lists := columntest.Parse(t, arrow.ListOf(long), `[[7, 8], [], null, [9]]`)
	in := longs(t, `[0, 1, 2, 3]`).With(lists)
	options := GenerateOptions{Collection: Column(1), Indexed: true, Keep: []int{0}}
	expectRows(t, run(t, NewGenerate(Env{}, options), NoTime, in), "0 0 7", "0 1 8", "3 0 9")
	options.Outer = true
	expectRows(t, run(t, NewGenerate(Env{}, options), NoTime, in), "0 0 7", "0 1 8", "1 (null) (null)", "2 (null) (null)", "3 0 9")
}

func TestABranchIsEvaluatedOnlyForTheRowsThatReachIt(t *testing.T) {
	failsOnNull := Call(Function{Kernel: func(_ *kernels.Arena, _ int, args []arrow.Array) (arrow.Array, error) {
		if args[0].NullN() > 0 {
			return nil, errors.New("a row reached the wrong branch")
		}
		return args[0], nil
	}}, Column(1))
	in := longs(t, `[1, null, 3]`, `[null, 20, null]`).With(columntest.Parse(t, arrow.FixedWidthTypes.Boolean, `[false, true, null]`))
	exprs := []Expr{Coalesce(Column(0), failsOnNull), Case([]Expr{Column(2)}, []Expr{failsOnNull}, Column(0))}
	expectRows(t, run(t, NewProject(Env{}, exprs), NoTime, in), "1 1", "20 20", "3 3")
}

func TestAndAndOrAreThreeValued(t *testing.T) {
	in := Batch{Rows: 4, Columns: []arrow.Array{
		columntest.Parse(t, arrow.FixedWidthTypes.Boolean, `[true, false, null, null]`),
		columntest.Parse(t, arrow.FixedWidthTypes.Boolean, `[null, null, true, false]`),
	}}
	op := NewProject(Env{}, []Expr{And(Column(0), Column(1)), Or(Column(0), Column(1))})
	expectRows(t, run(t, op, NoTime, in), "(null) true", "false (null)", "(null) true", "false (null)")
}
