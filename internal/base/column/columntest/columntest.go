// Package columntest makes and prints Arrow arrays for tests. Its allocator exposes leaks, reads of uninitialized bytes, and
// use after release.
package columntest

import (
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// Allocator returns an allocator that fills new and freed buffers with garbage, and fails the test if any buffer is still held
// when the test ends.
func Allocator(t testing.TB) memory.Allocator {
	a := &poisoned{}
	t.Cleanup(func() {
		if held := a.held.Load(); held != 0 {
			t.Errorf("%d bytes were never released; to see where they came from, use memory.NewCheckedAllocator, which is far slower", held)
		}
	})
	return a
}

// Held returns the bytes that an allocator from Allocator has handed out and that have not been freed.
func Held(mem memory.Allocator) int64 { return mem.(*poisoned).held.Load() }

// Arena returns an arena on Allocator that is reset when the test ends.
func Arena(t testing.TB) *column.Arena {
	a := column.NewArena(Allocator(t))
	t.Cleanup(a.Reset)
	return a
}

// Parse makes an array from a JSON list, in arrow-go's notation.
func Parse(t testing.TB, dt arrow.DataType, list string) arrow.Array {
	t.Helper()
	arr, _, err := array.FromJSON(memory.DefaultAllocator, dt, strings.NewReader(list))
	if err != nil {
		t.Fatalf("parsing %s as %s: %v", list, dt, err)
	}
	return arr
}

// JSON prints an array as the compact JSON list that Parse reads.
func JSON(t testing.TB, arr arrow.Array) string {
	t.Helper()
	text, err := json.Marshal(arr)
	if err != nil {
		t.Fatalf("printing %s: %v", arr.DataType(), err)
	}
	return string(text)
}

type poisoned struct{ held atomic.Int64 }

func (p *poisoned) Allocate(size int) []byte {
	p.held.Add(int64(size))
	return poison(memory.DefaultAllocator.Allocate(size))
}

func (p *poisoned) Reallocate(size int, old []byte) []byte {
	b := p.Allocate(size)
	copy(b, old)
	p.Free(old)
	return b
}

func (p *poisoned) Free(b []byte) {
	p.held.Add(-int64(len(poison(b))))
}

func poison(b []byte) []byte {
	memory.Set(b, 0xA5)
	return b
}
