package sinks

import "github.com/apache/arrow-go/v18/arrow"

// A Compiler lets a sink evaluate SQL that its destination holds, such as a table's CHECK constraints.
type Compiler interface {
	// Compile binds an expression to rows of the input schema. Its values are converted to the result type, as by an INSERT.
	// The expression must be deterministic, and may call only built-in functions.
	Compile(text string, input *arrow.Schema, result arrow.DataType) (Expression, error)
}

// An Expression computes a value for each row. One goroutine at a time may use it.
type Expression interface {
	// String returns the SQL without the session's secrets, so that it may be stored.
	String() string
	// Columns returns the fields of the input that the expression reads, in ascending order.
	Columns() []int
	// Eval borrows rows, and looks only at their Columns. The caller must release the result.
	Eval(rows arrow.RecordBatch) (arrow.Array, error)
	// MayHold reports whether a boolean expression can be true of a row whose columns lie in the given ranges.
	MayHold(rangeOf func(column int) Range) bool
}

// A Range holds the statistics of a column in one part of a table. The zero Range means that nothing is known.
type Range struct {
	// Least and Greatest bound the values that are not NULL. Each is nil, or has one row of the column's type.
	Least, Greatest   arrow.Array
	NoNulls, AllNulls bool
}
