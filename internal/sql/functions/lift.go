package functions

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// This file lifts Go functions of single values to kernels. A lifted function
// is called for each row in which no argument is NULL. Its arguments and result
// are bool, string (also for a binary), or the Go type that column.Values uses.
// A string argument is borrowed, and a string result is copied at once.

// A cell is where a lifted function leaves a result that is not simply a value.
type cell struct {
	// elements takes the elements of a result of type listed.
	elements *column.Builder
	scratch  []byte
	spans    []int
	// memo holds what a prepared argument last came to, and memoKey its text.
	memo    any
	memoKey string

	raises bool
	null   bool
	err    error
}

// listed is the result of a function that has appended an array's elements to its cell.
type listed struct{}

// nullIf makes the row's result NULL if the condition holds.
func (c *cell) nullIf(condition bool) { c.null = c.null || condition }

// fail stops the query or makes the row's result NULL, as the call's policy has it.
func (c *cell) fail(condition, format string, args ...any) {
	c.null = true
	if c.raises {
		c.raise(fault.Failed(condition, format, args...))
	}
}

func (c *cell) raise(err error) {
	c.null = true
	if c.raises && c.err == nil {
		c.err = advise(err)
	}
}

// buffer returns empty memory in which to build a string, and keep makes that a result.
func (c *cell) buffer() []byte { return c.scratch[:0] }

func (c *cell) keep(buf []byte) string {
	c.scratch = buf
	return column.AsString(buf)
}

// A loop applies a lifted function to the rows of one batch.
type loop func(r *run, args []arrow.Array) arrow.Array

// A run is one execution of a loop.
type run struct {
	cell
	arena *column.Arena
	dt    arrow.DataType
	rows  int
	valid column.Validity // of the arguments
	// builder takes the results if they are strings or arrays.
	builder *column.Builder
}

func (l loop) kernel(result *types.Type, raises bool) expr.Kernel {
	dt := result.Arrow()
	return func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		r := &run{cell: cell{raises: raises}, arena: a, dt: dt, rows: rows, valid: column.ValidInAll(a, args...)}
		out := l(r, args)
		return out, r.err
	}
}

func lift1[X, R any](f func(*cell, X) R) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		x, out := inputOf[X](r, args[0]), outputOf[R](r)
		for row := r.next(0); row < r.rows; row = r.next(row + 1) {
			out.put(row, f(&r.cell, x.at(row)))
		}
		return out.finish()
	}
}

func lift2[X, Y, R any](f func(*cell, X, Y) R) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		x, y, out := inputOf[X](r, args[0]), inputOf[Y](r, args[1]), outputOf[R](r)
		for row := r.next(0); row < r.rows; row = r.next(row + 1) {
			out.put(row, f(&r.cell, x.at(row), y.at(row)))
		}
		return out.finish()
	}
}

func lift3[X, Y, Z, R any](f func(*cell, X, Y, Z) R) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		x, y, z, out := inputOf[X](r, args[0]), inputOf[Y](r, args[1]), inputOf[Z](r, args[2]), outputOf[R](r)
		for row := r.next(0); row < r.rows; row = r.next(row + 1) {
			out.put(row, f(&r.cell, x.at(row), y.at(row), z.at(row)))
		}
		return out.finish()
	}
}

// liftRows lifts a function of any arguments: open looks at a batch, and what it returns computes a row.
func liftRows[R any](open func(r *run, args []arrow.Array) func(row int) R) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		f, out := open(r, args), outputOf[R](r)
		for row := r.next(0); row < r.rows; row = r.next(row + 1) {
			out.put(row, f(row))
		}
		return out.finish()
	}
}

// pure1 and pure2 lift functions that always have a value.
func pure1[X, R any](f func(X) R) loop { return lift1(func(_ *cell, x X) R { return f(x) }) }

func pure2[X, Y, R any](f func(X, Y) R) loop {
	return lift2(func(_ *cell, x X, y Y) R { return f(x, y) })
}

// bulk makes a loop of a function of slices that cannot fail, and so may also see the values under NULLs.
func bulk[X, R any](f func(out []R, in []X)) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		out, arr := column.NewFixed[R](r.arena, r.dt, r.rows, r.valid)
		f(out, column.Values[X](args[0]))
		return arr
	}
}

// next returns the first row to compute from the given one on, or the row count when there is none.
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

// An output collects results of type T, in fixed or else in the run's builder.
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
	case isType[T, listed]():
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

// prepare returns a function that gives what a string argument compiles to. A
// constant is compiled now, and any other again only when it differs from the
// last row's. It also returns the policy that compiling needs.
func prepare[P any](c *call, i int, compile func(string) (P, error)) (func(*cell, string) (P, bool), policy) {
	if literal, ok := constant(c.args[i]); ok && !literal.IsNull() {
		prepared, err := compile(literal.Text())
		if err != nil {
			c.report(err)
		}
		return func(*cell, string) (P, bool) { return prepared, true }, neverFails
	}
	return func(c *cell, source string) (P, bool) {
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

// remedies are the hints for the faults that rows meet.
var remedies = map[string]string{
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

func advise(err error) error {
	if e, ok := fault.Copy(err); ok && e.Hint == "" && remedies[e.Condition] != "" {
		return e.WithHint("%s", remedies[e.Condition])
	}
	return err
}
