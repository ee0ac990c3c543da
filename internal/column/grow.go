package column

import "unsafe"

// Grow returns s with at least n values. The new ones are zero.
func Grow[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	if n > cap(s) {
		// Doubling costs little: the system lends pages only as they are first written.
		s = append(make([]T, 0, max(n, 2*cap(s))), s...)
	}
	// A new page that is read before it is written takes two faults, and the second interrupts every core.
	clear(s[len(s):n])
	return s[:n]
}

// SizeOf returns the bytes that the values of s take.
func SizeOf[T any](s []T) int64 {
	var value T
	return int64(len(s)) * int64(unsafe.Sizeof(value))
}
