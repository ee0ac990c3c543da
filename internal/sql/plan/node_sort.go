package plan

import (
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Sort orders all the rows of its input.
type Sort struct {
	Unary
	Keys     []SortKey
	Position fault.Position
}

// A SortKey is one term of ORDER BY.
type SortKey struct {
	Expr                   expr.Expr
	Descending, NullsFirst bool
}

func (s *Sort) rewrite(r rewriter) { s.Keys = collect(s.Keys, r.sortKey) }

func (s *Sort) explain(p printer) string { return "Sort by " + columnList(collect(s.Keys, p.sortKey)) }

func (s *Sort) checkStream(mode sinks.Mode) error {
	if mode != sinks.Complete || find(s, aggregatesStream) == nil {
		return fault.Invalid(s.Position, "", "a stream never ends, so it cannot be sorted").
			WithHint("remove ORDER BY, or sort the result of an aggregation in complete mode")
	}
	return nil
}

func (s *Sort) pushFilters(preds []predicate) Node { return pushThrough(s, preds, nil) }

func (s *Sort) pruneColumns(needed columnSet) Node { return pruneInputs(s, needed) }

func (s *Sort) decorrelate(d *decorrelator) (Node, []expr.Expr) { return pullThrough(d, s) }

func (r rewriter) sortKey(key SortKey) SortKey {
	key.Expr = r.expr(key.Expr)
	return key
}

func (p printer) sortKey(key SortKey) string {
	text := p.top(key.Expr)
	if key.Descending {
		text += " DESC"
	}
	switch {
	case key.NullsFirst && key.Descending:
		text += " NULLS FIRST"
	case !key.NullsFirst && !key.Descending:
		text += " NULLS LAST"
	}
	return text
}
