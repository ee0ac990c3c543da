package kernels

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

func TestTakeGivesTheNamedRows(t *testing.T) {
	columntest.ForEachType(t, func(t *testing.T, a *Arena, r *rand.Rand, typ *types.Type, n int) {
		arr := columntest.Random(a, r, typ, n, 50)
		if typ == types.String && r.IntN(2) == 0 {
			arr = columntest.Encoded(a, arr)
		}
		rows := make([]int32, r.IntN(150))
		for i := range rows {
			rows[i] = r.Int32N(int32(n)+1) - 1
		}
		taken := TakeOrNull(a, arr, rows)
		joined := Concat(a, typ.Arrow(), arr, Decode(a, taken))
		for i, row := range rows {
			want := "\x00"
			if row >= 0 {
				want = columntest.RowText(arr, int(row))
			}
			if columntest.RowText(taken, i) != want || columntest.RowText(joined, n+i) != want {
				t.Fatalf("row %d of %v is %q, and %q after Concat; want %q",
					row, arr, columntest.RowText(taken, i), columntest.RowText(joined, n+i), want)
			}
		}
	})
}

func TestCompareAndSelectMatchARowLoop(t *testing.T) {
	truth := map[Comparison][3]bool{
		Less: {true, false, false}, LessOrEqual: {true, true, false}, Equal: {false, true, false},
		NotEqual: {true, false, true}, GreaterOrEqual: {false, true, true}, Greater: {false, false, true},
	}
	columntest.ForEachType(t, func(t *testing.T, a *Arena, r *rand.Rand, typ *types.Type, n int) {
		left := columntest.Random(a, r, typ, n, 12)
		for _, right := range []arrow.Array{columntest.Random(a, r, typ, n, 12), columntest.Random(a, r, typ, 1, 12)} {
			for op, holds := range truth {
				got := Compare(a, op, left, right)
				var want []int32
				for i := range n {
					j := min(i, right.Len()-1)
					order, null := columntest.NaiveOrder(left, i, right, j), column.Valid(left).Null(i) || column.Valid(right).Null(j)
					if got.IsNull(i) != null || vector.Comparator(left, right)(i, j) != order {
						t.Fatalf("row %d of %v against %v: NULL is %t, order %d", i, left, right, got.IsNull(i), vector.Comparator(left, right)(i, j))
					}
					if !null && holds[order+1] {
						want = append(want, int32(i))
					}
				}
				if rows := Select(a, got); !slices.Equal(rows, want) {
					t.Fatalf("%v op %d %v selects %v, want %v", left, op, right, rows, want)
				}
			}
		}
	})
}

// The vector loops are compared with their Go twins; under -tags purego both sides are the twin.
func TestVectorLoopsEqualTheirTwins(t *testing.T) {
	a, r := columntest.Arena(t), rand.New(rand.NewPCG(3, 4))
	for round := range 300 {
		n := r.IntN(20000) >> r.IntN(10)
		left := column.Values[int64](columntest.Random(a, r, types.Long, n, 9))
		right := column.Values[int64](columntest.Random(a, r, types.Long, n, 9))
		op := Comparison(1 + round%6)
		checkTwin(t, op, left, right, compareInt64)
		checkTwin(t, op, column.Cast[int32](left), column.Cast[int32](right), compareInt32)

		fast, slow := slices.Clone(column.Cast[uint64](left)), slices.Clone(column.Cast[uint64](left))
		mixDigests(fast, column.Cast[uint64](right))
		mixScalar(slow, column.Cast[uint64](right))
		if !slices.Equal(fast, slow) {
			t.Fatalf("the hashes of %d rows differ", n)
		}

		for i := range fast {
			fast[i] &= slow[i/2] | -vector.Bit(round%2 == 0)
		}
		bitmap := column.Cast[byte](fast)
		want := make([]int32, column.Bitmap(bitmap).Count(64*n))
		selectSparse(want, bitmap)
		if !slices.Equal(SelectBits(a, bitmap, 64*n), want) {
			t.Fatalf("the selections of %d words differ", n)
		}
		a.Reset()
	}
}

func checkTwin[T int32 | int64](t *testing.T, op Comparison, left, right []T, compare func([]uint64, Comparison, []T, []T)) {
	for _, right := range [][]T{right, right[:min(1, len(right))]} {
		fast, slow := make([]uint64, (len(left)+63)/64), make([]uint64, (len(left)+63)/64)
		compare(fast, op, left, right)
		compareNumbers(slow, op, left, right)
		if !slices.Equal(fast, slow) {
			t.Fatalf("comparison %d of %d rows with %d differs", op, len(left), len(right))
		}
	}
}

func TestLongRunsOfStringsAreTakenAndCompared(t *testing.T) {
	a, r := columntest.Arena(t), rand.New(rand.NewPCG(5, 6))
	for _, size := range []int{1, 3, 32, 33, 100} {
		texts, b := make([]string, size), column.NewBuilder(a, arrow.BinaryTypes.String, size)
		for i := range texts {
			texts[i] = strings.Repeat("a", r.IntN(60)>>r.IntN(3)) + []string{"", "b", "\x00"}[r.IntN(3)]
			b.AppendBytes([]byte(texts[i]))
		}
		distinct, rows := b.Finish(), make([]int32, 300)
		for i := range rows {
			rows[i] = r.Int32N(int32(size))
		}
		taken := Take(a, distinct, rows)
		for i, text := range texts {
			for _, op := range []Comparison{Equal, NotEqual} {
				constant := column.Slice(a, distinct, i, i+1)
				byRow, byCode := column.Bools(Compare(a, op, taken, constant)), column.Bools(Take(a, Compare(a, op, distinct, constant), rows))
				for row, code := range rows {
					if want := (texts[code] == text) == (op == Equal); byRow.Get(row) != want || byCode.Get(row) != want {
						t.Fatalf("%q op %d %q is %t, and by its code %t", texts[code], op, text, byRow.Get(row), byCode.Get(row))
					}
				}
			}
		}
	}
}

func TestHashIgnoresHowAValueIsHeld(t *testing.T) {
	a := columntest.Arena(t)
	hash := func(arr arrow.Array) []uint64 { return new(Hasher).Hash(a, []arrow.Array{arr}, arr.Len()) }
	parse := func(typ *types.Type, list string) arrow.Array { return columntest.Parse(t, typ.Arrow(), list) }
	words := parse(types.String, `["a", null, "", "a longer string than sixteen bytes"]`)
	for _, alike := range [][]arrow.Array{
		{
			parse(types.Byte, `[-1, 7, null]`), parse(types.Int, `[-1, 7, null]`),
			parse(types.Long, `[-1, 7, null]`), parse(types.Decimal(30, 0), `[-1, 7, null]`),
		},
		{parse(types.Float, `[0, 1.5, "NaN"]`), parse(types.Double, `[-0.0, 1.5, "NaN"]`)},
		{words, columntest.Encoded(a, words)},
	} {
		for _, arr := range alike[1:] {
			if !slices.Equal(hash(arr), hash(alike[0])) {
				t.Errorf("%v and %v hash differently", arr, alike[0])
			}
		}
	}
	// Checkpoints place keys by these values, so a change here needs a new HashName.
	want := []uint64{0x9377d95acce53de8, 0x51c2d9400da137da, 0x83efdd214d960ae0}
	if got := append(hash(parse(types.Long, `[42]`)), hash(words)[:2]...); !slices.Equal(got, want) {
		t.Errorf("the hash has changed: %#x, want %#x", got, want)
	}
}
