package vector

import (
	"unsafe"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

const (
	// Stride is how many rows to prefetch at a time. It is small enough that their cache lines and TLB entries stay until they
	// are used.
	Stride = 256
	// CachedBytes is the size up to which a slice is likely to be in a core's cache.
	CachedBytes = 128 << 10
)

// Prefetch starts to load the values at the given rows into the CPU cache, unless the slice is small enough to be there
// already. A row may be out of range.
func Prefetch[T any](values []T, rows []int32) {
	if column.SizeOf(values) > CachedBytes {
		prefetch(values, rows)
	}
}

// Use keeps the compiler from dropping loads that were made only to fill the cache.
//
//go:noinline
func Use[T any](T) {}

// Gather copies from[rows[i]] to to[i]. The values must hold no pointers.
func Gather[T any](to, from []T, rows []int32) {
	to = to[:len(rows)]
	if column.SizeOf(from) > CachedBytes {
		done := gatherFar(to, from, rows)
		to, rows = to[done:], rows[done:]
	}
	gather(to, from, rows)
}

// gather is unrolled and never inlined, so that all its variables stay in registers.
//
//go:noinline
func gather[T any](to, from []T, rows []int32) {
	i := 0
	for to = to[:len(rows)]; i < len(rows)-3; i += 4 {
		to[i], to[i+1], to[i+2], to[i+3] = from[rows[i]], from[rows[i+1]], from[rows[i+2]], from[rows[i+3]]
	}
	for ; i < len(rows); i++ {
		to[i] = from[rows[i]]
	}
}

// Pick gathers the given rows of a slice whose values hold no pointers.
func Pick[T any](a *column.Arena, values []T, rows []int32) []T {
	picked := column.Scratch[T](a, len(rows))
	Gather(picked, values, rows)
	return picked
}

// CopyValues concatenates byte strings into to, starting at offsets[0], and sets the remaining offsets. String i is at
// starts[i] in from, and has lengths[i] bytes.
func CopyValues[S int32 | int](to []byte, offsets []int32, from []byte, starts []S, lengths []int32) {
	at, ends := int(offsets[0]), offsets[1:][:len(starts)]
	for i, length := range lengths[:len(starts)] {
		// Fixed 16-byte moves are faster than a call of memmove. The next value overwrites any excess.
		if start := int(starts[i]); length <= 48 && start+48 <= len(from) && at+48 <= len(to) {
			place, value := (*[3][16]byte)(unsafe.Pointer(&to[at])), (*[3][16]byte)(unsafe.Pointer(&from[start]))
			place[0] = value[0]
			if length > 16 {
				place[1] = value[1]
				place[2] = value[2]
			}
		} else {
			copy(to[at:], from[start:start+int(length)])
		}
		at += int(length)
		ends[i] = int32(at)
	}
}
