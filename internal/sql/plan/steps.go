package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A step adds columns to the rows of a clause, before the clause's own expressions are computed.
// It is a computed column, a generator whose collection is Expr, a window function, or a subquery.
type step struct {
	Named
	generate *Generate
	over     *Over
	subquery *subquery
	at       fault.Position
}

func (s step) isComputed() bool { return s.generate == nil && s.over == nil && s.subquery == nil }

func (s step) reads() []*expr.Column {
	switch {
	case s.over != nil:
		return reads(s.over)
	case s.subquery != nil:
		return freeColumns(s.subquery.node)
	}
	return expr.Columns(s.Expr)
}

func (s step) makes() []*expr.Column {
	switch {
	case s.generate != nil:
		return []*expr.Column{s.generate.Index, s.generate.Element}
	case s.over != nil:
		return s.over.results()
	}
	return []*expr.Column{s.Column}
}

// collecting returns the list to which b adds the steps that its expressions need.
func (b *binder) collecting() *[]step {
	steps := new([]step)
	b.require = func(s step) error { *steps = append(*steps, s); return nil }
	return steps
}

// liftSteps rewrites steps over the input as steps over the groups. Without a grouping it does nothing.
func (g *grouping) liftSteps(steps []step) (err error) {
	if g == nil {
		return nil
	}
	for i, s := range steps {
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
			steps[i].over = rewrite(s.over, lift)
		case s.subquery != nil:
			lifted := substitution{}
			for _, c := range s.reads() {
				lifted[c] = lift(c)
			}
			s.subquery.node = rewriteAll(s.subquery.node, lifted.apply)
		default:
			steps[i].Expr = lift(s.Expr)
		}
		g.computed.add(s.makes()...)
	}
	return err
}

// windowsLast puts first the steps that need no window function, so that HAVING can follow them,
// and then the window functions together, so that they can share a sort.
func windowsLast(steps []step) []step {
	var before, windows, after []step
	late := columnSet{}
	for _, s := range steps {
		switch {
		case len(late) > 0 && slices.ContainsFunc(s.reads(), late.has):
			after = append(after, s)
		case s.over != nil:
			windows = append(windows, s)
		default:
			before = append(before, s)
			continue
		}
		late.add(s.makes()...)
	}
	return slices.Concat(before, windows, after)
}

// stack puts steps over n, in as few nodes as their uses of each other allow. G is the grouping that they follow, or nil.
func (a *analyzer) stack(n Node, steps []step, g *grouping) (Node, error) {
	var (
		open *Project // the last projection, to which more may be added while it is on top
		made columnSet
		base = n
	)
	for _, step := range windowsLast(steps) {
		if step.over != nil || step.subquery != nil {
			if err := a.addStep(step.at); err != nil {
				return nil, err
			}
		}
		switch {
		case step.generate != nil:
			step.generate.Input, step.generate.Collection = n, step.Expr
			n = step.generate
		case step.over != nil:
			if top, ok := n.(*Over); ok && n != base && top.absorbs(step.over) {
				top.Calls = append(top.Calls, step.over.Calls...)
				continue
			}
			step.over.Input, n = n, step.over
			if g != nil && g.firstOver == nil {
				g.firstOver = step.over
			}
		case step.subquery != nil:
			var err error
			if n, err = a.attach(n, step); err != nil {
				return nil, err
			}
			if p, ok := n.(*Project); ok {
				g.carry(p)
			}
		default:
			if n != Node(open) || made.touches(step.Expr) {
				open, made = extend(n), columnSet{}
				n = open
				g.carry(open)
			}
			open.Items = append(open.Items, step.Named)
			made.add(step.Column)
			continue
		}
		if err := a.spend(len(n.Output()), step.at); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (g *grouping) carry(p *Project) {
	if g != nil {
		g.carriers = append(g.carriers, p)
	}
}
