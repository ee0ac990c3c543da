package sql

import (
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

var dateUnits = strings.Fields("YEAR QUARTER MONTH WEEK DAY DAYOFYEAR HOUR MINUTE SECOND MILLISECOND MICROSECOND")

// functionCall reads a name and its arguments. The standard's special forms,
// such as SUBSTRING(s FROM 2), become ordinary calls.
func (p parser) functionCall() Expr {
	c := &Call{At: p.at(), Name: p.Next().Text}
	p.Expect("(")
	if p.Accept(")") {
		return p.modifiers(c)
	}
	switch name := strings.ToLower(c.Name); name {
	case "cast", "try_cast":
		cast := &Cast{At: c.At, Expr: p.expr(), Try: name == "try_cast"}
		p.Expect("AS")
		cast.Type = types.Read(p.Cursor)
		p.Expect(")")
		return cast
	case "extract":
		if p.Ahead(1).Is("FROM") {
			c.Args = []Expr{p.wordAsString()}
			p.keywordArguments(c, "FROM")
		}
	case "substring", "substr":
		c.Args = []Expr{p.expr()}
		if p.Sees("FROM") {
			c.Syntax = "substring"
		}
		p.keywordArguments(c, "FROM", "FOR")
	case "negative":
		c.Syntax = name // as opposed to the operator
	case "overlay":
		c.Args = []Expr{p.expr()}
		p.keywordArguments(c, "PLACING", "FROM", "FOR")
	case "position":
		c.Args = []Expr{p.value()}
		if p.Sees("IN") {
			c.Syntax = "locate"
		}
		p.keywordArguments(c, "IN")
	case "trim":
		p.trimArguments(c)
	case "timestampadd", "timestampdiff", "dateadd", "date_add", "datediff", "date_diff", "timediff":
		p.dateUnitArguments(c, name)
	default:
		c.Distinct = !endsOperand(p.Ahead(1)) && p.AcceptOne("DISTINCT", "ALL") == "DISTINCT"
	}
	if c.Args == nil {
		c.Args = []Expr{p.argument()}
	}
	for p.Accept(",") {
		c.Args = append(c.Args, p.argument())
	}
	c.IgnoreNulls = p.Accept("IGNORE", "NULLS")
	if !p.Accept(")") {
		p.Unexpected(`"," or ")"`)
	}
	return p.modifiers(c)
}

// argument reads an expression that may be named, with => or as the fields of a struct are.
func (p parser) argument() Expr {
	if p.Peek().IsName() && p.Ahead(1).Is("=>") {
		at, name := p.at(), p.Next().Text
		p.Next()
		return &NamedArgument{at, name, p.expr()}
	}
	e := p.expr()
	if p.Accept("AS") {
		return &As{At(e.Pos()), e, []string{p.Name("a field name")}}
	}
	return e
}

// keywordArguments reads an argument after each of the keywords in turn, and stops at the first keyword that is absent.
func (p parser) keywordArguments(c *Call, keywords ...string) {
	for _, keyword := range keywords {
		if !p.Accept(keyword) {
			return
		}
		c.Args = append(c.Args, p.expr())
	}
}

func (p parser) wordAsString() Expr { return &Literal{p.at(), expr.String(p.Next().Text)} }

// trimArguments reads [BOTH | LEADING | TRAILING] [characters] FROM text.
func (p parser) trimArguments(c *Call) {
	var side string
	if next := p.Ahead(1); next.Kind != lex.Symbol || next.Is("(") {
		side = p.AcceptOne("BOTH", "LEADING", "TRAILING")
	}
	switch side {
	case "LEADING":
		c.Name, c.BuiltIn = "ltrim", true
	case "TRAILING":
		c.Name, c.BuiltIn = "rtrim", true
	}
	if !p.Sees("FROM") || endsOperand(p.Ahead(1)) {
		c.Args = []Expr{p.expr()}
	}
	if side != "" && !p.Sees("FROM") {
		p.Unexpected("FROM")
	}
	p.keywordArguments(c, "FROM")
}

// dateUnitArguments reads the three-argument form of a date function, whose first argument is an unquoted
// unit. With two arguments, as in date_add(day, 1), that word is a column instead.
func (p parser) dateUnitArguments(c *Call, name string) {
	if !p.seesAny(dateUnits) || !p.Ahead(1).Is(",") {
		return
	}
	first := p.Next()
	p.Expect(",")
	c.Args = []Expr{&Name{At(first.Position), []string{first.Text}}, p.expr()}
	if p.Sees(",") {
		c.Args[0] = &Literal{At(first.Position), expr.String(strings.ToUpper(first.Text))}
		c.Name, c.BuiltIn, c.Unit = "timestampdiff", true, first.Text
		if strings.HasSuffix(name, "add") {
			c.Name = "timestampadd"
		}
	}
}

// modifiers reads the clauses that may follow a call's arguments: WITHIN GROUP, FILTER, IGNORE NULLS and OVER.
func (p parser) modifiers(c *Call) Expr {
	if p.Accept("WITHIN", "GROUP") {
		p.Expect("(")
		p.Expect("ORDER")
		p.Expect("BY")
		for more := true; more; more = p.Accept(",") {
			c.Within = append(c.Within, p.sortKey())
		}
		p.Expect(")")
	}
	if p.Accept("FILTER", "(") {
		p.Expect("WHERE")
		c.Filter = p.expr()
		p.Expect(")")
	}
	if !p.Accept("RESPECT", "NULLS") && p.Accept("IGNORE", "NULLS") {
		c.IgnoreNulls = true
	}
	if next := p.Ahead(1); p.Sees("OVER") && (next.Is("(") || next.IsName() && !next.Is("FROM")) {
		p.Next()
		return &Over{c.At, c, p.window()}
	}
	return c
}
