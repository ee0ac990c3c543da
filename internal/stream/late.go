package stream

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/window"
)

// A lateTable stands for the late rows of all an output's steps. Its columns are theirs, merged by name and type, and then two of its own.
type lateTable struct {
	plan.Leaf
	// places says which of its columns takes each that a step keeps.
	places map[*expr.Column]*expr.Column
}

// prepareLate makes the plan of the late rows, from the output's optimized one.
func (o *Output) prepareLate(ctx context.Context) error {
	t := &lateTable{places: map[*expr.Column]*expr.Column{}}
	walk(o.Plan, func(step plan.Node) {
		kept := plan.LateColumns(step)
		for _, input := range step.Inputs() {
			own, _ := keeping(kept, input.Output())
			t.add(own)
		}
	})
	if t.Columns == nil {
		return fault.Invalid(o.Position, "", "no row of this query can be late, so there are none to keep").
			WithHint("late rows need a watermark, and then an aggregation, a deduplication, a join of two streams or a function with state")
	}
	t.newColumn("_source", types.String)
	t.newColumn("_watermark", types.Timestamp)
	o.Late.Plan = t
	return o.fit(ctx, o.Late, sinks.Append)
}

// add finds places for the columns of one input of a step.
func (t *lateTable) add(kept []*expr.Column) {
	var taken []*expr.Column
	for _, c := range kept {
		at := slices.IndexFunc(t.Columns, func(place *expr.Column) bool {
			return strings.EqualFold(place.Name, c.Name) && place.T.Equal(c.T) && !slices.Contains(taken, place)
		})
		if at < 0 {
			at = len(t.Columns)
			t.newColumn(c.Name, c.T)
		}
		t.places[c], taken = t.Columns[at], append(taken, t.Columns[at])
	}
}

func (t *lateTable) newColumn(name string, of *types.Type) {
	t.Columns = append(t.Columns, &expr.Column{T: of, Name: freeName(name, func(name string) bool {
		return slices.ContainsFunc(t.Columns, func(c *expr.Column) bool { return strings.EqualFold(c.Name, name) })
	})})
}

// lateRows are the output of a program's late rows.
type lateRows struct {
	*output
	table *lateTable
	// conversions take the table's columns to the sink's.
	conversions []*plan.Project
}

func (p *program) newLateRows(t *Target) *lateRows {
	conversions, table := conversionsOf(t.Plan)
	return &lateRows{output: p.newOutput(t, lateRole), table: table.(*lateTable), conversions: conversions}
}

// conversionsOf returns the projections by which a table was fitted to its sink, in the order in which they apply, and the table.
func conversionsOf(fitted plan.Node) (conversions []*plan.Project, table plan.Node) {
	for {
		step, ok := fitted.(*plan.Project)
		if !ok {
			return conversions, fitted
		}
		conversions, fitted = slices.Insert(conversions, 0, step), step.Input
	}
}

// withoutLate is divertLate and then dropLate, for a step that judges its rows as they come.
func (p *program) withoutLate(in stream, op *operator, eventTime expr.Expr) stream {
	return p.dropLate(p.divertLate(in, op, eventTime, nil), op, eventTime, 0)
}

// divertLate copies the rows that op is going to drop to the output for late rows, if there is one.
// With windows, those are the rows whose last window has closed.
func (p *program) divertLate(in stream, op *operator, eventTime expr.Expr, windows *plan.TimeWindow) stream {
	return p.divert(in, op, eventTime, func(aside stream, judged *expr.Column) stream {
		lifetime := int64(0)
		if windows != nil {
			at := slices.Index(aside.columns, judged)
			aside = p.through(aside, aside.columns, func() arrowexec.Operator { return window.NewPanes(p.env, fixed(*windows), at) })
			lifetime = windows.Size
		}
		return p.through(aside, aside.columns, func() arrowexec.Operator {
			return window.NewLateFilter(p.env, window.LateOptions{
				Time: p.compile(aside.columns, judged)[0], Lifetime: lifetime, Watermark: &op.watermark, Inverted: true,
			})
		})
	})
}

// divertTimeless is divertLate for the rows that op is going to drop because they have no event time.
func (p *program) divertTimeless(in stream, op *operator, eventTime expr.Expr) stream {
	return p.divert(in, op, eventTime, func(aside stream, judged *expr.Column) stream {
		isNull, _ := functions.Binder{}.Call("isnull", judged) // it takes any type
		return p.filter(aside, isNull, aside.columns)
	})
}

// divert copies some of op's input to the output for late rows. Choose picks those, by a column that holds their event time.
func (p *program) divert(in stream, op *operator, eventTime expr.Expr, choose func(aside stream, judged *expr.Column) stream) stream {
	kept, _ := keeping(in.columns, plan.LateColumns(op.node))
	if kept == nil {
		return in
	}
	in = p.checking(in, []expr.Expr{eventTime})
	defer p.stopOnFailure()()
	op.lateSink = p.late.description.Name
	var onward []lane
	source := in.flow
	aside := stream{columns: in.columns, flow: func(ctx context.Context, lanes []lane) error { return source(ctx, fanOut(lanes, onward)) }}

	judged := computed(eventTime)
	aside = choose(p.project(aside, append(passing(kept), judged)), judged.Column)
	aside = p.project(aside, p.late.table.row(op, kept, p.settings.Secrets))
	for _, conversion := range p.late.conversions {
		aside = p.project(aside, conversion.Items)
	}
	in.flow = func(ctx context.Context, lanes []lane) error {
		onward = lanes
		return aside.flow(ctx, p.late.lanes(ctx))
	}
	return in
}

// row computes the table's columns from those that one input of a step keeps.
func (t *lateTable) row(op *operator, kept []*expr.Column, secrets *secret.Set) []plan.Named {
	items := passing(t.Columns)
	for i, place := range t.Columns {
		items[i].Expr = expr.Null(place.T)
		if at := slices.IndexFunc(kept, func(c *expr.Column) bool { return t.places[c] == place }); at >= 0 {
			items[i].Expr = kept[at]
		}
	}
	side := slices.IndexFunc(op.node.Inputs(), func(input plan.Node) bool { return slices.Contains(input.Output(), kept[0]) })
	items[len(items)-2].Expr = expr.String(secrets.Hide(strings.Join(op.Inputs[side].Sources, ", ")))
	items[len(items)-1].Expr = &expr.Call{Name: "watermark", Args: []expr.Expr{kept[0]}, T: types.Timestamp, Total: true,
		Kernel: func(a *kernels.Arena, rows int, _ []arrow.Array) (arrow.Array, error) {
			if op.watermark.Late == arrowexec.NoTime {
				return column.NewNulls(a, types.Timestamp.Arrow(), rows), nil
			}
			values, marks := column.NewFixed[int64](a, types.Timestamp.Arrow(), rows, nil)
			for row := range values {
				values[row] = op.watermark.Late
			}
			return marks, nil
		}}
	return items
}

func (op *operator) warnOfLate(w *warnings, rows int64) {
	message := "rows came after the watermark and were dropped; a longer delay would keep them, and the option lateRowsTable would set them aside"
	if op.lateSink != "" {
		message = "rows came after the watermark, and were set aside in " + op.lateSink
	}
	w.warn(message, "rows", rows, "watermark", time.UnixMicro(op.watermark.Late).UTC())
}
