package join

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/kernels/vector"
	"github.com/arrowstream/arrowstream/state"
)

// pageRows is the maximum number of rows in one entry of state. An entry is saved and spilled whole, so this bounds the cost
// of one row's arrival or eviction.
const pageRows = 64

// A side holds the stored rows of one input of a join. A key's first rows are in an entry called its head, and any further
// rows are in numbered overflow pages. A hot key is thus many small entries, and may be larger than memory.
type side struct {
	Side
	arena *kernels.Arena
	// first is the number of the side's first column in a joined pair.
	first int

	heads, pages rowTable
	overflows    *overflows // by head

	added, removed int64
}

// A rowTable is a table whose values are lists of rows. An entry falls due when its earliest row does.
type rowTable struct {
	table *state.Table
	*rowLists
}

func newSide(env arrowexec.Env, keys []arrow.DataType, options Side, first int) *side {
	s := &side{Side: options, arena: env.NewArena(), first: first}
	spec := state.Spec{Keys: keys, PartitionKeys: len(keys), NewValues: func() dense.Store {
		s.heads.rowLists, s.overflows = newRowLists(s.Columns), &overflows{}
		both := headValues{Counted: s.heads.rowLists, Stores: &dense.Stores{}}
		both.Add(s.heads.rowLists)
		both.Add(s.overflows)
		return both
	}}
	if s.Expires {
		spec.ExpiryBucket = state.DefaultExpiryBucket
	}
	s.heads.table = env.NewTable(spec)
	spec.Keys, spec.NewValues = append(slices.Clip(keys), arrow.PrimitiveTypes.Int64), func() dense.Store {
		s.pages.rowLists = newRowLists(s.Columns)
		return s.pages.rowLists
	}
	s.pages.table = env.NewTable(spec)
	return s
}

type headValues struct {
	*dense.Stores
	state.Counted
}

// dueTimes returns the watermark at which each row with the given time can be evicted.
func (s *side) dueTimes(a *kernels.Arena, times []int64) []int64 {
	due := column.Scratch[int64](a, len(times))
	earliest, latest := math.MinInt64+1-min(s.Lifetime, 0), state.Never-max(s.Lifetime, 0)
	for row, time := range times {
		due[row] = min(max(time, earliest), latest) + s.Lifetime
	}
	return due
}

// store adds rows to the state. Matched says which of them have already found a match.
func (s *side) store(a *kernels.Arena, keys, rows arrowexec.Batch, matched column.Bitmap) error {
	ids, _, err := s.heads.table.Insert(a, keys.Columns, rows.Rows)
	if err != nil {
		return err
	}
	s.added += int64(rows.Rows)
	var due []int64
	if s.Expires {
		due = s.dueTimes(a, column.Values[int64](rows.Columns[s.Time]))
	}
	fitting, extra := s.splitByRoom(a, ids)
	s.heads.put(a, fitting, ids, rows, matched, due)
	if len(extra) == 0 {
		return nil
	}
	if err := s.assignPages(a, keys, extra, ids, due); err != nil {
		return err
	}
	s.pages.put(a, extra, ids, rows, matched, due)
	return nil
}

// assignPages assigns the extra rows, which do not fit in their heads, to overflow pages. It replaces ids[row] with the id of
// the row's page.
func (s *side) assignPages(a *kernels.Arena, keys arrowexec.Batch, extra, ids []int32, due []int64) error {
	// Each page is looked up once, by the first of the rows that go in it.
	firsts, heads := column.Scratch[int32](a, len(extra))[:0], column.Scratch[int32](a, len(extra))[:0]
	numbers, pages := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(extra), nil)
	for _, row := range extra {
		o := &s.overflows.byHead[ids[row]]
		if o.end%pageRows == 0 || int(o.lookup) >= len(heads) || heads[o.lookup] != ids[row] {
			o.lookup, numbers[len(heads)] = int32(len(heads)), o.end/pageRows
			firsts, heads = append(firsts, row), append(heads, ids[row])
		}
		if s.Expires && (o.end == 0 || due[row] > o.latest) {
			o.latest = due[row]
		}
		ids[row] = o.lookup
		o.end++
	}
	s.heads.table.Touch(heads)
	pageKeys := gather.Selected(a, keys, firsts).With(column.Slice(a, pages, 0, len(firsts)))
	found, _, err := s.pages.table.Insert(a, pageKeys.Columns, len(firsts))
	if err != nil {
		return err
	}
	for _, row := range extra {
		ids[row] = found[ids[row]]
	}
	return nil
}

// splitByRoom returns the rows that fit in their heads, and those that do not.
func (s *side) splitByRoom(a *kernels.Arena, ids []int32) (fitting, extra []int32) {
	fitting, extra = column.Scratch[int32](a, len(ids)), column.Scratch[int32](a, len(ids))
	lists, fits := s.heads.lists, 0
	for row, id := range ids {
		room := vector.Bit(lists[id].length < pageRows) // a branch would be mispredicted, as rows with hot keys come at random
		fitting[fits], extra[row-fits] = int32(row), int32(row)
		lists[id].length += int32(room)
		fits += int(room)
	}
	for _, row := range fitting[:fits] {
		lists[ids[row]].length--
	}
	return fitting[:fits], extra[:len(ids)-fits]
}

// put adds some rows, each to the entry ids[row]. Due is nil if rows never expire.
func (s rowTable) put(a *kernels.Arena, chosen, ids []int32, rows arrowexec.Batch, matched column.Bitmap, due []int64) {
	s.table.Touch(vector.Pick(a, ids, chosen))
	s.add(a, chosen, ids, rows.Columns, matched)
	if due == nil {
		return
	}
	for _, row := range chosen {
		if due[row] < s.table.Expiry(ids[row]) {
			s.table.Schedule(ids[row], due[row])
		}
	}
}

// evictEarly evicts before the micro-batch ends. It does nothing on an outer side, where eviction emits rows.
func (s *side) evictEarly(through int64) error {
	if s.Outer {
		return nil
	}
	return s.evict(through, nil)
}

// evict removes the rows that are due at or before through. On an outer side, it first calls unmatched with those that never
// found a match.
func (s *side) evict(through int64, unmatched func(a *kernels.Arena, from *rowLists, slots []int32) error) error {
	for _, from := range []*rowTable{&s.pages, &s.heads} {
		before := s.removed
		err := from.table.Expire(through, func(a *kernels.Arena, ids []int32) error {
			gone := s.unlinkDue(a, from, ids, through)
			s.removed += int64(len(gone))
			defer from.release(gone)
			if !s.Outer {
				return nil
			}
			alone := column.Scratch[int32](a, len(gone))[:0]
			for _, slot := range gone {
				if !from.matched[slot] {
					alone = append(alone, slot)
				}
			}
			return unmatched(a, from.rowLists, alone)
		})
		if err != nil {
			return err
		}
		// Sorting passes over all slots, so it is done only when enough rows were evicted to amortize that.
		if s.removed-before > int64(len(from.next)/8) {
			from.sortFree(s.arena)
		}
	}
	return nil
}

// unlinkDue takes the rows that are due out of their lists, and reschedules the entries that are still needed.
func (s *side) unlinkDue(a *kernels.Arena, from *rowTable, ids []int32, through int64) (gone []int32) {
	offsets, slots := from.slots(a, ids)
	times := column.Values[int64](from.columns[s.Time].Get(a, slots))
	gone, kept := slots, column.Scratch[int32](a, len(ids))[:0]
	var due []int64 // nil if all are due, as is common
	if len(times) > 0 && s.dueTimes(a, []int64{vector.Summarize(times).Max})[0] > through {
		gone, due = slots[:0], s.dueTimes(a, times)
	}
	for i, id := range ids {
		list, next := rowList{}, int64(state.Never)
		for at := offsets[i]; due != nil && at < offsets[i+1]; at++ {
			if due[at] <= through {
				gone = append(gone, slots[at])
			} else {
				from.push(&list, slots[at])
				next = min(next, due[at])
			}
		}
		from.lists[id] = list
		needed := list.length > 0
		if from == &s.heads {
			// A head must outlive its pages, since they can be found only through it.
			if o := &s.overflows.byHead[id]; o.end > 0 && o.latest > through {
				needed, next = true, min(next, o.latest)
			} else {
				*o = overflow{}
			}
		}
		if needed {
			from.table.Schedule(id, next)
			kept = append(kept, id)
		}
	}
	from.table.Touch(kept)
	return gone
}
