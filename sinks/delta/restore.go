package delta

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/sinks"
)

// concurrentProbes is how many files RESTORE looks for at once.
const concurrentProbes = 16

// Restore adds a version that has the rows, columns and properties of an earlier one. It copies no data.
// The table's protocol is never lowered, and what streams have written stays recorded, so they do not write it again.
func (s Sink) Restore(ctx context.Context, to sinks.RestorePoint) (done sinks.Restored, err error) {
	t, err := s.openExisting(ctx, deltalog.WithFiles)
	if err != nil {
		return done, err
	}
	if err := t.unsupported(t.snapshot.CheckProtocol()); err != nil {
		return done, err
	}
	tx := t.begin()
	past, err := t.loadPast(ctx, to)
	if err != nil {
		return done, err
	}
	actions := tx.snapshot.Revert(past)
	for _, file := range tx.readFiles(nil) {
		if past.Files[file.Key()] == nil {
			actions = append(actions, file.Removal(true))
			done.RemovedFiles++
			done.RemovedSize += file.Size
		}
	}
	var restored []*deltalog.Add
	for _, file := range past.Ordered() {
		done.TableFiles++
		done.TableSize += file.Size
		if tx.snapshot.Files[file.Key()] == nil {
			file.DataChange = true // A file from a compaction or a checkpoint has false.
			restored = append(restored, file)
			actions = append(actions, deltalog.Action{Add: file})
			done.RestoredFiles++
			done.RestoredSize += file.Size
		}
	}
	if err := t.checkRestorable(ctx, past.Version, restored); err != nil {
		return sinks.Restored{}, err
	}
	return done, tx.commit(ctx, restoreInfo(to, done), actions)
}

// loadPast loads the version that is to be restored.
func (t *table) loadPast(ctx context.Context, to sinks.RestorePoint) (*deltalog.Snapshot, error) {
	if (to.Version == nil) == to.Timestamp.IsZero() {
		return nil, invalid("", "a table is restored to either a version or a timestamp").WithHint("give exactly one")
	}
	listing, err := t.log.List(ctx)
	if err != nil {
		return nil, err
	}
	if to.Version != nil {
		if *to.Version < 0 || *to.Version > t.snapshot.Version {
			return nil, invalid("VERSION_NOT_FOUND", "the Delta table %s has no version %d", t.Path, *to.Version).
				WithHint("its versions are %d to %d", listing.Earliest(), t.snapshot.Version)
		}
		return listing.Load(ctx, *to.Version, deltalog.WithFiles)
	}
	version, err := listing.VersionAt(ctx, to.Timestamp, t.snapshot.Metadata)
	if err != nil {
		return nil, err
	}
	if version < 0 {
		return nil, invalid("DELTA_CANNOT_RESTORE_TIMESTAMP_EARLIER", "the Delta table %s has no version as old as %s",
			t.Path, to.Timestamp.Format(time.RFC3339Nano)).WithHint("its oldest is version %d", listing.Earliest())
	}
	return listing.Load(ctx, min(version, t.snapshot.Version), deltalog.WithFiles)
}

// checkRestorable returns an error if one of the files, or its deletion vector, no longer exists.
func (t *table) checkRestorable(ctx context.Context, version int64, files []*deltalog.Add) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentProbes)
	for _, file := range files {
		group.Go(func() error { return t.log.Probe(ctx, file) })
	}
	err := group.Wait()
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Failed("DELTA_FILE_NOT_FOUND", "version %d of the Delta table %s cannot be restored: %w", version, t.Path, err).
			WithHint("if VACUUM has removed its files, restore a later version")
	}
	return err
}

func restoreInfo(to sinks.RestorePoint, done sinks.Restored) deltalog.Info {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	parameters := map[string]string{"timestamp": to.Timestamp.UTC().Format(time.RFC3339Nano)}
	if to.Version != nil {
		parameters = map[string]string{"version": number(*to.Version)}
	}
	return deltalog.Info{Operation: "RESTORE", Parameters: parameters, Metrics: map[string]string{
		"tableSizeAfterRestore":  number(done.TableSize),
		"numOfFilesAfterRestore": number(done.TableFiles),
		"numRemovedFiles":        number(done.RemovedFiles),
		"numRestoredFiles":       number(done.RestoredFiles),
		"removedFilesSize":       number(done.RemovedSize),
		"restoredFilesSize":      number(done.RestoredSize),
	}}
}
