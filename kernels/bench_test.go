package kernels

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

func BenchmarkCompare(b *testing.B) {
	left, right := columntest.RandomLongs(columntest.BenchRows, 100), columntest.RandomLongs(columntest.BenchRows, 100)
	words := columntest.RandomWords(3)
	columntest.PerRow(b, "bigint", func(a *Arena) { Compare(a, Less, left, right) })
	columntest.PerRow(b, "bigint-constant", func(a *Arena) { Compare(a, Less, left, column.Slice(a, right, 0, 1)) })
	columntest.PerRow(b, "string-constant", func(a *Arena) { Compare(a, Equal, words, column.Slice(a, words, 0, 1)) })
}

func BenchmarkSelect(b *testing.B) {
	for _, oneIn := range []int64{2, 8, 16, 100} {
		// Many masks, or the processor learns the one.
		values, next := columntest.RandomLongs(64*columntest.BenchRows, oneIn), 0
		masks := Compare(column.Heap(), Equal, values, column.Slice(column.Heap(), values, 0, 1))
		columntest.PerRow(b, fmt.Sprint("one-in-", oneIn), func(a *Arena) {
			next = (next + 1) % 64
			SelectBits(a, column.Bools(masks)[next*columntest.BenchRows/8:], columntest.BenchRows)
		})
	}
}

func BenchmarkTake(b *testing.B) {
	longs, words := columntest.RandomLongs(columntest.BenchRows, 100), columntest.RandomWords(1000)
	rows := vector.Sequence(column.Heap(), 0, columntest.BenchRows)
	columntest.PerRow(b, "bigint", func(a *Arena) { Take(a, longs, rows) })
	columntest.PerRow(b, "string", func(a *Arena) { Take(a, words, rows) })
}

func BenchmarkHash(b *testing.B) {
	for name, key := range map[string]arrow.Array{
		"bigint": columntest.RandomLongs(columntest.BenchRows, 1<<40),
		"string": columntest.RandomWords(1000),
	} {
		columntest.PerRow(b, name, func(a *Arena) { new(Hasher).Hash(a, []arrow.Array{key}, columntest.BenchRows) })
	}
}
