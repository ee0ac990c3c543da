package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// Parse reads a script of statements separated by semicolons. A variable takes its value from
// the latest SET before it, or else from given, which may be nil.
func Parse(file, script string, given *lex.Variables) ([]Statement, error) {
	variables := &lex.Variables{Values: map[string]string{}}
	if given != nil {
		maps.Copy(variables.Values, given.Values)
		variables.Env = given.Env
	}
	p := parser{lex.NewCursor(file, script, variables)}
	var statements []Statement
	hasTemplates := mayHaveTemplates(script)
	for p.Peek().Kind != lex.EOF {
		if p.Accept(";") {
			continue
		}
		if hasTemplates {
			if template := p.template(script, variables); template != nil {
				statements = append(statements, template)
				continue
			}
		}
		statement := p.statement()
		t := p.Peek()
		switch {
		case p.seesAny(statementKeywords):
			p.Fail(fault.Invalid(t.Position, lex.SyntaxError, "%s cannot continue the statement before it", t.Text).
				WithHint("end that statement with a semicolon"))
		case isQuery(statement) && p.seesAny(orderedClauses):
			p.Fail(fault.Invalid(t.Position, lex.SyntaxError, "%s is out of place", t.Text).
				WithHint("the order is FROM with its WATERMARK and JOINs, WHERE, GROUP BY, HAVING, ORDER BY, LIMIT; HAVING filters groups"))
		case t.Kind != lex.EOF && !t.Is(";"):
			p.Unexpected("the end of the statement")
		}
		if set, ok := statement.(*Set); ok {
			variables.Values[set.Key] = set.Value
		}
		statements = append(statements, statement)
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	return statements, nil
}

// orderedClauses are the keywords of clauses that are often written in the wrong order, and so get a special hint.
var orderedClauses = strings.Fields("WATERMARK JOIN WHERE GROUP HAVING ORDER")

func isQuery(statement Statement) bool {
	switch statement.(type) {
	case *Select, *Insert, *CreateView, *CreateStoredView, *CreateDataset, *CreateFlow:
		return true
	}
	return false
}

// ParseExpr reads one item of a select list: an expression or a star, with an optional alias.
func ParseExpr(text string) (Expr, error) {
	p := parser{lex.NewCursor("", text, nil)}
	e := p.item()
	p.ExpectEnd()
	if err := p.Err(); err != nil {
		return nil, lex.Within(text, err)
	}
	return e, nil
}

// ParseName reads a DataFrame's reference to a column, such as "a.b" or "c.*",
// as a Name or a Star. Only dots and backquotes are special in it.
func ParseName(text string) (Expr, error) {
	var parts []string
	for rest, more := text, true; more; {
		if rest == "*" {
			return &Star{Target: parts}, nil
		}
		part, after, ok := cutNamePart(rest)
		rest, more = strings.CutPrefix(after, ".")
		if !ok || !more && rest != "" {
			return nil, fault.Invalid(fault.Position{}, "INVALID_ATTRIBUTE_NAME_SYNTAX", "%q is not the name of a column", text).
				WithHint("put `backquotes` around each part that holds a dot, and double a backquote inside them")
		}
		parts = append(parts, part)
	}
	return &Name{Parts: parts}, nil
}

// cutNamePart splits off the first part of a dotted name, removing any backquotes around it.
func cutNamePart(text string) (part, rest string, ok bool) {
	if !strings.HasPrefix(text, "`") {
		part, _, _ = strings.Cut(text, ".")
		return part, text[len(part):], part != "" && !strings.Contains(part, "`")
	}
	t := lex.NewCursor("", text, nil).Next()
	return t.Text, text[len(t.Source):], t.Kind == lex.Quoted
}

// A parser is a recursive-descent parser with a method for each rule of the grammar. After an error the
// cursor stays at EOF, and the methods return partial trees that are discarded.
type parser struct{ *lex.Cursor }

// at returns the position of the next token.
func (p parser) at() At { return At(p.Peek().Position) }

// list reads one or more items, separated by commas.
func list[T any](p parser, item func() T) []T {
	items := []T{item()}
	for p.Accept(",") {
		items = append(items, item())
	}
	return items
}

// parenthesized reads a list in parentheses.
func parenthesized[T any](p parser, item func() T) []T {
	p.Expect("(")
	items := list(p, item)
	if !p.Accept(")") {
		p.Unexpected(`"," or ")"`)
	}
	return items
}

func (p parser) columnName() string { return p.Name("a column name") }

// dotted reads a name of one or more parts.
func (p parser) dotted(what string) []string {
	parts := []string{p.Name(what)}
	for p.Accept(".") {
		parts = append(parts, p.Name(what))
	}
	return parts
}

// seesAny reports whether the next token is one of the words. Unlike Sees, it does not make them candidates for a spelling hint.
func (p parser) seesAny(words []string) bool { return slices.ContainsFunc(words, p.Peek().Is) }

// unsupported fails on a feature of Spark SQL that the parser recognizes but arrowstream cannot run.
func (p parser) unsupported(at At, feature, remedy string) {
	p.Fail(Unsupported(at.Pos(), feature, remedy))
}

// refuse fails if the next tokens are the given keywords, which begin an unsupported feature.
func (p parser) refuse(keywords, remedy string) {
	for i, keyword := range strings.Fields(keywords) {
		if !p.Ahead(i).Is(keyword) {
			return
		}
	}
	p.unsupported(p.at(), keywords, remedy)
}

// Unsupported reports a feature that Spark has and arrowstream does not.
func Unsupported(at fault.Position, feature, remedy string) *fault.Error {
	return fault.Invalid(at, "UNSUPPORTED_FEATURE", "%s is not supported", feature).WithHint("%s", remedy)
}
