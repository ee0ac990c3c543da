package sql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

var queryKeywords = []string{"SELECT", "WITH", "VALUES", "TABLE"}

func startsQuery(t lex.Token) bool { return slices.ContainsFunc(queryKeywords, t.Is) }

func (p parser) seesQuery() bool {
	return slices.ContainsFunc(queryKeywords, func(keyword string) bool { return p.Sees(keyword) }) || p.queryAhead(0)
}

// queryAhead reports whether a query begins n tokens ahead. It tells one that starts with FROM from a column of that name.
func (p parser) queryAhead(n int) bool {
	if t := p.Ahead(n); !t.Is("FROM") {
		return startsQuery(t)
	}
	next := p.Ahead(n + 1)
	return next.Is("(") || next.IsName() && !endsOperand(next) && !slices.ContainsFunc(wordOperators, next.Is)
}

var wordOperators = strings.Fields("AND OR NOT IN BETWEEN LIKE ILIKE RLIKE DIV")

func (p parser) query() Query {
	defer p.Nest()()
	with := p.with()
	return with(p.queryFrom(p.queryPrimary()))
}

// with reads a WITH clause, if there is one, and returns a function that wraps a query in it.
func (p parser) with() func(Query) Query {
	at := p.at()
	if !p.Accept("WITH") {
		return func(q Query) Query { return q }
	}
	recursive := !p.Ahead(1).Is("AS") && p.Ahead(1).IsName() && p.Accept("RECURSIVE")
	seen := map[string]bool{}
	tables := list(p, func() *Alias {
		table := &Alias{At: p.at(), Name: p.Name("a name for the query")}
		if seen[strings.ToLower(table.Name)] {
			p.Fail(fault.Invalid(table.Pos(), "DUPLICATED_CTE_NAMES", "WITH defines %q twice", table.Name).WithHint("rename one"))
		}
		seen[strings.ToLower(table.Name)] = true
		if p.Sees("(") && !startsQuery(p.Ahead(1)) {
			table.Columns = parenthesized(p, p.columnName)
		}
		maxLevels := 0
		if recursive && p.Accept("MAX", "RECURSION", "LEVEL") {
			maxLevels = p.levelLimit()
		}
		p.Accept("AS")
		table.Input = p.subquery()
		if recursive {
			table.Input = &Recursive{At: table.At, Name: table.Name, Columns: table.Columns, Body: table.Input, MaxLevels: maxLevels}
		}
		return table
	})
	return func(q Query) Query { return &With{at, tables, q} }
}

func (p parser) levelLimit() int {
	levels, err := strconv.Atoi(p.Peek().Text)
	if err != nil || levels < 1 {
		p.Unexpected("a number of levels, 1 or more")
	}
	p.Next()
	return levels
}

func (p parser) subquery() Query {
	p.Expect("(")
	q := p.query()
	p.Expect(")")
	return q
}

// queryFrom reads the rest of a query whose first operand has been read.
func (p parser) queryFrom(first Query) Query {
	q := p.setOperations(first)
	for p.Accept("|>") {
		p.Link()
		q = p.setOperations(p.pipeOperator(q))
	}
	return q
}

// setOperations reads the set operations that follow a first operand, and then their ordering.
func (p parser) setOperations(first Query) Query {
	q := p.intersections(first)
	for {
		at := p.at()
		operator := p.AcceptOne("UNION", "EXCEPT", "MINUS")
		if operator == "" {
			return p.ordering(q)
		}
		p.Link()
		all := p.AcceptOne("ALL", "DISTINCT") == "ALL"
		right := p.intersections(p.queryPrimary())
		switch {
		case operator != "UNION":
			q = &SetOperation{at, q, right, "EXCEPT", all}
		case all:
			q = &Union{At: at, Left: q, Right: right}
		default:
			q = &Distinct{at, &Union{At: at, Left: q, Right: right}}
		}
	}
}

func (p parser) intersections(q Query) Query {
	for at := p.at(); p.Accept("INTERSECT"); at = p.at() {
		p.Link()
		all := p.AcceptOne("ALL", "DISTINCT") == "ALL"
		q = &SetOperation{at, q, p.queryPrimary(), "INTERSECT", all}
	}
	return q
}

// ordering reads ORDER BY or one of its relatives, LIMIT and OFFSET. Spark's SORT BY
// and CLUSTER BY order the rows of each partition, and a result here is one partition.
func (p parser) ordering(q Query) Query {
	at := p.at()
	if p.Accept("DISTRIBUTE", "BY") {
		q = &Distribute{at, q, list(p, p.expr)}
	}
	at = p.at()
	switch {
	case p.Accept("ORDER"):
		p.Expect("BY")
		q = &Sort{at, q, list(p, p.sortKey)}
	case p.Accept("SORT", "BY"):
		q = &Sort{at, q, list(p, p.sortKey)}
	case p.Accept("CLUSTER", "BY"):
		q = &Sort{at, q, list(p, func() SortKey { return SortKey{Expr: p.exprOrOrdinal(), NullsFirst: true} })}
	}
	q = p.namedWindows(q)
	limit := &Limit{At: p.at(), Input: q}
	isLimited := p.Accept("LIMIT")
	if isLimited && !p.Accept("ALL") {
		limit.Count = p.expr()
	}
	if p.Accept("OFFSET") {
		limit.Offset = p.expr()
	}
	if !isLimited && limit.Offset == nil {
		return q
	}
	return limit
}

func (p parser) sortKey() SortKey {
	key := SortKey{Expr: p.exprOrOrdinal(), Descending: p.AcceptOne("ASC", "DESC") == "DESC"}
	key.NullsFirst = !key.Descending
	if p.Accept("NULLS") {
		key.NullsFirst = p.Accept("FIRST")
		if !key.NullsFirst && !p.Accept("LAST") {
			p.Unexpected("FIRST or LAST")
		}
	}
	return key
}

func (p parser) exprOrOrdinal() Expr { return asOrdinal(p.expr()) }

func asOrdinal(e Expr) Expr {
	if number, ok := e.(*Number); ok {
		if n, err := strconv.ParseInt(number.Text, 10, 32); err == nil {
			return &Ordinal{number.At, int(n)}
		}
	}
	return e
}

func (p parser) queryPrimary() Query {
	switch at := p.at(); {
	case p.Accept("SELECT"):
		return p.selectBlock(at, nil)
	case p.Accept("FROM"):
		q := p.lateralViews(p.from())
		at = p.at()
		if p.Accept("SELECT") {
			return p.selectBlock(at, q)
		}
		return q
	case p.Sees("VALUES"):
		return p.aliased(p.values())
	case p.Accept("TABLE"):
		return &Table{At: p.at(), Name: p.dotted("a table name")}
	case p.Sees("("):
		return p.subquery()
	}
	p.Unexpected("a query")
	return nil
}

// selectBlock reads from the select list to QUALIFY, and nests the clauses in the order
// in which they are evaluated. If FROM came before SELECT, q is its result, and otherwise nil.
func (p parser) selectBlock(at At, q Query) Query {
	defer p.Nest()()
	distinct := p.quantifier()
	items := list(p, p.item)

	if q == nil {
		q = &OneRow{at}
		if p.Accept("FROM") {
			q = p.from()
		}
	}
	q = p.lateralViews(q)
	whereAt := p.at()
	if p.Accept("WHERE") {
		q = &Filter{At: whereAt, Input: q, Condition: p.expr()}
	}
	groupAt := p.at()
	if p.Accept("GROUP") {
		q = p.groupBy(&Aggregate{At: groupAt, Input: q, Items: items})
	} else if p.Sees("HAVING") {
		q = &Aggregate{At: at, Input: q, Items: items}
	} else {
		q = &Project{at, q, items}
	}
	havingAt := p.at()
	if p.Accept("HAVING") {
		q = &Filter{At: havingAt, Input: q, Condition: p.expr(), Having: true}
	}
	// QUALIFY may come before or after the WINDOW clause, and sees its definitions either way.
	q = p.namedWindows(p.qualify(q))
	if windows, ok := q.(*WithWindows); ok {
		windows.Body = p.qualify(windows.Body)
	}
	return distinct(q)
}

func (p parser) qualify(q Query) Query {
	at := p.at()
	if p.Accept("QUALIFY") {
		return &Qualify{at, q, p.expr()}
	}
	return q
}

// quantifier reads ALL, DISTINCT or DISTINCT ON, and returns a function that applies it.
func (p parser) quantifier() func(Query) Query {
	switch at := p.at(); {
	case p.Accept("DISTINCT", "ON"):
		keys := parenthesized(p, p.exprOrOrdinal)
		within := p.Sees("WITHIN") && p.Ahead(1).IsName() && !p.Ahead(1).Is("FROM") && !p.Ahead(1).Is("AS")
		if within {
			p.Expect("WITHIN", "WATERMARK")
		}
		return func(q Query) Query { return &DistinctOn{at, q, keys, within} }
	case p.Accept("DISTINCT"):
		return func(q Query) Query { return &Distinct{at, q} }
	}
	if !endsOperand(p.Ahead(1)) { // Otherwise it is a column that is named all.
		p.Accept("ALL")
	}
	return func(q Query) Query { return q }
}

// clauseKeywords may follow a select list, so they are read as an alias only after AS.
var clauseKeywords = strings.Fields(`FROM WHERE GROUP HAVING ORDER LIMIT OFFSET UNION INTERSECT EXCEPT MINUS
	LATERAL CLUSTER DISTRIBUTE SORT WINDOW QUALIFY SELECT INSERT CREATE`)

// itemTypos are the keywords that, if misspelled after an expression, would be mistaken for its alias.
var itemTypos = slices.Concat(clauseKeywords, []string{"AND", "BETWEEN", "LIKE", "FILTER"})

// item reads an expression and its alias.
func (p parser) item() Expr {
	e := p.expr()
	switch at := At(e.Pos()); {
	case p.Accept("AS"):
		if p.Sees("(") {
			return &As{at, e, parenthesized(p, p.columnName)}
		}
		return &As{at, e, []string{p.Name("an alias")}}
	case p.Peek().Is("USING") && p.Ahead(1).Kind == lex.String, p.Peek().Is("ROW") && p.Ahead(1).Is("FORMAT"):
		p.unsupported(at, "TRANSFORM with a script", "write the script's work in SQL, or register a Go function")
	case p.Peek().IsName() && (!p.seesAny(clauseKeywords) || p.Ahead(1).Is(",") || p.Ahead(1).Is("FROM")):
		p.NotePossibleTypo(itemTypos)
		return &As{at, e, []string{p.Next().Text}}
	}
	return e
}
