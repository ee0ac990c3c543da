package sql

// pivots reads any PIVOT and UNPIVOT clauses after q.
func (p parser) pivots(q Query) Query {
	for {
		switch at := p.at(); p.AcceptOne("PIVOT", "UNPIVOT") {
		case "PIVOT":
			q = p.pivot(at, q)
		case "UNPIVOT":
			q = p.unpivot(at, q)
		default:
			return q
		}
		p.Link()
		q = p.aliased(q)
	}
}

func (p parser) pivot(at At, input Query) Query {
	pivot := &Pivot{At: at, Input: input}
	p.Expect("(")
	pivot.Aggregates = list(p, func() Expr {
		e := p.expr()
		if name := p.optionalAlias(); name != "" {
			return &As{At(e.Pos()), e, []string{name}}
		}
		return e
	})
	p.Expect("FOR")
	pivot.Columns = oneOrParenthesized(p, p.columnReference)
	p.Expect("IN")
	pivot.Values = parenthesized(p, p.item)
	p.Expect(")")
	return pivot
}

func (p parser) unpivot(at At, input Query) Query {
	unpivot := &Unpivot{At: at, Input: input, IncludeNulls: p.Accept("INCLUDE", "NULLS")}
	if !unpivot.IncludeNulls {
		p.Accept("EXCLUDE", "NULLS")
	}
	p.Expect("(")
	unpivot.Values = oneOrParenthesized(p, p.columnName)
	p.Expect("FOR")
	unpivot.Label = p.columnName()
	p.Expect("IN")
	unpivot.Rows = parenthesized(p, func() UnpivotRow { return UnpivotRow{oneOrParenthesized(p, p.columnReference), p.optionalAlias()} })
	p.Expect(")")
	return unpivot
}

func (p parser) columnReference() Expr { return &Name{p.at(), p.dotted("a column name")} }

func (p parser) optionalAlias() string {
	if p.Accept("AS") || p.Peek().IsName() && !p.Sees("FOR") {
		return p.Name("an alias")
	}
	return ""
}

func oneOrParenthesized[T any](p parser, item func() T) []T {
	if p.Sees("(") {
		return parenthesized(p, item)
	}
	return []T{item()}
}
