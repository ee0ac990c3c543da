package dense

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/kernels"
)

func BenchmarkKeyTable(b *testing.B) {
	for _, groups := range []int{1 << 10, 1 << 16, 1 << 20} {
		keys := columntest.RandomLongs(max(4*groups, 8*columntest.BenchRows), int64(groups))
		table, next := NewKeyTable([]arrow.DataType{arrow.PrimitiveTypes.Int64}), 0
		columntest.PerRow(b, fmt.Sprint("bigint-", groups), func(a *kernels.Arena) {
			next = (next + columntest.BenchRows) % keys.Len()
			table.Insert(a, []arrow.Array{column.Slice(a, keys, next, next+columntest.BenchRows)}, columntest.BenchRows)
		})
	}
	words, table := columntest.RandomWords(1000), NewKeyTable([]arrow.DataType{arrow.BinaryTypes.String})
	columntest.PerRow(b, "string-1000", func(a *kernels.Arena) { table.Insert(a, []arrow.Array{words}, columntest.BenchRows) })
}

func BenchmarkAccumulate(b *testing.B) {
	args, ids := []arrow.Array{columntest.RandomLongs(columntest.BenchRows, 1000)}, make([]int32, columntest.BenchRows)
	for row := range ids {
		ids[row] = rand.Int32N(1000)
	}
	for name, accumulator := range map[string]Accumulator{
		"count": NewCount(), "sum": NewSum(args[0].DataType(), true), "min": NewExtreme(args[0].DataType(), kernels.Less),
	} {
		accumulator.Grow(1000)
		columntest.PerRow(b, name, func(a *kernels.Arena) {
			if err := accumulator.Update(a, ids, args); err != nil {
				b.Fatal(err)
			}
		})
	}
}
