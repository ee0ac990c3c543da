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

// A backlog is the files between two positions, as far as the log has been read.
type backlog struct {
	*table
	start, end position
	files      []pending
	size       int64
	// read is the version before end.
	read deltalog.Place
	// written is the schema of the files that come next, or nil if the log no longer tells.
	written *deltalog.Field
	// relist is when the log's folder may next be listed, which alone shows a gap in it.
	relist time.Time
}

type pending struct {
	*deltalog.Add
	after position
}

func sizeOf(files []pending) (size int64) {
	for _, f := range files {
		size += f.Size
	}
	return size
}

func newBacklog(ctx context.Context, t *table, at position) (b *backlog, err error) {
	b = &backlog{table: t, start: at, end: at}
	if at.Whole {
		first, err := t.Load(ctx, at.Version, deltalog.WithFiles)
		if err != nil {
			return nil, err
		}
		b.written = first.Schema
		return b, b.add(first.Place, first.Ordered())
	}
	if at.Version < t.snapshot.Version {
		// Its commit may be there although those before it are not.
		if then, err := t.Load(ctx, at.Version, deltalog.WithoutFiles); err == nil {
			b.written = then.Schema
		} else if objstore.IsTemporary(err) {
			return nil, err
		}
	}
	b.read, err = t.Listing.Locate(ctx, at.Version-1)
	return b, err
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

// add takes a version's files, but for those up to the end's index, which an earlier run has read.
func (b *backlog) add(version deltalog.Place, files []*deltalog.Add) error {
	if slices.ContainsFunc(files, func(f *deltalog.Add) bool { return !f.IsLaidOutAs(b.snapshot) }) {
		return b.Unreadable("DELTA_SCHEMA_CHANGED", "it was partitioned otherwise at version %d", version.Version).WithHint("start the query with a new checkpoint")
	}
	if lacking := b.replacedColumn(); lacking != "" && b.end.Index+1 < len(files) {
		return b.Unreadable("DELTA_SCHEMA_CHANGED", "version %d has no column %q, and the table has since been overwritten with other columns", version.Version, lacking).
			WithHint("start the query with a new checkpoint, after that change")
	}
	next := b.end.startOf(version.Version + 1)
	for after := b.end; after.Index+1 < len(files); {
		after.Index++
		b.files, b.size = append(b.files, pending{files[after.Index], after}), b.size+files[after.Index].Size
		if after.Index == len(files)-1 {
			b.files[len(b.files)-1].after = next
		}
	}
	b.end, b.read = next, version
	return nil
}

// replacedColumn returns a wanted column that the next files lack, unless it was only added since, and so is rightly NULL in them.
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
	for _, wanted := range b.scan.Output().Fields {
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
		// The table is gone or new, or only that version has been cleaned up.
		now, err := b.Log.Latest(ctx, deltalog.WithoutFiles)
		if err != nil {
			return err
		}
		if now.Version < b.read.Version || now.Version < 0 || now.Metadata.ID != b.end.Table {
			return b.replaced()
		}
	}
	for b.end.Version <= last {
		commit, err := b.Read(ctx, b.end.Version)
		if commit == nil && err == nil {
			return b.checkGap(ctx)
		}
		if err == nil {
			err = b.take(ctx, commit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkGap tells a version that is not yet written from one that is missing.
func (b *backlog) checkGap(ctx context.Context) error {
	latest := b.Latest()
	if began := time.Now(); began.After(b.relist) {
		listing, err := b.ListRecent(ctx)
		if err != nil {
			return err
		}
		latest, b.relist = listing.Latest(), began.Add(time.Second+100*time.Since(began))
	}
	if latest < b.end.Version {
		return nil
	}
	if commit, err := b.Read(ctx, b.end.Version); commit != nil || err != nil {
		return err // it has just come
	}
	b.relist = time.Time{}
	return b.Missing(b.end.Version)
}

func (b *backlog) take(ctx context.Context, commit *deltalog.Commit) error {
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
			b.written = nil // it has all the columns that are read
		case a.Metadata != nil:
			b.written, _ = a.Metadata.Schema() // the columns that are read are known to be sound
		}
	}
	switch name := func() string { return deltalog.Unescape(removed.Path) }; {
	case removed == nil, b.IgnoreDeletes && added == nil:
	case b.SkipChangeCommits:
		added = nil
	case b.IgnoreChanges:
	case added == nil:
		return b.Unreadable("DELTA_SOURCE_IGNORE_DELETE", "version %d deletes rows, such as those of %s, and a stream can only add them", commit.Version, name()).
			WithHint("set the option ignoreDeletes to true to pass over such versions")
	default:
		return b.Unreadable("DELTA_SOURCE_TABLE_IGNORE_CHANGES", "version %d changes rows, such as those of %s, and a stream can only add them", commit.Version, name()).
			WithHint("set the option skipChangeCommits to true to pass over such versions, or start with a new checkpoint")
	}
	return b.add(commit.Place, added)
}

// checkMetadata deals with a change to the table since the query was planned.
func (b *backlog) checkMetadata(ctx context.Context, version int64, changed *deltalog.Metadata) error {
	schema, err := changed.Schema()
	was := b.snapshot
	switch {
	case err != nil:
		return b.Unsupported(err)
	case !schema.Extends(was.Schema) || !slices.Equal(changed.PartitionColumns, was.Metadata.PartitionColumns) || changed.MapsColumns() != was.Metadata.MapsColumns():
		return b.Unreadable("DELTA_SCHEMA_CHANGED", "version %d changes its columns or their layout, from %s to %s", version, was.Schema.Type, schema.Type).
			WithHint("restart the query to read the table as it now is")
	case schema.Type.Equal(was.Schema.Type) || b.Schema != "":
		return nil
	case sources.NotesOf(ctx, b.name()) != nil:
		return fmt.Errorf("%s at version %d: %w", b.name(), version, sources.ErrNewColumns)
	}
	b.request.Warn(b.Unreadable("", "version %d adds columns, which a query without a checkpoint does not take in", version))
	return nil
}
