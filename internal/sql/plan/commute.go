package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// commutative lists the functions whose arguments may come in any order.
var commutative = []string{"+", "*", "&", "|", "^", "=", "<=>", "greatest", "least"}

// sameValue is like expr.Equal, but also knows that a + b is b + a. Spark matches expressions with grouping keys in this way.
func sameValue(a, b expr.Expr) bool {
	if a == b {
		return true
	}
	left, right := expr.Children(a), expr.Children(b)
	if len(left) == 0 || len(left) != len(right) {
		return len(left) == len(right) && expr.Equal(a, b)
	}
	// Given the same children, two expressions are equal if their own nodes are.
	if !expr.Equal(expr.WithChildren(a, right), b) {
		return false
	}
	if !commutes(a) {
		return slices.EqualFunc(left, right, sameValue)
	}
	left, right = operands(a), operands(b)
	if len(left) != len(right) {
		return false
	}
	for _, operand := range left {
		i := slices.IndexFunc(right, func(other expr.Expr) bool { return sameValue(operand, other) })
		if i < 0 {
			return false
		}
		right = slices.Delete(right, i, i+1)
	}
	return true
}

func commutes(e expr.Expr) bool {
	call, ok := e.(*expr.Call)
	return ok && slices.Contains(commutative, call.Name) || is[*expr.And](e) || is[*expr.Or](e)
}

// operands returns the terms of a chain such as a + b + c, in a new slice.
func operands(e expr.Expr) (terms []expr.Expr) {
	outer, isCall := e.(*expr.Call)
	for _, child := range expr.Children(e) {
		inner, ok := child.(*expr.Call)
		if isCall && ok && inner.Name == outer.Name && inner.T.Equal(outer.T) && inner.Name != "=" && inner.Name != "<=>" {
			terms = append(terms, operands(child)...)
		} else {
			terms = append(terms, child)
		}
	}
	return terms
}
