// Package sources defines where rows come from; its subpackages are the connectors.
//
// A stream is cut into micro-batches by offsets. After a crash the engine goes on
// from the last offset that it committed, and may ask for a range again. A
// source that then gives the same rows is read exactly once.
//
// An error with a method Temporary() bool that returns true is a transient error. If a Reader's method
// returned it, the engine retries the call; otherwise the engine restarts the query from its checkpoint.
package sources

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// A Source describes a table. It is plain configuration, which many queries may open.
type Source interface {
	// Describe checks the configuration and says what the table holds.
	Describe(ctx context.Context) (Description, error)
	// Open returns a reader for one query. It must inspect the table again: a query that
	// restarts calls Open long after Describe, and only Request.Schema carries over.
	Open(ctx context.Context, request Request) (Reader, error)
}

// A Description is what the planner needs to know of a source.
type Description struct {
	// Name says where the rows come from, such as "json[clicks]". It appears in
	// progress reports and names the source in a checkpoint, so it must not
	// change with tuning options, and must hold no secret.
	Name   string
	Schema *arrow.Schema
	// Added is the number of columns that the source has appended to the declared ones.
	Added int
	// Hidden are further columns, which * leaves out. A Request numbers them after those of the schema.
	Hidden []arrow.Field
	// Changes means that the table can change, and that a stream joined with it should see the changes. Before
	// each micro-batch, the engine then calls Next for an offset that identifies the table's current version.
	// If that offset is new, the engine reloads the table by calling Splits from the zero offset.
	Changes bool

	// Folder is the address of the folder that a file source reads. Patterns are globs that match the files below
	// Folder or, if there is no Folder, the source's topics; nil means all files, or just Name. A checkpoint uses
	// both to recognize a source that was renamed, and a sink to recognize whose rows it holds.
	Folder   string
	Patterns []string
	// Removes means that a stream removes files from Folder once it has committed
	// them, so no other reader may depend on those files.
	Removes bool
	// Pushed means that rows are sent to the source, so that a new checkpoint never gets those that an earlier one did.
	Pushed bool
	// Continues means that a new stream starts where another program's stream stopped,
	// and so does not repeat that program's output.
	Continues bool
}

// A Request is what a query asks of a source.
type Request struct {
	// Streaming is false when the table is read once, as it is now.
	Streaming bool
	// Bounded asks a stream to end at the data that exists when it is opened.
	Bounded bool
	// Unlimited asks a stream to ignore its limit on the size of a micro-batch.
	Unlimited bool
	// Continuous means that the query processes rows as they arrive, so the stream should not delay rows to fill a batch.
	Continuous bool
	// Watermarked means that the query has a watermark, so micro-batch boundaries decide which rows
	// are late. The stream must then limit the size of a micro-batch only if the user has asked it to.
	Watermarked bool
	// Followed means that the engine polls Next for new versions of the table. See Description.Changes.
	Followed bool
	// Schema is the one that Describe gave when the query was planned, so a source need not find it again.
	Schema *arrow.Schema
	// Columns are the fields of the schema that are wanted, in ascending order. There may be none.
	Columns []int
	// Wanted is for pruning, and may be nil. It reports whether the query's filters can match any row in a part of the
	// table, such as a file, given the range of each column in that part. Only the Reader's goroutine may call it.
	Wanted func(rangeOf func(column int) Range) bool
	// BatchRows is the maximum number of rows that an Arrow batch should hold.
	BatchRows int
	// Allocator gives memory that is not zeroed.
	Allocator memory.Allocator
	// Workers is how many splits may be read at once.
	Workers int
	// TimeZone is the session's, for times written without one.
	TimeZone *time.Location
	// TimeParserPolicy is the session's spark.sql.legacy.timeParserPolicy: CORRECTED, EXCEPTION or LEGACY. Empty means CORRECTED.
	TimeParserPolicy string
	// Notes is the stream's own durable storage. It is nil unless Streaming is set.
	Notes Notes
	// Journal is for a stream whose rows are pushed to it. It is nil unless Streaming is set.
	// A query that reads one source twice gives both readings equal journals.
	Journal Journal
	// Transient means that the query has no checkpoint, so that Notes and Journal end with it.
	Transient bool
	// Retain is how many of the latest micro-batches the checkpoint can go back to.
	// A note must last as long as any of their offsets needs it.
	Retain int
	// Malformed counts and logs a record that does not fit the schema. Warn logs any other possible problem, and Notice logs a
	// choice that the source has made. Each takes an error that gives the position, and any goroutine may call them.
	Malformed, Warn, Notice func(error)
	// Accepted returns nil if the user has accepted this refusal. Otherwise it returns
	// the refusal, with a hint on how to accept it. Sources call it through Refuse.
	Accepted func(refusal error) error
}

// Refuse is for input that may give wrong, lost or repeated rows, where only the user can
// tell whether it is safe. It returns the error that should stop the query, or nil if the
// user has accepted a refusal with exactly this message. Any goroutine may call it.
func (r Request) Refuse(refusal error) error {
	if r.Accepted == nil {
		return refusal
	}
	return r.Accepted(refusal)
}

// A Range holds the statistics of a column in one part of a table. The zero Range means that nothing is known.
type Range struct {
	// Least and Greatest bound the values that are not NULL. Each is nil, or has one row of the column's type.
	Least, Greatest   arrow.Array
	NoNulls, AllNulls bool
}

// Exactly returns the range of a constant column. The value is an array of one row.
func Exactly(value arrow.Array) Range {
	if value.NullN() > 0 {
		return Range{AllNulls: true}
	}
	return Range{Least: value, Greatest: value, NoNulls: true}
}

// ErrNewColumns is wrapped in a Reader's error to say that Describe now gives more
// columns. A query with a checkpoint is then planned again, and resumes.
var ErrNewColumns = errors.New("the table has new columns")

// An Offset is a position in a stream. The zero Offset is the start of the stream.
type Offset struct {
	// Position is shown in progress reports. Offsets with equal positions are the same place.
	Position json.RawMessage `json:"position,omitempty"`
	// Memo is whatever else the source needs to resume or replay from here.
	Memo json.RawMessage `json:"memo,omitempty"`
	// Notes names the notes that resuming or replaying from here needs. They are verified and backed up with the checkpoint.
	Notes []string `json:"notes,omitempty"`
	// Entries is how many of the journal's entries come before this place.
	Entries int64 `json:"entries,omitempty"`
}

// A Reader is one query's use of a source. One goroutine calls it. A table that
// is not streaming is read by one call of Next, from the zero offset, and one of Splits.
type Reader interface {
	// Next returns where the micro-batch that starts at from should end: from
	// itself if there is nothing new. It does not wait for data, and ctx ends with the call.
	// After a restart, from is an offset that an earlier Reader returned.
	Next(ctx context.Context, from Offset) (Offset, error)
	// Splits divides the rows between two successive offsets into parts that can
	// be read at the same time. In order, they hold the rows in source order.
	Splits(ctx context.Context, from, to Offset) ([]Split, error)
	// Commit says that the rows up to an offset will not be requested again. The next batch may already have been read. When
	// several batches are committed together, the engine skips the call for an offset whose successor has the same Memo.
	Commit(ctx context.Context, to Offset) error
	Close() error
}

// A Split reads its rows, with the requested columns, and lends each batch to
// emit. A string or binary column may be a dictionary with int32 indices and no
// NULL among its values. Splits run on many goroutines, each at most once.
type Split func(ctx context.Context, emit func(arrow.RecordBatch) error) error

// A Connector lets SQL name a source, as in CREATE TABLE ... USING name.
type Connector struct {
	Name string
	// New returns a pointer to a struct. The statement's options are then stored
	// in the fields whose `option` tags name them; 0 and an empty string are refused
	// unless the field is a pointer or has the tag `zero:"allowed"`. Schema is the
	// declared columns, as a struct type in SQL, or empty if the statement declares none.
	// A string with the tag `default:"table"` starts as the table's name, and an
	// integer with `unit:"bytes"` may be written as a size, such as 64MiB. A time.Time
	// is written as a timestamp, or with `unit:"millis"` as milliseconds since 1970. If the
	// struct has a method AcceptsOption(name string) bool, the options that it denies are refused.
	New func(schema string) Source
}
