package commitlog

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// ErrFenced is the cause of the error with which a run stops once a later one has opened its checkpoint.
var ErrFenced = errors.New("another process has taken over this checkpoint")

// A start record says what a run found in the checkpoint, and so what it builds on. A superseded run may keep writing until it
// notices, but it publishes none of that. No later lineage includes its batches from its successor's first batch on.
type start struct {
	Lineage     lineage  `json:"lineage"`
	Pending     *Offsets `json:"pending,omitempty"`
	Incarnation int64    `json:"incarnation,omitempty"`
	// Retained has the same meaning as in a commit. The greater of the two applies.
	Retained int64 `json:"retained,omitempty"`
}

// A lineage lists the runs whose batches are valid, oldest first.
type lineage []epochStart

// An epochStart is one run in a lineage. Its batches are valid from FirstBatch up to the next run's first.
type epochStart struct {
	Epoch      int64 `json:"epoch"`
	FirstBatch int64 `json:"firstBatch"`
}

// entry returns the valid file of a kind for a batch, which is the one written in the epoch that owns the batch.
func (l lineage) entry(batch int64, kind string) entry {
	for _, r := range slices.Backward(l) {
		if r.FirstBatch <= batch {
			return entry{batch, r.Epoch, kind}
		}
	}
	return entry{batch, 0, kind}
}

func (l lineage) lastEpoch() int64 {
	if len(l) == 0 {
		return 0
	}
	return l[len(l)-1].Epoch
}

// extend appends a run. It drops the runs that own no batch between oldest and the new run's first.
func (l lineage) extend(next epochStart, oldest int64) lineage {
	l = slices.DeleteFunc(slices.Clone(l), func(r epochStart) bool { return r.FirstBatch >= next.FirstBatch })
	all, kept := append(slices.Clone(l), next), lineage{}
	for i, r := range l {
		if all[i+1].FirstBatch > max(r.FirstBatch, oldest) {
			kept = append(kept, r)
		}
	}
	return append(kept, next)
}

// A claim record reserves an epoch for a run. It is created only if it does not exist, so each epoch has one owner.
type claim struct {
	RunID string `json:"runId"`
	// Copying means that the epoch's files are copies from another checkpoint, and that it has no start record.
	Copying bool `json:"copying,omitempty"`
}

// claim takes the next free epoch that is greater than after. If again is set, the latest epoch must belong to the same run.
func (l *Log) claim(ctx context.Context, ours claim, again bool, after int64) error {
	for {
		found, err := list(ctx, l.store, epochFolder)
		if err != nil {
			return err
		}
		l.Epoch = max(found.lastEpoch(), after) + 1
		if again {
			if err := l.checkClaim(ctx, l.Epoch-1, ours.RunID); err != nil {
				return err
			}
		}
		err = putRecord(ctx, l.store, entry{epoch: l.Epoch, kind: claimKind}.name(), ours)
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}

func (l *Log) isCopying(ctx context.Context, epoch int64) (bool, error) {
	var held claim
	err := getRecord(ctx, l.store, entry{epoch: epoch, kind: claimKind}.name(), &held)
	if isMissing(err) {
		return false, nil
	}
	return held.Copying, err
}

// checkClaim fails unless an epoch belongs to the given run.
func (l *Log) checkClaim(ctx context.Context, epoch int64, runID string) error {
	if epoch == 0 {
		return l.replaced()
	}
	var held claim
	err := getRecord(ctx, l.store, entry{epoch: epoch, kind: claimKind}.name(), &held)
	if isMissing(err) || err == nil && held.RunID != runID {
		return l.fenced()
	}
	return err
}

// checkEpoch fails unless this run is still the latest. The latest claim is never removed.
func (l *Log) checkEpoch(ctx context.Context) error {
	found, err := list(ctx, l.store, epochFolder)
	switch latest := found.latestEpoch(claimKind); {
	case err != nil || latest == l.Epoch:
		return err
	case latest < l.Epoch:
		return l.replaced()
	}
	return l.fenced()
}

func (l *Log) replaced() error {
	return fault.At(fault.Position{File: l.store.Locate("")}, fault.Failed("", "the checkpoint was removed or replaced while the query ran").
		WithHint("stop a query before changing its checkpoint"))
}

func (l *Log) fenced() error {
	return fault.At(fault.Position{File: l.store.Locate("")}, fault.Failed("CONCURRENT_QUERY", "%w", ErrFenced).
		WithHint("the newer process carries on and nothing is lost; give each query a checkpoint of its own"))
}

// Fenced returns an error that wraps ErrFenced if this run is known to be superseded, and otherwise nil. Any goroutine may call it.
func (l *Log) Fenced(ctx context.Context) error {
	if err := l.checkEpoch(ctx); errors.Is(err, ErrFenced) {
		return err
	}
	return nil
}

// Explain replaces err with the fencing error if this run is superseded, because a successor's clean-up makes the old run fail
// in arbitrary ways. If err is about a damaged file, it adds a hint with the batch to roll back to.
func (l *Log) Explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if fenced := l.Fenced(ctx); fenced != nil {
		return fenced
	}
	return withRollbackHint(ctx, l.store, err)
}
