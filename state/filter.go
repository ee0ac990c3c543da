package state

import (
	"math/bits"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// A filter is a Bloom filter that keeps most new keys from being looked for on
// disk. All of a key's bits lie in one block, so that a test misses the cache once.
type filter struct {
	blocks [][4]uint64
	// room is how many more keys it was made for.
	room int
}

// filterBits for each key give about one false hit in a hundred when the filter is full.
const filterBits = 10

// newFilter returns a filter for a table that has so many keys. Making one reads
// them all, so it leaves room for many more: as far as its bytes allow, and beyond that for as many again.
func newFilter(keys int, mostBytes int64) filter {
	const fewestKeys, growth = 1 << 10, 16
	sized := max(fewestKeys, min(growth*keys, int(mostBytes*8/filterBits)))
	return filter{blocks: make([][4]uint64, sized*filterBits/256), room: max(sized, 2*keys)}
}

func (f *filter) bytes() int64 { return column.SizeOf(f.blocks) }
func (f *filter) full() bool   { return f.room < 0 }

// locate returns a hash's block, and two bits for each of its words.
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
	f.room--
}

// test says of each hash whether its key may have been added. The first pass
// tries one word of each block in a loop short enough for the cache misses to overlap.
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
