package functions

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/backtrack"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// This file lifts Go functions over single values to kernels over columns. A lifted function
// is called for each row in which no argument is NULL. Its arguments and result
// are bool, string (also for a binary), or the Go type that column.Values uses.
// A string argument is borrowed, and a string result is copied at once.

// A rowState is passed to a lifted function. Through it, the function reports a NULL result
// or an error, and borrows memory that is reused from row to row.
type rowState struct {
	// elements receives the elements of an array result. See listResult.
	elements *column.Builder
	scratch  []byte
	spans    []int
	matcher  *backtrack.Matcher
	// memo caches the compiled form of the last non-constant pattern, and memoKey is that pattern's text. See prepare.
	memo    any
	memoKey string

	raises bool
	null   bool
	err    error
}

// listResult is the return type of a lifted function whose result is an array. The function appends the elements to rowState.elements.
type listResult struct{}

// nullIf makes the row's result NULL if the condition holds.
func (c *rowState) nullIf(condition bool) { c.null = c.null || condition }

// fail stops the query or makes the row's result NULL, depending on the call's failure policy.
func (c *rowState) fail(condition, format string, args ...any) {
	c.null = true
	if c.raises {
		c.raise(fault.Failed(condition, format, args...))
	}
}

// raise is like fail, for an error that has already been built.
func (c *rowState) raise(err error) {
	c.null = true
	if c.raises && c.err == nil {
		c.err = addHint(err)
	}
}

// buffer returns an empty, reusable slice in which to build a string result.
func (c *rowState) buffer() []byte { return c.scratch[:0] }

// keep returns buf as a string without copying it, and saves its memory for the next row. The string is valid until then.
func (c *rowState) keep(buf []byte) string {
	c.scratch = buf
	return column.AsString(buf)
}

// A loop applies a lifted function to the rows of one batch.
type loop func(r *run, args []arrow.Array) arrow.Array

// A run holds the state of one execution of a loop.
type run struct {
	rowState
	arena *column.Arena
	dt    arrow.DataType
	rows  int
	valid column.Validity // the rows in which no argument is NULL
	// builder receives the results if they are strings or arrays.
	builder *column.Builder
}

// kernel returns the loop as a kernel. If raises is set, an error in a row fails the whole batch, and otherwise it gives NULL.
func (l loop) kernel(result *types.Type, raises bool) expr.Kernel {
	dt := result.Arrow()
	return func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		r := &run{rowState: rowState{raises: raises}, arena: a, dt: dt, rows: rows, valid: column.ValidInAll(a, args...)}
		out := l(r, args)
		return out, r.err
	}
}

// lift1, lift2 and lift3 lift functions of one, two and three arguments.
func lift1[X, R any](f func(*rowState, X) R) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		x, out := inputOf[X](r, args[0]), outputOf[R](r)
		for row := r.next(0); row < r.rows; row = r.next(row + 1) {
			out.put(row, f(&r.rowState, x.at(row)))
		}
		return out.finish()
	}
}

func lift2[X, Y, R any](f func(*rowState, X, Y) R) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		x, y, out := inputOf[X](r, args[0]), inputOf[Y](r, args[1]), outputOf[R](r)
		for row := r.next(0); row < r.rows; row = r.next(row + 1) {
			out.put(row, f(&r.rowState, x.at(row), y.at(row)))
		}
		return out.finish()
	}
}

func lift3[X, Y, Z, R any](f func(*rowState, X, Y, Z) R) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		x, y, z, out := inputOf[X](r, args[0]), inputOf[Y](r, args[1]), inputOf[Z](r, args[2]), outputOf[R](r)
		for row := r.next(0); row < r.rows; row = r.next(row + 1) {
			out.put(row, f(&r.rowState, x.at(row), y.at(row), z.at(row)))
		}
		return out.finish()
	}
}

// liftRows lifts a function with any arguments. It calls open once for each batch, and open returns the function that computes one row.
func liftRows[R any](open func(r *run, args []arrow.Array) func(row int) R) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		f, out := open(r, args), outputOf[R](r)
		for row := r.next(0); row < r.rows; row = r.next(row + 1) {
			out.put(row, f(row))
		}
		return out.finish()
	}
}

// pure1 and pure2 lift functions that never fail and never return NULL.
func pure1[X, R any](f func(X) R) loop { return lift1(func(_ *rowState, x X) R { return f(x) }) }

func pure2[X, Y, R any](f func(X, Y) R) loop {
	return lift2(func(_ *rowState, x X, y Y) R { return f(x, y) })
}

// bulk makes a loop from a function over whole slices. The function must not fail,
// because it also sees the arbitrary values in NULL rows.
func bulk[X, R any](f func(out []R, in []X)) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		out, arr := column.NewFixed[R](r.arena, r.dt, r.rows, r.valid)
		f(out, column.Values[X](args[0]))
		return arr
	}
}

// next returns the first row, from the given one on, in which no argument is NULL. It returns the row count if there is none.
func (r *run) next(row int) int {
	if r.valid == nil {
		return row
	}
	return r.skipNulls(row)
}

func (r *run) skipNulls(row int) int {
	for ; row < r.rows && r.valid.Null(row); row++ {
		if r.builder != nil {
			r.builder.AppendNull()
		}
	}
	return row
}

// An input reads an argument's values as T.
type input[T any] struct {
	fixed   []T
	strings column.Strings
}

func isType[T, U any]() bool {
	_, same := any((*T)(nil)).(*U)
	return same
}

func inputOf[T any](r *run, arr arrow.Array) *input[T] {
	switch {
	case isType[T, string]():
		return &input[T]{strings: column.StringsOf(arr)}
	case isType[T, bool]():
		packed, bools := column.Bools(arr), column.Scratch[bool](r.arena, arr.Len())
		for row := range bools {
			bools[row] = packed.Get(row)
		}
		return &input[T]{fixed: column.Cast[T](bools)}
	}
	return &input[T]{fixed: column.Values[T](arr)}
}

func (in *input[T]) at(row int) T {
	if row < len(in.fixed) {
		return in.fixed[row]
	}
	s := in.strings.String(row)
	return *(*T)(unsafe.Pointer(&s)) // T is string, which the compiler cannot know
}

// An output collects results of type T. Fixed-width values go in fixed, and strings and arrays go in the run's builder.
type output[T any] struct {
	*run
	fixed []T
	array arrow.Array
	nulls column.Validity // the rows that the function made NULL
}

func outputOf[T any](r *run) *output[T] {
	out := &output[T]{run: r}
	switch {
	case isType[T, string]():
		out.builder = column.NewBuilder(r.arena, r.dt, r.rows)
	case isType[T, listResult]():
		out.builder = column.NewBuilder(r.arena, r.dt, r.rows)
		r.elements = out.builder.Child(0)
	case isType[T, bool]():
		out.fixed = column.Scratch[T](r.arena, r.rows)
	default:
		out.fixed, out.array = column.NewFixed[T](r.arena, r.dt, r.rows, r.valid)
	}
	return out
}

func (out *output[T]) put(row int, value T) {
	if row < len(out.fixed) && !out.null {
		out.fixed[row] = value
		return
	}
	out.putSlowly(row, value)
}

// putSlowly handles errors, NULLs, strings and arrays. It is separate so that put stays small.
func (out *output[T]) putSlowly(row int, value T) {
	switch {
	case out.err != nil:
		out.rows = 0 // ends the loop
	case out.builder == nil:
		if out.nulls == nil {
			out.nulls = column.AllValid(out.arena, out.rows)
		}
		out.nulls.SetNull(row)
	case out.null:
		out.builder.AppendNull()
	case out.elements == nil:
		out.builder.AppendString(*(*string)(unsafe.Pointer(&value)))
	default:
		out.builder.EndList()
	}
	out.null = false
}

func (out *output[T]) finish() arrow.Array {
	switch {
	case out.err != nil:
		return nil
	case out.builder != nil:
		return out.builder.Finish()
	case out.array == nil:
		var packed column.Bitmap
		packed, out.array = column.NewBools(out.arena, out.rows, out.valid)
		for row, value := range column.Cast[byte](out.fixed) {
			packed[row>>3] |= value & 1 << (row & 7)
		}
	}
	return column.Mask(out.arena, out.array, out.nulls)
}

// prepare returns a function that gives the compiled form of string argument i, such as a pattern. A constant is
// compiled once, now. Any other value is compiled whenever it differs from the previous row's, which can fail while
// the query runs, so prepare also returns the failure policy that the call needs.
func prepare[P any](c *call, i int, compile func(string) (P, error)) (func(*rowState, string) (P, bool), failurePolicy) {
	if literal, ok := constant(c.args[i]); ok && !literal.IsNull() {
		prepared, err := compile(literal.Text())
		if err != nil {
			c.report(err)
		}
		return func(*rowState, string) (P, bool) { return prepared, true }, neverFails
	}
	return func(c *rowState, source string) (P, bool) {
		if c.memo == nil || c.memoKey != source {
			prepared, err := compile(source)
			if err != nil {
				c.raise(err)
				return prepared, false
			}
			c.memo, c.memoKey = prepared, source
		}
		return c.memo.(P), true
	}, alwaysFails
}

// hints maps the error conditions that a row can cause to advice on avoiding them.
var hints = map[string]string{
	"ARITHMETIC_OVERFLOW":                        "cast to a wider type first, or use try_add, try_subtract or try_multiply to get NULL",
	"BINARY_ARITHMETIC_OVERFLOW":                 "cast to a wider type first, or use try_add, try_subtract or try_multiply to get NULL",
	"CANNOT_PARSE_TIMESTAMP":                     "use try_to_timestamp to get NULL for malformed input",
	"CAST_INVALID_INPUT":                         "use try_cast to get NULL for malformed input",
	"CAST_OVERFLOW":                              "choose a wider type, or use try_cast to get NULL",
	"DIVIDE_BY_ZERO":                             "use try_divide to get NULL",
	"INTERVAL_DIVIDED_BY_ZERO":                   "use try_divide to get NULL",
	"INVALID_ARRAY_INDEX":                        "use get to get NULL for a missing element",
	"INVALID_ARRAY_INDEX_IN_ELEMENT_AT":          "use try_element_at to get NULL for a missing element",
	"INVALID_INDEX_OF_ZERO":                      "the first is 1 and the last is -1",
	"NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION": "choose a decimal with more digits before the point, or use a try_ function to get NULL",
	"REMAINDER_BY_ZERO":                          "use try_mod to get NULL",
}

// addHint adds the standard hint for an error's condition, unless the error already has a hint.
func addHint(err error) error {
	if e, ok := fault.Copy(err); ok && e.Hint == "" && hints[e.Condition] != "" {
		return e.WithHint("%s", hints[e.Condition])
	}
	return err
}
