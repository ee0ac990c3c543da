package window

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// sessionLists is a store that holds a linked list of sessions for each key, newest first.
//
// A list is merged if its sessions are in order and do not overlap. Most rows belong near the head of the list and keep it
// merged. Any other row becomes a session of its own, and is sorted and merged later along with many others. A row's cost is
// thus at most logarithmic in the list's length, in whatever order rows arrive.
type sessionLists struct {
	byKey []sessionList
	// all and measures are indexed by session id. Id zero is unused, and marks the end of a list.
	all      []session
	measures *dense.Measures
	free     []int32
	// ordered means that each row stays a separate session until the micro-batch ends, since a later row may belong between
	// two others.
	ordered bool
}

type sessionList struct {
	// oldest is valid only just after sortAndMerge or cut.
	newest, oldest, length int32
	// mergedLength is the length when the list was last merged. In ordered mode, all newer rows come before those sessions in
	// the list.
	mergedLength int32
}

type session struct {
	start, end int64
	older      int32
}

func newSessionLists(measures []arrowexec.Measure, ordered bool) *sessionLists {
	return &sessionLists{all: make([]session, 1), measures: dense.NewMeasures(measures), ordered: ordered}
}

// An outcome is what placing a row did to a list.
type outcome uint8

const (
	extended   outcome = iota // the row joined an existing session
	created                   // the row began a new session, in its correct position
	outOfOrder                // the list must be sorted and merged
)

// maxSearch is how many sessions a row passes in search of its position.
const maxSearch = 8

// prefetch loads the newest session of each key into the CPU cache.
func (l *sessionLists) prefetch(keys []int32) {
	var newest [vector.Stride]int32
	for i, key := range keys {
		newest[i] = l.byKey[key].newest
	}
	vector.Prefetch(l.all, newest[:len(keys)])
}

// place adds a row's interval to a key's list, and returns the session that the row is to be aggregated into.
func (l *sessionLists) place(key int32, start, end int64) (int32, outcome) {
	list := &l.byKey[key]
	if l.ordered {
		return l.insert(list, 0, start, end), outOfOrder
	}
	newer, id := int32(0), list.newest
	for steps := 0; id != 0 && l.all[id].start > end; steps++ {
		if steps == maxSearch {
			return l.insert(list, newer, start, end), outOfOrder
		}
		newer, id = id, l.all[id].older
	}
	s := &l.all[id]
	if id == 0 || s.end < start {
		return l.insert(list, newer, start, end), created
	}
	s.end = max(s.end, end)
	if start < s.start {
		s.start = start
		if s.older != 0 && l.all[s.older].end >= start {
			return id, outOfOrder
		}
	}
	return id, extended
}

// insert adds a session after the session newer, or at the head if newer is zero. The caller must grow the measures.
func (l *sessionLists) insert(list *sessionList, newer int32, start, end int64) (id int32) {
	if last := len(l.free) - 1; last >= 0 {
		id, l.free = l.free[last], l.free[:last]
	} else {
		column.CheckOffset(len(l.all) + 1)
		id, l.all = int32(len(l.all)), column.Grow(l.all, len(l.all)+1)
	}
	link := &list.newest
	if newer != 0 {
		link = &l.all[newer].older
	}
	l.all[id], *link = session{start, end, *link}, id
	list.length++
	return id
}

// hasDoubled reports whether a list has doubled in length and should be merged before the micro-batch ends. It reports each
// doubling once.
func (l *sessionLists) hasDoubled(key int32) bool {
	list := &l.byKey[key]
	if l.ordered || list.length/2 <= list.mergedLength+maxSearch {
		return false
	}
	list.mergedLength = list.length
	return true
}

// sortAndMerge sorts the lists of keys, and merges the sessions that overlap or touch. No key may be repeated.
func (l *sessionLists) sortAndMerge(a *kernels.Arena, keys []int32) error {
	offsets, all := l.oldestFirst(a, keys)
	absorbed, survivors := column.Scratch[int32](a, len(all))[:0], column.Scratch[int32](a, len(all))[:0]
	for i, key := range keys {
		ids, list := all[offsets[i]:offsets[i+1]], sessionList{}
		if l.ordered {
			slices.SortStableFunc(ids[l.byKey[key].mergedLength:], func(x, y int32) int {
				return cmp.Or(cmp.Compare(l.all[x].start, l.all[y].start), cmp.Compare(l.all[x].end, l.all[y].end))
			})
		}
		slices.SortStableFunc(ids, func(x, y int32) int { return cmp.Compare(l.all[x].start, l.all[y].start) })
		for len(ids) > 0 {
			merged, n := session{l.all[ids[0]].start, l.all[ids[0]].end, list.newest}, 1
			for ; n < len(ids) && l.all[ids[n]].start <= merged.end; n++ {
				merged.end = max(merged.end, l.all[ids[n]].end)
			}
			survivor := l.survivor(ids[:n])
			for _, id := range ids[:n] {
				if id != survivor {
					absorbed, survivors = append(absorbed, id), append(survivors, survivor)
				}
			}
			l.all[survivor], ids = merged, ids[n:]
			list = sessionList{newest: survivor, oldest: cmp.Or(list.oldest, survivor), length: list.length + 1, mergedLength: list.length + 1}
		}
		l.byKey[key] = list
	}
	if len(absorbed) == 0 {
		return nil
	}
	defer l.release(absorbed)
	return l.measures.Merge(a, survivors, l.measures.State(a, absorbed))
}

// survivor chooses the session that the others merge into. Unless order matters, that is the longest, whose accumulators are
// likely to be the most expensive to move.
func (l *sessionLists) survivor(ids []int32) int32 {
	if l.ordered {
		return ids[0]
	}
	return slices.MaxFunc(ids, func(x, y int32) int { return cmp.Compare(l.all[x].end-l.all[x].start, l.all[y].end-l.all[y].start) })
}

func (l *sessionLists) release(ids []int32) {
	l.measures.Reset(ids)
	l.free = append(l.free, ids...)
}

func (l *sessionLists) count(keys []int32) (total int) {
	for _, key := range keys {
		total += int(l.byKey[key].length)
	}
	return total
}

// oldestFirst returns the sessions of some keys: those of keys[i] are from offsets[i] to offsets[i+1].
func (l *sessionLists) oldestFirst(a *kernels.Arena, keys []int32) (offsets, ids []int32) {
	// Advancing all lists in lockstep lets the cache misses overlap.
	type walker struct{ id, at int32 }
	offsets, walkers := column.Scratch[int32](a, len(keys)+1), column.Scratch[walker](a, len(keys))[:0]
	offsets[0] = 0
	for i, key := range keys {
		list := l.byKey[key]
		offsets[i+1] = offsets[i] + list.length
		if list.length > 0 {
			walkers = append(walkers, walker{list.newest, offsets[i+1] - 1})
		}
	}
	ids = column.Scratch[int32](a, int(offsets[len(keys)]))
	for len(walkers) > 0 {
		for i, w := range walkers {
			ids[w.at], walkers[i] = w.id, walker{l.all[w.id].older, w.at - 1}
		}
		walkers = slices.DeleteFunc(walkers, func(w walker) bool { return w.id == 0 })
	}
	return offsets, ids
}

// sessionsOf returns the sessions of keys, oldest first within each key, and the key that owns each session.
func (l *sessionLists) sessionsOf(a *kernels.Arena, keys []int32) (ids, owners []int32) {
	offsets, ids := l.oldestFirst(a, keys)
	owners = column.Scratch[int32](a, len(ids))
	for i, key := range keys {
		for at := offsets[i]; at < offsets[i+1]; at++ {
			owners[at] = key
		}
	}
	return ids, owners
}

// cut removes the sessions that end at or before a time from merged lists, and returns them as sessionsOf does. The caller
// must release them.
func (l *sessionLists) cut(a *kernels.Arena, keys []int32, through int64) (ended, owners []int32) {
	offsets, ids := l.oldestFirst(a, keys)
	ended, owners = ids[:0], column.Scratch[int32](a, len(ids))[:0]
	for i, key := range keys {
		rest := ids[offsets[i]:offsets[i+1]]
		for ; len(rest) > 0 && l.all[rest[0]].end <= through; rest = rest[1:] {
			ended, owners = append(ended, rest[0]), append(owners, key)
		}
		list := sessionList{length: int32(len(rest)), mergedLength: int32(len(rest))}
		if len(rest) > 0 {
			list.newest, list.oldest, l.all[rest[0]].older = rest[len(rest)-1], rest[0], 0
		}
		l.byKey[key] = list
	}
	return ended, owners
}

// bounds returns the starts and the ends of sessions, as two columns of type dt.
func (l *sessionLists) bounds(a *kernels.Arena, dt arrow.DataType, ids []int32) []arrow.Array {
	starts, start := column.NewFixed[int64](a, dt, len(ids), nil)
	ends, end := column.NewFixed[int64](a, dt, len(ids), nil)
	for i, id := range ids {
		starts[i], ends[i] = l.all[id].start, l.all[id].end
	}
	return []arrow.Array{start, end}
}

func (l *sessionLists) Grow(n int) { l.byKey = column.Grow(l.byKey, n) }

func (l *sessionLists) Reset(keys []int32) {
	kept := len(l.free)
	for _, key := range keys {
		for id := l.byKey[key].newest; id != 0; id = l.all[id].older {
			l.free = append(l.free, id)
		}
		l.byKey[key] = sessionList{}
	}
	l.measures.Reset(l.free[kept:])
}

// State returns the merged lengths, and then list columns with an element for each session: the starts, the ends, and each
// column of the measures' state.
func (l *sessionLists) State(a *kernels.Arena, keys []int32) []arrow.Array {
	offsets, ids := l.oldestFirst(a, keys)
	lengths, mergedLength := column.NewFixed[int32](a, arrow.PrimitiveTypes.Int32, len(keys), nil)
	for i, key := range keys {
		lengths[i] = l.byKey[key].mergedLength
	}
	columns := append(l.bounds(a, arrow.PrimitiveTypes.Int64, ids), l.measures.State(a, ids)...)
	for i, elements := range columns {
		columns[i] = column.NewList(a, arrow.ListOf(elements.DataType()), offsets, elements, nil)
	}
	return slices.Insert(columns, 0, mergedLength)
}

// Merge restores the lists of keys, which must be empty.
func (l *sessionLists) Merge(a *kernels.Arena, keys []int32, state []arrow.Array) error {
	if len(keys) == 0 {
		return nil
	}
	mergedLength, state := column.Values[int32](state[0]), state[1:]
	columns := make([]arrow.Array, len(state))
	for i, lists := range state {
		offsets, elements := column.Elements(lists)
		columns[i] = column.Slice(a, elements, int(offsets[0]), int(offsets[len(keys)]))
	}
	offsets, _ := column.Elements(state[0])
	starts, ends := column.Values[int64](columns[0]), column.Values[int64](columns[1])
	ids := column.Scratch[int32](a, len(starts))[:0]
	for row, key := range keys {
		list := &l.byKey[key]
		for range offsets[row+1] - offsets[row] {
			ids = append(ids, l.insert(list, 0, starts[len(ids)], ends[len(ids)]))
		}
		list.mergedLength = mergedLength[row]
	}
	l.measures.Grow(len(l.all))
	return l.measures.Merge(a, ids, columns[2:])
}

func (l *sessionLists) Bytes() int64 {
	return column.SizeOf(l.byKey) + column.SizeOf(l.all) + column.SizeOf(l.free) + l.measures.Bytes()
}

// Rows returns the number of sessions.
func (l *sessionLists) Rows() int64 { return int64(len(l.all) - 1 - len(l.free)) }
