package plan

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// BindStandalone resolves an expression that is part of no query, such as a table's constraint, over the given columns.
// The result is converted to a type as by an INSERT, and simplified.
func BindStandalone(e sql.Expr, columns []*expr.Column, result *types.Type, s functions.Settings) (expr.Expr, error) {
	a := newAnalyzer(context.Background(), s) // Without subqueries, binding does no I/O.
	bound, err := a.binder("a table's expression", scopeOf(columns)).bind(e)
	if err != nil {
		return nil, err
	}
	if expr.IsVolatile(bound) {
		return nil, fault.Invalid(e.Pos(), "INVALID_NON_DETERMINISTIC_EXPRESSIONS", "the expression is not deterministic").
			WithHint("leave out functions such as rand and uuid")
	}
	if result.Kind == types.KindBoolean && bound.Type().Kind != types.KindBoolean {
		return nil, fault.Invalid(e.Pos(), "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN", "the expression is %s, not boolean", bound.Type()).
			WithHint("compare it with something, or test it with IS NOT NULL")
	}
	stored, err := a.functions(e.Pos()).Store(bound, result)
	if err != nil {
		return nil, err
	}
	return simplify(stored), nil
}
