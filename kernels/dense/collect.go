package dense

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// chains link the items of each group into a list, in order of arrival. A link is an item's number plus one, so that zero ends a list.
type chains struct {
	groups []chain
	next   []int32 // by item
}

type chain struct{ first, last, length int32 }

func (c *chains) link(group, item int32) {
	g := &c.groups[group]
	if g.length == 0 {
		g.first = item + 1
	} else {
		c.next[g.last] = item + 1
	}
	c.next[item], g.last = 0, item
	g.length++
}

// items appends the items of the groups to buf.
func (c *chains) items(buf, groups []int32) []int32 {
	for _, group := range groups {
		for link := c.groups[group].first; link != 0; link = c.next[link-1] {
			buf = append(buf, link-1)
		}
	}
	return buf
}

// lists returns a list array with a list for each group. Read returns the values of the items.
func (c *chains) lists(a *kernels.Arena, dt arrow.DataType, groups []int32, read func(items []int32) arrow.Array) arrow.Array {
	offsets, total := column.Scratch[int32](a, len(groups)+1), 0
	offsets[0] = 0
	for i, group := range groups {
		total += int(c.groups[group].length)
		offsets[i+1] = int32(total)
	}
	column.CheckOffset(total)
	return column.NewList(a, dt, offsets, read(c.items(column.Scratch[int32](a, total)[:0], groups)), nil)
}

func (c *chains) bytes() int64 { return column.SizeOf(c.groups) + column.SizeOf(c.next) }

// unnest returns the elements of lists, each with the id of its row.
func unnest(a *kernels.Arena, ids []int32, lists arrow.Array) ([]int32, arrow.Array) {
	offsets, elements := column.Elements(lists)
	first, end := offsets[0], offsets[len(ids)]
	owners := column.Scratch[int32](a, int(end-first))
	for row, id := range ids {
		vector.Fill(owners[offsets[row]-first:offsets[row+1]-first], id)
	}
	return owners, column.Slice(a, elements, int(first), int(end))
}

// NewCollect returns collect_list, which leaves NULLs out. Its result is of the list type dt.
func NewCollect(dt *arrow.ListType) Accumulator { return &collect{dt: dt, values: newCells(dt.Elem())} }

type collect struct {
	chains
	dt     *arrow.ListType
	values cells // by item
	free   []int32
}

func (c *collect) Grow(n int)   { c.groups = column.Grow(c.groups, n) }
func (c *collect) Bytes() int64 { return c.bytes() + c.values.bytes() + column.SizeOf(c.free) }

func (c *collect) Reset(ids []int32) {
	kept := len(c.free)
	c.free = c.items(c.free, ids)
	c.values.unset(c.free[kept:])
	scatter(c.groups, ids, chain{})
}

func (c *collect) Update(a *kernels.Arena, ids []int32, args []arrow.Array) error {
	ids, values := withoutNulls(a, ids, args[0])
	reused := min(len(ids), len(c.free))
	items := vector.Sequence(a, len(c.next)-reused, len(ids))
	copy(items, c.free[len(c.free)-reused:])
	c.free = c.free[:len(c.free)-reused]
	column.CheckOffset(len(c.next) + len(ids))
	c.next = column.Grow(c.next, len(c.next)+len(ids)-reused)
	c.values.grow(len(c.next))
	c.values.set(column.Flatten(a, values), vector.Sequence(a, 0, len(ids)), items)
	for i, id := range ids {
		c.link(id, items[i])
	}
	return nil
}

func (c *collect) Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error {
	ids, values := unnest(a, ids, state[0])
	return c.Update(a, ids, []arrow.Array{values})
}

func (c *collect) State(a *kernels.Arena, ids []int32) []arrow.Array {
	return []arrow.Array{c.lists(a, c.dt, ids, func(items []int32) arrow.Array {
		return column.Unflatten(a, c.values.get(a, items), c.dt.Elem())
	})}
}

func (c *collect) Result(a *kernels.Arena, ids []int32) (arrow.Array, error) {
	return c.State(a, ids)[0], nil
}

// NewDistinct returns an accumulator that passes each distinct row of a group's
// arguments, which have the given types, to inner once.
func NewDistinct(inner Accumulator, args []arrow.DataType) Accumulator {
	types := append([]arrow.DataType{arrow.PrimitiveTypes.Int32}, args...)
	return &distinct{Accumulator: inner, seen: NewKeyTable(types)}
}

// A distinct's state is the distinct rows that it has seen. Merge recomputes the inner accumulator from them.
type distinct struct {
	Accumulator
	chains
	seen *KeyTable // keyed by a group's id and the arguments; its ids are the chains' items
}

func (d *distinct) Grow(n int) {
	d.groups = column.Grow(d.groups, n)
	d.Accumulator.Grow(n)
}

func (d *distinct) Bytes() int64 { return d.bytes() + d.seen.Bytes() + d.Accumulator.Bytes() }

func (d *distinct) Reset(ids []int32) {
	d.seen.Remove(d.items(nil, ids))
	scatter(d.groups, ids, chain{})
	d.Accumulator.Reset(ids)
}

func (d *distinct) Update(a *kernels.Arena, ids []int32, args []arrow.Array) error {
	owners, owner := column.NewFixed[int32](a, arrow.PrimitiveTypes.Int32, len(ids), nil)
	copy(owners, ids)
	items, added := d.seen.Insert(a, append([]arrow.Array{owner}, args...), len(ids))
	d.next = column.Grow(d.next, d.seen.Span())
	for _, row := range added {
		d.link(ids[row], items[row])
	}
	fresh := make([]arrow.Array, len(args))
	for i, arg := range args {
		fresh[i] = kernels.Take(a, arg, added)
	}
	return d.Accumulator.Update(a, vector.Pick(a, ids, added), fresh)
}

func (d *distinct) Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error {
	var owners []int32
	args := make([]arrow.Array, len(state))
	for i, lists := range state {
		owners, args[i] = unnest(a, ids, lists)
	}
	return d.Update(a, owners, args)
}

func (d *distinct) State(a *kernels.Arena, ids []int32) []arrow.Array {
	state := make([]arrow.Array, len(d.seen.types)-1)
	for i := range state {
		state[i] = d.lists(a, arrow.ListOf(d.seen.types[i+1]), ids, func(items []int32) arrow.Array {
			return d.seen.Key(a, i+1, items)
		})
	}
	return state
}
