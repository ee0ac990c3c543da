package expr

import (
	"bytes"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// Children returns the expressions directly inside e.
func Children(e Expr) []Expr {
	switch e := e.(type) {
	case *Call:
		return e.Args
	case *Coalesce:
		return e.Args
	case *Lambda:
		return []Expr{e.Body}
	case *Case:
		return slices.Concat(e.When, e.Then, []Expr{e.Else})
	case *And:
		return []Expr{e.Left, e.Right}
	case *Or:
		return []Expr{e.Left, e.Right}
	}
	return nil
}

// WithChildren returns a copy of e with new children, which must have the same types and order as those from Children.
func WithChildren(e Expr, children []Expr) Expr {
	switch e := e.(type) {
	case *Call:
		call := *e
		call.Args = children
		return &call
	case *Coalesce:
		return &Coalesce{Args: children}
	case *Lambda:
		return &Lambda{e.Params, children[0]}
	case *Case:
		n := len(e.When)
		return &Case{When: children[:n], Then: children[n : 2*n], Else: children[2*n]}
	case *And:
		return &And{children[0], children[1]}
	case *Or:
		return &Or{children[0], children[1]}
	}
	return e
}

// Replace rewrites e from the top down. Wherever swap returns an expression, that replaces the part and is not searched further.
func Replace(e Expr, swap func(Expr) Expr) Expr {
	if swapped := swap(e); swapped != nil {
		return swapped
	}
	children := slices.Clone(Children(e))
	for i, child := range children {
		children[i] = Replace(child, swap)
	}
	return WithChildren(e, children)
}

// Any reports whether test holds for e or for any expression inside it.
func Any(e Expr, test func(Expr) bool) bool {
	return test(e) || slices.ContainsFunc(Children(e), func(child Expr) bool { return Any(child, test) })
}

// Columns returns the columns that the expressions read, each once. Nil expressions are skipped.
func Columns(exprs ...Expr) []*Column {
	var found []*Column
	seen := map[*Column]bool{}
	for _, e := range exprs {
		Any(e, func(part Expr) bool {
			if c, ok := part.(*Column); ok && !seen[c] {
				seen[c] = true
				found = append(found, c)
			}
			return false
		})
	}
	return found
}

// IsVolatile reports whether e may give different results for equal rows of one batch.
func IsVolatile(e Expr) bool {
	return Any(e, func(part Expr) bool {
		call, ok := part.(*Call)
		return ok && call.Volatile
	})
}

// CanFail reports whether evaluating e can return an error for some row.
func CanFail(e Expr) bool {
	return Any(e, func(part Expr) bool {
		call, ok := part.(*Call)
		return ok && !call.Total
	})
}

// IsConstant reports whether e has one value for all rows of all batches.
func IsConstant(e Expr) bool {
	return !Any(e, func(part Expr) bool {
		switch part := part.(type) {
		case *Column, *Variable, *Clock:
			return true
		case *Call:
			return part.Volatile
		}
		return false
	})
}

// Equal reports whether two expressions always have the same value. Either may be nil.
func Equal(a, b Expr) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return sameNode(a, b) && slices.EqualFunc(Children(a), Children(b), Equal)
}

// sameNode compares two expressions without their children.
func sameNode(a, b Expr) bool {
	switch a := a.(type) {
	case *Literal:
		b, ok := b.(*Literal)
		return ok && a.T.Equal(b.T) &&
			bytes.Equal(column.NewRowEncoder(a.Value).Append(nil, 0), column.NewRowEncoder(b.Value).Append(nil, 0))
	case *Call:
		b, ok := b.(*Call)
		return ok && a.Name == b.Name && a.Detail == b.Detail && a.T.Equal(b.T) && !a.Volatile
	case *Variable:
		b, ok := b.(*Variable)
		return ok && a.Slot == b.Slot && a.T.Equal(b.T)
	case *Lambda:
		b, ok := b.(*Lambda)
		return ok && slices.EqualFunc(a.Params, b.Params, func(x, y *Variable) bool { return sameNode(x, y) })
	case *Case:
		return is[*Case](b)
	case *Coalesce:
		return is[*Coalesce](b)
	case *And:
		return is[*And](b)
	case *Or:
		return is[*Or](b)
	case *Clock:
		return is[*Clock](b)
	}
	return false
}

func is[T Expr](e Expr) bool {
	_, ok := e.(T)
	return ok
}

// Conjuncts splits e at its top-level ANDs. A nil e has none.
func Conjuncts(e Expr) []Expr {
	switch e := e.(type) {
	case nil:
		return nil
	case *And:
		return append(Conjuncts(e.Left), Conjuncts(e.Right)...)
	}
	return []Expr{e}
}

// Conjoin joins expressions with AND. It is the inverse of Conjuncts, and returns nil for an empty list.
func Conjoin(conjuncts []Expr) Expr {
	var all Expr
	for _, conjunct := range conjuncts {
		if all == nil {
			all = conjunct
		} else {
			all = &And{all, conjunct}
		}
	}
	return all
}
