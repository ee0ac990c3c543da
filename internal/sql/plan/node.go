// Package plan turns a parsed query into a tree of relational nodes: it resolves
// names and types, optimizes the tree, and checks that a stream can run it.
//
// Nodes refer to columns by pointer, and a node's Output is the order of the
// columns in its batches. A view is resolved anew at each use, so a plan is a
// tree, and no column is made by two nodes.
package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sources"
)

// A Node is one of the pointer types of this file, or an Over.
type Node interface {
	Output() []*expr.Column
	Inputs() []Node
}

// Unary is the part that nodes with one input share.
type Unary struct{ Input Node }

// Inputs returns the one input.
func (u Unary) Inputs() []Node { return []Node{u.Input} }

// Output returns the input's columns, for the nodes that add none.
func (u Unary) Output() []*expr.Column { return u.Input.Output() }

// Leaf is the part that nodes without inputs share.
type Leaf struct{ Columns []*expr.Column }

// Inputs returns nothing.
func (Leaf) Inputs() []Node { return nil }

// Output returns the columns.
func (l Leaf) Output() []*expr.Column { return l.Columns }

// A Scan reads a table.
type Scan struct {
	Leaf
	Source      sources.Source
	Description sources.Description
	// Fields holds each column's index in the source's schema, in ascending order.
	Fields    []int
	Streaming bool
	Position  fault.Position
}

// Values is a table of expressions that read no column. SELECT without FROM reads one row of no columns.
type Values struct {
	Leaf
	Rows [][]expr.Expr
}

// A Range counts from Start up or down to End, which it leaves out, in at most one column.
type Range struct {
	Leaf
	Start, End, Step int64
}

// Named is an expression and the column that holds its value. A column that
// passes through a node is both.
type Named struct {
	Column *expr.Column
	Expr   expr.Expr
}

// A Project computes its output from each input row.
type Project struct {
	Unary
	Items []Named
}

// Output returns the items' columns.
func (p *Project) Output() []*expr.Column { return columnsOf(p.Items) }

// A Filter keeps the rows for which Condition is true.
type Filter struct {
	Unary
	Condition expr.Expr
}

// A Watermark observes the event times that pass through it.
type Watermark struct {
	Unary
	// Column is an input column whose EventTime is set.
	Column *expr.Column
	// Clause counts the query's WATERMARK clauses from 0. All uses of one clause in a view share it.
	Clause   int
	Position fault.Position
}

// TimeWindow is a call of window(). Its lengths are in microseconds.
type TimeWindow struct {
	// Column is the struct of start and end.
	Column *expr.Column
	// Time is a timestamp, with or without a time zone.
	Time                expr.Expr
	Size, Slide, Offset int64
}

// A Window repeats each row for every window that holds its time, and drops it if the time is NULL.
type Window struct {
	Unary
	TimeWindow
}

// Output returns the input's columns and then the window.
func (w *Window) Output() []*expr.Column {
	return slices.Concat(w.Input.Output(), []*expr.Column{w.Column})
}

// SessionWindow is a call of session_window().
type SessionWindow struct {
	// Column is the struct of start and end.
	Column *expr.Column
	// Time is a row's timestamp, and End that time plus the row's gap.
	Time, End expr.Expr
}

// Measure is an aggregate and the column that holds its result.
type Measure struct {
	Column    *expr.Column
	Aggregate *expr.Aggregate
}

// An Aggregate groups rows by Keys, and by Window or Session if one is set.
// SELECT DISTINCT is an Aggregate without measures.
type Aggregate struct {
	Unary
	Window   *TimeWindow
	Session  *SessionWindow
	Keys     []Named
	Measures []Measure
	Position fault.Position
}

// Output returns the window or session if there is one, the keys, and the measures.
func (a *Aggregate) Output() []*expr.Column {
	var out []*expr.Column
	switch {
	case a.Window != nil:
		out = append(out, a.Window.Column)
	case a.Session != nil:
		out = append(out, a.Session.Column)
	}
	out = append(out, columnsOf(a.Keys)...)
	for _, m := range a.Measures {
		out = append(out, m.Column)
	}
	return out
}

// A Deduplicate keeps the first row of each key.
type Deduplicate struct {
	Unary
	Keys            []*expr.Column
	WithinWatermark bool
	Position        fault.Position
}

// A Generate repeats each row for every element of an array or entry of a map.
type Generate struct {
	Unary
	Collection expr.Expr
	// Outer keeps a row whose collection is empty or NULL, with NULLs.
	Outer bool
	// Index, if set, counts the elements from 0.
	Index *expr.Column
	// Element is an array's element, or a map's entry as a struct of key and value.
	Element *expr.Column
}

// Output returns the input's columns, the index if there is one, and the element.
func (g *Generate) Output() []*expr.Column {
	if g.Index == nil {
		return slices.Concat(g.Input.Output(), []*expr.Column{g.Element})
	}
	return slices.Concat(g.Input.Output(), []*expr.Column{g.Index, g.Element})
}

// A JoinKind says which rows without a partner a join keeps.
type JoinKind = sql.JoinKind

// The kinds of join. A cross join is an inner one without keys.
const (
	Inner      = sql.Inner
	LeftOuter  = sql.LeftOuter
	RightOuter = sql.RightOuter
	FullOuter  = sql.FullOuter
	LeftSemi   = sql.LeftSemi
	LeftAnti   = sql.LeftAnti
)

// A JoinKey is an equality between an expression over each side, both of one type.
type JoinKey struct {
	Left, Right expr.Expr
	// NullSafe means that NULL equals NULL, as with <=>.
	NullSafe bool
}

// A Join pairs the rows whose Keys are equal and for which Condition, if set, is true.
type Join struct {
	Left, Right Node
	Kind        JoinKind
	Keys        []JoinKey
	Condition   expr.Expr
	Position    fault.Position
}

// Inputs returns both sides.
func (j *Join) Inputs() []Node { return []Node{j.Left, j.Right} }

// Output returns the left columns and, unless the join is semi or anti, the right ones.
func (j *Join) Output() []*expr.Column {
	if j.Kind == LeftSemi || j.Kind == LeftAnti {
		return j.Left.Output()
	}
	return slices.Concat(j.Left.Output(), j.Right.Output())
}

// A Union gives the rows of each part in turn. The parts' columns match Columns in number and type.
type Union struct {
	Parts    []Node
	Columns  []*expr.Column
	Position fault.Position
}

// Inputs returns the parts.
func (u *Union) Inputs() []Node { return u.Parts }

// Output returns the columns.
func (u *Union) Output() []*expr.Column { return u.Columns }

// A SortKey is one term of ORDER BY.
type SortKey struct {
	Expr                   expr.Expr
	Descending, NullsFirst bool
}

// A Sort orders all its input.
type Sort struct {
	Unary
	Keys     []SortKey
	Position fault.Position
}

// A Limit skips Offset rows and then keeps Count, or all of them if Count is negative.
type Limit struct {
	Unary
	Offset, Count int64
	Position      fault.Position
}

// IsStreaming reports whether n reads a stream.
func IsStreaming(n Node) bool {
	scan, ok := n.(*Scan)
	return ok && scan.Streaming || slices.ContainsFunc(n.Inputs(), IsStreaming)
}

func columnsOf(items []Named) []*expr.Column {
	columns := make([]*expr.Column, len(items))
	for i, item := range items {
		columns[i] = item.Column
	}
	return columns
}
