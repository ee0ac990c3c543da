package state

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
)

// KeyGroups is the number of groups that keys hash into, and so the maximum number of workers for a table. Each worker owns a
// range of groups.
const KeyGroups = 1024

// A Share is the range of key groups owned by worker number Part, out of Parts workers.
type Share struct{ Part, Parts int }

// groups returns the share's first key group and the one after its last.
func (s Share) groups() (from, to int) {
	return (s.Part*KeyGroups + s.Parts - 1) / s.Parts, ((s.Part+1)*KeyGroups + s.Parts - 1) / s.Parts
}

// A Router finds the worker that owns each key. The zero value is ready for one goroutine to use.
type Router struct{ hasher kernels.Hasher }

// Route divides the n rows of keys among parts workers. It returns each worker's rows in ascending order.
func (r *Router) Route(a *kernels.Arena, keys []arrow.Array, n, parts int) [][]int32 {
	owners, owner := column.NewFixed[int32](a, arrow.PrimitiveTypes.Int32, n, nil)
	for row, hash := range r.hasher.Hash(a, keys, n)[:len(owners)] {
		owners[row] = int32(hash % KeyGroups * uint64(parts) / KeyGroups)
	}
	if parts > maxVectorizedParts {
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

// maxVectorizedParts is the number of workers up to which one vectorized pass for each is as cheap as a counting sort.
const maxVectorizedParts = 4

// sortByOwner groups the rows by owner with a counting sort.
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
