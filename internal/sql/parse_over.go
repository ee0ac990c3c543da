package sql

import (
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// window reads what follows OVER or WINDOW name AS: a definition, or the name of one.
func (p parser) window() *Window {
	w := &Window{At: p.at()}
	if !p.Accept("(") {
		w.Name = p.Name("a window")
		return w
	}
	if p.Peek().IsName() && p.Ahead(1).Is(")") {
		w.Name = p.Next().Text
	}
	if p.AcceptOne("PARTITION", "DISTRIBUTE", "CLUSTER") != "" {
		p.Expect("BY")
		w.Partition = list(p, p.expr)
	}
	if p.AcceptOne("ORDER", "SORT") != "" {
		p.Expect("BY")
		w.Order = list(p, p.sortKey)
	}
	if unit := p.AcceptOne("ROWS", "RANGE"); unit != "" {
		w.Frame = &Frame{Range: unit == "RANGE"}
		between := p.Accept("BETWEEN")
		w.Frame.Start = p.frameBound("PRECEDING")
		if between {
			p.Expect("AND")
			w.Frame.End = p.frameBound("FOLLOWING")
		}
	}
	p.Expect(")")
	return w
}

// frameBound reads one end of a frame. UNBOUNDED must be followed by outward, which is PRECEDING at the start and FOLLOWING at the end.
func (p parser) frameBound(outward string) FrameBound {
	switch {
	case p.Accept("CURRENT", "ROW"):
		return FrameBound{}
	case p.Accept("UNBOUNDED"):
		p.Expect(outward)
		return FrameBound{Unbounded: true}
	}
	bound := FrameBound{Offset: p.value()}
	bound.Preceding = p.Accept("PRECEDING")
	if !bound.Preceding && !p.Accept("FOLLOWING") {
		p.Unexpected("PRECEDING or FOLLOWING")
	}
	return bound
}

// namedWindows reads a WINDOW clause, if there is one, and wraps q in it.
func (p parser) namedWindows(q Query) Query {
	named := &WithWindows{At: p.at(), Body: q}
	if !p.Accept("WINDOW") {
		return q
	}
	seen := map[string]bool{}
	named.Windows = list(p, func() NamedWindow {
		at, name := p.at(), p.Name("a name for the window")
		if seen[strings.ToLower(name)] {
			p.Fail(fault.Invalid(at.Pos(), "INVALID_SQL_SYNTAX.REPETITIVE_WINDOW_DEFINITION", "WINDOW defines %q twice", name).
				WithHint("rename one"))
		}
		seen[strings.ToLower(name)] = true
		p.Expect("AS")
		return NamedWindow{name, p.window()}
	})
	return named
}
