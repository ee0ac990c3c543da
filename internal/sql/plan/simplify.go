package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// simplify folds constants and simplifies boolean logic, from the leaves up.
func simplify(e expr.Expr) expr.Expr {
	switch e := expr.WithChildren(e, collect(expr.Children(e), simplify)).(type) {
	case *expr.Call:
		return simplifyCall(e)
	case *expr.And:
		return simplifyConnective(e, e.Left, e.Right, false)
	case *expr.Or:
		if connected := simplifyConnective(e, e.Left, e.Right, true); connected != expr.Expr(e) {
			return connected
		}
		return factor(e)
	case *expr.Case:
		return simplifyCase(e)
	case *expr.Coalesce:
		return simplifyCoalesce(e)
	case *expr.Lambda:
		return e
	}
	return e
}

func isLiteral(e expr.Expr) bool { return is[*expr.Literal](e) }

func isNull(e expr.Expr) bool {
	l, ok := e.(*expr.Literal)
	return ok && l.IsNull()
}

func isBool(e expr.Expr, value bool) bool {
	l, ok := e.(*expr.Literal)
	return ok && !l.IsNull() && l.IsTrue() == value
}

func neverTrue(e expr.Expr) bool { return isNull(e) || isBool(e, false) }

func simplifyCall(call *expr.Call) expr.Expr {
	switch {
	case call.Strict && slices.ContainsFunc(call.Args, isNull):
		return expr.Null(call.T)
	case !call.Volatile && !slices.ContainsFunc(call.Args, func(arg expr.Expr) bool { return !isLiteral(arg) }):
		// A constant expression that fails is left as it is, so that it fails only if a row reaches it.
		if value, err := expr.Evaluate(call); err == nil {
			return value
		}
	case call.Name == "not":
		return negate(call.Args[0])
	}
	return call
}

// opposites maps each comparison to its negation. This holds even for floats, because Spark's ordering includes NaN.
var opposites = map[string]string{"<": ">=", "<=": ">", ">": "<=", ">=": "<", "isnull": "isnotnull", "isnotnull": "isnull"}

// negate returns NOT e with the negation pushed inward, which exposes conjuncts and time bounds.
func negate(e expr.Expr) expr.Expr {
	switch e := e.(type) {
	case *expr.And:
		return &expr.Or{Left: negate(e.Left), Right: negate(e.Right)}
	case *expr.Or:
		return &expr.And{Left: negate(e.Left), Right: negate(e.Right)}
	case *expr.Call:
		if e.Name == "not" {
			return e.Args[0]
		}
		if name, ok := opposites[e.Name]; ok {
			if opposite := operator(name, e.Args...); opposite != nil {
				return opposite
			}
		}
	}
	return operator("not", e)
}

// simplifyConnective simplifies AND or OR when an operand is constant. The decisive value is
// the one that fixes the result: false for AND, and true for OR.
func simplifyConnective(whole, left, right expr.Expr, decisive bool) expr.Expr {
	switch {
	case isBool(left, decisive) || isBool(right, !decisive):
		return left
	case isBool(right, decisive) || isBool(left, !decisive):
		return right
	case isNull(left) && isNull(right):
		return expr.Null(types.Boolean)
	}
	return whole
}

// factor turns (a AND b) OR (a AND c) into a AND (b OR c), so that a can be a join key or move down.
func factor(or *expr.Or) expr.Expr {
	left, right := expr.Conjuncts(or.Left), expr.Conjuncts(or.Right)
	common := keep(left, func(e expr.Expr) bool { return containsExpr(right, e) && !expr.CanFail(e) })
	if len(common) == 0 {
		return or
	}
	own := func(e expr.Expr) bool { return !containsExpr(common, e) }
	left, right = keep(left, own), keep(right, own)
	if len(left) > 0 && len(right) > 0 {
		common = append(common, &expr.Or{Left: expr.Conjoin(left), Right: expr.Conjoin(right)})
	}
	return expr.Conjoin(common)
}

func containsExpr(exprs []expr.Expr, e expr.Expr) bool {
	return slices.ContainsFunc(exprs, func(other expr.Expr) bool { return expr.Equal(other, e) })
}

func simplifyCase(c *expr.Case) expr.Expr {
	live := &expr.Case{Else: c.Else}
	for i, when := range c.When {
		if isBool(when, true) {
			live.Else = c.Then[i]
			break
		}
		if !neverTrue(when) {
			live.When = append(live.When, when)
			live.Then = append(live.Then, c.Then[i])
		}
	}
	if len(live.When) == 0 {
		return live.Else
	}
	return live
}

func simplifyCoalesce(c *expr.Coalesce) expr.Expr {
	args := slices.DeleteFunc(slices.Clone(c.Args), isNull)
	if i := slices.IndexFunc(args, isLiteral); i >= 0 {
		args = args[:i+1]
	}
	switch len(args) {
	case 0:
		return c.Args[0]
	case 1:
		return args[0]
	}
	return &expr.Coalesce{Args: args}
}
