package arrowstream

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/session"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/state"
	"github.com/arrowstream/arrowstream/stores"
)

// An Error is a problem with a query, its data or its environment. Use errors.As to get one.
// Its fields are Position (File, Line and Column), Condition (Spark's name for the error),
// Message, Hint (the remedy) and Invalid (true if the query itself is wrong).
// A connector may return one too. Its method WithHint returns a copy with a remedy,
// and Transient a copy that is or is not marked as transient, which makes the query retry.
type Error = fault.Error

// A Position is a File, Line and Column. Any part that is not known is zero.
type Position = fault.Position

// Options configure a session. The zero value works.
type Options struct {
	// Workers is how many goroutines share a query's work. Zero means GOMAXPROCS.
	Workers int
	// MemoryLimit is the bytes of state that a query holds in memory. Zero means
	// half the memory that the machine, or its container, allows.
	MemoryLimit int64
	// SpillDir is where state past that limit goes, in a folder that is removed
	// when the query ends. Empty means the system's temporary folder.
	SpillDir string
	// BatchRows is the maximum number of rows in an Arrow batch. Zero means 8192. It never changes a result.
	BatchRows int
	// Sources and Sinks are the connectors that SQL can name after USING, so that
	// a program links only those it lists. DataFrames can use any connector.
	Sources []sources.Connector
	Sinks   []sinks.Connector
	// Stores serve remote addresses, such as s3://. Without any, all paths are local.
	Stores []stores.Driver
	// HTTPClient, such as http.DefaultClient, reaches the schema registries that functions such as from_avro name.
	// Nil means that none can be used, so that the program does not have to link HTTP or TLS.
	HTTPClient interface {
		Do(*http.Request) (*http.Response, error)
	}
	// Env looks up ${env:NAME} in SQL, as os.LookupEnv does. Nil means that no name is set.
	// Plans, errors, logs, progress reports and checkpoints show ${env:NAME} instead of the value.
	Env func(name string) (string, bool)
	// Logger takes warnings, such as of malformed and late rows, which progress reports also count.
	// Nil means slog.Default().
	Logger *slog.Logger
	// Clock gives the time of each micro-batch, for current_timestamp, timeouts, timers and TTLs. Nil means time.Now.
	Clock func() time.Time
	// Allocator backs the Arrow batches in flight. Nil means a pool for each query.
	Allocator memory.Allocator
}

// A Session holds settings, tables and views. It is safe for concurrent use.
// A DataFrame keeps those that its session had when it was made, and sees no later change.
type Session struct {
	inner   *session.Session
	streams *QueryManager
}

// NewSession returns a session. A mistake in the options is reported by the first query that it is asked to run.
func NewSession(options Options) *Session {
	settings := session.DefaultSettings()
	settings.Workers = cmp.Or(options.Workers, settings.Workers)
	settings.Memory = options.MemoryLimit
	settings.SpillDir = options.SpillDir
	settings.BatchRows = options.BatchRows
	settings.HTTPClient = options.HTTPClient
	inner := session.New(session.Config{
		Connectors: session.Connectors{Sources: options.Sources, Sinks: options.Sinks},
		Stores:     options.Stores,
		Env:        options.Env,
		Logger:     options.Logger,
		Clock:      options.Clock,
		Allocator:  options.Allocator,
		Err:        options.check(),
	}, settings)
	return &Session{inner: inner, streams: newQueryManager(inner.Logger())}
}

func (o Options) check() error {
	inRange := func(name string, value, limit int64) error {
		if value < 0 || value > limit {
			return fault.Invalid(fault.Position{}, "", "%s cannot be %d", name, value).WithHint("give a number from 1 to %d", limit)
		}
		return nil
	}
	return errors.Join(
		inRange("the number of workers", int64(o.Workers), state.KeyGroups),
		inRange("the memory limit", o.MemoryLimit, 1<<62),
		inRange("the rows in a batch", int64(o.BatchRows), stream.MaxBatchRows),
	)
}

// Set gives a setting a value, as SET does. It refuses an unknown key that starts with "arrowstream.", and a setting
// of Spark's that would change answers and is not implemented. One that only tunes Spark is ignored, with a warning.
// Any other key becomes a variable, which SQL reads as ${key}.
func (s *Session) Set(key, value string) error { return s.inner.Set(key, value) }

// Register lets the session's later queries call Go functions, in SQL or through fn.Call.
// Each hides any earlier or built-in function of its name.
func (s *Session) Register(functions ...fn.Function) error {
	for _, f := range functions {
		user, err := dsl.User(dsl.Function(f))
		if err != nil {
			return err
		}
		s.inner.Register(user)
	}
	return nil
}

// Table returns a table or view that the session's SQL has declared.
func (s *Session) Table(name string) DataFrame {
	return s.from(&sql.Table{At: dsl.Caller(), Name: []string{name}})
}

// StreamTable is Table, read as a stream.
func (s *Session) StreamTable(name string) DataFrame {
	return s.from(&sql.Table{At: dsl.Caller(), Name: []string{name}, Streaming: true})
}

// Range returns the numbers from start up to but not including end, in a column named id.
func (s *Session) Range(start, end int64) DataFrame {
	bounds, _ := dsl.Exprs(fn.Lit(start), fn.Lit(end)) // A number is always a valid literal.
	return s.from(&sql.TableFunction{At: dsl.Caller(), Call: &sql.Call{At: dsl.Caller(), Name: "range", Args: bounds}})
}

func (s *Session) from(query sql.Query) DataFrame {
	return DataFrame{session: s, frame: s.inner.Frame(query)}
}

// Read returns a source's rows as they are when a query starts.
func (s *Session) Read(source sources.Source) DataFrame { return s.read(source, false) }

// ReadStream returns a source's rows as they arrive.
func (s *Session) ReadStream(source sources.Source) DataFrame { return s.read(source, true) }

func (s *Session) read(source sources.Source, streaming bool) DataFrame {
	at := dsl.Caller()
	df := s.from(&sql.Source{At: at, Source: source, Streaming: streaming})
	if source == nil {
		df.frame.Err = fault.Invalid(at.Pos(), "", "the source is nil")
	}
	return df
}

// SQL returns the result of a query, such as "SELECT * FROM STREAM(clicks)".
// Statements before it, separated by semicolons, may declare tables and views
// and change settings. For INSERT, use Script.
func (s *Session) SQL(text string) DataFrame {
	return s.onlyQuery(s.inner.Script("", text, nil))
}

// SQLWithArgs returns the result of one query with parameter markers. Each ? stands for the argument at its
// position, and :name for the argument with that alias, such as fn.Lit(5).As("name"). A value is never read as SQL.
func (s *Session) SQLWithArgs(text string, args ...fn.Column) DataFrame {
	values, err := dsl.Exprs(args...)
	if err != nil {
		return s.onlyQuery(nil, err)
	}
	return s.onlyQuery(s.inner.Execute(dsl.Caller(), text, values, nil))
}

func (s *Session) onlyQuery(queries []session.QuerySpec, err error) DataFrame {
	queries = slices.DeleteFunc(queries, session.QuerySpec.SetsVariables)
	if err == nil && (len(queries) != 1 || queries[0].Target.Sink != nil) {
		err = fault.Invalid(dsl.Caller().Pos(), "", "SQL takes exactly one query, and no INSERT").WithHint("use Script for anything else")
	}
	if err != nil {
		return DataFrame{frame: session.Frame{Err: err}}
	}
	return DataFrame{session: s, frame: queries[0].Frame}
}

// Script executes a script's declarations and settings, and returns a writer
// for each of its other statements, in order and not yet started. An INSERT
// writes to its table, and a query to results. Errors refer to the script by name.
// For streaming tables and materialized views, or to run a whole script, use Pipeline.
func (s *Session) Script(name, text string, results sinks.Sink) (_ []Writer, err error) {
	queries, err := s.inner.Script(name, text, results)
	var writers []Writer
	for _, query := range queries {
		writers = append(writers, Writer{session: s, spec: query})
	}
	return writers, err
}
