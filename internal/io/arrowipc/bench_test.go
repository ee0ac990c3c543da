package arrowipc

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func BenchmarkDecode(b *testing.B) {
	row, err := types.ParseSchema("id BIGINT, price DOUBLE, at TIMESTAMP, channel STRING, url STRING")
	check.OK(b, err)
	for _, rows := range []int{10, 8192} {
		b.Run(fmt.Sprintf("rows=%d", rows), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 1))
			var columns []arrow.Array
			for _, f := range row.Fields {
				columns = append(columns, columntest.Random(column.Heap(), random, f.Type, rows, 1000))
			}
			metadata, body, err := Encode(array.NewRecordBatch(row.Schema(), columns, int64(rows)))
			check.OK(b, err)
			decoder := NewDecoder(Options{Row: row, MaxBytes: 64 << 20})
			_, err = decoder.Decode(EncodeSchema(row.Schema()), nil)
			check.OK(b, err)
			for b.Loop() {
				if _, err := decoder.Decode(metadata, body); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}
