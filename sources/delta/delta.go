// Package delta reads a Delta Lake table: its latest version, an earlier version,
// or a stream of the rows that are added to it.
//
// A stream's offset is a version and a file within it, as in Spark, so a micro-batch can be replayed
// exactly. A version that deletes or changes rows stops the stream, unless an option says how to treat it.
package delta

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources"
)

// A Source is a table. Only Path is needed.
type Source struct {
	// Path is the folder that holds _delta_log.
	Path string `option:"path"`
	// Schema, if set, chooses among the table's columns, as in "id BIGINT, name STRING".
	Schema string

	// VersionAsOf or TimestampAsOf selects an earlier version of the table (time travel).
	VersionAsOf   *int64    `option:"versionAsOf"`
	TimestampAsOf time.Time `option:"timestampAsOf"`

	// The fields from here on are for streams.

	// StartingVersion is a number or "latest". With it or StartingTimestamp, a new stream
	// skips the table's initial snapshot and reads only the rows added from that point on.
	StartingVersion   string    `option:"startingVersion"`
	StartingTimestamp time.Time `option:"startingTimestamp"`
	// MaxFilesPerTrigger and MaxBytesPerTrigger limit a micro-batch. With neither it has up to 1,000 files,
	// unless the query has a watermark.
	MaxFilesPerTrigger int   `option:"maxFilesPerTrigger"`
	MaxBytesPerTrigger int64 `option:"maxBytesPerTrigger" unit:"bytes"`
	// A version that removes rows stops the stream, unless one of these is set. IgnoreDeletes
	// skips versions that only remove rows, and SkipChangeCommits skips every version that removes
	// any. IgnoreChanges reads the files that such versions add, and so delivers some rows twice.
	IgnoreDeletes     bool `option:"ignoreDeletes"`
	SkipChangeCommits bool `option:"skipChangeCommits"`
	IgnoreChanges     bool `option:"ignoreChanges"`
}

// Connector lets SQL say USING delta for a source.
func Connector() sources.Connector {
	return sources.Connector{Name: "delta", New: func(schema string) sources.Source { return &Source{Schema: schema} }}
}

func (s Source) name() string { return objstore.Title("delta", s.Path) }

func (s Source) isTimeTravel() bool { return s.VersionAsOf != nil || !s.TimestampAsOf.IsZero() }

// Describe checks the options, and finds the table's columns.
func (s Source) Describe(ctx context.Context) (sources.Description, error) {
	t, err := s.open(ctx)
	if err != nil {
		return sources.Description{}, err
	}
	columns := t.snapshot.Schema.Type
	if s.Schema != "" {
		if columns, err = types.ParseSchema(s.Schema); err == nil {
			err = t.checkColumns(t.snapshot, columns)
		}
	}
	if err != nil {
		return sources.Description{}, err
	}
	description := sources.Description{Name: s.name(), Schema: columns.Schema(), Changes: !s.isTimeTravel()}
	description.Folder, description.Patterns = s.Path, []string{deltalog.LogFolder}
	return description, nil
}

// Open starts one query's reading.
func (s Source) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	t, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	t.request = request
	t.scan = format.Scan{
		Columns:   request.Columns,
		BatchRows: request.BatchRows,
		Allocator: request.Allocator,
		TimeZone:  request.TimeZone,
	}
	if t.scan.Table, err = types.FromSchema(request.Schema); err != nil {
		return nil, err
	}
	if !request.Streaming {
		return &static{table: t}, nil
	}
	if s.isTimeTravel() {
		return nil, invalid("a stream cannot read a table as it once was").WithHint("use startingVersion or startingTimestamp")
	}
	return newStream(t)
}

// A table is a validated Source, with a listing of its log from the time when it was opened.
type table struct {
	Source
	*deltalog.Listing
	// snapshot has the table's metadata, but not its list of files.
	snapshot *deltalog.Snapshot
	maxBytes int64
	request  sources.Request
	scan     format.Scan
	// origins has an entry for each split of the last call of Splits.
	origins []origin
}

// open validates the options, lists the log, and loads the metadata of the version that is to be read.
func (s Source) open(ctx context.Context) (t *table, err error) {
	t = &table{Source: s, maxBytes: s.MaxBytesPerTrigger}
	if err := t.checkOptions(); err != nil {
		return nil, err
	}
	store, err := objstore.At(ctx, s.Path)
	if err != nil {
		return nil, options.Fault("path", err)
	}
	log := deltalog.Log{Store: store}
	list := log.ListRecent
	if s.StartingVersion != "" || !s.StartingTimestamp.IsZero() || !s.TimestampAsOf.IsZero() {
		list = log.List // These options need a search of all the commits.
	}
	if t.Listing, err = list(ctx); err != nil {
		return nil, err
	}
	if t.Latest() < 0 {
		return nil, options.Blame("path", fault.Invalid(fault.Position{}, "DELTA_MISSING_DELTA_TABLE", "there is no Delta table at %s", s.Path).
			WithHint("give the folder that holds _delta_log; a table that a query writes exists from its first batch"))
	}
	if t.snapshot, err = t.Load(ctx, *cmp.Or(s.VersionAsOf, new(t.Latest())), deltalog.WithoutFiles); err != nil || s.TimestampAsOf.IsZero() {
		return t, err
	}
	after, err := t.FirstFrom(ctx, s.TimestampAsOf.Truncate(time.Millisecond).Add(time.Millisecond), t.snapshot.Metadata)
	if err == nil && after <= t.Earliest() {
		err = options.Blame("timestampAsOf", invalid("the Delta table %s has no version as old as %s", s.Path, formatTime(s.TimestampAsOf)).
			WithHint("its oldest is version %d", t.Earliest()))
	}
	if err == nil {
		t.snapshot, err = t.Load(ctx, after-1, deltalog.WithoutFiles)
	}
	return t, err
}

func (t *table) checkOptions() error {
	_, notNumber := strconv.ParseUint(t.StartingVersion, 10, 63)
	switch {
	case t.Path == "":
		return invalid("the delta source needs a path").WithHint("add OPTIONS (path 'folder')")
	case t.VersionAsOf != nil && !t.TimestampAsOf.IsZero():
		return options.Blame("timestampAsOf", invalid("a table is read as of a version or a timestamp, and not both").WithHint("remove one"))
	case t.VersionAsOf != nil && *t.VersionAsOf < 0:
		return options.Blame("versionAsOf", invalid("there is no version %d", *t.VersionAsOf).WithHint("versions count from 0"))
	case t.StartingVersion != "" && !t.StartingTimestamp.IsZero():
		return options.Blame("startingTimestamp", invalid("a stream starts at a version or a timestamp, and not both").WithHint("remove one"))
	case t.StartingVersion != "" && notNumber != nil && !strings.EqualFold(t.StartingVersion, "latest"):
		return options.Blame("startingVersion", invalid("startingVersion cannot be %q", t.StartingVersion).WithHint("give a number, or latest"))
	case t.MaxFilesPerTrigger < 0:
		return options.Blame("maxFilesPerTrigger", invalid("maxFilesPerTrigger must be positive"))
	case t.MaxBytesPerTrigger < 0:
		return options.Blame("maxBytesPerTrigger", invalid("maxBytesPerTrigger must be positive"))
	}
	return nil
}

// checkColumns returns an error if this version of the table lacks one of the columns, which would otherwise be read as NULL.
func (t *table) checkColumns(version *deltalog.Snapshot, columns *types.Type) error {
	for _, f := range columns.Fields {
		stored := version.Schema.Part(f.Name)
		if stored == nil {
			return invalid("the Delta table %s has no column %q at version %d", t.Path, f.Name, version.Version).
				WithHint("%s", fault.Suggest(f.Name, version.Schema.Type.Names()))
		}
		if !covers(stored.Type, f.Type) {
			return invalid("the column %q of the Delta table %s is %s at version %d, and not %s",
				f.Name, t.Path, stored.Type, version.Version, f.Type).
				WithHint("declare it so, or declare no columns; CAST it in the query")
		}
	}
	return nil
}

// covers reports whether the stored type equals the wanted one, ignoring extra fields in the stored type's structs.
func covers(stored, wanted *types.Type) bool {
	if stored.Kind != wanted.Kind || !wanted.IsNested() {
		return stored.Equal(wanted)
	}
	parts := deltalog.PartsOf("", stored)
	for i, part := range deltalog.PartsOf("", wanted) {
		if wanted.Kind == types.KindStruct {
			i = stored.Index(part.Name)
		}
		if i < 0 || !covers(parts[i].Type, part.Type) {
			return false
		}
	}
	return true
}

func invalid(format string, args ...any) *fault.Error {
	return fault.Invalid(fault.Position{}, "", format, args...)
}

func formatTime(at time.Time) string { return at.UTC().Format("2006-01-02 15:04:05.999999") }
