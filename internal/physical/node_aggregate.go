package physical

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/sql/signature"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/window"
)

// An Aggregate folds the rows of the keys that each worker owns. Its columns are the keys, and then the results.
type Aggregate struct {
	unary
	Logical *plan.Aggregate
	Options arrowexec.AggregateOptions
	// Panes is set if the last key is the start of a pane, from which the operator assembles these windows.
	Panes *window.Fixed
	// Evicts means that the watermark evicts groups.
	Evicts bool
	State  *StateSpec
}

// lowerAggregate plans a projection of keys and arguments, the assignment of panes,
// the late filter, a partial aggregation, the exchange and the final aggregation.
func (p *planner) lowerAggregate(n *plan.Aggregate) Node {
	isOrdered := dependsOnOrder(n.Measures)
	in := p.lowerWholeInput(n, isOrdered)
	if n.Session != nil {
		return p.sessions(in, n)
	}
	spec := p.aggregationSpec(n, in, commitlog.KindAggregate, "stateStoreSave")
	evicts := spec != nil && p.Mode != sinks.Complete
	keys, w := groupKeys(n), n.Window
	evictsByWindow := evicts && w != nil && w.Column.EventTime != nil
	if w != nil {
		in = p.divertTimeless(in, spec, w.Time)
	}
	if evictsByWindow {
		in = p.divertLate(in, spec, w.Time, w)
	}
	if w != nil && w.Size != w.Slide && isOrdered {
		// Panes would be merged in the order of their times, and not in that of the rows, so each window is a key of its own.
		in = p.expandWindows(in, *w)
		keys = append(keys, plan.Named{Column: w.Column, Expr: w.Column})
		w = nil
	}

	options := arrowexec.AggregateOptions{PartitionKeys: len(keys), Output: p.groupsToEmit(n), Scratch: spec == nil}
	if w != nil {
		keys = append(keys, computed(w.Time))
		evicts = evictsByWindow
	} else if evicts {
		keys, evicts = withTimeLast(keys)
		options.PartitionKeys, options.Expires = len(keys), evicts
	}
	if evicts && !evictsByWindow {
		in = p.divertLate(in, spec, keys[len(keys)-1].Expr, nil)
	}
	var items []plan.Named
	keyColumns := columnsOf(keys)
	options.Keys = arrowTypes(keyColumns)
	options.Measures, items = bindMeasures(n.Measures, keys)
	in = p.project(in, items)

	a := &Aggregate{Logical: n, Evicts: evicts, State: spec}
	results := passThrough(n.Output())
	if w != nil {
		a.Panes = new(fixedWindow(*w))
		options = a.Panes.ByPane(options, len(items))
		in = p.assignPanes(in, *w, keyColumns[len(keys)-1])
		results[0] = windowBounds(*w, keyColumns[len(keys)-1])
	}
	if evicts {
		in = p.dropLate(in, spec, keyColumns[len(keys)-1], options.Lifetime)
	}
	partitionBy := keyColumns[:options.PartitionKeys]
	switch {
	case isOrdered:
		in = p.orderByKey(in, keyOrder{partitionBy: partitionBy, keys: len(keys)})
	case p.Workers > 1:
		in = p.exchange(p.partialAggregate(in, n, options), partitionBy)
		options.Partial = true
	default:
		in = p.exchange(in, partitionBy)
	}
	a.Options = options
	a.unary = p.aggregated(in, n, slices.Concat(keyColumns, measureResults(n.Measures)))
	return p.project(a, results)
}

// aggregated starts a node that gives the groups of an aggregation.
func (p *planner) aggregated(in Node, n *plan.Aggregate, columns []*expr.Column) unary {
	u := p.above(in)
	u.Columns, u.Order = columns, Order{}
	switch {
	case !plan.IsStreaming(n):
	case p.Mode == sinks.Update:
		u.Change = Upsert
	case p.Mode == sinks.Complete:
		u.Change = Replace
	}
	return u
}

func (p *planner) aggregationSpec(n *plan.Aggregate, in Node, kind, sparkName string) *StateSpec {
	spec := p.stateSpec(n.Position, kind, sparkName, in.Props().Watermark)
	if spec != nil {
		spec.RunsWhenIdle = p.Mode != sinks.Complete
	}
	return spec
}

func (p *planner) groupsToEmit(n *plan.Aggregate) arrowexec.Output {
	switch {
	case !plan.IsStreaming(n) || p.Mode == sinks.Complete:
		return arrowexec.AllGroups
	case p.Mode == sinks.Update:
		return arrowexec.ChangedGroups
	}
	return arrowexec.ExpiredGroups
}

func measureResults(measures []plan.Measure) []*expr.Column {
	return mapped(measures, func(m plan.Measure) *expr.Column { return m.Column })
}

// groupKeys returns n's keys in the form in which they are compared: two maps are equal whatever the order of their entries.
func groupKeys(n *plan.Aggregate) []plan.Named {
	keys := slices.Clone(n.Keys)
	for i, key := range keys {
		if key.Column.T.Contains(types.KindMap) {
			keys[i].Expr = withSortedMaps(key.Expr)
		}
	}
	return keys
}

// withTimeLast moves the event time among keys to the end, and reports whether there is one. For a window, it adds the window's end.
func withTimeLast(keys []plan.Named) (_ []plan.Named, hasTime bool) {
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

func (a *Aggregate) keys() []*expr.Column { return a.Columns[:len(a.Options.Keys)] }

func (a *Aggregate) describe(n plan.Notation) string {
	text := "Aggregate"
	if a.Options.Partial {
		text = "FinalAggregate"
	}
	if a.Panes != nil {
		text += " into windows of " + describeWindow(n, *a.Panes)
	}
	return text + describeGroups(n, a.keys(), a.Logical.Measures)
}

func describeGroups(n plan.Notation, keys []*expr.Column, measures []plan.Measure) (text string) {
	if len(keys) > 0 {
		text = " by " + n.Columns(keys)
	}
	if len(measures) > 0 {
		text += ": " + n.Measures(measures)
	}
	return text
}

func (a *Aggregate) build(b *builder) pipeline {
	out, op := b.stateful(a, a.State, func() arrowexec.Stateful {
		if a.Panes != nil {
			return window.NewAggregate(b.env, *a.Panes, a.Options)
		}
		return arrowexec.NewAggregate(b.env, a.Options)
	})
	if a.State != nil {
		op.Mode = string(b.program.Plan.Mode)
		a.describeState(op)
	}
	return pipeline{flow: out.flow}
}

func (a *Aggregate) describeState(op *StatefulOperator) {
	n := a.Logical
	if w := n.Window; w != nil {
		op.Window = &commitlog.Window{Size: w.Size, Slide: w.Slide, Offset: w.Offset, Whole: a.Panes == nil}
	}
	var keys []commitlog.Column
	for _, key := range a.keys() {
		switch {
		case slices.Contains(n.Output(), key):
			keys = append(keys, keyColumns(n, key)...)
		case a.Panes != nil:
			keys = append(keys, commitlog.Column{Name: "window", Meaning: signature.OfPane(n), Part: commitlog.PartPane})
		default: // This is the end of a window that is among the keys.
			keys = append(keys, commitlog.Column{Part: commitlog.PartEnd})
		}
	}
	if a.Evicts {
		time := len(keys) - 1
		if keys[time].Expr == "" {
			time = slices.Index(a.keys(), eventTimeOf(a.keys()))
		}
		op.Inputs[0].Time = keys[time].Meaning
	}
	values := op.measureColumns(n, a.Options.Measures, "")
	if a.Panes != nil && a.Panes.Size%a.Panes.Slide != 0 {
		values = append(values, op.measureColumns(n, a.Options.Measures, "head")...)
		values = append(values, commitlog.Column{Part: "hasHead"})
	}
	op.addTable("groups", keys, values)
}
