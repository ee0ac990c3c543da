package state

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
)

// KeyGroups is the number of groups that keys hash into, and so the most
// workers that can share a table. Each worker owns a range of groups.
const KeyGroups = 1024

// A Share names the key groups that worker Part of Parts owns.
type Share struct{ Part, Parts int }

// groups returns the share's first key group and the one after its last.
func (s Share) groups() (from, to int) {
	return (s.Part*KeyGroups + s.Parts - 1) / s.Parts, ((s.Part+1)*KeyGroups + s.Parts - 1) / s.Parts
}

// A Router finds the worker that owns each key. The zero value is ready for one goroutine to use.
type Router struct{ hasher kernels.Hasher }

// Route returns, for each of parts workers, its rows among the n of keys, in ascending order.
func (r *Router) Route(a *kernels.Arena, keys []arrow.Array, n, parts int) [][]int32 {
	owners, owner := column.NewFixed[int32](a, arrow.PrimitiveTypes.Int32, n, nil)
	for row, hash := range r.hasher.Hash(a, keys, n)[:len(owners)] {
		owners[row] = int32(hash % KeyGroups * uint64(parts) / KeyGroups)
	}
	if parts > fewParts {
		return sortByOwner(a, owners, parts)
	}
	routed := make([][]int32, parts)
	wanted, part := column.NewFixed[int32](a, arrow.PrimitiveTypes.Int32, 1, nil)
	for i := range routed {
		wanted[0] = int32(i)
		routed[i] = kernels.Select(a, kernels.Compare(a, kernels.Equal, owner, part))
	}
	return routed
}

// fewParts is as many workers as can each have a vectorized pass for the cost of one that counts.
const fewParts = 4

func sortByOwner(a *kernels.Arena, owners []int32, parts int) [][]int32 {
	next := make([]int32, parts)
	for _, owner := range owners {
		next[owner]++
	}
	rows, routed, at := column.Scratch[int32](a, len(owners)), make([][]int32, parts), int32(0)
	for part, count := range next {
		routed[part], next[part] = rows[at:at+count], at
		at += count
	}
	for row, owner := range owners {
		rows[next[owner]] = int32(row)
		next[owner]++
	}
	return routed
}
