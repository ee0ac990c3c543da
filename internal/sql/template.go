package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// A Template is a statement with IDENTIFIER clauses. Their arguments may use variables
// that earlier statements set, so the statement is parsed only in its turn, by Fill.
type Template struct {
	At
	text      string
	holes     []hole
	variables *lex.Variables
}

func (*Template) isStatement() {}

// A hole is an IDENTIFIER clause, which lies between two offsets of a template's text.
type hole struct {
	start, end int
	argument   Expr
}

// template consumes the next statement of script if it has IDENTIFIER clauses, and otherwise returns nil.
func (p parser) template(script string, variables *lex.Variables) *Template {
	if p.Peek().Is("SET") && !p.seesSetVariables() {
		return nil // The value of a setting is not made of tokens.
	}
	first := p.Peek()
	t := &Template{At: p.at()}
	length, end := 0, first.Offset()
	for ; p.Ahead(length).Kind != lex.EOF && !p.Ahead(length).Is(";"); length++ {
		end = p.Ahead(length).Offset() + len(p.Ahead(length).Source)
	}
	for i := 0; i < length; i++ {
		word, opening := p.Ahead(i), p.Ahead(i+1)
		if !word.Is("IDENTIFIER") || !opening.Is("(") {
			continue
		}
		i = p.closing(i + 1)
		if i == length {
			break
		}
		after := p.Ahead(i).Offset() + 1
		inner := parser{lex.NewCursorAt(opening.Position, script[opening.Offset():after], variables)}
		inner.Expect("(")
		argument := inner.expr()
		inner.Expect(")")
		// Anything but one expression is the column list of a table that is named identifier.
		if inner.Err() == nil {
			t.holes = append(t.holes, hole{start: word.Offset() - first.Offset(), end: after - first.Offset(), argument: argument})
		}
	}
	if t.holes == nil || p.Err() != nil {
		return nil
	}
	t.text = script[first.Offset():end]
	if variables != nil {
		t.variables = &lex.Variables{Values: maps.Clone(variables.Values), Env: variables.Env}
	}
	for range length {
		p.Next()
	}
	return t
}

// closing returns how far ahead the parenthesis is that closes the one n tokens ahead, or else where the statement ends.
func (p parser) closing(n int) int {
	for depth := 0; ; n++ {
		switch t := p.Ahead(n); {
		case t.Is("("):
			depth++
		case t.Is(")") && depth > 1:
			depth--
		case t.Is(")"), t.Is(";"), t.Kind == lex.EOF:
			return n
		}
	}
}

// Fill parses the statement, with the name that evaluate returns in place of each clause. A name is never read as anything else.
func (t *Template) Fill(evaluate func(Expr) (string, error)) (Statement, error) {
	var text strings.Builder
	copied := 0
	for _, h := range t.holes {
		name, err := evaluate(h.argument)
		if err != nil {
			return nil, err
		}
		quoted, err := quoteName(name)
		if err != nil {
			return nil, fault.At(h.argument.Pos(), err)
		}
		if strings.HasSuffix(t.text[:h.start], "`") { // Two backquotes in a row would join the names.
			quoted = " " + quoted
		}
		// The line breaks keep the rest of the statement on its lines.
		text.WriteString(t.text[copied:h.start] + quoted + " " + strings.Repeat("\n", strings.Count(t.text[h.start:h.end], "\n")))
		copied = h.end
	}
	text.WriteString(t.text[copied:])
	p := parser{lex.NewCursorAt(t.Pos(), text.String(), t.variables)}
	statement := p.statement()
	p.ExpectEnd()
	return statement, p.Err()
}

// quoteName checks that text is a name of one or more parts, and writes it so that no part can be taken for a keyword.
func quoteName(text string) (string, error) {
	p := parser{lex.NewCursor("", text, nil)}
	var parts []string
	for more := true; more; more = p.Accept(".") {
		isPlain := p.Peek().Kind == lex.Word && parts != nil
		part := p.Name("a name")
		if !isPlain {
			part = "`" + strings.ReplaceAll(part, "`", "``") + "`"
		}
		parts = append(parts, part)
	}
	p.ExpectEnd()
	if slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(part, "${") }) {
		p.unsupported(At{}, "${ in the name of an IDENTIFIER", "choose another name")
	}
	if err := p.Err(); err != nil {
		return "", lex.Within(text, err)
	}
	return strings.Join(parts, "."), nil
}

// mayHaveTemplates is a quick test that spares most scripts the search for IDENTIFIER clauses.
func mayHaveTemplates(script string) bool {
	return strings.Contains(strings.ToUpper(script), "IDENTIFIER")
}
