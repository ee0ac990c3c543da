// Package vector holds what the kernels and the accumulators both need: plain loops over
// slices, and Spark's order of values. The small ones are meant to be inlined.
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

// Fill doubles what it has written, since copy is vectorized and a loop of stores is not.
func Fill[T any](s []T, value T) {
	if len(s) == 0 {
		return
	}
	s[0] = value
	for done := 1; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

// Sequence returns the n rows from first on.
func Sequence(a *column.Arena, first, n int) []int32 {
	rows := column.Scratch[int32](a, n)
	done := 0
	if first == 0 {
		done = copy(rows, counting())
	}
	for i := done; i < n; i++ {
		rows[i] = int32(first + i)
	}
	return rows
}

// counting is the rows of a batch of the usual size, since copy is vectorized and a loop of stores is not.
var counting = sync.OnceValue(func() []int32 {
	rows := make([]int32, 8192)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
})
