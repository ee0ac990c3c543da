package sql

import (
	"github.com/arrowstream/arrowstream/arrowexec/userstate"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// This file has the queries that only the Go API builds.

// A Derived query is built once its input's columns are known.
type Derived struct {
	At
	Input Query
	// Build returns the query. It is given a placeholder for Input, which it must use only once.
	Build func(input Query, columns []types.Field) (Query, error)
}

// Resolved is the placeholder that a Derived query is given for its input. Relation is private to package plan.
type Resolved struct {
	At
	Relation any
}

// Stored casts its input's columns, by position, as an INSERT into a table with the given columns would.
type Stored struct {
	At
	Input   Query
	Columns []types.Field
}

// A Process runs the user's code over the groups of its input, with state for each.
type Process struct {
	At
	Input Query
	Keys  []Expr
	// Initial, if set, is a query for the initial state. It has the key columns and the state for each key.
	Initial   Query
	Processor userstate.Processor
}

func (*Derived) isQuery()  {}
func (*Resolved) isQuery() {}
func (*Stored) isQuery()   {}
func (*Process) isQuery()  {}
