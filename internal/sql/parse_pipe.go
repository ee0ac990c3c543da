package sql

// pipeOperator reads the operator after |>, and applies it to q.
func (p parser) pipeOperator(q Query) Query {
	at := p.at()
	q = &Sealed{At: at, Input: q}
	pipe := &Pipe{At: at, Input: q}
	switch {
	case p.Accept("SELECT"):
		distinct := p.quantifier()
		pipe.Operator, pipe.Items = PipeSelect, list(p, p.item)
		return distinct(p.namedWindows(pipe))
	case p.Accept("EXTEND"):
		pipe.Operator, pipe.Items = PipeExtend, list(p, p.item)
		return pipe
	case p.Accept("SET"):
		return p.pipeSet(q)
	case p.Accept("DROP"):
		pipe.Operator, pipe.Items = PipeDrop, list(p, p.columnReference)
		return pipe
	case p.Accept("AGGREGATE"):
		return p.pipeAggregate(pipe)
	case p.Accept("AS"):
		return &Alias{At: at, Input: q, Name: p.Name("an alias")}
	case p.Accept("WHERE"):
		return &Filter{At: at, Input: q, Condition: p.expr()}
	case p.Sees("TABLESAMPLE"):
		return p.sample(q)
	case p.Sees("PIVOT"), p.Sees("UNPIVOT"):
		return p.pivots(q)
	case p.Sees("UNION"), p.Sees("INTERSECT"), p.Sees("EXCEPT"), p.Sees("MINUS"):
		return q // The caller reads set operations anyway.
	}
	if joined := p.joins(q); joined != q {
		return joined
	}
	if !p.seesAny([]string{"ORDER", "SORT", "CLUSTER", "DISTRIBUTE", "LIMIT", "OFFSET"}) {
		p.Unexpected("an operator such as SELECT, WHERE or AGGREGATE")
	}
	return p.ordering(q)
}

// pipeSet reads the assignments of SET. Each sees the result of those before it.
func (p parser) pipeSet(q Query) Query {
	for more := true; more; more = p.Accept(",") {
		p.Link()
		at, name := p.at(), p.columnName()
		p.Expect("=")
		q = &Pipe{At: at, Input: q, Operator: PipeSet, Items: []Expr{&As{at, p.expr(), []string{name}}}}
	}
	return q
}

func (p parser) pipeAggregate(pipe *Pipe) Query {
	pipe.Operator = PipeAggregate
	if !p.Sees("GROUP", "BY") {
		pipe.Items = list(p, p.item)
	}
	if !p.Accept("GROUP", "BY") {
		return pipe
	}
	pipe.Keys = list(p, func() Expr {
		key := p.groupingOr(p.item)
		if _, isSets := key.(*Grouping); isSets || isAll(key) {
			p.unsupported(At(key.Pos()), "ALL, ROLLUP, CUBE or GROUPING SETS after |> AGGREGATE", "list the keys, or use SELECT with GROUP BY")
		}
		return asOrdinal(key)
	})
	return pipe
}
