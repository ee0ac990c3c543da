// Package sql defines the syntax tree of Spark SQL, and the parser that builds it.
//
// A query is a tree of relational operators whose names are not yet resolved. The parser and the DataFrame API build the same kind
// of tree, and package plan resolves it. A tree is never changed once it is built, so trees may share subtrees.
package sql

import (
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// At is the position at which a syntax node was written. It may be left zero.
type At fault.Position

// Pos returns the position.
func (a At) Pos() fault.Position { return fault.Position(a) }

// An Expr is one of the pointer types of this file.
type Expr interface {
	Pos() fault.Position
	isExpr()
}

// A Name refers to a column. It may be qualified by a table, and followed by struct fields.
type Name struct {
	At
	Parts []string
}

// A Star expands to all columns, or to those of the table or struct that Target names, apart from the ones in Except.
type Star struct {
	At
	Target []string
	Except []*Name
}

// A Literal is a constant whose value does not depend on any setting.
type Literal struct {
	At
	Value *expr.Literal
}

// A Number is a numeric constant as written, with its sign and suffix.
type Number struct {
	At
	Text string
}

// Typed is a constant such as DATE '2024-02-29'.
type Typed struct {
	At
	Type *types.Type
	Text string
}

// An Interval is a constant such as INTERVAL 10 MINUTES, whose Text is "10 minutes".
type Interval struct {
	At
	Text string
	// Type is set when the units stand outside the text, as in INTERVAL '2:45' HOUR TO MINUTE.
	Type *types.Type
}

// An Ordinal is the select list's Nth item, counted from 1, in GROUP BY or ORDER BY.
type Ordinal struct {
	At
	N int
}

// A Call applies a function, an aggregate, a generator or an operator.
type Call struct {
	At
	// Name is in any letter case. The operators are + - * / % div & | ^ ~ << >> >>> ||
	// = <=> != < <= > >= and or not negative positive isnull isnotnull in between like ilike rlike.
	Name string
	// BuiltIn means that the parser or the API chose the name, so a user-defined function of that name does not replace it.
	BuiltIn bool
	// Qualifier is the database of a stored function, perhaps after its catalog.
	Qualifier []string
	Args      []Expr
	// Syntax, if set, replaces Name in Spark's name for the column. Spark shows POSITION(a IN b) as locate, for example.
	Syntax string
	// Unit is the first argument as it is written, if that is a word such as HOUR.
	Unit string

	// These apply to aggregates only.
	Distinct    bool
	IgnoreNulls bool
	Filter      Expr
	Within      []SortKey // WITHIN GROUP (ORDER BY ...)
}

// A Cast converts a value. With Try, it gives NULL in place of an error.
type Cast struct {
	At
	Expr Expr
	Type *types.Type
	Try  bool
}

// A Case evaluates to the Then of the first When that is true or, if Operand is set, that equals Operand. Operand and Else may be nil.
type Case struct {
	At
	Operand    Expr
	When, Then []Expr
	Else       Expr
}

// A Field is Expr.Name.
type Field struct {
	At
	Expr Expr
	Name string
}

// An Index is Expr[Key].
type Index struct {
	At
	Expr, Key Expr
}

// As names an expression. Only a generator takes more than one name.
type As struct {
	At
	Expr  Expr
	Names []string
}

// A Lambda is an argument such as (x, i) -> x + i.
type Lambda struct {
	At
	Parameters []string
	Body       Expr
}

// A Subquery is a query used as a value, after EXISTS, or as the list of an IN.
type Subquery struct {
	At
	Query  Query
	Exists bool
}

// An Over is a call of a window function: Call OVER Window.
type Over struct {
	At
	Call   *Call
	Window *Window
}

// A Window is what follows OVER: either a Name or a definition, whose Frame may be nil.
type Window struct {
	At
	Name      string
	Partition []Expr
	Order     []SortKey
	Frame     *Frame
}

// A Frame is ROWS or RANGE, with its bounds.
type Frame struct {
	Range      bool
	Start, End FrameBound
}

// A FrameBound is one end of a frame. The zero value is CURRENT ROW.
type FrameBound struct {
	Unbounded, Preceding bool
	Offset               Expr
}

// A GroupingKind says which sets a Grouping makes of its items.
type GroupingKind uint8

// The kinds of Grouping.
const (
	Together GroupingKind = iota // all the items at once
	Rollup                       // each prefix of them
	Cube                         // each subset of them
	Sets                         // each of them in turn
)

// A Grouping is a key of GROUP BY that expands to grouping sets. Its items are plain keys or other Groupings.
type Grouping struct {
	At
	Kind  GroupingKind
	Items []Expr
	// Declared holds the keys that are written before GROUPING SETS. They determine the order of the bits of grouping_id.
	Declared []Expr
}

func (*Over) isExpr()     {}
func (*Grouping) isExpr() {}
func (*Name) isExpr()     {}
func (*Star) isExpr()     {}
func (*Literal) isExpr()  {}
func (*Number) isExpr()   {}
func (*Typed) isExpr()    {}
func (*Interval) isExpr() {}
func (*Ordinal) isExpr()  {}
func (*Call) isExpr()     {}
func (*Cast) isExpr()     {}
func (*Case) isExpr()     {}
func (*Field) isExpr()    {}
func (*Index) isExpr()    {}
func (*As) isExpr()       {}
func (*Lambda) isExpr()   {}
func (*Subquery) isExpr() {}
