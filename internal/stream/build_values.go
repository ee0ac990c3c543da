package stream

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// values evaluates a table of constants when it is read, so that an error is the run's.
func (p *program) values(n *plan.Values) stream {
	read := func(_ context.Context, _, _ int, emit arrowexec.Emit) error {
		a := p.env.NewArena()
		return p.env.Chunks(a, len(n.Rows), func(from, to int) error {
			out := arrowexec.Batch{Rows: to - from}
			for c, col := range n.Columns {
				b := column.NewBuilder(a, col.T.Arrow(), out.Rows)
				for _, row := range n.Rows[from:to] {
					value, err := p.compile(nil, row[c])[0].Eval(a, arrowexec.Batch{Rows: 1})
					if err != nil {
						return err
					}
					b.AppendRows(value, 0, 1)
				}
				out.Columns = append(out.Columns, b.Finish())
			}
			return emit(out)
		})
	}
	return stream{columns: n.Columns, ordered: true, watermark: noWatermark, flow: func(ctx context.Context, lanes []lane) error {
		return dealSplits(ctx, lanes, 1, read)
	}}
}

// numbers is the flow of range().
func (p *program) numbers(n *plan.Range) stream {
	var rows uint64
	switch {
	case n.Step > 0 && n.Start < n.End:
		rows = (uint64(n.End-n.Start)-1)/uint64(n.Step) + 1
	case n.Step < 0 && n.Start > n.End:
		rows = (uint64(n.Start-n.End)-1)/uint64(-n.Step) + 1
	}
	splitRows := uint64(p.env.Rows()) * splitQueue
	read := func(_ context.Context, _, split int, emit arrowexec.Emit) error {
		a, first := p.env.NewArena(), uint64(split)*splitRows
		return p.env.Chunks(a, int(min(splitRows, rows-first)), func(from, to int) error {
			values, ids := column.NewFixed[int64](a, arrow.PrimitiveTypes.Int64, to-from, nil)
			for i := range values {
				values[i] = n.Start + (int64(first)+int64(from+i))*n.Step
			}
			return emit(arrowexec.Batch{Columns: []arrow.Array{ids}[:len(n.Columns)], Rows: to - from})
		})
	}
	return stream{columns: n.Columns, ordered: true, watermark: noWatermark, flow: func(ctx context.Context, lanes []lane) error {
		return dealSplits(ctx, lanes, int(rows/splitRows+min(rows%splitRows, 1)), read)
	}}
}
