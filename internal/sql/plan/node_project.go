package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Project computes its output from each input row.
type Project struct {
	Unary
	Items []Named
}

// selectColumns returns a node that outputs exactly these columns of n, in this order.
func selectColumns(n Node, columns []*expr.Column) Node {
	if slices.Equal(n.Output(), columns) {
		return n
	}
	return &Project{Unary{n}, passThrough(columns)}
}

// extend returns a projection of all the columns of n, followed by the items.
func extend(n Node, items ...Named) *Project {
	return &Project{Unary{n}, append(passThrough(n.Output()), items...)}
}

// Output returns the items' columns.
func (p *Project) Output() []*expr.Column { return columnsOf(p.Items) }

func (p *Project) rewrite(r rewriter) { p.Items = r.named(p.Items) }

func (p *Project) explain(pr printer) string {
	return "Project " + columnList(collect(p.Items, pr.named))
}

func (p *Project) originals() map[*expr.Column]*expr.Column {
	output := p.Output()
	originals := map[*expr.Column]*expr.Column{}
	for _, item := range p.Items {
		if c, ok := item.Expr.(*expr.Column); ok && !slices.Contains(output, c) {
			originals[item.Column] = c
		}
	}
	return originals
}

func (*Project) checkStream(sinks.Mode) error { return nil }

func (p *Project) pushFilters(preds []predicate) Node {
	down, stay := splitByDefinitions(p, p.Input, p.Items, preds)
	p.Input = pushFilters(p.Input, down)
	return filter(p, stay)
}

// pruneColumns drops the unused items, and the whole projection if the remaining ones compute nothing.
func (p *Project) pruneColumns(needed columnSet) Node {
	p.Items = keep(p.Items, func(item Named) bool { return needed[item.Column] })
	if !slices.ContainsFunc(p.Items, func(item Named) bool { return !item.passesThrough() }) {
		return pruneWithin(p.Input, setOf(p.Output()))
	}
	read := setOf(reads(p))
	p.Input = pruneWithin(p.Input, read)
	if is[rowGatherer](p.Input) {
		p.Input = selectColumns(p.Input, keep(p.Input.Output(), read.has))
	}
	return p
}

// mergeInputs absorbs a projection directly below, unless that would add work.
func (p *Project) mergeInputs() {
	lower, ok := p.Input.(*Project)
	if !ok {
		return
	}
	if items, ok := inline(p.Items, lower.Items); ok {
		p.Input, p.Items = lower.Input, items
	}
}

// inline rewrites the upper items in terms of the columns that the lower items read.
// It reports false if an expression would then be computed twice or grow too large.
func inline(upper, lower []Named) ([]Named, bool) {
	defined, used := definitions(lower), columnSet{}
	merged := make([]Named, len(upper))
	for i, item := range upper {
		refused := expr.Any(item.Expr, func(part expr.Expr) bool {
			c, ok := part.(*expr.Column)
			if !ok || isCheap(defined[c]) {
				return false
			}
			again := used[c]
			used.add(c)
			// Inside another expression, a volatile one might be skipped for some rows.
			return again || part != item.Expr && (expr.IsVolatile(defined[c]) || size(defined[c])+size(item.Expr) > maxInlinedSize)
		})
		if refused {
			return nil, false
		}
		merged[i] = Named{item.Column, defined.apply(item.Expr)}
	}
	return merged, true
}

// onlyRenames reports whether the projection outputs the values of its input's columns, all of them and in order.
func (p *Project) onlyRenames() bool {
	return slices.EqualFunc(p.Items, p.Input.Output(), func(item Named, c *expr.Column) bool { return item.Expr == expr.Expr(c) })
}

// trackFields also gives each call that can skip unread fields a kernel that does so.
func (p *Project) trackFields(above fieldsRead) fieldsRead {
	below := fieldsRead{}
	for _, c := range p.Input.Output() {
		if c.T.Kind == types.KindStruct {
			below[c] = make([]bool, len(c.T.Fields))
		}
	}
	for i, item := range p.Items {
		wanted := above[item.Column]
		if call, ok := item.Expr.(*expr.Call); ok && call.Narrow != nil && slices.Contains(wanted, false) {
			narrowed := *call
			narrowed.Kernel = call.Narrow(wanted)
			p.Items[i].Expr = &narrowed
		}
		if c, ok := item.Expr.(*expr.Column); ok && wanted != nil {
			below.add(c, func(field int) bool { return wanted[field] })
		} else {
			below.note(item.Expr)
		}
	}
	return below
}

// decorrelate also passes on the input columns that the pulled-up conditions read.
func (p *Project) decorrelate(d *decorrelator) (Node, []expr.Expr) {
	pulled, conditions := pullThrough(d, p)
	missing := setOf(pulled.Input.Output())
	for _, c := range pulled.Output() {
		delete(missing, c)
	}
	pulled.Items = append(pulled.Items, passThrough(keep(expr.Columns(conditions...), missing.has))...)
	return pulled, conditions
}
