package commitlog

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// Backup copies a checkpoint's last batch, and every file that it depends on, to an empty folder. It returns the batch's
// number, or -1. A query may be running on the checkpoint.
func Backup(ctx context.Context, from, to objstore.Store) (batch int64, err error) {
	source, err := OpenReadOnly(ctx, from)
	if err != nil {
		return 0, err
	}
	if entries, err := to.List(ctx, ""); len(entries) > 0 {
		return 0, fault.Invalid(fault.Position{File: to.Locate("")}, "", "this folder is not empty: it holds %s", entries[0].Name).
			WithHint("give each backup a new folder")
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, unreadable(err)
	}
	t := newTransfer(source, to)
	return t.run(ctx, func() int64 { return t.from.Incarnation })
}

// Restore replaces the checkpoint in a store with a backup, in a new incarnation, and returns its last batch or -1. It stops a
// query that is running there, and refuses to replace another query's batches.
func Restore(ctx context.Context, from, to objstore.Store) (batch int64, err error) {
	source, err := OpenReadOnly(ctx, from)
	if err == nil && from.Locate("") == to.Locate("") {
		err = fault.Invalid(fault.Position{File: to.Locate("")}, "", "a checkpoint cannot be restored from itself").
			WithHint("to go back to one of its batches, use rollback")
	}
	if err == nil { // check the backup before stopping a running query
		err = withRollbackHint(ctx, from, source.checkLast(ctx))
	}
	if err != nil {
		return 0, err
	}
	t := newTransfer(source, to)
	previous, err := t.checkTarget(ctx)
	if err != nil {
		return 0, err
	}
	return t.run(ctx, func() int64 { return nextIncarnation(max(previous, t.from.Incarnation)) })
}

// checkLast reads every file that a restart would read, and so verifies them.
func (l *Log) checkLast(ctx context.Context) error {
	files, err := l.sourceFiles(ctx)
	if err != nil {
		return err
	}
	for _, name := range files {
		if _, err := getChecked(ctx, l.store, name); err != nil {
			return err
		}
	}
	if l.Last == nil {
		return nil
	}
	return l.readState(ctx, l.Last, func(string, []byte) error { return nil })
}

// sourceFiles returns the names of the sources' notes and journal entries that a restart needs.
func (l *Log) sourceFiles(ctx context.Context) ([]string, error) {
	journals, err := listJournals(ctx, l.store)
	return append(l.neededNotes(), journals.neededAfter(l.Last)...), err
}

// A transfer copies one checkpoint's last batch into another. The copies get an epoch of their own, and take effect only when
// the start record of the next epoch refers to that epoch.
type transfer struct {
	from, to *Log
	// sameQuery means that the target is a checkpoint of the same query, which stays usable until it is replaced.
	sameQuery bool

	mu sync.Mutex
	// copied maps the name of each file written to the name of its original.
	copied map[string]string
}

func newTransfer(from *Log, to objstore.Store) *transfer {
	return &transfer{from: from, to: &Log{store: to, QueryID: from.QueryID}, copied: map[string]string{}}
}

// checkTarget refuses a target that holds another query's batches, and returns the incarnation that will be replaced.
func (t *transfer) checkTarget(ctx context.Context) (incarnation int64, err error) {
	store := t.to.store
	if used, err := checkFolder(ctx, store); errors.Is(err, errUnfinishedCopy) {
		return 0, nil
	} else if !used {
		return 0, err
	}
	s, err := runAudit(ctx, store, false)
	if err != nil {
		return 0, err
	}
	t.sameQuery = s.QueryID == t.from.QueryID
	if !t.sameQuery && s.QueryID != "" && len(s.batches)+len(s.journals) > 0 {
		at := fault.Position{File: store.Locate("")}
		return 0, fault.Invalid(at, "", "this is the checkpoint of query %s, and the backup is of query %s", s.QueryID, t.from.QueryID).
			WithHint("restore to a new folder, or stop that query and remove this one")
	}
	return s.Incarnation, nil
}

func (t *transfer) run(ctx context.Context, incarnation func() int64) (batch int64, err error) {
	if !t.sameQuery {
		restrict(t.to.store)
	}
	runID := rand.Text()
	if err := t.begin(ctx, runID); err != nil {
		return 0, t.to.failed(err)
	}
	again := false
	err = retryWhileTrimmed(func() (err error) {
		if again {
			if t.from, err = openReadOnly(ctx, t.from.store); err != nil {
				return err
			}
		}
		again = true
		return t.copyLast(ctx)
	})
	if err == nil {
		t.to.Incarnation = incarnation()
		err = t.finish(ctx, runID)
	}
	if err != nil {
		return 0, t.to.failed(err)
	}
	return t.to.nextBatch() - 1, nil
}

// begin fences any query that is running on the target. Unless the target holds a checkpoint of the same query, it is marked
// as unfinished, so that a partial copy is never mistaken for an empty checkpoint.
func (t *transfer) begin(ctx context.Context, runID string) error {
	if !t.sameQuery {
		err := t.to.store.Move(ctx, objstore.Move{From: metadataName, To: unfinishedName})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := t.to.writeMetadata(ctx, unfinishedName); err != nil {
			return err
		}
	}
	found, err := listAll(ctx, t.to.store)
	if err != nil {
		return err
	}
	// Sinks treat a greater epoch as a later run, so the new epoch must exceed those of both checkpoints.
	after := max(found.lastEpoch(), t.from.lineage.lastEpoch())
	return t.to.claim(ctx, claim{RunID: runID, Copying: true}, false, after)
}

// copyLast copies what the source's last batch needs, and removes what an earlier attempt copied that is no longer needed.
func (t *transfer) copyLast(ctx context.Context) error {
	wanted := map[string]string{}
	want := func(batch int64, kind string) error {
		to, from := entry{batch, t.to.Epoch, kind}.name(), t.from.lineage.entry(batch, kind).name()
		t.mu.Lock()
		wanted[to] = from
		t.mu.Unlock()
		return t.copy(ctx, from, to)
	}
	files, err := t.from.sourceFiles(ctx)
	if err != nil {
		return err
	}
	err = inParallel(ctx, files, t.copyChecked)
	if last := t.from.Last; last != nil && err == nil {
		if last.Base.Size > 0 {
			err = want(last.Base.Batch, snapshotKind)
		}
		if err != nil {
			return err
		}
		err = inParallel(ctx, last.deltas(), func(ctx context.Context, batch int64) error {
			record, err := t.from.readCommit(ctx, batch)
			if err == nil && record.StateSize > 0 {
				err = want(batch, stateKind)
			}
			if err != nil {
				return err
			}
			return want(batch, commitKind)
		})
	}
	if err != nil {
		return err
	}
	maps.DeleteFunc(t.copied, func(name, _ string) bool { return wanted[name] != "" })
	return t.to.delete(ctx, slices.Collect(maps.Keys(t.copied)))
}

// copyChecked copies a note or a journal entry. It verifies the file first, since the copy may replace one that is in use.
func (t *transfer) copyChecked(ctx context.Context, name string) error {
	data, err := getChecked(ctx, t.from.store, name)
	if err != nil {
		return err
	}
	return objstore.Put(ctx, t.to.store, name, withChecksum(data))
}

func (t *transfer) copy(ctx context.Context, from, to string) (err error) {
	t.mu.Lock()
	done := t.copied[to] == from
	t.mu.Unlock()
	if done {
		return nil
	}
	object, err := t.from.store.Open(ctx, from)
	if err != nil {
		return orMissing(t.from.store, from, err)
	}
	defer func() { err = cmp.Or(err, object.Close()) }()
	upload, err := t.to.store.Create(ctx, to)
	if err != nil {
		return err
	}
	if _, err := io.CopyBuffer(upload, io.NewSectionReader(object, 0, object.Size()), make([]byte, min(object.Size()+1, 1<<20))); err != nil {
		upload.Abort()
		return orMissing(t.from.store, from, err)
	}
	if err = upload.Commit(); err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.copied[to] = from
	}
	return err
}

// finish verifies the copy by reading it back, and then writes the start record that puts it into effect.
func (t *transfer) finish(ctx context.Context, runID string) error {
	l := t.to
	l.Last, l.Pending, l.lineage = t.from.Last, t.from.Pending, lineage{{Epoch: l.Epoch}}
	l.retained = max(l.nextBatch()-1, 0)
	if err := l.checkLast(ctx); err != nil {
		// The likelier causes are reported first: a later run that has removed the copy, or damage in the original.
		return cmp.Or(l.checkEpoch(ctx), withRollbackHint(ctx, t.from.store, t.from.checkLast(ctx)), err)
	}
	if err := l.claim(ctx, claim{RunID: runID}, true, 0); err != nil {
		return err
	}
	found, err := listAll(ctx, l.store)
	if err != nil {
		return err
	}
	if err := l.writeMetadata(ctx, metadataCopyName); err != nil {
		return err
	}
	if err := l.start(ctx, found); err != nil {
		return err
	}
	if t.sameQuery {
		return l.writeMetadata(ctx, metadataName)
	}
	return l.store.Move(ctx, objstore.Move{From: unfinishedName, To: metadataName})
}
