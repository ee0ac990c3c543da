package lex

import (
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// SyntaxError is Spark's condition for text that does not parse.
const SyntaxError = "PARSE_SYNTAX_ERROR"

// MaxDepth is the height of the tallest tree that a parser may build. Each pair
// of brackets is a level, and so is each link of a chain such as a + b + c.
const MaxDepth = 1000

// A Cursor walks the tokens of a text. It keeps its first error, and from then
// on gives only EOF, so a parser unwinds by itself and checks Err once at the end.
//
// It never looks past a semicolon, so one statement may set a variable for the next.
type Cursor struct {
	scanner
	ahead []Token

	// For hints: the keywords that were tried in vain on the next token, and
	// the last name that may be a misspelt keyword, with its distance in tokens.
	tried      []string
	doubt      Token
	doubtAmong []string
	sinceDoubt int

	depth, peak int
}

// NewCursor starts at the beginning of text. If variables is nil, none is filled.
func NewCursor(file, text string, variables *Variables) *Cursor {
	return &Cursor{scanner: scanner{text: text, at: fault.Position{File: file, Line: 1, Column: 1}, variables: variables}}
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

// Ahead returns the token n places after the next.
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

// Next takes the next token.
func (c *Cursor) Next() Token {
	t := c.Peek()
	if t.Kind != EOF {
		c.ahead, c.tried = c.ahead[1:], c.tried[:0]
		c.sinceDoubt++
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

// Accept takes the next tokens if they are these keywords or symbols.
func (c *Cursor) Accept(texts ...string) bool {
	if !c.Sees(texts...) {
		return false
	}
	for range texts {
		c.Next()
	}
	return true
}

// AcceptOne takes the next token and returns the choice that it matches, or returns "".
func (c *Cursor) AcceptOne(choices ...string) string {
	for _, choice := range choices {
		if c.Accept(choice) {
			return choice
		}
	}
	return ""
}

// Expect takes these keywords or symbols, and fails if they are not next.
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

// ExpectAngle takes the > that closes a type, also from the front of >> or >=.
func (c *Cursor) ExpectAngle() {
	if t := c.Peek(); t.Kind == Symbol && len(t.Text) > 1 && t.Text[0] == '>' {
		c.rewind()
		c.advance(1)
		return
	}
	c.Expect(">")
}

// rewind forgets the tokens that were scanned but not taken.
func (c *Cursor) rewind() {
	if len(c.ahead) > 0 {
		c.offset, c.at, c.ahead = c.ahead[0].offset, c.ahead[0].Position, nil
	}
}

// ExpectEnd fails unless the text is used up.
func (c *Cursor) ExpectEnd() {
	if c.Peek().Kind != EOF {
		c.Unexpected("nothing more")
	}
}

// Name takes a word or a quoted name. What describes it for the error, as in "a column name".
func (c *Cursor) Name(what string) string {
	if !c.Peek().IsName() {
		c.Unexpected(what)
	}
	return c.Next().Text
}

// Text takes a string, joined with any that follow it directly.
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

// Verbatim takes the rest of the statement as text, with its variables filled in.
func (c *Cursor) Verbatim() string {
	c.rewind()
	return c.verbatim()
}

// Doubt notes that the next token, about to be taken as a name, may be a typo
// of one of the keywords. An error that follows closely then points at it.
func (c *Cursor) Doubt(keywords []string) {
	if _, typo := c.misspelt(c.Peek(), keywords); typo {
		c.doubt, c.doubtAmong, c.sinceDoubt = c.Peek(), keywords, 0
	}
}

func (c *Cursor) misspelt(t Token, keywords []string) (string, bool) {
	if t.Kind != Word || len(t.Text) < 3 || slices.ContainsFunc(keywords, t.Is) {
		return "", false
	}
	return fault.Nearest(t.Text, keywords)
}

// Unexpected fails because the next token is not what the grammar wants.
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
	if keyword, ok := c.misspelt(c.doubt, c.doubtAmong); ok && c.sinceDoubt == 1 {
		err = fault.Invalid(c.doubt.Position, SyntaxError, "%q reads as an alias, which cannot be followed by %s", c.doubt.Text, found).
			WithHint("did you mean %s?", keyword)
	} else if keyword, ok := c.misspelt(t, c.tried); ok {
		err = err.WithHint("did you mean %s?", keyword)
	}
	c.fail(err)
}

// Nest enters a part of the tree, one level down, and returns the function that leaves it.
func (c *Cursor) Nest() (leave func()) {
	outer := c.peak
	c.peak = c.depth
	c.depth++
	c.Link()
	return func() { c.depth, c.peak = c.depth-1, max(c.peak, outer) }
}

// Link notes that all of the current part so far has become the operand of a
// new node. A loop builds such a chain, but later passes recurse down it.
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

// Within rewords an error met in a piece of text that has no file of its own,
// such as a schema in a string: it quotes the piece and gives up its position,
// so that the caller can supply the place where the piece was written.
func Within(text string, err error) error {
	e, ok := fault.Copy(err)
	if !ok {
		return err
	}
	e.Position, e.Message = fault.Position{}, fmt.Sprintf("in %.80q: %s", text, e.Message)
	return e
}
