package sql

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

var literalTypes = map[string]*types.Type{
	"DATE": types.Date, "TIMESTAMP": types.Timestamp, "TIMESTAMP_LTZ": types.Timestamp, "TIMESTAMP_NTZ": types.TimestampNTZ,
}

// primary reads an operand. It never returns nil.
func (p parser) primary() Expr {
	at, t := p.at(), p.Peek()
	switch {
	case t.Kind == lex.Number:
		return &Number{at, p.Next().Text}
	case t.Kind == lex.String:
		return p.text("a string")
	case t.Kind == lex.Hex:
		return p.binaryLiteral()
	case t.Is(":"), t.Is("?"):
		return p.markerAndText()
	case t.Is("X") && p.Ahead(1).Kind == lex.String:
		p.Next()
		return p.binaryLiteral()
	case p.Accept("*"):
		return p.star(at, nil)
	case p.seesSubquery():
		return &Subquery{At: at, Query: p.subquery()}
	case p.seesLambda():
		return p.lambda()
	case t.Is("("):
		items := parenthesized(p, p.argument)
		if len(items) == 1 {
			return items[0]
		}
		return &Call{At: at, Name: "struct", Args: items, Syntax: "named_struct"}
	case p.seesMisplacedKeyword():
		p.Fail(fault.Invalid(t.Position, lex.SyntaxError, "expected an expression, found %s", t.Text).
			WithHint("look for a stray comma or operator before it; a column of this name needs `backquotes`"))
		return &Name{At: at}
	case !t.IsName():
		p.Unexpected("an expression")
		return &Name{At: at}
	case t.Kind == lex.Word:
		if e := p.keywordPrimary(at, strings.ToUpper(t.Text)); e != nil {
			return e
		}
	}
	if p.Ahead(1).Is("(") {
		return p.functionCall()
	}
	parts := []string{p.Next().Text}
	for p.Accept(".") {
		if p.Accept("*") {
			return p.star(at, parts)
		}
		parts = append(parts, p.Name("a name"))
		p.Link()
	}
	if p.Sees("(") {
		c := &Call{At: at, Name: parts[len(parts)-1], Qualifier: parts[:len(parts)-1]}
		if !p.Accept("(", ")") {
			c.Args = parenthesized(p, p.argument)
		}
		return c
	}
	return &Name{at, parts}
}

// keywordPrimary reads an operand that starts with a keyword. It returns nil if word is only a name here.
func (p parser) keywordPrimary(at At, word string) Expr {
	switch next := p.Ahead(1); {
	case word == "NULL":
		p.Next()
		return &Literal{at, expr.Null(types.Null)}
	case word == "TRUE" || word == "FALSE":
		p.Next()
		return &Literal{at, expr.Bool(word == "TRUE")}
	case word == "CASE" && !endsOperand(next):
		p.Next()
		return p.caseWhen(at)
	case word == "INTERVAL" && (next.Kind == lex.String || next.Kind == lex.Number || p.seesQuantity(1)):
		p.Next()
		return p.interval(at)
	case word == "EXISTS" && next.Is("(") && p.queryAhead(2):
		p.Next()
		return &Subquery{at, p.subquery(), true}
	case word == "TIME" && next.Kind == lex.String:
		p.unsupported(at, "the TIME type", "use a timestamp or an interval")
	case literalTypes[word] != nil && next.Kind == lex.String:
		p.Next()
		return &Typed{at, literalTypes[word], p.Next().Text}
	}
	return nil
}

var structuralKeywords = strings.Fields("SELECT FROM WHERE HAVING UNION JOIN ON AS AND OR WHEN THEN ELSE")

// seesMisplacedKeyword reports whether a keyword stands where an operand is missing, as in "SELECT a, FROM t". It
// returns false for a column that is named like a keyword, as in "SELECT from, to FROM t".
func (p parser) seesMisplacedKeyword() bool {
	return p.seesAny(structuralKeywords) && !endsOperand(p.Ahead(1)) || p.Peek().Kind == lex.Word && p.Ahead(1).Is("BY")
}

// endsOperand reports whether t can follow an operand but cannot begin one.
func endsOperand(t lex.Token) bool {
	if t.Kind == lex.Symbol {
		return !strings.Contains("(+-*~!;:?", t.Text)
	}
	return t.Is("FROM") || t.Is("AS") || t.Is("IS")
}

func (p parser) seesSubquery() bool {
	if !p.Peek().Is("(") || !p.queryAhead(1) {
		return false
	}
	// VALUES and TABLE may also be the names of columns.
	first, next := p.Ahead(1), p.Ahead(2)
	isOperand := next.Is("(") || next.Kind != lex.Symbol && !endsOperand(next) && !slices.ContainsFunc(wordOperators, next.Is)
	return isOperand || !first.Is("VALUES") && !first.Is("TABLE")
}

func (p parser) text(what string) Expr { return &Literal{p.at(), expr.String(p.Text(what))} }

func (p parser) binaryLiteral() Expr {
	t := p.Next()
	value, err := hex.DecodeString(strings.Repeat("0", len(t.Text)%2) + t.Text)
	if err != nil {
		p.Fail(fault.Invalid(t.Position, "INVALID_TYPED_LITERAL", "%.40s is not a binary value", t.Source).
			WithHint("use only the digits 0 to 9 and A to F"))
	}
	return &Literal{At(t.Position), expr.Binary(value)}
}

func (p parser) star(at At, target []string) Expr {
	star := &Star{At: at, Target: target}
	if p.Sees("EXCEPT", "(") && !startsQuery(p.Ahead(2)) {
		p.Next()
		star.Except = parenthesized(p, func() *Name { return &Name{p.at(), p.dotted("a column name")} })
	}
	return star
}

func (p parser) seesLambda() bool {
	if !p.Peek().Is("(") {
		return p.Peek().IsName() && p.Ahead(1).Is("->")
	}
	i := 1
	for p.Ahead(i).IsName() && p.Ahead(i+1).Is(",") {
		i += 2
	}
	return p.Ahead(i).IsName() && p.Ahead(i+1).Is(")") && p.Ahead(i+2).Is("->")
}

func (p parser) lambda() Expr {
	lambda := &Lambda{At: p.at()}
	if p.Sees("(") {
		lambda.Parameters = parenthesized(p, p.columnName)
	} else {
		lambda.Parameters = []string{p.Next().Text}
	}
	p.Expect("->")
	lambda.Body = p.expr()
	return lambda
}

func (p parser) caseWhen(at At) Expr {
	c := &Case{At: at}
	if !p.Sees("WHEN") {
		c.Operand = p.expr()
	}
	p.Expect("WHEN")
	for more := true; more; more = p.Accept("WHEN") {
		c.When = append(c.When, p.expr())
		p.Expect("THEN")
		c.Then = append(c.Then, p.expr())
	}
	if p.Accept("ELSE") {
		c.Else = p.expr()
	}
	p.Expect("END")
	return c
}

var intervalUnits = strings.Fields(`YEAR MONTH WEEK DAY HOUR MINUTE SECOND MILLISECOND MICROSECOND NANOSECOND
	YEARS MONTHS WEEKS DAYS HOURS MINUTES SECONDS MILLISECONDS MICROSECONDS NANOSECONDS`)

// seesQuantity reports whether a value and a unit, such as -2 HOURS, begin n tokens ahead.
func (p parser) seesQuantity(n int) bool {
	if p.Ahead(n).Is("-") || p.Ahead(n).Is("+") {
		n++
	}
	kind := p.Ahead(n).Kind
	return (kind == lex.Number || kind == lex.String) && slices.ContainsFunc(intervalUnits, p.Ahead(n+1).Is)
}

// interval reads what follows the word INTERVAL.
func (p parser) interval(at At) Expr {
	if p.Peek().Kind == lex.String && !p.seesQuantity(0) {
		return &Interval{At: at, Text: p.Next().Text}
	}
	var words []string
	for more := true; more; more = p.seesQuantity(0) {
		value := p.intervalValue()
		if words == nil && p.Ahead(1).Is("TO") {
			if from, to, ok := types.ReadUnits(p.Cursor); ok {
				return &Interval{at, value, types.Interval(from, to)}
			}
		}
		unit := p.AcceptOne(intervalUnits...)
		if unit == "" {
			p.Unexpected("a unit such as SECONDS")
		} else if strings.Trim(value, "+-.0123456789 ") != "" {
			p.Fail(fault.Invalid(at.Pos(), "INVALID_INTERVAL_FORMAT.INVALID_VALUE", "%q is not a number of %s", value, unit).
				WithHint("write a plain number before each unit, as in INTERVAL 1 HOUR 30 MINUTES"))
		}
		words = append(words, value, strings.ToLower(unit))
	}
	return &Interval{At: at, Text: strings.Join(words, " ")}
}

func (p parser) intervalValue() string {
	negative := p.AcceptOne("+", "-") == "-"
	if kind := p.Peek().Kind; kind != lex.Number && kind != lex.String {
		p.Unexpected("a length of time, such as 10 SECONDS")
	}
	value := strings.TrimSpace(p.Next().Text)
	if !negative {
		return value
	}
	if positive, ok := strings.CutPrefix(value, "-"); ok {
		return positive
	}
	return "-" + strings.TrimPrefix(value, "+")
}
