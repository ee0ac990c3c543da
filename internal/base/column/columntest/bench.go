package columntest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// BenchRows is the size of the batches that benchmarks time.
const BenchRows = 8192

// PerRow benchmarks a loop over one batch, and reports the time for each row. Run with -tags purego to time the loops without
// assembly.
func PerRow(b *testing.B, name string, do func(a *column.Arena)) {
	b.Run(name, func(b *testing.B) {
		a := column.NewArena(&column.Pool{})
		for b.Loop() {
			do(a)
			a.Reset()
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/BenchRows, "ns/row")
	})
}

// RandomLongs returns n numbers from 0 up to a bound.
func RandomLongs(n int, below int64) arrow.Array {
	values, arr := column.NewFixed[int64](column.Heap(), arrow.PrimitiveTypes.Int64, n, nil)
	for row := range values {
		values[row] = rand.Int64N(below)
	}
	return arr
}

// RandomWords returns BenchRows strings, drawn from the given number of distinct values.
func RandomWords(below int) arrow.Array {
	b := column.NewBuilder(column.Heap(), arrow.BinaryTypes.String, BenchRows)
	for range BenchRows {
		b.AppendString(fmt.Sprint("word-", rand.IntN(below)))
	}
	return b.Finish()
}
