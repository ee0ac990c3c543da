package physical

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/arrowexec/limit"
	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A Limit keeps the rows of a single partition from First up to End, counted from 0.
type Limit struct {
	unary
	First, End int64
	// State is set if the rows of all micro-batches count together. Otherwise each micro-batch counts from 0.
	State *StateSpec
	// StopsInput means that the input is cancelled once enough rows have passed. A stream must read all its rows.
	StopsInput bool
}

func (p *planner) lowerLimit(n *plan.Limit) Node {
	end, top := int64(math.MaxInt64), 0
	if n.Count >= 0 {
		end = n.Offset + n.Count
		top = int(min(end, math.MaxInt32))
	}
	required := requirement{columns: n.Input.Output(), order: true}
	var in Node
	if sort, ok := n.Input.(*plan.Sort); ok {
		in = p.lowerWith(sort, required, func() Node { return p.lowerSort(sort, top) })
	} else {
		in = p.lower(n.Input, required)
	}
	if in.Props().Order.Kind == ByValue {
		in = p.sort(in, nil, top)
	}
	l := &Limit{unary: p.above(p.gather(in)), First: n.Offset, End: end, StopsInput: !plan.IsStreaming(n)}
	if plan.IsStreaming(n) && n.CountsAcrossBatches(p.Mode) {
		l.State = p.stateSpec(n.Position, commitlog.KindLimit, "globalLimit", l.Watermark)
	}
	return l
}

func (l *Limit) describe(plan.Notation) string {
	text := "Limit all"
	if l.End != math.MaxInt64 {
		text = fmt.Sprint("Limit ", l.End-l.First)
	}
	if l.First > 0 {
		text += fmt.Sprint(" after ", l.First)
	}
	if l.State != nil {
		text += ", over all micro-batches"
	}
	return text
}

func (l *Limit) build(b *builder) pipeline {
	if l.State != nil {
		out, op := b.stateful(l, l.State, func() arrowexec.Stateful { return limit.NewStream(b.env, l.End-l.First) })
		op.addTable("passed", nil, []commitlog.Column{{Name: "count", Part: "count"}})
		return pipeline{flow: out.flow}
	}
	in, perBatch := b.build(l.Input).flow, limit.New(b.env, l.First, l.End)
	switch {
	case l.StopsInput && l.First == l.End:
		return pipeline{flow: func(context.Context, []lane) error { return nil }}
	case l.StopsInput:
		in = until(in, perBatch.Full)
	}
	return pipeline{flow: pipeAndEnd(in, []*limit.Limit{perBatch}, new(noWatermark), b.meter(l))}
}

// until ends the flow of a single partition as soon as it has given enough rows.
func until(in flow, enough func() bool) flow {
	errEnough := errors.New("no more rows are wanted")
	return func(ctx context.Context, lanes []lane) error {
		watched := lane{emit: func(b arrowexec.Batch) error {
			if err := lanes[0].emit(b); err != nil || !enough() {
				return err
			}
			return errEnough
		}}
		if err := in(ctx, []lane{watched}); !errors.Is(err, errEnough) {
			return err
		}
		return nil
	}
}
