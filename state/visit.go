package state

import (
	"math"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
)

// All visits every entry. Visit must not change them.
func (t *Table) All(visit Visit) error {
	if err := t.spillIfNeeded(); err != nil {
		return err
	}
	return t.all(t.spec.VisitRows, visit)
}

func (t *Table) all(limit int, visit Visit) error {
	defer t.arena.Rewind(t.arena.Mark())
	if err := t.visit(t.keys.IDs(t.arena), limit, visit); err != nil {
		return err
	}
	return t.scan(math.MinInt64, Never, limit, func(a *kernels.Arena, found []record) error {
		return t.visitSpilled(a, t.decode(a, found), visit)
	})
}

// Changed visits the entries that changed since the last Save. Visit must not change them.
func (t *Table) Changed(visit Visit) error {
	if err := t.spillIfNeeded(); err != nil {
		return err
	}
	if err := t.visit(t.changes.list(), t.spec.VisitRows, visit); err != nil {
		return err
	}
	return t.readJournal(func(a *kernels.Arena, entries column.Batch) error {
		return t.visitSpilled(a, entries, func(_ *kernels.Arena, ids []int32) error { return t.visit(ids, t.spec.VisitRows, visit) })
	})
}

// Between visits the entries that expire between two times, both included. Visit must not change them.
func (t *Table) Between(from, to int64, visit Visit) error {
	if err := t.spillIfNeeded(); err != nil {
		return err
	}
	if err := t.visit(t.times.between(from, to), t.spec.VisitRows, visit); err != nil {
		return err
	}
	return t.scan(from, min(to, Never-1), t.spec.VisitRows, func(a *kernels.Arena, found []record) error {
		return t.visitSpilled(a, t.decode(a, found), visit)
	})
}

// Earliest returns the first expiry at or after from, or Never.
func (t *Table) Earliest(from int64) (int64, error) {
	earliest := t.times.earliest(from)
	if t.spilled == nil || t.spilled.entries == 0 {
		return earliest, nil
	}
	found, err := t.spilled.read(t.spilled.entryKey(from, nil), earliest, 1)
	if len(found) > 0 {
		earliest = found[0].expiry
	}
	return earliest, err
}

// Expire visits the entries that are due at or before a time, and then removes them. Visit can keep an entry by touching it
// and scheduling it for later. Visit may be nil.
func (t *Table) Expire(through int64, visit Visit) error {
	if t.spec.ExpiryBucket == 0 || through == math.MinInt64 {
		return nil
	}
	if err := t.spillIfNeeded(); err != nil {
		return err
	}
	through = min(through, Never-1)
	t.expired = max(t.expired, through)
	expire := func(a *kernels.Arena, ids []int32) error {
		if visit != nil {
			if err := visit(a, ids); err != nil {
				return err
			}
		}
		t.removeDue(a, ids, through)
		return nil
	}
	if err := t.visit(t.times.between(math.MinInt64, through), t.spec.VisitRows, expire); err != nil {
		return err
	}
	err := t.scan(math.MinInt64, through, t.spec.VisitRows, func(a *kernels.Arena, found []record) error {
		entries := t.decode(a, found)
		ids, _ := t.insertResident(a, entries.Columns[:len(t.spec.Keys)], entries.Rows)
		if err := t.unspill(a, ids, entries, found); err != nil {
			return err
		}
		if err := expire(a, ids); err != nil {
			return err
		}
		return t.spillIfNeeded()
	})
	t.times.discard(through)
	return err
}

func (t *Table) removeDue(a *kernels.Arena, ids []int32, through int64) {
	due, early := column.Scratch[int32](a, len(ids))[:0], column.Scratch[int32](a, len(ids))[:0]
	for _, id := range ids {
		if t.times.due[id] > through {
			continue
		}
		due = append(due, id)
		if t.changes.flags[id]&rescheduledEarlier != 0 {
			early = append(early, id)
		}
	}
	if len(early) > 0 {
		t.tombstones.Append(column.Batch{Columns: t.keys.Keys(a, early), Rows: len(early)})
	}
	t.remove(due)
	t.stats.Removed += int64(len(due))
}

// Delete removes entries. No id may be repeated.
func (t *Table) Delete(a *kernels.Arena, ids []int32) {
	saved := slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return t.spec.Scratch || t.changes.flags[id]&unsaved != 0 })
	if len(saved) > 0 {
		t.tombstones.Append(column.Batch{Columns: t.keys.Keys(a, saved), Rows: len(saved)})
	}
	t.remove(ids)
	t.stats.Removed += int64(len(ids))
}

// Clear removes every entry of a Scratch table.
func (t *Table) Clear() error {
	defer t.arena.Rewind(t.arena.Mark())
	t.remove(t.keys.IDs(t.arena))
	t.changes.reset()
	t.times.discard(Never)
	if t.spilled == nil {
		return nil
	}
	return t.spilled.clear()
}

// visitSpilled loads entries from disk just long enough to visit them. They stay on disk.
func (t *Table) visitSpilled(a *kernels.Arena, entries column.Batch, visit Visit) error {
	ids, err := t.insertEntries(a, entries)
	if err == nil {
		err = visit(a, ids)
	}
	t.times.dropLastListings(ids)
	t.remove(ids)
	return err
}

// visitBytes limits the bytes of the entries in one call of a Visit, since some entries hold long lists.
const visitBytes = 4 << 20

// residentVisitBytes is the lower limit for entries in memory, so that the gathered columns stay in the CPU cache.
const residentVisitBytes = 1 << 20

// chunk returns how many resident entries to visit at a time.
func (t *Table) chunk(limit int) int {
	return int(max(1, min(int64(limit), residentVisitBytes*int64(t.keys.Span())/max(t.values.Bytes()+t.keys.KeyBytes(), 1))))
}

func (t *Table) visit(ids []int32, limit int, visit Visit) error {
	size := t.chunk(limit)
	for from := 0; from < len(ids); from += size {
		mark := t.arena.Mark()
		err := visit(t.arena, ids[from:min(from+size, len(ids))])
		t.arena.Rewind(mark)
		if err != nil {
			return err
		}
	}
	return nil
}
