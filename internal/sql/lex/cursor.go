package lex

import (
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// SyntaxError is Spark's error condition for text that does not parse.
const SyntaxError = "PARSE_SYNTAX_ERROR"

// MaxDepth is the maximum height of a syntax tree. Each pair of parentheses counts as a
// level, and so does each operator in a chain such as a + b + c.
const MaxDepth = 1000

// A Cursor reads the tokens of a text for a parser. It keeps its first error and from then on returns only
// EOF, so the parser unwinds without special handling and checks Err once at the end.
//
// It never scans past a semicolon in advance, so one statement may set a variable that the next uses.
type Cursor struct {
	scanner
	ahead []Token

	// tried holds the keywords that failed to match the next token. A hint may suggest one of them.
	tried []string
	// typo is the last name that may be a misspelling of one of typoKeywords, and sinceTypo counts the tokens read since.
	typo         Token
	typoKeywords []string
	sinceTypo    int

	// depth is the nesting level of the current subtree, and peak is the deepest level that this subtree reaches so far.
	depth, peak int
}

// NewCursor returns a cursor at the beginning of text. If variables is nil, ${name} is not substituted.
func NewCursor(file, text string, variables *Variables) *Cursor {
	return NewCursorAt(fault.Position{File: file, Line: 1, Column: 1}, text, variables)
}

// NewCursorAt is like NewCursor, for a part of a text that begins at the given position.
func NewCursorAt(at fault.Position, text string, variables *Variables) *Cursor {
	return &Cursor{scanner: scanner{text: text, at: at, variables: variables}}
}

// Err returns the first error.
func (c *Cursor) Err() error {
	if c.err == nil {
		return nil
	}
	return c.err
}

// Fail records an error, unless there is one already.
func (c *Cursor) Fail(err *fault.Error) { c.fail(err) }

// Peek returns the next token.
func (c *Cursor) Peek() Token { return c.Ahead(0) }

// Ahead returns the token n positions after the next one, without consuming anything.
func (c *Cursor) Ahead(n int) Token {
	for len(c.ahead) <= n && c.err == nil {
		if last := len(c.ahead) - 1; last >= 0 && (c.ahead[last].Kind == EOF || c.ahead[last].Is(";")) {
			return c.ahead[last]
		}
		c.ahead = append(c.ahead, c.scan())
	}
	if c.err != nil {
		return Token{Position: c.err.Position}
	}
	return c.ahead[n]
}

// Next consumes and returns the next token.
func (c *Cursor) Next() Token {
	t := c.Peek()
	if t.Kind != EOF {
		c.ahead, c.tried = c.ahead[1:], c.tried[:0]
		c.sinceTypo++
	}
	return t
}

// Sees reports whether the next tokens are these keywords or symbols.
func (c *Cursor) Sees(texts ...string) bool {
	for i, text := range texts {
		if !c.Ahead(i).Is(text) {
			if i == 0 && wordLength(text) > 0 {
				c.tried = append(c.tried, text)
			}
			return false
		}
	}
	return true
}

// Accept consumes the next tokens if they are these keywords or symbols, and reports whether it did.
func (c *Cursor) Accept(texts ...string) bool {
	if !c.Sees(texts...) {
		return false
	}
	for range texts {
		c.Next()
	}
	return true
}

// AcceptOne consumes the next token if it is one of the choices, and returns that choice. Otherwise it returns "".
func (c *Cursor) AcceptOne(choices ...string) string {
	for _, choice := range choices {
		if c.Accept(choice) {
			return choice
		}
	}
	return ""
}

// Expect consumes these keywords or symbols, and fails if they are not next.
func (c *Cursor) Expect(texts ...string) {
	for _, text := range texts {
		if c.Accept(text) {
			continue
		}
		if wordLength(text) == 0 {
			text = `"` + text + `"`
		}
		c.Unexpected(text)
	}
}

// ExpectAngle consumes the > that closes a type, even if it was scanned as the start of >> or >=.
func (c *Cursor) ExpectAngle() {
	if t := c.Peek(); t.Kind == Symbol && len(t.Text) > 1 && t.Text[0] == '>' {
		c.rewind()
		c.advance(1)
		return
	}
	c.Expect(">")
}

// rewind discards the tokens that were scanned but not consumed.
func (c *Cursor) rewind() {
	if len(c.ahead) > 0 {
		c.offset, c.at, c.ahead = c.ahead[0].offset, c.ahead[0].Position, nil
	}
}

// ExpectEnd fails unless all the text has been consumed.
func (c *Cursor) ExpectEnd() {
	if c.Peek().Kind != EOF {
		c.Unexpected("nothing more")
	}
}

// Name consumes a word or a quoted name. The argument describes it for the error message, as in "a column name".
func (c *Cursor) Name(what string) string {
	if !c.Peek().IsName() {
		c.Unexpected(what)
	}
	return c.Next().Text
}

// Text consumes a string literal, and concatenates it with any that follow it directly.
func (c *Cursor) Text(what string) string {
	if c.Peek().Kind != String {
		c.Unexpected(what)
	}
	var text strings.Builder
	for c.Peek().Kind == String {
		text.WriteString(c.Next().Text)
	}
	return text.String()
}

// Verbatim consumes the rest of the statement as plain text, with its variables substituted.
func (c *Cursor) Verbatim() string {
	c.rewind()
	return c.verbatim()
}

// NotePossibleTypo records that the next token, which is about to be read as a name, may be a misspelling of one of
// the keywords. If the token after it is unexpected, the error points at this one instead.
func (c *Cursor) NotePossibleTypo(keywords []string) {
	if _, typo := c.misspelled(c.Peek(), keywords); typo {
		c.typo, c.typoKeywords, c.sinceTypo = c.Peek(), keywords, 0
	}
}

func (c *Cursor) misspelled(t Token, keywords []string) (string, bool) {
	if t.Kind != Word || len(t.Text) < 3 || slices.ContainsFunc(keywords, t.Is) {
		return "", false
	}
	return fault.Nearest(t.Text, keywords)
}

// Unexpected fails because the next token is not the one that the grammar requires, which want describes.
func (c *Cursor) Unexpected(want string) {
	if c.err != nil {
		return
	}
	t := c.Peek()
	found := "the end of the text"
	if t.Kind != EOF {
		found = fmt.Sprintf("%.40q", t.Source)
	}
	err := fault.Invalid(t.Position, SyntaxError, "expected %s, found %s", want, found)
	if keyword, ok := c.misspelled(c.typo, c.typoKeywords); ok && c.sinceTypo == 1 {
		err = fault.Invalid(c.typo.Position, SyntaxError, "%q reads as an alias, which cannot be followed by %s", c.typo.Text, found).
			WithHint("did you mean %s?", keyword)
	} else if keyword, ok := c.misspelled(t, c.tried); ok {
		err = err.WithHint("did you mean %s?", keyword)
	}
	c.fail(err)
}

// Nest enters a subtree, one level deeper, and returns the function that leaves it.
func (c *Cursor) Nest() (leave func()) {
	outer := c.peak
	c.peak = c.depth
	c.depth++
	c.Link()
	return func() { c.depth, c.peak = c.depth-1, max(c.peak, outer) }
}

// Link records that everything parsed so far in the current subtree has become the operand of a new node. The parser builds
// such a chain with a loop, but later passes recurse through it, so it counts toward MaxDepth.
func (c *Cursor) Link() {
	c.peak++
	if c.peak > MaxDepth {
		c.fail(TooDeep(c.Peek().Position))
	}
}

// TooDeep reports a tree that is taller than MaxDepth.
func TooDeep(at fault.Position) *fault.Error {
	return fault.Invalid(at, "FAILED_TO_PARSE_TOO_COMPLEX", "the query nests or chains more than %d levels deep", MaxDepth).
		WithHint("shorten the chain: a long OR of equalities can be one IN, and brackets can split a chain into groups")
}

// Within adapts an error from parsing text that has no file of its own, such as a schema in a string. It quotes the text in the
// message and clears the position, so that the caller can supply the position where the text was written.
func Within(text string, err error) error {
	e, ok := fault.Copy(err)
	if !ok {
		return err
	}
	e.Position, e.Message = fault.Position{}, fmt.Sprintf("in %.80q: %s", text, e.Message)
	return e
}
