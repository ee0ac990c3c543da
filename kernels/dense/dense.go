// Package dense keeps values by key. A KeyTable turns a batch of keys into small ids,
// and each Store, such as an aggregate's Accumulator, is flat slices indexed by those.
// It borrows arguments and makes results in an arena, as package kernels does.
package dense

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/kernels"
)

// A Store holds a value for each of a dense range of ids. One goroutine uses it.
type Store interface {
	// Grow makes room for the ids below n. New ids are empty.
	Grow(n int)
	// Reset empties ids, so that they can be used again.
	Reset(ids []int32)
	// State returns the values of ids, in a form that Merge takes.
	State(a *kernels.Arena, ids []int32) []arrow.Array
	// Merge folds row i of state into ids[i], in order. Into an empty id, it restores the value.
	Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error
	// Bytes estimates the memory held.
	Bytes() int64
}

// An Accumulator computes an aggregate for many groups, each named by an id.
type Accumulator interface {
	Store
	// Update folds row i of args into the group ids[i], in order. No argument is a dictionary.
	Update(a *kernels.Arena, ids []int32, args []arrow.Array) error
	// Result returns the aggregates of ids.
	Result(a *kernels.Arena, ids []int32) (arrow.Array, error)
}
