package sql

import (
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// PositionalMarker returns the name of the parameter that the nth ? stands for, counted from 1.
func PositionalMarker(n int) string { return "?" + strconv.Itoa(n) }

// ParseWithMarkers reads one statement that is to be given parameters. Each ? becomes a Parameter that PositionalMarker names.
// The text may have been built from data, so ${name} is not substituted in it.
func ParseWithMarkers(text string) (Statement, error) {
	text = numberMarkers(text)
	p := parser{lex.NewCursor("", text, nil)}
	var statement Statement
	if template := p.template(text, nil); template != nil {
		statement = template
	} else {
		statement = p.statement()
	}
	p.Accept(";")
	p.ExpectEnd()
	return statement, p.Err()
}

// numberMarkers rewrites each ? as a named marker, which keeps its meaning when IDENTIFIER clauses are cut out of the text.
func numberMarkers(text string) string {
	var numbered strings.Builder
	copied, markers := 0, 0
	c := lex.NewCursor("", text, nil)
	for t := c.Next(); t.Kind != lex.EOF; t = c.Next() {
		if t.Is("?") {
			markers++
			numbered.WriteString(text[copied:t.Offset()] + " :`" + PositionalMarker(markers) + "` ")
			copied = t.Offset() + 1
		}
	}
	return numbered.String() + text[copied:]
}

// markerAndText reads a marker, and joins it with any strings and further markers that follow, as in :schema '.' :table.
func (p parser) markerAndText() Expr {
	parts := []Expr{p.marker()}
	for p.Peek().Kind == lex.String {
		parts = append(parts, p.text("a string"))
		if p.Sees(":") {
			parts = append(parts, p.marker())
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return &Call{At: At(parts[0].Pos()), Name: "concat", BuiltIn: true, Args: parts}
}

// marker reads :name or ?.
func (p parser) marker() Expr {
	at := p.at()
	if p.Accept("?") {
		p.Fail(UnboundParameter(at.Pos(), "?"))
	}
	p.Expect(":")
	return &Parameter{At: at, Name: p.Name("a parameter's name")}
}

// UnboundParameter reports a parameter marker that was given no value.
func UnboundParameter(at fault.Position, name string) *fault.Error {
	if !strings.HasPrefix(name, "?") {
		name = ":" + name
	}
	return fault.Invalid(at, "UNBOUND_SQL_PARAMETER", "the parameter %s has no value", name).
		WithHint("give it one with EXECUTE IMMEDIATE ... USING or Session.SQLWithArgs, or write a ${variable}")
}
