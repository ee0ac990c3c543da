package state

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// spillIfNeeded reports the table's size to the store, and spills if the store is over its budget.
func (t *Table) spillIfNeeded() error {
	t.report()
	if t.keys.Len() == 0 && t.keys.Span() < t.spec.VisitRows || !t.store.shouldSpill(t.residentBytes()) {
		return nil
	}
	defer t.report()
	return t.spill()
}

func (t *Table) report() {
	bytes := t.Bytes()
	t.store.resident.Add(bytes - t.reported)
	t.reported = bytes
}

// spill moves the cold entries to disk, and copies the hot ones into new, smaller memory.
func (t *Table) spill() (err error) {
	if t.spilled == nil {
		if t.spilled, err = newSpilled(t.store, t.spec.ExpiryBucket != 0); err != nil {
			return err
		}
	}
	defer func(began time.Time) { t.stats.PutNanos += int64(time.Since(began)) }(time.Now())
	a := t.arena
	defer a.Rewind(a.Mark())
	cold, kept := t.splitByHeat(a)
	if err := t.writeOut(cold); err != nil {
		return err
	}
	rows, entries, flags := t.residentRows(), t.entries(a, kept), vector.Pick(a, t.changes.flags, kept)
	t.resetResident()
	if kept, err = t.insertEntries(a, entries); err != nil {
		return err
	}
	for i := range kept {
		t.restoreFlags(kept[i:i+1], flags[i]&^hot)
	}
	t.spilled.entries += len(cold)
	t.spilled.rows += rows - t.residentRows()
	t.stats.Puts += int64(len(cold))
	return t.spilled.rebuildFilter(t.store.tableBudget() / (4 * t.store.tables.Load()))
}

func (t *Table) restoreFlags(ids []int32, flags uint8) {
	if flags&changed != 0 {
		t.changes.mark(ids)
	}
	t.changes.flag(ids, flags&^listed)
}

// splitByHeat divides the resident entries into those to spill and those to keep. Hot entries are kept only if they are few,
// so that a spill always frees most of the memory.
func (t *Table) splitByHeat(a *kernels.Arena) (cold, kept []int32) {
	all := t.keys.IDs(a)
	isHot := func(id int32) bool { return t.changes.flags[id]&hot != 0 }
	for _, id := range all {
		if isHot(id) {
			kept = append(kept, id)
			if len(kept) > len(all)/4 {
				return all, nil
			}
		}
	}
	return slices.DeleteFunc(all, isHot), kept
}

// A victim is an entry that is being spilled, along with the fields that order it on disk.
type victim struct {
	expiry int64
	digest uint32
	id     int32
	// position is the entry's position in the journal, or zero if it had not changed.
	position int64
}

// writeOut copies entries to disk. It sorts them by expiry and hash before it encodes them, so that only one chunk at a time
// is held as bytes.
func (t *Table) writeOut(ids []int32) error {
	victims := make([]victim, 0, len(ids))
	err := t.visit(ids, blockRows, func(a *kernels.Arena, ids []int32) error {
		first := len(victims)
		keys, key := newEncoder(t.keys.Keys(a, ids), column.NewKeyEncoder), []byte(nil)
		for row, id := range ids {
			key = keys.append(key[:0], row)
			victims = append(victims, victim{expiry: Never, digest: digestOf(xxh3.Hash(key)), id: id})
		}
		return t.journalChanged(a, victims[first:])
	})
	if err != nil || len(ids) == 0 {
		return err
	}
	if t.spec.ExpiryBucket != 0 {
		if err := t.writeSorted(victims, true); err != nil {
			return err
		}
		for i, d := range victims {
			victims[i].expiry = t.times.due[d.id]
		}
	}
	return t.writeSorted(victims, false)
}

// writeSorted writes the entries or, if pointers is set, the index from their keys to their expiries.
func (t *Table) writeSorted(victims []victim, pointers bool) error {
	order := func(x, y victim) int {
		if x.expiry != y.expiry {
			return cmp.Compare(x.expiry, y.expiry)
		}
		return cmp.Compare(x.digest, y.digest)
	}
	slices.SortFunc(victims, order)
	size := t.chunk(t.spec.VisitRows)
	out, err := t.spilled.disk.newRun(len(victims) > size)
	for err == nil && len(victims) > 0 {
		// Entries with equal digests must stay in one chunk, where they are then sorted by key.
		n := min(size, len(victims))
		for n < len(victims) && order(victims[n-1], victims[n]) == 0 {
			n++
		}
		var rows []pair
		if rows, err = t.encode(victims[:n], pointers); err == nil {
			err = out.add(rows)
		}
		victims = victims[n:]
	}
	if err != nil {
		return err
	}
	return out.finish()
}

// maxEntryBytes returns the size above which a single entry cannot be processed within the memory limit.
func (s *Store) maxEntryBytes() int { return int(min(max(s.options.MemoryLimit/8, 8<<20), 1<<30)) }

// encode returns the sorted Pebble pairs for some victims, and adds their keys to the filter.
func (t *Table) encode(victims []victim, pointers bool) ([]pair, error) {
	a := t.arena
	defer a.Rewind(a.Mark())
	ids := column.Scratch[int32](a, len(victims))
	for i, d := range victims {
		ids[i] = d.id
	}
	keys, values := newEncoder(t.keys.Keys(a, ids), column.NewKeyEncoder), encoder(nil)
	if !pointers {
		values = newEncoder(t.values.State(a, ids), column.NewRowEncoder)
	}
	out, flags := t.spilled.newPairs(len(ids)), vector.Pick(a, t.changes.flags, ids)
	var r record
	for row, d := range victims {
		r.key, r.expiry = keys.append(appendDigest(r.key[:0], d.digest), row), Never
		if t.spec.ExpiryBucket != 0 {
			r.expiry = t.times.due[d.id]
		}
		if pointers || t.spec.ExpiryBucket == 0 { // only this pass is in order of digest
			t.spilled.filter.add(xxh3.Hash(r.key[digestSize:]))
		}
		if pointers {
			out.addPointer(r)
			continue
		}
		r.position, r.rescheduledEarlier, r.value = d.position, flags[row]&rescheduledEarlier != 0, values.append(r.value[:0], row)
		if len(r.value) > t.store.maxEntryBytes() {
			return nil, fault.Failed("", "the state of one key has grown to %d MiB, too much for a memory limit of %d MiB",
				len(r.value)>>20, t.store.options.MemoryLimit>>20).
				WithHint("raise the limit (--memory) to eight times that state, or gather less for each key, as by a shorter window")
		}
		out.addEntry(r)
	}
	if !pointers {
		t.spilled.entryBytes = max(len(out.bytes)/len(ids), t.spilled.entryBytes-t.spilled.entryBytes/8)
	}
	return out.sorted(), nil
}

// MaxLookupKeys returns how many keys to look up at a time, so that the entries loaded from disk do not take too much memory.
func (t *Table) MaxLookupKeys() int {
	if t.spilled == nil || t.spilled.entries == 0 {
		return math.MaxInt
	}
	return max(1, visitBytes/max(t.spilled.entryBytes, 1))
}

// fetch loads from disk the entries of keys that were just added to memory. It returns the rows whose keys are not on disk either.
func (t *Table) fetch(a *kernels.Arena, keys []arrow.Array, ids, added []int32) (absent []int32, err error) {
	t.changes.flag(ids, hot)
	for _, row := range added {
		t.changes.flags[ids[row]] &^= hot
	}
	if t.spilled.entries == 0 {
		return added, nil
	}
	wanted := t.spilled.candidates(a, newEncoder(keys, column.NewKeyEncoder), added)
	if len(wanted) == 0 {
		return added, nil
	}
	began := time.Now()
	found, err := t.spilled.get(wanted)
	t.stats.Gets, t.stats.GetNanos = t.stats.Gets+int64(len(wanted)), t.stats.GetNanos+int64(time.Since(began))
	if err != nil || len(found) == 0 {
		return added, err
	}
	fetched, isFetched := column.Scratch[int32](a, len(found)), column.NewBitmap(a, len(ids))
	for i, r := range found {
		fetched[i] = ids[r.row]
		isFetched.Set(int(r.row))
	}
	t.changes.flag(fetched, hot)
	absent = slices.DeleteFunc(added, func(row int32) bool { return isFetched.Get(int(row)) })
	return absent, t.unspill(a, fetched, t.decode(a, found), found)
}

// unspill moves entries from disk into ids, whose values must be empty.
func (t *Table) unspill(a *kernels.Arena, ids []int32, entries column.Batch, found []record) error {
	before := t.residentRows()
	if err := t.loadEntries(a, ids, entries); err != nil {
		return err
	}
	if _, counted := t.values.(Counted); !counted {
		before -= int64(len(ids)) // the keys were already counted when they were given ids
	}
	t.spilled.entries -= len(ids)
	t.spilled.rows -= t.residentRows() - before
	for i, r := range found {
		if t.spilled.journal.markSuperseded(r.position) {
			flags := changed
			if r.rescheduledEarlier {
				flags |= rescheduledEarlier
			}
			t.restoreFlags(ids[i:i+1], flags)
		}
	}
	return t.spilled.delete(found)
}

// scan reads the spilled entries that expire between two times, both included, at most limit entries at a time.
func (t *Table) scan(from, to int64, limit int, visit func(a *kernels.Arena, found []record) error) error {
	if t.spilled == nil {
		return nil
	}
	for next := t.spilled.entryKey(from, nil); t.spilled.entries > 0; {
		found, err := t.spilled.read(next, to, limit)
		if err != nil || len(found) == 0 {
			return err
		}
		last := found[len(found)-1]
		next = append(t.spilled.entryKey(last.expiry, last.key), 0)
		mark := t.arena.Mark()
		err = visit(t.arena, found)
		t.arena.Rewind(mark)
		if err != nil {
			return err
		}
	}
	return nil
}

// decode turns records into the columns that Table.entries returns.
func (t *Table) decode(a *kernels.Arena, found []record) column.Batch {
	builders := make([]*column.Builder, len(t.types))
	for i, dt := range t.types {
		builders[i] = column.NewBuilder(a, dt, len(found))
	}
	keys, values := builders[:len(t.spec.Keys)], builders[len(t.spec.Keys):]
	if t.spec.ExpiryBucket != 0 {
		for _, r := range found {
			column.Append(values[0], r.expiry)
		}
		values = values[1:]
	}
	for _, r := range found {
		key, value := r.key[digestSize:], r.value
		for _, b := range keys {
			key = b.AppendEncoded(key)
		}
		for _, b := range values {
			value = b.AppendEncoded(value)
		}
	}
	entries := column.Batch{Rows: len(found)}
	for _, b := range builders {
		entries.Columns = append(entries.Columns, b.Finish())
	}
	return entries
}

// An encoder writes the rows of several columns as bytes.
type encoder []*column.RowEncoder

func newEncoder(columns []arrow.Array, create func(arrow.Array) *column.RowEncoder) encoder {
	e := make(encoder, len(columns))
	for i, col := range columns {
		e[i] = create(col)
	}
	return e
}

func (e encoder) append(buf []byte, row int) []byte {
	for _, col := range e {
		buf = col.Append(buf, row)
	}
	return buf
}

// InChunks calls do with all of in, or with one slice of it at a time if any of the tables has large entries on disk. It
// resets the arena after each call.
func InChunks(a *kernels.Arena, in column.Batch, do func(column.Batch) error, tables ...*Table) error {
	defer a.Reset()
	for from := 0; from < in.Rows; {
		n, part := in.Rows-from, in
		for _, table := range tables {
			n = min(n, table.MaxLookupKeys())
		}
		if n < in.Rows {
			part = in.Slice(a, from, from+n)
		}
		if err := do(part); err != nil {
			return err
		}
		a.Reset()
		from += n
	}
	return nil
}
