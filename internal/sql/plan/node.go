// Package plan turns a parsed query into a logical plan, which is a tree of relational nodes.
// [Analyze] resolves names and types, [Check] verifies that a stream can run the plan,
// [Optimize] makes it cheaper, and [Explain] prints it.
//
// Nodes refer to columns by pointer, and a node's Output gives the order of the columns in its batches.
// A view is resolved again at each use, so a plan is always a tree, and no column is produced by two nodes.
//
// # Adding a node
//
// Each kind of node has its own file, such as node_filter.go. A new kind needs a file with a type that
// implements [Node], and the line in the analyzer that creates it. No pass has a list of all kinds.
// Instead, each pass declares an optional interface, and has a safe default for nodes that do not implement it:
//
//	interface       purpose                            default
//	streamChecker   checks the node's use on a stream  the node is refused on a stream
//	stateful        describes the node's state         the node keeps no state
//	lateRowDropper  says that late rows are dropped    the node drops no late rows
//	columnPruner    removes unused columns             the node needs all columns of its inputs
//	filterPusher    moves filters below the node       no filter moves past the node
//	nullTracker     says where its output is not NULL  the columns that the node makes are nullable
//	correlatable    decorrelates a subquery            the node is refused above a reference to an outer query
//
// The remaining ones (constrainer, fieldTracker, inputMerger, rowGatherer and columnCopier) only refine a plan or its text.
package plan

import (
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A Node is an operator of a logical plan. It is always a pointer to a struct.
// Embedding [Unary] or [Leaf] supplies the methods that concern inputs.
type Node interface {
	// Output returns the node's columns, in order. A node with one input may list a column of that input
	// only if it leaves the column's values unchanged.
	Output() []*expr.Column
	// Inputs returns the nodes that this one reads.
	Inputs() []Node

	// replaceInputs sets each input to the result of calling f on it.
	replaceInputs(f func(Node) Node)
	// rewrite passes each expression and each column that the node holds through r, and stores the results.
	// It is called on a shallow copy, so it must replace slices and pointers rather than write through them.
	rewrite(r rewriter)
	// explain returns the node's line in the output of Explain. The first word names the kind of node.
	explain(p printer) string
}

// Unary is embedded in nodes that have one input.
type Unary struct{ Input Node }

// Inputs returns the one input.
func (u Unary) Inputs() []Node { return []Node{u.Input} }

// Output returns the input's columns. A node that adds or removes columns overrides it.
func (u Unary) Output() []*expr.Column { return u.Input.Output() }

func (u *Unary) replaceInputs(f func(Node) Node) { u.Input = f(u.Input) }

// Leaf is embedded in nodes that have no input. It implements all of [Node], so a struct that embeds it
// can stand for a table, even in another package. A leaf that holds expressions must override rewrite.
type Leaf struct{ Columns []*expr.Column }

// Inputs returns nil.
func (Leaf) Inputs() []Node { return nil }

// Output returns the columns.
func (l Leaf) Output() []*expr.Column { return l.Columns }

func (Leaf) replaceInputs(func(Node) Node) {}

func (l *Leaf) rewrite(r rewriter) { l.Columns = r.columns(l.Columns) }

func (l Leaf) explain(p printer) string { return "Table: " + p.columns(l.Columns) }

// Named pairs an expression with the column that holds its value.
// For a column that passes through a node unchanged, both fields are that column.
type Named struct {
	Column *expr.Column
	Expr   expr.Expr
}

func (n Named) passesThrough() bool { return n.Expr == expr.Expr(n.Column) }

// passThrough returns items that pass the given columns through unchanged.
func passThrough(columns []*expr.Column) []Named {
	return collect(columns, func(c *expr.Column) Named { return Named{c, c} })
}

func columnsOf(items []Named) []*expr.Column {
	return collect(items, func(item Named) *expr.Column { return item.Column })
}
