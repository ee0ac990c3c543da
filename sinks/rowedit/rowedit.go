// Package rowedit is the contract between the engine and a table that takes MERGE, UPDATE and DELETE.
//
// The engine scans one version of the table, which gives each row an ID. It evaluates the statement, and tells the
// table which rows go and which come. An update is both. The table then commits all of that at once, or none of it.
//
// The package changes with the engine, as an internal one does.
package rowedit

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/sinks"
)

// An Opener starts a change of a table's latest version. ctx must last until the edit has been closed.
type Opener func(ctx context.Context, options Options) (Edit, error)

// ErrRepeated is an Opener's error if the table has the change already, as its transaction identifier shows.
var ErrRepeated = errors.New("the change has been made already")

// OpenerOf returns the Opener of a sink's table, or nil if its rows cannot be changed.
// The Delta sink sets it, rather than have a method, so that this package stays out of the sink's API.
var OpenerOf = func(sinks.Sink) Opener { return nil }

// Options are the session's settings for an edit.
type Options struct {
	// Workers is the number of goroutines that may work at once, and so the number of lanes.
	Workers  int
	TimeZone *time.Location
	// Compiler evaluates the table's constraints.
	Compiler sinks.Compiler
	// Logger takes warnings for the user.
	Logger *slog.Logger
}

// An Edit is one transaction. Remove and Add may be called concurrently, and the other methods by one goroutine.
type Edit interface {
	// Folder returns the address of the table.
	Folder() string
	// Columns returns the table's columns before the edit.
	Columns() []Column
	// Begin says which columns the table has after the edit: the same, perhaps with new ones and new
	// struct fields at the end. It is called once, before the methods below.
	Begin(columns *types.Type) error
	// Scan returns splits that read the rows which may match, as they were before the edit.
	Scan(ctx context.Context, scan Scan) ([]format.Split, error)
	// Remove removes rows by their IDs. Repeating an ID does nothing.
	Remove(ids []int64, reason Reason)
	// Add borrows new rows, which have all the columns that Begin was given. One goroutine at a time writes to a lane.
	Add(lane int, rows arrow.RecordBatch, reason Reason) error
	// Commit makes the change visible. It fails, and changes nothing, if another writer has changed what the edit has read.
	Commit(ctx context.Context, operation Operation) (Counts, error)
	// Close deletes what the edit has written, unless it may have been committed.
	Close()
}

// A Column is a column of the table.
type Column struct {
	types.Field
	// Generation is the SQL expression of a generated column, and otherwise empty.
	Generation string
}

// A Scan says what to read.
type Scan struct {
	// Columns are indexes of the table's columns, in ascending order. Each batch has those, and then the rows' IDs.
	Columns []int
	// Wanted and Keys let the scan skip files. Wanted is as in a sources.Request, and may be nil.
	Wanted    func(rangeOf func(column int) sinks.Range) bool
	Keys      []Key
	BatchRows int
	Allocator memory.Allocator
}

// A Key says that a row is of use only if a column has one of some values.
type Key struct {
	Column int
	// Values is a plain array of the column's type. A NULL in it matches a NULL only if NullSafe is set.
	Values   arrow.Array
	NullSafe bool
}

// A Reason says why a row is removed or added.
type Reason uint8

// The reasons.
const (
	Deleted Reason = iota
	Updated
	Inserted
)

// An Operation describes a statement, for the table's history and for finding conflicts.
type Operation struct {
	// Verb is MERGE, UPDATE or DELETE.
	Verb string
	// ReadsTable means that the statement has also read the table apart from Scan, as a subquery does.
	ReadsTable bool
}

// Counts are the numbers of rows that an edit has changed.
type Counts struct{ Updated, Deleted, Inserted int64 }
