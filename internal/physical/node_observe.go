package physical

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/progress"
)

// An Observe passes rows on, and aggregates each micro-batch of them into named metrics.
type Observe struct {
	unary
	Logical  *plan.Observe
	Measures []arrowexec.Measure
	// Args are what the measures read.
	Args []expr.Expr
}

func (p *planner) lowerObserve(n *plan.Observe, required requirement) Node {
	isOrdered := dependsOnOrder(n.Measures)
	in := p.lowerWholeInput(n, required.order || isOrdered)
	if isOrdered {
		in = p.gather(in)
	}
	measures, args := bindMeasures(n.Measures, nil)
	return &Observe{unary: p.above(p.checked(in, exprsOf(args)...)), Logical: n, Measures: measures, Args: exprsOf(args)}
}

func (o *Observe) describe(n plan.Notation) string {
	n.Name(columnsOf(o.Logical.Metrics))
	return "Observe " + o.Logical.Name + ": " + n.Columns(columnsOf(o.Logical.Metrics))
}

func (o *Observe) build(b *builder) pipeline {
	n, observations := o.Logical, b.program.runtime.observations
	// Every use of a stream sees the same rows, so the first counts them. Of a table, the latest reading counts.
	if observations[n.Name] != nil && plan.IsStreaming(n) {
		return b.build(o.Input)
	}
	observed := &observation{
		node:    n,
		metrics: b.compile(measureResults(n.Measures), exprsOf(n.Metrics)...),
		json:    render.JSONOptions{TimeZone: b.program.timeZone(), KeepNulls: true, Exact: true},
	}
	observations[n.Name] = observed
	return b.streaming(o, func() arrowexec.Operator {
		t := &tally{arena: b.env.NewArena(), args: b.compile(o.Columns, o.Args...), measures: dense.NewMeasures(o.Measures)}
		t.measures.Grow(1)
		observed.tallies = append(observed.tallies, t)
		return t
	})
}

// An observation is the running form of an Observe, with a tally for each partition.
type observation struct {
	node    *plan.Observe
	tallies []*tally
	// metrics read the results of the node's measures.
	metrics []arrowexec.Expr
	json    render.JSONOptions
}

// A tally passes batches on, and folds them into a single group.
type tally struct {
	arena    *kernels.Arena
	args     []arrowexec.Expr
	measures *dense.Measures
}

func (t *tally) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	if err := t.fold(in); err != nil {
		return err
	}
	return emit(in)
}

func (t *tally) fold(in arrowexec.Batch) error {
	defer t.arena.Reset()
	args, err := arrowexec.EvalAll(t.arena, t.args, in)
	if err != nil {
		return err
	}
	groups := column.Scratch[int32](t.arena, in.Rows)
	clear(groups)
	return t.measures.Update(t.arena, groups, arrowexec.Batch{Columns: args, Rows: in.Rows})
}

// ObservedCounts names, by observation, the metrics that count the rows of a stream, and so can be added up over micro-batches.
func (r *Runtime) ObservedCounts() map[string][]string {
	counts := map[string][]string{}
	for name, o := range r.observations {
		for _, metric := range o.node.Metrics {
			isCount := func(m plan.Measure) bool {
				return metric.Expr == expr.Expr(m.Column) && !m.Aggregate.Distinct && (m.Aggregate.Name == "count" || m.Aggregate.Name == "count_if")
			}
			if plan.IsStreaming(o.node) && slices.ContainsFunc(o.node.Measures, isCount) {
				counts[name] = append(counts[name], metric.Column.Name)
			}
		}
	}
	return counts
}

// TakeObserved returns the metrics of the rows since its last call, or nil if the query has no observations.
func (r *Runtime) TakeObserved() (map[string]progress.Metrics, error) {
	if len(r.observations) == 0 {
		return nil, nil
	}
	all := map[string]progress.Metrics{}
	for name, o := range r.observations {
		metrics, err := o.take()
		if err != nil {
			return nil, err
		}
		all[name] = metrics
	}
	return all, nil
}

// take merges all tallies into the first, and computes the metrics. A stream's tallies then start again.
func (o *observation) take() (progress.Metrics, error) {
	a, total, group := o.tallies[0].arena, o.tallies[0].measures, []int32{0}
	defer a.Reset()
	if plan.IsStreaming(o.node) {
		defer total.Reset(group)
	}
	for _, t := range o.tallies[1:] {
		if err := total.Merge(a, group, t.measures.State(a, group)); err != nil {
			return nil, err
		}
		t.measures.Reset(group)
	}
	results, err := total.Results(a, group)
	if err != nil {
		return nil, err
	}
	values, err := arrowexec.EvalAll(a, o.metrics, arrowexec.Batch{Columns: results, Rows: 1})
	if err != nil {
		return nil, err
	}
	metrics := progress.Metrics{}
	for i, m := range o.node.Metrics {
		if metrics[m.Column.Name], err = o.goValue(kernels.Decode(a, values[i]), m.Column.T); err != nil {
			return nil, fmt.Errorf("the metric %s of %s: %w", m.Column.Name, o.node.Name, err)
		}
	}
	return metrics, nil
}

// goValue converts the only row of an array. It goes by way of JSON, so that every report can be marshalled.
func (o *observation) goValue(single arrow.Array, t *types.Type) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(render.JSON(single, t, o.json)(nil, 0)))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	switch number, ok := value.(json.Number); {
	case ok && t.IsIntegral():
		return number.Int64()
	case ok && t.IsFloating():
		return number.Float64()
	}
	return value, err
}
