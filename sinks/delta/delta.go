// Package delta writes a query's rows to a Delta Lake table, exactly once. Each micro-batch appears as one version.
//
// Any number of writers, of this and other engines, can share a table, provided
// that all of them commit by creating the next log file only if it is absent.
package delta

import (
	"cmp"
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/fanout"
)

// A Sink adds rows to a table, which it creates if need be. In complete mode each batch replaces all the table's rows.
type Sink struct {
	// Path is the table's folder.
	Path string `option:"path"`
	// PartitionBy names the partition columns of a new table. An existing table keeps its own.
	PartitionBy []string `option:"partitionBy"`
	// PrimaryKey names the columns of a key. A row then replaces the table's rows that have its key, and the sink takes
	// update mode. Nil means that rows are appended. Overwrite and complete mode ignore it.
	PrimaryKey []string `option:"primaryKey"`
	// MergeSchema adds the query's new columns and fields to the table. They are otherwise refused.
	MergeSchema bool `option:"mergeSchema"`
	// OverwriteSchema makes Overwrite or complete mode replace the table's schema with the query's,
	// and its partitioning with PartitionBy.
	OverwriteSchema bool `option:"overwriteSchema"`
	// Compression is snappy, zstd, gzip or none. Empty means snappy.
	Compression string `option:"compression"`
	// MaxRecordsPerFile is the maximum number of rows in a file. Zero means no limit.
	MaxRecordsPerFile int64 `option:"maxRecordsPerFile" zero:"allowed"`
	// AutoCompact merges the query's own small files while it runs. Nil means true.
	AutoCompact *bool `option:"autoCompact"`
	// Shared lets a new stream write to a table that holds rows which another stream has read from the same sources.
	Shared bool `option:"shared"`
	// Properties are given to a new table, such as "delta.enableChangeDataFeed": "true". An existing table keeps its own.
	Properties map[string]string `option:"delta.*" keys:"whole"`
	// UserMetadata is stored with each commit, and shown in the table's history.
	UserMetadata string `option:"userMetadata"`

	// The next five fields are for batch queries.

	// Overwrite replaces the table's rows with the query's, as INSERT OVERWRITE does.
	Overwrite bool
	// ReplaceWhere limits Overwrite to the rows of which this condition in SQL is true. It must be true of all the new rows.
	ReplaceWhere string `option:"replaceWhere"`
	// PartitionOverwriteMode is static or dynamic. Without ReplaceWhere, dynamic limits Overwrite to the partitions that get new rows.
	PartitionOverwriteMode string `option:"partitionOverwriteMode"`
	// TxnAppID and TxnVersion make a write safe to repeat. It is skipped if the table has one with this ID and the same or a later version.
	TxnAppID   string `option:"txnAppId"`
	TxnVersion *int64 `option:"txnVersion"`

	// partition limits Overwrite to the values of a PARTITION clause, which are SQL.
	partition map[string]string
	// view is the name of the materialized view that the sink refreshes, if any. With
	// takeOver, the view may replace any table.
	view     string
	takeOver bool
	// creation is set if the sink carries out CREATE TABLE.
	creation *creation
}

// Connector lets SQL say USING delta for a sink.
func Connector() sinks.Connector {
	return sinks.Connector{Name: "delta", New: func() sinks.Sink { return &Sink{} }}
}

func (s Sink) name() string { return objstore.Title("delta", s.Path) }

// Describe checks the options, and that the table can take rows of the schema.
func (s Sink) Describe(ctx context.Context, schema *arrow.Schema) (sinks.Description, error) {
	description := sinks.Description{
		Name:     s.name(),
		Modes:    []sinks.Mode{sinks.Append, sinks.Complete},
		Durable:  true,
		Parallel: true,
		Staged:   true,
	}
	description.Folder, description.Patterns = s.Path, []string{deltalog.LogFolder, filePrefix + "*.parquet"}
	t, err := s.open(ctx, deltalog.WithoutFiles)
	if err != nil {
		return description, err
	}
	if err := t.checkView(ctx); err != nil {
		return description, err
	}
	given, err := types.FromSchema(schema)
	if err != nil {
		return description, err
	}
	f, err := t.fit(t.snapshot, t.nameValues(given), s.PartitionBy)
	if err != nil {
		return description, err
	}
	if _, err := t.keyOf(f, s.PrimaryKey); err != nil {
		return description, err
	}
	if len(s.PrimaryKey) > 0 {
		// An upsert needs a single ordered lane, to know which row of a key is the last.
		description.Modes, description.Parallel = nil, false
	}
	description.Schema = f.rows.Schema()
	for _, part := range f.schema.Parts {
		if part.Generation() != "" {
			description.Generated = append(description.Generated, part.Name)
		}
	}
	_, err = t.newFiles(ctx, f.schema, f.written, f.partitionBy, 1)
	return description, err
}

// Open starts one run of a query.
func (s Sink) Open(ctx context.Context, request sinks.Request) (sinks.Writer, error) {
	if err := s.checkOverwrite(request); err != nil {
		return nil, err
	}
	if request.Streaming {
		s.TxnAppID, s.TxnVersion = "", nil // A stream identifies its commits by its own ID.
	}
	t, err := s.open(ctx, deltalog.WithFiles)
	if err != nil {
		return nil, err
	}
	t.ownPrefix = prefixOf(request.QueryID)
	t.warnOfProperties(request.Logger)
	if t.isRepeated(t.snapshot) {
		t.logRepeated(request.Logger)
		return skipper{}, nil
	}
	w, err := newWriter(ctx, t, request)
	if err != nil || !s.Overwrite {
		return w, err
	}
	o, err := newOverwriter(w)
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return o, nil
}

func (s Sink) open(ctx context.Context, detail deltalog.Detail) (*table, error) {
	files, err := fanout.Check(ctx, "delta", s.Path, arrow.NewSchema(nil, nil), nil, 0)
	if err != nil {
		return nil, err
	}
	if err := s.checkTxnOptions(); err != nil {
		return nil, err
	}
	if s.Properties, err = deltalog.CanonicalProperties(s.Properties); err != nil {
		return nil, err
	}
	t := &table{Sink: s, log: deltalog.Log{Store: files.Store}, id: newID(), inDoubt: map[string]int64{}}
	if t.snapshot, err = t.log.Latest(ctx, detail); err != nil || t.snapshot.Version >= 0 {
		return t, err
	}
	return t, t.checkVacant(ctx)
}

// openExisting opens a table for a statement that needs it to exist, such as OPTIMIZE.
func (s Sink) openExisting(ctx context.Context, detail deltalog.Detail) (*table, error) {
	t, err := s.open(ctx, detail)
	if err == nil && t.snapshot.Version < 0 {
		err = invalid("DELTA_MISSING_DELTA_TABLE", "there is no Delta table at %s", s.Path).WithHint("give the folder that holds _delta_log")
	}
	return t, err
}

func (s Sink) compacts() bool { return *cmp.Or(s.AutoCompact, new(true)) }
