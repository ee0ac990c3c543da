package physical

import (
	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A PartialAggregate shrinks each worker's rows before an exchange. It gives the keys, and then the
// state of each aggregate. A state may take several Arrow columns, which Columns does not list.
type PartialAggregate struct {
	unary
	Logical *plan.Aggregate
	Options arrowexec.AggregateOptions
}

func (p *planner) partialAggregate(in Node, n *plan.Aggregate, options arrowexec.AggregateOptions) Node {
	a := &PartialAggregate{unary: p.above(in), Logical: n, Options: options}
	a.Columns, a.Order = a.Columns[:len(options.Keys)], Order{}
	return a
}

func (a *PartialAggregate) describe(n plan.Notation) string {
	return "PartialAggregate" + describeGroups(n, a.Columns, a.Logical.Measures)
}

func (a *PartialAggregate) build(b *builder) pipeline {
	return b.blocking(a, func() arrowexec.Blocking { return arrowexec.NewPreAggregate(b.env, a.Options) })
}
