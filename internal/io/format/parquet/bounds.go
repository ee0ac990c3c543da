package parquet

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// longestBound keeps large strings out of the footer.
const longestBound = 256

// bounds are the least and greatest values of a column chunk, as stored.
type bounds struct {
	least, greatest []byte
	// unordered is set by a NaN, after which readers would be misled by any bounds.
	unordered bool
}

// observe widens the bounds to the values of a PLAIN page, which has a byte for each boolean.
func (b *bounds) observe(l *leaf, page []byte) {
	if len(page) == 0 {
		return
	}
	switch l.physical {
	case meta.Boolean:
		observeNumbers(b, page)
	case meta.Int32:
		observeNumbers(b, column.Cast[int32](page))
	case meta.Int64:
		observeNumbers(b, column.Cast[int64](page))
	case meta.Float:
		observeFloats(b, column.Cast[float32](page))
	case meta.Double:
		observeFloats(b, column.Cast[float64](page))
	case meta.FixedLenByteArray:
		for value := range slices.Chunk(page, l.width) {
			b.observeBytes(value, compareDecimals)
		}
	default:
		for value, rest, ok := cutPrefixed(page); ok; value, rest, ok = cutPrefixed(rest) {
			b.observeBytes(value, bytes.Compare)
		}
	}
}

func compareDecimals(a, b []byte) int {
	return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
}

func (b *bounds) observeBytes(value []byte, compare func(a, b []byte) int) {
	switch {
	case b.least == nil:
		b.least, b.greatest = append([]byte{}, value...), append([]byte{}, value...)
	case compare(value, b.least) < 0:
		b.least = append(b.least[:0], value...)
	case compare(value, b.greatest) > 0:
		b.greatest = append(b.greatest[:0], value...)
	}
}

// observeNumbers returns the new bounds, for the caller to adjust.
func observeNumbers[T byte | int32 | int64 | float32 | float64](b *bounds, numbers []T) (least, greatest *T) {
	low, high := numbers[0], numbers[0]
	if b.least != nil {
		low, high = column.Cast[T](b.least)[0], column.Cast[T](b.greatest)[0]
	}
	for _, v := range numbers {
		low, high = min(low, v), max(high, v)
	}
	both := []T{low, high}
	b.least, b.greatest = column.Cast[byte](both[:1]), column.Cast[byte](both[1:])
	return &both[0], &both[1]
}

// observeFloats makes a bound of zero cover both zeros, as the format asks.
func observeFloats[T float32 | float64](b *bounds, numbers []T) {
	least, greatest := observeNumbers(b, numbers)
	b.unordered = math.IsNaN(float64(*least))
	if *least == 0 {
		*least = T(math.Copysign(0, -1))
	}
	if *greatest == 0 {
		*greatest = 0
	}
}

func (b *bounds) statistics(nulls int64) meta.Statistics {
	if b.unordered || max(len(b.least), len(b.greatest)) > longestBound {
		return meta.Statistics{NullCount: nulls}
	}
	return meta.Statistics{NullCount: nulls, MinValue: b.least, MaxValue: b.greatest}
}
