// Package kernels holds the loops over Arrow buffers that queries spend their time in: compare, select, gather, arithmetic and
// hash, with Spark's semantics.
//
// A kernel looks at the type once per batch, and then loops over plain slices. It borrows its arguments, and its result
// belongs to the Arena that it was given. Rows are chosen with selection vectors, which are slices of int32 row numbers.
//
// Kernels take the Arrow types that represent Spark's: boolean, the signed integers, floats, decimal128, string, binary,
// date32, timestamps and durations in microseconds, intervals, list, map and struct. Where its comment says so, a kernel also
// takes a dictionary of strings or binaries with int32 indices. Any other type, or a row that does not exist, is a bug in the
// caller and may panic.
package kernels

import (
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// An Arena owns the arrays that kernels make, until its Reset, or a Rewind to an earlier
// Mark. To keep an array longer, call its Retain. One goroutine uses an arena at a time.
type Arena = column.Arena

// NewArena returns an empty arena that takes its memory from mem.
func NewArena(mem memory.Allocator) *Arena { return column.NewArena(mem) }
