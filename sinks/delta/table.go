package delta

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	mathrand "math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
)

// A table is one writer's view of a Delta table. The writer's batches and its background maintenance take turns to commit.
type table struct {
	Sink
	log deltalog.Log
	// id is the prefix of this writer's commit IDs.
	id string
	// ownPrefix is the prefix of the query's file names. It is empty for OPTIMIZE and VACUUM.
	ownPrefix string

	mu       sync.Mutex
	snapshot *deltalog.Snapshot
	// inDoubt holds the version that each failed commit last tried to write. The write
	// may have succeeded although the store returned an error.
	inDoubt map[string]int64
}

// engineName is the engineInfo of the versions that this package writes.
const engineName = "arrowstream"

func newID() string { return strings.ToLower(rand.Text()) }

func invalid(condition, format string, args ...any) *fault.Error {
	return fault.Invalid(fault.Position{}, condition, format, args...)
}

func (t *table) unsupported(cause error) error {
	if cause == nil {
		return nil
	}
	return invalid("DELTA_UNSUPPORTED_FEATURES_FOR_WRITE", "cannot write to the Delta table %s: %w", t.Path, cause).
		WithHint("drop that from the table, or write to another")
}

// checkVacant refuses to create a table in a folder that holds other files, since VACUUM would delete them.
func (t *table) checkVacant(ctx context.Context) error {
	foreign, err := t.findForeign(ctx, "")
	if err != nil || foreign == "" {
		return fanout.Failed(t.log.Store, err)
	}
	if again, err := t.log.List(ctx); err != nil || again.Latest() >= 0 {
		return err // Another engine has just created the table.
	}
	return invalid("DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION", "%s is not a Delta table, and holds %s", t.Path, foreign).
		WithHint("give an empty folder, or one that holds _delta_log")
}

// findForeign returns the first name under a folder that was not left by a Delta writer, or "" if there is none.
func (t *table) findForeign(ctx context.Context, folder string) (foreign string, err error) {
	entries, err := t.log.Store.List(ctx, folder)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	for i := 0; i < len(entries) && foreign == "" && err == nil; i++ {
		switch e := entries[i]; {
		case e.Folder && strings.Contains(e.Name, "="):
			foreign, err = t.findForeign(ctx, path.Join(folder, e.Name))
		case !isHidden(e.Name) && !strings.HasPrefix(e.Name, filePrefix), strings.HasPrefix(e.Name, ".arrowstream-"):
			foreign = path.Join(folder, e.Name)
		}
	}
	return foreign, err
}

// A change returns the actions that it would add to a version of the table, or none if it is no longer wanted.
type change func(*deltalog.Snapshot) ([]deltalog.Action, error)

// commit writes a change as the next version, and calls prepare again after each conflict.
// name identifies the commit among this writer's, which makes it safe to repeat.
func (t *table) commit(ctx context.Context, name string, info deltalog.Info, prepare change) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := t.id + "-" + name
	for conflicts := 0; ; conflicts++ {
		if err := t.update(ctx); err != nil {
			return err
		}
		if wasCommitted, err := t.wasCommitted(ctx, id); wasCommitted || err != nil {
			return err
		}
		actions, err := prepare(t.snapshot)
		if err != nil || actions == nil {
			return err
		}
		info.ID = id
		info.Engine = engineName
		if t.UserMetadata != "" {
			info.UserMetadata = t.UserMetadata
		}
		if actions, err = t.log.Stamp(ctx, t.snapshot, info, actions); err != nil {
			return err
		}
		commit, err := t.log.Write(ctx, t.snapshot.Version+1, actions)
		if err == nil {
			delete(t.inDoubt, id)
			return t.log.Apply(t.snapshot, commit)
		}
		t.inDoubt[id] = t.snapshot.Version + 1
		if !errors.Is(err, fs.ErrExist) {
			return fanout.Failed(t.log.Store, err)
		}
		// Each conflict means that another writer has made progress, so there is no need
		// to give up. A random backoff lets each have a turn.
		select {
		case <-time.After(mathrand.N(time.Millisecond << min(conflicts, 6))):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// wasCommitted reports whether an earlier attempt at a commit succeeded although it returned an error.
func (t *table) wasCommitted(ctx context.Context, id string) (bool, error) {
	version, tried := t.inDoubt[id]
	if !tried || version > t.snapshot.Version {
		// If the earlier attempt is applied late, the next attempt conflicts with it.
		return false, nil
	}
	made, err := t.log.Read(ctx, version)
	if err != nil {
		return false, err
	}
	delete(t.inDoubt, id)
	return made != nil && slices.ContainsFunc(made.Actions, func(a deltalog.Action) bool { return a.Info != nil && a.Info.ID == id }), nil
}

func (t *table) update(ctx context.Context) error {
	was := t.snapshot.Metadata
	latest, err := t.log.Update(ctx, t.snapshot)
	if err != nil {
		return err
	}
	if was != nil && (latest.Metadata == nil || latest.Metadata.ID != was.ID) {
		return fault.Failed("DELTA_METADATA_CHANGED", "the Delta table %s was deleted or replaced while it was being written", t.Path).
			WithHint("run the query again to write to the table that is there now")
	}
	t.snapshot = latest
	return nil
}

// discard deletes files that no version refers to. VACUUM removes any that it fails to delete.
func (t *table) discard(files []fanout.File) {
	ctx, cancel := objstore.Cleanup()
	defer cancel()
	for _, f := range files {
		_ = t.log.Store.Delete(ctx, f.Name)
	}
}
