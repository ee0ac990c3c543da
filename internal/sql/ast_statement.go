package sql

import (
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// A Statement is one of the pointer types of this file.
type Statement interface {
	Pos() fault.Position
	isStatement()
}

// An Ident is a name and its position.
type Ident struct {
	At
	Name string
}

// Select is a statement that consists of a query.
type Select struct {
	At
	Query Query
}

// Optimize compacts a table's files.
type Optimize struct {
	At
	Table *Table
}

// Vacuum deletes the files that a table no longer needs.
type Vacuum struct {
	At
	Table *Table
	// Retain is nil if the table's own retention period applies.
	Retain *time.Duration
	DryRun bool
}

// CreateTable declares a source or a sink, or creates a managed table.
type CreateTable struct {
	At
	// Direct means that the table is not declared, but written as format.`path`.
	Direct      bool
	Table       Ident
	IfNotExists bool
	// Columns is nil if the statement declares none.
	Columns []types.Field
	Format  Ident
	// Options have distinct names, ignoring letter case. LOCATION becomes the option "path".
	Options       []Option
	PartitionedBy []Ident
	Creation      Creation
}

// An Option is one entry of OPTIONS. Its position is that of its name.
type Option struct {
	At
	Name, Value string
}

// CreateView is CREATE TEMPORARY VIEW. A list of column names is already part of Query.
type CreateView struct {
	At
	View    Ident
	Replace bool
	Query   Query
}

// DropTable is DROP TABLE, DROP VIEW or DROP MATERIALIZED VIEW.
type DropTable struct {
	At
	Table                        Ident
	View, Materialized, IfExists bool
}

// Insert is INSERT INTO or INSERT OVERWRITE. Columns is nil if the statement lists none.
type Insert struct {
	At
	Table Ident
	// Direct is set if the table is written as format.`path`. Table then holds only a position.
	Direct  *CreateTable
	Columns []Ident
	ByName  bool
	// Partition has the columns to which a PARTITION clause gives a value. It is nil without the clause.
	Partition []PartitionValue
	// Overwrite is also set by REPLACE WHERE, and ReplaceWhere is then the text of its condition.
	Overwrite    bool
	ReplaceWhere string
	Query        Query
}

// A PartitionValue is column = value in an INSERT's PARTITION clause. Text is the value as SQL.
type PartitionValue struct {
	Ident
	Value Expr
	Text  string
}

// DirectTable returns the unnamed table declaration that format.`path` is short for.
func DirectTable(at At, format, path string) *CreateTable {
	return &CreateTable{At: at, Direct: true, Format: Ident{at, format}, Options: []Option{{at, "path", path}}}
}

// Set gives a setting or a variable its value. SET TIME ZONE sets spark.sql.session.timeZone.
type Set struct {
	At
	Key, Value string
}

// Describe asks for a query's columns. For DESCRIBE TABLE, the query is a Table.
type Describe struct {
	At
	Query Query
}

// ShowFunctions lists the functions whose names match Like, which is "*" if the statement has no pattern.
type ShowFunctions struct {
	At
	Like string
	// User restricts the list to user-defined functions.
	User bool
}

// DescribeFunction asks what a function or operator does.
type DescribeFunction struct {
	At
	Function Ident
	Extended bool
}

// Explain asks for the plan of a Select or an Insert.
type Explain struct {
	At
	Statement Statement
}

func (*Select) isStatement()           {}
func (*CreateTable) isStatement()      {}
func (*CreateView) isStatement()       {}
func (*DropTable) isStatement()        {}
func (*Insert) isStatement()           {}
func (*Set) isStatement()              {}
func (*Describe) isStatement()         {}
func (*ShowFunctions) isStatement()    {}
func (*DescribeFunction) isStatement() {}
func (*Explain) isStatement()          {}
func (*Optimize) isStatement()         {}
func (*Vacuum) isStatement()           {}
