package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A prerequisite adds columns to the input of a clause, before the clause's own expressions are evaluated. It is a
// computed column, a generator whose collection is Expr, a window function, or a subquery.
type prerequisite struct {
	Named
	generate *Generate
	over     *Over
	subquery *subquery
	at       fault.Position
}

func (s prerequisite) isComputed() bool {
	return s.generate == nil && s.over == nil && s.subquery == nil
}

func (s prerequisite) reads() []*expr.Column {
	switch {
	case s.over != nil:
		return reads(s.over)
	case s.subquery != nil:
		return freeColumns(s.subquery.node)
	}
	return expr.Columns(s.Expr)
}

func (s prerequisite) produces() []*expr.Column {
	switch {
	case s.generate != nil:
		return []*expr.Column{s.generate.Index, s.generate.Element}
	case s.over != nil:
		return s.over.results()
	}
	return []*expr.Column{s.Column}
}

// collectPrerequisites returns a list to which b will add the prerequisites of the expressions that it binds.
func (b *binder) collectPrerequisites() *[]prerequisite {
	prerequisites := new([]prerequisite)
	b.require = func(s prerequisite) error {
		*prerequisites = append(*prerequisites, s)
		return nil
	}
	return prerequisites
}

// liftPrerequisites rewrites prerequisites over the aggregation's input so that they read its output. If g is nil, it does nothing.
func (g *grouping) liftPrerequisites(prerequisites []prerequisite) (err error) {
	if g == nil {
		return nil
	}
	for i, s := range prerequisites {
		lift := func(e expr.Expr) expr.Expr {
			if err != nil {
				return e
			}
			var lifted expr.Expr
			if lifted, err = g.lift(e, s.at); err != nil {
				return e
			}
			return lifted
		}
		switch {
		case s.over != nil:
			prerequisites[i].over = rewrite(s.over, lift)
		case s.subquery != nil:
			lifted := substitution{}
			for _, c := range s.reads() {
				lifted[c] = lift(c)
			}
			s.subquery.node = rewriteAll(s.subquery.node, lifted.apply)
		default:
			prerequisites[i].Expr = lift(s.Expr)
		}
		g.computed.add(s.produces()...)
	}
	return err
}

// windowsLast orders prerequisites in three groups. First come those that need no window function, so that HAVING can follow them.
// Then come the window functions, together so that they can share a sort, and last whatever depends on them.
func windowsLast(prerequisites []prerequisite) []prerequisite {
	var before, windows, after []prerequisite
	late := columnSet{}
	for _, s := range prerequisites {
		switch {
		case len(late) > 0 && slices.ContainsFunc(s.reads(), late.has):
			after = append(after, s)
		case s.over != nil:
			windows = append(windows, s)
		default:
			before = append(before, s)
			continue
		}
		late.add(s.produces()...)
	}
	return slices.Concat(before, windows, after)
}

// applyPrerequisites adds nodes for the prerequisites on top of n, using as few as their dependencies
// allow. If they follow an aggregation, g is its grouping, and otherwise nil.
func (a *analyzer) applyPrerequisites(n Node, prerequisites []prerequisite, g *grouping) (Node, error) {
	var (
		open *Project // the last projection, which can take more items while it is the top node
		made columnSet
		base = n
	)
	for _, next := range windowsLast(prerequisites) {
		if next.over != nil || next.subquery != nil {
			if err := a.countAddedNode(next.at); err != nil {
				return nil, err
			}
		}
		switch {
		case next.generate != nil:
			next.generate.Input, next.generate.Collection = n, next.Expr
			n = next.generate
		case next.over != nil:
			if top, ok := n.(*Over); ok && n != base && top.absorbs(next.over) {
				top.Calls = append(top.Calls, next.over.Calls...)
				continue
			}
			next.over.Input, n = n, next.over
			if g != nil && g.firstOver == nil {
				g.firstOver = next.over
			}
		case next.subquery != nil:
			var err error
			if n, err = a.attach(n, next); err != nil {
				return nil, err
			}
			if p, ok := n.(*Project); ok {
				g.trackProjection(p)
			}
		default:
			if n != Node(open) || made.touches(next.Expr) {
				open, made = extend(n), columnSet{}
				n = open
				g.trackProjection(open)
			}
			open.Items = append(open.Items, next.Named)
			made.add(next.Column)
			continue
		}
		if err := a.countTerms(len(n.Output()), next.at); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// trackProjection records a projection above the aggregation, so that measures which are added later can be passed through it.
func (g *grouping) trackProjection(p *Project) {
	if g != nil {
		g.projections = append(g.projections, p)
	}
}
