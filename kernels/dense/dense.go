// Package dense holds hash tables and accumulators. A KeyTable maps a batch of keys to small, dense ids. A Store, such as an
// aggregate's Accumulator, keeps its values in flat slices indexed by those ids.
//
// As in package kernels, arguments are borrowed and results belong to the arena.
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
	// Merge combines row i of state into ids[i], in order. Merging into an empty id restores the value.
	Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error
	// Bytes estimates the memory held.
	Bytes() int64
}

// An Accumulator computes an aggregate for many groups, each identified by an id.
type Accumulator interface {
	Store
	// Update adds row i of args to the group ids[i], in order. No argument is a dictionary.
	Update(a *kernels.Arena, ids []int32, args []arrow.Array) error
	// Result returns the aggregates of ids.
	Result(a *kernels.Arena, ids []int32) (arrow.Array, error)
}
