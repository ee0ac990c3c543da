package dense

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
)

// Stores is a Store made of several others. Its state is the columns of each in turn. The zero value has no stores.
type Stores struct {
	stores []Store
	widths []int
}

// Add appends a store.
func (s *Stores) Add(store Store) {
	s.stores = append(s.stores, store)
	s.widths = append(s.widths, len(store.State(column.Heap(), nil)))
}

// Grow grows every store.
func (s *Stores) Grow(n int) {
	for _, store := range s.stores {
		store.Grow(n)
	}
}

// Reset empties ids in every store.
func (s *Stores) Reset(ids []int32) {
	for _, store := range s.stores {
		store.Reset(ids)
	}
}

// State returns the columns of each store in turn.
func (s *Stores) State(a *kernels.Arena, ids []int32) []arrow.Array {
	var state []arrow.Array
	for _, store := range s.stores {
		state = append(state, store.State(a, ids)...)
	}
	return state
}

// Merge gives each store its columns.
func (s *Stores) Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error {
	for i, store := range s.stores {
		if err := store.Merge(a, ids, state[:s.widths[i]]); err != nil {
			return err
		}
		state = state[s.widths[i]:]
	}
	return nil
}

// Bytes adds up the stores' memory.
func (s *Stores) Bytes() (total int64) {
	for _, store := range s.stores {
		total += store.Bytes()
	}
	return total
}
