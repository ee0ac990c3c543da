package physical

import (
	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A builder makes the operators of one plan.
type builder struct {
	program *Program
	env     arrowexec.Env
	// failed takes the rows that fail an expression. It is nil where such a row stops the query.
	failed *failedRows
	// loadsTable means that the plan is the static side of a join or a part of a recursion, whose failing rows can never be set aside.
	loadsTable bool
	// statics collects the static sides of joins, which must be loaded before the plan runs.
	statics *[]*staticSide
	// tapped is the flow of the Tap node, while the side plan of a DivertLate is being built.
	tapped flow
	// previousLevels holds the rows that the steps of the enclosing recursions are applied to.
	previousLevels map[*plan.Loop]arrowexec.Batch
}

// A pipeline is the operators of a node and of all below it.
type pipeline struct {
	flow flow
	// probes can trace the node's rows back to their sources. There are none after an operator that combines rows.
	probes []*probe
}

func (b *builder) build(n Node) pipeline {
	built := n.build(b)
	// A scan counts its rows itself, and only once however many outputs share it.
	if _, isScan := n.(*Scan); n.Props().completes && !isScan {
		built.flow = b.meter(n).counted(built.flow)
	}
	return built
}

func (b *builder) meter(n Node) *Meter { return b.program.runtime.Meter(n.Props().logical) }

// partitions returns how many lanes a node's flow takes.
func (b *builder) partitions(n Node) int {
	if n.Props().Partitioning == Single {
		return 1
	}
	return b.program.runtime.Workers
}

// compile returns evaluators for one goroutine.
func (b *builder) compile(input []*expr.Column, exprs ...expr.Expr) []arrowexec.Expr {
	return expr.CompileAll(exprs, input, &b.program.runtime.Run)
}

// streaming builds a node with one input, whose operator holds no rows back and cannot fail for a row.
func (b *builder) streaming(n Node, create func() arrowexec.Operator) pipeline {
	in := b.build(n.Inputs()[0])
	in.flow = pipe(in.flow, makeEach(b.partitions(n), create), b.meter(n))
	return in
}

// evaluating builds a node with one input, whose operator evaluates expressions and keeps no state.
func (b *builder) evaluating(n Node, e evaluation) pipeline {
	input := n.Inputs()[0]
	in, create := b.catching(b.build(input), input.Props().Columns, e)
	in.flow = pipe(in.flow, makeEach(b.partitions(n), create), b.meter(n))
	return in
}

// blocking builds a node with one input, whose operator holds rows until the micro-batch ends, and no longer.
func (b *builder) blocking(n Node, create func() arrowexec.Blocking) pipeline {
	in := b.build(n.Inputs()[0])
	return pipeline{flow: pipeAndEnd(in.flow, makeEach(b.partitions(n), create), new(noWatermark), b.meter(n))}
}

// stateful builds a node with one input, whose operator has state tables. The spec is nil in a batch query.
func (b *builder) stateful(n Node, spec *StateSpec, create func() arrowexec.Stateful) (pipeline, *StatefulOperator) {
	in := b.build(n.Inputs()[0])
	op := b.program.register(spec)
	op.Parts = makeEach(b.partitions(n), create)
	in.flow = pipeAndEnd(in.flow, op.Parts, &op.Watermark, b.meter(n))
	return in, op
}
