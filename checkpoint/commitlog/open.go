package commitlog

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// Options say how a run uses its checkpoint.
type Options struct {
	// QueryID is stored if the checkpoint is new. RunID identifies this run.
	QueryID, RunID string
	// Retain is how many of the latest batches stay restorable. Zero means 100.
	Retain int64
	// Reopen means that the same run had the checkpoint open before. It then does not take the checkpoint back from a later run.
	Reopen bool
	// Masking applies to all that the run writes, and to Last and Pending.
	Masking Masking
	// Accept, if set, may reject the last commit. It is called before anything is written.
	Accept func(last *Commit) error
}

// Open takes over the checkpoint in store, or creates one.
func Open(ctx context.Context, store objstore.Store, options Options) (*Log, error) {
	l := &Log{store: store, masking: options.Masking, retain: cmp.Or(options.Retain, 100)}
	if used, err := checkFolder(ctx, store); err != nil {
		return nil, err
	} else if !used {
		restrict(store)
	}
	// Recovering once before the claim keeps a run that will be rejected from fencing a running query.
	err := retryWhileTrimmed(func() error {
		_, err := l.recover(ctx, options)
		return err
	})
	if err == nil {
		err = l.failed(l.identify(ctx, options.QueryID))
	}
	if err == nil {
		err = l.failed(l.claim(ctx, claim{RunID: options.RunID}, options.Reopen, 0))
	}
	if err != nil {
		return nil, withRollbackHint(ctx, store, err)
	}
	found, err := l.recover(ctx, options)
	if err == nil {
		err = l.start(ctx, found)
	}
	return l, l.Explain(ctx, l.failed(err))
}

func unreadable(err error) error {
	return fault.Failed("", "cannot read the checkpoint: %w", err).WithHint("a checkpoint is a folder that you may write to")
}

// recover finds the last commit, and the batch that had begun after it. It returns the listing of the log and epoch folders.
func (l *Log) recover(ctx context.Context, options Options) (listing, error) {
	found, err := listAll(ctx, l.store)
	if err == nil {
		err = l.readStart(ctx, found)
	}
	if err != nil || l.lineage == nil {
		return found, err
	}
	if err := l.readTail(ctx, found); err != nil {
		return found, err
	}
	l.Last, l.Pending = unmasked(l.masking, l.Last), unmasked(l.masking, l.Pending)
	if l.Last == nil || options.Accept == nil {
		return found, nil
	}
	return found, options.Accept(l.Last)
}

// readStart reads the latest start record, if a run has started.
func (l *Log) readStart(ctx context.Context, found listing) error {
	epoch := found.latestEpoch(startKind)
	// A run writes to the log only after its start record.
	if writer := found.latestEpoch(offsetsKind, stateKind, commitKind, snapshotKind); writer > epoch {
		if copying, err := l.isCopying(ctx, writer); !copying {
			return cmp.Or(err, missing(l.store, entry{epoch: writer, kind: startKind}.name()))
		}
	}
	if epoch == 0 {
		return nil
	}
	var began start
	name := entry{epoch: epoch, kind: startKind}.name()
	if err := getRecord(ctx, l.store, name, &began); err != nil {
		return err
	}
	if began.Lineage.lastEpoch() != epoch {
		return damaged(l.store, name, whyMisnamed)
	}
	l.lineage, l.Last, l.Pending, l.Incarnation, l.retained = began.Lineage, nil, began.Pending, began.Incarnation, began.Retained
	return nil
}

// lastCommitted returns the last batch that the latest run's files prove to be committed, even if its commit file is lost.
func (l *Log) lastCommitted(found listing) int64 {
	if l.lineage == nil {
		return -1
	}
	latest := l.lineage[len(l.lineage)-1]
	committed := latest.FirstBatch - 1
	for _, e := range found.entries {
		switch {
		case e.epoch != latest.Epoch:
		case e.kind == commitKind, e.kind == snapshotKind:
			committed = max(committed, e.batch)
		case e.kind == offsetsKind, e.kind == stateKind: // these are stored only after the previous batch is committed
			committed = max(committed, e.batch-1)
		}
	}
	return committed
}

// readTail sets Last and Pending from the latest run's batches.
func (l *Log) readTail(ctx context.Context, found listing) error {
	committed := l.lastCommitted(found)
	if committed >= 0 {
		last, err := l.readCommit(ctx, committed)
		if err != nil {
			return err
		}
		l.Last, l.retained = &last.Commit, max(l.retained, last.Retained)
	}
	if committed >= l.lineage[len(l.lineage)-1].FirstBatch {
		l.Pending = nil
	}
	if begun := l.lineage.entry(committed+1, offsetsKind); slices.Contains(found.entries, begun) {
		l.Pending = &Offsets{}
		return getRecord(ctx, l.store, begun.name(), l.Pending)
	}
	return nil
}

func (l *Log) nextBatch() int64 {
	if l.Last == nil {
		return 0
	}
	return l.Last.Batch + 1
}

// start writes the start record, which says what this run builds on, and then removes what earlier runs left behind.
func (l *Log) start(ctx context.Context, found listing) error {
	oldest := int64(math.MaxInt64)
	if l.Last != nil {
		if err := l.rewriteDurably(ctx, l.lineage.entry(l.Last.Batch, commitKind).name()); err != nil {
			return err
		}
	}
	for _, e := range found.entries {
		if e.kind == commitKind || e.kind == snapshotKind {
			oldest = min(oldest, e.batch)
		}
	}
	l.lineage = l.lineage.extend(epochStart{l.Epoch, l.nextBatch()}, oldest)
	began := start{l.lineage, masked(l.masking, l.Pending), l.Incarnation, l.retained}
	if err := putRecord(ctx, l.store, entry{epoch: l.Epoch, kind: startKind}.name(), began); err != nil {
		return err
	}
	if err := l.checkEpoch(ctx); err != nil {
		return err
	}
	leftovers := found.uploads
	for _, e := range found.entries {
		switch ofRun := e.kind == claimKind || e.kind == startKind; {
		case e.epoch >= l.Epoch:
		case ofRun || e != l.lineage.entry(e.batch, e.kind):
			leftovers = append(leftovers, e.name())
		default:
			l.files = append(l.files, e)
		}
	}
	return l.delete(ctx, leftovers)
}

// rewriteDurably writes a file again. Its writer may have died between renaming the file and syncing the folder, and nothing
// may be built on a file that a power cut could still remove.
func (l *Log) rewriteDurably(ctx context.Context, name string) error {
	data, err := objstore.Get(ctx, l.store, name)
	if err != nil {
		return err
	}
	return objstore.Put(ctx, l.store, name, data)
}
