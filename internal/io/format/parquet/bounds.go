package parquet

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	meta "github.com/parquet-go/parquet-go/format"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// maxBoundBytes keeps large strings out of the footer's statistics.
const maxBoundBytes = 256

// bounds are the minimum and maximum values of a column chunk, as stored.
type bounds struct {
	minValue, maxValue []byte
	// unordered is set by a NaN. No bounds are written then, because they would mislead readers.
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
	case b.minValue == nil:
		b.minValue, b.maxValue = append([]byte{}, value...), append([]byte{}, value...)
	case compare(value, b.minValue) < 0:
		b.minValue = append(b.minValue[:0], value...)
	case compare(value, b.maxValue) > 0:
		b.maxValue = append(b.maxValue[:0], value...)
	}
}

// observeNumbers widens the bounds, and returns pointers to them so that the caller can adjust them.
func observeNumbers[T byte | int32 | int64 | float32 | float64](b *bounds, numbers []T) (minValue, maxValue *T) {
	low, high := numbers[0], numbers[0]
	if b.minValue != nil {
		low, high = column.Cast[T](b.minValue)[0], column.Cast[T](b.maxValue)[0]
	}
	for _, v := range numbers {
		low, high = min(low, v), max(high, v)
	}
	both := []T{low, high}
	b.minValue, b.maxValue = column.Cast[byte](both[:1]), column.Cast[byte](both[1:])
	return &both[0], &both[1]
}

// observeFloats is observeNumbers for floats. A bound of zero covers both -0 and +0, as the format requires.
func observeFloats[T float32 | float64](b *bounds, numbers []T) {
	minValue, maxValue := observeNumbers(b, numbers)
	b.unordered = math.IsNaN(float64(*minValue))
	if *minValue == 0 {
		*minValue = T(math.Copysign(0, -1))
	}
	if *maxValue == 0 {
		*maxValue = 0
	}
}

func (b *bounds) statistics(nulls int64) meta.Statistics {
	if b.unordered || max(len(b.minValue), len(b.maxValue)) > maxBoundBytes {
		return meta.Statistics{NullCount: nulls}
	}
	return meta.Statistics{NullCount: nulls, MinValue: b.minValue, MaxValue: b.maxValue}
}
