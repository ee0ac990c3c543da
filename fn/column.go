// Package fn builds the column expressions of DataFrames, under Spark's names.
//
// Where an argument is of type any, it may be a Column or any Go value that Lit accepts.
// No function here returns an error: a mistake is kept inside the Column, and reported when
// its query starts. A SQL function that has no Go counterpart can be used through Call or Expr.
package fn

import (
	"fmt"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A Column is an expression over the columns of a DataFrame. It is immutable.
type Column dsl.Column

// Col refers to a column by name. The name may be qualified, reach into a struct, or end in *.
func Col(name string) Column { return parsed(sql.ParseName(name)) }

// Expr parses a SQL expression, which may end in an alias.
func Expr(text string) Column { return parsed(sql.ParseExpr(text)) }

// parsed wraps the result of parsing, and gives a name or an error the position of the Go call.
func parsed(e sql.Expr, err error) Column {
	at := dsl.Caller()
	switch e := e.(type) {
	case *sql.Name:
		e.At = at
	case *sql.Star:
		e.At = at
	}
	if err != nil {
		err = fmt.Errorf("%s: in the expression, at %w", at.Pos(), err)
	}
	return Column(dsl.Wrap(e, err))
}

// Lit returns a constant: nil, a bool, a signed integer, a float, a string,
// a []byte, a time.Time or a time.Duration. An int is an INT if it fits, and
// otherwise a BIGINT. A Column is returned as it is.
func Lit(value any) Column {
	var literal *expr.Literal
	switch v := value.(type) {
	case Column:
		return v
	case nil:
		literal = expr.Null(types.Null)
	case bool:
		literal = expr.Bool(v)
	case int:
		return Column(dsl.Wrap(&sql.Number{At: dsl.Caller(), Text: fmt.Sprint(v)}, nil))
	case int8:
		literal = expr.Fixed(types.Byte, v)
	case int16:
		literal = expr.Fixed(types.Short, v)
	case int32:
		literal = expr.Fixed(types.Int, v)
	case int64:
		literal = expr.Fixed(types.Long, v)
	case float32:
		literal = expr.Fixed(types.Float, v)
	case float64:
		literal = expr.Fixed(types.Double, v)
	case string:
		literal = expr.String(v)
	case []byte:
		literal = expr.Binary(v)
	case time.Time:
		if err := typed.CheckTime(v); err != nil {
			return Column(dsl.Wrap(nil, fault.At(dsl.Caller().Pos(), err)))
		}
		literal = expr.Fixed(types.Timestamp, v.UnixMicro())
	case time.Duration:
		literal = expr.Fixed(types.Interval(types.Day, types.Second), v.Microseconds())
	default:
		err := fault.Invalid(dsl.Caller().Pos(), "UNSUPPORTED_FEATURE.LITERAL_TYPE", "a Go %T cannot be a SQL constant", value).
			WithHint("convert it to a bool, int64, float64, string, []byte, time.Time or time.Duration")
		return Column(dsl.Wrap(nil, err))
	}
	return Column(dsl.Wrap(&sql.Literal{At: dsl.Caller(), Value: literal}, nil))
}

// Call applies the SQL function of that name. A Go string among the arguments is a constant, not a column.
func Call(name string, args ...any) Column {
	return build(args, func(at sql.At, args []sql.Expr) sql.Expr { return &sql.Call{At: at, Name: name, Args: args} })
}

// builtIn is like Call, but always means the built-in function, even if a user has registered one of that name.
func builtIn(name string, args ...any) Column {
	return build(args, func(at sql.At, args []sql.Expr) sql.Expr {
		return &sql.Call{At: at, Name: name, BuiltIn: true, Args: args}
	})
}

// build makes a column from its arguments. The first error in any of them becomes the error of the result.
func build(args []any, node func(at sql.At, args []sql.Expr) sql.Expr) Column {
	columns := make([]Column, len(args))
	for i, arg := range args {
		columns[i] = Lit(arg)
	}
	exprs, err := dsl.Exprs(columns...)
	return Column(dsl.Wrap(node(dsl.Caller(), exprs), err))
}

// As names the column. A generator that makes several columns takes a name for each.
func (c Column) As(name string, more ...string) Column {
	return build([]any{c}, func(at sql.At, args []sql.Expr) sql.Expr {
		return &sql.As{At: at, Expr: args[0], Names: append([]string{name}, more...)}
	})
}

// Cast converts to a type written in SQL, such as "decimal(8,2)".
func (c Column) Cast(to string) Column {
	t, err := types.Parse(to)
	if err != nil {
		return parsed(nil, err)
	}
	return build([]any{c}, func(at sql.At, args []sql.Expr) sql.Expr { return &sql.Cast{At: at, Expr: args[0], Type: t} })
}

// Field returns a struct's field.
func (c Column) Field(name string) Column {
	return build([]any{c}, func(at sql.At, args []sql.Expr) sql.Expr { return &sql.Field{At: at, Expr: args[0], Name: name} })
}

// Item returns an array's element, counted from 0, or a map's value.
func (c Column) Item(key any) Column {
	return build([]any{c, key}, func(at sql.At, args []sql.Expr) sql.Expr { return &sql.Index{At: at, Expr: args[0], Key: args[1]} })
}

// Asc sorts by the column in ascending order, NULLs first, which is the default.
func (c Column) Asc() Column { return Column(dsl.Sorted(dsl.Column(c), false)) }

// Desc sorts by the column in descending order, NULLs last.
func (c Column) Desc() Column { return Column(dsl.Sorted(dsl.Column(c), true)) }

func asArguments(columns []Column) []any {
	args := make([]any, len(columns))
	for i, c := range columns {
		args[i] = c
	}
	return args
}
