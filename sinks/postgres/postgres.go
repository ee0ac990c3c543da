// Package postgres appends or upserts rows into a PostgreSQL table, exactly once.
//
// A micro-batch is checked against the table's types and staged in the checkpoint. Once it has committed there, it
// is sent by COPY, in one transaction with a record of the batch. That record, in the table arrowstream_batches,
// tells a restart whether to send the batch again, and fences a run that a later one has replaced.
package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/pg"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/spool"
)

// A Sink is a table, which is created if it is missing. In complete mode, each micro-batch replaces all its rows.
type Sink struct {
	// URL is postgresql://host:5432/database, with any of libpq's parameters, or the same for JDBC.
	URL string `option:"url"`
	// User and Password override the URL's. If neither gives them, PGUSER, PGPASSWORD and ~/.pgpass are used.
	User     string `option:"user"`
	Password string `option:"password" zero:"allowed"`
	// Table is written as in sales or shop."Sales". Its columns are matched by name.
	Table string `option:"dbtable"`
	// PrimaryKey names the columns of a unique index. A row then replaces any that has its key. Nil means that rows are appended.
	PrimaryKey []string `option:"primaryKey"`
	// Shared lets a new stream append to a table that holds rows which another stream has read from the same sources.
	Shared bool `option:"shared"`
}

// declared is a sink that also takes, and ignores, the options that tune Spark's JDBC writer.
type declared struct {
	Sink
	Ignored string `option:"driver,batchsize,numPartitions,isolationLevel" zero:"allowed"`
}

// Connectors lets SQL say USING postgres, and USING jdbc.
func Connectors() []sinks.Connector {
	create := func() sinks.Sink { return &declared{} }
	return []sinks.Connector{{Name: "postgres", New: create}, {Name: "jdbc", New: create}}
}

// A destination is a sink whose options have been checked against the rows.
type destination struct {
	server pg.Server
	table  pg.Table
	name   string
	fields []types.Field
	// key holds the indexes of the key's fields.
	key []int
}

// locate validates the options against the query's columns, without connecting.
func (s Sink) locate(schema *arrow.Schema) (d destination, err error) {
	if d.server, err = pg.Locate(s.URL, s.User, s.Password); err != nil {
		return d, err
	}
	table, refusal := pg.ParseTable(s.Table)
	if refusal != nil {
		return d, options.Blame("dbtable", refusal)
	}
	row, err := types.FromSchema(schema)
	if err != nil {
		return d, err
	}
	d.table, d.name, d.fields = table, d.server.Name(table.String()), row.Fields
	var names []string
	for _, field := range d.fields {
		if field.Name == "" || len(field.Name) > pg.MaxNameBytes || strings.Contains(field.Name, "\x00") || pg.Find(names, field.Name) >= 0 {
			return d, fault.Invalid(fault.Position{}, "", "%s cannot have a column named %.80q", d.name, field.Name).
				WithHint("give each column a name of its own with AS, of at most %d bytes", pg.MaxNameBytes)
		}
		names = append(names, field.Name)
	}
	for _, name := range s.PrimaryKey {
		at := pg.Find(names, name)
		if at < 0 {
			return d, options.Blame("primaryKey", fault.Invalid(fault.Position{},
				"UNRESOLVED_COLUMN.WITH_SUGGESTION", "the query has no column %q to be a key", name).
				WithHint("%s", fault.Suggest(name, names)))
		}
		if !slices.Contains(d.key, at) {
			d.key = append(d.key, at)
		}
	}
	return d, nil
}

// Describe checks the options, without the server.
func (s Sink) Describe(_ context.Context, schema *arrow.Schema) (sinks.Description, error) {
	d, err := s.locate(schema)
	// An upsert needs a single ordered lane, to know which row of a key is the last.
	return sinks.Description{Name: d.name, Durable: true, Staged: true, Parallel: d.key == nil}, err
}

// Open checks the table against the rows, and fences the query's earlier runs.
func (s Sink) Open(ctx context.Context, request sinks.Request) (sinks.Writer, error) {
	d, err := s.locate(request.Schema)
	if err != nil {
		return nil, err
	}
	if request.Streaming && request.Mode == sinks.Update && d.key == nil {
		return nil, fault.Invalid(fault.Position{}, "STREAMING_OUTPUT_MODE.UNSUPPORTED_DATASOURCE", "%s needs a key to take update mode", d.name).
			WithHint("name the columns that the query groups by in the option primaryKey")
	}
	t := &target{destination: d, request: request, shared: s.Shared}
	if err := (objstore.Policy{Attempts: 5}).Do(ctx, func() error { return t.failed(t.open(ctx)) }); err != nil {
		return nil, err
	}
	w, err := spool.Open(ctx, d.name, t, t.mark, request)
	if err == nil && t.layout.Replace {
		w = replacing{w, request.Schema}
	}
	return w, err
}

// replacing stages even a batch without rows, since that empties the table.
type replacing struct {
	sinks.Writer
	schema *arrow.Schema
}

func (w replacing) Begin(ctx context.Context, batchID int64) (sinks.Batch, error) {
	batch, err := w.Writer.Begin(ctx, batchID)
	if err != nil {
		return nil, err
	}
	if err := batch.Write(ctx, 0, column.Record(column.Heap(), w.schema, column.NewBuffer(w.schema).Finish())); err != nil {
		batch.Abort()
		return nil, err
	}
	return batch, nil
}
