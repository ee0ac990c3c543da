package column

import (
	"slices"
	"unsafe"
)

// maxChunkBytes limits how much is copied or cleared at once. The runtime cannot preempt either operation, and a garbage
// collector that is waiting for one spins and slows it down with signals.
const maxChunkBytes = 256 << 10

// Grow returns s with at least n values. The new ones are zero.
func Grow[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	return growSlow(s, n)
}

func growSlow[T any](s []T, n int) []T {
	var value T
	step := 1 + maxChunkBytes/max(int(unsafe.Sizeof(value)), 1)
	if n > cap(s) {
		// Doubling is cheap, because the operating system backs a page with memory only when it is first written.
		grown := make([]T, 0, max(n, 2*cap(s)))
		for some := range slices.Chunk(s, step) {
			grown = appendChunk(grown, some)
		}
		s = grown
	}
	// Clear even new memory. A page that is read before it is written takes two page faults, and the second interrupts every core.
	for some := range slices.Chunk(s[len(s):n], step) {
		clearChunk(some)
	}
	return s[:n]
}

// appendChunk and clearChunk are not inlined, because a function call is where a goroutine yields to the garbage collector.
//
//go:noinline
func appendChunk[T any](s, more []T) []T { return append(s, more...) }

//go:noinline
func clearChunk[T any](s []T) { clear(s) }

// SizeOf returns the bytes that the values of s take.
func SizeOf[T any](s []T) int64 {
	var value T
	return int64(len(s)) * int64(unsafe.Sizeof(value))
}
