// Package join pairs the rows of a stream with those of a table, or of another stream.
//
// A join keeps a side as columns and an index from key to rows. It finds
// pairs of row numbers, and only then gathers the columns that are wanted.
// The operators are driven, and trust their options, as those of package arrowexec.
package join

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A Kind says which rows a join emits.
type Kind uint8

// The kinds of join. Left is the side that streams past.
const (
	Inner Kind = iota
	LeftOuter
	LeftSemi
	LeftAnti
)

// matchable returns the rows whose key can equal another: those without a NULL,
// but in the parts where NULL equals NULL.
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
