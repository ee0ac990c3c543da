package submit

import (
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
)

// A wording is a statement as it was written, to be edited for Spark. What
// lies between its tokens is kept, since a comment may be a hint to Spark's optimizer.
type wording []token

type token struct {
	lex.Token
	// before is the blanks and comments since the last token.
	before string
	// instead, if set, takes the token's place.
	instead *string
}

// wordings cuts a script that has been parsed into the tokens of each statement. A SET has none.
func wordings(file, script string, statements []sql.Statement, given lex.Variables) []wording {
	given.Values = maps.Clone(given.Values)
	cursor, all := lex.NewCursor(file, script, &given), make([]wording, len(statements))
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
			all[i], end = append(all[i], token{Token: t, before: script[end:t.Offset()]}), t.Offset()+len(t.Source)
		}
	}
	return all
}

func atEnd(cursor *lex.Cursor) bool { return cursor.Peek().Kind == lex.EOF || cursor.Peek().Is(";") }

// skipSet passes over a SET, whose value is not made of tokens.
func skipSet(cursor *lex.Cursor) {
	for !atEnd(cursor) {
		if cursor.Next().Is("=") {
			cursor.Verbatim()
		}
	}
}

// at returns the index of the token that starts at a position.
func (w wording) at(position fault.Position) int {
	return slices.IndexFunc(w, func(t token) bool { return t.Position == position })
}

// next returns the index of the first keyword or symbol of its kind from an index on.
func (w wording) next(from int, word string) int {
	return from + slices.IndexFunc(w[from:], func(t token) bool { return t.Is(word) })
}

// replace puts SQL in the place of the tokens from one index up to another.
func (w wording) replace(from, to int, with string) {
	w[from].instead = &with
	for i := from + 1; i < to; i++ {
		w[i].before, w[i].instead = "", new("")
	}
}

// text returns the SQL a line at a time, which is how it reads best in JSON.
func (w wording) text(env environment) text {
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
