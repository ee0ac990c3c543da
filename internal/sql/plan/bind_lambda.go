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

// lambda returns a lambda argument. Its body is bound later, when the function that takes it supplies the parameter types.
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

// inside returns a binder for a lambda's body, in which the lambda's parameters are visible.
func (b *binder) inside(e *sql.Lambda, params []*types.Type) *binder {
	inner := *b
	inner.variables = slices.Clone(b.variables)
	for i, name := range e.Parameters {
		inner.variables = append(inner.variables, &expr.Variable{Column: expr.Column{Name: name, T: params[i]}, Slot: len(inner.variables)})
	}
	return &inner
}

// variable returns the innermost lambda parameter that a name starts with, or nil. A parameter hides any column of the same name.
func (b *binder) variable(name *sql.Name) *expr.Variable {
	for _, v := range slices.Backward(b.variables) {
		if len(name.Parts) > 0 && strings.EqualFold(v.Name, name.Parts[0]) {
			return v
		}
	}
	return nil
}

// variableText is how Spark writes every lambda parameter in a generated column name.
const variableText = "namedlambdavariable()"

func (b *binder) lambdaText(e *sql.Lambda) string {
	body := b.inside(e, make([]*types.Type, len(e.Parameters))).sqlText(e.Body)
	return "lambdafunction(" + body + strings.Repeat(", "+variableText, len(e.Parameters)) + ")"
}
