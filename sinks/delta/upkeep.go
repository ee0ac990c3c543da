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
	// A checkpoint is written every fewestCommits. As it grows it is written less often,
	// so that it costs each commit about rowsPerCommit of its rows, up to mostCommits.
	fewestCommits = 10
	mostCommits   = 1000
	rowsPerCommit = 50
	// cleaningPeriod is the versions between two cleanings of a long log, each of which lists all of it.
	cleaningPeriod = 1000
	// failurePause follows a round that failed.
	failurePause = time.Minute
)

// upkeep compacts a table and checkpoints its log behind a writer's commits. No rows depend on it, so its faults are only warnings.
type upkeep struct {
	*table
	compacts bool
	logger   *slog.Logger
	nudges   chan struct{}
	done     chan struct{}
	// checkpointed is the version of the last checkpoint that is known of, and checkpointRows its size.
	checkpointed, checkpointRows int64
}

func startUpkeep(ctx context.Context, t *table, compacts bool, logger *slog.Logger) *upkeep {
	u := &upkeep{
		table: t, compacts: compacts, logger: logger, nudges: make(chan struct{}, 1), done: make(chan struct{}),
		checkpointed: max(t.snapshot.Checkpointed, 0), checkpointRows: int64(len(t.snapshot.Files)),
	}
	go func() {
		defer close(u.done)
		var failed time.Time
		for range u.nudges {
			if time.Since(failed) < failurePause {
				continue
			}
			if err := u.round(ctx); err != nil && ctx.Err() == nil {
				failed = time.Now()
				logger.Warn("the Delta table could not be compacted or checkpointed; its rows are safe", "table", t.Path, "cause", err)
			}
		}
	}()
	return u
}

func (u *upkeep) nudge() {
	select {
	case u.nudges <- struct{}{}:
	default:
	}
}

// stop waits for the round that follows the last commit, so that short runs keep a table in order too.
func (u *upkeep) stop() {
	close(u.nudges)
	<-u.done
}

func (u *upkeep) round(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	if u.compacts {
		_, err = u.compact(ctx, autoCompaction(u.ownPrefix))
	}
	return errors.Join(err, u.checkpoint(ctx))
}

func (u *upkeep) checkpoint(ctx context.Context) error {
	u.mu.Lock()
	version, metadata := u.snapshot.Version, u.snapshot.Metadata
	u.mu.Unlock()
	interval, err := strconv.ParseInt(metadata.Configuration["delta.checkpointInterval"], 10, 64)
	if err != nil {
		interval = min(max(u.checkpointRows/rowsPerCommit, fewestCommits), mostCommits)
	}
	if version-u.checkpointed < max(interval, 1) {
		return nil
	}
	// Loading it anew spares the writer both keeping tombstones and waiting for a copy.
	listing, err := u.log.ListRecent(ctx)
	if err != nil {
		return err
	}
	s, err := listing.Load(ctx, version, deltalog.WithTombstones)
	if err != nil {
		return err
	}
	u.checkpointed, u.checkpointRows = s.Checkpointed, int64(len(s.Files)+len(s.Tombstones))
	if s.Checkpointed > 0 && version-s.Checkpointed < interval {
		return nil // another writer has seen to it
	}
	if err := u.log.WriteCheckpoint(ctx, s); err != nil {
		return err
	}
	previous := u.checkpointed
	u.checkpointed = version
	if version >= cleaningPeriod && version/cleaningPeriod == previous/cleaningPeriod {
		return nil
	}
	if listing, err = u.log.List(ctx); err != nil {
		return err
	}
	return listing.Clean(ctx, s.Metadata)
}
