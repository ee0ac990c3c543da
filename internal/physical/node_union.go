package physical

import (
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A Union gives the rows of each part in turn. The parts have the same number and types of columns.
type Union struct {
	Properties
	Parts []Node
}

// Inputs returns the parts.
func (u *Union) Inputs() []Node { return u.Parts }

func (p *planner) lowerUnion(n *plan.Union, required requirement) Node {
	parts := mapped(n.Parts, func(part plan.Node) Node {
		return p.unionPart(p.lower(part, requirement{columns: part.Output(), order: required.order}), part.Output())
	})
	return p.union(n.Columns, parts...)
}

// unionPart returns exactly the given columns of in. The parts of a union have no order columns
// in common, so a part whose order depends on columns is gathered, which makes it arrive in order.
func (p *planner) unionPart(in Node, columns []*expr.Column) Node {
	if kind := in.Props().Order.Kind; kind == BySequence || kind == ByValue {
		in = p.gather(in)
	}
	return p.pick(in, columns)
}

func (p *planner) union(columns []*expr.Column, parts ...Node) Node {
	u := &Union{Properties: p.source(columns).Properties, Parts: parts}
	for _, part := range parts {
		props := part.Props()
		if props.Partitioning != BySplit {
			u.Partitioning = Mixed
		}
		if props.Order.Kind != ByArrival {
			u.Order = Order{}
		}
		u.Order.IsPartial = u.Order.IsPartial || props.Order.IsPartial
		u.Watermark = u.Watermark.combine(props.Watermark)
		u.Change = max(u.Change, props.Change)
	}
	return u
}

func (u *Union) describe(n plan.Notation) string { return "Union " + n.Columns(u.Columns) }

func (u *Union) build(b *builder) pipeline {
	var flows []flow
	var probes []*probe
	isTraceable := true
	for _, part := range u.Parts {
		built := b.build(part)
		if part.Props().Partitioning == Single {
			built.flow = asOneSplit(built.flow)
		}
		flows = append(flows, built.flow)
		probes = append(probes, built.probes...)
		isTraceable = isTraceable && built.probes != nil
	}
	if !isTraceable {
		probes = nil
	}
	return pipeline{flow: inTurn(flows...), probes: probes}
}
