package plan

import (
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

type columnSet map[*expr.Column]bool

func setOf(columns []*expr.Column) columnSet {
	set := make(columnSet, len(columns))
	set.add(columns...)
	return set
}

func (s columnSet) add(columns ...*expr.Column) {
	for _, c := range columns {
		s[c] = true
	}
}

func (s columnSet) has(c *expr.Column) bool { return s[c] }

// covers reports whether e reads only columns of the set.
func (s columnSet) covers(e expr.Expr) bool {
	return !expr.Any(e, func(part expr.Expr) bool {
		c, ok := part.(*expr.Column)
		return ok && !s[c]
	})
}

// touches reports whether e reads at least one column of the set.
func (s columnSet) touches(e expr.Expr) bool {
	return expr.Any(e, func(part expr.Expr) bool {
		c, ok := part.(*expr.Column)
		return ok && s[c]
	})
}

// A substitution maps columns to the expressions that replace them.
type substitution map[*expr.Column]expr.Expr

// definitions maps the column of each item to the item's expression.
func definitions(items []Named) substitution {
	s := make(substitution, len(items))
	for _, item := range items {
		s[item.Column] = item.Expr
	}
	return s
}

func (s substitution) apply(e expr.Expr) expr.Expr {
	return expr.Replace(e, func(part expr.Expr) expr.Expr {
		c, _ := part.(*expr.Column)
		return s[c]
	})
}

func asExprs(columns []*expr.Column) []expr.Expr {
	return collect(columns, func(c *expr.Column) expr.Expr { return c })
}

// eventTimes returns those of the columns that have a watermark.
func eventTimes(columns []*expr.Column) []*expr.Column {
	return keep(columns, func(c *expr.Column) bool { return c.EventTime != nil })
}
