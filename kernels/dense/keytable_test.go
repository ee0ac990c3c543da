package dense

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

func TestKeyTableBehavesAsAMap(t *testing.T) {
	for _, typ := range columntest.Types {
		t.Run(typ.String(), func(t *testing.T) {
			a, r := columntest.Arena(t), rand.New(rand.NewPCG(5, 6))
			table, model := NewKeyTable([]arrow.DataType{typ.Arrow(), arrow.BinaryTypes.String}), map[string]int32{}
			spell := func(keys []arrow.Array, row int) string {
				return columntest.Key(keys[0], row) + columntest.Key(keys[1], row)
			}
			for range 60 {
				n := r.IntN(300)
				keys := []arrow.Array{columntest.Random(a, r, typ, n, 40), columntest.Random(a, r, types.String, n, 8)}
				if r.IntN(2) == 0 {
					keys[1] = columntest.Encoded(a, keys[1])
				}
				for row, id := range table.Find(a, keys, n) {
					if want, known := model[spell(keys, row)]; known != (id != NoID) || known && id != want {
						t.Fatalf("Find gives %d, want %d (known: %t)", id, want, known)
					}
				}
				ids, added := table.Insert(a, keys, n)
				stored := table.Keys(a, ids)
				var firsts []int32
				for row, id := range ids {
					if _, known := model[spell(keys, row)]; !known {
						model[spell(keys, row)], firsts = id, append(firsts, int32(row))
					}
					if id != model[spell(keys, row)] || spell(stored, row) != spell(keys, row) {
						t.Fatalf("row %d has id %d and key %q, want %d and %q", row, id, spell(stored, row), model[spell(keys, row)], spell(keys, row))
					}
				}
				if !slices.Equal(added, firsts) || !slices.Equal(table.IDs(a), slices.Sorted(maps.Values(model))) {
					t.Fatalf("added %v, want %v; or the ids in use differ", added, firsts)
				}
				var gone []int32
				odds := r.IntN(5)
				for _, key := range slices.Sorted(maps.Keys(model)) {
					if r.IntN(4) < odds {
						gone = append(gone, model[key])
						delete(model, key)
					}
				}
				table.Remove(gone)
				a.Reset()
			}
		})
	}
}

// Among this many keys, dozens share all 32 bits that a slot holds.
func TestKeysWithEqualTagsStayApart(t *testing.T) {
	const n = 500_000
	a, table := columntest.Arena(t), NewKeyTable([]arrow.DataType{arrow.PrimitiveTypes.Int64})
	values, keys := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, 2*n, nil)
	for row := range values {
		values[row] = int64(row % n)
	}
	ids, added := table.Insert(a, []arrow.Array{keys}, 2*n)
	if tags := slices.Compact(slices.Sorted(slices.Values(table.index.tags))); len(tags) == n {
		t.Fatal("no two keys share a tag, so this test shows nothing")
	}
	if !slices.Equal(added, vector.Sequence(a, 0, n)) || !slices.Equal(column.Values[int64](table.Key(a, 0, ids)), values) {
		t.Fatalf("%d keys were added, or some row has another's id", len(added))
	}
	table.Remove(ids[:n/2])
	for row, id := range table.Find(a, []arrow.Array{keys}, 2*n) {
		if removed := row%n < n/2; removed && id != NoID || !removed && id != ids[row] {
			t.Fatalf("after removal key %d has id %d", row%n, id)
		}
	}
}

// Batches share a dictionary, and the key's other part changes never, now and then, or at every row.
func TestGuessesByDictionaryCodeAreChecked(t *testing.T) {
	type key struct {
		window int64
		name   string
	}
	a, r := columntest.Arena(t), rand.New(rand.NewPCG(7, 8))
	names := columntest.Parse(t, arrow.BinaryTypes.String, `["a", "b", "c", "a", "", "d", "e", "f"]`)
	table, model := NewKeyTable([]arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String}), map[key]int32{}
	guessed := 0
	for batch := range 600 {
		n := 1 + r.IntN(60)
		windows, first := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, n, nil)
		codes, second := column.NewDict(a, names.Data(), n, nil)
		spread := []int64{1, 1, 1, 2, 2, 50}[batch/10%6]
		for row := range n {
			windows[row], codes[row] = int64(batch/7)+r.Int64N(spread), r.Int32N(int32(min(names.Len(), 4+batch%7)))
		}
		keys := []arrow.Array{first, second}
		if ids, _ := table.guess(a, keys, n); ids != nil {
			guessed++
		}
		found := table.Find(a, keys, n)
		ids, added := table.Insert(a, keys, n)
		before, firsts := maps.Clone(model), []int32{}
		for row, id := range ids {
			k := key{windows[row], names.ValueStr(int(codes[row]))}
			if _, known := model[k]; !known {
				model[k], firsts = id, append(firsts, int32(row))
			}
			if _, known := before[k]; id != model[k] || known != (found[row] == id) || !known && found[row] != NoID {
				t.Fatalf("batch %d: %v is found as %d and inserted as %d, want %d (known: %t)", batch, k, found[row], id, model[k], known)
			}
		}
		if !slices.Equal(added, firsts) || table.Len() != len(model) {
			t.Fatalf("batch %d added the rows %v, want %v; and has %d keys, want %d", batch, added, firsts, table.Len(), len(model))
		}
		if batch%13 == 0 {
			table.Remove(ids[:1])
			maps.DeleteFunc(model, func(_ key, id int32) bool { return id == ids[0] })
		}
		a.Reset()
	}
	if guessed < 100 {
		t.Errorf("only %d batches were guessed at, so this test shows little", guessed)
	}
}

func TestStructKeysInRunsAreTheSameKeys(t *testing.T) {
	a, pair := columntest.Arena(t), types.Struct(types.Field{Name: "x", Type: types.Double}, types.Field{Name: "y", Type: types.Long}).Arrow()
	distinct := columntest.Parse(t, pair, `[{"x":0,"y":1}, {"x":0,"y":2}, {"x":1,"y":2}, {"x":-0.0,"y":1}]`)
	table := NewKeyTable([]arrow.DataType{pair})
	ids, _ := table.Insert(a, []arrow.Array{distinct}, distinct.Len())
	var rows []int32
	for _, row := range []int32{2, 1, 0, 3, 1} {
		rows = append(rows, slices.Repeat([]int32{row}, 9)...)
	}
	runs := kernels.Take(a, distinct, rows)
	if _, coded := column.DictOf(column.FlattenKey(a, runs)); !coded {
		t.Fatal("the runs were not noticed, so this test shows nothing")
	}
	if got := table.Find(a, []arrow.Array{runs}, len(rows)); !slices.Equal(got, vector.Pick(a, ids, rows)) || table.Len() != 3 {
		t.Errorf("got the ids %v for rows %v of %v", got, rows, ids)
	}
}
