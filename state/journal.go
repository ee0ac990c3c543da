package state

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
)

// A journal holds the entries that changed in this micro-batch and then spilled,
// as blocks in a file. Emitting and saving them then reads in sequence, and
// never searches Pebble. An entry that comes back to memory is struck out.
type journal struct {
	disk   *disk
	name   string
	file   vfs.File
	blocks []journalBlock
	// Positions count entries from 1, over all micro-batches. Those up to past are of earlier ones.
	past, entries int64
	struck        column.Bitmap
}

type journalBlock struct{ size, rows int }

func (j *journal) bytes() int64 { return column.SizeOf(j.struck) }

// append returns the position of the block's first entry.
func (j *journal) append(body []byte, rows int) (first int64, err error) {
	if j.file == nil {
		if j.name, j.file, err = j.disk.create("journal"); err != nil {
			return 0, err
		}
	}
	if _, err := j.file.Write(body); err != nil {
		return 0, j.disk.failure(err)
	}
	first = j.past + j.entries + 1
	j.blocks, j.entries = append(j.blocks, journalBlock{len(body), rows}), j.entries+int64(rows)
	j.struck = column.Grow(j.struck, int(j.entries+7)/8)
	return first, nil
}

// supersede strikes out the entry at a position, and reports whether that was of this micro-batch.
func (j *journal) supersede(position int64) bool {
	if position > j.past {
		j.struck.Set(int(position - j.past - 1))
	}
	return position > j.past
}

func (j *journal) reset() error {
	if j.file == nil {
		return nil
	}
	err := j.disk.remove(j.name, j.file)
	*j = journal{disk: j.disk, past: j.past + j.entries}
	return err
}

// each visits every block, with its rows that are not struck out.
func (j *journal) each(a *kernels.Arena, visit func(body []byte, rows int, live []int32) error) error {
	offset, first := int64(0), 0
	for _, block := range j.blocks {
		mark := a.Mark()
		body, live := column.Scratch[byte](a, block.size), column.Scratch[int32](a, block.rows)[:0]
		for row := range block.rows {
			if !j.struck.Get(first + row) {
				live = append(live, int32(row))
			}
		}
		_, err := j.file.ReadAt(body, offset)
		if err = j.disk.failure(err); err == nil && len(live) > 0 {
			err = visit(body, block.rows, live)
		}
		a.Rewind(mark)
		if err != nil {
			return err
		}
		offset, first = offset+int64(block.size), first+block.rows
	}
	return nil
}

// journalChanged journals those of departures that have changed, and notes their positions.
func (t *Table) journalChanged(a *kernels.Arena, departures []departure) error {
	ids := column.Scratch[int32](a, len(departures))[:0]
	for i, d := range departures {
		if !t.spec.Scratch && t.changes.flags[d.id]&changed != 0 {
			ids = append(ids, d.id)
			departures[i].position = int64(len(ids))
		}
	}
	codec, err := t.store.codec()
	if err != nil || len(ids) == 0 {
		return err
	}
	first, err := t.spilled.journal.append(codec.encode(a, t.entries(a, ids)), len(ids))
	for i, d := range departures {
		if d.position > 0 {
			departures[i].position += first - 1
		}
	}
	return err
}

// readJournal visits the changed entries that are on disk.
func (t *Table) readJournal(visit func(a *kernels.Arena, entries column.Batch) error) error {
	if t.spilled == nil {
		return nil
	}
	return t.spilled.journal.each(t.arena, func(body []byte, _ int, live []int32) error {
		entries, err := t.decodeLive(body, live)
		if err != nil {
			return err
		}
		return visit(t.arena, entries)
	})
}

// copyJournal is like readJournal, but gives the entries encoded: as they are, where none is struck out.
func (t *Table) copyJournal(visit func(a *kernels.Arena, body []byte) error) error {
	if t.spilled == nil {
		return nil
	}
	return t.spilled.journal.each(t.arena, func(body []byte, rows int, live []int32) error {
		if len(live) < rows {
			entries, err := t.decodeLive(body, live)
			codec, codecErr := t.store.codec()
			if err = cmp.Or(err, codecErr); err != nil {
				return err
			}
			body = codec.encode(t.arena, entries)
		}
		return visit(t.arena, body)
	})
}

func (t *Table) decodeLive(body []byte, live []int32) (column.Batch, error) {
	codec, err := t.store.codec()
	if err != nil {
		return column.Batch{}, err
	}
	entries, err := codec.decode(t.arena, body, t.types)
	if err != nil || len(live) == entries.Rows {
		return entries, err
	}
	return gather.Rows(t.arena, entries, live), nil
}
