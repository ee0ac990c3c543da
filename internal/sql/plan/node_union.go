package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Union outputs the rows of each part in turn. The columns of every part match Columns in number and type.
type Union struct {
	Parts    []Node
	Columns  []*expr.Column
	Position fault.Position
}

// Inputs returns the parts.
func (u *Union) Inputs() []Node { return u.Parts }

// Output returns the columns.
func (u *Union) Output() []*expr.Column { return u.Columns }

func (u *Union) replaceInputs(f func(Node) Node) { u.Parts = collect(u.Parts, f) }

func (u *Union) rewrite(r rewriter) { u.Columns = r.columns(u.Columns) }

func (u *Union) explain(p printer) string { return "Union " + p.columns(u.Columns) }

func (u *Union) originals() map[*expr.Column]*expr.Column {
	originals := map[*expr.Column]*expr.Column{}
	for i, c := range u.Parts[0].Output() {
		originals[u.Columns[i]] = c
	}
	return originals
}

func (u *Union) checkStream(sinks.Mode) error {
	if slices.ContainsFunc(u.Parts, func(part Node) bool { return !IsStreaming(part) }) {
		return fault.Invalid(u.Position, "", "a union cannot mix a stream with a static table").WithHint("read both sides with STREAM(...)")
	}
	return nil
}

func (u *Union) pushFilters(preds []predicate) Node {
	down, stay := splitPredicates(u, preds, anyPredicate)
	u.replaceInputs(func(part Node) Node {
		renamed := substitution{}
		for i, c := range part.Output() {
			renamed[u.Columns[i]] = c
		}
		return pushFilters(part, substitute(down, renamed))
	})
	return filter(u, stay)
}

func (u *Union) pruneColumns(needed columnSet) Node {
	u.replaceInputs(func(part Node) Node { return pruneExactly(part, neededOf(part.Output(), u.Columns, needed)) })
	u.Columns = keep(u.Columns, needed.has)
	return u
}

// mergeInputs flattens nested unions, also where a projection between them only renames columns.
func (u *Union) mergeInputs() {
	var parts []Node
	for _, part := range u.Parts {
		inner := part
		if p, ok := part.(*Project); ok && p.onlyRenames() {
			inner = p.Input
		}
		if nested, ok := inner.(*Union); ok {
			parts = append(parts, nested.Parts...)
		} else {
			parts = append(parts, part)
		}
	}
	u.Parts = parts
}

// decorrelate joins each part with the domain, so that all parts output the outer values as extra columns.
func (u *Union) decorrelate(d *decorrelator) (Node, []expr.Expr) {
	keys := d.copyOuterColumns()
	parts := collect(u.Parts, func(part Node) Node {
		localized, local := d.localize(d.pull(part))
		outerValues := collect(d.columns, func(c *expr.Column) *expr.Column { return local[c].(*expr.Column) })
		return selectColumns(localized, slices.Concat(part.Output(), outerValues))
	})
	return &Union{parts, slices.Concat(u.Columns, columnsOf(keys)), u.Position}, d.domainEqualities(inverse(keys))
}
