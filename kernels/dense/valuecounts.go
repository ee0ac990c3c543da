package dense

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// NewValueCounts returns an accumulator that counts how often each value occurs. Its
// arguments are a value of type dt and an int64 weight. Its result is a list of
// structs of a value and its count, in ascending order and without NULLs.
func NewValueCounts(dt arrow.DataType) Accumulator {
	return &valueCounts{dt: dt, seen: NewKeyTable([]arrow.DataType{arrow.PrimitiveTypes.Int32, dt})}
}

type valueCounts struct {
	chains
	dt     arrow.DataType
	seen   *KeyTable // keyed by a group's id and a value; its ids are the chains' items
	counts []int64   // by item
}

func (t *valueCounts) Grow(n int)   { t.groups = column.Grow(t.groups, n) }
func (t *valueCounts) Bytes() int64 { return t.bytes() + t.seen.Bytes() + column.SizeOf(t.counts) }

func (t *valueCounts) Reset(ids []int32) {
	items := t.items(nil, ids)
	t.seen.Remove(items)
	scatter(t.counts, items, 0)
	scatter(t.groups, ids, chain{})
}

func (t *valueCounts) Update(a *kernels.Arena, ids []int32, args []arrow.Array) error {
	values, weights := args[0], args[1]
	if valid := column.ValidInAll(a, values, weights); valid != nil {
		rows := kernels.SelectBits(a, valid, len(ids))
		ids, values, weights = vector.Pick(a, ids, rows), kernels.Take(a, values, rows), kernels.Take(a, weights, rows)
	}
	owners, owner := column.NewFixed[int32](a, arrow.PrimitiveTypes.Int32, len(ids), nil)
	copy(owners, ids)
	items, added := t.seen.Insert(a, []arrow.Array{owner, values}, len(ids))
	t.next, t.counts = column.Grow(t.next, t.seen.Span()), column.Grow(t.counts, t.seen.Span())
	for _, row := range added {
		t.link(ids[row], items[row])
	}
	addTo(t.counts, items, column.Values[int64](weights))
	return nil
}

func (t *valueCounts) Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error {
	owners, entries := unnest(a, ids, state[0])
	return t.Update(a, owners, column.Fields(entries))
}

func (t *valueCounts) State(a *kernels.Arena, ids []int32) []arrow.Array {
	entry := arrow.StructOf(
		arrow.Field{Name: "value", Type: t.dt, Nullable: true},
		arrow.Field{Name: "count", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	)
	return []arrow.Array{t.lists(a, arrow.ListOf(entry), ids, func(items []int32) arrow.Array {
		fields := []arrow.Array{t.seen.Key(a, 1, items), fixedOf(a, arrow.PrimitiveTypes.Int64, t.counts, items, nil)}
		return column.NewStruct(a, entry, len(items), fields, nil)
	})}
}

func (t *valueCounts) Result(a *kernels.Arena, ids []int32) (arrow.Array, error) {
	lists := t.State(a, ids)[0]
	offsets, entries := column.Elements(lists)
	values := column.Fields(entries)[0]
	order, sorted := vector.ValueComparator(values, values), vector.Sequence(a, 0, entries.Len())
	for i := range ids {
		slices.SortFunc(sorted[offsets[i]:offsets[i+1]], func(x, y int32) int { return order(int(x), int(y)) })
	}
	return column.NewList(a, lists.DataType(), offsets, kernels.Take(a, entries, sorted), nil), nil
}
