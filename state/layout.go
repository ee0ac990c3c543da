package state

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/kernels"
)

// A Layout gives the columns of a table's blocks: the keys, the expiry if there is one, and the values.
type Layout struct {
	Keys    []arrow.DataType
	Expires bool
	Values  []arrow.DataType
}

func (l Layout) types() []arrow.DataType {
	if l.Expires {
		return slices.Concat(l.Keys, []arrow.DataType{arrow.PrimitiveTypes.Int64}, l.Values)
	}
	return slices.Concat(l.Keys, l.Values)
}

// Layout returns the layout of the blocks that the table saves.
func (t *Table) Layout() Layout {
	l := Layout{Keys: t.spec.Keys, Expires: t.spec.ExpiryBucket != 0, Values: t.types[len(t.spec.Keys):]}
	if l.Expires {
		l.Values = l.Values[1:]
	}
	return l
}

// An Edit lets a table restore blocks that were saved with another layout, as after its query was edited. Workers share it.
type Edit struct {
	// Former is the layout of the saved blocks.
	Former Layout
	// Convert returns the given number of leading columns of the table's own layout. That is either all of them, or only the
	// keys, in which case stored holds only keys too. Keys that differ must still differ afterwards.
	Convert func(a *kernels.Arena, stored column.Batch, columns int) (column.Batch, error)
}

// RestoreEdited is like RestoreShare, but converts the entries first. Converted keys may hash differently, so every share must
// be given every block, and the next save must be a snapshot.
func (t *Table) RestoreEdited(share Share, block []byte, edit *Edit) error {
	header, body, err := readHeader(block)
	if err != nil {
		return err
	}
	codec, err := t.store.codec()
	if err != nil {
		return err
	}
	a, stored, columns := t.arena, edit.Former.types(), len(t.types)
	defer a.Rewind(a.Mark())
	if header.tombstones {
		stored, columns = edit.Former.Keys, len(t.spec.Keys)
	}
	entries, err := codec.decode(a, body, stored)
	if err != nil {
		return err
	}
	if entries, err = edit.Convert(a, entries, columns); err != nil {
		return err
	}
	return t.apply(a, header, t.filterShare(a, share, entries))
}

// NewReader returns a merger that passes each key's live entry to visit instead of writing a snapshot. The entries are valid
// only until visit returns.
func (s *Store) NewReader(layout Layout, mem memory.Allocator, visit func(a *kernels.Arena, entries column.Batch) error) *Merger {
	m := s.newMerger(layout, mem, nil)
	m.visit = visit
	return m
}
