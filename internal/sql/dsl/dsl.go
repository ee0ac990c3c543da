// Package dsl is the inside of fn.Column, which packages fn and arrowstream both need and users do not.
package dsl

import (
	"runtime"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
)

// A Column is an unresolved expression, or the first error made in building it.
type Column struct {
	key sql.SortKey
	err error
}

// Wrap returns a column that sorts in ascending order.
func Wrap(e sql.Expr, err error) Column { return Column{sql.SortKey{Expr: e, NullsFirst: true}, err} }

// Sorted returns c with a direction.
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

// Like is any type that is defined as a Column.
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

// Caller returns the line of the user's Go code that is building a query, for its errors.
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
