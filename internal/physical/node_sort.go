package physical

import (
	"fmt"
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A Sort orders the rows of a single partition. Rows that tie stay in the order in which they arrived.
type Sort struct {
	unary
	// Keys are columns of the input.
	Keys []plan.SortKey
	// Top, if not zero, is how many of the first rows are wanted.
	Top int
}

func (p *planner) lowerSort(n *plan.Sort, top int) Node {
	return p.sort(p.lowerWholeInput(n, false), n.Keys, top)
}

// sort brings all rows to one worker, and orders them by some keys and then by the order that they had.
func (p *planner) sort(in Node, by []plan.SortKey, top int) Node {
	props := *in.Props()
	items := passThrough(props.Columns)
	var keys []plan.SortKey
	for _, key := range by {
		at := indexOrAdd(&items, key.Expr)
		key.Expr = items[at].Column
		keys = append(keys, key)
	}
	in = p.project(in, items)

	tieBreakers := props.Columns // Unordered rows arrive as the workers happen to run, so their values must decide every tie.
	switch kind := props.Order.Kind; {
	case props.Order.IsPartial:
	case kind == ByArrival, kind == BySequence:
		tieBreakers = nil
		in = p.gather(in)
	case kind == ByValue:
		tieBreakers = props.Order.Columns
	}
	for _, c := range tieBreakers {
		keys = append(keys, plan.SortKey{Expr: c, NullsFirst: true})
	}
	if in.Props().Partitioning != Single {
		in = p.exchange(in, nil)
	}
	sorted := &Sort{unary: p.above(in), Keys: keys, Top: top}
	sorted.Order = Order{Kind: ByArrival}
	return p.pick(sorted, props.Columns)
}

// sortKeys takes keys that are among the given columns.
func sortKeys(keys []plan.SortKey, columns []*expr.Column) []arrowexec.SortKey {
	return mapped(keys, func(key plan.SortKey) arrowexec.SortKey {
		return arrowexec.SortKey{Column: slices.Index(columns, key.Expr.(*expr.Column)), Descending: key.Descending, NullsFirst: key.NullsFirst}
	})
}

func (s *Sort) describe(n plan.Notation) string {
	text := "Sort by " + n.SortKeys(s.Keys)
	if s.Top > 0 {
		text += fmt.Sprint(", top ", s.Top)
	}
	return text
}

func (s *Sort) build(b *builder) pipeline {
	return b.blocking(s, func() arrowexec.Blocking { return arrowexec.NewSort(b.env, sortKeys(s.Keys, s.Columns), s.Top) })
}
