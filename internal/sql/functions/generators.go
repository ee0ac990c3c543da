package functions

import (
	"slices"
	"strconv"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// The functions in this file that have a nil binding are bound by package plan. They are listed here for the reference.

func generatorFunctions() []function {
	return []function{
		{"explode", "collection", "A row for each element of an array, or for each key and value of a map.", nil},
		{"explode_outer", "collection", "Like explode, but an empty or NULL collection gives one row of NULLs.", nil},
		{"posexplode", "collection", "Like explode, with a first column that holds the position, counted from 0.", nil},
		{"posexplode_outer", "collection", "Like explode_outer, with a first column that holds the position, counted from 0.", nil},
		{"inline", "structs", "A row for each struct of an array, and a column for each field.", nil},
		{"inline_outer", "structs", "Like inline, but an empty or NULL array gives one row of NULLs.", nil},
		{"stack", "rows, expr[, ...]", "Arranges the values in the given number of rows, padded with NULLs.", bindStack},
		{"json_tuple", "json, key[, ...]", "One row, with the value of each key of a JSON object as a string.", bindJSONTuple},
		{"variant_explode", "variant", "A row of pos, key and value for each field of an object, or each element of an array.",
			bindVariantExplode},
		{"variant_explode_outer", "variant", "Like variant_explode, but one row of NULLs instead of none.", bindVariantExplode},
	}
}

func fileFunctions() []function {
	return []function{
		{"input_file_name", "", "The address of the file that the row was read from, or an empty string if the query reads no table.", nil},
	}
}

func windowFunctions() []function {
	return []function{
		{"window", "time, size[, slide[, offset]]", "Each window of the given size that contains the time, as a struct of start and end.", nil},
		{"session_window", "time, gap", "In GROUP BY, groups rows into sessions, in which each row follows the last within the gap.", nil},
		{"window_time", "window", "The last instant of a window. A later operator can use it as its event time.", nil},
	}
}

// Generators returns the names of the functions that produce rows. Of these, Call binds only
// stack, json_tuple and variant_explode, each to an array that has a struct for every row.
func Generators() (names []string) {
	for _, f := range generatorFunctions() {
		names = append(names, f.name())
	}
	return names
}

func bindStack(c *call) expr.Expr {
	const maxRows = 10_000
	count, ok := constant(c.args[0])
	if !ok || count.T.Kind != types.KindInt || count.IsNull() || count.Int() < 1 || count.Int() > maxRows {
		return c.refuse("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "the rows of stack must be a constant int from 1 to %d", maxRows)
	}
	values, rows := c.args[1:], make([]expr.Expr, count.Int())
	width := (len(values) + len(rows) - 1) / len(rows)
	columns := slices.Repeat([]*types.Type{types.Null}, width)
	for i, value := range values {
		if t := &columns[i%width]; (*t).Kind == types.KindNull {
			*t = value.Type()
		} else if !convertible(value.Type(), *t, (*types.Type).Equal) {
			return c.report(fault.Failed("DATATYPE_MISMATCH.STACK_COLUMN_DIFF_TYPES",
				"column %d of stack has both %s and %s", i%width, *t, value.Type()).
				WithHint("convert them with CAST"))
		}
	}
	for row := range rows {
		var fields []expr.Expr
		for i, t := range columns {
			var value expr.Expr = expr.Null(t)
			if at := row*width + i; at < len(values) {
				value = c.cast(values[at], t)
			}
			fields = append(fields, expr.String("col"+strconv.Itoa(i)), value)
		}
		rows[row] = c.apply("named_struct", fields...)
	}
	return c.apply("array", rows...)
}
