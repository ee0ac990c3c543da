package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/sources"
)

// This file reads the change data feed.

func (s Source) hasStart() bool { return s.StartingVersion != "" || !s.StartingTimestamp.IsZero() }
func (s Source) hasEnd() bool   { return s.EndingVersion != nil || !s.EndingTimestamp.IsZero() }

func (s Source) checkChangeOptions() error {
	switch {
	case s.hasEnd() && !s.ReadChangeFeed:
		return invalid("endingVersion and endingTimestamp are for the change data feed").
			WithHint("set readChangeFeed to true; or use VERSION AS OF to read the table as it was")
	case s.EndingVersion != nil && !s.EndingTimestamp.IsZero():
		return options.Blame("endingTimestamp", invalid("changes end at a version or a timestamp, and not both").WithHint("remove one"))
	case s.EndingVersion != nil && *s.EndingVersion < 0:
		return options.Blame("endingVersion", invalid("there is no version %d", *s.EndingVersion).WithHint("versions count from 0"))
	case s.ReadChangeFeed && s.isTimeTravel():
		return invalid("the change data feed cannot be read as of a version or a timestamp").WithHint("use endingVersion or endingTimestamp")
	}
	return nil
}

// findEnd sets lastChange. As in Delta, the changes of a table that maps its columns are read with the columns of that version.
func (t *table) findEnd(ctx context.Context) (err error) {
	t.lastChange = min(*cmp.Or(t.EndingVersion, &t.snapshot.Version), t.snapshot.Version)
	if !t.EndingTimestamp.IsZero() {
		if t.lastChange, err = t.versionAt(ctx, "endingTimestamp", t.EndingTimestamp); err != nil {
			return err
		}
	}
	if t.lastChange < t.snapshot.Version && t.snapshot.Metadata.MapsColumns() {
		t.snapshot, err = t.Load(ctx, t.lastChange, deltalog.WithoutFiles)
	}
	return err
}

// A feed turns a table's consecutive commits into its changes.
type feed struct {
	*table
	// metadata is the table's before the next commit. It is nil before version 0.
	metadata *deltalog.Metadata
}

// newFeed returns a feed whose next commit is the given version.
func (t *table) newFeed(ctx context.Context, version int64) (*feed, error) {
	if version == 0 {
		return &feed{table: t}, nil
	}
	// A stream may have come further than the listing, and the log may have been cleaned up to exactly this version.
	listing, err := t.List(ctx)
	if err != nil {
		return nil, err
	}
	before, err := listing.Load(ctx, max(version-1, min(listing.Earliest(), version)), deltalog.WithoutFiles)
	if err != nil {
		return nil, err
	}
	return &feed{t, before.Metadata}, nil
}

// changesOf returns the changes of the next commit.
func (f *feed) changesOf(ctx context.Context, commit *deltalog.Commit) ([]deltalog.FileChange, error) {
	before, after := f.metadata, f.metadata
	for _, a := range commit.Actions {
		after = cmp.Or(a.Metadata, after)
		if a.Protocol != nil && a.Protocol.CheckReadable() != nil {
			return nil, f.Unsupported(a.Protocol.CheckReadable())
		}
	}
	if after == nil || !after.RecordsChanges() {
		return nil, f.errNotRecorded(commit.Version)
	}
	changes, err := f.Changes(ctx, commit)
	if err != nil {
		return nil, err
	}
	if len(changes) > 0 {
		err = f.checkLayout(commit.Version, after)
	}
	removes := slices.ContainsFunc(changes, func(c deltalog.FileChange) bool { return c.Type == deltalog.Delete })
	if err == nil && removes && before != nil && before != after {
		err = f.checkLayout(commit.Version, before)
	}
	if err == nil {
		f.metadata = after
	}
	return changes, err
}

func (t *table) errNotRecorded(version int64) error {
	return t.Unreadable("DELTA_MISSING_CHANGE_DATA", "its changes were not recorded at version %d", version).
		WithHint("set its property delta.enableChangeDataFeed to true, and start from a version that has it")
}

// checkLayout refuses a version's files if they were written with other columns than those being read. Added columns do no harm.
func (f *feed) checkLayout(version int64, written *deltalog.Metadata) error {
	read := f.snapshot
	if written.SchemaString == read.Metadata.SchemaString && slices.Equal(written.PartitionColumns, read.Metadata.PartitionColumns) {
		return nil
	}
	schema, err := written.Schema()
	if err != nil {
		return f.Unsupported(err)
	}
	isCompatible := read.Schema.Extends(schema) || schema.Extends(read.Schema)
	if isCompatible && slices.Equal(written.PartitionColumns, read.Metadata.PartitionColumns) {
		return nil
	}
	return f.Unreadable("DELTA_CHANGE_DATA_FEED_INCOMPATIBLE_DATA_SCHEMA",
		"the changes of version %d have the columns %s, partitioned by (%s), and cannot be read as %s, partitioned by (%s)",
		version, schema.Type, strings.Join(written.PartitionColumns, ", "), read.Schema.Type, strings.Join(read.Metadata.PartitionColumns, ", ")).
		WithHint("start after the version that changed the table's columns")
}

// changeRange reads the changes of a range of versions, for a query that is not a stream.
type changeRange struct {
	*table
	first int64
}

func newChangeRange(ctx context.Context, t *table) (r *changeRange, err error) {
	r = &changeRange{table: t}
	switch {
	case !t.hasStart() || strings.EqualFold(t.StartingVersion, "latest"):
		return nil, fault.Invalid(fault.Position{}, "DELTA_NO_START_FOR_CDC_READ", "a batch query needs to know where the changes start").
			WithHint("give a number as startingVersion, or a startingTimestamp; or read the table with STREAM")
	case t.StartingVersion != "":
		r.first, err = t.startingVersion(t.Latest())
	default:
		r.first, err = t.firstSince(ctx)
	}
	if err == nil && r.first > t.lastChange {
		err = fault.Invalid(fault.Position{}, "DELTA_INVALID_CDC_RANGE",
			"the changes would start at version %d and end at version %d", r.first, t.lastChange).WithHint("give an earlier start or a later end")
	}
	return r, err
}

func (r *changeRange) Next(context.Context, sources.Offset) (sources.Offset, error) {
	at, err := json.Marshal(version{r.snapshot.Metadata.ID, r.lastChange})
	return sources.Offset{Position: at}, err
}

func (r *changeRange) Splits(ctx context.Context, _, _ sources.Offset) ([]sources.Split, error) {
	if err := r.checkColumns(r.snapshot, r.ownColumns()); err != nil {
		return nil, err
	}
	f, err := r.newFeed(ctx, r.first)
	if err != nil {
		return nil, err
	}
	var changes []deltalog.FileChange
	for commit, err := range r.Commits(ctx, r.first, r.lastChange) {
		if err != nil {
			return nil, err
		}
		more, err := f.changesOf(ctx, commit)
		if err != nil {
			return nil, err
		}
		changes = append(changes, more...)
	}
	changes = slices.DeleteFunc(changes, func(c deltalog.FileChange) bool { return r.isUnwanted(r.snapshot, c.Add) })
	return r.splitsOf(ctx, r.newScanner(r.snapshot), changes)
}

func (*changeRange) Commit(context.Context, sources.Offset) error { return nil }
func (*changeRange) Close() error                                 { return nil }
