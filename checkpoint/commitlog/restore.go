package commitlog

import (
	"bytes"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Apply receives a block of the named table, and may keep it.
type Apply = func(table string, block []byte) error

// ReadState calls apply with each block of a commit's state, oldest batch first.
func (l *Log) ReadState(ctx context.Context, at *Commit, apply Apply) error {
	return withRollbackHint(ctx, l.store, l.readState(ctx, at, apply))
}

func (l *Log) readState(ctx context.Context, at *Commit, apply Apply) error {
	if err := l.readSnapshot(ctx, at.Base, apply); err != nil {
		return err
	}
	return l.readBatches(ctx, at.deltas(), apply, func() error { return nil })
}

// deltas returns the batches whose changes a restore of c applies on top of the base snapshot.
func (c *Commit) deltas() (batches []int64) {
	for batch := c.firstDelta(); batch <= c.Batch; batch++ {
		batches = append(batches, batch)
	}
	return batches
}

func (c *Commit) firstDelta() int64 { return c.Base.Batch + min(c.Base.Size, 1) }

func (l *Log) readSnapshot(ctx context.Context, s Snapshot, apply Apply) error {
	if s.Size == 0 {
		return nil
	}
	return l.readStateFile(ctx, l.lineage.entry(s.Batch, snapshotKind).name(), s.Size, apply)
}

// readBatches reads the state that each of the batches saved, and calls ended after each batch.
func (l *Log) readBatches(ctx context.Context, batches []int64, apply Apply, ended func() error) error {
	for some := range slices.Chunk(batches, 4*parallelCalls) {
		records := make([]*commitRecord, len(some))
		var group errgroup.Group
		group.SetLimit(parallelCalls)
		for i, batch := range some {
			group.Go(func() (err error) {
				records[i], err = l.readCommit(ctx, batch)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, record := range records {
			if err := l.readBatch(ctx, record, apply); err != nil {
				return err
			}
			if err := ended(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Log) readBatch(ctx context.Context, record *commitRecord, apply Apply) error {
	if record.StateSize == 0 {
		return l.readFrames(l.lineage.entry(record.Batch, commitKind).name(), bytes.NewReader(record.State), int64(len(record.State)), apply)
	}
	return l.readStateFile(ctx, l.lineage.entry(record.Batch, stateKind).name(), record.StateSize, apply)
}

// A Merger turns the blocks of many batches, the newest first, into those of one snapshot.
type Merger interface {
	Add(table string, block []byte) error
	// EndBatch is called after the blocks of each batch, and Finish after all blocks.
	EndBatch() error
	Finish() error
}

// ReadBackwards gives a merger the blocks of a commit's state, newest batch first.
func (l *Log) ReadBackwards(ctx context.Context, at *Commit, merger Merger) error {
	batches := at.deltas()
	slices.Reverse(batches)
	if err := l.readBatches(ctx, batches, merger.Add, merger.EndBatch); err != nil {
		return err
	}
	if err := l.readSnapshot(ctx, at.Base, merger.Add); err != nil {
		return err
	}
	return merger.Finish()
}

// Merge writes a snapshot of a batch that this run has committed, using only the stored files. The snapshot takes effect once
// a later commit has it as its Base.
func (l *Log) Merge(ctx context.Context, at *Commit, newMerger func(write Apply) Merger) (Snapshot, error) {
	w := &StateWriter{log: l, ctx: ctx, batch: at.Batch, kind: snapshotKind}
	defer w.Abort()
	if err := l.ReadBackwards(ctx, at, newMerger(w.Write)); err != nil {
		return Snapshot{}, err
	}
	err := w.Finish()
	return Snapshot{at.Batch, w.size}, err
}
