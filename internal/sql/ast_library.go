package sql

import (
	"github.com/arrowstream/arrowstream/arrowexec/userstate"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// This file has the queries that only the Go library makes.

// A Derived query is built once its input's columns are known.
type Derived struct {
	At
	Input Query
	// Build is given a query that stands for Input, to use once.
	Build func(input Query, columns []types.Field) (Query, error)
}

// Resolved is the input that a Derived query is given. Relation is the planner's.
type Resolved struct {
	At
	Relation any
}

// Stored converts its input's columns, by position, as an INSERT into a table with the given ones does.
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
	// Initial may be nil. It has the keys' columns, and the first state of each key.
	Initial   Query
	Processor userstate.Processor
}

func (*Derived) isQuery()  {}
func (*Resolved) isQuery() {}
func (*Stored) isQuery()   {}
func (*Process) isQuery()  {}
