package functions

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

func conditionalFunctions() []function {
	return []function{
		{"if", "condition, then, otherwise", "Gives `then` if the condition is true, and `otherwise` if it is false or NULL.",
			func(c *call) expr.Expr {
				return c.choose(c.args[:1], c.args[1:])
			}},
		{"coalesce", "expr[, ...]", "The first argument that is not NULL.", bindCoalesce},
		{"nvl ifnull", "expr, fallback", "Gives `expr`, or `fallback` if `expr` is NULL.", bindCoalesce},
		{"nvl2", "expr, then, otherwise", "Gives `then` if `expr` is not NULL, and `otherwise` if it is.", func(c *call) expr.Expr {
			return c.choose([]expr.Expr{c.apply("isnotnull", c.args[0])}, c.args[1:])
		}},
		{"nullif", "expr, value", "Gives NULL if `expr` equals `value`, and otherwise `expr`.", bindNullIf},
		{"nullifzero", "expr", "Gives NULL if `expr` is zero, and otherwise `expr`.", withDefault(1, intLiteral(0), bindNullIf)},
		{"zeroifnull", "expr", "Gives zero if `expr` is NULL, and otherwise `expr`.", withDefault(1, intLiteral(0), bindCoalesce)},
		{"greatest", "expr, other[, ...]", "The largest argument that is not NULL.", greatestOrLeast(1)},
		{"least", "expr, other[, ...]", "The smallest argument that is not NULL.", greatestOrLeast(-1)},
		{"raise_error", "message", "Stops the query with the message.", bindRaiseError},
		{"assert_true", "condition[, message]", "Stops the query unless the condition is true.",
			withDefault(1, expr.String("an assertion is not true"), func(c *call) expr.Expr {
				return c.choose(c.args[:1], []expr.Expr{expr.Null(types.Null), c.apply("raise_error", c.args[1])})
			})},
	}
}

// Case returns a CASE expression, with its results cast to a common type. The ELSE branch, otherwise, may be nil.
func (b Binder) Case(when, then []expr.Expr, otherwise expr.Expr) (expr.Expr, error) {
	if otherwise == nil {
		otherwise = expr.Null(types.Null)
	}
	return b.bind("CASE", slices.Concat(when, then, []expr.Expr{otherwise}), func(c *call) expr.Expr {
		return c.choose(c.args[:len(when)], c.args[len(when):])
	})
}

// choose builds a CASE expression. There is one more result than there are conditions, and the last is the ELSE branch.
func (c *call) choose(when, results []expr.Expr) expr.Expr {
	for i, condition := range when {
		if t := condition.Type(); t.Kind != types.KindBoolean && t.Kind != types.KindNull {
			return c.refuse("DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "a condition of %s must be a boolean, not %s", c.name, t)
		}
		when[i] = c.cast(condition, types.Boolean)
	}
	c.unify(results)
	return &expr.Case{When: slices.Clip(when), Then: slices.Clip(results[:len(when)]), Else: results[len(when)]}
}

func bindCoalesce(c *call) expr.Expr {
	c.unify(c.args)
	return &expr.Coalesce{Args: c.args}
}

// bindNullIf does its cast inside the kernel. A CASE would mention the first argument
// twice, which doubles the work at each level of nesting.
func bindNullIf(c *call) expr.Expr {
	value := c.args[0]
	compare := c.comparer(kernels.Equal)
	convert := caster{Settings: c.Settings, raises: c.ANSI}.conversion(value.Type(), c.typeOf(0))
	c.args[0] = value
	e := c.custom(value.Type(), neverFails, func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		converted, err := convert.apply(a, args[0])
		if err != nil {
			return nil, err
		}
		equal := column.Trues(a, compare(a, []arrow.Array{converted, args[1]}))
		return column.Mask(a, args[0], column.Validity(column.Invert(a, equal, rows))), nil
	})
	e.Total = !convert.fails
	return e
}

// greatestOrLeast binds greatest if direction is 1, and least if it is -1.
func greatestOrLeast(direction int) binding {
	return func(c *call) expr.Expr {
		if slices.ContainsFunc(c.args, func(e expr.Expr) bool { return e.Type().Kind == types.KindString }) &&
			slices.ContainsFunc(c.args, func(e expr.Expr) bool { return !convertible(e.Type(), types.String, (*types.Type).Equal) }) {
			return c.refuse("DATATYPE_MISMATCH.DATA_DIFF_TYPES", "%s cannot compare strings with other types", c.name)
		}
		t := c.unify(c.args)
		c.requireOrdered(t)
		dt := t.Arrow()
		return c.custom(t, neverFails, func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
			all := kernels.Concat(a, dt, args...)
			order, valid, best := vector.Comparator(all, all), column.Valid(all), vector.Sequence(a, 0, rows)
			for row := range best {
				for i := row + rows; i < all.Len(); i += rows {
					if !valid.Null(i) && (valid.Null(int(best[row])) || order(i, int(best[row])) == direction) {
						best[row] = int32(i)
					}
				}
			}
			return kernels.Take(a, all, best), nil
		})
	}
}

func bindRaiseError(c *call) expr.Expr {
	c.want(types.String)
	return c.custom(types.Null, alwaysFails, func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		if rows == 0 {
			return column.NewNulls(a, arrow.Null, 0), nil
		}
		return nil, fault.Failed("USER_RAISED_EXCEPTION", "%s", render.Text(args[0], types.String, nil)(nil, 0))
	})
}
