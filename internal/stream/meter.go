package stream

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/progress"
)

// A meter counts the rows that one step of a plan gives, and the time of its own operators.
//
// A step's flow runs with the meter in its context. As flows nest, an operator finds
// there the meter of the step that it was made for, however many that step has.
type meter struct {
	origin      time.Time
	rows, nanos atomic.Int64
}

func newMeter() *meter { return &meter{origin: time.Now()} }

// meterFor returns the meter of a step. The uses of a shared scan have one between them.
func (a *assembly) meterFor(n plan.Node) *meter {
	if a.meters[n] == nil {
		a.meters[n] = newMeter()
	}
	return a.meters[n]
}

// measured returns the stream of n with its rows counted and its operators timed.
func (a *assembly) measured(n plan.Node, out stream) stream {
	m := a.meterFor(n)
	if _, isScan := n.(*plan.Scan); !isScan { // which counts its rows once, however many take them
		out.flow = m.count(out.flow)
	}
	out.flow = m.claim(out.flow)
	return out
}

type meterKey struct{}

// claim has m time the operators of a flow that no step below claims.
func (m *meter) claim(in flow) flow {
	return func(ctx context.Context, lanes []lane) error { return in(context.WithValue(ctx, meterKey{}, m), lanes) }
}

// meterOf returns the meter of the step whose flow has ctx, or one that nobody reads.
func meterOf(ctx context.Context) *meter {
	if m, ok := ctx.Value(meterKey{}).(*meter); ok {
		return m
	}
	return newMeter()
}

func (m *meter) count(in flow) flow {
	return func(ctx context.Context, lanes []lane) error {
		counted := slices.Clone(lanes)
		for i, next := range lanes {
			counted[i].emit = func(b arrowexec.Batch) error {
				m.rows.Add(int64(b.Rows))
				return next.emit(b)
			}
		}
		return in(ctx, counted)
	}
}

// A shift is one worker's time at an operator. Its clock stops while a batch is
// with what follows, which is also where all waiting for a queue or a lock happens.
type shift struct {
	meter *meter
	since time.Duration
	emit  arrowexec.Emit
}

func (m *meter) newShift(next arrowexec.Emit) *shift {
	s := &shift{meter: m}
	s.emit = func(b arrowexec.Batch) error {
		s.stop()
		defer s.start()
		return next(b)
	}
	return s
}

// Since reads only the monotonic clock, which is half the work of Now.
func (s *shift) start() { s.since = time.Since(s.meter.origin) }
func (s *shift) stop()  { s.meter.nanos.Add(int64(time.Since(s.meter.origin) - s.since)) }

// work times an operator's call, which is given the way to emit.
func (s *shift) work(do func(arrowexec.Emit) error) error {
	s.start()
	defer s.stop()
	return do(s.emit)
}

// pushing returns the function that pushes a batch through op into next, on m's time.
func (m *meter) pushing(op arrowexec.Operator, next arrowexec.Emit) arrowexec.Emit {
	s := m.newShift(next)
	return func(b arrowexec.Batch) error {
		return s.work(func(emit arrowexec.Emit) error { return op.Push(b, emit) })
	}
}

// A profile is the graph of a query's steps, each after its inputs, and their meters.
type profile struct {
	steps  []progress.Operator
	meters []*meter
	// counts names the observed metrics that add up over micro-batches, by observation.
	counts map[string][]string
}

// profile lays out the plans of the outputs that were assembled.
func (a *assembly) profile(outputs []*Output) (graph profile) {
	add := func(m *meter, name, detail string, inputs ...plan.Node) {
		if slices.Contains(graph.meters, m) {
			return
		}
		step := progress.Operator{Name: name, Detail: detail, Inputs: []int{}}
		for _, input := range inputs {
			step.Inputs = append(step.Inputs, slices.Index(graph.meters, a.meterFor(shown(input))))
		}
		graph.steps, graph.meters = append(graph.steps, step), append(graph.meters, m)
	}
	for i, p := range a.programs {
		root := outputs[i].Plan
		plan.ExplainSteps(root, p.mode, func(n plan.Node, name, detail string) {
			if shown(n) == n {
				add(a.meterFor(n), name, detail, n.Inputs()...)
			}
		})
		add(p.output.meter, "Write", "to "+p.output.description.Name, root)
		if p.failed != nil {
			add(p.failed.meter, "Write", "failed rows to "+p.failed.description.Name, root)
		}
		if p.late == nil {
			continue
		}
		var judges []plan.Node
		for _, op := range p.steps {
			if op.lateSink != "" {
				judges = append(judges, op.node)
			}
		}
		add(p.late.meter, "Write", "late rows to "+p.late.description.Name, judges...)
	}
	graph.counts = map[string][]string{}
	for name, o := range a.observations {
		graph.counts[name] = o.counts()
	}
	return graph
}

// shown looks through the steps that only pick or rename columns, which cost nothing and would crowd the graph.
func shown(n plan.Node) plan.Node {
	p, ok := n.(*plan.Project)
	if ok && !slices.ContainsFunc(p.Items, func(item plan.Named) bool { _, isColumn := item.Expr.(*expr.Column); return !isColumn }) {
		return shown(p.Input)
	}
	return n
}

func (p profile) read() []progress.Operator {
	steps := slices.Clone(p.steps)
	for i, m := range p.meters {
		steps[i].OutputRows, steps[i].Time = m.rows.Load(), time.Duration(m.nanos.Load())
	}
	return steps
}

// reading returns whether the micro-batch that has been cut has any input, and a way to tell the share of it that has been read.
func (a *assembly) reading() (hasInput bool, share func() float64) {
	splits := 0
	for _, s := range a.scans {
		splits += len(s.splits)
	}
	return splits > 0, func() float64 {
		var read int64
		for _, s := range a.scans {
			read += s.splitsRead.Load()
		}
		return float64(read) / float64(max(splits, 1))
	}
}
