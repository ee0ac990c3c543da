package physical

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/arrowexec/over"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// An Over adds the results of window functions to a single partition, which is sorted by the window's partition and order.
type Over struct {
	unary
	Options over.Options
}

func (p *planner) lowerOver(n *plan.Over) Node {
	in := p.lowerWholeInput(n, true)
	items := passThrough(in.Props().Columns)
	columnFor := func(e expr.Expr) int { return indexOrAdd(&items, e) }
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
		options.Partition = append(options.Partition, at)
		keys = append(keys, plan.SortKey{Expr: items[at].Column, NullsFirst: true})
	}
	for _, key := range n.Order {
		at := columnFor(key.Expr)
		key.Expr = items[at].Column
		options.Order = append(options.Order, arrowexec.SortKey{Column: at, Descending: key.Descending, NullsFirst: key.NullsFirst})
		keys = append(keys, key)
	}
	for _, call := range n.Calls {
		frame := over.Frame{Start: bound(call.Start), End: bound(call.End)}
		options.Calls = append(options.Calls, over.Call{Function: call.Function, Frame: frame, Args: mapped(call.Args, columnFor)})
	}
	o := &Over{unary: p.above(p.sort(p.project(in, items), keys, 0)), Options: options}
	o.Columns = slices.Concat(o.Columns, n.Output()[len(n.Input.Output()):])
	return p.pick(o, n.Output())
}

func (o *Over) describe(n plan.Notation) string {
	return "Over: " + n.Columns(o.Columns[len(o.inputColumns()):])
}

func (o *Over) build(b *builder) pipeline {
	return b.blocking(o, func() arrowexec.Blocking { return over.New(b.env, o.Options) })
}
