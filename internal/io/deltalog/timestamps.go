package deltalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A table that turned in-commit timestamps on after its first version records when in these properties.
const (
	timestampsSinceVersion = "delta.inCommitTimestampEnablementVersion"
	timestampsSinceTime    = "delta.inCommitTimestampEnablementTimestamp"
)

// Info returns a commit's information, which is empty if it has none.
func (c *Commit) Info() *Info {
	i := slices.IndexFunc(c.Actions, func(a Action) bool { return a.Info != nil })
	if i < 0 {
		return &Info{}
	}
	return c.Actions[i].Info
}

// inCommitTime returns the time that a commit states for itself, or zero if it has no in-commit timestamp.
func (c *Commit) inCommitTime() time.Time {
	switch millis := c.Info().InCommitTimestamp.(type) {
	case int64: // as it was written
		return time.UnixMilli(millis)
	case float64: // as it was read
		return time.UnixMilli(int64(millis))
	}
	return time.Time{}
}

// TimeOf returns when a version was committed: its in-commit timestamp if it has one, and otherwise its file's modification time.
// It lists the log again if the commit is not in the listing.
func (l *Listing) TimeOf(ctx context.Context, c *Commit) (time.Time, error) {
	if stated := c.inCommitTime(); !stated.IsZero() {
		return stated, nil
	}
	for _, relist := range []bool{false, true} {
		if relist {
			entries, err := objstore.ListAfter(ctx, l.Store, folder, fmt.Sprintf("%020d", c.Version))
			if err != nil {
				return time.Time{}, l.Unreadable("", "%w", err)
			}
			l.relisted = l.listingOf(entries).commits
		}
		for _, files := range [][]commitFile{l.commits, l.relisted} {
			i, found := slices.BinarySearchFunc(files, c.Version, func(f commitFile, version int64) int { return cmp.Compare(f.version, version) })
			if found {
				return files[i].written.Truncate(time.Millisecond), nil
			}
		}
	}
	return time.Time{}, l.Missing(c.Version)
}

// Stamp returns the whole commit that would follow s: its information with the current time, and then the actions.
// If the table has in-commit timestamps, or the actions turn them on, the time is later than that of s.
func (l Log) Stamp(ctx context.Context, s *Snapshot, info Info, actions []Action) ([]Action, error) {
	now := time.Now().UnixMilli()
	info.Timestamp = now
	commit := append([]Action{{Info: &info}}, actions...)
	metadata := s.Metadata
	changed := slices.IndexFunc(commit, func(a Action) bool { return a.Metadata != nil })
	if changed >= 0 {
		metadata = commit[changed].Metadata
	}
	if metadata.hasInCommitTimestamps() {
		previous, err := l.TimeOfSnapshot(ctx, s)
		if err != nil {
			return nil, err
		}
		now = max(now, previous.UnixMilli()+1)
		info.Timestamp, info.InCommitTimestamp = now, now
	}
	if changed >= 0 {
		commit[changed].Metadata = metadata.withTimestampsSince(s, now)
	}
	return commit, nil
}

func (m *Metadata) hasInCommitTimestamps() bool { return m != nil && m.Is(inCommitTimestamps, "true") }

// TimeOfSnapshot returns when a snapshot's version was committed, or the zero time before version 0.
func (l Log) TimeOfSnapshot(ctx context.Context, s *Snapshot) (time.Time, error) {
	if s.Version < 0 || !s.inCommitTime.IsZero() {
		return s.inCommitTime, nil
	}
	commit, err := l.Read(ctx, s.Version)
	if err != nil {
		return time.Time{}, err
	}
	if commit == nil {
		return time.Time{}, l.Missing(s.Version)
	}
	return (&Listing{Log: l}).TimeOf(ctx, commit)
}

// withTimestampsSince returns a copy of the metadata that follows s, which says since when the table has had in-commit timestamps.
func (m Metadata) withTimestampsSince(s *Snapshot, now int64) *Metadata {
	m.Configuration = orEmpty(maps.Clone(m.Configuration))
	for key, ifTurnedOn := range map[string]int64{timestampsSinceVersion: s.Version + 1, timestampsSinceTime: now} {
		delete(m.Configuration, key)
		switch {
		case !m.hasInCommitTimestamps() || s.Version < 0:
		case !s.Metadata.hasInCommitTimestamps():
			m.Configuration[key] = strconv.FormatInt(ifTurnedOn, 10)
		case s.Metadata.Configuration[key] != "":
			m.Configuration[key] = s.Metadata.Configuration[key]
		}
	}
	return &m
}

// VersionAt returns the version that the table had at a time, or -1 if its log does not reach back that far.
func (l *Listing) VersionAt(ctx context.Context, at time.Time, table *Metadata) (int64, error) {
	after, err := l.FirstFrom(ctx, at.Truncate(time.Millisecond).Add(time.Millisecond), table)
	if after <= l.Earliest() {
		return -1, err
	}
	return after - 1, err
}
