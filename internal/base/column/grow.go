package column

import (
	"slices"
	"unsafe"
)

// stepBytes is the most that is copied or cleared in one go. The runtime cannot interrupt
// either, and a collector that waits for one spins, and slows it down with signals.
const stepBytes = 256 << 10

// Grow returns s with at least n values. The new ones are zero.
func Grow[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	return lengthen(s, n)
}

func lengthen[T any](s []T, n int) []T {
	var value T
	step := 1 + stepBytes/max(int(unsafe.Sizeof(value)), 1)
	if n > cap(s) {
		// Doubling costs little: the system lends pages only as they are first written.
		grown := make([]T, 0, max(n, 2*cap(s)))
		for some := range slices.Chunk(s, step) {
			grown = appendStep(grown, some)
		}
		s = grown
	}
	// A new page that is read before it is written takes two faults, and the second interrupts every core.
	for some := range slices.Chunk(s[len(s):n], step) {
		clearStep(some)
	}
	return s[:n]
}

// A call is where a goroutine yields to the collector.
//
//go:noinline
func appendStep[T any](s, more []T) []T { return append(s, more...) }

//go:noinline
func clearStep[T any](s []T) { clear(s) }

// SizeOf returns the bytes that the values of s take.
func SizeOf[T any](s []T) int64 {
	var value T
	return int64(len(s)) * int64(unsafe.Sizeof(value))
}
