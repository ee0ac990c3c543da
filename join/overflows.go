package join

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
)

// An overflow describes the rows of a key that did not fit in its head. They are numbered in order of arrival, and row n is in
// page n / pageRows.
type overflow struct {
	// Rows before start have been evicted, and end is the next row's number.
	start, end int64
	// latest is the latest expiry of any of these rows.
	latest int64
	// lookup is the index of the key's last page among those that assignPages is looking up. It may be stale, and is not saved.
	lookup int32
}

// overflows is the store of each head's overflow.
type overflows struct{ byHead []overflow }

func (o *overflows) Grow(n int)   { o.byHead = column.Grow(o.byHead, n) }
func (o *overflows) Bytes() int64 { return column.SizeOf(o.byHead) }

func (o *overflows) Reset(ids []int32) {
	for _, id := range ids {
		o.byHead[id] = overflow{}
	}
}

func (o *overflows) State(a *kernels.Arena, ids []int32) []arrow.Array {
	starts, startColumn := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(ids), nil)
	ends, endColumn := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(ids), nil)
	latest, latestColumn := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(ids), nil)
	for i, id := range ids {
		starts[i], ends[i], latest[i] = o.byHead[id].start, o.byHead[id].end, o.byHead[id].latest
	}
	return []arrow.Array{startColumn, endColumn, latestColumn}
}

func (o *overflows) Merge(_ *kernels.Arena, ids []int32, state []arrow.Array) error {
	starts, ends, latest := column.Values[int64](state[0]), column.Values[int64](state[1]), column.Values[int64](state[2])
	for i, id := range ids {
		o.byHead[id] = overflow{start: starts[i], end: ends[i], latest: latest[i]}
	}
	return nil
}
