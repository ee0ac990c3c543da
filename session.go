// Package arrowstream is Apache Spark Structured Streaming for one machine, on Apache Arrow.
//
// A Session makes DataFrames, from a source or from SQL. A DataFrame describes a
// query, and a Writer starts it:
//
//	session := arrowstream.NewSession(arrowstream.Options{})
//	query, err := session.ReadStream(files.Source{Format: files.JSON, Path: "clicks", Schema: "user STRING, ts TIMESTAMP"}).
//		WithWatermark("ts", 10*time.Minute).
//		GroupBy(fn.Window(fn.Col("ts"), 5*time.Minute), fn.Col("user")).
//		Count().
//		WriteStream(parquet.Sink{Path: "out"}).
//		Checkpoint("checkpoint").
//		Start(ctx)
//
// A query gives the rows that Spark 4.1 would, in the same micro-batches,
// whatever the number of workers and across restarts. The package never exits
// or keeps global state, and its warnings go to log/slog.
package arrowstream

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/state"
	"github.com/arrowstream/arrowstream/stores"
)

// An Error is a fault in a query, its data or its surroundings, reached with
// errors.As. Its fields are Position (File, Line and Column), Condition (Spark's
// name for it), Message, Hint (the remedy) and Invalid (the query itself is wrong).
// A connector may return one too: its methods WithHint and Passing give a copy with
// a remedy, or one that is or is not a passing fault.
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
	// BatchRows is the most rows in an Arrow batch. Zero means 8192. It never changes a result.
	BatchRows int
	// Sources and Sinks are the connectors that SQL can name after USING, so that
	// a program links only those it lists. DataFrames can use any connector.
	Sources []sources.Connector
	Sinks   []sinks.Connector
	// Stores serve remote addresses, such as s3://. Without any, every path is of this machine.
	Stores []stores.Driver
	// HTTPClient, such as http.DefaultClient, reaches the schema registries that functions such as from_avro name.
	// Nil means that none can be used, and then the program need link neither HTTP nor TLS.
	HTTPClient interface {
		Do(*http.Request) (*http.Response, error)
	}
	// Env looks up ${env:NAME} in SQL, as os.LookupEnv does. Nil means that no name is set.
	// Plans, errors, logs, progress reports and checkpoints have ${env:NAME} in the place of each value that it gives.
	Env func(name string) (string, bool)
	// Logger is warned of malformed and late rows, which progress reports also count. Nil means slog.Default().
	Logger *slog.Logger
	// Clock gives the time of each micro-batch, for current_timestamp, timeouts, timers and TTLs. Nil means time.Now.
	Clock func() time.Time
	// Allocator backs the Arrow batches in flight. Nil means a pool for each query.
	Allocator memory.Allocator
}

// A Session holds settings, tables and views. It is safe for concurrent use. A
// DataFrame keeps what they were when it was made.
type Session struct {
	options Options
	err     error
	shared  shared.Values
	streams *QueryManager
	secrets *secret.Set

	mu        sync.Mutex
	settings  stream.Settings
	variables map[string]string
	catalog   catalog
	// forceVacuum is the opposite of the setting retentionCheck.
	forceVacuum bool
	// warehouse is the folder of the datasets that name no location.
	warehouse string
}

// NewSession returns a session. A fault in the options is reported by whatever it is first asked to run.
func NewSession(options Options) *Session {
	if options.Clock == nil {
		options.Clock = time.Now
	}
	secrets := new(secret.Set)
	options.Env, options.Logger = secrets.Watch(options.Env), secrets.Logger(cmp.Or(options.Logger, slog.Default()))
	s := &Session{options: options, variables: map[string]string{}, warehouse: "spark-warehouse", settings: stream.Settings{
		Settings: functions.Settings{ANSI: true, TimeZone: time.UTC, HTTPClient: options.HTTPClient},
		Workers:  cmp.Or(options.Workers, min(runtime.GOMAXPROCS(0), state.KeyGroups)),
		Memory:   options.MemoryLimit, SpillDir: options.SpillDir, BatchRows: options.BatchRows, MostRestarts: stream.DefaultRestarts, Retain: 100,
	}}
	s.secrets, s.settings.Secrets = secrets, secrets
	s.streams = newQueryManager(options.Logger)
	s.catalog.connectors = connectors{options.Sources, options.Sinks}
	inRange := func(name string, value, most int64) error {
		if value < 0 || value > most {
			return fault.Invalid(fault.Position{}, "", "%s cannot be %d", name, value).WithHint("give a number from 1 to %d", most)
		}
		return nil
	}
	s.err = errors.Join(
		inRange("the number of workers", int64(options.Workers), state.KeyGroups),
		inRange("the memory limit", options.MemoryLimit, 1<<62),
		inRange("the rows in a batch", int64(options.BatchRows), stream.MaxBatchRows),
	)
	return s
}

// Set gives a setting a value, as SET does. It refuses an unknown key that starts with "arrowstream.", and a setting
// of Spark's that would change answers and is not implemented. One that only tunes Spark is ignored, with a warning.
// Any other key becomes a variable, which SQL reads as ${key}.
func (s *Session) Set(key, value string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.set(key, value, fault.Position{})
}

func (s *Session) set(key, value string, at fault.Position) error {
	remark, err := s.settings.Set(key, value)
	if strings.EqualFold(key, retentionCheck) {
		var checked bool
		checked, err = options.ParseBool(value)
		s.forceVacuum, remark = err == nil && !checked, ""
	}
	if strings.EqualFold(key, warehouseSetting) {
		s.warehouse, remark = cmp.Or(value, "."), ""
	}
	if err != nil {
		return fault.At(at, err)
	}
	if remark != "" {
		s.options.Logger.Warn(fault.At(at, fmt.Errorf("the setting %s is ignored: %s", key, remark)).Error())
	}
	s.variables[key] = value
	return nil
}

// Register lets the session's later queries call Go functions, in SQL or through fn.Call.
// Each hides any earlier or built-in function of its name.
func (s *Session) Register(functions ...fn.Function) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range functions {
		user, err := dsl.User(dsl.Function(f))
		if err != nil {
			return err
		}
		s.settings.User = append(slices.Clip(s.settings.User), user)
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

// Range returns the numbers from start up to end, which it leaves out, in a column named id.
func (s *Session) Range(start, end int64) DataFrame {
	bounds, _ := dsl.Exprs(fn.Lit(start), fn.Lit(end)) // a number is always a constant
	return s.from(&sql.TableFunction{At: dsl.Caller(), Call: &sql.Call{At: dsl.Caller(), Name: "range", Args: bounds}})
}

func (s *Session) from(query sql.Query) DataFrame {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.frame(query)
}

// Read returns a source's rows as they are when a query starts.
func (s *Session) Read(source sources.Source) DataFrame { return s.read(source, false) }

// ReadStream returns a source's rows as they arrive.
func (s *Session) ReadStream(source sources.Source) DataFrame { return s.read(source, true) }

func (s *Session) read(source sources.Source, streaming bool) DataFrame {
	at := dsl.Caller()
	df := s.from(&sql.Source{At: at, Source: source, Streaming: streaming})
	if source == nil {
		df.err = fault.Invalid(at.Pos(), "", "the source is nil")
	}
	return df
}

// frame closes a query over the session as it is now.
func (s *Session) frame(query sql.Query) DataFrame {
	return DataFrame{session: s, settings: s.settings, catalog: s.catalog, query: s.catalog.close(query), err: s.err}
}

// define adds a table or view, or with nil removes one. DataFrames keep the catalog that they had.
func (s *Session) define(name string, r *relation) {
	relations := maps.Clone(s.catalog.relations)
	if relations == nil {
		relations = map[string]*relation{}
	}
	relations[catalogKey(name)] = r
	if r == nil {
		delete(relations, catalogKey(name))
	}
	s.catalog.relations = relations
}

// hide takes the session's secrets out of the results of a call, when it is deferred. All but err may be nil, and so may s.
func (s *Session) hide(err *error, text *string, lines *[]string) {
	if s == nil {
		return
	}
	*err = s.secrets.HideError(*err)
	if text != nil {
		*text = s.secrets.Hide(*text)
	}
	if lines != nil {
		for i, line := range *lines {
			(*lines)[i] = s.secrets.Hide(line)
		}
	}
}
