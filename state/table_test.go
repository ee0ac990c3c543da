package state

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

// A counter is a table that counts the rows of each key.
type counter struct {
	*Table
	counts dense.Accumulator
}

type modelEntry struct{ count, expiry int64 }

func newStore(t testing.TB, options Options) *Store {
	store := NewStore(options)
	t.Cleanup(func() { check.OK(t, store.Close()) })
	return store
}

func newCounter(t testing.TB, store *Store, key arrow.DataType) *counter {
	c := &counter{}
	c.Table = store.NewTable(Spec{
		Keys: []arrow.DataType{key}, PartitionKeys: 1, ExpiryBucket: 10, Allocator: columntest.Allocator(t), VisitRows: 7,
		NewValues: func() dense.Store {
			c.counts = dense.NewCount()
			return c.counts
		},
	})
	return c
}

// read returns the entries that a method visits.
func (c *counter) read(t *testing.T, method func(Visit) error) map[string]modelEntry {
	found := map[string]modelEntry{}
	check.OK(t, method(func(a *kernels.Arena, ids []int32) error {
		keys, counts := c.Keys(a, ids)[0], column.Values[int64](c.Values(a, ids)[0])
		for i, id := range ids {
			if _, twice := found[columntest.Key(keys, i)]; twice {
				t.Errorf("key %s is visited twice", keys.ValueStr(i))
			}
			found[columntest.Key(keys, i)] = modelEntry{counts[i], c.Expiry(id)}
		}
		return nil
	}))
	return found
}

func where(model map[string]modelEntry, keep func(key string, e modelEntry) bool) map[string]modelEntry {
	kept := maps.Clone(model)
	maps.DeleteFunc(kept, func(key string, e modelEntry) bool { return !keep(key, e) })
	return kept
}

func keepIn(blocks *[][]byte) func([]byte) error {
	return func(block []byte) error {
		*blocks = append(*blocks, bytes.Clone(block))
		return nil
	}
}

// merged returns the snapshot that a merger makes of the blocks of some Saves.
func merged(t *testing.T, store *Store, like *Table, saves [][][]byte) (snapshot [][]byte) {
	m := store.NewMerger(like, keepIn(&snapshot))
	for _, blocks := range slices.Backward(saves) {
		for _, block := range blocks {
			check.OK(t, m.Add(block))
		}
		check.OK(t, m.EndSave())
	}
	check.OK(t, m.Finish())
	return snapshot
}

func unconverted(_ *kernels.Arena, stored column.Batch, _ int) (column.Batch, error) {
	return stored, nil
}

func TestATableBehavesAsAMapAndSurvivesARestart(t *testing.T) {
	for i, typ := range slices.Concat(columntest.Types, columntest.Types, columntest.Types) {
		limit := []int64{1 << 30, 1, 12 << 10}[i/len(columntest.Types)] // nothing, everything or some spills
		t.Run(fmt.Sprint(typ, " in ", limit, " bytes"), func(t *testing.T) {
			t.Parallel()
			a, r := columntest.Arena(t), rand.New(rand.NewPCG(1, uint64(i)))
			store, later := newStore(t, Options{MemoryLimit: limit, fs: vfs.NewMem()}), newStore(t, Options{MemoryLimit: limit, fs: vfs.NewMem()})
			table, model := newCounter(t, store, typ.Arrow()), map[string]modelEntry{}
			var saves [][][]byte
			compare := func(what string, got, want map[string]modelEntry) {
				if !maps.Equal(got, want) {
					t.Fatalf("%s gives %d entries, which are not the %d wanted", what, len(got), len(want))
				}
			}
			for now := int64(-60); now < 120; now += r.Int64N(15) {
				touched := map[string]bool{}
				for range r.IntN(4) {
					keys := columntest.Random(a, r, typ, r.IntN(40), 150)
					ids, _, err := table.Insert(a, []arrow.Array{keys}, keys.Len())
					check.OK(t, err)
					table.Touch(ids)
					check.OK(t, table.counts.Update(a, ids, nil))
					for row, id := range ids {
						key, expiry := columntest.Key(keys, row), []int64{now + r.Int64N(70) - 5, now + 30, Never}[r.IntN(21)/10]
						table.Schedule(id, expiry)
						model[key], touched[key] = modelEntry{model[key].count + 1, expiry}, true
					}
				}
				compare("Changed", table.read(t, table.Changed), where(model, func(key string, _ modelEntry) bool { return touched[key] }))
				soon := where(model, func(_ string, e modelEntry) bool { return now+3 <= e.expiry && e.expiry <= now+25 })
				compare("Between", table.read(t, func(v Visit) error { return table.Between(now+3, now+25, v) }), soon)
				earliest := int64(Never)
				for _, e := range where(model, func(_ string, e modelEntry) bool { return e.expiry >= now+3 }) {
					earliest = min(earliest, e.expiry)
				}
				if got, err := table.Earliest(now + 3); err != nil || got != earliest {
					t.Fatalf("Earliest gives %d, %v; want %d", got, err, earliest)
				}
				due := where(model, func(_ string, e modelEntry) bool { return e.expiry <= now })
				compare("Expire", table.read(t, func(v Visit) error { return table.Expire(now, v) }), due)
				model = where(model, func(_ string, e modelEntry) bool { return e.expiry > now })
				compare("All", table.read(t, table.All), model)
				if table.Len() != len(model) || table.Rows() != int64(len(model)) {
					t.Fatalf("Len is %d, want %d", table.Len(), len(model))
				}

				snapshot := r.IntN(8) == 0
				if snapshot {
					saves = nil
				}
				var blocks [][]byte
				check.OK(t, table.SaveShare(Share{0, 1}, snapshot, keepIn(&blocks)))
				saves = append(saves, blocks)
				if r.IntN(5) == 0 {
					saves = [][][]byte{merged(t, later, table.Table, saves)}
				}
				restored, parts, total := map[string]modelEntry{}, 1+r.IntN(3), 0
				edited, edit := r.IntN(3) == 0, &Edit{Former: table.Layout(), Convert: unconverted}
				for part := range parts {
					again := newCounter(t, later, typ.Arrow())
					for _, block := range slices.Concat(saves...) {
						if edited {
							check.OK(t, again.RestoreEdited(Share{part, parts}, block, edit))
						} else {
							check.OK(t, again.RestoreShare(Share{part, parts}, block))
						}
					}
					maps.Copy(restored, again.read(t, again.All))
					total += again.Len()
				}
				compare("a restart", restored, model)
				if total != len(model) {
					t.Fatalf("%d workers restore %d entries of %d", parts, total, len(model))
				}
				a.Reset()
			}
		})
	}
}

func TestSharesAgreeWithTheRouter(t *testing.T) {
	a := columntest.Arena(t)
	keys := []arrow.Array{columntest.Random(a, rand.New(rand.NewPCG(2, 0)), types.String, 5000, 5000)}
	hashes := new(kernels.Hasher).Hash(a, keys, 5000)
	for _, parts := range []int{1, 3, 7, 1000, KeyGroups} {
		for part, rows := range new(Router).Route(a, keys, 5000, parts) {
			from, to := Share{part, parts}.groups()
			inShare := func(group int) bool { return from <= group && group < to }
			if slices.ContainsFunc(rows, func(row int32) bool { return !inShare(int(hashes[row] % KeyGroups)) }) {
				t.Fatalf("worker %d of %d is sent a key outside groups %d to %d", part, parts, from, to)
			}
		}
	}
}

func TestABlockOfOtherColumnsIsRefused(t *testing.T) {
	store := newStore(t, Options{})
	a, table := columntest.Arena(t), newCounter(t, store, arrow.PrimitiveTypes.Int32)
	_, _, err := table.Insert(a, []arrow.Array{columntest.Parse(t, arrow.PrimitiveTypes.Int32, "[1, 2000000000]")}, 2)
	check.OK(t, err)
	check.OK(t, table.SaveShare(Share{0, 1}, true, func(block []byte) error {
		for _, key := range []arrow.DataType{arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String} {
			if newCounter(t, store, key).RestoreShare(Share{0, 1}, block) == nil {
				t.Errorf("a table of %s keys restored it", key)
			}
		}
		return nil
	}))
}
