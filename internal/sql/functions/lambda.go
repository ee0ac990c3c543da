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

// A Lambda is an argument such as x -> x + 1. Its body can be resolved only once
// the function that takes it has said what types its parameters have.
type Lambda struct {
	Arity   int
	Resolve func(params []*types.Type) (*expr.Lambda, error)
}

// Type stands in for that of the body.
func (*Lambda) Type() *types.Type { return types.Null }

// checkLambdas refuses a lambda anywhere but in a parameter named func or finish.
func (b Binder) checkLambdas(f *function, args []expr.Expr) error {
	params := paramNames(f.params)
	for i, arg := range args {
		if _, ok := arg.(*Lambda); ok && (i >= len(params) || params[i] != "func" && params[i] != "finish") {
			return fault.Invalid(b.Position, "INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION", "argument %d of %s cannot be a lambda", i+1, f.name()).
				WithHint("write %s", f.usage())
		}
	}
	return nil
}

// Let returns what use makes of a variable that holds value, which is thereby computed only once.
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

// lambda resolves an argument as a function of the params, of which it must
// declare at least the required ones. Any other expression ignores them all.
func (c *call) lambda(i, required int, params ...*types.Type) *expr.Lambda {
	lambda := &expr.Lambda{Body: c.args[i]}
	if written, ok := c.args[i].(*Lambda); ok {
		lambda.Body = expr.Null(types.Null)
		if written.Arity < required || written.Arity > len(params) {
			c.refuse("INVALID_LAMBDA_FUNCTION_CALL.NUM_ARGS_MISMATCH", "the lambda has %d parameters, where %s gives it %d", written.Arity, c.name, len(params))
		} else if resolved, err := written.Resolve(params[:written.Arity]); err != nil {
			c.report(err)
		} else {
			lambda = resolved
		}
	}
	c.args[i] = lambda
	return lambda
}

// returning is like lambda, for one whose result must be of a given type.
func (c *call) returning(result *types.Type, i, required int, params ...*types.Type) *expr.Lambda {
	lambda := c.lambda(i, required, params...)
	if !convertible(lambda.Type(), result, (*types.Type).Equal) {
		c.mismatch(i, "a lambda that gives "+result.String())
	}
	lambda.Body = c.cast(lambda.Body, result)
	return lambda
}

// repeatable refuses a random value in a lambda that is applied in rounds, whose order depends on the size of a batch.
func (c *call) repeatable(lambda *expr.Lambda) {
	if expr.IsVolatile(lambda) {
		c.report(fault.Failed("UNSUPPORTED_FEATURE", "a random value in the lambda of %s is not supported", c.name).
			WithHint("draw the values first with transform, or use shuffle"))
	}
}

func (c *call) higher(result *types.Type, p policy, kernel expr.HigherKernel) *expr.Call {
	e := c.custom(result, p, nil)
	e.Higher = kernel
	return e
}

// An unnested column of lists has their elements end to end.
type unnested struct {
	arena    *column.Arena
	offsets  []int32 // from zero; a NULL list is empty
	elements arrow.Array
	valid    column.Validity
}

func unnest(a *column.Arena, lists arrow.Array) unnested {
	offsets, elements := liveElements(a, lists)
	return unnested{a, offsets, elements, column.Valid(lists)}
}

func (u unnested) rows() int { return len(u.offsets) - 1 }

func (u unnested) length(row int32) int32 { return u.offsets[row+1] - u.offsets[row] }

// owners returns each element's row.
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

// applyToElements gives f each element and its index.
func (u unnested) applyToElements(f expr.Closure) (arrow.Array, error) {
	owners := u.owners()
	indexes, arr := column.NewFixed[int32](u.arena, arrow.PrimitiveTypes.Int32, len(owners), nil)
	for i, row := range owners {
		indexes[i] = int32(i) - u.offsets[row]
	}
	return f(owners, u.elements, arr)
}

// applyToEntries gives f each key and value of a map.
func (u unnested) applyToEntries(f expr.Closure) (arrow.Array, error) {
	return f(u.owners(), column.Fields(u.elements)...)
}

// with returns lists of the same shape with other elements.
func (u unnested) with(dt arrow.DataType, elements arrow.Array) arrow.Array {
	return column.NewList(u.arena, dt, u.offsets, elements, u.valid)
}
