package commitlog

import (
	"cmp"
	"context"
	"slices"
)

const (
	// trimEvery is the number of commits between searches for obsolete files. maxTrimmed limits the files deleted after one
	// commit, since a new snapshot makes many obsolete at once and deleting them all would delay a batch. See
	// BenchmarkLatency.
	trimEvery  = 16
	maxTrimmed = 16
	// parallelCalls is the number of concurrent calls to the store, which hides the latency of a remote one.
	parallelCalls = 16
)

// Trim is called after a Commit. It removes some of the files that are not needed to restore the retained batches.
func (l *Log) Trim(ctx context.Context) error {
	l.untilTrim--
	if l.untilTrim <= 0 {
		l.untilTrim = trimEvery
		if err := l.findOldestNeeded(ctx); err != nil {
			return l.failed(err)
		}
	}
	return l.failed(l.delete(ctx, l.forget(l.needed)))
}

func (l *Log) findOldestNeeded(ctx context.Context) error {
	oldest, ok := l.oldestRetained()
	if !ok {
		return nil
	}
	kept, err := l.readCommit(ctx, oldest)
	if err != nil {
		return err
	}
	l.needed = kept.Base.Batch
	return l.trimJournals(ctx, &kept.Commit)
}

// trimJournals removes the entries that a commit had consumed, except for the last of them.
func (l *Log) trimJournals(ctx context.Context, kept *Commit) error {
	for folder, read := range kept.entriesRead() {
		if read < 2 {
			continue
		}
		entries, _, err := listJournal(ctx, l.store, folder)
		if err != nil {
			return err
		}
		before, _ := cutEntries(entries, read-1)
		if err := l.delete(ctx, entryNames(folder, before)); err != nil {
			return err
		}
	}
	return nil
}

// oldestRetained returns the first of the commits to keep. It reports false if there is no older commit to trim.
func (l *Log) oldestRetained() (batch int64, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	slices.SortStableFunc(l.files, func(x, y entry) int { return cmp.Compare(x.batch, y.batch) })
	left := l.retain
	for _, e := range slices.Backward(l.files) {
		if e.kind != commitKind {
			continue
		}
		left--
		if left < 0 {
			return batch, true
		}
		batch = e.batch
	}
	return 0, false
}

// forget drops up to maxTrimmed of the oldest files before a batch from l.files, and returns their names for the caller to delete.
func (l *Log) forget(before int64) (names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; len(names) < maxTrimmed && len(l.files) > 0 && l.files[0].batch < before; l.files = l.files[1:] {
		names = append(names, l.files[0].name())
	}
	return names
}

func (l *Log) delete(ctx context.Context, names []string) error {
	return inParallel(ctx, names, l.store.Delete)
}
