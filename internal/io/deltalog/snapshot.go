package deltalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A Snapshot is a table at one version. Before version 0 it has no protocol, metadata or schema.
type Snapshot struct {
	Place
	Protocol *Protocol
	Metadata *Metadata
	Schema   *Field
	// Files is keyed by Add.Key, and Txns by application id.
	Files map[string]*Add
	Txns  map[string]*Txn
	// Tombstones is nil unless the snapshot was loaded WithTombstones.
	Tombstones map[string]*Remove
	// Checkpointed is the version of the checkpoint that the snapshot was loaded from, or -1.
	Checkpointed int64
	// Rewritten is the last time since that checkpoint that a commit other than an automatic compaction removed files, or zero.
	Rewritten time.Time

	domains map[string]*Domain
	// inCommitTime is the version's in-commit timestamp. It is zero if there is none, or if the version was loaded from a checkpoint.
	inCommitTime time.Time
}

// A Detail is how much of a snapshot is loaded.
type Detail int

// The levels of detail. Each includes the one before.
const (
	WithoutFiles Detail = iota
	WithFiles
	WithTombstones
)

// readAhead is how many commits are fetched at once.
const readAhead = 16

// Load returns the table at a version, from the newest checkpoint that can be read.
func (l *Listing) Load(ctx context.Context, version int64, detail Detail) (*Snapshot, error) {
	if l.isRecent && version > l.Latest() {
		return l.loadFromWholeLog(ctx, version, detail)
	}
	if version > l.Latest() {
		return nil, l.Unreadable("VERSION_NOT_FOUND", "it has no version %d", version).
			WithHint("its versions are %d to %d", l.Earliest(), l.Latest())
	}
	var damage error
	for _, c := range slices.Backward(l.checkpoints) {
		if c.version > version {
			continue
		}
		s := newSnapshot(detail)
		err := l.readCheckpoint(ctx, c, detail, s.apply)
		if err == nil {
			s.Version, s.Checkpointed = c.version, c.version
			return s, l.replay(ctx, s, version)
		}
		damage = cmp.Or(damage, err)
		if objstore.IsTransient(err) || ctx.Err() != nil {
			return nil, err
		}
	}
	if l.isRecent {
		return l.loadFromWholeLog(ctx, version, detail)
	}
	if damage != nil && l.Earliest() > 0 {
		return nil, damage
	}
	s := newSnapshot(detail)
	return s, l.replay(ctx, s, version)
}

// Latest lists the log, and loads its newest version.
func (l Log) Latest(ctx context.Context, detail Detail) (*Snapshot, error) {
	listing, err := l.ListRecent(ctx)
	if err != nil {
		return nil, err
	}
	return listing.Load(ctx, listing.Latest(), detail)
}

func newSnapshot(detail Detail) *Snapshot {
	s := &Snapshot{Place: Place{Version: -1}, Checkpointed: -1, Txns: map[string]*Txn{}, domains: map[string]*Domain{}}
	if detail >= WithFiles {
		s.Files = map[string]*Add{}
	}
	if detail >= WithTombstones {
		s.Tombstones = map[string]*Remove{}
	}
	return s
}

// replay applies the commits after s up to a version. It fetches them concurrently.
func (l Log) replay(ctx context.Context, s *Snapshot, version int64) (err error) {
	for c, err := range l.Commits(ctx, s.Version+1, version) {
		if err != nil {
			return err
		}
		s.applyCommit(c)
	}
	if s.fingerprint == 0 {
		s.Place, err = l.Locate(ctx, version)
	}
	return cmp.Or(err, l.validate(s))
}

// Apply advances a snapshot by one commit.
func (l Log) Apply(s *Snapshot, next *Commit) error {
	s.applyCommit(next)
	return l.validate(s)
}

// Update returns the newest version. It advances s in place, unless the table was replaced or s's commit was cleaned up.
func (l Log) Update(ctx context.Context, s *Snapshot) (*Snapshot, error) {
	continues, err := l.Continues(ctx, s.Place)
	if err == nil && !continues {
		detail := WithoutFiles
		if s.Files != nil {
			detail = WithFiles
		}
		return l.Latest(ctx, detail)
	}
	for err == nil {
		var next *Commit
		if next, err = l.Read(ctx, s.Version+1); next == nil || err != nil {
			break
		}
		s.applyCommit(next)
	}
	return s, cmp.Or(err, l.validate(s))
}

func (s *Snapshot) applyCommit(c *Commit) {
	for _, a := range c.Actions {
		s.apply(a)
	}
	s.Place = c.Place
	s.inCommitTime = c.inCommitTime()
	if at, rewrites := c.rewriteTime(); rewrites {
		s.Rewritten = at
	}
}

func (s *Snapshot) apply(a Action) {
	switch {
	case a.Add != nil && s.Files != nil:
		a.Add.PartitionValues = orEmpty(a.Add.PartitionValues)
		key := a.Add.Key()
		s.Files[key] = a.Add
		delete(s.Tombstones, key)
	case a.Remove != nil && s.Files != nil:
		key := fileKey(a.Remove.Path, a.Remove.Deletions)
		delete(s.Files, key)
		if s.Tombstones != nil {
			s.Tombstones[key] = a.Remove
		}
	case a.Metadata != nil:
		m := *a.Metadata
		m.Configuration = orEmpty(m.Configuration)
		m.Format.Options = orEmpty(m.Format.Options)
		m.PartitionColumns = append([]string{}, m.PartitionColumns...)
		s.Metadata, s.Schema = &m, nil
	case a.Protocol != nil:
		s.Protocol = a.Protocol
	case a.Txn != nil:
		s.Txns[a.Txn.AppID] = a.Txn
	case a.Domain != nil && a.Domain.Removed:
		delete(s.domains, a.Domain.Domain)
	case a.Domain != nil:
		s.domains[a.Domain.Domain] = a.Domain
	}
}

// validate checks that the table can be read, and parses its schema if that has changed.
func (l Log) validate(s *Snapshot) (err error) {
	if s.Version < 0 {
		return nil
	}
	if s.Protocol != nil {
		if err := s.Protocol.CheckReadable(); err != nil {
			return l.Unsupported(err)
		}
	}
	if s.Protocol == nil || s.Metadata == nil {
		return l.Unreadable("DELTA_STATE_RECOVER_ERROR", "its log has no protocol or no metadata at version %d", s.Version).
			WithHint("restore %s from a backup", folder)
	}
	if s.Schema != nil {
		return nil
	}
	schema, err := s.Metadata.Schema()
	if err != nil {
		return l.Unsupported(err)
	}
	for _, name := range s.Metadata.PartitionColumns {
		if schema.Part(name) == nil {
			return l.Unreadable("", "it is partitioned by %q, which is not in its schema", name)
		}
	}
	if s.Metadata.Format.Provider != "parquet" {
		return l.Unreadable("", "its files are in the format %q, and not Parquet", s.Metadata.Format.Provider)
	}
	s.Schema = schema
	return nil
}

// Unsupported returns the error for a table that needs a reader feature which is not supported.
func (l Log) Unsupported(cause error) error {
	return l.Unreadable("DELTA_UNSUPPORTED_FEATURES_FOR_READ", "%w", cause).
		WithHint("copy the rows to a table without it, with an engine that has it")
}

// Ordered returns the files oldest first.
func (s *Snapshot) Ordered() []*Add { return slices.SortedFunc(maps.Values(s.Files), OldestFirst) }

// OldestFirst orders files by modification time and then by path, so that the order is deterministic.
func OldestFirst(a, b *Add) int {
	return cmp.Or(cmp.Compare(a.ModificationTime, b.ModificationTime), cmp.Compare(a.Path, b.Path))
}
