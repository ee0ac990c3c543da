package plan

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// lambda returns an argument whose body is bound when its function asks.
func (b *binder) lambda(e *sql.Lambda) *functions.Lambda {
	return &functions.Lambda{Arity: len(e.Parameters), Resolve: func(params []*types.Type) (*expr.Lambda, error) {
		for i, name := range e.Parameters {
			if indexFold(e.Parameters, name) < i {
				return nil, fault.Invalid(e.Pos(), "INVALID_LAMBDA_FUNCTION_CALL.DUPLICATE_ARG_NAMES", "the lambda has two parameters named %q", name).
					WithHint("rename one")
			}
		}
		inner := b.inside(e, params)
		body, err := inner.bind(e.Body)
		return &expr.Lambda{Params: inner.variables[len(b.variables):], Body: body}, err
	}}
}

// inside returns the binder of a lambda's body.
func (b *binder) inside(e *sql.Lambda, params []*types.Type) *binder {
	inner := *b
	inner.variables = slices.Clone(b.variables)
	for i, name := range e.Parameters {
		inner.variables = append(inner.variables, &expr.Variable{Column: expr.Column{Name: name, T: params[i]}, Slot: len(inner.variables)})
	}
	return &inner
}

// variable returns the innermost parameter that a name begins with, or nil. It hides any column.
func (b *binder) variable(name *sql.Name) *expr.Variable {
	for _, v := range slices.Backward(b.variables) {
		if len(name.Parts) > 0 && strings.EqualFold(v.Name, name.Parts[0]) {
			return v
		}
	}
	return nil
}

// spelledVariable is how Spark writes any parameter in a column's name.
const spelledVariable = "namedlambdavariable()"

func (b *binder) spellLambda(e *sql.Lambda) string {
	body := b.inside(e, make([]*types.Type, len(e.Parameters))).spell(e.Body)
	return "lambdafunction(" + body + strings.Repeat(", "+spelledVariable, len(e.Parameters)) + ")"
}
