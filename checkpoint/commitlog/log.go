package commitlog

import (
	"context"
	"errors"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A Log is a checkpoint that one run has open. Batches must be committed one at a time and in order. Other methods may be
// called concurrently with that.
type Log struct {
	// QueryID is the same for all runs on the checkpoint, and Epoch is greater than any earlier run's.
	QueryID string
	Epoch   int64
	// Incarnation grows each time that the checkpoint is rolled back or restored.
	Incarnation int64
	// Last is the latest batch that was committed when the log was opened, or nil.
	Last *Commit
	// Pending is the batch after Last if it had begun, or nil. It must be run again with exactly these offsets.
	Pending *Offsets

	store   objstore.Store
	masking Masking
	retain  int64
	lineage lineage
	// retained is the oldest batch that is still meant to be restorable.
	retained int64

	mu sync.Mutex
	// files lists the files of the valid batches, so that Trim need not list the folder.
	files []entry
	// needed is the oldest batch whose files must be kept. untilTrim counts down the commits until it is computed again.
	needed    int64
	untilTrim int
}

func (l *Log) readCommit(ctx context.Context, batch int64) (*commitRecord, error) {
	record, name := &commitRecord{}, l.lineage.entry(batch, commitKind).name()
	version, err := getVersionedRecord(ctx, l.store, name, record)
	record.FromFirstRelease = version == 1
	if err == nil && record.Batch != batch {
		return nil, damaged(l.store, name, whyMisnamed)
	}
	return record, err
}

// newFile returns the name for a file that this run is about to write.
func (l *Log) newFile(batch int64, kind string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files = append(l.files, entry{batch, l.Epoch, kind})
	return l.files[len(l.files)-1].name()
}

// failed wraps an error of the store in a message for users, unless it already has one.
func (l *Log) failed(err error) error {
	if _, explained := errors.AsType[*fault.Error](err); err == nil || explained {
		return err
	}
	return fault.Failed("CANNOT_WRITE_STATE_STORE", "cannot write the checkpoint %s: %w", l.store.Locate(""), err).
		WithHint("%s", objstore.Remedy(err))
}

// Begin records a batch's input, so that a crash leaves it Pending. The batch before it must be committed.
func (l *Log) Begin(ctx context.Context, offsets Offsets) error {
	return l.failed(putRecord(ctx, l.store, l.newFile(offsets.Batch, offsetsKind), masked(l.masking, l.withFolders(offsets))))
}

// Commit makes a batch durable, with its state if it has any. Only if it succeeds may the batch be published.
func (l *Log) Commit(ctx context.Context, commit Commit, written *StateWriter) error {
	l.retained = max(l.retained, commit.Batch-l.retain+1)
	commit.Offsets = l.withFolders(commit.Offsets)
	record := commitRecord{Commit: masked(l.masking, commit), Retained: l.retained}
	if written != nil {
		if err := written.Finish(); err != nil {
			return err
		}
		record.State, record.StateSize = written.held, written.size
	}
	if err := putRecord(ctx, l.store, l.newFile(commit.Batch, commitKind), record); err != nil {
		return l.failed(err)
	}
	// If no later run has claimed the checkpoint by now, any that does will find this commit.
	return l.failed(l.checkEpoch(ctx))
}
