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

// A start record says what a run found, and so builds on. A run that has been
// superseded may write on until it notices, but it publishes none of that, and
// its batches from its successor's first on are in no later lineage.
type start struct {
	Lineage     lineage  `json:"lineage"`
	Pending     *Offsets `json:"pending,omitempty"`
	Incarnation int64    `json:"incarnation,omitempty"`
	// Retained is as in a commit. The greater of the two holds.
	Retained int64 `json:"retained,omitempty"`
}

// A lineage lists the runs whose batches count, oldest first.
type lineage []reign

type reign struct {
	Epoch      int64 `json:"epoch"`
	FirstBatch int64 `json:"firstBatch"`
}

// entry names the file of a kind that counts for a batch.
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

// extend adds a run, and drops those that have no batch from the oldest kept one to that run's first.
func (l lineage) extend(next reign, oldest int64) lineage {
	l = slices.DeleteFunc(slices.Clone(l), func(r reign) bool { return r.FirstBatch >= next.FirstBatch })
	all, kept := append(slices.Clone(l), next), lineage{}
	for i, r := range l {
		if all[i+1].FirstBatch > max(r.FirstBatch, oldest) {
			kept = append(kept, r)
		}
	}
	return append(kept, next)
}

type claim struct {
	RunID string `json:"runId"`
	// Copying means that the epoch's files are copies from another checkpoint, and that it has no start record.
	Copying bool `json:"copying,omitempty"`
}

// claim takes the next epoch, or the one after a given one. Again means that the latest must be the same run's.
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

// checkClaim fails unless an epoch is the given run's.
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

// Fenced returns the error of being superseded, if that is known to be the case. Any goroutine may call it.
func (l *Log) Fenced(ctx context.Context) error {
	if err := l.checkEpoch(ctx); errors.Is(err, ErrFenced) {
		return err
	}
	return nil
}

// Explain returns the error of being superseded in place of err, if that is
// the case: a successor's clean-up makes the old run fail in arbitrary ways.
// To the error for a damaged file it adds the batch to roll back to.
func (l *Log) Explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if fenced := l.Fenced(ctx); fenced != nil {
		return fenced
	}
	return advise(ctx, l.store, err)
}
