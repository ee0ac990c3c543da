package stream

import (
	"context"
	"errors"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/state"
)

// A checkpoint's weight is what restoring it costs, counted in entries. See BenchmarkManyBatches.
const (
	// batchWeight is the cost of reading one more batch's files.
	batchWeight = 2000
	// smallState is as many entries as a batch can write without being held up much.
	smallState = 16 * batchWeight
)

// snapshots keep a restart from costing much more than the live state does to read.
type snapshots struct {
	// forced means that the next batch must save all its state.
	forced bool
	// due means that the deltas have come to outweigh the live entries.
	due     bool
	live    int64
	running *merge
}

// A merge makes a snapshot in the background, from the checkpoint's files.
type merge struct {
	*task
	// saved is the weight that it takes off.
	saved  int64
	result commitlog.Snapshot
}

// chooseBase has a batch build on the latest snapshot, or be one itself: if that
// costs little more than its delta, or merging in the background has not kept up.
func (r *runner) chooseBase(commit *commitlog.Commit) {
	s, changed := &r.snapshots, int64(0)
	s.live = 0
	for _, op := range r.operators {
		for _, table := range op.tables() {
			s.live, changed = s.live+int64(table.Len()), changed+table.Stats().Updated
		}
	}
	commit.Base, commit.Weight = r.last.Base, r.last.Weight+changed+batchWeight
	if m := s.running; m != nil && m.ended() {
		s.running = nil
		if m.err == nil {
			commit.Base, commit.Weight = m.result, commit.Weight-m.saved
		} else {
			r.job.Logger.Warn("a snapshot could not be merged in the background, so this batch saves all its state", "cause", m.err)
			s.forced = true
		}
	}
	limit := 2*s.live + min(smallState, 16*s.live)
	s.due = commit.Weight > limit
	if s.forced || r.job.Checkpoint == nil || s.due && s.live <= 2*changed+smallState || commit.Weight > 2*limit {
		s.stop()
		commit.Base, commit.Weight, s.forced, s.due = commitlog.Snapshot{Batch: commit.Batch}, s.live, false, false
	}
}

// mergeIfDue is called with each batch that has become durable.
func (r *runner) mergeIfDue(ctx context.Context, commit *commitlog.Commit) {
	s := &r.snapshots
	if !s.due || s.running != nil || commit.Base != r.last.Base || commit.Base.Batch == commit.Batch {
		return
	}
	m, tables := &merge{saved: commit.Weight - s.live}, r.tablesByName()
	s.running = m
	m.task = launch(ctx, func(ctx context.Context) (err error) {
		// A store of its own keeps the merge from pushing the query's state out of memory.
		store := state.NewStore(state.Options{MemoryLimit: max(r.env.State.MemoryLimit()/4, 1), SpillDir: r.job.settings().SpillDir})
		defer func() { err = errors.Join(err, store.Close()) }()
		m.result, err = r.log.Merge(ctx, commit, func(write commitlog.Apply) commitlog.Merger {
			all := state.Mergers{Context: ctx, ByTable: map[string]*state.Merger{}}
			for name, table := range tables {
				all.ByTable[name] = store.NewMerger(table, func(block []byte) error { return write(name, block) })
			}
			return all
		})
		return err
	})
}

func (a *assembly) tablesByName() map[string]*state.Table {
	tables := map[string]*state.Table{}
	for _, op := range a.operators {
		for i, table := range op.parts[0].Tables() {
			tables[op.BlockName(i)] = table
		}
	}
	return tables
}

func (s *snapshots) stop() {
	if s.running != nil {
		s.running.cancel()
		_ = s.running.wait() // nothing counts on it
		s.running = nil
	}
}
