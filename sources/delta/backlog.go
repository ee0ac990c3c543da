package delta

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources"
)

// A backlog holds the unread files between two positions, as far as the log has been read.
type backlog struct {
	*table
	start, end position
	files      []pendingFile
	size       int64
	// read is the last version that was read from the log, which is the one before end.
	read deltalog.Place
	// written is the schema with which the next files were written, or nil if the log no longer has it.
	written *deltalog.Field
	// feed is set if the stream reads the change data feed.
	feed *feed
	// relist is the earliest time at which the log's folder may be listed again. Only a listing reveals a missing version.
	relist time.Time
}

// A pendingFile is an unread file, with the position that follows it.
type pendingFile struct {
	deltalog.FileChange
	after position
}

func sizeOf(files []pendingFile) (size int64) {
	for _, f := range files {
		size += f.Size
	}
	return size
}

// newBacklog returns a backlog that starts at the given position.
func newBacklog(ctx context.Context, t *table, at position) (b *backlog, err error) {
	b = &backlog{table: t, start: at, end: at}
	if at.Whole {
		first, err := t.Load(ctx, at.Version, deltalog.WithFiles)
		if err != nil {
			return nil, err
		}
		return b, b.addSnapshot(ctx, first)
	}
	if t.ReadChangeFeed {
		if b.feed, err = t.newFeed(ctx, at.Version); err != nil {
			return nil, err
		}
	}
	if at.Version < t.snapshot.Version {
		// This version's commit may still exist although earlier ones have been cleaned
		// up, in which case its schema is unknown.
		if then, err := t.Load(ctx, at.Version, deltalog.WithoutFiles); err == nil {
			b.written = then.Schema
		} else if objstore.IsTransient(err) {
			return nil, err
		}
	}
	b.read, err = t.Listing.Locate(ctx, at.Version-1)
	return b, err
}

// addSnapshot adds all the files of the version at which a stream begins. To the change data feed, that version inserts them.
func (b *backlog) addSnapshot(ctx context.Context, first *deltalog.Snapshot) error {
	b.written = first.Schema
	files := insertions(first.Ordered())
	if b.ReadChangeFeed {
		if !first.Metadata.RecordsChanges() {
			return b.errNotRecorded(first.Version)
		}
		at, err := b.TimeOfSnapshot(ctx, first)
		if err != nil {
			return err
		}
		for i := range files {
			files[i].Version, files[i].Time = first.Version, at
		}
		b.feed = &feed{b.table, first.Metadata}
	}
	return b.add(first.Place, files)
}

// countTo returns how many of the files lie before a position.
func (b *backlog) countTo(at position) int {
	return sort.Search(len(b.files), func(i int) bool { return b.files[i].after.compare(at) > 0 })
}

func (b *backlog) dropTo(at position) {
	n := b.countTo(at)
	b.size -= sizeOf(b.files[:n])
	clear(b.files[:n])
	b.start, b.files = at, b.files[n:]
}

// add appends a version's files. It skips those up to end.Index, which an earlier run has read.
func (b *backlog) add(version deltalog.Place, files []deltalog.FileChange) error {
	if slices.ContainsFunc(files, func(f deltalog.FileChange) bool { return !f.MatchesPartitioning(b.snapshot) }) {
		return b.Unreadable("DELTA_SCHEMA_CHANGED", "it was partitioned otherwise at version %d", version.Version).
			WithHint("start the query with a new checkpoint")
	}
	if lacking := b.replacedColumn(); lacking != "" && b.end.Index+1 < len(files) {
		return b.Unreadable("DELTA_SCHEMA_CHANGED",
			"version %d has no column %q, and the table has since been overwritten with other columns", version.Version, lacking).
			WithHint("start the query with a new checkpoint, after that change")
	}
	next := b.end.startOf(version.Version + 1)
	for after := b.end; after.Index+1 < len(files); {
		after.Index++
		b.files = append(b.files, pendingFile{files[after.Index], after})
		b.size += files[after.Index].Size
		if after.Index == len(files)-1 {
			b.files[len(b.files)-1].after = next
		}
	}
	b.end, b.read = next, version
	return nil
}

// replacedColumn returns the name of a requested column that the next files lack because the table was later overwritten,
// or "" if there is none. A column that was merely added later is not reported, since it is rightly NULL in older files.
func (b *backlog) replacedColumn() string {
	now := b.snapshot.Schema
	if b.written == nil {
		return ""
	}
	// Only a table that maps its columns can drop one and keep its files.
	dropped := slices.ContainsFunc(b.written.Parts, func(f *deltalog.Field) bool { return !now.Stores(f) })
	if !dropped || b.snapshot.Metadata.MapsColumns() && slices.ContainsFunc(b.written.Parts, now.Stores) {
		return ""
	}
	for _, wanted := range b.ownColumns().Fields {
		if !b.written.Stores(now.Part(wanted.Name)) {
			return wanted.Name
		}
	}
	return ""
}

// extend reads the log's new versions, up to the given one.
func (b *backlog) extend(ctx context.Context, last int64) error {
	if b.end.Version > last {
		return nil
	}
	if continues, err := b.Continues(ctx, b.read); err != nil {
		return err
	} else if !continues {
		// Either the table was deleted or replaced, or log cleanup removed just that version.
		now, err := b.Log.Latest(ctx, deltalog.WithoutFiles)
		if err != nil {
			return err
		}
		if now.Version < b.read.Version || now.Version < 0 || now.Metadata.ID != b.end.Table {
			return b.errReplaced()
		}
	}
	for b.end.Version <= last {
		commit, err := b.Read(ctx, b.end.Version)
		if commit == nil && err == nil {
			return b.checkGap(ctx)
		}
		if err == nil {
			err = b.addCommit(ctx, commit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkGap is called when the next version cannot be found. It returns nil if that version has
// not been written yet, and an error if later versions exist, since the log then has a gap.
func (b *backlog) checkGap(ctx context.Context) error {
	latest := b.Latest()
	if began := time.Now(); began.After(b.relist) {
		listing, err := b.ListRecent(ctx)
		if err != nil {
			return err
		}
		latest = listing.Latest()
		b.relist = began.Add(time.Second + 100*time.Since(began))
	}
	if latest < b.end.Version {
		return nil
	}
	if commit, err := b.Read(ctx, b.end.Version); commit != nil || err != nil {
		return err // The version was written just now.
	}
	b.relist = time.Time{}
	return b.Missing(b.end.Version)
}

// addCommit adds the files of one commit. Unless the stream reads the change data feed,
// a commit that deletes or changes rows is an error if no option allows it.
func (b *backlog) addCommit(ctx context.Context, commit *deltalog.Commit) error {
	var added []*deltalog.Add
	var removed *deltalog.Remove
	for _, a := range commit.Actions {
		switch {
		case a.Add != nil && a.Add.DataChange:
			added = append(added, a.Add)
		case a.Remove != nil && a.Remove.DataChange:
			removed = a.Remove
		case a.Protocol != nil:
			if err := a.Protocol.CheckReadable(); err != nil {
				return b.Unsupported(err)
			}
		case a.Metadata != nil && commit.Version > b.snapshot.Version:
			if err := b.checkMetadata(ctx, commit.Version, a.Metadata); err != nil {
				return err
			}
			b.written = nil // Files from here on have all the requested columns.
		case a.Metadata != nil:
			b.written, _ = a.Metadata.Schema() // The requested columns are already known to be valid.
		}
	}
	if b.feed != nil {
		changes, err := b.feed.changesOf(ctx, commit)
		if err != nil {
			return err
		}
		return b.add(commit.Place, changes)
	}
	name := func() string { return deltalog.Unescape(removed.Path) }
	switch {
	case removed == nil, b.IgnoreDeletes && added == nil:
	case b.SkipChangeCommits:
		added = nil
	case b.IgnoreChanges:
	case added == nil:
		return b.Unreadable("DELTA_SOURCE_IGNORE_DELETE",
			"version %d deletes rows, such as those of %s, and a stream can only add them", commit.Version, name()).
			WithHint("set the option ignoreDeletes to true to skip such versions")
	default:
		return b.Unreadable("DELTA_SOURCE_TABLE_IGNORE_CHANGES",
			"version %d changes rows, such as those of %s, and a stream can only add them", commit.Version, name()).
			WithHint("set the option skipChangeCommits to true to skip such versions, or start with a new checkpoint; readChangeFeed reads them")
	}
	return b.add(commit.Place, insertions(added))
}

// checkMetadata handles a change to the table's metadata that was committed after the query was planned.
func (b *backlog) checkMetadata(ctx context.Context, version int64, changed *deltalog.Metadata) error {
	schema, err := changed.Schema()
	was := b.snapshot
	switch {
	case err != nil:
		return b.Unsupported(err)
	case !schema.Extends(was.Schema) || !slices.Equal(changed.PartitionColumns, was.Metadata.PartitionColumns) ||
		changed.MapsColumns() != was.Metadata.MapsColumns():
		return b.Unreadable("DELTA_SCHEMA_CHANGED",
			"version %d changes its columns or their layout, from %s to %s", version, was.Schema.Type, schema.Type).
			WithHint("restart the query to read the table as it now is")
	case schema.Type.Equal(was.Schema.Type) || b.Schema != "":
		return nil
	case sources.NotesOf(ctx, b.name()) != nil:
		return fmt.Errorf("%s at version %d: %w", b.name(), version, sources.ErrNewColumns)
	}
	b.request.Warn(b.Unreadable("", "version %d adds columns, which a query without a checkpoint does not take in", version))
	return nil
}
