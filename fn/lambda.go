package fn

import (
	"crypto/rand"

	"github.com/arrowstream/arrowstream/internal/sql"
)

// Transform applies f to each element of an array. Like the other functions of this
// kind, it calls f only once, to build an expression, and not for each element.
func Transform(array Column, f func(element Column) Column) Column {
	return builtIn("transform", array, unary(f))
}

// Filter keeps the elements of an array for which f is true.
func Filter(array Column, f func(element Column) Column) Column {
	return builtIn("filter", array, unary(f))
}

// Exists tests whether f is true for some element of an array.
func Exists(array Column, f func(element Column) Column) Column {
	return builtIn("exists", array, unary(f))
}

// ForAll tests whether f is true for all elements of an array.
func ForAll(array Column, f func(element Column) Column) Column {
	return builtIn("forall", array, unary(f))
}

// Aggregate folds the elements of an array into a state that begins as start. The result of merge must have the type of start.
func Aggregate(array Column, start any, merge func(state, element Column) Column) Column {
	return builtIn("aggregate", array, start, lambda(2, func(params []Column) Column { return merge(params[0], params[1]) }))
}

func unary(f func(Column) Column) Column {
	return lambda(1, func(params []Column) Column { return f(params[0]) })
}

// lambda builds a SQL lambda. Its parameters get random names, so that they hide no column or parameter of an enclosing lambda.
func lambda(arity int, body func(params []Column) Column) Column {
	names, params := make([]string, arity), make([]Column, arity)
	for i := range names {
		names[i] = "x_" + rand.Text()[:10]
		params[i] = parsed(&sql.Name{Parts: []string{names[i]}}, nil)
	}
	return build([]any{body(params)}, func(at sql.At, args []sql.Expr) sql.Expr {
		return &sql.Lambda{At: at, Parameters: names, Body: args[0]}
	})
}
