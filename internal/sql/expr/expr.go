// Package expr is the form of an expression once its names and types are
// resolved. Functions build it, the optimizer rewrites it, and Compile turns it
// into an evaluator for one worker. Expressions are immutable.
package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/kernels/dense"
)

// An Expr is one of the pointer types of this file, a Lambda or a Variable.
type Expr interface {
	Type() *types.Type
}

// A Column is a value that a plan node produces. The pointer is its identity:
// two columns may share a name, and one column passes through many nodes.
type Column struct {
	Name string
	T    *types.Type
	// EventTime is set on a watermarked column and on what stands for it: an
	// alias of it, a window over it, or that window's window_time.
	EventTime *EventTime
	// Late is set on a copy that is made only in case the next stateful step finds its row late.
	Late bool
}

// EventTime marks a column that a watermark governs.
type EventTime struct {
	// Delay is the watermark's delay, in microseconds.
	Delay int64
}

// A Literal is a constant.
type Literal struct {
	T *types.Type
	// Value has one row, on garbage-collected memory.
	Value arrow.Array
}

// A Kernel computes a function over whole columns. The arguments are plain
// arrays, never dictionaries, each rows long: constants come repeated. Workers
// share a kernel, so it keeps nothing between calls.
type Kernel = func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error)

// A Call applies a function or operator to arguments that are all evaluated first.
type Call struct {
	// Name is the function's name in lower case, or an operator's symbol. The
	// planner knows "=", "<=>", "<", "<=", ">", ">=", "+", "-", "not", "isnull",
	// "isnotnull", "cast" and "field" by name.
	Name string
	// Detail tells apart calls with equal names, types and arguments whose
	// kernels differ, as a field's index or a time zone would.
	Detail string
	Args   []Expr
	T      *types.Type
	Kernel Kernel
	// Higher takes Kernel's place in a call that has lambdas among its arguments.
	Higher HigherKernel
	// Start takes Kernel's place in a volatile call. It makes a kernel for one
	// micro-batch, which may keep state: it sees the rows in source order.
	Start func(Moment) Kernel
	// Narrow, if set, makes a cheaper kernel for a struct of which only some fields are wanted. The others are then arbitrary.
	Narrow func(wanted []bool) Kernel
	// Parser is set if the call parses its first argument, as from_json does.
	Parser *Parser
	// Strict means that any NULL argument gives NULL.
	Strict bool
	// Total means that the kernel never fails, so it may run on rows whose result is not wanted.
	Total bool
	// Lenient means that the kernel may return a *Malformed beside its result, which is then no failure.
	Lenient bool
	// Volatile means that equal arguments may give different results.
	Volatile bool
	// Position is where errors from the kernel are reported.
	Position fault.Position
}

// A Parser says what, besides its name, decides the value of a field that a function has parsed.
type Parser struct {
	// ByPosition means that a field is found by its place in the schema.
	ByPosition bool
	// Options can change any field, and TimeOptions only dates and timestamps.
	Options, TimeOptions string
}

// A Case is the Then of the first When that is true, or else Else, which is
// never nil. A branch fails only for rows that reach it.
type Case struct {
	When, Then []Expr
	Else       Expr
}

// A Coalesce is its first argument that is not NULL. An argument fails only for rows that reach it.
type Coalesce struct{ Args []Expr }

// And is three-valued conjunction. Right fails only for rows where Left is not false.
type And struct{ Left, Right Expr }

// Or is three-valued disjunction. Right fails only for rows where Left is not true.
type Or struct{ Left, Right Expr }

// Clock is the time at which the micro-batch was planned. A replay sees the same time.
type Clock struct{}

// A Moment tells a micro-batch from all others, and is the same in its replay.
type Moment struct {
	// Clock is when it was planned, in microseconds.
	Clock int64
	// Query is the query's id.
	Query string
	// Ordinal counts micro-batches from 1. It is 0 for a batch query.
	Ordinal int64
}

// A Run is what an expression may need of the query that computes it.
type Run struct {
	// Moment is the micro-batch in hand.
	Moment
	// Malformed is told of the values that a lenient call could not read. Any goroutine may call it.
	Malformed func(count int64, first error)
}

// Malformed counts the values for which a lenient kernel has given NULLs.
type Malformed struct {
	Count int64
	First error
}

func (m *Malformed) Error() string { return m.First.Error() }

// Add counts a value. Why is called only for the first.
func (m *Malformed) Add(why func() error) {
	m.Count++
	if m.First == nil {
		m.First = why()
	}
}

// Err returns what a kernel returns beside its result.
func (m Malformed) Err() error {
	if m.Count == 0 {
		return nil
	}
	return new(m)
}

// An Aggregate folds its arguments over the rows of a group. It is not an Expr:
// an aggregation node computes it into a Column.
type Aggregate struct {
	Name string
	Args []Expr
	// Filter, if set, chooses the rows that count.
	Filter Expr
	// Distinct means that each distinct list of arguments counts once.
	Distinct bool
	T        *types.Type
	// Ordered means that the result depends on the order of the rows.
	Ordered bool
	New     func() dense.Accumulator
	// Position is where errors from the accumulator are reported.
	Position fault.Position
}

// Type returns the column's type.
func (c *Column) Type() *types.Type { return c.T }

// Type returns the constant's type.
func (l *Literal) Type() *types.Type { return l.T }

// Type returns the result's type.
func (c *Call) Type() *types.Type { return c.T }

// Type returns the type that all branches share.
func (c *Case) Type() *types.Type { return c.Else.Type() }

// Type returns the type that all arguments share.
func (c *Coalesce) Type() *types.Type { return c.Args[0].Type() }

// Type returns boolean.
func (*And) Type() *types.Type { return types.Boolean }

// Type returns boolean.
func (*Or) Type() *types.Type { return types.Boolean }

// Type returns timestamp.
func (*Clock) Type() *types.Type { return types.Timestamp }
