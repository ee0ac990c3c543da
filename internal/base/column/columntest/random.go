package columntest

import (
	"math"
	"math/rand/v2"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Types holds one of each layout and width, and the ways in which they nest.
var Types = []*types.Type{
	types.Null, types.Boolean, types.Byte, types.Short, types.Int, types.Long, types.Float, types.Double,
	types.Decimal(38, 2), types.String, types.Binary, types.Date, types.Timestamp,
	types.Array(types.Double), types.Array(types.Array(types.String)),
	types.Struct(types.Field{Name: "a", Type: types.Boolean}, types.Field{Name: "b", Type: types.Array(types.Int)}),
}

// Random returns n rows of a type, drawn from about the given number of distinct values, edge cases included. The array has
// no, some or only NULLs, may be a slice of a longer array, and has garbage under some NULLs.
func Random(a *column.Arena, r *rand.Rand, t *types.Type, n, distinct int) arrow.Array {
	skipped, nullOdds := r.IntN(3)*r.IntN(12), []float64{0, 0, 0, 0.2, 0.2, 1}[r.IntN(6)]
	b, valid := column.NewBuilder(a, t.Arrow(), 0), column.AllValid(a, skipped+n)
	for row := range skipped + n {
		appendRandom(b, r, t, distinct)
		if r.Float64() < nullOdds {
			valid.SetNull(row)
		}
	}
	return column.Slice(a, column.Mask(a, b.Finish(), valid), skipped, skipped+n)
}

// Encoded returns the rows of a string or binary array as a dictionary whose values repeat.
func Encoded(a *column.Arena, arr arrow.Array) arrow.Array {
	b, values := column.NewBuilder(a, arr.DataType(), 0), column.StringsOf(arr)
	for row := range arr.Len() {
		b.AppendBytes(values.Bytes(arr.Len() - 1 - row))
	}
	codes, encoded := column.NewDict(a, b.Finish().Data(), arr.Len(), column.Valid(arr))
	for row := range codes {
		codes[row] = int32(arr.Len() - 1 - row)
	}
	return encoded
}

// Key encodes a row so that two encodings are equal exactly when SQL groups the values together.
func Key(arr arrow.Array, row int) string { return string(column.NewKeyEncoder(arr).Append(nil, row)) }

func appendRandom(b *column.Builder, r *rand.Rand, t *types.Type, distinct int) {
	pick := r.IntN(distinct)
	integer, float := int64(pick-distinct/2), float64(pick-distinct/2)/4
	if edges := []float64{math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)}; pick < len(edges) {
		integer, float = []int64{math.MinInt64, math.MaxInt64, math.MinInt32, math.MaxInt32, 0}[pick], edges[pick]
	}
	switch t.Kind {
	case types.KindNull:
		b.AppendNull()
	case types.KindBoolean:
		b.AppendBool(pick%2 == 0)
	case types.KindByte:
		column.Append(b, int8(integer))
	case types.KindShort:
		column.Append(b, int16(integer))
	case types.KindInt, types.KindDate:
		column.Append(b, int32(integer))
	case types.KindFloat:
		column.Append(b, float32(float))
	case types.KindDouble:
		column.Append(b, float)
	case types.KindDecimal:
		column.Append(b, decimal128.FromI64(integer).Mul(decimal128.FromI64(int64(pick%3+1))))
	case types.KindString, types.KindBinary:
		b.AppendString(strings.Repeat(string(rune('a'+pick/23)), pick%23))
	case types.KindArray:
		for range pick % 3 {
			appendPart(b.Child(0), r, t.Elem)
		}
		b.EndList()
	case types.KindStruct:
		for i, field := range t.Fields {
			appendPart(b.Child(i), r, field.Type)
		}
		b.EndStruct()
	default:
		column.Append(b, integer)
	}
}

func appendPart(b *column.Builder, r *rand.Rand, t *types.Type) {
	if r.IntN(4) == 0 {
		b.AppendNull()
	} else {
		appendRandom(b, r, t, 7)
	}
}
