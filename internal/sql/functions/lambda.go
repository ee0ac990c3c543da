package functions

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A Lambda is an unresolved argument such as x -> x + 1. Its body can be resolved only when
// the function that takes it supplies the types of its parameters.
type Lambda struct {
	Arity   int
	Resolve func(params []*types.Type) (*expr.Lambda, error)
}

// Type returns a placeholder, since the body's type is not yet known.
func (*Lambda) Type() *types.Type { return types.Null }

// checkLambdas refuses a lambda unless the function's parameter at that position is named func or finish.
func (b Binder) checkLambdas(f *function, args []expr.Expr) error {
	params := paramNames(f.params)
	for i, arg := range args {
		if _, ok := arg.(*Lambda); ok && (i >= len(params) || params[i] != "func" && params[i] != "finish") {
			return fault.Invalid(b.Position, "INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION",
				"argument %d of %s cannot be a lambda", i+1, f.name()).
				WithHint("write %s", f.usage())
		}
	}
	return nil
}

// Let binds value to a variable, and returns the expression that use builds from that variable. The
// value is then evaluated only once, however often the variable is used.
func (b Binder) Let(value expr.Expr, use func(expr.Expr) (expr.Expr, error)) (expr.Expr, error) {
	variable := &expr.Variable{Column: expr.Column{Name: "value", T: value.Type()}, Slot: -1}
	body, err := use(variable)
	if err != nil {
		return nil, err
	}
	c := call{Binder: b, name: "let", args: []expr.Expr{value, &expr.Lambda{Params: []*expr.Variable{variable}, Body: body}}}
	return c.higher(body.Type(), neverFails, func(a *column.Arena, rows int, args []arrow.Array, f []expr.Closure) (arrow.Array, error) {
		return f[0](vector.Sequence(a, 0, rows), args[0])
	}), nil
}

// lambda resolves argument i as a lambda over params. The lambda must declare at least the first required of
// them. An argument that is not a lambda is treated as one that ignores its parameters.
func (c *call) lambda(i, required int, params ...*types.Type) *expr.Lambda {
	lambda := &expr.Lambda{Body: c.args[i]}
	if written, ok := c.args[i].(*Lambda); ok {
		lambda.Body = expr.Null(types.Null)
		if written.Arity < required || written.Arity > len(params) {
			c.refuse("INVALID_LAMBDA_FUNCTION_CALL.NUM_ARGS_MISMATCH",
				"the lambda has %d parameters, where %s gives it %d", written.Arity, c.name, len(params))
		} else if resolved, err := written.Resolve(params[:written.Arity]); err != nil {
			c.report(err)
		} else {
			lambda = resolved
		}
	}
	c.args[i] = lambda
	return lambda
}

// returning is like lambda, for a lambda whose result must have the given type.
func (c *call) returning(result *types.Type, i, required int, params ...*types.Type) *expr.Lambda {
	lambda := c.lambda(i, required, params...)
	if !convertible(lambda.Type(), result, (*types.Type).Equal) {
		c.mismatch(i, "a lambda that gives "+result.String())
	}
	lambda.Body = c.cast(lambda.Body, result)
	return lambda
}

// requireDeterministic refuses a random function in a lambda that is applied in rounds. The order of
// its calls, and so the values that it gets, would depend on the batch size.
func (c *call) requireDeterministic(lambda *expr.Lambda) {
	if expr.IsVolatile(lambda) {
		c.report(fault.Failed("UNSUPPORTED_FEATURE", "a random value in the lambda of %s is not supported", c.name).
			WithHint("draw the values first with transform, or use shuffle"))
	}
}

func (c *call) higher(result *types.Type, p failurePolicy, kernel expr.HigherKernel) *expr.Call {
	e := c.custom(result, p, nil)
	e.Higher, e.ParamNulls = kernel, paramNullRules[c.name]
	return e
}

// unnested is a column of lists, viewed as one flat array of their elements.
type unnested struct {
	arena    *column.Arena
	offsets  []int32 // these start at zero, and a NULL list has no elements
	elements arrow.Array
	valid    column.Validity
}

func unnest(a *column.Arena, lists arrow.Array) unnested {
	offsets, elements := liveElements(a, lists)
	return unnested{a, offsets, elements, column.Valid(lists)}
}

func (u unnested) rows() int { return len(u.offsets) - 1 }

func (u unnested) length(row int32) int32 { return u.offsets[row+1] - u.offsets[row] }

// owners returns the row that each element belongs to.
func (u unnested) owners() []int32 {
	owners := column.Scratch[int32](u.arena, int(u.offsets[u.rows()]))
	for row := range u.rows() {
		for i := u.offsets[row]; i < u.offsets[row+1]; i++ {
			owners[i] = int32(row)
		}
	}
	return owners
}

// present returns the rows that are not NULL.
func (u unnested) present() []int32 {
	if u.valid == nil {
		return vector.Sequence(u.arena, 0, u.rows())
	}
	return kernels.SelectBits(u.arena, u.valid, u.rows())
}

// applyToElements calls f on each element and its index within its list.
func (u unnested) applyToElements(f expr.Closure) (arrow.Array, error) {
	owners := u.owners()
	indexes, arr := column.NewFixed[int32](u.arena, arrow.PrimitiveTypes.Int32, len(owners), nil)
	for i, row := range owners {
		indexes[i] = int32(i) - u.offsets[row]
	}
	return f(owners, u.elements, arr)
}

// applyToEntries calls f on the key and value of each map entry.
func (u unnested) applyToEntries(f expr.Closure) (arrow.Array, error) {
	return f(u.owners(), column.Fields(u.elements)...)
}

// with returns lists with the same lengths and NULLs as u, but with the given elements.
func (u unnested) with(dt arrow.DataType, elements arrow.Array) arrow.Array {
	return column.NewList(u.arena, dt, u.offsets, elements, u.valid)
}
