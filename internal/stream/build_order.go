package stream

import (
	"context"
	"math"
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/arrowexec/limit"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// alone returns in after an operator that sees all its rows.
func alone(in stream, op arrowexec.Blocking) stream {
	in.flow, in.ordered, in.probes = drain(in.single(), []arrowexec.Blocking{op}, &arrowexec.Watermark{}), true, nil
	return in
}

func (p *program) limit(ctx context.Context, n *plan.Limit) (in stream, err error) {
	end := int64(math.MaxInt64)
	if n.Count >= 0 {
		end = n.Offset + n.Count
	}
	if sort, ok := n.Input.(*plan.Sort); ok && n.Count >= 0 {
		in, err = p.sortNode(ctx, sort, int(min(end, math.MaxInt32)))
		in = p.measured(sort, in)
	} else {
		in, err = p.build(ctx, n.Input, demand{columns: n.Input.Output(), order: true})
	}
	if err != nil {
		return in, err
	}
	perBatch := limit.New(p.env, n.Offset, end)
	switch {
	case !plan.IsStreaming(n) && n.Count == 0:
		in.flow = func(context.Context, []lane) error { return nil }
	case !plan.IsStreaming(n):
		in.flow = drain(until(in.single(), perBatch.Full), []arrowexec.Blocking{perBatch}, &arrowexec.Watermark{})
	case !n.CountsAcrossBatches(p.mode):
		return alone(in, perBatch), nil
	default:
		op := p.stateful(n, n.Position, commitlog.KindLimit, "globalLimit", in)
		op.parts = times(1, func() arrowexec.Stateful { return limit.NewStream(p.env, n.Count) })
		op.addTable("passed", nil, []commitlog.Column{{Name: "count", Part: "count"}})
		in.flow = drain(in.single(), op.parts, &op.watermark)
	}
	in.ordered, in.probes = true, nil
	return in, nil
}

// sortNode builds a sort of which only the first top rows are wanted, or all if that is zero.
func (p *program) sortNode(ctx context.Context, n *plan.Sort, top int) (stream, error) {
	in, err := p.input(ctx, n, demand{columns: n.Input.Output()})
	if err != nil {
		return in, err
	}
	return p.sort(in, n.Keys, top), nil
}

func (p *program) sort(in stream, by []plan.SortKey, top int) stream {
	items := passing(in.columns)
	var keys []arrowexec.SortKey
	for _, key := range by {
		at := slices.IndexFunc(items, func(item plan.Named) bool { return expr.Equal(item.Expr, key.Expr) })
		if at < 0 {
			at, items = len(items), append(items, computed(key.Expr))
		}
		keys = append(keys, arrowexec.SortKey{Column: at, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	if !in.ordered {
		// Rows arrive as the workers happen to run, so their values must settle every tie.
		for i := range in.columns {
			keys = append(keys, arrowexec.SortKey{Column: i, NullsFirst: true})
		}
	}
	return p.arrange(alone(p.project(in, items), arrowexec.NewSort(p.env, keys, top)), in.columns)
}

// settle gives rows that have no order one, if the consumer depends on it: that of their values.
func (p *program) settle(in stream, d demand) stream {
	if in.ordered || !d.order {
		return in
	}
	return p.sort(in, nil, 0)
}
