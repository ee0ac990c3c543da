package stream

import (
	"context"
	"errors"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/state"
)

// Each micro-batch stores a delta of the state, and now and then a snapshot replaces the deltas before it.
// A checkpoint's weight is what restoring it costs, counted in entries. See BenchmarkManyBatches.
const (
	// batchWeight is the cost of reading one more micro-batch's files.
	batchWeight = 2000
	// smallState is as many entries as a micro-batch can write without much delay.
	smallState = 16 * batchWeight
)

// snapshots decides when to take one, so that a restart costs little more than reading the live state.
type snapshots struct {
	// forced means that the next micro-batch must save all its state.
	forced bool
	// due means that the deltas have come to outweigh the live entries.
	due     bool
	live    int64
	running *merge
}

// A merge makes a snapshot in the background, from the checkpoint's files.
type merge struct {
	*task
	// saved is the weight that it takes off the checkpoint.
	saved  int64
	result commitlog.Snapshot
}

// chooseBase decides whether a micro-batch stores a delta on top of the latest snapshot, or a snapshot of its own.
// It takes a snapshot if that costs little more than its delta, or if merging in the background has not kept up.
func (r *runner) chooseBase(commit *commitlog.Commit) {
	s := &r.snapshots
	s.live = 0
	var changed int64
	for _, op := range r.Operators {
		for _, table := range op.AllTables() {
			s.live += int64(table.Len())
			changed += table.Stats().Updated
		}
	}
	commit.Base = r.last.Base
	commit.Weight = r.last.Weight + changed + batchWeight
	r.adoptMerge(commit)

	limit := 2*s.live + min(smallState, 16*s.live)
	s.due = commit.Weight > limit
	isCheap := s.live <= 2*changed+smallState
	if s.forced || r.job.Checkpoint == nil || s.due && isCheap || commit.Weight > 2*limit {
		s.stop()
		s.forced, s.due = false, false
		commit.Base = commitlog.Snapshot{Batch: commit.Batch}
		commit.Weight = s.live
	}
}

// adoptMerge makes the snapshot of a background merge that has ended the base of a commit.
func (r *runner) adoptMerge(commit *commitlog.Commit) {
	s := &r.snapshots
	m := s.running
	if m == nil || !m.ended() {
		return
	}
	s.running = nil
	if m.err != nil {
		r.job.Logger.Warn("a snapshot could not be merged in the background, so this batch saves all its state", "cause", m.err)
		s.forced = true
		return
	}
	commit.Base = m.result
	commit.Weight -= m.saved
}

// mergeIfDue is called with each micro-batch that has become durable.
func (r *runner) mergeIfDue(ctx context.Context, commit *commitlog.Commit) {
	s := &r.snapshots
	if !s.due || s.running != nil || commit.Base != r.last.Base || commit.Base.Batch == commit.Batch {
		return
	}
	m, tables := &merge{saved: commit.Weight - s.live}, r.tablesByName()
	s.running = m
	m.task = launch(ctx, func(ctx context.Context) (err error) {
		// A store of its own keeps the merge from pushing the query's state out of memory.
		store := state.NewStore(state.Options{MemoryLimit: max(r.Env.State.MemoryLimit()/4, 1), SpillDir: r.job.settings().SpillDir})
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

// tablesByName returns one part of each state table, by the name of its blocks.
func (e *execution) tablesByName() map[string]*state.Table {
	tables := map[string]*state.Table{}
	for _, op := range e.Operators {
		for i, table := range op.Parts[0].Tables() {
			tables[op.BlockName(i)] = table
		}
	}
	return tables
}

// stop cancels a merge that is running.
func (s *snapshots) stop() {
	if s.running != nil {
		s.running.cancel()
		_ = s.running.wait() // No commit refers to its result.
		s.running = nil
	}
}
