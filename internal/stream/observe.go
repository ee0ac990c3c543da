package stream

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/dense"
	"github.com/arrowstream/arrowstream/progress"
)

// checkObservations refuses two observations of one name. One that is used twice is not two.
func (job *Job) checkObservations() (err error) {
	named := map[string]*plan.Observe{}
	for _, o := range job.Outputs {
		walk(o.Plan, func(n plan.Node) {
			if n, ok := n.(*plan.Observe); ok {
				if other := named[n.Name]; other != nil && other.Origin != n.Origin {
					err = fault.Invalid(n.Origin.Pos(), "DUPLICATED_METRICS_NAME", "two observations are named %q", n.Name).WithHint("rename one")
				}
				named[n.Name] = n
			}
		})
	}
	return err
}

// An observation aggregates the rows that pass a step of the plan, with a tally for each worker.
type observation struct {
	node    *plan.Observe
	tallies []*tally
	// metrics read the results of the node's measures.
	metrics []arrowexec.Expr
	json    render.JSONOptions
}

func (p *program) observation(ctx context.Context, n *plan.Observe, d demand) (stream, error) {
	// Every use of a stream sees the same rows, so one counts them. A table's latest reading is the one in force.
	if p.observations[n.Name] != nil && plan.IsStreaming(n) {
		return p.build(ctx, n.Input, demand{columns: n.Input.Output(), order: d.order})
	}
	in, err := p.inputIn(ctx, n.Input, demand{columns: n.Input.Output(), order: d.order}, needsOrder(n))
	if err != nil {
		return in, err
	}
	var args []plan.Named
	built, results := measures(n.Measures, &args), make([]*expr.Column, len(n.Measures))
	for i, m := range n.Measures {
		results[i] = m.Column
	}
	o := &observation{
		node: n, metrics: p.compile(results, exprsOf(n.Metrics)...),
		json: render.JSONOptions{TimeZone: p.settings.TimeZone, KeepNulls: true, Exact: true},
	}
	p.observations[n.Name] = o
	in = p.checking(in, exprsOf(args))
	return p.through(in, in.columns, func() arrowexec.Operator {
		t := &tally{arena: p.env.NewArena(), args: p.compile(in.columns, exprsOf(args)...), measures: dense.NewMeasures(built)}
		t.measures.Grow(1)
		o.tallies = append(o.tallies, t)
		return t
	}), nil
}

func needsOrder(n *plan.Observe) bool {
	return slices.ContainsFunc(n.Measures, func(m plan.Measure) bool { return m.Aggregate.Ordered }) || plan.IsVolatile(n)
}

// counts names the metrics that count rows of a stream, and so can be added up over micro-batches.
func (o *observation) counts() (names []string) {
	for _, metric := range o.node.Metrics {
		if plan.IsStreaming(o.node) && slices.ContainsFunc(o.node.Measures, func(m plan.Measure) bool {
			return metric.Expr == expr.Expr(m.Column) && !m.Aggregate.Distinct && (m.Aggregate.Name == "count" || m.Aggregate.Name == "count_if")
		}) {
			names = append(names, metric.Column.Name)
		}
	}
	return names
}

// A tally passes batches on, and folds them into its only group.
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

// observed returns the metrics of the micro-batch that has just run, or nil if the query has none.
func (a *assembly) observed() (all map[string]progress.Metrics, err error) {
	if len(a.observations) == 0 {
		return nil, nil
	}
	all = map[string]progress.Metrics{}
	for name, o := range a.observations {
		if all[name], err = o.take(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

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

// goValue goes by way of JSON, so that every report can be marshalled.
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
