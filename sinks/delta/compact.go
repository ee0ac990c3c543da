package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
)

const (
	// targetBytes is the size up to which files are merged.
	targetBytes = 128 << 20
	// Auto compaction is size-tiered. A query's files under smallBytes are put in tiers by row count, and
	// the files of each tier have tierFanIn times as many rows as those of the tier below. A partition's
	// files are merged once tierFanIn of them are in one tier, so each row is rewritten once per tier.
	tierFanIn  = 8
	smallBytes = 8 << 20
	// yieldTime is how long auto compaction pauses after another writer has removed files, as a DELETE or a MERGE does.
	yieldTime = 10 * time.Minute
	// roundBytes limits how much one commit rewrites, and so how long a query takes to stop.
	roundBytes = 256 << 20
)

// A policy says which files are merged.
type policy struct {
	// choose is given a partition's files, oldest first, and returns the groups to merge.
	choose func(files []*deltalog.Add) [][]*deltalog.Add
	// automatic means that the user has not asked for the merge, so it gives way to other writers.
	automatic bool
}

// yields reports whether to skip compaction because another writer may be about to
// remove files. That writer's commit would fail if the files were merged first.
func (p policy) yields(s *deltalog.Snapshot) bool {
	return p.automatic && time.Since(s.Rewritten) < yieldTime
}

// autoCompaction returns the policy that merges, tier by tier, the files whose names have the prefix.
func autoCompaction(prefix string) policy {
	return policy{automatic: true, choose: func(files []*deltalog.Add) (groups [][]*deltalog.Add) {
		tiers := map[int][]*deltalog.Add{}
		for _, f := range files {
			if f.Size < smallBytes && strings.HasPrefix(path.Base(f.Path), prefix) {
				tier := tierOf(f)
				tiers[tier] = append(tiers[tier], f)
			}
		}
		for _, tier := range tiers {
			if len(tier) >= tierFanIn {
				groups = append(groups, packed(tier)...)
			}
		}
		return groups
	}}
}

// tierOf returns a file's tier. It counts rows, since a small file's size is mostly its footer and hardly grows with a merge.
func tierOf(f *deltalog.Add) (tier int) {
	for rows := *cmp.Or(f.Statistics().Records, &f.Size); rows >= tierFanIn; rows /= tierFanIn {
		tier++
	}
	return tier
}

// packed groups consecutive files up to targetBytes. It leaves out large files, and groups of one.
func packed(files []*deltalog.Add) (groups [][]*deltalog.Add) {
	var size int64
	for _, f := range files {
		if f.Size > targetBytes/2 {
			continue
		}
		size += f.Size
		if groups == nil || size > targetBytes {
			groups, size = append(groups, nil), f.Size
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], f)
	}
	return slices.DeleteFunc(groups, func(group []*deltalog.Add) bool { return len(group) < 2 })
}

// Optimize merges the small files of each partition. It changes no rows, and streams that read the table ignore it.
func (s Sink) Optimize(ctx context.Context) (all sinks.Optimized, err error) {
	t, err := s.openExisting(ctx, deltalog.WithFiles)
	if err != nil {
		return all, err
	}
	// Merge only the files that exist now. Otherwise a busy writer could keep this loop running forever.
	found := map[string]bool{}
	for key := range t.snapshot.Files {
		found[key] = true
	}
	for {
		some, err := t.compact(ctx, policy{choose: func(files []*deltalog.Add) [][]*deltalog.Add {
			return packed(slices.DeleteFunc(files, func(f *deltalog.Add) bool { return !found[f.Key()] }))
		}})
		if err != nil || some.groups == 0 {
			return all, err
		}
		all.FilesAdded, all.FilesRemoved = all.FilesAdded+some.FilesAdded, all.FilesRemoved+some.FilesRemoved
	}
}

// A merge is a group of files from one partition, and the files that replace them.
type merge struct {
	inputs  []*deltalog.Add
	outputs []fanout.File
}

type compacted struct {
	sinks.Optimized
	groups int
}

// compact commits one round of merges. It abandons a merge if one of its inputs has been removed meanwhile.
func (t *table) compact(ctx context.Context, p policy) (done compacted, err error) {
	merges, table, err := t.planMerges(p)
	done.groups = len(merges)
	if err != nil || merges == nil {
		return done, err
	}
	m, err := t.newMerger(ctx, table)
	for i := 0; i < len(merges) && err == nil; i++ {
		merges[i].outputs, err = m.merge(ctx, merges[i].inputs)
	}
	abandoned := merges
	if err == nil {
		err = t.commit(ctx, newID(), deltalog.Optimization(p.automatic), func(s *deltalog.Snapshot) (actions []deltalog.Action, err error) {
			abandoned, done.Optimized = nil, (sinks.Optimized{})
			if s.CheckProtocol() != nil {
				abandoned = merges
				return nil, t.unsupported(s.CheckProtocol())
			}
			for _, g := range merges {
				if p.yields(s) || slices.ContainsFunc(g.inputs, func(f *deltalog.Add) bool { return s.Files[f.Key()] == nil }) {
					abandoned = append(abandoned, g)
					continue
				}
				actions = append(actions, m.actions(g)...)
				done.FilesRemoved += int64(len(g.inputs))
				done.FilesAdded += int64(len(g.outputs))
			}
			return actions, nil
		})
	}
	for _, g := range abandoned {
		t.discard(g.outputs)
	}
	return done, err
}

// planMerges chooses the merges of one round. It also returns the table's schema and metadata at that time.
func (t *table) planMerges(p policy) (merges []merge, table *deltalog.Snapshot, err error) {
	t.mu.Lock()
	table = &deltalog.Snapshot{Protocol: t.snapshot.Protocol, Metadata: t.snapshot.Metadata, Schema: t.snapshot.Schema}
	var small []*deltalog.Add
	yields := p.yields(t.snapshot)
	for _, f := range t.snapshot.Files {
		if !yields && f.Size <= targetBytes/2 && !t.isFull(f) {
			small = append(small, f)
		}
	}
	t.mu.Unlock()
	slices.SortFunc(small, deltalog.OldestFirst)
	partitions := map[string][]*deltalog.Add{}
	for _, f := range small {
		values, _ := json.Marshal(f.PartitionValues) // Marshaling strings cannot fail.
		partitions[string(values)] = append(partitions[string(values)], f)
	}
	var size int64
	for _, files := range partitions {
		for _, group := range p.choose(files) {
			if size >= roundBytes {
				break
			}
			merges = append(merges, merge{inputs: group})
			for _, f := range group {
				size += f.Size
			}
		}
	}
	return merges, table, t.unsupported(table.CheckProtocol())
}

// isFull reports whether a file has more than half of maxRecordsPerFile, and so gains nothing from a merge.
func (t *table) isFull(f *deltalog.Add) bool {
	return t.MaxRecordsPerFile > 0 && *cmp.Or(f.Statistics().Records, &t.MaxRecordsPerFile) > t.MaxRecordsPerFile/2
}

// A merger copies the stored columns of a table's files.
type merger struct {
	*files
	table   *table
	keys    []string
	scanner *deltalog.Scanner
}

func (t *table) newMerger(ctx context.Context, table *deltalog.Snapshot) (m *merger, err error) {
	scan := format.Scan{Table: types.Struct(), BatchRows: 8192, Allocator: new(column.Pool), TimeZone: time.UTC}
	for _, f := range table.Schema.Type.Fields {
		if table.PartitionKey(f.Name) == nil && f.Type.Kind != types.KindNull {
			scan.Table.Fields = append(scan.Table.Fields, f)
			scan.Columns = append(scan.Columns, len(scan.Columns))
		}
	}
	m = &merger{table: t, keys: storedNames(table.Schema, table.Metadata.PartitionColumns), scanner: t.log.NewScanner(table, scan)}
	m.files, err = t.newFiles(ctx, table.Schema, scan.Table, nil, 1)
	return m, err
}

// merge copies the rows of one partition's input files into new files, which the log does not list yet.
func (m *merger) merge(ctx context.Context, inputs []*deltalog.Add) (outputs []fanout.File, err error) {
	var values []*string
	for _, key := range m.keys {
		values = append(values, inputs[0].PartitionValues[key])
	}
	folder, err := folderOf(m.keys, values)
	if err != nil {
		return nil, err
	}
	merged := m.begin(ctx, folder)
	defer func() {
		merged.Abort()
		if err != nil {
			m.table.discard(merged.Written())
		}
	}()
	for _, input := range inputs {
		err := m.scanner.Read(ctx, input, func(rows arrow.RecordBatch) error { return merged.Write(0, rows) })
		if err != nil {
			return nil, err
		}
	}
	return merged.Finish()
}

func (m *merger) actions(g merge) (actions []deltalog.Action) {
	for _, input := range g.inputs {
		actions = append(actions, input.Removal(false))
	}
	for _, output := range g.outputs {
		add := m.addition(output)
		add.DataChange, add.PartitionValues = false, g.inputs[0].PartitionValues
		actions = append(actions, deltalog.Action{Add: add})
	}
	return actions
}
