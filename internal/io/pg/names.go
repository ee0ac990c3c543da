package pg

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// MaxNameBytes is the maximum length of a name in bytes. The server silently truncates a longer one.
const MaxNameBytes = 63

// Quote makes a name safe in a statement.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// A Table is a table's name, and its schema's if that is known.
type Table struct{ Schema, Name string }

const namePattern = `([\pL_][\pL\d_$]*|"(?:[^"\x00]|"")+")`

var tablePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(?:` + namePattern + `\.)?` + namePattern + `\s*$`)
})

// ParseTable reads a name as the server would: each part is put in lower case unless it is in double quotes.
func ParseTable(text string) (Table, *fault.Error) {
	parts := tablePattern().FindStringSubmatch(text)
	if parts == nil {
		hint := `write table or schema.table, with double quotes around a part that has capitals or punctuation`
		if strings.HasPrefix(strings.TrimSpace(text), "(") {
			hint = "to read a query, give it as the option query, without the parentheses and the alias"
		}
		return Table{}, fault.Invalid(fault.Position{}, "", "the option dbtable must name a table, and %.80q does not", text).WithHint("%s", hint)
	}
	t := Table{unquote(parts[1]), unquote(parts[2])}
	if max(len(t.Schema), len(t.Name)) > MaxNameBytes {
		return Table{}, fault.Invalid(fault.Position{}, "", "a name in PostgreSQL has at most %d bytes", MaxNameBytes).
			WithHint("shorten %.80q", text)
	}
	return t, nil
}

func unquote(part string) string {
	if strings.HasPrefix(part, `"`) {
		return strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
	}
	return strings.Map(func(c rune) rune {
		if 'A' <= c && c <= 'Z' { // the server folds no other letters
			return c - 'A' + 'a'
		}
		return c
	}, part)
}

// SQL returns the name as it goes in a statement.
func (t Table) SQL() string {
	if t.Schema == "" {
		return Quote(t.Name)
	}
	return Quote(t.Schema) + "." + Quote(t.Name)
}

func (t Table) String() string { return strings.TrimPrefix(t.Schema+"."+t.Name, ".") }

// Find returns the index of a name among the server's names, or -1. It prefers a match in the same letter case.
func Find(names []string, name string) int {
	if exact := slices.Index(names, name); exact >= 0 {
		return exact
	}
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
