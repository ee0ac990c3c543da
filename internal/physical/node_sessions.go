package physical

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/sql/signature"
	"github.com/arrowstream/arrowstream/window"
)

// Sessions aggregates by session window. Its input has the keys, then the start and end of each row's interval, and then the arguments.
type Sessions struct {
	unary
	Logical *plan.Aggregate
	Options window.SessionOptions
	State   *StateSpec
}

// sessions plans a projection, a filter of the rows whose interval is not empty, the late filter, the exchange and the aggregation.
func (p *planner) sessions(in Node, n *plan.Aggregate) Node {
	spec := p.aggregationSpec(n, in, commitlog.KindSessions, "sessionWindowStateStoreSaveExec")
	hasWatermark := spec != nil && n.Session.Column.EventTime != nil
	in = p.divertTimeless(in, spec, n.Session.Time)
	if hasWatermark {
		in = p.divertLate(in, spec, n.Session.End, nil)
	}

	start, end, keys := computed(n.Session.Time), computed(n.Session.End), columnsOf(n.Keys)
	measures, items := bindMeasures(n.Measures, append(groupKeys(n), start, end))
	in = p.project(in, items)
	in = p.filter(in, p.call(n.Position, "<", start.Column, end.Column), in.Props().Columns)
	if hasWatermark {
		in = p.dropLate(in, spec, end.Column, 0) // Spark does this in complete mode too.
	}
	isOrdered := dependsOnOrder(n.Measures)
	if isOrdered {
		in = p.orderByKey(in, keyOrder{partitionBy: keys, keys: len(keys)})
	} else {
		in = p.exchange(in, keys)
	}
	return &Sessions{unary: p.aggregated(in, n, n.Output()), Logical: n, State: spec, Options: window.SessionOptions{
		Bounds:   n.Session.Column.T.Arrow().(*arrow.StructType),
		Keys:     arrowTypes(keys),
		Measures: measures,
		Ordered:  isOrdered,
		Complete: p.groupsToEmit(n) == arrowexec.AllGroups,
		Scratch:  spec == nil,
	}}
}

func (s *Sessions) describe(n plan.Notation) string {
	return "Sessions" + describeGroups(n, columnsOf(s.Logical.Keys), s.Logical.Measures)
}

func (s *Sessions) build(b *builder) pipeline {
	out, op := b.stateful(s, s.State, func() arrowexec.Stateful { return window.NewSessions(b.env, s.Options) })
	if s.State != nil {
		op.Mode = string(b.program.Plan.Mode)
		s.describeState(op)
	}
	return pipeline{flow: out.flow}
}

func (s *Sessions) describeState(op *StatefulOperator) {
	n := s.Logical
	op.Session = signature.Of(n, n.Session.Column)
	if n.Session.Column.EventTime != nil && !s.Options.Complete {
		op.Inputs[0].Time = signature.Of(n.Input, n.Session.Time)
	}
	values := []commitlog.Column{{Part: "settled"}, {Part: commitlog.PartStart}, {Part: commitlog.PartEnd}}
	op.Empty = make([]arrow.Array, len(values))
	values = append(values, op.measureColumns(n, s.Options.Measures, "")...)
	op.addTable("sessions", keyColumns(n, columnsOf(n.Keys)...), values)
}
