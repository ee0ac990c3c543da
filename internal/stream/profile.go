package stream

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/progress"
)

// A profile is the graph of a query's logical operators, each after its inputs, with their meters.
type profile struct {
	operators []progress.Operator
	meters    []*physical.Meter
	// counts names the observed metrics that add up over micro-batches, by observation.
	counts map[string][]string
}

func (e *execution) profile() profile {
	graph := profile{counts: e.ObservedCounts()}
	add := func(m *physical.Meter, name, detail string, inputs ...plan.Node) {
		if slices.Contains(graph.meters, m) { // Outputs that share a scan share its meter.
			return
		}
		op := progress.Operator{Name: name, Detail: detail, Inputs: []int{}}
		for _, input := range inputs {
			op.Inputs = append(op.Inputs, slices.Index(graph.meters, e.Meter(shown(input))))
		}
		graph.operators = append(graph.operators, op)
		graph.meters = append(graph.meters, m)
	}
	for _, p := range e.programs {
		root := p.Plan.Logical
		plan.ExplainNodes(root, p.mode, func(n plan.Node, name, detail string) {
			if shown(n) == n {
				add(e.Meter(n), name, detail, n.Inputs()...)
			}
		})
		add(p.result.meter, "Write", "to "+p.result.description.Name, root)
		if p.failed != nil {
			add(p.failed.meter, "Write", "failed rows to "+p.failed.description.Name, root)
		}
		if p.late != nil {
			add(p.late.meter, "Write", "late rows to "+p.late.description.Name, p.nodesWithLateRows()...)
		}
	}
	return graph
}

func (p *program) nodesWithLateRows() (nodes []plan.Node) {
	for _, op := range p.Operators {
		if op.Spec.KeepsLateRows {
			nodes = append(nodes, op.Spec.Logical)
		}
	}
	return nodes
}

// shown looks through the projections that only pick or rename columns, which cost nothing and would crowd the graph.
func shown(n plan.Node) plan.Node {
	computes := func(item plan.Named) bool {
		_, isColumn := item.Expr.(*expr.Column)
		return !isColumn
	}
	if p, ok := n.(*plan.Project); ok && !slices.ContainsFunc(p.Items, computes) {
		return shown(p.Input)
	}
	return n
}

// read returns the operators with their current totals.
func (p profile) read() []progress.Operator {
	operators := slices.Clone(p.operators)
	for i, m := range p.meters {
		operators[i].OutputRows, operators[i].Time = m.Read()
	}
	return operators
}

// inputProgress reports whether the micro-batch that has been cut has any input.
// It also returns a function that gives the fraction of that input which has been read.
func (e *execution) inputProgress() (hasInput bool, fractionRead func() float64) {
	splits := 0
	for _, s := range e.Streams {
		splits += s.Splits()
	}
	return splits > 0, func() float64 {
		var read int64
		for _, s := range e.Streams {
			read += s.SplitsRead()
		}
		return float64(read) / float64(max(splits, 1))
	}
}
