package commitlog

import (
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// OpenReadOnly opens the checkpoint in store for reading. It claims and writes nothing, so a query may be running on it, and may
// remove old batches meanwhile. The log's Epoch is zero.
func OpenReadOnly(ctx context.Context, store objstore.Store) (*Log, error) {
	l, err := openReadOnly(ctx, store)
	return l, withRollbackHint(ctx, store, err)
}

// HasCommit reports whether store holds a checkpoint with a committed batch. It writes nothing.
func HasCommit(ctx context.Context, store objstore.Store) (bool, error) {
	if used, err := checkFolder(ctx, store); err != nil || !used {
		return false, err
	}
	l, err := OpenReadOnly(ctx, store)
	return err == nil && l.Last != nil, err
}

func openReadOnly(ctx context.Context, store objstore.Store) (*Log, error) {
	if err := requireCheckpoint(ctx, store); err != nil {
		return nil, err
	}
	l := &Log{store: store}
	return l, retryWhileTrimmed(func() error {
		if _, err := l.recover(ctx, Options{}); err != nil {
			return err
		}
		return l.readIdentity(ctx)
	})
}

func requireCheckpoint(ctx context.Context, store objstore.Store) error {
	used, err := checkFolder(ctx, store)
	if err == nil && !used {
		return fault.Invalid(fault.Position{File: store.Locate("")}, "", "there is no checkpoint here").
			WithHint("give the folder that the query was run with, as its --checkpoint")
	}
	return err
}

// CommitAt returns the commit of a batch that the checkpoint still holds.
func (l *Log) CommitAt(ctx context.Context, batch int64) (*Commit, error) {
	log, err := list(ctx, l.store, logFolder)
	if err != nil {
		return nil, unreadable(err)
	}
	if batches := l.committed(log); !slices.Contains(batches, batch) {
		return nil, l.noSuchBatch(batch, batches)
	}
	record, err := l.readCommit(ctx, batch)
	if err != nil {
		return nil, err
	}
	return &record.Commit, nil
}

// committed returns, in order, the batches that have a listed commit in the current lineage.
func (l *Log) committed(log listing) (batches []int64) {
	for _, e := range log.entries {
		if e == l.lineage.entry(e.batch, commitKind) {
			batches = append(batches, e.batch)
		}
	}
	slices.Sort(batches)
	return batches
}

func (l *Log) noSuchBatch(batch int64, held []int64) error {
	err := fault.Invalid(fault.Position{File: l.store.Locate("")}, "", "the checkpoint does not hold batch %d", batch)
	if len(held) == 0 {
		return err.WithHint("it holds no batch at all")
	}
	return err.WithHint("its batches run from %d to %d", held[0], held[len(held)-1])
}
