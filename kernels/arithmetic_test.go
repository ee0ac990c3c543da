package kernels

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// exactly returns l op r over the unbounded integers, or nil for a division by zero.
func exactly(op Operation, l, r int64) *big.Int {
	x, y := big.NewInt(l), big.NewInt(r)
	switch {
	case op == Plus:
		return x.Add(x, y)
	case op == Minus:
		return x.Sub(x, y)
	case op == Times:
		return x.Mul(x, y)
	case r == 0:
		return nil
	case op == Quotient:
		return x.Quo(x, y)
	case op == Modulo && r > 0:
		return x.Mod(x, y)
	}
	return x.Rem(x, y)
}

func checkCalculate[T vector.Integer](t *testing.T, dt arrow.DataType) {
	a, random := columntest.Arena(t), rand.New(rand.NewPCG(5, 6))
	var operands []T
	for shift := 0; shift < 8*column.Width(dt); shift++ {
		power := T(1) << shift
		operands = append(operands, power, power-1, -power, T(random.Int64())>>shift)
	}
	valid := column.AllValid(a, len(operands)+1)
	valid.SetNull(2)
	values, padded := column.NewFixed[T](a, dt, len(operands)+1, valid)
	copy(values[1:], operands)
	left := column.Slice(a, padded, 1, padded.Len())
	for op := Plus; op <= Modulo; op++ {
		for i, r := range operands {
			mark := a.Mark()
			scalar := column.Slice(a, left, i, i+1)
			for _, right := range []arrow.Array{scalar, Repeat(a, scalar, left.Len())} {
				result, failed := Calculate(a, op, left, right)
				for row, l := range operands {
					null, got, want := left.IsNull(row) || left.IsNull(i), column.Values[T](result)[row], exactly(op, int64(l), int64(r))
					fault := !null && (want == nil || want.Cmp(big.NewInt(int64(T(want.Int64())))) != 0)
					if result.IsNull(row) != null || slices.Contains(failed, int32(row)) != fault || !null && want != nil && got != T(want.Int64()) {
						t.Fatalf("operator %d on %d and %d of %s gives %d with the faults %v, want %v", op, l, r, dt, got, failed, want)
					}
				}
			}
			a.Rewind(mark)
		}
	}
}

func TestCalculateIntegers(t *testing.T) {
	checkCalculate[int8](t, arrow.PrimitiveTypes.Int8)
	checkCalculate[int16](t, arrow.PrimitiveTypes.Int16)
	checkCalculate[int32](t, arrow.PrimitiveTypes.Int32)
	checkCalculate[int64](t, arrow.PrimitiveTypes.Int64)
}

func TestCalculateFindsALoneOverflow(t *testing.T) {
	a := columntest.Arena(t)
	for l := math.MinInt8; l <= math.MaxInt8; l++ {
		for _, r := range []int{-128, -16, -8, -1, 2, 11, 12, 127} {
			left := columntest.Parse(t, arrow.PrimitiveTypes.Int8, fmt.Sprint([]int{l}))
			right := columntest.Parse(t, arrow.PrimitiveTypes.Int8, fmt.Sprint([]int{r}))
			for op, want := range map[Operation]int{Plus: l + r, Minus: l - r, Times: l * r, Quotient: l / r} {
				if _, failed := Calculate(a, op, left, right); (len(failed) == 1) != (want != int(int8(want))) {
					t.Fatalf("operator %d on %d and %d has the faults %v", op, l, r, failed)
				}
			}
		}
	}
}

func TestCalculateFloats(t *testing.T) {
	a := columntest.Arena(t)
	for _, dt := range []arrow.DataType{arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64} {
		left, right := columntest.Parse(t, dt, "[1, null, -5.5]"), columntest.Parse(t, dt, "[0, 0, 2]")
		for op, want := range map[Operation]string{
			Plus: "[-3.5]", Minus: "[-7.5]", Times: "[-11]", Quotient: "[-2.75]", Remainder: "[-1.5]", Modulo: "[0.5]",
		} {
			result, failed := Calculate(a, op, left, right)
			if got := columntest.JSON(t, column.Slice(a, result, 2, 3)); got != want || slices.Equal(failed, []int32{0}) != (op >= Quotient) {
				t.Errorf("operator %d on %s gives %s with the faults %v, want %s", op, dt, got, failed, want)
			}
		}
	}
}

func BenchmarkCalculate(b *testing.B) {
	const rows = 8192
	values, left := column.NewFixed[int64](column.Heap(), arrow.PrimitiveTypes.Int64, rows, nil)
	for i := range values {
		values[i] = 1 + rand.Int64N(1<<30)
	}
	for op, name := range []string{"plus", "minus", "times", "quotient", "remainder", "modulo"} {
		for _, right := range []arrow.Array{columntest.Parse(b, left.DataType(), "[123]"), left} {
			b.Run(fmt.Sprintf("%s/right=%d", name, right.Len()), func(b *testing.B) {
				a := NewArena(new(column.Pool))
				for b.Loop() {
					Calculate(a, Operation(op), left, right)
					a.Reset()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
			})
		}
	}
}

func TestRemaindersOfSmallValuesAreExact(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	for round := range 5000 {
		divisor := max(2, int64(1)<<r.IntN(33)+r.Int64N(3)-1)
		if round%2 == 0 {
			divisor = 2 + r.Int64N(divisor)
		}
		top := math.MaxInt32 / divisor * divisor
		values := []int64{0, divisor - 1, math.MaxInt32, top, max(top-1, 0), r.Int64N(1 << 31), r.Int64N(1 << 31), r.Int64N(1 << 31), -5}
		if round%5 == 0 {
			values[r.IntN(8)] = []int64{-7, 1 << 31, 1<<32 + 1, math.MinInt64}[r.IntN(4)]
		}
		divisor *= int64(1 - 2*r.IntN(2))
		got := make([]int64, len(values))
		divideByConstant(Remainder, got, values, divisor)
		for i, v := range values {
			if got[i] != v%divisor {
				t.Fatalf("%d %% %d gives %d", v, divisor, got[i])
			}
		}
	}
}
