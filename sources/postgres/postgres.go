// Package postgres reads a PostgreSQL table or query, as a batch or as the static side of a join.
//
// The rows come from one statement in a read-only transaction, so they are a consistent snapshot.
package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/pg"
	"github.com/arrowstream/arrowstream/sources"
)

// A Source is a table or a query. It needs a URL, and one of Table and Query.
type Source struct {
	// URL is postgresql://host:5432/database, with any of libpq's parameters, or the same for JDBC.
	URL string `option:"url"`
	// User and Password override the URL's. If neither gives them, PGUSER, PGPASSWORD and ~/.pgpass are used.
	User     string `option:"user"`
	Password string `option:"password" zero:"allowed"`
	// Table is a table or view, as in sales or shop."Sales".
	Table string `option:"dbtable"`
	// Query is a SELECT in PostgreSQL's own dialect.
	Query string `option:"query"`
	// Schema chooses columns by name, and types for the server to cast them to, as in "id BIGINT, name STRING".
	// Empty means all the columns.
	Schema string
	// RefreshInterval is the minimum time between two checks for changes, when the table is joined with a
	// stream or read by a materialized view. Zero means that a stream checks before each micro-batch.
	RefreshInterval time.Duration `option:"refreshInterval"`
}

// declared is a source that also takes, and ignores, the options that tune Spark's JDBC reader.
type declared struct {
	Source
	Ignored string `option:"driver,fetchsize,numPartitions,partitionColumn,lowerBound,upperBound" zero:"allowed"`
}

// Connectors lets SQL say USING postgres, and USING jdbc.
func Connectors() []sources.Connector {
	create := func(schema string) sources.Source { return &declared{Source: Source{Schema: schema}} }
	return []sources.Connector{{Name: "postgres", New: create}, {Name: "jdbc", New: create}}
}

// A relation is a source whose options have been checked.
type relation struct {
	server pg.Server
	name   string
	// from is what follows FROM.
	from string
}

func (s Source) locate() (relation, error) {
	server, err := pg.Locate(s.URL, s.User, s.Password)
	if err != nil {
		return relation{}, err
	}
	if (s.Table == "") == (s.Query == "") {
		return relation{}, fault.Invalid(fault.Position{}, "", "a PostgreSQL source needs one of the options dbtable and query").
			WithHint("name a table with dbtable, or give a SELECT as query")
	}
	if s.Query != "" {
		// The name has only a hash of the query, which may hold secrets. The newline closes any comment that ends the query.
		digest := sha256.Sum256([]byte(s.Query))
		from := "(" + strings.TrimRight(s.Query, "; \t\r\n") + "\n) AS query"
		return relation{server, server.Name(fmt.Sprintf("query %x", digest[:4])), from}, nil
	}
	table, refusal := pg.ParseTable(s.Table)
	if refusal != nil {
		return relation{}, options.Blame("dbtable", refusal)
	}
	return relation{server, server.Name(table.String()), table.SQL()}, nil
}

// Describe asks the server for the columns.
func (s Source) Describe(ctx context.Context) (sources.Description, error) {
	r, err := s.locate()
	if err != nil {
		return sources.Description{}, err
	}
	conn, found, err := r.begin(ctx)
	if err != nil {
		return sources.Description{}, err
	}
	conn.Close()
	row := found.row()
	if s.Schema != "" {
		if row, err = types.ParseSchema(s.Schema); err != nil {
			return sources.Description{}, err
		}
	}
	_, _, err = r.selectStatement(found, row.Fields, nil)
	return sources.Description{Name: r.name, Schema: row.Schema(), Changes: true}, err
}

// begin connects, starts a transaction and finds the columns.
func (r relation) begin(ctx context.Context) (conn *pg.Conn, found columns, err error) {
	err = objstore.Policy{Attempts: 5}.Do(ctx, func() (err error) {
		if conn, err = r.server.Connect(ctx); err != nil {
			return r.failed(err)
		}
		if found, err = r.describe(ctx, conn); err != nil {
			conn.Close()
		}
		return r.failed(err)
	})
	return conn, found, err
}

func (r relation) describe(ctx context.Context, conn *pg.Conn) (columns, error) {
	if err := conn.Run(ctx, "BEGIN READ ONLY"); err != nil {
		return nil, err
	}
	statement, err := conn.Prepare(ctx, "", "SELECT * FROM "+r.from, nil)
	if err != nil {
		return nil, err
	}
	return statement.Fields, nil
}

func (r relation) failed(err error) error { return pg.Failed("read "+r.name, err) }

// Open returns a reader. The table cannot be read as a stream.
func (s Source) Open(_ context.Context, request sources.Request) (sources.Reader, error) {
	r, err := s.locate()
	if err != nil {
		return nil, err
	}
	if request.Streaming {
		return nil, fault.Invalid(fault.Position{}, "UNSUPPORTED_FEATURE", "%s cannot be read as a stream", r.name).
			WithHint("read it without STREAM: by itself, or joined to a stream")
	}
	row, err := types.FromSchema(request.Schema)
	if err != nil {
		return nil, err
	}
	wanted := make([]types.Field, len(request.Columns))
	for i, c := range request.Columns {
		wanted[i] = row.Fields[c]
	}
	return &reader{
		relation:        r,
		request:         request,
		row:             types.Struct(wanted...),
		isQuery:         s.Query != "",
		refreshInterval: s.RefreshInterval,
	}, nil
}
