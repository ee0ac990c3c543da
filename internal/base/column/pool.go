package column

import (
	"math/bits"
	"sync"
	"unsafe"
)

const (
	minSizeClass = 6  // 64 bytes, Arrow's alignment
	maxSizeClass = 24 // larger buffers are rare, and are left to the garbage collector
)

// A Pool is an Arrow allocator that reuses freed buffers, which are often still in the CPU cache, without zeroing them. The
// zero value is ready to use.
type Pool struct {
	classes [maxSizeClass + 1]sync.Pool
}

// classOf returns the size class of a buffer: the base-2 logarithm of its capacity.
func classOf(size int) int { return max(minSizeClass, bits.Len(uint(max(size, 1)-1))) }

// Allocate returns size bytes of arbitrary content.
func (p *Pool) Allocate(size int) []byte {
	class := classOf(size)
	if class > maxSizeClass {
		return make([]byte, size)
	}
	if first, ok := p.classes[class].Get().(*byte); ok {
		return unsafe.Slice(first, 1<<class)[:size]
	}
	return make([]byte, size, 1<<class)
}

// Reallocate returns size bytes that start with those of b.
func (p *Pool) Reallocate(size int, b []byte) []byte {
	if size <= cap(b) {
		return b[:size]
	}
	grown := p.Allocate(size)
	copy(grown, b)
	p.Free(b)
	return grown
}

// Free takes back a buffer from Allocate.
func (p *Pool) Free(b []byte) {
	if class := classOf(cap(b)); class <= maxSizeClass && cap(b) == 1<<class {
		p.classes[class].Put(unsafe.SliceData(b))
	}
}
