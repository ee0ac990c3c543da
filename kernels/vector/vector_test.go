package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestGatherGivesTheNamedRows(t *testing.T) {
	t.Run("4 bytes", checkGather[int32])
	t.Run("8 bytes", checkGather[int64])
	t.Run("2 bytes", checkGather[int16])
}

func checkGather[T Integer](t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, 100, CachedBytes} {
		from := make([]T, size)
		for i := range from {
			from[i] = T(r.Int64())
		}
		for n := range 130 {
			rows, got, want := make([]int32, n), make([]T, n+1), make([]T, n+1)
			for i := range rows {
				rows[i] = r.Int32N(int32(size))
				want[i] = from[rows[i]]
			}
			Gather(got, from, rows)
			if !slices.Equal(got, want) {
				t.Fatalf("%d rows of %d values are %v, want %v", n, size, got, want)
			}
		}
		for _, outside := range []int32{-1, int32(size)} {
			rows := make([]int32, 200)
			rows[70] = outside
			func() {
				defer func() { _ = recover() }()
				Gather(make([]T, len(rows)), from, rows)
				t.Errorf("row %d of %d values was read", outside, size)
			}()
		}
	}
}

func TestSummariesMatchARowLoop(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for n := 1; n < 70; n++ {
		values, sum := make([]int64, n), int64(0)
		for i := range values {
			values[i] = []int64{int64(r.Uint64()), r.Int64N(9) - 4, math.MinInt64, math.MaxInt64}[r.IntN(1+n%4)]
			sum += values[i]
		}
		if got, want := Summarize(values), (Summary{slices.Min(values), slices.Max(values), sum}); got != want {
			t.Errorf("%v gives %v, want %v", values, got, want)
		}
	}
}

func TestAllBelowSeesEveryValue(t *testing.T) {
	for n := range 20 {
		for at := range n {
			for value, want := range map[int32]bool{4: true, 5: false, -1: false, math.MinInt32: false} {
				values := make([]int32, n)
				values[at] = value
				if AllBelow(values, 5) != want {
					t.Errorf("got %t for %v", !want, values)
				}
			}
		}
	}
	if !AllBelow(nil, 0) || AllBelow([]int32{0}, 0) {
		t.Error("only no values are all below zero")
	}
}
