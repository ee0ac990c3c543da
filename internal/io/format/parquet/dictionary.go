package parquet

import (
	"bytes"
	"hash/maphash"
	"math/bits"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A dictionary assigns codes to the distinct values of a column chunk as they are written.
type dictionary struct {
	entries values
	// keys has each entry's hash or, for numbers, the number itself.
	keys []uint64
	// slots is an open-addressing hash table. A slot holds a code plus one, so that zero means empty.
	slots []int32
	shift uint
	seed  maphash.Seed
}

func (d *dictionary) reset() {
	d.entries.reset()
	d.keys, d.seed = d.keys[:0], maphash.MakeSeed()
	d.rehash(1 << 10)
}

func (d *dictionary) len() int { return len(d.keys) }

// home returns the first slot to probe for a key, by Fibonacci hashing.
func (d *dictionary) home(key uint64) int { return int(key * 0x9E3779B97F4A7C15 >> (d.shift & 63)) }

func (d *dictionary) rehash(size int) {
	d.slots, d.shift = d.slots[:0], uint(64-bits.TrailingZeros(uint(size)))
	clear(extend(&d.slots, size))
	for code, key := range d.keys {
		slot := d.home(key)
		for d.slots[slot] != 0 {
			slot = (slot + 1) & (size - 1)
		}
		d.slots[slot] = int32(code + 1)
	}
}

// insert adds a key in the empty slot at which its probe ended, and returns its code.
func (d *dictionary) insert(slot int, key uint64, value []byte) int32 {
	d.entries.data, d.keys = append(d.entries.data, value...), append(d.keys, key)
	d.slots[slot] = int32(len(d.keys))
	if 4*len(d.keys) > len(d.slots) {
		d.rehash(4 * len(d.slots))
	}
	return int32(len(d.keys) - 1)
}

// codeNumbers writes the code of each number to codes. It compares numbers by their bits.
func codeNumbers[T uint32 | uint64](d *dictionary, codes []int32, numbers []T) {
	for i, number := range numbers {
		if i%vector.Stride == 0 {
			prefetchHomes(d, codes[i:], numbers[i:min(i+vector.Stride, len(numbers))])
		}
		key := uint64(number)
		for slot := d.home(key); ; slot = (slot + 1) & (len(d.slots) - 1) {
			code := d.slots[slot] - 1
			if code < 0 {
				code = d.insert(slot, key, column.Cast[byte](numbers[i:i+1]))
			}
			if d.keys[code] == key {
				codes[i] = code
				break
			}
		}
	}
}

// prefetchHomes prefetches the home slots of some numbers, if the table is too large for the cache.
func prefetchHomes[T uint32 | uint64](d *dictionary, scratch []int32, numbers []T) {
	if len(d.slots) < 1<<16 {
		return
	}
	for i, number := range numbers {
		scratch[i] = int32(d.home(uint64(number)))
	}
	vector.Prefetch(d.slots, scratch[:len(numbers)])
}

func (d *dictionary) codeBytes(value []byte) int32 {
	key := maphash.Bytes(d.seed, value)
	for slot := d.home(key); ; slot = (slot + 1) & (len(d.slots) - 1) {
		code := d.slots[slot] - 1
		if code < 0 {
			code = d.insert(slot, key, value)
			d.entries.offsets = append(d.entries.offsets, int32(len(d.entries.data)))
			return code
		}
		if d.keys[code] == key && bytes.Equal(d.entries.at(int(code), 0), value) {
			return code
		}
	}
}

// appendPlain adds an entry in the PLAIN encoding.
func (d *dictionary) appendPlain(buf []byte, code int32, width int) []byte {
	if width == 0 {
		return appendPrefixed(buf, d.entries.at(int(code), 0))
	}
	return append(buf, d.entries.at(int(code), width)...)
}
