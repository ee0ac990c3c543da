package sql

import "github.com/arrowstream/arrowstream/internal/base/types"

// A Change is a MERGE, an UPDATE or a DELETE. The last two have no source, and one Matched action for the rows that meet Condition.
type Change struct {
	At
	// Verb is MERGE, UPDATE or DELETE.
	Verb  string
	Table *Table
	// Alias qualifies the table's columns, and SourceAlias the source's. They are the tables' own names unless others are given.
	Alias, SourceAlias string
	Source             Query
	// Condition is ON or WHERE. It is nil if there is no WHERE.
	Condition                               Expr
	Matched, NotMatched, NotMatchedBySource []Action
	// Evolves is set by WITH SCHEMA EVOLUTION.
	Evolves bool
	// With makes the queries of the statement's WITH clause visible to a query.
	With func(Query) Query
}

// An ActionKind says what an Action does to a row.
type ActionKind uint8

// The kinds of Action.
const (
	DeleteRow ActionKind = iota
	UpdateRow
	InsertRow
)

// An Action is one WHEN clause of a MERGE. Condition may be nil.
type Action struct {
	At
	Kind      ActionKind
	Condition Expr
	// Star is UPDATE SET * or INSERT *, which have no Assignments.
	Star        bool
	Assignments []Assignment
}

// An Assignment gives a value to a column, or to a field of a struct column.
type Assignment struct {
	Column *Name
	Value  Expr
}

// An Edit is the query that applies actions to rows. The parser never builds it: a Change is carried out with up to three.
//
// It has a row for each row of its input. Its columns are those of Keep, the index of the first action whose condition
// is true or else -1, and then the new values of Columns, unless all the actions delete.
type Edit struct {
	At
	Input   Query
	Keep    []Expr
	Actions []Action
	// Columns are the table's. Generated has each one's generation expression, or nil.
	Columns   []types.Field
	Generated []Expr
	// Existing is how many of Columns have their old values in the first columns of Input.
	Existing int
	// Evolves allows a struct value to lack fields of its column, which are then NULL.
	Evolves bool
}

func (*Change) isStatement() {}
func (*Edit) isQuery()       {}
