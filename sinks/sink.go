// Package sinks defines where rows go; its subpackages are the connectors.
//
// A micro-batch is written by two-phase commit. First it is staged where no reader sees it, and the sink's receipt
// goes into the checkpoint's commit record. Then it is published, and after a crash it is published again. A sink
// that does all its work in the first phase delivers at least once; one that uses both delivers exactly once.
//
// An error with a method Temporary() bool that returns true is a transient error. If Publish returned
// it, the engine retries the call; otherwise the engine restarts the query from its checkpoint.
package sinks

import (
	"context"
	"encoding/json"
	"log/slog"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// A Mode says which rows of its result a streaming query gives in each micro-batch.
type Mode string

// The output modes, as in Spark.
const (
	// Append gives each row once, when it is final.
	Append Mode = "append"
	// Update gives the rows that the batch touched.
	Update Mode = "update"
	// Complete gives the whole result.
	Complete Mode = "complete"
)

// A Sink describes a destination. It is plain configuration.
type Sink interface {
	// Describe checks the configuration, and that the sink can hold rows of the
	// schema. It writes nothing.
	Describe(ctx context.Context, schema *arrow.Schema) (Description, error)
	// Open starts one run of a query.
	Open(ctx context.Context, request Request) (Writer, error)
}

// An Unstager is a Staged Sink that can also deliver rows as they come, which the continuous trigger needs.
type Unstager interface {
	// Unstaged returns a sink that delivers rows immediately, or the same sink if the
	// user has asked for exactly-once delivery.
	Unstaged() Sink
}

// A Materializer is a Sink whose table can hold a materialized view.
type Materializer interface {
	// ForView returns the sink that refreshes the view of that name. Unless takeOver is set,
	// its Describe refuses a table with rows that the view has not written.
	ForView(name string, takeOver bool) Sink
}

// A Configurable is a Sink whose table can have properties.
type Configurable interface {
	// WithProperties returns a sink that also gives these properties to a table that it creates.
	WithProperties(properties map[string]string) (Sink, error)
}

// A Description is what the planner needs to know of a sink.
type Description struct {
	// Name says where the rows go, such as "parquet[out]". It must hold no secret.
	Name string
	// Modes are the output modes that the sink serves. Nil means all.
	Modes []Mode
	// Durable means that output outlives the process, so a stream needs a checkpoint that does too.
	Durable bool
	// Parallel means that each worker writes to its own lane (an independent sequence of writes), and that
	// rows have no particular order. Otherwise there is one lane, which keeps the order of the rows.
	Parallel bool
	// Staged means that readers see nothing of a batch until it is published. The
	// next batch is then begun and written while this one is staged and published.
	Staged bool
	// Schema, if set, has the query's columns under the names and types that the
	// destination has for them. The rows are converted to it, as by an INSERT.
	Schema *arrow.Schema
	// Generated names the destination's columns that the sink computes itself if the rows lack them.
	Generated []string
	// Folder is the address of the folder that the sink writes, if it writes files, and Patterns are globs for their names.
	Folder   string
	Patterns []string
}

// A Guard checks whether a stream may write to a durable sink, given the rows that the sink already holds.
type Guard interface {
	// Admit is called when the sink opens. held has an entry for each QueryID whose rows the sink holds: the
	// provenance that Admit returned to that query, or nil if there is none. Admit refuses a query that would write
	// those rows again. Otherwise it returns this query's provenance, which the sink must store before it publishes.
	Admit(ctx context.Context, held map[string]json.RawMessage) (provenance json.RawMessage, err error)
	// AcceptLoss is called by a sink that cannot find batches which the query has published to it. It returns
	// the error that should stop the query, or nil if the user has chosen to continue without them.
	AcceptLoss() error
}

// A Request is what a query asks of a sink.
type Request struct {
	Schema *arrow.Schema
	Mode   Mode
	// Streaming is false for a batch query, which writes one batch with id 0.
	Streaming bool
	// QueryID is the same for all runs on one checkpoint, and RunID is this run's alone.
	// A query with several outputs has another QueryID for each.
	QueryID, RunID string
	// Epoch is greater than that of any earlier run of the query. Such a run may
	// still be alive, so a sink must never remove what a greater epoch staged.
	Epoch int64
	// NextBatch is the first batch that the checkpoint has not committed. A sink that
	// has published it or a later one in the same Incarnation must refuse to open,
	// and so must one that has seen a greater Incarnation: the checkpoint is stale.
	NextBatch int64
	// Incarnation grows when the user rolls the checkpoint back or restores it,
	// and so accepts that batches are written again, under the ids they had.
	Incarnation int64
	// Checkpoint is the address of the query's checkpoint, if it has one. All the
	// query's sinks share its sub-folder named sink.
	Checkpoint string
	// Lanes is the number of goroutines that may write at once.
	Lanes int
	// TimeZone is the session's, for showing timestamps.
	TimeZone *time.Location
	// Guard is nil unless Streaming is set.
	Guard Guard
	// Compiler evaluates SQL under the session's settings.
	Compiler Compiler
	// Logger takes warnings for the user.
	Logger *slog.Logger
}

// A Writer is one run's use of a sink. Unless the sink is Staged, only Write is called concurrently.
type Writer interface {
	// Begin starts a micro-batch, and ctx lasts until that has ended. The first call of a run comes
	// after any Publish that recovery needs, so whatever earlier runs left staged may then be removed.
	Begin(ctx context.Context, batchID int64) (Batch, error)
	// Publish shows a staged batch to readers, durably. Batches come in order. It must do no harm when repeated.
	Publish(ctx context.Context, batchID int64, receipt json.RawMessage) error
	// Close ends the run. It keeps a batch that was staged and not published.
	Close() error
}

// A Batch receives the rows of one micro-batch. It ends with one call of Stage or Abort.
type Batch interface {
	// Write borrows rows until it returns. One goroutine at a time writes to a lane.
	Write(ctx context.Context, lane int, rows arrow.RecordBatch) error
	// Stage makes the batch durable. The receipt is all that Publish will be
	// given, perhaps in another process; nil means nothing to publish.
	Stage(ctx context.Context) (receipt json.RawMessage, err error)
	// Abort drops the batch.
	Abort()
}

// A Connector lets SQL name a sink, as in CREATE TABLE ... USING name.
type Connector struct {
	Name string
	// New returns a pointer to a struct. The statement's options are then stored
	// in the fields whose `option` tags name them, as for a sources.Connector.
	New func() Sink
}
