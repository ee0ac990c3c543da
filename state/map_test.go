package state

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/kernels"
)

func longs(a *kernels.Arena, values []int64) []arrow.Array {
	to, col := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(values), nil)
	copy(to, values)
	return []arrow.Array{col}
}

// The map is replaced after each micro-batch by one restored from all that was saved.
func TestAMapBehavesAsGosAcrossSpillsAndRestores(t *testing.T) {
	long := []arrow.DataType{arrow.PrimitiveTypes.Int64}
	options := MapOptions{Keys: long, Values: long, Expires: true, Lifetime: 5}
	for _, limit := range []int64{0, 1} {
		store := NewStore(Options{MemoryLimit: limit, SpillDir: t.TempDir()})
		a, r := columntest.Arena(t), rand.New(rand.NewPCG(1, 2))
		draw := func(from, span int64) (values []int64) {
			for range 30 {
				values = append(values, from+r.Int64N(span))
			}
			return values
		}
		m, want, blocks := store.NewMap(options), map[int64]int64{}, [][]byte{}
		for now := int64(0); now < 80; now += 10 {
			keys, times, gone := draw(0, 100), draw(now-10, 50), draw(0, 200)
			check.OK(t, m.Set(a, longs(a, keys), longs(a, times)))
			for i, key := range keys {
				want[key] = times[i]
			}
			check.OK(t, m.Delete(a, longs(a, gone)))
			maps.DeleteFunc(want, func(key, _ int64) bool { return slices.Contains(gone, key) })
			check.OK(t, m.Expire(now, func(keys, values []arrow.Array) error {
				for i, key := range column.Values[int64](keys[0]) {
					if at, ok := want[key]; !ok || at+5 > now || at != column.Values[int64](values[0])[i] {
						t.Errorf("key %d expired at %d", key, now)
					}
					delete(want, key)
				}
				return nil
			}))

			save := m.Table().Save
			if now == 40 {
				save, blocks = m.Table().Snapshot, nil
			}
			check.OK(t, save(func(block []byte) error {
				blocks = append(blocks, slices.Clone(block))
				return nil
			}))
			m = store.NewMap(options)
			for _, block := range blocks {
				check.OK(t, m.Table().Restore(block))
			}

			asked := draw(0, 100)
			found, values, err := m.Get(a, longs(a, asked))
			check.OK(t, err)
			for row, key := range asked {
				at, wanted := want[key]
				if i := slices.Index(found, int32(row)); (i >= 0) != wanted || wanted && (column.Values[int64](values[0])[i] != at || at+5 <= now) {
					t.Fatalf("limit %d, time %d: key %d is wrong", limit, now, key)
				}
			}
			if m.Table().Len() != len(want) {
				t.Fatalf("limit %d, time %d: %d entries, want %d", limit, now, m.Table().Len(), len(want))
			}
		}
		check.OK(t, store.Close())
	}
}

func TestAMapRefusesOtherColumns(t *testing.T) {
	a, long := columntest.Arena(t), []arrow.DataType{arrow.PrimitiveTypes.Int64}
	m := NewStore(Options{}).NewMap(MapOptions{Keys: long, Values: long})
	one, text := longs(a, []int64{1}), []arrow.Array{columntest.Parse(t, arrow.BinaryTypes.String, `["a"]`)}
	check.Error(t, m.Set(a, nil, one), "needs a key")
	check.Error(t, m.Set(a, one, nil), "1 value columns, not 0")
	check.Error(t, m.Set(a, one, longs(a, []int64{1, 2})), "value 0 should be 1 rows of int64, not 2")
	check.Error(t, m.Delete(a, text), "key 0 should be 1 rows of int64, not 1 of utf8")
	check.Error(t, m.Table().Restore([]byte("short")), "ends early")
}
