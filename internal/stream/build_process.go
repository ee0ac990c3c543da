package stream

import (
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/arrowexec/userstate"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// process builds: the late filter; a projection of keys and row, in source order; the exchange; and the user's code.
func (p *program) process(ctx context.Context, in stream, n *plan.Process, d demand) (stream, error) {
	op, streaming := &operator{watermark: unmarked}, plan.IsStreaming(n)
	if streaming {
		op = p.stateful(n, n.Position, commitlog.KindProcess, n.Step.SparkName, in)
		op.watches, op.idles = true, n.EventTime != nil
		if op.idles {
			in = p.withoutLate(in, op, timeOf(n.EventTime))
		}
	}
	items := slices.Clone(n.Keys)
	for _, e := range n.Row {
		items = append(items, computed(e))
	}
	rows, parts := p.exchange(p.settle(p.project(in, items), demand{order: true}).single(), len(n.Keys))
	var initials []arrowexec.Operator
	op.parts = times(parts, func() arrowexec.Stateful {
		part := n.Step.New(p.env, &p.run.Clock, !streaming)
		initials = append(initials, part.Initial())
		if n.Step.Time == userstate.ProcessingTime {
			op.timed = append(op.timed, part)
		}
		return part
	})
	if streaming {
		op.describeProcess(n)
	}
	out := stream{flow: drain(rows, op.parts, &op.watermark), columns: n.Columns, watermark: in.watermark}
	if n.Initial != nil {
		initial, err := p.build(ctx, n.Initial, demand{columns: n.Initial.Output()})
		if err != nil {
			return out, err
		}
		spread, _ := p.exchange(p.arrange(initial, n.Initial.Output()).flow, len(n.Keys))
		out.flow = chain([]flow{p.atFirst(pipe(spread, initials)), out.flow})
	}
	return p.settle(out, d), nil
}

// atFirst runs a flow only in the query's first micro-batch.
func (p *program) atFirst(in flow) flow {
	return func(ctx context.Context, lanes []lane) error {
		if p.run.Ordinal > 1 {
			return nil
		}
		return in(ctx, lanes)
	}
}

func (op *operator) describeProcess(n *plan.Process) {
	op.Variant, op.Mode = n.Step.SparkName, [...]string{"", "processing time", "event time"}[n.Step.Time]
	var keys []commitlog.Column
	for _, key := range n.Keys {
		keys = append(keys, keyColumn(n, key.Column))
	}
	for _, name := range n.Step.Variables {
		op.addTable(name, keys, []commitlog.Column{{Name: name, Meaning: commitlog.Meaning{Expr: name}}})
	}
}
