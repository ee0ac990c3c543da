package physical

import (
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/arrowexec/userstate"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A Process calls a user's function with the rows of each key, in order. Its input has the keys, and then what the function reads.
type Process struct {
	unary
	Logical *plan.Process
	// Initial, if set, gives the keys and their initial states. It runs in the query's first micro-batch.
	Initial Node
	State   *StateSpec
}

// Inputs returns the rows, and then the initial states if there are any.
func (n *Process) Inputs() []Node {
	if n.Initial == nil {
		return []Node{n.Input}
	}
	return []Node{n.Input, n.Initial}
}

func (p *planner) lowerProcess(n *plan.Process) Node {
	in := p.lowerWholeInput(n, true)
	spec := p.stateSpec(n.Position, commitlog.KindProcess, n.Step.SparkName, in.Props().Watermark)
	if spec != nil {
		spec.UsesWatermark = true
	}
	if spec != nil && n.EventTime != nil {
		spec.RunsWhenIdle = true
		in = p.withoutLate(in, spec, timeOf(n.EventTime))
	}
	items := slices.Concat(n.Keys, mapped(n.Row, computed))
	in = p.orderByKey(p.project(in, items), keyOrder{partitionBy: columnsOf(n.Keys), keys: len(n.Keys)})

	process := &Process{unary: p.above(p.pick(in, columnsOf(items))), Logical: n, State: spec}
	process.Columns, process.Order = n.Columns, Order{}
	if n.Initial != nil {
		columns := n.Initial.Output()
		process.Initial = p.exchange(p.pick(p.lower(n.Initial, requireAll(n.Initial)), columns), columns[:len(n.Keys)])
	}
	return process
}

func (n *Process) describe(notation plan.Notation) string {
	return n.Logical.Step.Name + " by " + notation.Columns(columnsOf(n.Logical.Keys)) + ": " + notation.Columns(n.Columns)
}

func (n *Process) build(b *builder) pipeline {
	run, step := &b.program.runtime.Run, n.Logical.Step
	var parts []userstate.Operator
	rows, op := b.stateful(n, n.State, func() arrowexec.Stateful {
		parts = append(parts, step.New(b.env, &run.Clock, n.State == nil))
		return parts[len(parts)-1]
	})
	if step.Time == userstate.ProcessingTime {
		op.Timed = parts
	}
	if n.State != nil {
		n.describeState(op)
	}
	if n.Initial == nil {
		return pipeline{flow: rows.flow}
	}
	initial := pipe(b.build(n.Initial).flow, mapped(parts, userstate.Operator.Initial), b.meter(n))
	return pipeline{flow: func(ctx context.Context, lanes []lane) error {
		if run.Ordinal > 1 {
			return rows.flow(ctx, lanes)
		}
		return inTurn(initial, rows.flow)(ctx, lanes)
	}}
}

func (n *Process) describeState(op *StatefulOperator) {
	step := n.Logical.Step
	op.Variant = step.SparkName
	op.Mode = map[userstate.TimeMode]string{userstate.ProcessingTime: "processing time", userstate.EventTime: "event time"}[step.Time]
	keys := keyColumns(n.Logical, columnsOf(n.Logical.Keys)...)
	for _, name := range step.Variables {
		op.addTable(name, keys, []commitlog.Column{{Name: name, Meaning: commitlog.Meaning{Expr: name}}})
	}
}
