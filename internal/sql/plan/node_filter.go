package plan

import (
	"maps"
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Filter keeps the rows for which Condition is true.
type Filter struct {
	Unary
	Condition expr.Expr
}

func (f *Filter) rewrite(r rewriter) { f.Condition = r.expr(f.Condition) }

func (f *Filter) explain(p printer) string { return "Filter " + p.top(f.Condition) }

func (*Filter) checkStream(sinks.Mode) error { return nil }

// pushFilters replaces the node by its conjuncts, which move down ahead of the predicates from above.
func (f *Filter) pushFilters(preds []predicate) Node {
	conjuncts := expr.Conjuncts(f.Condition)
	own := predicates(written, conjuncts...)
	if expr.IsVolatile(f.Condition) {
		// A volatile condition must see the same rows as before, so no predicate from above may move past it.
		down, stay := splitPredicates(f, own, anyPredicate)
		return filter(filter(pushFilters(f.Input, down), stay), preds)
	}
	return pushFilters(f.Input, slices.Concat(own, predicates(implied, notNulls(f, conjuncts...)...), preds))
}

func (f *Filter) constraints() []expr.Expr {
	return append(constraints(f.Input), expr.Conjuncts(f.Condition)...)
}

func (f *Filter) pruneColumns(needed columnSet) Node { return pruneInputs(f, needed) }

func (*Filter) gathersRows() {}

func (f *Filter) trackFields(above fieldsRead) fieldsRead {
	below := maps.Clone(above)
	below.note(f.Condition)
	return below
}

func (f *Filter) decorrelate(d *decorrelator) (Node, []expr.Expr) {
	input, conditions := d.pull(f.Input)
	correlated, own := d.split(f.Condition)
	return filter(input, predicates(written, own...)), append(conditions, correlated...)
}
