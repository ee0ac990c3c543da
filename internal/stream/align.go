package stream

import (
	"math"
	"slices"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/sources"
)

// partitionOf names the partition that a split reads. A source without partitions has one, with the empty name.
func (s *scan) partitionOf(split int) string {
	if partitioner, ok := s.reader.(sources.Partitioner); ok {
		return partitioner.PartitionOf(split)
	}
	return ""
}

// backlogs says whether rows wait in each partition beyond a batch that has just been planned.
func (r *runner) backlogs(next *commitlog.Offsets) map[string]map[string]bool {
	all := map[string]map[string]bool{}
	for _, s := range r.scans {
		end := next.Sources[s.name]
		// A source that cannot tell has none only when it has nothing to give.
		waiting := !samePlace(end, r.last.Sources[s.name])
		switch reader := s.reader.(type) {
		case sources.Partitioner:
			all[s.name], waiting = reader.Partitions(end), false
		case sources.Reporter:
			if backlog := reader.Report(end).Backlog; backlog != nil {
				waiting = backlog.Waiting
			}
		}
		if len(all[s.name]) == 0 {
			all[s.name] = map[string]bool{"": waiting || s.held || end.Entries > 0 && r.isYoung(next.Clock)}
		}
	}
	return all
}

// isYoung reports whether the run is younger than an idle timeout. Rows that are pushed to
// a source's journal wait at their producers between runs, where nobody can count them.
func (r *runner) isYoung(clock int64) bool {
	return slices.ContainsFunc(r.programs, func(p *program) bool { return clock-r.began < p.settings.Watermark.IdleTimeout.Microseconds() })
}

// A partition is one of a scan's.
type partition struct {
	scan *scan
	name string
}

// A standing is how far a partition has come in event time, by one clause, and how far it went when it was last read.
type standing struct {
	partition
	time, stride int64
	waiting      bool
}

func (r *runner) standings(p *program) (all []standing) {
	parts := r.last.Output(p.key).Parts
	for i, clauseName := range p.clauseNames() {
		c := p.clauses[i]
		for _, s := range c.scans {
			for name, waiting := range r.last.Backlogs[s.name] {
				part := c.partName(s, name)
				all = append(all, standing{partition{s, name}, parts[clauseName][part].Time, c.strides[part], waiting})
			}
		}
	}
	return all
}

// leaders returns the partitions that are ahead of where one with a backlog is likely to get in the next
// batch. Their rows would only wait in the state for the watermark, so they are better left where they are.
func (r *runner) leaders() (ahead []partition) {
	var all []partition
	needed := map[partition]bool{}
	for _, p := range r.programs {
		if !p.settings.Watermark.PerPartition {
			continue
		}
		standings, reach := r.standings(p), int64(math.MaxInt64)
		for _, s := range standings {
			if s.waiting {
				reach = min(reach, s.time+s.stride)
			}
		}
		for _, s := range standings {
			all, needed[s.partition] = append(all, s.partition), needed[s.partition] || s.time <= reach
		}
	}
	for _, p := range all {
		if !needed[p] {
			ahead = append(ahead, p)
		}
	}
	return ahead
}

// hold has the next batch take nothing from some partitions, and reports whether there are any.
func (r *runner) hold(partitions []partition) bool {
	names := map[*scan][]string{}
	for _, p := range partitions {
		names[p.scan] = append(names[p.scan], p.name)
	}
	for _, s := range r.scans {
		if partitioner, ok := s.reader.(sources.Partitioner); ok {
			partitioner.Hold(names[s])
		} else {
			s.held = names[s] != nil
		}
	}
	return len(partitions) > 0
}
