package physical

import (
	"context"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/sql/signature"
	"github.com/arrowstream/arrowstream/kernels"
	"github.com/arrowstream/arrowstream/kernels/vector"
)

// A DivertLate passes its input on, and also lends it to a side plan, which writes the late rows to their table.
type DivertLate struct {
	unary
	// Side starts at a Tap, and gives the columns of the sink for late rows.
	Side Node
}

// Inputs returns the input and then the side plan.
func (d *DivertLate) Inputs() []Node { return []Node{d.Input, d.Side} }

// divertLate copies the rows that an operator is going to drop to the table of late rows, if there is one.
// With windows, those are the rows whose last window has closed.
func (p *planner) divertLate(in Node, spec *StateSpec, time expr.Expr, windows *plan.TimeWindow) Node {
	return p.divert(in, spec, time, func(rows Node, time *expr.Column) Node {
		var lifetime int64
		if windows != nil {
			rows = p.assignPanes(rows, *windows, time)
			lifetime = windows.Size
		}
		return &LateFilter{unary: p.above(rows), State: spec, Time: time, Lifetime: lifetime, Inverted: true}
	})
}

// divertTimeless is divertLate for the rows that an operator is going to drop because their event time is NULL.
func (p *planner) divertTimeless(in Node, spec *StateSpec, time expr.Expr) Node {
	return p.divert(in, spec, time, func(rows Node, time *expr.Column) Node {
		return p.filter(rows, p.call(spec.Position, "isnull", time), rows.Props().Columns)
	})
}

// divert copies some of an operator's input to the table of late rows. Choose picks them, by a column that holds their event time.
func (p *planner) divert(in Node, spec *StateSpec, time expr.Expr, choose func(rows Node, time *expr.Column) Node) Node {
	if spec == nil {
		return in
	}
	kept := among(in.Props().Columns, plan.LateColumns(spec.Logical))
	if kept == nil {
		return in
	}
	spec.KeepsLateRows = true
	d := &DivertLate{unary: p.above(p.checked(in, time))}
	tap := &Tap{leaf{d.Properties}}
	tap.Order = Order{}

	timeItem := computed(time)
	late := choose(p.project(tap, append(passThrough(kept), timeItem)), timeItem.Column)
	stamped := &AddWatermark{unary: p.above(late), State: spec}
	watermark := &expr.Column{T: types.Timestamp}
	stamped.Columns = slices.Concat(stamped.Columns, []*expr.Column{watermark})
	d.Side = p.project(stamped, p.Late.row(kept, p.sourceNames(spec.Logical, kept[0]), watermark))
	for _, conversion := range conversionsOf(p.Late.Plan) {
		d.Side = p.project(d.Side, conversion.Items)
	}
	return d
}

// sourceNames lists the streams below the input of n that has a given column.
func (p *planner) sourceNames(n plan.Node, c *expr.Column) string {
	side := slices.IndexFunc(n.Inputs(), func(input plan.Node) bool { return slices.Contains(input.Output(), c) })
	return p.Secrets.Hide(strings.Join(signature.Sources(n.Inputs()[side]), ", "))
}

func (d *DivertLate) describe(plan.Notation) string { return "DivertLate" }

func (d *DivertLate) build(b *builder) pipeline {
	in := b.build(d.Input)
	source := in.flow
	var onward []lane
	sideBuilder := *b
	sideBuilder.failed = nil // The main plan sets such a row aside, or has done so.
	sideBuilder.tapped = func(ctx context.Context, lanes []lane) error { return source(ctx, fanOut(lanes, onward)) }
	side := sideBuilder.build(d.Side)
	in.flow = func(ctx context.Context, lanes []lane) error {
		onward = lanes
		return side.flow(ctx, lanesInto(ctx, b.program.bindings.Late, len(lanes)))
	}
	return in
}

// A Tap is the leaf of a side plan. It gives the input of the DivertLate above it.
type Tap struct{ leaf }

func (*Tap) describe(plan.Notation) string { return "Tap" }

func (*Tap) build(b *builder) pipeline { return pipeline{flow: b.tapped} }

// An AddWatermark adds a column with the watermark that made an operator's rows late. It is NULL if there is none yet.
type AddWatermark struct {
	unary
	State *StateSpec
}

func (w *AddWatermark) describe(n plan.Notation) string {
	return "AddWatermark: " + n.Columns(w.Columns)
}

func (w *AddWatermark) build(b *builder) pipeline {
	op := b.program.operatorFor(w.State)
	return b.streaming(w, func() arrowexec.Operator { return &watermarkAdder{b.env.NewArena(), &op.Watermark} })
}

type watermarkAdder struct {
	arena     *kernels.Arena
	watermark *arrowexec.Watermark
}

func (w *watermarkAdder) Push(in arrowexec.Batch, emit arrowexec.Emit) error {
	defer w.arena.Reset()
	if w.watermark.Late == arrowexec.NoTime {
		return emit(in.With(column.NewNulls(w.arena, types.Timestamp.Arrow(), in.Rows)))
	}
	values, marks := column.NewFixed[int64](w.arena, types.Timestamp.Arrow(), in.Rows, nil)
	vector.Fill(values, w.watermark.Late)
	return emit(in.With(marks))
}
