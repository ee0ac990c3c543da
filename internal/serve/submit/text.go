package submit

import (
	"crypto/rand"
	"strings"

	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// A text is a template that fill in program.py turns into a string. It is a
// string, a list of texts, or a text wrapped by wrap.
type text any

func wrap(kind string, inner text) text { return map[string]text{kind: inner} }

// An environment keeps secrets out of a parsed script. Each variable is replaced by a
// placeholder: its name between two marks, which are random so that no script contains one.
type environment struct {
	mark   string
	lookup func(name string) (string, bool)
}

func newEnvironment(lookup func(name string) (string, bool)) environment {
	return environment{rand.Text(), lookup}
}

// placeholder is what the lexer is given instead of os.LookupEnv.
func (e environment) placeholder(name string) (string, bool) { return e.mark + name + e.mark, true }

func (e environment) isIn(value string) bool { return strings.Contains(value, e.mark) }

// names returns a value with each placeholder replaced by its variable's name.
func (e environment) names(value string) string { return strings.ReplaceAll(value, e.mark, "") }

// reveal returns a value with the variables filled in from this machine. The
// result is for checks only, and must never be shown.
func (e environment) reveal(value string) string {
	parts := strings.Split(value, e.mark)
	for i := 1; i < len(parts); i += 2 {
		parts[i], _ = e.lookup(parts[i])
	}
	return strings.Join(parts, "")
}

func (e environment) text(value string) text {
	var parts []text
	for i, part := range strings.Split(value, e.mark) {
		if i%2 == 1 {
			parts = append(parts, wrap("env", part))
		} else if part != "" {
			parts = append(parts, part)
		}
	}
	return join(parts)
}

func join(parts []text) text {
	switch len(parts) {
	case 0:
		return ""
	case 1:
		return parts[0]
	}
	return parts
}

// quote returns a token that holds variables, with the kind of quotes that it needs once they are filled in.
func (e environment) quote(t lex.Token) text {
	value := e.text(t.Text)
	switch {
	case strings.HasPrefix(t.Source, "${"):
		return wrap("value", value)
	case t.Kind == lex.Quoted:
		return wrap("name", value)
	case t.Kind == lex.Hex:
		return []text{"unhex(", wrap("string", value), ")"}
	}
	return wrap("string", value)
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
