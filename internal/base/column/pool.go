package column

import (
	"math/bits"
	"sync"
	"unsafe"
)

const (
	smallestClass = 6  // 64 bytes, Arrow's alignment
	largestClass  = 24 // larger buffers are rare, and left to the collector
)

// A Pool is an Arrow allocator that hands freed buffers out again, still warm
// in the cache and without zeroing them. The zero value is ready to use.
type Pool struct {
	classes [largestClass + 1]sync.Pool
}

func classOf(size int) int { return max(smallestClass, bits.Len(uint(max(size, 1)-1))) }

// Allocate returns size bytes of arbitrary content.
func (p *Pool) Allocate(size int) []byte {
	class := classOf(size)
	if class > largestClass {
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
	if class := classOf(cap(b)); class <= largestClass && cap(b) == 1<<class {
		p.classes[class].Put(unsafe.SliceData(b))
	}
}
