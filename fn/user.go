package fn

import (
	"cmp"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/typed"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/dsl"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/kernels"
)

// A Function is a user-defined function, which SQL and Call can name once a session has registered it.
//
// Several workers may call it at the same time, and may call it for a row more than once or
// not at all, so equal arguments must give equal results. An error or a panic fails the query.
type Function dsl.Function

// Func1 returns a function that is called for each row. Arguments are cast to the
// parameters' types. Where one is NULL and its parameter cannot be nil, the result is NULL without a call.
func Func1[A, R any](name string, f func(A) (R, error)) Function {
	return rowFunction(name, func(args *struct{ A A }) (R, error) { return f(args.A) })
}

// Func2 is Func1 for two arguments.
func Func2[A, B, R any](name string, f func(A, B) (R, error)) Function {
	return rowFunction(name, func(args *struct {
		A A
		B B
	}) (R, error) {
		return f(args.A, args.B)
	})
}

// Func3 is Func1 for three arguments. For more, take a struct.
func Func3[A, B, C, R any](name string, f func(A, B, C) (R, error)) Function {
	return rowFunction(name, func(args *struct {
		A A
		B B
		C C
	}) (R, error) {
		return f(args.A, args.B, args.C)
	})
}

// rowFunction makes a kernel that decodes each row's arguments into the fields of Args, calls f and encodes the results.
func rowFunction[Args, R any](name string, f func(*Args) (R, error)) Function {
	params, err := typed.For[Args]()
	result, resultErr := typed.For[R]()
	if err = cmp.Or(err, resultErr); err != nil {
		return Function(dsl.NewFunction(nil, err))
	}
	user := &functions.User{Name: name, Params: params.FieldTypes(), Result: result.SQL, ByName: true}
	user.Kernel = func(given []*types.Type) (expr.Kernel, error) {
		decode, err := params.ArgumentDecoder(name, given)
		return func(a *column.Arena, rows int, columns []arrow.Array) (_ arrow.Array, err error) {
			defer fault.RecoverUser(&err, name)
			args, results := make([]Args, rows), make([]R, rows)
			at := typed.Each(args)
			if err := decode(a, columns, at); err != nil {
				return nil, err
			}
			out := typed.Each(results)
			for row := range args {
				if at[row] == nil { // An argument is NULL, and its parameter cannot be nil.
					out[row] = nil
				} else if results[row], err = f(&args[row]); err != nil {
					return nil, fault.OfUser(name, err)
				}
			}
			return result.Encode(a, out), nil
		}, err
	}
	return Function(dsl.NewFunction(user, nil))
}

// ColumnFunc returns a function that is called with whole columns. They have the SQL types in params, and are
// never dictionary-encoded. The function borrows them, and returns an array of the type result with as many rows.
// The engine releases that array, so a function that returns one of its arguments must Retain it.
func ColumnFunc(name string, params []string, result string, f func(args []arrow.Array) (arrow.Array, error)) Function {
	user := &functions.User{Name: name, Params: make([]*types.Type, len(params))}
	var errs error
	parse := func(ddl string) *types.Type {
		t, err := types.Parse(ddl)
		errs = cmp.Or(errs, err)
		return t
	}
	for i, param := range params {
		user.Params[i] = parse(param)
	}
	user.Result = parse(result)
	if len(params) == 0 {
		errs = errors.New("a function of columns needs at least one")
	}
	user.Kernel = func([]*types.Type) (expr.Kernel, error) {
		return func(a *column.Arena, rows int, args []arrow.Array) (_ arrow.Array, err error) {
			defer fault.RecoverUser(&err, name)
			plain := make([]arrow.Array, len(args))
			for i, arg := range args {
				plain[i] = kernels.Decode(a, arg)
			}
			out, err := f(plain)
			if err != nil {
				return nil, fault.OfUser(name, err)
			}
			return adopt(a, user, rows, out)
		}, nil
	}
	return Function(dsl.NewFunction(user, errs))
}

// adopt takes ownership of the array that a ColumnFunc has returned, checks it, and gives it the form that kernels expect.
func adopt(a *column.Arena, user *functions.User, rows int, out arrow.Array) (arrow.Array, error) {
	if out == nil {
		return nil, fault.OfUser(user.Name, errors.New("it returned no array"))
	}
	column.Own(a, out)
	if t, err := types.FromField(arrow.Field{Type: out.DataType()}); err != nil || !t.Equal(user.Result) || out.Len() != rows {
		return nil, fault.Failed("FAILED_EXECUTE_UDF", "%s returned %d rows of %s", user.Name, out.Len(), out.DataType()).
			WithHint("return %d rows of %s", rows, user.Result.Arrow())
	}
	if user.Result.IsNested() {
		return kernels.Concat(a, user.Result.Arrow(), out), nil // Copying gives its fields the declared names.
	}
	return kernels.Decode(a, out), nil
}
