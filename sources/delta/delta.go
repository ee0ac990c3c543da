// Package delta reads a Delta Lake table: its latest version, an earlier version,
// a stream of the rows that are added to it, or its change data feed.
//
// A stream's offset is a version and a file within it, as in Spark, so a micro-batch can be replayed
// exactly. A version that deletes or changes rows stops the stream, unless an option says how to treat it.
package delta

import (
	"cmp"
	"context"
	"slices"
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

	// ReadChangeFeed reads the table's changes instead of its rows. They have the further
	// columns _change_type, _commit_version and _commit_timestamp.
	ReadChangeFeed bool `option:"readChangeFeed,readChangeData"`
	// EndingVersion or EndingTimestamp is the last change that a batch query reads. With neither, it reads up to the latest.
	EndingVersion   *int64    `option:"endingVersion"`
	EndingTimestamp time.Time `option:"endingTimestamp"`
	// StartingVersion is a number or "latest". With it or StartingTimestamp, a new stream
	// skips the table's initial snapshot and reads only the rows added from that point on.
	// A batch query of the change data feed needs one of them.
	StartingVersion   string    `option:"startingVersion"`
	StartingTimestamp time.Time `option:"startingTimestamp"`

	// The fields from here on are for streams.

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
	description := sources.Description{Name: s.name(), Schema: columns.Schema(), Changes: !s.isTimeTravel() && !s.ReadChangeFeed}
	if s.ReadChangeFeed {
		description.Schema = types.Struct(slices.Concat(columns.Fields, deltalog.ChangeColumns.Fields)...).Schema()
		description.Added = len(deltalog.ChangeColumns.Fields)
	}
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
	switch {
	case !request.Streaming && s.ReadChangeFeed:
		return newChangeRange(ctx, t)
	case !request.Streaming:
		return &static{table: t}, nil
	case s.isTimeTravel():
		return nil, invalid("a stream cannot read a table as it once was").WithHint("use startingVersion or startingTimestamp")
	case s.hasEnd():
		return nil, invalid("a stream of changes has no end").WithHint("remove endingVersion and endingTimestamp, or use a batch query")
	}
	return newStream(t)
}

// A table is a validated Source, with a listing of its log from the time when it was opened.
type table struct {
	Source
	*deltalog.Listing
	// snapshot has the table's metadata, but not its list of files.
	snapshot *deltalog.Snapshot
	// lastChange is the version at which a batch query of the change data feed ends.
	lastChange int64
	maxBytes   int64
	request    sources.Request
	scan       format.Scan
	// origins has an entry for each split of the last call of Splits.
	origins []origin
}

// open validates the options, lists the log, and loads the metadata of the version that is to be read.
func (s Source) open(ctx context.Context) (t *table, err error) {
	t = &table{Source: s, maxBytes: s.MaxBytesPerTrigger}
	if err := cmp.Or(t.checkOptions(), t.checkChangeOptions()); err != nil {
		return nil, err
	}
	store, err := objstore.At(ctx, s.Path)
	if err != nil {
		return nil, options.Fault("path", err)
	}
	log := deltalog.Log{Store: store}
	list := log.ListRecent
	if s.hasStart() || s.hasEnd() || !s.TimestampAsOf.IsZero() {
		list = log.List // These options need a search of all the commits.
	}
	if t.Listing, err = list(ctx); err != nil {
		return nil, err
	}
	if t.Latest() < 0 {
		return nil, options.Blame("path", fault.Invalid(fault.Position{}, "DELTA_MISSING_DELTA_TABLE", "there is no Delta table at %s", s.Path).
			WithHint("give the folder that holds _delta_log; a table that a query writes exists from its first batch"))
	}
	if t.snapshot, err = t.Load(ctx, *cmp.Or(s.VersionAsOf, new(t.Latest())), deltalog.WithoutFiles); err != nil {
		return nil, err
	}
	if s.ReadChangeFeed {
		return t, t.findEnd(ctx)
	}
	if s.TimestampAsOf.IsZero() {
		return t, nil
	}
	version, err := t.versionAt(ctx, "timestampAsOf", s.TimestampAsOf)
	if err == nil {
		t.snapshot, err = t.Load(ctx, version, deltalog.WithoutFiles)
	}
	return t, err
}

// versionAt returns the version that the table had at the time that an option gives.
func (t *table) versionAt(ctx context.Context, option string, at time.Time) (int64, error) {
	version, err := t.VersionAt(ctx, at, t.snapshot.Metadata)
	if err == nil && version < 0 {
		err = options.Blame(option, invalid("the Delta table %s has no version as old as %s", t.Path, formatTime(at)).
			WithHint("its oldest is version %d", t.Earliest()))
	}
	return version, err
}

// startingVersion returns the number in StartingVersion, which may be at most last.
func (t *table) startingVersion(last int64) (int64, error) {
	version, err := strconv.ParseInt(t.StartingVersion, 10, 64)
	if version < t.Earliest() || version > last {
		err = options.Blame("startingVersion", invalid("the Delta table %s has no version %d to start from", t.Path, version).
			WithHint("its versions are %d to %d", t.Earliest(), t.Latest()))
	}
	return version, err
}

// firstSince returns the first version from StartingTimestamp on.
func (t *table) firstSince(ctx context.Context) (int64, error) {
	version, err := t.FirstFrom(ctx, t.StartingTimestamp, t.snapshot.Metadata)
	if err == nil && version > t.Latest() {
		err = invalid("the Delta table %s has no version from %s or later", t.Path, formatTime(t.StartingTimestamp)).
			WithHint("give an earlier time, or startingVersion 'latest'")
	}
	if err == nil && version > 0 && version == t.Earliest() {
		err = t.Unreadable("", "its log goes back only to version %d, so rows from between %s and then may be missing",
			version, formatTime(t.StartingTimestamp)).
			WithHint("give startingVersion %d to start there, or neither option to read all that the table holds", version)
	}
	return version, err
}

// ownColumns returns the columns that are read from the table itself, without those that the change data feed adds.
func (t *table) ownColumns() *types.Type {
	own := t.scan
	if t.ReadChangeFeed {
		added := len(own.Table.Fields) - len(deltalog.ChangeColumns.Fields)
		own.Columns = slices.DeleteFunc(slices.Clone(own.Columns), func(column int) bool { return column >= added })
	}
	return own.Output()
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
