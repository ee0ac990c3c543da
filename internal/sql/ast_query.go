package sql

import (
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sources"
)

// A Query is one of the pointer types of this file.
type Query interface {
	Pos() fault.Position
	isQuery()
}

// A Table names a table, a view or a WITH query. A name with two parts may refer to files, as in json.`path`.
type Table struct {
	At
	Name []string
	// Streaming is set by STREAM(name).
	Streaming bool
	// AsOf holds VERSION AS OF or TIMESTAMP AS OF, as the equivalent option.
	AsOf *Option
}

// A Source reads from a connector.
type Source struct {
	At
	Source    sources.Source
	Streaming bool
}

// Closed is a closure: a query together with the tables and views that were defined when it was created.
type Closed struct {
	At
	Query Query
	// Scope is a plan.Catalog.
	Scope any
}

// OneRow is what a SELECT without FROM reads.
type OneRow struct{ At }

// Values is a table of constants, whose columns are named col1, col2 and so on.
type Values struct {
	At
	Rows [][]Expr
}

// A TableFunction is a call in FROM. Streaming is set by STREAM.
type TableFunction struct {
	At
	Call      *Call
	Streaming bool
}

// Recursive is the definition of a query of WITH RECURSIVE. Body may read the query itself, under Name and with Columns.
type Recursive struct {
	At
	Name    string
	Columns []string
	Body    Query
	// MaxLevels is MAX RECURSION LEVEL, or zero.
	MaxLevels int
}

// Qualify is QUALIFY: a filter that follows the window functions of a select list, and may have its own.
type Qualify struct {
	At
	Input     Query
	Condition Expr
}

// Distribute is DISTRIBUTE BY. It changes no row, so its keys are only checked.
type Distribute struct {
	At
	Input Query
	Keys  []Expr
}

// With makes named queries visible to Body. Each is also visible to those that follow it.
type With struct {
	At
	Tables []*Alias
	Body   Query
}

// An Alias names a relation and, if Columns is set, renames all its columns.
type Alias struct {
	At
	Input   Query
	Name    string
	Columns []string
}

// A Watermark declares an event time and its delay. It is identified by its pointer, however often a query uses it.
type Watermark struct {
	At
	Input Query
	// Time is a Name, or an As that adds a column.
	Time Expr
	// Delay is a constant: an interval, or a string such as '10 minutes'.
	Delay Expr
}

// A Project is a select list. If its items include aggregates, it aggregates all rows as one group.
type Project struct {
	At
	Input Query
	Items []Expr
}

// A Filter is WHERE or HAVING. It may use columns that a select list below it has left out.
type Filter struct {
	At
	Input     Query
	Condition Expr
	// Having means that a name is looked up among the grouped columns first, and only then in the select list.
	Having bool
}

// An Aggregate is a select list with GROUP BY. A DataFrame's Items are its Keys and then its aggregates.
type Aggregate struct {
	At
	Input Query
	Keys  []Expr
	// All is GROUP BY ALL: the keys are the items that hold no aggregate.
	All   bool
	Items []Expr
}

// Distinct is SELECT DISTINCT, which is an aggregation.
type Distinct struct {
	At
	Input Query
}

// DistinctOn keeps the first row for each value of Keys, or of all columns if there are no keys.
type DistinctOn struct {
	At
	Input           Query
	Keys            []Expr
	WithinWatermark bool
}

// A LateralView adds a generator's columns to each row.
type LateralView struct {
	At
	Input     Query
	Generator *Call
	Outer     bool
	Name      string
	Columns   []string
}

// A JoinKind says which unmatched rows a join keeps.
type JoinKind uint8

// The kinds of join. A cross join is an inner one without a condition.
const (
	Inner JoinKind = iota
	LeftOuter
	RightOuter
	FullOuter
	LeftSemi
	LeftAnti
)

// String returns the kind as it is written in SQL, in lower case. Checkpoints store this text, so it must not change.
func (k JoinKind) String() string {
	return [...]string{"inner", "left outer", "right outer", "full outer", "left semi", "left anti"}[k]
}

// A Join has at most one of On, Using and Natural.
type Join struct {
	At
	Left, Right Query
	Kind        JoinKind
	On          Expr
	Using       []string
	Natural     bool
	// Lateral lets Right use the columns of Left.
	Lateral bool
}

// A Union is UNION ALL; plain UNION is a Distinct of it.
type Union struct {
	At
	Left, Right Query
	// ByName matches columns by name, and AllowMissing then fills those that one side lacks with NULL.
	ByName, AllowMissing bool
}

// A SetOperation is INTERSECT or EXCEPT.
type SetOperation struct {
	At
	Left, Right Query
	Operator    string
	All         bool
}

// A SortKey is one term of ORDER BY. Spark's default is NullsFirst unless Descending.
type SortKey struct {
	Expr                   Expr
	Descending, NullsFirst bool
}

// A Sort is ORDER BY. It may use columns that a select list below it has left out.
type Sort struct {
	At
	Input Query
	Keys  []SortKey
}

// A Limit skips Offset rows and keeps Count. Either may be nil, and both are for LIMIT ALL.
type Limit struct {
	At
	Input         Query
	Count, Offset Expr
}

// WithColumn replaces the columns of that name, or adds one at the end.
type WithColumn struct {
	At
	Input Query
	Name  string
	Expr  Expr
}

// WithColumnRenamed renames the columns called From, if there are any.
type WithColumnRenamed struct {
	At
	Input    Query
	From, To string
}

// Drop leaves out the columns of these names, if there are any.
type Drop struct {
	At
	Input Query
	Names []string
}

// WithWindows makes the definitions of a WINDOW clause visible to Body.
type WithWindows struct {
	At
	Windows []NamedWindow
	Body    Query
}

// A NamedWindow is one definition of a WINDOW clause.
type NamedWindow struct {
	Name   string
	Window *Window
}

// A Pivot outputs a column for each combination of Values and Aggregates, computed over the rows in which Columns
// have that value. It groups by all the input columns that it does not otherwise use.
type Pivot struct {
	At
	Input                       Query
	Aggregates, Columns, Values []Expr
}

// An Unpivot turns each input row into one row for each of Rows. Label and Values name the new columns.
type Unpivot struct {
	At
	Input        Query
	Label        string
	Values       []string
	Rows         []UnpivotRow
	IncludeNulls bool
}

// An UnpivotRow lists the columns that become one output row. If Label is empty, the row is labeled with their names.
type UnpivotRow struct {
	Columns []Expr
	Label   string
}

func (*Recursive) isQuery()         {}
func (*Qualify) isQuery()           {}
func (*Distribute) isQuery()        {}
func (*WithWindows) isQuery()       {}
func (*Pivot) isQuery()             {}
func (*Unpivot) isQuery()           {}
func (*Table) isQuery()             {}
func (*Source) isQuery()            {}
func (*Closed) isQuery()            {}
func (*OneRow) isQuery()            {}
func (*Values) isQuery()            {}
func (*TableFunction) isQuery()     {}
func (*With) isQuery()              {}
func (*Alias) isQuery()             {}
func (*Watermark) isQuery()         {}
func (*Project) isQuery()           {}
func (*Filter) isQuery()            {}
func (*Aggregate) isQuery()         {}
func (*Distinct) isQuery()          {}
func (*DistinctOn) isQuery()        {}
func (*LateralView) isQuery()       {}
func (*Join) isQuery()              {}
func (*Union) isQuery()             {}
func (*SetOperation) isQuery()      {}
func (*Sort) isQuery()              {}
func (*Limit) isQuery()             {}
func (*WithColumn) isQuery()        {}
func (*WithColumnRenamed) isQuery() {}
func (*Drop) isQuery()              {}
