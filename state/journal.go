package state

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
)

// A journal is a file of blocks that holds the entries which changed in the current micro-batch and then spilled. Emitting and
// saving them is then a sequential read, with no search in Pebble. An entry that is loaded back into memory is marked as
// superseded.
type journal struct {
	disk   *disk
	name   string
	file   vfs.File
	blocks []journalBlock
	// Positions number the entries from 1, across all micro-batches. Those up to past belong to earlier micro-batches, and
	// entries counts those of the current one.
	past, entries int64
	superseded    column.Bitmap
}

type journalBlock struct{ size, rows int }

func (j *journal) bytes() int64 { return column.SizeOf(j.superseded) }

// append writes a block, and returns the position of its first entry.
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
	j.superseded = column.Grow(j.superseded, int(j.entries+7)/8)
	return first, nil
}

// markSuperseded reports whether a position belongs to the current micro-batch, and if so marks its entry as superseded.
func (j *journal) markSuperseded(position int64) bool {
	if position > j.past {
		j.superseded.Set(int(position - j.past - 1))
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

// each visits every block, along with its rows that are not superseded.
func (j *journal) each(a *kernels.Arena, visit func(body []byte, rows int, live []int32) error) error {
	offset, first := int64(0), 0
	for _, block := range j.blocks {
		mark := a.Mark()
		body, live := column.Scratch[byte](a, block.size), column.Scratch[int32](a, block.rows)[:0]
		for row := range block.rows {
			if !j.superseded.Get(first + row) {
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

// journalChanged appends the victims that have changed to the journal, and sets their positions.
func (t *Table) journalChanged(a *kernels.Arena, victims []victim) error {
	ids := column.Scratch[int32](a, len(victims))[:0]
	for i, d := range victims {
		if !t.spec.Scratch && t.changes.flags[d.id]&changed != 0 {
			ids = append(ids, d.id)
			victims[i].position = int64(len(ids))
		}
	}
	codec, err := t.store.codec()
	if err != nil || len(ids) == 0 {
		return err
	}
	first, err := t.spilled.journal.append(codec.encode(a, t.entries(a, ids)), len(ids))
	for i, d := range victims {
		if d.position > 0 {
			victims[i].position += first - 1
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

// copyJournal is like readJournal, but passes encoded blocks. A block in which nothing is superseded is passed as it is.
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
