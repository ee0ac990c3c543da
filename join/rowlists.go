package join

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// rowLists is a store of values that gives each entry of a table a linked list of rows. The rows of all lists share one set of
// columns, and a row's position there is its slot.
type rowLists struct {
	// saved is the type of a row in State: its columns, and then its matched flag.
	saved   *arrow.StructType
	lists   []rowList // by entry
	columns []*dense.Values
	// next and matched are indexed by slot.
	next    []link
	matched []bool
	free    []int32
}

type rowList struct {
	newest link
	length int32
}

// A link is one more than a slot, so that zero ends a list.
type link int32

func (l link) slot() int32 { return int32(l) - 1 }

func newRowLists(columns []arrow.Field) *rowLists {
	matched := arrow.Field{Name: matchedField, Type: arrow.FixedWidthTypes.Boolean, Nullable: true}
	l := &rowLists{saved: arrow.StructOf(append(columns[:len(columns):len(columns)], matched)...)}
	for _, field := range columns {
		l.columns = append(l.columns, dense.NewFullValues(field.Type))
	}
	return l
}

const matchedField = "_matched"

func (l *rowLists) Grow(n int)  { l.lists = column.Grow(l.lists, n) }
func (l *rowLists) Rows() int64 { return int64(len(l.next) - len(l.free)) }

func (l *rowLists) Bytes() int64 {
	total := column.SizeOf(l.lists) + column.SizeOf(l.next) + column.SizeOf(l.matched) + column.SizeOf(l.free)
	for _, values := range l.columns {
		total += values.Bytes()
	}
	return total
}

// add appends each of rows to the list ids[row]. Columns and matched are indexed by row too.
func (l *rowLists) add(a *kernels.Arena, rows, ids []int32, columns []arrow.Array, matched column.Bitmap) {
	slots := column.Scratch[int32](a, len(ids))
	for i, slot := range l.allocate(a, len(rows)) {
		row := rows[i]
		slots[row], l.matched[slot] = slot, matched.Get(int(row))
		l.push(&l.lists[ids[row]], slot)
	}
	for i, values := range l.columns {
		values.Grow(len(l.next))
		values.SetRows(a, rows, slots, columns[i])
	}
}

func (l *rowLists) push(list *rowList, slot int32) {
	l.next[slot], list.newest = list.newest, link(slot+1)
	list.length++
}

func (l *rowLists) allocate(a *kernels.Arena, n int) []int32 {
	reused := min(n, len(l.free))
	slots := vector.Sequence(a, len(l.next)-reused, n)
	copy(slots, l.free[len(l.free)-reused:])
	l.free = l.free[:len(l.free)-reused]
	span := len(l.next) + n - reused
	column.CheckOffset(span)
	l.next, l.matched = column.Grow(l.next, span), column.Grow(l.matched, span)
	return slots
}

// release frees slots that are in no list any more.
func (l *rowLists) release(slots []int32) {
	for _, values := range l.columns {
		values.Reset(slots)
	}
	l.free = append(l.free, slots...)
}

// sortFree sorts the free slots, so that rows which arrive together are adjacent in memory again.
func (l *rowLists) sortFree(a *kernels.Arena) {
	defer a.Rewind(a.Mark())
	free := column.NewBitmap(a, len(l.next))
	for _, slot := range l.free {
		free.Set(int(slot))
	}
	copy(l.free, kernels.SelectBits(a, free, len(l.next)))
}

// slots returns the rows of some lists: those of ids[i] are from offsets[i] to offsets[i+1], oldest first.
func (l *rowLists) slots(a *kernels.Arena, ids []int32) (offsets, slots []int32) {
	offsets = column.Scratch[int32](a, len(ids)+1)
	offsets[0] = 0
	first, last := link(len(l.next)), link(0)
	for i, id := range ids {
		list := l.lists[id]
		offsets[i+1], first, last = offsets[i]+list.length, min(first, list.newest), max(last, list.newest)
	}
	if first < last && int(last-first) < 8*int(offsets[len(ids)]) {
		prefetchLinks(l.next[first:last])
	}
	slots = column.Scratch[int32](a, int(offsets[len(ids)]))
	for first := 0; first < len(ids); first += parallelWalks {
		l.walk(slots, offsets[first+1:], ids[first:min(first+parallelWalks, len(ids))])
	}
	return offsets, slots
}

// prefetchLinks loads links into the CPU cache sequentially, which is many times faster than loading them in list order.
func prefetchLinks(links []link) {
	var sum link
	for i := 0; i < len(links); i += 16 {
		sum += links[i]
	}
	vector.Use(sum)
}

// parallelWalks is how many lists are walked at once, so that their cache misses overlap.
const parallelWalks = 64

// walk writes the slots of each list backwards from its end.
func (l *rowLists) walk(slots, ends, ids []int32) {
	type walker struct {
		row link
		at  int32
	}
	var walkers [parallelWalks]walker
	next, left := l.next, uint64(0)
	for i, id := range ids {
		walkers[left] = walker{l.lists[id].newest, ends[i] - 1}
		left += vector.Bit(l.lists[id].newest != 0)
	}
	for left > 0 {
		walking := walkers[:left]
		left = 0
		for _, w := range walking {
			older := next[w.row.slot()]
			slots[w.at], walkers[left%parallelWalks] = w.row.slot(), walker{older, w.at - 1}
			left += vector.Bit(older != 0)
		}
	}
}

func (l *rowLists) Reset(ids []int32) {
	kept := len(l.free)
	for _, id := range ids {
		for row := l.lists[id].newest; row != 0; row = l.next[row.slot()] {
			l.free = append(l.free, row.slot())
		}
		l.lists[id] = rowList{}
	}
	freed := l.free[kept:]
	l.free = l.free[:kept]
	l.release(freed)
}

// State returns one column, of lists of rows.
func (l *rowLists) State(a *kernels.Arena, ids []int32) []arrow.Array {
	offsets, slots := l.slots(a, ids)
	var fields []arrow.Array
	for _, values := range l.columns {
		fields = append(fields, values.Get(a, slots))
	}
	bits, matched := column.NewBools(a, len(slots), nil)
	for row, slot := range slots {
		if l.matched[slot] {
			bits.Set(row)
		}
	}
	rows := column.NewStruct(a, l.saved, len(slots), append(fields, matched), nil)
	return []arrow.Array{column.NewList(a, arrow.ListOf(l.saved), offsets, rows, nil)}
}

func (l *rowLists) Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error {
	if len(ids) == 0 {
		return nil
	}
	offsets, rows := column.Elements(state[0])
	fields := column.Fields(column.Slice(a, rows, int(offsets[0]), int(offsets[len(ids)])))
	owners := column.Scratch[int32](a, int(offsets[len(ids)]-offsets[0]))[:0]
	for i, id := range ids {
		for range offsets[i+1] - offsets[i] {
			owners = append(owners, id)
		}
	}
	l.add(a, vector.Sequence(a, 0, len(owners)), owners, fields, column.Bools(fields[len(l.columns)]))
	return nil
}
