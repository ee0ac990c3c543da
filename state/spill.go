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

// relieve tells the store what the table holds, and spills if that is too much.
func (t *Table) relieve() error {
	t.report()
	if t.keys.Len() == 0 && t.keys.Span() < t.spec.VisitRows || !t.store.crowded(t.residentBytes()) {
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

// spill moves the cold entries to disk, and the hot ones into new memory of their size.
func (t *Table) spill() (err error) {
	if t.spilled == nil {
		if t.spilled, err = newSpilled(t.store, t.spec.Grain != 0); err != nil {
			return err
		}
	}
	defer func(began time.Time) { t.stats.PutNanos += int64(time.Since(began)) }(time.Now())
	a := t.arena
	defer a.Rewind(a.Mark())
	cold, kept := t.victims(a)
	if err := t.writeOut(cold); err != nil {
		return err
	}
	rows, entries, flags := t.residentRows(), t.entries(a, kept), vector.Pick(a, t.changes.flags, kept)
	t.renew()
	if kept, err = t.place(a, entries); err != nil {
		return err
	}
	for i := range kept {
		t.restoreFlags(kept[i:i+1], flags[i]&^hot)
	}
	t.spilled.entries += len(cold)
	t.spilled.rows += rows - t.residentRows()
	t.stats.Puts += int64(len(cold))
	return t.spilled.refilter(t.store.tableBudget() / (4 * t.store.tables.Load()))
}

func (t *Table) restoreFlags(ids []int32, flags uint8) {
	if flags&changed != 0 {
		t.changes.mark(ids)
	}
	t.changes.flag(ids, flags&^listed)
}

// victims divides the resident entries. Hot ones stay only if they are few, so that a spill always frees most of the memory.
func (t *Table) victims(a *kernels.Arena) (cold, kept []int32) {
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

// A departure is an entry on its way to disk, with what it is sorted by there.
type departure struct {
	expiry int64
	digest uint32
	id     int32
	// position is one more than its place in the journal, or zero if it had not changed.
	position int64
}

// writeOut copies entries to disk. They are sorted by their numbers first, so
// that only a chunk of them is ever held as bytes.
func (t *Table) writeOut(ids []int32) error {
	departures := make([]departure, 0, len(ids))
	err := t.visit(ids, blockRows, func(a *kernels.Arena, ids []int32) error {
		first := len(departures)
		keys, key := newEncoder(t.keys.Keys(a, ids), column.NewKeyEncoder), []byte(nil)
		for row, id := range ids {
			key = keys.append(key[:0], row)
			departures = append(departures, departure{expiry: Never, digest: digestOf(xxh3.Hash(key)), id: id})
		}
		return t.journalChanged(a, departures[first:])
	})
	if err != nil || len(ids) == 0 {
		return err
	}
	if t.spec.Grain != 0 {
		if err := t.writeSorted(departures, true); err != nil {
			return err
		}
		for i, d := range departures {
			departures[i].expiry = t.times.due[d.id]
		}
	}
	return t.writeSorted(departures, false)
}

// writeSorted writes entries, or the pointers to them from their keys.
func (t *Table) writeSorted(departures []departure, pointers bool) error {
	order := func(x, y departure) int {
		if x.expiry != y.expiry {
			return cmp.Compare(x.expiry, y.expiry)
		}
		return cmp.Compare(x.digest, y.digest)
	}
	slices.SortFunc(departures, order)
	size := t.chunk(t.spec.VisitRows)
	out, err := t.spilled.disk.newRun(len(departures) > size)
	for err == nil && len(departures) > 0 {
		// Equal digests stay in one chunk, where their keys put them in order.
		n := min(size, len(departures))
		for n < len(departures) && order(departures[n-1], departures[n]) == 0 {
			n++
		}
		var rows []pair
		if rows, err = t.encode(departures[:n], pointers); err == nil {
			err = out.add(rows)
		}
		departures = departures[n:]
	}
	if err != nil {
		return err
	}
	return out.finish()
}

// mostEntryBytes returns the size past which one entry cannot be worked on within the budget.
func (s *Store) mostEntryBytes() int { return int(min(max(s.options.MemoryLimit/8, 8<<20), 1<<30)) }

func (t *Table) encode(departures []departure, pointers bool) ([]pair, error) {
	a := t.arena
	defer a.Rewind(a.Mark())
	ids := column.Scratch[int32](a, len(departures))
	for i, d := range departures {
		ids[i] = d.id
	}
	keys, values := newEncoder(t.keys.Keys(a, ids), column.NewKeyEncoder), encoder(nil)
	if !pointers {
		values = newEncoder(t.values.State(a, ids), column.NewRowEncoder)
	}
	out, flags := t.spilled.newPairs(len(ids)), vector.Pick(a, t.changes.flags, ids)
	var r record
	for row, d := range departures {
		r.key, r.expiry = keys.append(appendDigest(r.key[:0], d.digest), row), Never
		if t.spec.Grain != 0 {
			r.expiry = t.times.due[d.id]
		}
		if pointers || t.spec.Grain == 0 { // the one pass that is in order of digest
			t.spilled.filter.add(xxh3.Hash(r.key[digestSize:]))
		}
		if pointers {
			out.addPointer(r)
			continue
		}
		r.position, r.hastened, r.value = d.position, flags[row]&hastened != 0, values.append(r.value[:0], row)
		if len(r.value) > t.store.mostEntryBytes() {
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

// Stride returns how many keys to ask for at a time, for those that come from the disk not to crowd the memory.
func (t *Table) Stride() int {
	if t.spilled == nil || t.spilled.entries == 0 {
		return math.MaxInt
	}
	return max(1, visitBytes/max(t.spilled.entryBytes, 1))
}

// fetch brings in from disk those of the keys just added that are there, and returns the rows of the others.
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
	return slices.DeleteFunc(added, func(row int32) bool { return isFetched.Get(int(row)) }), t.reclaim(a, fetched, t.decode(a, found), found)
}

// reclaim moves entries from the disk into ids, which are empty.
func (t *Table) reclaim(a *kernels.Arena, ids []int32, entries column.Batch, found []record) error {
	before := t.residentRows()
	if err := t.fill(a, ids, entries); err != nil {
		return err
	}
	if _, counted := t.values.(Counted); !counted {
		before -= int64(len(ids)) // the keys were counted as they took their ids
	}
	t.spilled.entries -= len(ids)
	t.spilled.rows -= t.residentRows() - before
	for i, r := range found {
		if t.spilled.journal.supersede(r.position) {
			flags := changed
			if r.hastened {
				flags |= hastened
			}
			t.restoreFlags(ids[i:i+1], flags)
		}
	}
	return t.spilled.delete(found)
}

// scan reads the spilled entries that expire from one time to another, at most so many at a time.
func (t *Table) scan(from, to int64, most int, visit func(a *kernels.Arena, found []record) error) error {
	if t.spilled == nil {
		return nil
	}
	for next := t.spilled.entryKey(from, nil); t.spilled.entries > 0; {
		found, err := t.spilled.read(next, to, most)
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

// decode returns records as the columns that entries returns.
func (t *Table) decode(a *kernels.Arena, found []record) column.Batch {
	builders := make([]*column.Builder, len(t.types))
	for i, dt := range t.types {
		builders[i] = column.NewBuilder(a, dt, len(found))
	}
	keys, values := builders[:len(t.spec.Keys)], builders[len(t.spec.Keys):]
	if t.spec.Grain != 0 {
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

// InStrides calls do with all of in, or with a slice at a time if the tables have large entries on disk.
func InStrides(a *kernels.Arena, in column.Batch, do func(column.Batch) error, tables ...*Table) error {
	defer a.Reset()
	for from := 0; from < in.Rows; {
		n, part := in.Rows-from, in
		for _, table := range tables {
			n = min(n, table.Stride())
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
