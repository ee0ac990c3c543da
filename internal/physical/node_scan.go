package physical

import (
	"context"
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/sources"
)

// A Scan reads a stream or a table.
type Scan struct {
	leaf
	Logical *plan.Scan
	// Condition, if set, is a filter that follows. The source may skip the files in which no row can meet it.
	Condition expr.Expr
}

func (p *planner) lowerScan(n *plan.Scan, condition expr.Expr) Node {
	return &Scan{leaf: p.source(n.Columns), Logical: n, Condition: condition}
}

func (s *Scan) describe(n plan.Notation) string {
	kind := "Scan "
	if s.Logical.Streaming {
		kind = "Stream "
	}
	text := kind + s.Logical.Description.Name + ": " + n.Columns(s.Columns)
	if s.Condition != nil {
		text += ", skipping by " + n.Expr(s.Condition)
	}
	return text
}

func (s *Scan) build(b *builder) pipeline {
	p := b.program
	pr := &probe{program: p, scan: s}
	if s.Logical.Streaming {
		pr.source = p.streamFor(s.Logical)
		return pipeline{flow: pr.source.feed(s.Logical, b.meter(s)), probes: []*probe{pr}}
	}
	m := b.meter(s)
	if at := slices.IndexFunc(p.Tables, func(table *Source) bool { return table.Scan == s.Logical }); at >= 0 {
		pr.source = p.Tables[at]
	}
	read := func(ctx context.Context, lanes []lane) error {
		if changing := pr.source; changing != nil {
			if err := changing.Cut(ctx, sources.Offset{}, changing.Version); err != nil {
				return err
			}
			return changing.read(ctx, lanes, m)
		}
		table := s.newTable(p)
		return table.withWholeTable(ctx, func() error { return table.read(ctx, lanes, m) })
	}
	return pipeline{flow: read, probes: []*probe{pr}}
}

// newTable returns a source that reads the scan's table.
func (s *Scan) newTable(p *Program) *Source {
	request := p.bindings.Request
	if s.Condition != nil {
		request.Wanted = newSkipper(s.Logical, s.Condition, &p.runtime.Run).wanted
	}
	return NewSource(s.Logical, request)
}
