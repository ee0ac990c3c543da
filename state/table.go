package state

import "github.com/arrowstream/arrowstream/state/keyed"

// A Table is part of an operator's state. It is used between micro-batches, by the goroutine
// that drives the operator, which must follow each micro-batch with Save, Snapshot or Settle.
//
// It is saved as compressed blocks, which every later release can restore. They
// have no checksum, and do not say whose they are: whoever stores them adds both.
type Table keyed.Table

// whole is all the key groups, since one operator is given all the keys.
var whole = keyed.Share{Parts: 1}

// Len returns the number of entries, those on disk included.
func (t *Table) Len() int { return (*keyed.Table)(t).Len() }

// Bytes estimates the memory held.
func (t *Table) Bytes() int64 { return (*keyed.Table)(t).Bytes() }

// Save lends write the blocks that hold what this micro-batch has changed. Its cost does not grow with the rest.
func (t *Table) Save(write func(block []byte) error) error {
	return (*keyed.Table)(t).Save(whole, false, write)
}

// Snapshot lends write the blocks that hold everything, after which no earlier block is needed.
func (t *Table) Snapshot(write func(block []byte) error) error {
	return (*keyed.Table)(t).Save(whole, true, write)
}

// Settle ends a micro-batch without saving it. Only a Snapshot can be restored after that.
func (t *Table) Settle() error { return (*keyed.Table)(t).Settle() }

// Restore applies a block to the same table of a new operator, made with the same options.
// Blocks must come in the order in which they were saved, from the first or from a Snapshot.
func (t *Table) Restore(block []byte) error { return (*keyed.Table)(t).Restore(whole, block) }
