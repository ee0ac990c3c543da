package stream

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/window"
)

func dependsOnOrder(n *plan.Aggregate) bool {
	return slices.ContainsFunc(n.Measures, func(m plan.Measure) bool { return m.Aggregate.Ordered })
}

// aggregate builds: a projection of keys and arguments; the assignment of
// panes; the late filter; pre-aggregation; the exchange; and the aggregation.
func (p *program) aggregate(in stream, n *plan.Aggregate, d demand) (stream, error) {
	if n.Session != nil {
		return p.sessions(in, n, d)
	}
	keys, w := groupKeys(n), n.Window
	op := p.aggregation(in, n, commitlog.KindAggregate, "stateStoreSave")
	evicts := plan.IsStreaming(n) && p.mode != sinks.Complete
	byWindow := w != nil && w.Column.EventTime != nil
	if w != nil {
		in = p.divertTimeless(in, op, w.Time)
	}
	if evicts && byWindow {
		in = p.divertLate(in, op, w.Time, w)
	}
	if w != nil && w.Size != w.Slide && dependsOnOrder(n) {
		// Panes would merge in order of time, and not in the rows' own.
		in = p.expand(in, *w)
		keys, w = append(keys, plan.Named{Column: w.Column, Expr: w.Column}), nil
	}
	g := arrowexec.AggregateOptions{Placing: len(keys), Output: p.groupsGiven(n), Scratch: !plan.IsStreaming(n)}
	if w != nil {
		keys = append(keys, computed(w.Time))
		evicts = evicts && byWindow
	} else if evicts {
		keys, g.Expires = withTimeLast(keys)
		g.Placing, evicts = len(keys), g.Expires
	}
	if evicts && !byWindow {
		in = p.divertLate(in, op, keys[len(keys)-1].Expr, nil)
	}
	items := slices.Clone(keys)
	g.Keys, g.Measures = typesOf(keys), measures(n.Measures, &items)
	in = p.project(in, items)
	if w != nil {
		g = fixed(*w).ByPane(g, len(items))
		in = p.through(in, in.columns, func() arrowexec.Operator { return window.NewPanes(p.env, fixed(*w), len(keys)-1) })
	}
	if evicts {
		in = p.dropLate(in, op, keys[len(keys)-1].Column, g.Lifetime)
	}
	grouped, parts := p.exchangeGroups(in, &g, dependsOnOrder(n))
	op.parts = times(parts, func() arrowexec.Stateful {
		if w != nil {
			return window.NewAggregate(p.env, fixed(*w), g)
		}
		return arrowexec.NewAggregate(p.env, g)
	})
	if plan.IsStreaming(n) {
		op.describeAggregate(n, keys, g.Measures, w != nil, evicts)
	}

	out := stream{flow: drain(grouped, op.parts, &op.watermark), columns: slices.Clone(in.columns[:len(keys)]), watermark: in.watermark}
	for _, m := range n.Measures {
		out.columns = append(out.columns, m.Column)
	}
	results := passing(n.Output())
	if w != nil {
		results[0] = bounds(*w, keys[len(keys)-1].Column)
	}
	return p.settle(p.project(out, results), d), nil
}

// groupKeys returns n's keys in the form in which they are compared: two maps are equal whatever the order of their entries.
func groupKeys(n *plan.Aggregate) []plan.Named {
	keys := slices.Clone(n.Keys)
	for i, key := range keys {
		if key.Column.T.Contains(types.KindMap) {
			keys[i].Expr = &expr.Call{
				Name: "map_sort", Args: []expr.Expr{key.Expr}, T: key.Column.T, Strict: true, Total: true,
				Kernel: func(a *kernels.Arena, _ int, args []arrow.Array) (arrow.Array, error) {
					return sortMaps(a, args[0]), nil
				},
			}
		}
	}
	return keys
}

// aggregation returns the step that holds n's groups, which is registered as stateful only on a stream.
func (p *program) aggregation(in stream, n *plan.Aggregate, kind, sparkName string) *operator {
	if !plan.IsStreaming(n) {
		return &operator{watermark: unmarked}
	}
	op := p.stateful(n, n.Position, kind, sparkName, in)
	op.Mode, op.idles = string(p.mode), p.mode != sinks.Complete
	return op
}

func (p *program) groupsGiven(n plan.Node) arrowexec.Output {
	switch {
	case !plan.IsStreaming(n) || p.mode == sinks.Complete:
		return arrowexec.AllGroups
	case p.mode == sinks.Update:
		return arrowexec.ChangedGroups
	}
	return arrowexec.ExpiredGroups
}

// exchangeGroups returns a flow in which each group takes one of the first parts lanes.
func (p *program) exchangeGroups(in stream, g *arrowexec.AggregateOptions, ordered bool) (grouped flow, parts int) {
	switch {
	case ordered:
		in.flow = in.single()
	case p.settings.Workers > 1:
		grouping := *g
		pre := times(p.settings.Workers, func() arrowexec.Blocking { return arrowexec.NewPreAggregate(p.env, grouping) })
		in.flow, g.Partial = drain(in.flow, pre, &unmarked), true
	}
	return p.exchange(in.flow, g.Placing)
}

// exchange spreads rows by their first columns. Without any, they all take the first lane.
func (p *program) exchange(in flow, placing int) (spread flow, parts int) {
	if placing == 0 {
		return funnel(in), 1
	}
	keys := make([]int, placing)
	for i := range keys {
		keys[i] = i
	}
	return shuffle(in, p.env, keys, p.settings.Workers), p.settings.Workers
}

// withTimeLast puts the event time among keys last, if there is one. For a window it adds the end.
func withTimeLast(keys []plan.Named) ([]plan.Named, bool) {
	at := slices.IndexFunc(keys, func(key plan.Named) bool { return key.Column.EventTime != nil })
	if at < 0 {
		return keys, false
	}
	time := keys[at]
	if time.Column.T.Kind == types.KindStruct {
		return append(keys, computed(timeOf(time.Expr))), true
	}
	return append(slices.Delete(keys, at, at+1), time), true
}

// timeOf returns the time by which a watermark judges an event-time value: itself, or a window's end.
func timeOf(e expr.Expr) expr.Expr {
	if e.Type().Kind == types.KindStruct {
		return functions.FieldAt(e, 1)
	}
	return e
}

func typesOf(items []plan.Named) []arrow.DataType {
	dts := make([]arrow.DataType, len(items))
	for i, item := range items {
		dts[i] = item.Column.T.Arrow()
	}
	return dts
}

// measures adds what the aggregates read to items, each expression once.
func measures(planned []plan.Measure, items *[]plan.Named) []arrowexec.Measure {
	// The keys are not shared, as an operator may replace one, such as a time by its pane.
	keys := len(*items)
	columnFor := func(e expr.Expr) int {
		at := slices.IndexFunc((*items)[keys:], func(item plan.Named) bool { return expr.Equal(item.Expr, e) })
		if at < 0 {
			*items = append(*items, computed(e))
			return len(*items) - 1
		}
		return keys + at
	}
	built := make([]arrowexec.Measure, len(planned))
	for i, m := range planned {
		aggregate := m.Aggregate
		var args []int
		var argTypes []arrow.DataType
		for _, arg := range aggregate.Args {
			if aggregate.Filter != nil && expr.CanFail(arg) {
				arg = &expr.Case{When: []expr.Expr{aggregate.Filter}, Then: []expr.Expr{arg}, Else: expr.Null(arg.Type())}
			}
			args, argTypes = append(args, columnFor(arg)), append(argTypes, arg.Type().Arrow())
		}
		built[i] = dense.NewMeasure(func() dense.Accumulator {
			if aggregate.Distinct {
				return placed{dense.NewDistinct(aggregate.New(), argTypes), aggregate.Position}
			}
			return placed{aggregate.New(), aggregate.Position}
		}, args...)
		if aggregate.Filter != nil {
			built[i] = dense.Filtered(built[i], columnFor(aggregate.Filter))
		}
	}
	return built
}

// placed gives an accumulator's errors their place in the query.
type placed struct {
	dense.Accumulator
	at fault.Position
}

func (p placed) Update(a *kernels.Arena, ids []int32, args []arrow.Array) error {
	return fault.At(p.at, p.Accumulator.Update(a, ids, args))
}

func (p placed) Merge(a *kernels.Arena, ids []int32, state []arrow.Array) error {
	return fault.At(p.at, p.Accumulator.Merge(a, ids, state))
}

func (p placed) Result(a *kernels.Arena, ids []int32) (arrow.Array, error) {
	result, err := p.Accumulator.Result(a, ids)
	return result, fault.At(p.at, err)
}
