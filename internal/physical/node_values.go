package physical

import (
	"context"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/kernels"
)

// Values is a table of constants. They are evaluated when it is read, so an error in one belongs to the run.
type Values struct {
	leaf
	Rows [][]expr.Expr
}

func (p *planner) lowerValues(n *plan.Values) Node {
	return &Values{leaf: p.source(n.Columns), Rows: n.Rows}
}

func (v *Values) describe(n plan.Notation) string { return "Values " + n.Columns(v.Columns) }

func (v *Values) build(b *builder) pipeline {
	read := func(_ context.Context, _, _ int, emit arrowexec.Emit) error {
		a := b.env.NewArena()
		return b.env.Chunks(a, len(v.Rows), func(from, to int) error {
			out, err := v.evaluate(b, a, v.Rows[from:to])
			if err != nil {
				return err
			}
			return emit(out)
		})
	}
	return pipeline{flow: func(ctx context.Context, lanes []lane) error { return readSplits(ctx, lanes, 1, read) }}
}

func (v *Values) evaluate(b *builder, a *kernels.Arena, rows [][]expr.Expr) (arrowexec.Batch, error) {
	out := arrowexec.Batch{Rows: len(rows)}
	for i, c := range v.Columns {
		values := column.NewBuilder(a, c.T.Arrow(), len(rows))
		for _, row := range rows {
			value, err := b.compile(nil, row[i])[0].Eval(a, arrowexec.Batch{Rows: 1})
			if err != nil {
				return out, err
			}
			values.AppendRows(value, 0, 1)
		}
		out.Columns = append(out.Columns, values.Finish())
	}
	return out, nil
}
