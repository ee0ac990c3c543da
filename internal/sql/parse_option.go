package sql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// secretOption matches the names of options whose values must never appear in an error, even in part. The errors in this
// file do not quote names either, because a stray comma can put a secret value where a name belongs.
var secretOption = regexp.MustCompile(`(?i)^[\w.]*(password|secret|token|url|jaas\.config|\.key)$`)

func (p parser) addOption(table *CreateTable, option Option) {
	if slices.ContainsFunc(table.Options, func(o Option) bool { return strings.EqualFold(o.Name, option.Name) }) {
		p.Fail(fault.Invalid(option.Pos(), "DUPLICATE_KEY", "this option is given twice").WithHint("remove one"))
	}
	table.Options = append(table.Options, option)
}

func (p parser) option() Option {
	option := Option{At: p.at()}
	if p.Peek().Kind == lex.String {
		option.Name = p.Next().Text
	} else {
		option.Name = strings.Join(p.dotted("an option's name"), ".")
	}
	p.Accept("=")
	secret := secretOption.MatchString(option.Name)
	switch t := p.Peek(); {
	case t.Kind == lex.Number:
		option.Value = p.Next().Text
	case t.Is("-") && p.Ahead(1).Kind == lex.Number:
		option.Value = p.Next().Text + p.Next().Text
	case t.Is("TRUE") || t.Is("FALSE"):
		option.Value = strings.ToLower(p.Next().Text)
	case t.Kind != lex.String && secret:
		p.Fail(fault.Invalid(t.Position, lex.SyntaxError, "expected the option's value, as a string in quotes"))
	default:
		option.Value = p.optionText()
	}
	if secret && !p.Sees(",") && !p.Sees(")") {
		p.Fail(fault.Invalid(p.Peek().Position, lex.SyntaxError, `expected "," or ")" after the option's value`).
			WithHint("write a ' inside it twice"))
	}
	return option
}

// optionText concatenates adjacent string literals. It fails if one of them looks like the name of a secret option,
// because a missing comma would then make the secret part of a value that may be displayed.
func (p parser) optionText() string {
	if p.Peek().Kind != lex.String {
		p.Unexpected("a value: a string in quotes, a number, TRUE or FALSE")
	}
	var text strings.Builder
	for p.Peek().Kind == lex.String {
		text.WriteString(p.Next().Text)
		if t := p.Peek(); t.Kind == lex.String && secretOption.MatchString(t.Text) && p.Ahead(1).Kind == lex.String {
			p.Fail(fault.Invalid(t.Position, lex.SyntaxError, `expected "," before this option`))
		}
	}
	return text.String()
}
