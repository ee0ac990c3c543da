// Package physical turns a logical plan into a physical plan, and runs that over micro-batches.
//
// A physical plan is data: a tree of nodes, each with the Properties of its rows. NewPlan makes one without any I/O,
// and Explain prints it. Unlike the logical plan, it shows how rows move between workers, how their order is kept,
// where late rows are dropped, and which columns each operator is given.
//
// A Runtime builds the operators of one or more plans, once, with an instance for each partition. Each micro-batch
// then pushes the rows of the sources through those operators into the destinations. Outputs that read the same
// source share one reading of it. A batch query is a single micro-batch.
//
// Each kind of node has one file, node_*.go, with its data, its planning, its line of Explain and its operators.
// A logical node is connected to its physical nodes by one line in planner.lowerNode.
package physical

import (
	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A Node is one operator of a physical plan.
type Node interface {
	// Props returns what is known of the node's output.
	Props() *Properties
	Inputs() []Node
	// describe returns the node's line in Explain, or "" if it does no work.
	describe(n plan.Notation) string
	// build makes the operators of the node and its inputs. It does no I/O.
	build(b *builder) pipeline
}

// Properties describe the rows that a node gives.
type Properties struct {
	Columns      []*expr.Column
	Partitioning Partitioning
	Order        Order
	Watermark    Watermark
	Change       Change

	// logical is the logical node that this one helps to compute, and whose metrics include its time.
	logical plan.Node
	// completes means that this node's output is that of the logical node, whose metrics count those rows.
	completes bool
}

// Props lets a node that embeds its properties implement Node.
func (p *Properties) Props() *Properties { return p }

// A Partitioning says which worker has which rows.
type Partitioning uint8

const (
	// BySplit means that each row is on the worker that read it, and passes before that worker takes its next split.
	BySplit Partitioning = iota
	// ByKey means that each row is on the worker that owns its key.
	ByKey
	// Single means that one worker has all the rows.
	Single
	// Mixed is the partitioning of a union whose inputs are partitioned in other ways than by split.
	Mixed
)

func (p Partitioning) String() string {
	return [...]string{"partitioned by split", "partitioned by key", "one partition", "mixed partitions"}[p]
}

// A Watermark says how a node's watermark follows from the query's.
type Watermark struct {
	// Defined is false if no WATERMARK clause lies below the node.
	Defined bool
	// Lag is how far the node's watermark is behind the query's, in microseconds, because joins below it hold rows back.
	Lag int64
}

// At returns the time before which no more rows are expected at the node, given the query's watermark.
func (w Watermark) At(query int64) int64 {
	if !w.Defined {
		return arrowexec.NoTime
	}
	return max(query-w.Lag, 0)
}

// combine returns the watermark of the rows of two nodes together.
func (w Watermark) combine(other Watermark) Watermark {
	return Watermark{Defined: w.Defined || other.Defined, Lag: max(w.Lag, other.Lag)}
}

// A Change says how the rows of a micro-batch relate to those of earlier ones.
type Change uint8

const (
	// Append means that each row is new, and final.
	Append Change = iota
	// Upsert means that a row replaces any earlier row with the same key.
	Upsert
	// Replace means that the rows of a micro-batch replace all earlier rows.
	Replace
)

func (c Change) String() string { return [...]string{"append", "upsert", "replace"}[c] }

// leaf is the part that nodes without inputs share.
type leaf struct{ Properties }

func (leaf) Inputs() []Node { return nil }

// unary is the part that nodes with one input share.
type unary struct {
	Properties
	Input Node
}

func (u *unary) Inputs() []Node { return []Node{u.Input} }

// inputColumns returns the columns of the batches that the node is given.
func (u *unary) inputColumns() []*expr.Column { return u.Input.Props().Columns }
