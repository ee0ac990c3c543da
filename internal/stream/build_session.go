package stream

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/window"
)

// sessions builds: a projection of keys, intervals and arguments; a filter of
// the rows that have an interval; the late filter; the exchange; and the aggregation.
func (p *program) sessions(in stream, n *plan.Aggregate, d demand) (stream, error) {
	start, end := computed(n.Session.Time), computed(n.Session.End)
	lasts, err := functions.Binder{Position: n.Position}.Call("<", start.Column, end.Column)
	if err != nil {
		return in, err
	}
	items := append(groupKeys(n), start, end)
	options := window.SessionOptions{
		Bounds: n.Session.Column.T.Arrow().(*arrow.StructType), Keys: typesOf(n.Keys), Measures: measures(n.Measures, &items),
		Ordered: dependsOnOrder(n), Complete: p.groupsGiven(n) == arrowexec.AllGroups, Scratch: !plan.IsStreaming(n),
	}
	op := p.aggregation(in, n, commitlog.KindSessions, "sessionWindowStateStoreSaveExec")
	in = p.divertTimeless(in, op, n.Session.Time)
	if n.Session.Column.EventTime != nil {
		in = p.divertLate(in, op, n.Session.End, nil)
	}
	in = p.project(in, items)
	in = p.filter(in, lasts, in.columns)
	if n.Session.Column.EventTime != nil {
		in = p.dropLate(in, op, end.Column, 0) // as in Spark, also in complete mode
	}
	if options.Ordered {
		in.flow = in.single()
	}
	grouped, parts := p.exchange(in.flow, len(n.Keys))
	op.parts = times(parts, func() arrowexec.Stateful { return window.NewSessions(p.env, options) })
	if plan.IsStreaming(n) {
		op.describeSessions(n, options.Measures)
	}
	return p.settle(stream{flow: drain(grouped, op.parts, &op.watermark), columns: n.Output(), watermark: in.watermark}, d), nil
}
