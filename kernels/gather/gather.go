// Package gather takes rows from all the columns of a batch.
package gather

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
)

// Selected returns the given rows of a batch, which must be in ascending order and not repeat.
func Selected(a *kernels.Arena, in column.Batch, rows []int32) column.Batch {
	if len(rows) == in.Rows {
		return in
	}
	return Rows(a, in, rows)
}

// Rows returns the given rows of a batch, which may be in any order. A nil column stays nil.
func Rows(a *kernels.Arena, in column.Batch, rows []int32) column.Batch {
	out := column.Batch{Columns: make([]arrow.Array, len(in.Columns)), Rows: len(rows)}
	for i, col := range in.Columns {
		// A key column often appears twice, and is then gathered once. Only the first four columns are searched, since a batch
		// may have thousands.
		if first := slices.Index(in.Columns[:min(i, 4)], col); first >= 0 {
			out.Columns[i] = out.Columns[first]
		} else if col != nil {
			out.Columns[i] = kernels.Take(a, col, rows)
		}
	}
	return out
}
