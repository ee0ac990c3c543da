// Package dsl holds the representations of fn.Column and fn.Function. Packages fn and arrowstream both need
// to look inside those types, and keeping the accessors here hides them from users.
//
// Building a column never fails at once. The column carries its first error, which is returned when a query uses it.
package dsl

import (
	"runtime"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
)

// A Column is an unresolved expression with a sort direction, or the first error that occurred in building it.
type Column struct {
	key sql.SortKey
	err error
}

// Wrap returns a column that sorts in ascending order.
func Wrap(e sql.Expr, err error) Column { return Column{sql.SortKey{Expr: e, NullsFirst: true}, err} }

// Sorted returns c with a sort direction. As in Spark, NULLs come first in ascending order and last in descending order.
func Sorted(c Column, descending bool) Column {
	c.key.Descending, c.key.NullsFirst = descending, !descending
	return c
}

// SortKey returns a column's expression with its direction.
func SortKey(c Column) (sql.SortKey, error) {
	if c.err == nil && c.key.Expr == nil {
		c.err = fault.Invalid(Caller().Pos(), "", "a Column was never given a value").WithHint("make it with fn.Col, fn.Lit or fn.Expr")
	}
	return c.key, c.err
}

// Like matches Column and any type that is defined from it, such as fn.Column.
type Like interface {
	~struct {
		key sql.SortKey
		err error
	}
}

// Exprs returns the expressions of columns, or the first of their errors.
func Exprs[C Like](columns ...C) ([]sql.Expr, error) {
	exprs := make([]sql.Expr, len(columns))
	for i, c := range columns {
		key, err := SortKey(Column(c))
		if err != nil {
			return make([]sql.Expr, len(columns)), err
		}
		exprs[i] = key.Expr
	}
	return exprs, nil
}

// Caller returns the position in the user's Go code that is building a query, for use in errors. That
// is the first stack frame outside the root package, fn and this package.
func Caller() sql.At {
	const module = "github.com/arrowstream/arrowstream"
	var stack [12]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(2, stack[:])])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		pkg, ours := strings.CutPrefix(frame.Function, module)
		if !ours || !strings.HasPrefix(pkg, ".") && !strings.HasPrefix(pkg, "/fn.") && !strings.HasPrefix(pkg, "/internal/sql/dsl.") {
			return sql.At{File: frame.File, Line: frame.Line}
		}
	}
	return sql.At{}
}
