package submit

import (
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// A tokenList is a statement as it was written, to be edited for Spark. The text
// between its tokens is kept, since a comment may be a hint to Spark's optimizer.
type tokenList []token

type token struct {
	lex.Token
	// before is the white space and comments since the previous token.
	before string
	// instead, if set, replaces the token.
	instead *string
}

// tokenLists splits a script that has been parsed into the tokens of each statement. A SET has none.
func tokenLists(file, script string, statements []sql.Statement, given lex.Variables) []tokenList {
	given.Values = maps.Clone(given.Values)
	cursor := lex.NewCursor(file, script, &given)
	all := make([]tokenList, len(statements))
	for i, statement := range statements {
		for cursor.Accept(";") {
		}
		if set, ok := statement.(*sql.Set); ok {
			skipSet(cursor)
			given.Values[set.Key] = set.Value
			continue
		}
		for end := cursor.Peek().Offset(); !atEnd(cursor); {
			t := cursor.Next()
			all[i] = append(all[i], token{Token: t, before: script[end:t.Offset()]})
			end = t.Offset() + len(t.Source)
		}
	}
	return all
}

func atEnd(cursor *lex.Cursor) bool { return cursor.Peek().Kind == lex.EOF || cursor.Peek().Is(";") }

// skipSet skips a SET statement, whose value is not made of tokens.
func skipSet(cursor *lex.Cursor) {
	for !atEnd(cursor) {
		if cursor.Next().Is("=") {
			cursor.Verbatim()
		}
	}
}

// at returns the index of the token that starts at a position.
func (w tokenList) at(position fault.Position) int {
	return slices.IndexFunc(w, func(t token) bool { return t.Position == position })
}

// next returns the index of the first occurrence of a keyword or symbol at or after from.
func (w tokenList) next(from int, word string) int {
	return from + slices.IndexFunc(w[from:], func(t token) bool { return t.Is(word) })
}

// replace replaces the tokens in [from, to) with SQL.
func (w tokenList) replace(from, to int, with string) {
	w[from].instead = &with
	for i := from + 1; i < to; i++ {
		w[i].before, w[i].instead = "", new("")
	}
}

// text returns the SQL as a list of lines, which is easiest to read in JSON.
func (w tokenList) text(env environment) text {
	var (
		parts   []text
		written strings.Builder
	)
	flush := func() {
		for line := range strings.Lines(written.String()) {
			parts = append(parts, line)
		}
		written.Reset()
	}
	for i, t := range w {
		if i > 0 {
			written.WriteString(t.before)
		}
		switch {
		case t.instead != nil:
			written.WriteString(*t.instead)
		case strings.Contains(t.Source, "${"):
			flush()
			parts = append(parts, env.quote(t.Token))
		default:
			written.WriteString(t.Source)
		}
	}
	flush()
	return join(parts)
}
