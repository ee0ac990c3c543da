package physical

import (
	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A SortGroups puts the rows of each key in the order of their values. It runs after an exchange, so on all workers.
type SortGroups struct {
	unary
	// Keys is the number of leading columns that make up the key.
	Keys int
	By   []*expr.Column
	// FirstOnly keeps only the first row of each key, which it finds without sorting.
	FirstOnly bool
}

func (p *planner) sortGroups(in Node, wanted keyOrder) Node {
	n := &SortGroups{unary: p.above(in), Keys: wanted.keys, By: in.Props().Order.Columns, FirstOnly: wanted.firstOnly}
	if !wanted.keepOrder {
		n.Order = Order{}
	}
	return n
}

func (s *SortGroups) describe(n plan.Notation) string {
	name := "SortGroups"
	if s.FirstOnly {
		name = "FirstOfGroups"
	}
	return name + " of " + n.Columns(s.Columns[:s.Keys]) + " by " + n.Columns(s.By)
}

func (s *SortGroups) build(b *builder) pipeline {
	options := arrowexec.GroupSortOptions{Keys: arrowTypes(s.Columns[:s.Keys]), Order: ascending(s, s.By), FirstOnly: s.FirstOnly}
	return b.blocking(s, func() arrowexec.Blocking { return arrowexec.NewGroupSort(b.env, options) })
}
