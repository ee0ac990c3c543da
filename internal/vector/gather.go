package vector

import "github.com/arrowstream/arrowstream/internal/column"

const (
	// Stride is how many rows to prefetch for at a time: so few that their lines and pages stay until they are used.
	Stride = 256
	// cachedBytes is the size up to which a slice is likely to be in a core's cache.
	cachedBytes = 128 << 10
)

// Prefetch starts to bring the values at some rows into the cache, if they may be far from it. A row may be out of range.
func Prefetch[T any](values []T, rows []int32) {
	if column.SizeOf(values) > cachedBytes {
		prefetch(values, rows)
	}
}

// Gather copies from[rows[i]] to to[i]. The values must hold no pointers.
func Gather[T any](to, from []T, rows []int32) {
	if to = to[:len(rows)]; column.SizeOf(from) > cachedBytes {
		done := gatherFar(to, from, rows)
		to, rows = to[done:], rows[done:]
	}
	gather(to, from, rows)
}

// gather is unrolled, and kept apart from its callers, so that all it needs stays in registers.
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
