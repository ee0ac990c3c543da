package join

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/kernels/gather"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A probe is one input batch's search for matches among the other side's stored rows.
type probe struct {
	input
	arena    *kernels.Arena
	keys, in arrowexec.Batch
	emit     arrowexec.Emit
	// matched marks the rows of in that have found a match.
	matched column.Bitmap
	// Candidate pair i is row rows[i] of in, and the stored row in slot slots[i], which belongs to the table entry entries[i].
	rows, slots, entries []int32
}

func newProbe(j input, keys, in arrowexec.Batch, emit arrowexec.Emit) *probe {
	a, limit := j.own.arena, j.env.Rows()+pageRows
	return &probe{
		input: j, arena: a, keys: keys, in: in, emit: emit, matched: column.NewBitmap(a, in.Rows),
		rows: column.Scratch[int32](a, limit)[:0], slots: column.Scratch[int32](a, limit)[:0], entries: column.Scratch[int32](a, limit)[:0],
	}
}

func (p *probe) run() error {
	a, keys, other := p.arena, p.keys, p.other
	if other.heads.table.Len() == 0 {
		return nil
	}
	rows := matchable(a, keys.Columns, p.options.NullSafe, keys.Rows)
	heads, err := other.heads.table.Find(a, gather.Selected(a, keys, rows).Columns, len(rows))
	if err != nil {
		return err
	}
	if err := p.pair(other.heads, rows, heads); err != nil || other.pages.table.Len() == 0 {
		return err
	}
	var cursors []pageCursor
	for i, head := range heads {
		if head != dense.NoID && other.overflows.byHead[head].end > 0 {
			cursors = append(cursors, pageCursor{rows[i], head, other.overflows.byHead[head].start / pageRows})
		}
	}
	return p.readPages(cursors)
}

// A pageCursor is an input row whose key has overflow pages, and the next page to read.
type pageCursor struct {
	row, head int32
	page      int64
}

// readPages probes the first page of every row, then the second, and so on. That way, a page that is on disk is loaded only once.
func (p *probe) readPages(cursors []pageCursor) error {
	var queued []pageCursor
	for len(cursors) > 0 {
		queued = append(queued, cursors...)
		for i := range cursors {
			cursors[i].page++
		}
		cursors = slices.DeleteFunc(cursors, func(t pageCursor) bool {
			return t.page*pageRows >= p.other.overflows.byHead[t.head].end || p.isDone(t.row)
		})
		if len(queued) >= min(p.env.Rows()/2, p.other.pages.table.MaxLookupKeys()) || len(cursors) == 0 {
			if err := p.pairPages(queued); err != nil {
				return err
			}
			queued = queued[:0]
		}
	}
	return nil
}

func (p *probe) pairPages(cursors []pageCursor) error {
	a := p.arena
	defer a.Rewind(a.Mark())
	rows := column.Scratch[int32](a, len(cursors))
	numbers, pages := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(cursors), nil)
	for i, t := range cursors {
		rows[i], numbers[i] = t.row, t.page
	}
	ids, err := p.other.pages.table.Find(a, gather.Rows(a, p.keys, rows).With(pages).Columns, len(rows))
	if err != nil {
		return err
	}
	// Let later probes skip leading full pages that have been evicted. This is only an optimization, so the head is not marked
	// as changed.
	for i, t := range cursors {
		if o := &p.other.overflows.byHead[t.head]; ids[i] == dense.NoID && t.page == o.start/pageRows && t.page < o.end/pageRows {
			o.start += pageRows
		}
	}
	return p.pair(p.other.pages, rows, ids)
}

// isDone reports whether an input row needs no more matches, which is so for a left row of a semi join that has one.
func (p *probe) isDone(row int32) bool {
	return p.options.Semi && p.own == p.left && p.matched.Get(int(row))
}

// pair makes candidates of each rows[i] with all the stored rows of the entry ids[i].
func (p *probe) pair(from rowTable, rows, ids []int32) error {
	limit, skipsMatched := p.env.Rows(), p.options.Semi && p.own == p.right
	for i, id := range ids {
		if id == dense.NoID || p.isDone(rows[i]) {
			continue
		}
		for stored := from.lists[id].newest; stored != 0; stored = from.next[stored.slot()] {
			if !skipsMatched || !from.matched[stored.slot()] {
				p.rows, p.slots, p.entries = append(p.rows, rows[i]), append(p.slots, stored.slot()), append(p.entries, id)
			}
		}
		if len(p.rows) >= limit {
			if err := p.flush(from); err != nil {
				return err
			}
		}
	}
	return p.flush(from)
}

// flush tests the candidates, and emits and marks those that match.
func (p *probe) flush(from rowTable) error {
	defer func() { p.rows, p.slots, p.entries = p.rows[:0], p.slots[:0], p.entries[:0] }()
	a := p.arena
	return p.env.Chunks(a, len(p.rows), func(start, end int) error {
		rows, slots := p.rows[start:end], p.slots[start:end]
		read := func(s *side, c int) arrow.Array {
			switch s {
			case nil:
				return kernels.Take(a, p.keys.Columns[c], rows)
			case p.own:
				return kernels.Take(a, p.in.Columns[c], rows)
			}
			return from.columns[c].Get(a, slots)
		}
		passed, err := arrowexec.Where(a, p.options.Conditions, p.gather(p.tested, len(rows), read))
		if err != nil {
			return err
		}
		passed = p.mark(from, passed, start)
		if len(passed) == 0 {
			return nil
		}
		rows, slots = vector.Pick(a, rows, passed), vector.Pick(a, slots, passed)
		return p.emit(p.gather(p.options.Keep, len(rows), read).Pick(p.options.Keep))
	})
}

// mark sets the matched flags that outer and semi joins need, and returns the candidates to emit. Passed holds the candidates
// that met the conditions, counted from start.
func (p *probe) mark(from rowTable, passed []int32, start int) []int32 {
	semi := p.options.Semi
	marksOwn, marksOther := p.own.Outer || semi && p.own == p.left, p.other.Outer || semi && p.own == p.right
	if !marksOwn && !marksOther {
		return passed
	}
	emitted, changed := passed[:0], column.Scratch[int32](p.arena, len(passed))[:0]
	for _, i := range passed {
		row, slot, first := int(p.rows[start+int(i)]), p.slots[start+int(i)], false
		if marksOwn && !p.matched.Get(row) {
			p.matched.Set(row)
			first = true
		}
		if marksOther && !from.matched[slot] {
			from.matched[slot], changed, first = true, append(changed, p.entries[start+int(i)]), true
		}
		if first || !semi {
			emitted = append(emitted, i)
		}
	}
	from.table.Touch(changed)
	return emitted
}
