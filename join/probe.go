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

// A probe is one batch's search for partners among the other side's stored rows.
type probe struct {
	input
	arena    *kernels.Arena
	keys, in arrowexec.Batch
	emit     arrowexec.Emit
	// matched marks the rows of in that have found a partner.
	matched column.Bitmap
	// Candidate i is the row rows[i] of in, and the stored row in slots[i] of the entry entries[i].
	rows, slots, entries []int32
}

func newProbe(j input, keys, in arrowexec.Batch, emit arrowexec.Emit) *probe {
	a, most := j.own.arena, j.env.Rows()+pageRows
	return &probe{
		input: j, arena: a, keys: keys, in: in, emit: emit, matched: column.NewBitmap(a, in.Rows),
		rows: column.Scratch[int32](a, most)[:0], slots: column.Scratch[int32](a, most)[:0], entries: column.Scratch[int32](a, most)[:0],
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
	var turns []pageTurn
	for i, head := range heads {
		if head != dense.NoID && other.overflows.byHead[head].end > 0 {
			turns = append(turns, pageTurn{rows[i], head, other.overflows.byHead[head].start / pageRows})
		}
	}
	return p.readPages(turns)
}

// A pageTurn is a row whose key has pages, and the next of them to read.
type pageTurn struct {
	row, head int32
	page      int64
}

// readPages takes all rows through their first pages, then through their second
// and so on, so that a page which has to come from the disk comes once.
func (p *probe) readPages(turns []pageTurn) error {
	var queued []pageTurn
	for len(turns) > 0 {
		queued = append(queued, turns...)
		for i := range turns {
			turns[i].page++
		}
		turns = slices.DeleteFunc(turns, func(t pageTurn) bool {
			return t.page*pageRows >= p.other.overflows.byHead[t.head].end || p.isSettled(t.row)
		})
		if len(queued) >= min(p.env.Rows()/2, p.other.pages.table.Stride()) || len(turns) == 0 {
			if err := p.pairPages(queued); err != nil {
				return err
			}
			queued = queued[:0]
		}
	}
	return nil
}

func (p *probe) pairPages(turns []pageTurn) error {
	a := p.arena
	defer a.Rewind(a.Mark())
	rows := column.Scratch[int32](a, len(turns))
	numbers, pages := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, len(turns), nil)
	for i, t := range turns {
		rows[i], numbers[i] = t.row, t.page
	}
	ids, err := p.other.pages.table.Find(a, gather.Rows(a, p.keys, rows).With(pages).Columns, len(rows))
	if err != nil {
		return err
	}
	// Later probes skip the full pages at the start that are gone. That is only a saving, so it is no change to save.
	for i, t := range turns {
		if o := &p.other.overflows.byHead[t.head]; ids[i] == dense.NoID && t.page == o.start/pageRows && t.page < o.end/pageRows {
			o.start += pageRows
		}
	}
	return p.pair(p.other.pages, rows, ids)
}

// isSettled reports whether more partners would change nothing for a row of the input.
func (p *probe) isSettled(row int32) bool {
	return p.options.Semi && p.own == p.left && p.matched.Get(int(row))
}

// pair tries each of rows with the stored rows of the entry beside it in ids.
func (p *probe) pair(from shelf, rows, ids []int32) error {
	most, skipsMatched := p.env.Rows(), p.options.Semi && p.own == p.right
	for i, id := range ids {
		if id == dense.NoID || p.isSettled(rows[i]) {
			continue
		}
		for stored := from.lists[id].newest; stored != 0; stored = from.next[stored.slot()] {
			if !skipsMatched || !from.matched[stored.slot()] {
				p.rows, p.slots, p.entries = append(p.rows, rows[i]), append(p.slots, stored.slot()), append(p.entries, id)
			}
		}
		if len(p.rows) >= most {
			if err := p.flush(from); err != nil {
				return err
			}
		}
	}
	return p.flush(from)
}

// flush tests the candidates, and emits and marks those that match.
func (p *probe) flush(from shelf) error {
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

// mark sets the matched flags that matter for some candidates, counted from start, and returns those of them to emit.
func (p *probe) mark(from shelf, passed []int32, start int) []int32 {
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
