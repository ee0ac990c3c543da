package sql

import (
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// Operator precedences, from the loosest binding to the tightest.
const (
	precOr = iota + 1
	precAnd
	precNot
	precPredicate // IS, IN, BETWEEN and LIKE
	precCompare
	precBitOr
	precBitXor
	precBitAnd
	precShift
	precAdd
	precMultiply
	precSign
)

type operator struct {
	name       string
	precedence int
}

var infixOperators = map[string]operator{
	"or": {"or", precOr}, "and": {"and", precAnd},
	"=": {"=", precCompare}, "==": {"=", precCompare}, "<=>": {"<=>", precCompare},
	"!=": {"!=", precCompare}, "<>": {"!=", precCompare},
	"<": {"<", precCompare}, "<=": {"<=", precCompare}, "!>": {"<=", precCompare},
	">": {">", precCompare}, ">=": {">=", precCompare}, "!<": {">=", precCompare},
	"|": {"|", precBitOr}, "^": {"^", precBitXor}, "&": {"&", precBitAnd},
	"<<": {"<<", precShift}, ">>": {">>", precShift}, ">>>": {">>>", precShift},
	"+": {"+", precAdd}, "-": {"-", precAdd}, "||": {"||", precAdd},
	"*": {"*", precMultiply}, "/": {"/", precMultiply}, "%": {"%", precMultiply}, "div": {"div", precMultiply},
}

var prefixOperators = map[string]operator{
	"not": {"not", precNot}, "!": {"not", precNot},
	"-": {"negative", precSign}, "+": {"positive", precSign}, "~": {"~", precSign},
}

func (p parser) seesOperator(among map[string]operator) (operator, bool) {
	t := p.Peek()
	op, ok := among[strings.ToLower(t.Text)]
	return op, ok && t.Is(t.Text)
}

func call(at At, name string, args ...Expr) *Call { return &Call{At: at, Name: name, Args: args} }

func (p parser) expr() Expr { return p.binary(precOr) }

// value reads an expression that has no logical operator or predicate at its top level, such as a bound of BETWEEN.
func (p parser) value() Expr { return p.binary(precCompare) }

// binary reads operands joined by operators of at least the given precedence, by precedence climbing.
func (p parser) binary(precedence int) Expr {
	defer p.Nest()()
	left := p.unary()
	for {
		at := p.at()
		if op, ok := p.seesOperator(infixOperators); ok && op.precedence >= precedence {
			p.Next()
			left = call(at, op.name, left, p.binary(op.precedence+1))
		} else if precedence > precPredicate {
			return left
		} else if predicate := p.predicate(at, left); predicate != nil {
			left = predicate
		} else {
			return left
		}
		p.Link()
	}
}

func (p parser) unary() Expr {
	at := p.at()
	op, ok := p.seesOperator(prefixOperators)
	if !ok {
		return p.postfix(p.primary())
	}
	p.Next()
	// The sign becomes part of the number, because the minimum integer would not fit its type without it.
	if t := p.Peek(); op.name == "negative" && t.Kind == lex.Number && t.Text[0] != '-' {
		return p.postfix(&Number{at, "-" + p.Next().Text})
	}
	return call(at, op.name, p.binary(op.precedence))
}

func (p parser) postfix(e Expr) Expr {
	for {
		switch at := p.at(); {
		case p.Accept("["):
			e = &Index{at, e, p.expr()}
			p.Expect("]")
		case p.Accept("."):
			e = &Field{at, e, p.Name("a field name")}
		case p.Accept("::"):
			e = &Cast{At: at, Expr: e, Type: types.Read(p.Cursor)}
		case p.Accept(":"):
			e = p.variantPath(at, e)
		default:
			p.refuse("COLLATE", "strings compare by their bytes; compare lower(a) with lower(b) to ignore case")
			return e
		}
		p.Link()
	}
}

// predicate reads IS, IN, BETWEEN or LIKE after its subject, or returns nil.
func (p parser) predicate(at At, subject Expr) Expr {
	if p.Accept("IS") {
		return p.is(at, subject)
	}
	negated := p.Accept("NOT")
	switch word := p.AcceptOne("IN", "BETWEEN", "LIKE", "ILIKE", "RLIKE", "REGEXP"); word {
	case "IN":
		in := call(at, "in", subject)
		if p.seesSubquery() {
			in.Args = append(in.Args, &Subquery{At: p.at(), Query: p.subquery()})
		} else {
			in.Args = append(in.Args, parenthesized(p, p.expr)...)
		}
		return negate(negated, in)
	case "BETWEEN":
		low := p.value()
		p.Expect("AND")
		return negate(negated, call(at, "between", subject, low, p.value()))
	case "LIKE", "ILIKE":
		return p.like(at, strings.ToLower(word), subject, negated)
	case "RLIKE", "REGEXP":
		return negate(negated, call(at, "rlike", subject, p.value()))
	}
	if negated {
		p.Unexpected("IN, BETWEEN, LIKE or RLIKE")
	}
	return nil
}

func negate(negated bool, c *Call) *Call {
	if negated {
		return call(c.At, "not", c)
	}
	return c
}

func (p parser) is(at At, subject Expr) Expr {
	negated := p.Accept("NOT")
	switch word := p.AcceptOne("NULL", "UNKNOWN", "TRUE", "FALSE", "DISTINCT"); word {
	case "NULL", "UNKNOWN":
		if negated {
			return call(at, "isnotnull", subject)
		}
		return call(at, "isnull", subject)
	case "TRUE", "FALSE":
		return negate(negated, call(at, "<=>", subject, &Literal{at, expr.Bool(word == "TRUE")}))
	case "DISTINCT":
		p.Expect("FROM")
		return negate(!negated, call(at, "<=>", subject, p.value()))
	}
	p.Unexpected("NULL, TRUE, FALSE or DISTINCT FROM")
	return nil
}

// quantifiedLike returns Spark's name for LIKE ANY or LIKE ALL. It has one only if all the patterns are literals.
func quantifiedLike(negated bool, quantifier string, patterns []Expr) string {
	for _, pattern := range patterns {
		if _, ok := pattern.(*Literal); !ok {
			return ""
		}
	}
	name := "likeany"
	if quantifier == "ALL" {
		name = "likeall"
	}
	if negated {
		return "not" + name
	}
	return name
}

func (p parser) like(at At, name string, subject Expr, negated bool) Expr {
	if p.Ahead(1).Is("(") {
		if quantifier := p.AcceptOne("ANY", "SOME", "ALL"); quantifier != "" {
			connective := "or"
			if quantifier == "ALL" {
				connective = "and"
			}
			var all *Call
			patterns := parenthesized(p, p.expr)
			for _, pattern := range patterns {
				one := negate(negated, call(at, name, subject, pattern))
				if all == nil {
					all = one
				} else {
					all = call(at, connective, all, one)
					p.Link()
				}
			}
			all.Syntax = quantifiedLike(negated, quantifier, patterns)
			return all
		}
	}
	like := call(at, name, subject, p.value())
	if p.Accept("ESCAPE") {
		like.Args = append(like.Args, p.text("an escape character in quotes"))
	}
	return negate(negated, like)
}
