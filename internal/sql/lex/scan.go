// Package lex splits Spark SQL into tokens, and gives parsers a cursor over them.
//
// No word is reserved: as in Spark, a word is a keyword only where the grammar expects one. A variable such as ${name} is
// substituted after its token has been scanned, so its value can never be interpreted as SQL.
package lex

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A Kind is a class of tokens.
type Kind uint8

// The kinds of token.
const (
	EOF    Kind = iota
	Word        // a keyword or a bare name
	Quoted      // a name in backquotes
	Number      // with its suffix, if it has one
	String
	Hex // the digits of X'00ff'
	Symbol
)

// A Token is the smallest part of a statement.
type Token struct {
	Kind Kind
	// Text is the token's value: without quotes, with escapes and variables replaced.
	Text string
	// Source is the token as written. Errors quote it, since a variable may hold a secret.
	Source   string
	Position fault.Position

	offset int
}

// Is reports whether t is the given symbol, or the given keyword in any letter case.
func (t Token) Is(text string) bool {
	return (t.Kind == Word || t.Kind == Symbol) && strings.EqualFold(t.Text, text)
}

// Offset returns the number of bytes in the text before t.
func (t Token) Offset() int { return t.offset }

// IsName reports whether t can be an identifier.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Quoted }

// symbols lists the operators and punctuation. Each comes before any that is a prefix of it, so the first match is the longest.
var symbols = strings.Fields("<=> >>> <= >= <> != == !< !> << >> || |> :: -> => ( ) [ ] , . ; : + - * / % & | ^ ~ ! = < > ?")

const numberSyntax = `(?i)(?:\d+[LSY]|(?:\d+\.?\d*|\.\d+)(?:E[+-]?\d+)?(?:BD|[DF])?)`

var (
	leadingNumber = regexp.MustCompile(`^` + numberSyntax)
	wholeNumber   = regexp.MustCompile(`^-?` + numberSyntax + `$`)
)

// A scanner splits text into tokens. It stops at its first error.
type scanner struct {
	text        string
	offset      int
	at          fault.Position // the position that corresponds to offset
	variables   *Variables     // nil if variables are not substituted
	substituted int            // the total size of the values substituted so far
	err         *fault.Error
	// unclosed means that the error is a quote or comment that is still open at the end of the text.
	unclosed bool
}

func (s *scanner) rest() string { return s.text[s.offset:] }

func (s *scanner) advance(bytes int) {
	for _, r := range s.rest()[:bytes] {
		if r == '\n' {
			s.at.Line, s.at.Column = s.at.Line+1, 0
		}
		s.at.Column++
	}
	s.offset += bytes
}

func (s *scanner) fail(err *fault.Error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *scanner) scan() Token {
	s.skipBlanks()
	t := Token{Position: s.at, offset: s.offset}
	if s.err == nil && s.rest() != "" {
		t.Kind, t.Text = s.scanToken()
		t.Source = s.text[t.offset:s.offset]
	}
	return t
}

// scanToken consumes one token, and returns its kind and value.
func (s *scanner) scanToken() (Kind, string) {
	rest := s.rest()
	prefixed := len(rest) > 1 && isQuote(rest[1])
	switch c := rest[0]; {
	case isQuote(c):
		return String, s.quoted(true)
	case c == '`':
		return Quoted, s.quoted(false)
	case prefixed && (c == 'r' || c == 'R'):
		s.advance(1)
		return String, s.quoted(false)
	case prefixed && (c == 'x' || c == 'X'):
		s.advance(1)
		return Hex, s.quoted(false)
	case s.atVariable():
		value := s.variable()
		if wholeNumber.MatchString(value) {
			return Number, value
		}
		return String, value
	}

	kind, length := Word, wordLength(rest)
	if isDigit(rest[0]) || rest[0] == '.' && len(rest) > 1 && isDigit(rest[1]) {
		// A name may begin with digits, so 1st is a word where 1s is a number.
		if number := len(leadingNumber.FindString(rest)); wordLength(rest[number:]) == 0 {
			kind, length = Number, number
		}
	}
	for i := 0; length == 0 && i < len(symbols); i++ {
		if strings.HasPrefix(rest, symbols[i]) {
			kind, length = Symbol, len(symbols[i])
		}
	}
	if length == 0 {
		r, _ := utf8.DecodeRuneInString(rest)
		s.fail(fault.Invalid(s.at, SyntaxError, "unexpected character %q", r).
			WithHint("text goes in 'single quotes', and an unusual name in `backquotes`"))
	}
	s.advance(length)
	return kind, rest[:length]
}

func isQuote(c byte) bool { return c == '\'' || c == '"' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func wordLength(text string) int {
	end := strings.IndexFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if end < 0 {
		return len(text)
	}
	return end
}

// skipBlanks skips white space and comments. A /*+ hint */ is treated as a comment.
func (s *scanner) skipBlanks() {
	for s.err == nil {
		rest := s.rest()
		switch r, size := utf8.DecodeRuneInString(rest); {
		case unicode.IsSpace(r) || r == '\uFEFF':
			s.advance(size)
		case strings.HasPrefix(rest, "--"):
			line, _, _ := strings.Cut(rest, "\n")
			s.advance(len(line))
		case strings.HasPrefix(rest, "/*"):
			s.skipBlockComment()
		default:
			return
		}
	}
}

func (s *scanner) skipBlockComment() {
	rest, open := s.rest(), 0
	for i := 0; i+1 < len(rest); i++ {
		switch rest[i : i+2] {
		case "/*":
			open, i = open+1, i+1
		case "*/":
			open, i = open-1, i+1
		}
		if open == 0 {
			s.advance(i + 1)
			return
		}
	}
	s.unclosed = true
	s.fail(fault.Invalid(s.at, "UNCLOSED_BRACKETED_COMMENT", "this comment never ends").
		WithHint("close it with */; comments nest, so each /* inside it needs one too"))
}

// verbatim reads to the end of the statement without splitting it into tokens. Each run of white space becomes one space.
func (s *scanner) verbatim() string {
	var text strings.Builder
	s.skipBlanks()
	for s.err == nil && s.rest() != "" && s.rest()[0] != ';' {
		switch c := s.rest()[0]; {
		case s.atVariable():
			text.WriteString(s.variable())
		case text.Len() == 0 && (isQuote(c) || c == '`'):
			text.WriteString(s.quoted(c != '`'))
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			// A comment counts only after a space, which keeps a path such as in/*.json whole.
			s.skipBlanks()
			if s.rest() != "" && s.rest()[0] != ';' {
				text.WriteByte(' ')
			}
		default:
			text.WriteString(s.takeRune())
		}
	}
	return text.String()
}

func (s *scanner) takeRune() string {
	rest := s.rest()
	_, size := utf8.DecodeRuneInString(rest)
	s.advance(size)
	return rest[:size]
}

// EndsStatement reports whether an interactive shell has read a whole statement. That is so if the last token is a
// semicolon, or if the text ends in one and has an error that no further input could fix.
func EndsStatement(text string) bool {
	s, last := &scanner{text: text}, Token{}
	for t := s.scan(); t.Kind != EOF && s.err == nil; t = s.scan() {
		last = t
	}
	if s.err != nil {
		return !s.unclosed && strings.HasSuffix(strings.TrimSpace(text), ";")
	}
	return last.Is(";")
}
