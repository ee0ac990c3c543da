package sql

import "strings"

func (p parser) groupBy(a *Aggregate) Query {
	p.Expect("BY")
	a.Keys = list(p, func() Expr { return p.groupingOr(p.exprOrOrdinal) })
	switch at := p.at(); {
	case p.Accept("WITH", "ROLLUP"):
		a.Keys = []Expr{&Grouping{At: at, Kind: Rollup, Items: a.Keys}}
	case p.Accept("WITH", "CUBE"):
		a.Keys = []Expr{&Grouping{At: at, Kind: Cube, Items: a.Keys}}
	case p.Accept("GROUPING", "SETS"):
		a.Keys = []Expr{&Grouping{At: at, Kind: Sets, Items: parenthesized(p, p.groupingSet), Declared: a.Keys}}
	case len(a.Keys) == 1 && isAll(a.Keys[0]):
		a.Keys, a.All = nil, true
	}
	return a
}

func isAll(e Expr) bool {
	name, ok := e.(*Name)
	return ok && len(name.Parts) == 1 && strings.EqualFold(name.Parts[0], "all")
}

// groupingOr reads ROLLUP, CUBE or GROUPING SETS, or else calls other.
func (p parser) groupingOr(other func() Expr) Expr {
	defer p.Nest()()
	switch at, opens := p.at(), p.Ahead(1).Is("("); {
	case opens && p.Accept("ROLLUP"):
		return &Grouping{At: at, Kind: Rollup, Items: parenthesized(p, p.keyTuple)}
	case opens && p.Accept("CUBE"):
		return &Grouping{At: at, Kind: Cube, Items: parenthesized(p, p.keyTuple)}
	case p.Ahead(1).Is("SETS") && p.Accept("GROUPING", "SETS"):
		return &Grouping{At: at, Kind: Sets, Items: parenthesized(p, p.groupingSet)}
	}
	return other()
}

func (p parser) groupingSet() Expr { return p.groupingOr(p.keyTuple) }

// keyTuple reads one key, or any number of keys in parentheses.
func (p parser) keyTuple() Expr {
	at := p.at()
	if p.Accept("(", ")") {
		return &Grouping{At: at}
	}
	inParentheses, e := p.Sees("("), p.exprOrOrdinal()
	tuple, ok := e.(*Call)
	if !ok || !inParentheses || tuple.Name != "struct" {
		return e
	}
	keys := &Grouping{At: at}
	for _, key := range tuple.Args {
		keys.Items = append(keys.Items, asOrdinal(key))
	}
	return keys
}
