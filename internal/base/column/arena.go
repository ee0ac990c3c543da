// Package column reads and builds Arrow arrays as plain Go slices.
//
// Arrays are built in an Arena, which holds their only reference and releases it when the arena is rewound. Code that computes
// columns therefore never calls Release, and leaks nothing on an error. Code that keeps a column for longer calls Retain.
//
// Memory from an arena is not zeroed, and the value under a NULL is arbitrary.
package column

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// An Arena owns the arrays made while one batch is processed. One goroutine uses it at a time.
type Arena struct {
	mem  memory.Allocator
	held []interface{ Release() }
}

// NewArena returns an empty arena that takes its memory from mem.
func NewArena(mem memory.Allocator) *Arena { return &Arena{mem: mem} }

// Heap returns an arena on garbage-collected memory, which never needs to be reset. It suits constants, and anything else that
// lives as long as a query.
func Heap() *Arena { return NewArena(memory.DefaultAllocator) }

// Mark returns the arena's current position, to pass to Rewind.
func (a *Arena) Mark() int { return len(a.held) }

// Rewind releases everything made since mark.
func (a *Arena) Rewind(mark int) {
	for _, held := range a.held[mark:] {
		held.Release()
	}
	clear(a.held[mark:])
	a.held = a.held[:mark]
}

// Reset releases everything in the arena.
func (a *Arena) Reset() { a.Rewind(0) }

// Own transfers the caller's reference to arr to the arena, and returns arr.
func Own[T interface{ Release() }](a *Arena, arr T) T {
	a.held = append(a.held, arr)
	return arr
}

// Scratch returns n values of working memory. T must hold no pointers.
func Scratch[T any](a *Arena, n int) []T {
	values, _ := allocate[T](a, n)
	return values
}

func allocate[T any](a *Arena, n int) ([]T, *memory.Buffer) {
	var zero T
	buf := Own(a, memory.NewResizableBuffer(a.mem))
	buf.Resize(n * int(unsafe.Sizeof(zero)))
	return Cast[T](buf.Bytes()), buf
}

// assemble makes an array from buffers and children that the arena or a caller already holds.
func assemble(a *Arena, dt arrow.DataType, n int, valid Validity, children []arrow.Array, buffers ...*memory.Buffer) arrow.Array {
	bitmap, nulls := storeValidity(a, valid, n)
	childData := make([]arrow.ArrayData, len(children))
	for i, child := range children {
		childData[i] = child.Data()
	}
	data := array.NewData(dt, n, append([]*memory.Buffer{bitmap}, buffers...), childData, nulls, 0)
	defer data.Release()
	return Own(a, array.MakeFromData(data))
}

func storeValidity(a *Arena, valid Validity, n int) (*memory.Buffer, int) {
	nulls := valid.Nulls(n)
	if nulls == 0 {
		return nil, 0
	}
	bits, buf := allocate[byte](a, bitmapBytes(n))
	clear(bits[copy(bits, valid[:(n+7)/8]):])
	return buf, nulls
}

// Cast reinterprets the memory of a slice as values of another type. Neither type may contain pointers.
func Cast[To, From any](from []From) []To {
	var to To
	var one From
	size := len(from) * int(unsafe.Sizeof(one)) / int(unsafe.Sizeof(to))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), size)
}
