package columntest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// ForEachType runs a seeded check many times for every type, over lengths around the vector widths.
func ForEachType(t *testing.T, check func(t *testing.T, a *column.Arena, r *rand.Rand, typ *types.Type, n int)) {
	for _, typ := range Types {
		t.Run(typ.String(), func(t *testing.T) {
			a, r := Arena(t), rand.New(rand.NewPCG(1, 2))
			for range 6 {
				for _, n := range []int{0, 1, 2, 7, 63, 64, 65, 200} {
					check(t, a, r, typ, n)
					a.Reset()
				}
			}
		})
	}
}

// RowText encodes a row so that two encodings are equal exactly when the values have the same bits.
func RowText(arr arrow.Array, row int) string {
	return string(column.NewRowEncoder(arr).Append(nil, row))
}

// NaiveOrder is Spark's order of values, written against arrow-go's own accessors.
func NaiveOrder(l arrow.Array, i int, r arrow.Array, j int) int {
	isNull := func(arr arrow.Array, row int) bool { return arr.DataType().ID() == arrow.NULL || arr.IsNull(row) }
	if isNull(l, i) || isNull(r, j) {
		return int(vector.Bit(isNull(r, j))) - int(vector.Bit(isNull(l, i)))
	}
	floats := func(x, y float64) int {
		if math.IsNaN(x) || math.IsNaN(y) {
			return -cmp.Compare(x, y)
		}
		return cmp.Compare(x, y)
	}
	switch l := l.(type) {
	case *array.Boolean:
		return int(vector.Bit(l.Value(i))) - int(vector.Bit(r.(*array.Boolean).Value(j)))
	case *array.Int8:
		return cmp.Compare(l.Value(i), r.(*array.Int8).Value(j))
	case *array.Int16:
		return cmp.Compare(l.Value(i), r.(*array.Int16).Value(j))
	case *array.Int32:
		return cmp.Compare(l.Value(i), r.(*array.Int32).Value(j))
	case *array.Date32:
		return cmp.Compare(l.Value(i), r.(*array.Date32).Value(j))
	case *array.Int64:
		return cmp.Compare(l.Value(i), r.(*array.Int64).Value(j))
	case *array.Timestamp:
		return cmp.Compare(l.Value(i), r.(*array.Timestamp).Value(j))
	case *array.Float32:
		return floats(float64(l.Value(i)), float64(r.(*array.Float32).Value(j)))
	case *array.Float64:
		return floats(l.Value(i), r.(*array.Float64).Value(j))
	case *array.Decimal128:
		return l.Value(i).BigInt().Cmp(r.(*array.Decimal128).Value(j).BigInt())
	case *array.String:
		return cmp.Compare(l.Value(i), r.(*array.String).Value(j))
	case *array.Binary:
		return cmp.Compare(l.ValueString(i), r.(*array.Binary).ValueString(j))
	case *array.List:
		r := r.(*array.List)
		lFrom, lTo := l.ValueOffsets(i)
		rFrom, rTo := r.ValueOffsets(j)
		for k := range min(lTo-lFrom, rTo-rFrom) {
			if o := NaiveOrder(l.ListValues(), int(lFrom+k), r.ListValues(), int(rFrom+k)); o != 0 {
				return o
			}
		}
		return cmp.Compare(lTo-lFrom, rTo-rFrom)
	}
	for f := range l.(*array.Struct).NumField() {
		if o := NaiveOrder(l.(*array.Struct).Field(f), i, r.(*array.Struct).Field(f), j); o != 0 {
			return o
		}
	}
	return 0
}
