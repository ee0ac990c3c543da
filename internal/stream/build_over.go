package stream

import (
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/arrowexec/over"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// over builds: a projection of all that the window reads; a sort; and the window's functions.
func (p *program) over(ctx context.Context, n *plan.Over) (stream, error) {
	in, err := p.input(ctx, n, demand{columns: n.Input.Output(), order: true})
	if err != nil {
		return in, err
	}
	items := passing(in.columns)
	columnFor := func(e expr.Expr) int {
		at := slices.IndexFunc(items, func(item plan.Named) bool { return expr.Equal(item.Expr, e) })
		if at < 0 {
			at, items = len(items), append(items, computed(e))
		}
		return at
	}
	bound := func(b plan.FrameBound) over.Bound {
		if b.Kind != over.ByValue {
			return over.Bound{Kind: b.Kind, Offset: b.Offset}
		}
		return over.Bound{Kind: b.Kind, Key: columnFor(b.Key), Limit: columnFor(b.Limit)}
	}
	var options over.Options
	var keys []plan.SortKey
	for _, e := range n.Partition {
		at := columnFor(e)
		options.Partition, keys = append(options.Partition, at), append(keys, plan.SortKey{Expr: items[at].Column, NullsFirst: true})
	}
	for _, key := range n.Order {
		at := columnFor(key.Expr)
		key.Expr = items[at].Column
		options.Order = append(options.Order, arrowexec.SortKey{Column: at, Descending: key.Descending, NullsFirst: key.NullsFirst})
		keys = append(keys, key)
	}
	for _, call := range n.Calls {
		built := over.Call{Function: call.Function, Frame: over.Frame{Start: bound(call.Start), End: bound(call.End)}}
		for _, arg := range call.Args {
			built.Args = append(built.Args, columnFor(arg))
		}
		options.Calls = append(options.Calls, built)
	}
	out := alone(p.sort(p.project(in, items), keys, 0), over.New(p.env, options))
	out.columns = slices.Concat(out.columns, n.Output()[len(n.Input.Output()):])
	return p.arrange(out, n.Output()), nil
}
