package delta

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
)

const (
	// A log checkpoint is written every minCheckpointCommits commits. As it grows it is written less often, so
	// that it costs each commit about rowsPerCommit of its rows, but at least every maxCheckpointCommits commits.
	minCheckpointCommits = 10
	maxCheckpointCommits = 1000
	rowsPerCommit        = 50
	// cleaningPeriod is the number of versions between two cleanups of a long log. Each cleanup lists the whole log.
	cleaningPeriod = 1000
	// failurePause is how long maintenance pauses after a round has failed.
	failurePause = time.Minute
)

// maintenance compacts a table and checkpoints its log in the background, after a
// writer's commits. No rows depend on it, so its errors are only warnings.
type maintenance struct {
	*table
	compacts bool
	logger   *slog.Logger
	wakeups  chan struct{}
	done     chan struct{}
	// checkpointed is the version of the last known checkpoint, and checkpointRows is its size.
	checkpointed, checkpointRows int64
}

func startMaintenance(ctx context.Context, t *table, compacts bool, logger *slog.Logger) *maintenance {
	m := &maintenance{
		table: t, compacts: compacts, logger: logger, wakeups: make(chan struct{}, 1), done: make(chan struct{}),
		checkpointed: max(t.snapshot.Checkpointed, 0), checkpointRows: int64(len(t.snapshot.Files)),
	}
	go func() {
		defer close(m.done)
		var failed time.Time
		for range m.wakeups {
			if time.Since(failed) < failurePause {
				continue
			}
			if err := m.round(ctx); err != nil && ctx.Err() == nil {
				failed = time.Now()
				logger.Warn("the Delta table could not be compacted or checkpointed; its rows are safe", "table", t.Path, "cause", err)
			}
		}
	}()
	return m
}

// wake requests another round. It never blocks.
func (m *maintenance) wake() {
	select {
	case m.wakeups <- struct{}{}:
	default:
	}
}

// stop waits for the round that follows the last commit, so that short runs maintain the table too.
func (m *maintenance) stop() {
	close(m.wakeups)
	<-m.done
}

func (m *maintenance) round(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	if m.compacts {
		_, err = m.compact(ctx, autoCompaction(m.ownPrefix))
	}
	return errors.Join(err, m.checkpoint(ctx))
}

// checkpoint writes a log checkpoint if one is due, and periodically deletes expired log files.
func (m *maintenance) checkpoint(ctx context.Context) error {
	m.mu.Lock()
	version, metadata := m.snapshot.Version, m.snapshot.Metadata
	m.mu.Unlock()
	interval, err := strconv.ParseInt(metadata.Configuration["delta.checkpointInterval"], 10, 64)
	if err != nil {
		interval = min(max(m.checkpointRows/rowsPerCommit, minCheckpointCommits), maxCheckpointCommits)
	}
	if version-m.checkpointed < max(interval, 1) {
		return nil
	}
	// Loading the version again means that the writer need neither keep tombstones nor wait while its snapshot is copied.
	listing, err := m.log.ListRecent(ctx)
	if err != nil {
		return err
	}
	s, err := listing.Load(ctx, version, deltalog.WithTombstones)
	if err != nil {
		return err
	}
	m.checkpointed = s.Checkpointed
	m.checkpointRows = int64(len(s.Files) + len(s.Tombstones))
	if s.Checkpointed > 0 && version-s.Checkpointed < interval {
		return nil // Another writer has written a checkpoint.
	}
	if err := m.log.WriteCheckpoint(ctx, s); err != nil {
		return err
	}
	previous := m.checkpointed
	m.checkpointed = version
	if version >= cleaningPeriod && version/cleaningPeriod == previous/cleaningPeriod {
		return nil
	}
	if listing, err = m.log.List(ctx); err != nil {
		return err
	}
	return listing.Clean(ctx, s.Metadata)
}
