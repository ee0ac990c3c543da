// Package tabledef is the contract between the engine and a table that keeps its own definition, as a Delta table does in its log.
// It serves CREATE TABLE, ALTER TABLE, TRUNCATE TABLE and DESCRIBE.
//
// The package changes with the engine, as an internal one does.
package tabledef

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Table can be created, described and altered.
type Table interface {
	// Creating returns a sink whose one batch creates the table, or replaces it. A definition without columns takes the query's.
	Creating(definition metastore.Definition, replace bool) sinks.Sink
	Definition(context.Context) (metastore.Definition, error)
	// Alter makes all the alterations, or none.
	Alter(context.Context, []metastore.Alteration, sinks.Compiler) error
	Truncate(context.Context) error
}

// TableOf returns the table of a sink, if that keeps its own definition.
// The Delta sink sets it, rather than have the methods itself, so that they stay out of its API.
var TableOf = func(sinks.Sink) (Table, bool) { return nil, false }
