package stream

import (
	"math"
	"slices"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/sources"
)

// This file aligns source partitions in event time: it pauses those that are far ahead of the watermark.

// partitionOf names the partition that a split reads. A source without partitions has one, whose name is empty.
func partitionOf(s *physical.Source, split int) string {
	if partitioner, ok := s.Reader.(sources.Partitioner); ok {
		return partitioner.PartitionOf(split)
	}
	return ""
}

// backlogs says for each partition of each stream whether it has rows beyond a micro-batch that has just been planned.
func (r *runner) backlogs(next *commitlog.Offsets) map[string]map[string]bool {
	all := map[string]map[string]bool{}
	for _, s := range r.Streams {
		end := next.Sources[s.Name]
		// A source that cannot tell is assumed to have a backlog whenever it has given rows.
		hasBacklog := r.hasMoved(s, next)
		switch reader := s.Reader.(type) {
		case sources.Partitioner:
			all[s.Name] = reader.Partitions(end)
			hasBacklog = false
		case sources.Reporter:
			if backlog := reader.Report(end).Backlog; backlog != nil {
				hasBacklog = backlog.Waiting
			}
		}
		if len(all[s.Name]) == 0 {
			all[s.Name] = map[string]bool{"": hasBacklog || r.paused[s] || end.Entries > 0 && r.startedRecently(next.Clock)}
		}
	}
	return all
}

// startedRecently reports whether the run began less than an idle timeout ago. A source that is pushed rows may
// then still have a backlog, because between runs the rows wait at their producers, where they cannot be counted.
func (r *runner) startedRecently(clock int64) bool {
	return slices.ContainsFunc(r.programs, func(p *program) bool { return clock-r.began < p.settings.Watermark.IdleTimeout.Microseconds() })
}

// A partition is one of a stream's.
type partition struct {
	stream *physical.Source
	name   string
}

// A partitionProgress is how far a partition has come in event time, by one clause.
type partitionProgress struct {
	partition
	// stride is how far time moved when the partition was last read.
	time, stride int64
	hasBacklog   bool
}

func (r *runner) partitionProgress(p *program) (all []partitionProgress) {
	parts := r.last.Output(p.key).Parts
	for i, clauseName := range p.clauseNames() {
		c := p.clauses[i]
		for _, s := range c.streams {
			for name, hasBacklog := range r.last.Backlogs[s.Name] {
				part := c.partName(s, name)
				all = append(all, partitionProgress{partition{s, name}, parts[clauseName][part].Time, c.strides[part], hasBacklog})
			}
		}
	}
	return all
}

// partitionsAhead returns the partitions that are beyond the time which the slowest one with a backlog is likely to reach
// in the next micro-batch. Their rows would only wait in the state for the watermark, so they are better left in the source.
func (r *runner) partitionsAhead() (ahead []partition) {
	var all []partition
	needed := map[partition]bool{}
	for _, p := range r.programs {
		if !p.settings.Watermark.PerPartition {
			continue
		}
		partitions, reach := r.partitionProgress(p), int64(math.MaxInt64)
		for _, progress := range partitions {
			if progress.hasBacklog {
				reach = min(reach, progress.time+progress.stride)
			}
		}
		for _, progress := range partitions {
			all = append(all, progress.partition)
			needed[progress.partition] = needed[progress.partition] || progress.time <= reach
		}
	}
	return slices.DeleteFunc(all, func(p partition) bool { return needed[p] })
}

// pause makes the next micro-batch take nothing from the given partitions, and resumes all others.
func (r *runner) pause(partitions []partition) {
	byStream := map[*physical.Source][]string{}
	for _, p := range partitions {
		byStream[p.stream] = append(byStream[p.stream], p.name)
	}
	r.paused = map[*physical.Source]bool{}
	for _, s := range r.Streams {
		if partitioner, ok := s.Reader.(sources.Partitioner); ok {
			partitioner.Hold(byStream[s])
		} else {
			r.paused[s] = byStream[s] != nil
		}
	}
}
