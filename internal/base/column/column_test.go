package column_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// wantSame compares two arrays through arrow-go's own accessors.
func wantSame(t *testing.T, got, want arrow.Array) {
	t.Helper()
	if got.Len() != want.Len() {
		t.Fatalf("got %d rows, want %d", got.Len(), want.Len())
	}
	for row := range want.Len() {
		if columntest.NaiveOrder(got, row, want, row) != 0 {
			t.Fatalf("row %d is %s, want %s", row, got.ValueStr(row), want.ValueStr(row))
		}
	}
}

func TestABuilderCopiesAndTruncatesRows(t *testing.T) {
	columntest.ForEachType(t, func(t *testing.T, a *column.Arena, r *rand.Rand, typ *types.Type, n int) {
		arr, split := columntest.Random(a, r, typ, n, 30), r.IntN(n+1)
		b := column.NewBuilder(a, typ.Arrow(), 0)
		b.AppendRows(arr, 0, n)
		b.AppendNull()
		b.Truncate(split)
		b.AppendRows(arr, split, n)
		wantSame(t, b.Finish(), arr)
	})
}

func TestEncodedAndFlattenedRowsComeBack(t *testing.T) {
	columntest.ForEachType(t, func(t *testing.T, a *column.Arena, r *rand.Rand, typ *types.Type, n int) {
		arr := columntest.Random(a, r, typ, n, 30)
		wantSame(t, column.Unflatten(a, column.Flatten(a, arr), typ.Arrow()), arr)

		var encoded []byte
		encoder, b := column.NewRowEncoder(arr), column.NewBuilder(a, typ.Arrow(), n)
		for row := range n {
			encoded = encoder.Append(encoded, row)
		}
		for len(encoded) > 0 {
			encoded = b.AppendEncoded(encoded)
		}
		wantSame(t, b.Finish(), arr)
	})
}

func TestOnlyKeysMergeZerosAndNaNs(t *testing.T) {
	values, arr := column.NewFixed[float64](columntest.Arena(t), arrow.PrimitiveTypes.Float64, 4, nil)
	copy(values, []float64{0, math.Copysign(0, -1), math.NaN(), math.Copysign(math.NaN(), -1)})
	for _, row := range []int{0, 2} {
		if columntest.Key(arr, row) != columntest.Key(arr, row+1) {
			t.Errorf("rows %d and %d differ as keys", row, row+1)
		}
		if columntest.RowText(arr, row) == columntest.RowText(arr, row+1) {
			t.Errorf("rows %d and %d lose their difference as values", row, row+1)
		}
	}
}

func TestMaskAddsNullsToASlice(t *testing.T) {
	a := columntest.Arena(t)
	sliced := column.Slice(a, columntest.Parse(t, arrow.PrimitiveTypes.Int32, "[0, 1, 2, 3, null, 5, 6]"), 3, 7)
	valid := column.AllValid(a, 4)
	valid.SetNull(2)
	if got := columntest.JSON(t, column.Mask(a, sliced, valid)); got != "[3,null,null,6]" {
		t.Errorf("got %s", got)
	}
}

func TestRewindFreesOnlyWhatFollowsTheMark(t *testing.T) {
	mem := columntest.Allocator(t)
	a := column.NewArena(mem)
	defer a.Reset()
	column.Scratch[int64](a, 100)
	mark, before := a.Mark(), columntest.Held(mem)
	column.NewNulls(a, arrow.BinaryTypes.String, 100)
	a.Rewind(mark)
	if after := columntest.Held(mem); after != before || after == 0 {
		t.Errorf("%d bytes are held, want %d", after, before)
	}
}

func TestGrowKeepsValuesAndZeroesTheRest(t *testing.T) {
	for _, n := range []int{3, 1 << 20} { // within the capacity, and in several chunks beyond it
		grown := column.Grow([]byte{7, 8, 9}[:1], n)
		if len(grown) != n || grown[0] != 7 || !bytes.Equal(grown[1:], make([]byte, n-1)) {
			t.Errorf("growing to %d gives %d values that start with %v", n, len(grown), grown[:3])
		}
	}
}

func TestADictCacheComputesOnceItPaysOff(t *testing.T) {
	a := columntest.Arena(t)
	twoRowsOfThreeValues := func() column.Dict {
		encoded := columntest.Encoded(a, columntest.Parse(t, arrow.BinaryTypes.String, `["a", "b", "c"]`))
		dict, _ := column.DictOf(column.Slice(a, encoded, 0, 2))
		return dict
	}
	first, second := twoRowsOfThreeValues(), twoRowsOfThreeValues()
	var cache column.DictCache[int]
	var got []int
	calls := 0
	for _, dict := range []column.Dict{first, first, first, second, second} {
		value, _ := cache.Get(dict, func() int {
			calls++
			return calls
		})
		got = append(got, value)
	}
	if want := []int{0, 1, 1, 0, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAPoolKeepsTheContentOfABufferThatGrows(t *testing.T) {
	var pool column.Pool
	buffer := pool.Allocate(3)
	copy(buffer, "abc")
	grown := pool.Reallocate(1000, buffer)
	if len(grown) != 1000 || string(grown[:3]) != "abc" {
		t.Errorf("got %d bytes that start with %q", len(grown), grown[:3])
	}
}

func TestAColumnOverTwoGiBIsAnError(t *testing.T) {
	if math.MaxInt == math.MaxInt32 {
		t.Skip("an int cannot hold such a size")
	}
	checkSize := func(size int) (err error) {
		defer fault.Recover(&err)
		column.CheckOffset(size)
		return nil
	}
	limit := math.MaxInt32
	check.OK(t, checkSize(limit))
	check.Error(t, checkSize(limit+1), "more than 2 GiB")
}
