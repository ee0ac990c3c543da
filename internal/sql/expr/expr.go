// Package expr represents expressions whose names and types are resolved. Package functions builds them, the
// optimizer rewrites them, and Compile turns one into an evaluator for a single worker.
//
// Expressions are immutable, so plans and workers may share them.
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

// A Column is a value that a plan node produces. It is identified by its pointer: two columns
// may have the same name, and one column may pass through many nodes.
type Column struct {
	Name string
	T    *types.Type
	// EventTime is set on a column that has a watermark, and on those derived from it: an
	// alias of it, a window over it, or the window_time of that window.
	EventTime *EventTime
	// Late is set on a copy of a column that exists only so that the next stateful operator can report the row if it is late.
	Late bool
	// Renamings holds the names of the expressions without an alias that are bound to the column, where their two names differ.
	Renamings []Renaming
}

// A Renaming holds the two names of an expression without an alias. Users see Name, which is Spark's, such as round(x, 0).
// Written spells the expression as the query does, such as round(x). That is the Name of the Column which holds the value,
// and part of the stored format: checkpoints identify a random value by it, and the first release gave it to sinks.
type Renaming struct{ Name, Written string }

// EventTime marks a column that has a watermark.
type EventTime struct {
	// Delay is the watermark's delay, in microseconds.
	Delay int64
}

// A Literal is a constant.
type Literal struct {
	T *types.Type
	// Value has one row. Its memory is garbage-collected, so it needs no Release.
	Value arrow.Array
	// Computed means that the constant is the result of a function or a cast, and was not written as a literal.
	Computed bool
	// Nullable means that the constant is the result of an expression that Spark calls nullable, such as a cast of a string.
	Nullable bool
}

// A Kernel computes a function over whole columns. Each argument is a plain array of the given number of rows: it is never
// dictionary-encoded, and a constant is repeated. Workers share a kernel, so it must keep no state between calls.
type Kernel = func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error)

// A Call applies a function or operator to arguments that are all evaluated first.
type Call struct {
	// Name is the function's name in lower case, or an operator's symbol. The
	// planner knows "=", "<=>", "<", "<=", ">", ">=", "+", "-", "not", "isnull",
	// "isnotnull", "cast" and "field" by name.
	Name string
	// Detail distinguishes calls that have the same name, type and arguments but different kernels. For example, it
	// holds a field's index or a time zone. It is part of the signatures that checkpoints store.
	Detail string
	Args   []Expr
	T      *types.Type
	Kernel Kernel
	// Higher replaces Kernel in a higher-order call, which has lambdas among its arguments.
	Higher HigherKernel
	// Start replaces Kernel in a volatile call. It returns a kernel for one micro-batch,
	// which sees the rows in source order and may keep state.
	Start func(BatchInfo) Kernel
	// Narrow, if set, returns a cheaper kernel that computes only the wanted fields of a
	// struct result. The other fields then hold arbitrary values.
	Narrow func(wanted []bool) Kernel
	// Among is set if the call is an IN with a list of constants, which it holds. Its only argument is then the value to look for.
	Among arrow.Array
	// Parser is set if the call parses its first argument, as from_json does.
	Parser *Parser
	// Nulls, if set, says where the result is never NULL. Otherwise it may be NULL anywhere.
	Nulls NullRule
	// ParamNulls, if set, says the same of the parameters of a lambda, given the arguments before it. Each parameter is one part.
	ParamNulls NullRule
	// Strict means that any NULL argument gives NULL.
	Strict bool
	// Total means that the kernel never fails, so it is safe to run on rows whose result is not needed.
	Total bool
	// Lenient means that the kernel may return a *Malformed error together with a valid result. That error does not stop the query.
	Lenient bool
	// Volatile means that equal arguments may give different results.
	Volatile bool
	// Position is where errors from the kernel are reported.
	Position fault.Position
}

// A Parser describes what determines the value of a parsed field, apart from the field's name. It is used to
// decide whether stored state still fits a query whose schema or options have been edited.
type Parser struct {
	// ByPosition means that a field is identified by its position in the schema.
	ByPosition bool
	// Options are the options that can change any field. TimeOptions can change only dates and timestamps.
	Options, TimeOptions string
}

// A Case evaluates to the Then of the first When that is true, or to Else if none is. Else is
// never nil. A branch can fail only for the rows that select it.
type Case struct {
	When, Then []Expr
	Else       Expr
}

// A Coalesce evaluates to its first argument that is not NULL. An argument can fail only for rows in which all earlier ones are NULL.
type Coalesce struct{ Args []Expr }

// And is three-valued conjunction. Right fails only for rows where Left is not false.
type And struct{ Left, Right Expr }

// Or is three-valued disjunction. Right fails only for rows where Left is not true.
type Or struct{ Left, Right Expr }

// Clock is the time at which the micro-batch was planned. A replay sees the same time.
type Clock struct{}

// A BatchInfo identifies a micro-batch. It is the same when the micro-batch is replayed.
type BatchInfo struct {
	// Clock is when the micro-batch was planned, in microseconds since 1970.
	Clock int64
	// Query is the query's id.
	Query string
	// Ordinal counts micro-batches from 1. It is 0 for a batch query.
	Ordinal int64
}

// A Run gives expressions access to the query that evaluates them.
type Run struct {
	// BatchInfo identifies the current micro-batch.
	BatchInfo
	// Malformed receives the number of values that a lenient call could not parse, and the first cause. Any goroutine may call it.
	Malformed func(count int64, first error)
}

// Malformed counts the values that a lenient kernel could not parse and has replaced with NULL.
type Malformed struct {
	Count int64
	First error
}

func (m *Malformed) Error() string { return m.First.Error() }

// Add counts one malformed value. It calls why only for the first, so that later ones cost no allocation.
func (m *Malformed) Add(why func() error) {
	m.Count++
	if m.First == nil {
		m.First = why()
	}
}

// Err returns the error that a kernel should return with its result, which is nil if no value was malformed.
func (m Malformed) Err() error {
	if m.Count == 0 {
		return nil
	}
	return new(m)
}

// An Aggregate is a call of an aggregate function over the rows of a group. It is not an Expr:
// an aggregation node computes it and outputs the result as a Column.
type Aggregate struct {
	Name string
	Args []Expr
	// Filter, if set, selects the rows that are aggregated.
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
