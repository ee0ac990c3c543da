package sql

import (
	"strconv"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// sample reads TABLESAMPLE, if it is next. A number of rows is a limit, and a fraction is a filter on rand, as in Spark.
func (p parser) sample(q Query) Query {
	at := p.at()
	if !p.Accept("TABLESAMPLE") {
		return q
	}
	p.Link()
	p.Expect("(")
	var rows Expr
	var fraction float64
	switch {
	case p.Accept("BUCKET"):
		fraction = p.number()
		p.Expect("OUT", "OF")
		fraction /= p.number()
		if p.Sees("ON") {
			p.unsupported(p.at(), "TABLESAMPLE with BUCKET ... ON", "filter with WHERE pmod(hash(column), buckets) = 0")
		}
	case p.Ahead(1).Is("PERCENT"):
		fraction = p.number() / 100
		p.Next()
	default:
		rows = p.expr()
		if !p.Accept("ROWS") {
			p.Unexpected("ROWS, or a number from 0 to 100 and PERCENT")
		}
	}
	p.Expect(")")
	random := &Call{At: at, Name: "rand", BuiltIn: true}
	if p.Accept("REPEATABLE", "(") {
		random.Args = []Expr{p.expr()}
		p.Expect(")")
	}
	if rows != nil {
		return &Limit{At: at, Input: q, Count: rows}
	}
	if isFraction := fraction >= 0 && fraction <= 1; !isFraction {
		p.Fail(fault.Invalid(at.Pos(), "", "a sample cannot be %g times its table", fraction).WithHint("ask for at most 100 PERCENT"))
	}
	return &Filter{At: at, Input: q, Condition: call(at, "<", random, &Literal{at, expr.Fixed(types.Double, fraction)})}
}

// number reads a plain number.
func (p parser) number() float64 {
	value, err := strconv.ParseFloat(p.Peek().Text, 64)
	if err != nil || p.Peek().Kind != lex.Number {
		p.Unexpected("a number")
	}
	p.Next()
	return value
}
