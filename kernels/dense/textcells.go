package dense

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// textCells store their bytes back to back in one buffer, which is compacted once half of it is garbage. A NULL cell is empty.
type textCells struct {
	presence
	spans   []span
	heap    []byte
	garbage int
	// equal caches, for each code of a dictionary, an id known to hold its value, plus one. That saves most rows a comparison
	// of bytes.
	equal column.DictCache[[]int32]
}

type span struct{ start, end int }

func (c *textCells) grow(n int) {
	c.spans, c.present = column.Grow(c.spans, n), column.Grow(c.present, n)
}

func (c *textCells) set(flat arrow.Array, rows, ids []int32) {
	c.compact()
	from, valid, at := vector.TextsOf(flat), column.Valid(flat), len(c.heap)
	size := at
	for _, row := range rows {
		if !valid.Null(int(row)) {
			size += len(from.At(row))
		}
	}
	c.heap = column.Grow(c.heap, size)
	for _, row := range rows {
		id, start := ids[row], at
		c.present[id] = !valid.Null(int(row))
		if c.present[id] {
			at += copy(c.heap[at:], from.At(row))
		}
		c.garbage += c.spans[id].end - c.spans[id].start
		c.spans[id] = span{start, at}
	}
}

// mismatches works in passes over vector.Stride rows at a time, since in a large table each row has two dependent cache misses.
func (c *textCells) mismatches(found []int32, flat arrow.Array, rows, ids []int32) []int32 {
	given, valid := vector.TextsOf(flat), column.Valid(flat)
	var equal []int32
	if dict, ok := column.DictOf(flat); ok {
		equal, _ = c.equal.Get(dict, func() []int32 { return make([]int32, dict.Values.Len()) })
	}
	var unknown [vector.Stride]int32
	var held [vector.Stride]span
	for some := range slices.Chunk(rows, vector.Stride) {
		if equal != nil {
			n := uint64(0)
			for _, row := range some {
				unknown[n] = row
				n += vector.Bit(equal[given.Codes[row]] != ids[row]+1) | vector.Bit(valid.Null(int(row)))
			}
			some = unknown[:n]
		}
		for i, row := range some {
			held[i] = c.spans[ids[row]]
		}
		c.prefetch(held[:len(some)])
		for i, row := range some {
			value := c.heap[held[i].start:held[i].end]
			switch present := len(value) > 0 || c.present[ids[row]]; {
			case valid.Null(int(row)):
				if present {
					found = append(found, row)
				}
			case !present || string(value) != string(given.At(row)):
				found = append(found, row)
			case equal != nil:
				equal[given.Codes[row]] = ids[row] + 1
			}
		}
	}
	return found
}

// prefetch loads both ends of each value into the CPU cache. It takes at most vector.Stride values.
func (c *textCells) prefetch(spans []span) {
	if len(c.heap) <= vector.CachedBytes {
		return
	}
	heap, sum := c.heap, byte(0)
	for _, s := range spans {
		sum += heap[min(s.start, len(heap)-1)] + heap[max(s.end-1, 0)]
	}
	vector.Use(sum)
}

func (c *textCells) get(a *kernels.Arena, ids []int32) arrow.Array {
	spans, size, empty := vector.Pick(a, c.spans, ids), 0, false
	starts, lengths := column.Scratch[int](a, len(ids)), column.Scratch[int32](a, len(ids))
	for i, s := range spans {
		starts[i], lengths[i] = s.start, int32(s.end-s.start)
		size, empty = size+s.end-s.start, empty || s.start == s.end
	}
	var valid column.Validity
	if empty {
		valid = validityOf(a, c.present, ids)
	}
	offsets, data, out := column.NewBytes(a, c.dt, len(ids), size, valid)
	for from := 0; from < len(ids); from += vector.Stride {
		to := min(from+vector.Stride, len(ids))
		c.prefetch(spans[from:to])
		vector.CopyValues(data, offsets[from:], c.heap, starts[from:to], lengths[from:to])
	}
	return out
}

// unset compacts only if nearly everything is garbage, since an eviction arrives in chunks and more may be about to go.
func (c *textCells) unset(ids []int32) {
	for _, id := range ids {
		c.garbage += c.spans[id].end - c.spans[id].start
		c.spans[id], c.present[id] = span{}, false
	}
	c.equal = column.DictCache[[]int32]{}
	if c.garbage > len(c.heap)/8*7 {
		c.compact()
	}
}

func (c *textCells) compact() {
	// Compacting visits every span, so there must also be enough garbage to amortize that.
	if c.garbage <= len(c.heap)/2 || c.garbage < len(c.spans) {
		return
	}
	// Unless nearly everything is garbage, the buffer will probably grow back to its old size, and spare capacity then saves a copy.
	heap := make([]byte, 0, min(len(c.heap)+len(c.heap)/8, 32*(len(c.heap)-c.garbage)+1<<20))
	for some := range slices.Chunk(c.spans, vector.Stride) {
		c.prefetch(some)
		for i, s := range some {
			start := len(heap)
			heap = append(heap, c.heap[s.start:s.end]...)
			some[i] = span{start, len(heap)}
		}
	}
	c.heap, c.garbage = heap, 0
}

func (c *textCells) bytes() int64 {
	return column.SizeOf(c.spans) + column.SizeOf(c.present) + column.SizeOf(c.heap)
}
