// Package stream turns a plan into operators, and drives micro-batches through them.
//
// Operators are made once, when a query starts, with a copy for each worker. A
// micro-batch then runs the flow of each output, all fed by one reading of the sources,
// and saves the state that changed. While the next one does the same, it stages its
// outputs, commits and publishes. A batch query is one run of the same flow.
package stream

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/window"
)

// A stream is the flow of a plan node, and what is known of its rows.
type stream struct {
	flow    flow
	columns []*expr.Column
	// ordered means that the rows have an order, which sequence can recover.
	ordered bool
	// watermark gives the time before which no more rows are due here, given the query's watermark.
	watermark func(query int64) int64
	// probes can trace the rows back to their sources. There are none after a step that combines rows.
	probes []*probe
}

func noWatermark(int64) int64 { return arrowexec.NoTime }

// A program is the plan of one output, made ready to run.
type program struct {
	*assembly
	// at is the place of the statement.
	at       fault.Position
	settings Settings
	mode     sinks.Mode

	// key names the output in the checkpoint, and reads tells it from others with the same sink.
	key, reads string
	output     *output
	flow       flow
	// late is nil unless late rows are kept, and failed unless those that fail an expression are.
	late   *lateRows
	failed *failedRows
	// fields are the paths of the fields that its input has, or has had.
	fields []string

	// streams are the scans that feed it.
	streams []*scan
	// lastScan is the latest stream that it reads, of those built so far.
	lastScan *scan
	clauses  []*clause
	steps    []*operator
	// lookups are the static sides of joins that read the changing tables.
	lookups  []*lookup
	changing []*scan
	// conditions are the filters that directly follow the scans of tables.
	conditions map[*plan.Scan]expr.Expr
}

// A demand is what a node's consumer asks of it.
type demand struct {
	// columns are those that it reads. A node may give more.
	columns []*expr.Column
	// order means that its result depends on the order of the rows.
	order bool
}

// build makes the operators for n. It reads the static side of each join.
func (p *program) build(ctx context.Context, n plan.Node, d demand) (stream, error) {
	out, err := p.buildStep(ctx, n, d)
	return p.measured(n, out), err
}

func (p *program) buildStep(ctx context.Context, n plan.Node, d demand) (stream, error) {
	switch n := n.(type) {
	case *plan.Scan:
		return p.scan(n), nil
	case *plan.Values:
		return p.values(n), nil
	case *plan.Range:
		return p.numbers(n), nil
	case *plan.Union:
		return p.union(ctx, n, d)
	case *plan.Join:
		return p.join(ctx, n, d)
	case *plan.Limit:
		return p.limit(ctx, n)
	case *plan.Over:
		return p.over(ctx, n)
	case *plan.Sort:
		return p.sortNode(ctx, n, 0)
	case *plan.Observe:
		return p.observation(ctx, n, d)
	}
	in, err := p.input(ctx, n, demandOf(n, d))
	if err != nil {
		return in, err
	}
	switch n := n.(type) {
	case *plan.Project:
		return p.project(in, n.Items), nil
	case *plan.Filter:
		return p.filter(in, n.Condition, d.columns), nil
	case *plan.Generate:
		return p.generate(in, n, d.columns), nil
	case *plan.Watermark:
		return p.observe(in, n)
	case *plan.Window:
		return p.expand(in, n.TimeWindow), nil
	case *plan.Aggregate:
		return p.aggregate(in, n, d)
	case *plan.Process:
		return p.process(ctx, in, n, d)
	case *plan.Deduplicate:
		return p.deduplicate(in, n, d)
	}
	return in, fmt.Errorf("stream: no operator for %T", n)
}

// input builds the only input of n. If n draws random values, one worker gets
// all the rows in order, so that each row gets the same value in every run.
func (p *program) input(ctx context.Context, n plan.Node, d demand) (stream, error) {
	return p.inputIn(ctx, n.Inputs()[0], d, plan.IsVolatile(n))
}

// inputIn builds n, and if order is set gives all its rows to the first worker, in order.
func (p *program) inputIn(ctx context.Context, n plan.Node, d demand, order bool) (stream, error) {
	if !order {
		return p.build(ctx, n, d)
	}
	d.order = true
	in, err := p.build(ctx, n, d)
	if err != nil {
		return in, err
	}
	in = p.settle(in, d)
	rows := in.single()
	in.flow = func(ctx context.Context, lanes []lane) error {
		defer lanes[0].begin()()
		return rows(ctx, lanes)
	}
	return in, nil
}

// demandOf returns what a node with one input asks of it.
func demandOf(n plan.Node, d demand) demand {
	asked := demand{columns: n.Inputs()[0].Output(), order: d.order}
	switch n := n.(type) {
	case *plan.Project:
		asked.columns = expr.Columns(exprsOf(n.Items)...)
	case *plan.Aggregate:
		asked.order = dependsOnOrder(n)
	case *plan.Deduplicate, *plan.Process:
		asked.order = true
	}
	return asked
}

// through returns in after an operator that keeps the order of rows, made for each worker.
func (p *program) through(in stream, columns []*expr.Column, create func() arrowexec.Operator) stream {
	in.flow, in.columns = pipe(in.flow, times(p.settings.Workers, create)), columns
	return in
}

func times[T any](n int, create func() T) []T {
	made := make([]T, n)
	for i := range made {
		made[i] = create()
	}
	return made
}

func (p *program) compile(input []*expr.Column, exprs ...expr.Expr) []arrowexec.Expr {
	return expr.CompileAll(exprs, input, &p.run)
}

func (p *program) project(in stream, items []plan.Named) stream {
	columns, exprs := make([]*expr.Column, len(items)), exprsOf(items)
	for i, item := range items {
		columns[i] = item.Column
	}
	if slices.EqualFunc(exprs, in.columns, func(e expr.Expr, c *expr.Column) bool { return e == expr.Expr(c) }) {
		in.columns = columns
		return in
	}
	return p.evaluate(in, columns, step{exprs: exprs, create: func() arrowexec.Operator {
		return arrowexec.NewProject(p.env, p.compile(in.columns, exprs...))
	}})
}

// arrange returns in with exactly the given columns.
func (p *program) arrange(in stream, columns []*expr.Column) stream {
	return p.project(in, passing(columns))
}

func passing(columns []*expr.Column) []plan.Named {
	items := make([]plan.Named, len(columns))
	for i, c := range columns {
		items[i] = plan.Named{Column: c, Expr: c}
	}
	return items
}

// computed names the value of e with a new column.
func computed(e expr.Expr) plan.Named { return plan.Named{Column: &expr.Column{T: e.Type()}, Expr: e} }

func exprsOf(items []plan.Named) []expr.Expr {
	exprs := make([]expr.Expr, len(items))
	for i, item := range items {
		exprs[i] = item.Expr
	}
	return exprs
}

// keeping returns those of columns that are wanted, and their indexes.
func keeping(columns, wanted []*expr.Column) (kept []*expr.Column, indexes []int) {
	for i, c := range columns {
		if slices.Contains(wanted, c) {
			kept, indexes = append(kept, c), append(indexes, i)
		}
	}
	return kept, indexes
}

func (p *program) filter(in stream, condition expr.Expr, wanted []*expr.Column) stream {
	kept, keep := keeping(in.columns, wanted)
	condition, fields := liftFields(condition, in.columns)
	in = p.project(in, append(passing(in.columns), fields...))
	return p.evaluate(in, kept, step{exprs: []expr.Expr{condition}, create: func() arrowexec.Operator {
		return arrowexec.NewFilter(p.env, p.compile(in.columns, expr.Conjuncts(condition)...), keep)
	}})
}

// liftFields gives each field of a struct column that e reads a column of its own, which costs no copy.
// A term that only some rows reach then gathers just that, and not the whole struct.
func liftFields(e expr.Expr, columns []*expr.Column) (lifted expr.Expr, fields []plan.Named) {
	lifted = expr.Replace(e, func(part expr.Expr) expr.Expr {
		if call, ok := part.(*expr.Call); ok && call.Name == "field" {
			if c, ok := call.Args[0].(*expr.Column); ok && slices.Contains(columns, c) {
				fields = append(fields, computed(call))
				return fields[len(fields)-1].Column
			}
		}
		return nil
	})
	return lifted, fields
}

func (p *program) generate(in stream, n *plan.Generate, wanted []*expr.Column) stream {
	kept, keep := keeping(in.columns, wanted)
	columns := slices.Concat(kept, n.Output()[len(n.Input.Output()):])
	return p.evaluate(in, columns, step{exprs: []expr.Expr{n.Collection}, create: func() arrowexec.Operator {
		return arrowexec.NewGenerate(p.env, arrowexec.GenerateOptions{
			Collection: p.compile(in.columns, n.Collection)[0], Outer: n.Outer, Indexed: n.Index != nil, Keep: keep,
		})
	}})
}

// expand repeats each row for its windows.
func (p *program) expand(in stream, w plan.TimeWindow) stream {
	start := &expr.Column{T: w.Time.Type()}
	starts := p.evaluate(in, slices.Concat(in.columns, []*expr.Column{start}), step{exprs: []expr.Expr{w.Time}, create: func() arrowexec.Operator {
		return window.NewExpand(p.env, fixed(w), p.compile(in.columns, w.Time)[0])
	}})
	return p.project(starts, append(passing(in.columns), bounds(w, start)))
}

func fixed(w plan.TimeWindow) window.Fixed {
	return window.Fixed{Size: w.Size, Slide: w.Slide, Offset: w.Offset}
}

// bounds computes a window's column from its start.
func bounds(w plan.TimeWindow, start *expr.Column) plan.Named {
	f := fixed(w).Bounds(w.Column.T.Arrow())
	return plan.Named{Column: w.Column, Expr: &expr.Call{Name: "window", Args: []expr.Expr{start}, T: w.Column.T, Kernel: f.Kernel, Total: true}}
}

func (p *program) union(ctx context.Context, n *plan.Union, d demand) (stream, error) {
	var parts []stream
	for _, node := range n.Parts {
		part, err := p.build(ctx, node, demand{columns: node.Output(), order: d.order})
		if err != nil {
			return part, err
		}
		parts = append(parts, p.arrange(part, node.Output()))
	}
	return concatenate(n.Columns, parts...), nil
}

func concatenate(columns []*expr.Column, parts ...stream) stream {
	flows, ordered := make([]flow, len(parts)), true
	var probes []*probe
	for i, part := range parts {
		flows[i], ordered, probes = part.flow, ordered && part.ordered, append(probes, part.probes...)
	}
	if slices.ContainsFunc(parts, func(part stream) bool { return part.probes == nil }) {
		probes = nil
	}
	return stream{flow: chain(flows), columns: columns, ordered: ordered, probes: probes, watermark: func(query int64) int64 {
		least := int64(math.MaxInt64)
		for _, part := range parts {
			if mark := part.watermark(query); mark != arrowexec.NoTime {
				least = min(least, mark)
			}
		}
		if least == math.MaxInt64 {
			return arrowexec.NoTime
		}
		return least
	}}
}

// single returns a flow that uses only the first lane, in the rows' order if they have one.
func (s stream) single() flow {
	if s.ordered {
		return sequence(s.flow)
	}
	return funnel(s.flow)
}
