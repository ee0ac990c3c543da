// Package vector holds what both the kernels and the accumulators need: plain loops over slices, and Spark's ordering of
// values. The small functions are meant to be inlined.
package vector

import (
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// Bit is 1 for true and 0 for false, without a branch.
func Bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// Fill sets every element of s to value. It doubles the filled part with copy, which is vectorized, whereas a loop of stores is not.
func Fill[T any](s []T, value T) {
	if len(s) == 0 {
		return
	}
	s[0] = value
	for done := 1; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

// Sequence returns the n consecutive row numbers that start at first.
func Sequence(a *column.Arena, first, n int) []int32 {
	rows := column.Scratch[int32](a, n)
	done := 0
	if first == 0 {
		done = copy(rows, firstRows())
	}
	for i := done; i < n; i++ {
		rows[i] = int32(first + i)
	}
	return rows
}

// firstRows holds the row numbers of a batch of the usual size. Copying them is vectorized, whereas a loop of stores is not.
var firstRows = sync.OnceValue(func() []int32 {
	rows := make([]int32, 8192)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
})
