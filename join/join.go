// Package join joins a stream with a static table, or with another stream.
//
// A join stores one side as columns, with an index from key to rows. It first finds pairs of row numbers, and only then
// gathers the columns that are needed.
//
// The operators are driven like those of package arrowexec, and likewise do not validate their options.
package join

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A Kind says which rows a join emits.
type Kind uint8

// These are the kinds of join with a static table. The stream is the left side.
const (
	Inner Kind = iota
	LeftOuter
	LeftSemi
	LeftAnti
)

// matchable returns the rows whose key can equal another key: those that have no NULL, except in null-safe key columns.
func matchable(a *kernels.Arena, keys []arrow.Array, nullSafe []bool, n int) []int32 {
	var valid column.Validity
	for i, key := range keys {
		if !nullSafe[i] {
			valid = column.Intersect(a, valid, column.Valid(key), n)
		}
	}
	if valid == nil {
		return vector.Sequence(a, 0, n)
	}
	return kernels.SelectBits(a, valid, n)
}
