package state

import (
	"math/bits"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// A filter is a blocked Bloom filter, which avoids a disk lookup for most new keys. All of a key's bits lie in one block, so a
// test costs one cache miss.
type filter struct {
	blocks [][4]uint64
	// capacityLeft is how many more keys can be added before the filter should be rebuilt.
	capacityLeft int
}

// filterBits is the number of bits per key. It gives about 1% false positives when the filter is full.
const filterBits = 10

// newFilter returns a filter for a table with the given number of keys. Building a filter reads all keys from disk, so it is
// sized for many more, as far as maxBytes allows. Even if it is too small, it accepts twice the keys before it counts as full.
func newFilter(keys int, maxBytes int64) filter {
	const minKeys, growth = 1 << 10, 16
	sized := max(minKeys, min(growth*keys, int(maxBytes*8/filterBits)))
	return filter{blocks: make([][4]uint64, sized*filterBits/256), capacityLeft: max(sized, 2*keys)}
}

func (f *filter) bytes() int64 { return column.SizeOf(f.blocks) }
func (f *filter) full() bool   { return f.capacityLeft < 0 }

// locate returns a hash's block, and a mask of two bits for each word of the block.
func (f *filter) locate(hash uint64) (block *[4]uint64, mask [4]uint64) {
	index, rest := bits.Mul64(hash, uint64(len(f.blocks)))
	rest = (rest ^ hash<<32) * 0x9E3779B97F4A7C15 >> 16
	for word := range mask {
		mask[word], rest = 1<<(rest&63)|1<<(rest>>6&63), rest>>12
	}
	return &f.blocks[index], mask
}

func (f *filter) add(hash uint64) {
	block, mask := f.locate(hash)
	for word := range mask {
		block[word] |= mask[word]
	}
	f.capacityLeft--
}

// test sets hits[i] if the key of hashes[i] may have been added. The first pass reads only one word of each block, in a loop
// that is short enough for the cache misses to overlap.
func (f *filter) test(hits []bool, hashes []uint64) {
	for i, hash := range hashes {
		index, _ := bits.Mul64(hash, uint64(len(f.blocks)))
		hits[i] = f.blocks[index][0] != 0
	}
	for i, hash := range hashes {
		block, mask := f.locate(hash)
		hits[i] = hits[i] && mask[0]&^block[0]|mask[1]&^block[1]|mask[2]&^block[2]|mask[3]&^block[3] == 0
	}
}
