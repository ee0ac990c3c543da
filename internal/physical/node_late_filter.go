package physical

import (
	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/window"
)

// A LateFilter drops the rows that come too late for a stateful operator: those whose Time plus Lifetime the watermark has reached.
type LateFilter struct {
	unary
	State    *StateSpec
	Time     expr.Expr
	Lifetime int64
	// Inverted keeps the late rows, and drops the others.
	Inverted bool
}

// dropLate gives an operator a watermark, and drops the rows that come too late for it.
func (p *planner) dropLate(in Node, spec *StateSpec, time expr.Expr, lifetime int64) Node {
	spec.UsesWatermark = true
	return &LateFilter{unary: p.above(in), State: spec, Time: time, Lifetime: lifetime}
}

// withoutLate is divertLate and then dropLate, for an operator that compares each row's own time with the watermark.
func (p *planner) withoutLate(in Node, spec *StateSpec, time expr.Expr) Node {
	return p.dropLate(p.divertLate(in, spec, time, nil), spec, time, 0)
}

func (f *LateFilter) describe(n plan.Notation) string {
	text := "DropLate on " + n.Expr(f.Time)
	if f.Inverted {
		text = "KeepLate on " + n.Expr(f.Time)
	}
	if f.Lifetime != 0 {
		text += " + " + n.Duration(f.Lifetime)
	}
	return text
}

func (f *LateFilter) build(b *builder) pipeline {
	op := b.program.operatorFor(f.State)
	return b.streaming(f, func() arrowexec.Operator {
		filter := window.NewLateFilter(b.env, window.LateOptions{
			Time:      b.compile(f.Columns, f.Time)[0],
			Lifetime:  f.Lifetime,
			Watermark: &op.Watermark,
			Inverted:  f.Inverted,
		})
		if !f.Inverted {
			op.LateFilters = append(op.LateFilters, filter)
		}
		return filter
	})
}
