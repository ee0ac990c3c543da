package state

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// Never is the expiry of an entry that does not expire.
const Never = math.MaxInt64

// A Spec describes a table.
type Spec struct {
	// Keys are the types of the key columns.
	Keys []arrow.DataType
	// PartitionKeys is how many leading key columns are hashed to choose an entry's key group, and so its worker.
	PartitionKeys int
	// NewValues returns an empty store for the entries' values. It is called when the table is made, and again after each
	// spill, when the previous store is dropped to free its memory. Nil means that the table has only keys.
	NewValues func() dense.Store
	// ExpiryBucket is the width, in microseconds, of the buckets in which entries are indexed by expiry. Zero means that entries
	// never expire.
	ExpiryBucket int64
	// Scratch means that the table is temporary: it is never saved, and Changed is never called.
	Scratch bool
	// Allocator backs the arrays that a Visit makes. Nil means the Go heap.
	Allocator memory.Allocator
	// VisitRows is the most entries in one call of a Visit. Zero means column.DefaultBatchRows.
	VisitRows int
}

// Counted is implemented by a store in which one value holds several rows of state as users count them, such as all the
// sessions of a key.
type Counted interface {
	// Rows returns the number of rows in all values.
	Rows() int64
}

// A Table is one worker's share of an operator's state. One goroutine uses it, and must end each micro-batch with Save,
// Snapshot or Settle.
//
// An entry is identified by an id, which indexes the store of values. Any method that returns an error may spill, which
// invalidates all ids and replaces the store of values.
type Table struct {
	store *Store
	spec  Spec
	arena *kernels.Arena
	types []arrow.DataType // of the columns that entries returns
	resident
	// reported is what this table has contributed to Store.resident.
	reported int64
	spilled  *spilled // nil until something spills

	// expired is the greatest time given to Expire.
	expired int64
	// tombstones are the keys of removed entries that a restore would not drop by their expiry alone.
	tombstones column.Buffer
	stats      Stats
}

// resident is the part of a table that is in memory.
type resident struct {
	keys    *dense.KeyTable
	values  dense.Store
	changes changeLog
	times   timeIndex
}

// A Visit is called with one chunk of entries at a time. What it allocates in the arena is freed when it returns. On the table
// being visited, it may call only the methods that return no error, since the others may spill.
type Visit func(a *kernels.Arena, ids []int32) error

// Stats count a table's work since its last Save.
type Stats struct {
	// Updated and Removed count entries.
	Updated, Removed int64
	// Gets counts the keys looked up on disk, and Puts the entries written there.
	Gets, Puts         int64
	GetNanos, PutNanos int64
}

// NewTable returns an empty table.
func (s *Store) NewTable(spec Spec) *Table {
	if spec.NewValues == nil {
		spec.NewValues = func() dense.Store { return &dense.Stores{} }
	}
	if spec.Allocator == nil {
		spec.Allocator = memory.DefaultAllocator
	}
	if spec.VisitRows <= 0 {
		spec.VisitRows = column.DefaultBatchRows
	}
	s.tables.Add(1)
	t := &Table{store: s, spec: spec, arena: kernels.NewArena(spec.Allocator), expired: math.MinInt64}
	t.resetResident()
	for _, col := range t.entries(column.Heap(), nil).Columns {
		t.types = append(t.types, col.DataType())
	}
	return t
}

// resetResident replaces the in-memory part of the table with an empty one.
func (t *Table) resetResident() {
	t.resident = resident{keys: dense.NewKeyTable(t.spec.Keys), values: t.spec.NewValues(), times: timeIndex{grain: t.spec.ExpiryBucket}}
}

// Len returns the number of entries, those on disk included.
func (t *Table) Len() int {
	if t.spilled == nil {
		return t.keys.Len()
	}
	return t.keys.Len() + t.spilled.entries
}

// Rows returns the number of rows of state: that of the values if they implement Counted, and otherwise Len.
func (t *Table) Rows() int64 {
	if t.spilled == nil {
		return t.residentRows()
	}
	return t.residentRows() + t.spilled.rows
}

func (t *Table) residentRows() int64 {
	if counted, ok := t.values.(Counted); ok {
		return counted.Rows()
	}
	return int64(t.keys.Len())
}

// Bytes estimates the memory held.
func (t *Table) Bytes() int64 {
	if t.spilled == nil {
		return t.residentBytes()
	}
	return t.residentBytes() + t.spilled.bytes()
}

func (t *Table) residentBytes() int64 {
	return t.keys.Bytes() + t.values.Bytes() + t.changes.bytes() + t.times.bytes()
}

// Stats returns the figures since the last Save.
func (t *Table) Stats() Stats { return t.stats }

// Insert returns the id of each of the n rows of keys, adding entries as needed. Added lists the first row of each new key. A
// new entry is empty, counts as changed and never expires.
func (t *Table) Insert(a *kernels.Arena, keys []arrow.Array, n int) (ids, added []int32, err error) {
	if err := t.spillIfNeeded(); err != nil {
		return nil, nil, err
	}
	if ids, added, err = t.insert(a, keys, n); err != nil {
		return nil, nil, err
	}
	fresh := vector.Pick(a, ids, added)
	t.Touch(fresh)
	t.changes.flag(fresh, unsaved)
	return ids, added, nil
}

// insert assigns ids to keys, and loads the entries of those that are on disk.
func (t *Table) insert(a *kernels.Arena, keys []arrow.Array, n int) (ids, added []int32, err error) {
	ids, added = t.insertResident(a, keys, n)
	if t.spilled != nil {
		added, err = t.fetch(a, keys, ids, added)
	}
	return ids, added, err
}

func (t *Table) insertResident(a *kernels.Arena, keys []arrow.Array, n int) (ids, added []int32) {
	ids, added = t.keys.Insert(a, keys, n)
	t.values.Grow(t.keys.Span())
	t.changes.grow(t.keys.Span())
	t.times.grow(t.keys.Span())
	return ids, added
}

// Find returns the id of each of the n rows of keys, or dense.NoID.
func (t *Table) Find(a *kernels.Arena, keys []arrow.Array, n int) ([]int32, error) {
	if err := t.spillIfNeeded(); err != nil {
		return nil, err
	}
	if t.spilled != nil && t.spilled.entries > 0 {
		ids, absent, err := t.insert(a, keys, n)
		if err != nil {
			return nil, err
		}
		t.remove(vector.Pick(a, ids, absent))
	}
	return t.keys.Find(a, keys, n), nil
}

// Keys returns the keys of ids.
func (t *Table) Keys(a *kernels.Arena, ids []int32) []arrow.Array { return t.keys.Keys(a, ids) }

// Values returns the values of ids, in the columns in which they are saved.
func (t *Table) Values(a *kernels.Arena, ids []int32) []arrow.Array { return t.values.State(a, ids) }

// Touch records that the values of ids have changed.
func (t *Table) Touch(ids []int32) { t.stats.Updated += int64(t.changes.mark(ids)) }

// Expiry returns when an entry expires.
func (t *Table) Expiry(id int32) int64 { return t.times.due[id] }

// PrefetchExpiries loads the expiries of ids into the CPU cache, for the calls of Expiry and Schedule that follow.
func (t *Table) PrefetchExpiries(ids []int32) { vector.Prefetch(t.times.due, ids) }

// Schedule sets when an entry expires. The caller must also Touch the entry. Each move to another bucket leaves four bytes
// behind until that bucket's time has passed. So if an entry is extended often, it is cheaper to reschedule it only when it
// falls due.
func (t *Table) Schedule(id int32, at int64) {
	if flags := &t.changes.flags[id]; at < t.times.due[id] && *flags&unsaved == 0 {
		*flags |= rescheduledEarlier
	}
	t.times.schedule(id, at)
}

// remove takes entries out of memory.
func (t *Table) remove(ids []int32) {
	t.keys.Remove(ids)
	t.values.Reset(ids)
	t.changes.forget(ids)
	t.times.forget(ids)
}

// entries returns whole entries: the key, the expiry if the table has them, and the value.
func (t *Table) entries(a *kernels.Arena, ids []int32) column.Batch {
	columns := t.keys.Keys(a, ids)
	if t.spec.ExpiryBucket != 0 {
		due, expiries := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(ids), nil)
		for i, id := range ids {
			due[i] = t.times.due[id]
		}
		columns = append(columns, expiries)
	}
	return column.Batch{Columns: append(columns, t.values.State(a, ids)...), Rows: len(ids)}
}

// loadEntries is the inverse of entries. The ids must already have their keys, and their values must be empty.
func (t *Table) loadEntries(a *kernels.Arena, ids []int32, entries column.Batch) error {
	values := entries.Columns[len(t.spec.Keys):]
	if t.spec.ExpiryBucket != 0 {
		for i, at := range column.Values[int64](values[0]) {
			t.times.schedule(ids[i], at)
		}
		values = values[1:]
	}
	return t.values.Merge(a, ids, values)
}

// insertEntries adds whole entries to memory. Their keys must not be there yet.
func (t *Table) insertEntries(a *kernels.Arena, entries column.Batch) ([]int32, error) {
	ids, _ := t.insertResident(a, entries.Columns[:len(t.spec.Keys)], entries.Rows)
	return ids, t.loadEntries(a, ids, entries)
}
