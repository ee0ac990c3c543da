package state

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func int64Column(n int, value func(row int) int64) arrow.Array {
	values, col := column.NewFixed[int64](column.Heap(), arrow.PrimitiveTypes.Int64, n, nil)
	for row := range values {
		values[row] = value(row)
	}
	return col
}

func stringColumn(n int, value func(row int) string) arrow.Array {
	builder := array.NewStringBuilder(memory.DefaultAllocator)
	for row := range n {
		builder.Append(value(row))
	}
	return builder.NewArray()
}

// mapFor returns an empty map whose key is the first of columns, and whose values are the others.
func mapFor(store *Store, columns []arrow.Array) *Map {
	var types []arrow.DataType
	for _, col := range columns {
		types = append(types, col.DataType())
	}
	return store.NewMap(MapOptions{Keys: types[:1], Values: types[1:]})
}

// The first release wrote a large block as a skippable frame and then a zstd frame for each byte plane.
// The file has frames of each kind that it wrote: raw, run-length, Huffman-coded, and with matches.
func TestABlockOfSeveralFramesIsRestored(t *testing.T) {
	const n = 4096
	r := rand.NewPCG(1, 2)
	columns := []arrow.Array{
		int64Column(n, func(row int) int64 { return int64(row) }),
		int64Column(n, func(int) int64 { return int64(r.Uint64() & 0x3FF) }),
	}
	m := mapFor(newStore(t, Options{}), columns)
	block, err := os.ReadFile("testdata/several-frames.block")
	check.OK(t, err)
	check.OK(t, m.Table().Restore(block))
	found, values, err := m.Get(column.Heap(), columns[:1])
	check.OK(t, err)
	if m.Table().Len() != n || len(found) != n || !array.Equal(values[0], columns[1]) {
		t.Errorf("restored %d entries, which are not the %d that were saved", m.Table().Len(), n)
	}
}

func TestATruncatedBlockIsRefused(t *testing.T) {
	columns := []arrow.Array{stringColumn(50, func(row int) string { return fmt.Sprint("key ", row) })}
	store := newStore(t, Options{})
	m := mapFor(store, columns)
	check.OK(t, m.Set(column.Heap(), columns, nil))
	var blocks [][]byte
	check.OK(t, m.Table().Save(keepIn(&blocks)))
	for size := range len(blocks[0]) {
		if mapFor(store, columns).Table().Restore(blocks[0][:size]) == nil {
			t.Errorf("the first %d bytes of %d were restored", size, len(blocks[0]))
		}
	}
}

// forEachShape runs a benchmark on a full map of each typical shape.
func forEachShape(b *testing.B, run func(b *testing.B, full *Map, empty func() *Map)) {
	const n = 1 << 19
	r := rand.New(rand.NewPCG(1, 2))
	for _, shape := range []struct {
		name    string
		columns []arrow.Array
	}{
		{"counts", []arrow.Array{
			int64Column(n, func(int) int64 { return r.Int64N(math.MaxInt32) }),
			int64Column(n, func(int) int64 { return 1 }),
		}},
		{"sums", []arrow.Array{
			int64Column(n, func(row int) int64 { return int64(row) }),
			int64Column(n, func(int) int64 { return 1 + r.Int64N(8) }),
			int64Column(n, func(int) int64 { return r.Int64N(100_000) }),
			int64Column(n, func(row int) int64 { return 1_700_000_000_000_000 + 1000*int64(row+r.IntN(500)) }),
		}},
		{"strings", []arrow.Array{
			stringColumn(n, func(int) string { return fmt.Sprintf("user-%09d", r.IntN(1e9)) }),
			int64Column(n, func(int) int64 { return 1 + r.Int64N(8) }),
		}},
	} {
		b.Run(shape.name, func(b *testing.B) {
			store := newStore(b, Options{})
			empty := func() *Map { return mapFor(store, shape.columns) }
			full := empty()
			full.table.arena = column.NewArena(&column.Pool{})
			check.OK(b, full.Set(column.Heap(), shape.columns[:1], shape.columns[1:]))
			run(b, full, empty)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/n, "ns/entry")
		})
	}
}

func BenchmarkSave(b *testing.B) {
	forEachShape(b, func(b *testing.B, full *Map, _ func() *Map) {
		size := 0
		for b.Loop() {
			size = 0
			check.OK(b, full.Table().Snapshot(func(block []byte) error {
				size += len(block)
				return nil
			}))
		}
		b.ReportMetric(float64(size)/float64(full.Table().Len()), "bytes/entry")
	})
}

func BenchmarkRestore(b *testing.B) {
	forEachShape(b, func(b *testing.B, full *Map, empty func() *Map) {
		var blocks [][]byte
		check.OK(b, full.Table().Snapshot(keepIn(&blocks)))
		for b.Loop() {
			table := empty().Table()
			for _, block := range blocks {
				check.OK(b, table.Restore(block))
			}
		}
	})
}
