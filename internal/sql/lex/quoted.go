package lex

import (
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// quoted reads from an opening quote to the closing one, and returns the text between. If escapes is set, it decodes backslash escapes.
func (s *scanner) quoted(escapes bool) string {
	start, quote := s.at, s.takeRune()
	doubles := escapes || quote == "`" // a raw string cannot hold its own quote
	var text strings.Builder
	for s.err == nil {
		switch rest := s.rest(); {
		case rest == "":
			s.unclosed = true
			s.fail(fault.Invalid(start, SyntaxError, "this %s is never closed", quote).
				WithHint("end the text with %s, and write a %[1]s inside it twice", quote))
		case doubles && strings.HasPrefix(rest, quote) && strings.HasPrefix(rest[1:], quote):
			text.WriteString(quote)
			s.advance(2)
		case strings.HasPrefix(rest, quote):
			s.advance(1)
			return text.String()
		case escapes && rest[0] == '\\':
			s.advance(1)
			text.WriteString(s.escape())
		case s.atVariable():
			text.WriteString(s.variable())
		default:
			text.WriteString(s.takeRune())
		}
	}
	return ""
}

// escapes maps the character after a backslash to its meaning. The backslash is kept before % and _, so that LIKE sees it.
var escapes = map[string]string{"0": "\x00", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": `\%`, "_": `\_`}

// escape reads what follows a backslash.
func (s *scanner) escape() string {
	if r, ok := s.code("u", 4, 16); ok {
		if utf16.IsSurrogate(r) {
			if low, ok := s.code(`\u`, 4, 16); ok {
				r = utf16.DecodeRune(r, low)
			}
		}
		return string(r)
	}
	if r, ok := s.code("U", 8, 16); ok {
		return string(r)
	}
	if rest := s.rest(); rest != "" && rest[0] <= '1' {
		if r, ok := s.code("", 3, 8); ok {
			return string(r)
		}
	}
	char := s.takeRune()
	if text, ok := escapes[char]; ok {
		return text
	}
	return char
}

// code reads a prefix followed by a code point of the given number of digits, if they are next.
func (s *scanner) code(prefix string, digits, base int) (rune, bool) {
	rest, ok := strings.CutPrefix(s.rest(), prefix)
	if !ok || len(rest) < digits {
		return 0, false
	}
	code, err := strconv.ParseUint(rest[:digits], base, 31)
	if err != nil {
		return 0, false
	}
	s.advance(len(prefix) + digits)
	return rune(code), true
}
