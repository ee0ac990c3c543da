package state

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/gather"
)

// blockRows is the maximum number of entries in a block. It makes each byte plane long enough to compress well; see BenchmarkSave.
const blockRows = 1 << 15

// allGroups is the share of an operator that is given every key.
var allGroups = Share{Parts: 1}

// Save passes write the blocks that hold what changed in this micro-batch. Its cost does not grow with the rest of the table.
// A block is valid only until write returns.
//
// Blocks are compressed, and every later release can restore them. They have no checksum and
// do not say which table they belong to, so whoever stores them must add both.
func (t *Table) Save(write func(block []byte) error) error {
	return t.SaveShare(allGroups, false, write)
}

// Snapshot is like Save, but its blocks hold every entry, so that no earlier block is needed afterwards.
func (t *Table) Snapshot(write func(block []byte) error) error {
	return t.SaveShare(allGroups, true, write)
}

// SaveShare is Save, or Snapshot if snapshot is set, for a table that holds one worker's share of the keys.
//
// Most removals need no tombstone. Each block records the time through which the table has
// expired, and a restore drops every entry that was due by then unless it is written again.
func (t *Table) SaveShare(share Share, snapshot bool, write func(block []byte) error) error {
	codec, err := t.store.codec()
	if err != nil {
		return err
	}
	defer t.arena.Rewind(t.arena.Mark())
	header, blocks := blockHeader{expired: t.expired}, 0
	header.firstGroup, header.endGroup = share.groups()
	saveBody := func(a *kernels.Arena, body []byte) error {
		blocks++
		return write(append(header.append(column.Scratch[byte](a, headerSize+len(body))[:0]), body...))
	}
	save := func(a *kernels.Arena, ids []int32) error { return saveBody(a, codec.encode(a, t.entries(a, ids))) }
	if snapshot {
		if err := t.all(blockRows, save); err != nil {
			return err
		}
		return t.Settle()
	}
	header.tombstones = t.tombstones.Len() > 0
	if header.tombstones {
		if err := saveBody(t.arena, codec.encode(t.arena, t.tombstones.Finish())); err != nil {
			return err
		}
		header.tombstones = false
	}
	if err := t.copyJournal(saveBody); err != nil {
		return err
	}
	if err := t.visit(t.changes.list(), blockRows, save); err != nil {
		return err
	}
	// An empty block still records how far the table has expired.
	if blocks == 0 && t.stats.Removed > 0 {
		if err := save(t.arena, nil); err != nil {
			return err
		}
	}
	return t.Settle()
}

// Settle ends a micro-batch without saving it, and forgets what changed. Only a Snapshot can be restored after that.
func (t *Table) Settle() error {
	t.changes.reset()
	t.tombstones, t.stats = column.Buffer{}, Stats{}
	if t.spilled != nil {
		if err := t.spilled.journal.reset(); err != nil {
			return err
		}
	}
	return t.spillIfNeeded()
}

// Restore applies a saved block to a table that was made with the same Spec.
// Blocks must come in the order in which they were saved, starting from the first or from a Snapshot.
func (t *Table) Restore(block []byte) error { return t.RestoreShare(allGroups, block) }

// RestoreShare is like Restore, but applies only the entries that belong to share, whichever share saved the block.
func (t *Table) RestoreShare(share Share, block []byte) error {
	header, body, err := readHeader(block)
	first, end := share.groups()
	if err != nil || header.endGroup <= first || end <= header.firstGroup {
		return err
	}
	codec, err := t.store.codec()
	if err != nil {
		return err
	}
	a, columns := t.arena, t.types
	defer a.Rewind(a.Mark())
	if header.tombstones {
		columns = t.spec.Keys
	}
	entries, err := codec.decode(a, body, columns)
	if err != nil {
		return err
	}
	if header.firstGroup < first || end < header.endGroup {
		entries = t.filterShare(a, share, entries)
	}
	return t.apply(a, header, entries)
}

// filterShare returns the entries whose keys belong to share.
func (t *Table) filterShare(a *kernels.Arena, share Share, entries column.Batch) column.Batch {
	return gather.Rows(a, entries, new(Router).Route(a, entries.Columns[:t.spec.PartitionKeys], entries.Rows, share.Parts)[share.Part])
}

func (t *Table) apply(a *kernels.Arena, header blockHeader, entries column.Batch) error {
	if err := t.overwrite(a, entries, header.tombstones); err != nil {
		return err
	}
	err := t.Expire(header.expired, nil)
	t.stats = Stats{}
	return err
}

// overwrite replaces the entries that have the same keys, or removes them if remove is set.
func (t *Table) overwrite(a *kernels.Arena, entries column.Batch, remove bool) error {
	if err := t.spillIfNeeded(); err != nil {
		return err
	}
	ids, added, err := t.insert(a, entries.Columns[:len(t.spec.Keys)], entries.Rows)
	switch {
	case err != nil:
		return err
	case remove:
		slices.Sort(ids)
		t.remove(slices.Compact(ids))
		return nil
	case len(added) < len(ids):
		t.values.Reset(ids)
	}
	return t.loadEntries(a, ids, entries)
}
