package dense

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A KeyTable is a hash table that gives each distinct key a small id, so that whatever belongs to the key can be kept in flat
// slices. NULL is a value like any other, and the id of a removed key is reused. Keys may be dictionaries. One goroutine uses
// a table.
//
// It processes a batch in passes that each do one thing: hash the keys, probe by 32 bits of the hash alone, store the new
// keys, and compare the others with the keys that they found. The few that differ then continue probing. Short loops without
// dependent loads let the processor overlap the cache misses of a large table.
type KeyTable struct {
	types  []arrow.DataType
	keys   []cells
	hasher kernels.Hasher
	index  tagIndex
	// backoff counts the batches until guess is tried again.
	backoff int
}

// NoID stands for a key that is not in the table.
const NoID = -1

// NewKeyTable returns an empty table for keys of the given types.
func NewKeyTable(types []arrow.DataType) *KeyTable {
	t := &KeyTable{types: types}
	for _, dt := range types {
		t.keys = append(t.keys, newDenseCells(dt))
	}
	t.index.reserve(1)
	return t
}

// Len returns the number of keys.
func (t *KeyTable) Len() int { return t.index.len() }

// Span returns a number greater than every id.
func (t *KeyTable) Span() int { return len(t.index.tags) }

// Bytes estimates the memory held.
func (t *KeyTable) Bytes() int64 { return t.index.bytes() + t.KeyBytes() }

// KeyBytes is the part of Bytes that holds the keys themselves.
func (t *KeyTable) KeyBytes() (total int64) {
	for _, key := range t.keys {
		total += key.bytes()
	}
	return total
}

// Insert returns the id of each of the n rows of keys, and, in ascending order,
// the rows that were the first of a new key.
func (t *KeyTable) Insert(a *kernels.Arena, keys []arrow.Array, n int) (ids, added []int32) {
	t.index.reserve(n)
	return t.resolve(a, keys, n, true)
}

// Find returns the id of each of the n rows of keys, or NoID.
func (t *KeyTable) Find(a *kernels.Arena, keys []arrow.Array, n int) []int32 {
	ids, _ := t.resolve(a, keys, n, false)
	return ids
}

// Share returns a view of the table on which another goroutine can call Find. The table must not change afterwards.
func (t *KeyTable) Share() *KeyTable {
	t.index.purge()
	view := *t
	view.hasher, view.keys = kernels.Hasher{}, slices.Clone(t.keys)
	for i, key := range view.keys {
		if text, ok := key.(*textCells); ok {
			view.keys[i] = &textCells{presence: text.presence, spans: text.spans, heap: text.heap}
		}
	}
	return &view
}

// resolve looks keys up, and adds the missing ones if insert is set. It searches only for the rows whose id it cannot guess.
func (t *KeyTable) resolve(a *kernels.Arena, keys []arrow.Array, n int, insert bool) (ids, added []int32) {
	flat := make([]arrow.Array, len(keys))
	for i, key := range keys {
		flat[i] = column.FlattenKey(a, key)
	}
	ids, missed := t.guess(a, flat, n)
	if ids == nil {
		return t.search(a, flat, n, insert)
	}
	if len(missed) == 0 {
		return ids, nil
	}
	for i := range flat {
		flat[i] = kernels.Take(a, flat[i], missed)
	}
	found, added := t.search(a, flat, len(missed), insert)
	for i, row := range missed {
		ids[row] = found[i]
	}
	return ids, vector.Pick(a, missed, added)
}

// search hashes and probes, and probes further for the rows that found their tag with a different key, until there are none.
func (t *KeyTable) search(a *kernels.Arena, flat []arrow.Array, n int, insert bool) (ids, added []int32) {
	p := newProbe(a, t.hasher.Hash(a, flat, n))
	t.index.purge()
	t.index.probe(a, p, insert)
	for rows, stored := column.Scratch[int32](a, n), 0; ; t.index.probeNext(p, rows, insert) {
		rows = rows[:0]
		for i, key := range t.keys {
			// Find must not write, since goroutines share tables for it
			if insert {
				key.grow(t.Span())
				key.set(flat[i], p.added[stored:], p.ids)
			}
			rows = key.mismatches(rows, flat[i], p.matched, p.ids)
		}
		mergeTail(a, p.added, stored)
		stored = len(p.added)
		if len(rows) == 0 {
			return p.ids, p.added
		}
		slices.Sort(rows)
		rows = slices.Compact(rows)
	}
}

// mergeTail sorts rows, given that rows[:split] and rows[split:] are each sorted.
func mergeTail(a *kernels.Arena, rows []int32, split int) {
	if split == 0 {
		return
	}
	tail := column.Scratch[int32](a, len(rows)-split)
	copy(tail, rows[split:])
	for head, to := split-1, len(rows)-1; len(tail) > 0; to-- {
		if last := tail[len(tail)-1]; head >= 0 && rows[head] > last {
			rows[to] = rows[head]
			head--
		} else {
			rows[to], tail = last, tail[:len(tail)-1]
		}
	}
}

// Keys returns the keys of ids, as a plain array for each key column.
func (t *KeyTable) Keys(a *kernels.Arena, ids []int32) []arrow.Array {
	keys := make([]arrow.Array, len(t.keys))
	for i := range keys {
		keys[i] = t.Key(a, i, ids)
	}
	return keys
}

// Key returns one column of the keys of ids.
func (t *KeyTable) Key(a *kernels.Arena, part int, ids []int32) arrow.Array {
	return column.Unflatten(a, t.keys[part].get(a, ids), t.types[part])
}

// IDs returns the ids in use, in ascending order.
func (t *KeyTable) IDs(a *kernels.Arena) []int32 {
	used := column.AllValid(a, t.Span())
	for _, id := range t.index.free {
		used.SetNull(int(id))
	}
	return kernels.SelectBits(a, used, t.Span())
}

// Remove removes the keys of ids. Each id must be in use, and none may be repeated.
func (t *KeyTable) Remove(ids []int32) {
	for _, key := range t.keys {
		key.unset(ids)
	}
	t.index.remove(ids)
}
