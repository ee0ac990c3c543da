package jsonl

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

// MaxDepth is the deepest nesting that is read, as in Spark.
const MaxDepth = 1000

// broken is returned in place of an offset after a syntax error.
const broken = -1

// Leniency lists the deviations from standard JSON that options can allow.
type Leniency struct {
	// Comments allows Java's line and block comments.
	Comments, UnquotedKeys, LeadingZeros bool
	// Controls allows control characters in strings, and AnyEscape allows a backslash before any character.
	Controls, AnyEscape bool
	// These forbid two deviations that are allowed by default.
	NoSingleQuotes, NoNonFinite bool
}

// A scanner finds where the tokens of one document end. Its methods take the
// offset at which something starts and return the offset after it, or broken.
//
// Like Spark, it takes strings in single quotes, and NaN and infinities as numbers.
type scanner struct {
	Leniency
	data []byte
	// escaped says whether the last string had escapes, and integer whether the last number was an integer.
	escaped, integer bool
	syntax           lines.Problem // the last syntax error
	unescaped        []byte
}

// expected records a syntax error, and returns broken.
func (s *scanner) expected(what string, at int) int {
	found := "the end of the record"
	if at < len(s.data) {
		r, _ := utf8.DecodeRune(s.data[at:])
		found = fmt.Sprintf("%q", r)
	}
	s.syntax = lines.Problem{Offset: min(at, len(s.data)), Cause: "expected " + what + " but found " + found}
	return broken
}

// peek returns a byte, or zero past the end.
func (s *scanner) peek(at int) byte {
	if uint(at) < uint(len(s.data)) {
		return s.data[at]
	}
	return 0
}

// wordAt returns eight bytes, with zeros for those past the end.
func wordAt(data []byte, at int) uint64 {
	if at+8 <= len(data) {
		return binary.LittleEndian.Uint64(data[at:])
	}
	return lastWord(data, at)
}

func lastWord(data []byte, at int) uint64 {
	if n := len(data); n >= 8 {
		return binary.LittleEndian.Uint64(data[n-8:]) >> (8 * uint(at+8-n))
	}
	var word [8]byte
	copy(word[:], data[min(at, len(data)):])
	return binary.LittleEndian.Uint64(word[:])
}

const (
	// Masks for processing the eight bytes of a word at once: the lowest and the highest bit of each byte.
	ones = 0x0101010101010101
	tops = 0x8080808080808080
)

// space skips whitespace and comments. It is small enough to be inlined, and leaves the loop to skipSpace.
func (s *scanner) space(at int) int {
	if uint(at) >= uint(len(s.data)) || s.data[at] > '/' {
		return at
	}
	return s.skipSpace(at)
}

func (s *scanner) skipSpace(at int) int {
	for {
		switch c := s.peek(at); {
		case c == ' ' || c == '\t' || c == '\n' || c == '\r':
			at++
		case c == '/' && s.Comments && s.comment(at) > at:
			at = s.comment(at)
		default:
			return at
		}
	}
}

// comment scans a comment. It returns at unchanged if no complete comment starts there.
func (s *scanner) comment(at int) int {
	if s.has(at, "//") {
		line, _, _ := bytes.Cut(s.data[at:], []byte("\n"))
		return at + len(line)
	}
	if s.has(at, "/*") {
		if i := bytes.Index(s.data[at+2:], []byte("*/")); i >= 0 {
			return at + i + len("/**/")
		}
	}
	return at
}

// specials sets the top bit of the first byte in a word that is a quote, a backslash or a
// control character. The bits of later bytes may be set wrongly.
func specials(word, quotes uint64) uint64 {
	return ((word ^ quotes - ones) | (word ^ ones*'\\' - ones) | (word - ones*' ')) &^ word & tops
}

// string scans from an opening quote, eight bytes at a time.
func (s *scanner) string(at int) int {
	data := s.data
	quote := data[at]
	if quote != '"' && s.NoSingleQuotes {
		return s.expected("double quotes", at)
	}
	quotes := ones * uint64(quote)
	s.escaped = false
	for at++; ; {
		special := specials(wordAt(data, at), quotes)
		if special == 0 {
			at += 8
			continue
		}
		at += bits.TrailingZeros64(special) >> 3
		switch s.peek(at) {
		case quote:
			return at + 1
		case '\\':
			at = s.escape(at + 1)
			if at == broken {
				return broken
			}
		default:
			if !s.Controls || at >= len(data) {
				return s.expected("a closing quote", at)
			}
			at++
		}
	}
}

// escape scans what follows a backslash.
func (s *scanner) escape(at int) int {
	s.escaped = true
	switch s.peek(at) {
	case '"', '\'', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return at + 1
	case 'u':
		if hex4(s.data[at+1:]) >= 0 {
			return at + 5
		}
	default:
		if s.AnyEscape && at < len(s.data) {
			return at + 1
		}
	}
	return s.expected("an escape sequence", at)
}

// hex4 reads four hexadecimal digits, or returns -1.
func hex4(data []byte) rune {
	var pair [2]byte
	if n, _ := hex.Decode(pair[:], data[:min(len(data), 4)]); n < len(pair) {
		return -1
	}
	return rune(pair[0])<<8 | rune(pair[1])
}

// content returns the unescaped value of the string that was just scanned. It is valid until the next call.
func (s *scanner) content(from, to int) []byte {
	if !s.escaped {
		return s.data[from+1 : to-1]
	}
	return s.unescape(s.data[from+1 : to-1])
}

func (s *scanner) unescape(raw []byte) []byte {
	out := s.unescaped[:0]
	for i := 0; i < len(raw); i++ {
		if raw[i] != '\\' {
			out = append(out, raw[i])
			continue
		}
		i++
		if raw[i] != 'u' {
			out = append(out, cmp.Or(controlEscapes[raw[i]], raw[i]))
			continue
		}
		r := hex4(raw[i+1:])
		i += 4
		if utf16.IsSurrogate(r) {
			high := r
			r = '?' // Java's replacement for a lone surrogate
			if rest := raw[i+1:]; len(rest) >= 6 && rest[0] == '\\' && rest[1] == 'u' {
				if pair := utf16.DecodeRune(high, hex4(rest[2:])); pair != utf8.RuneError {
					r, i = pair, i+6
				}
			}
		}
		out = utf8.AppendRune(out, r)
	}
	s.unescaped = out
	return out
}

var controlEscapes = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// leadingDigits counts the bytes of a word, from the lowest, that are decimal digits.
func leadingDigits(word uint64) int {
	word ^= ones * '0'
	return bits.TrailingZeros64((word|(word+ones*(0x7F-9)))&tops) >> 3
}

func (s *scanner) digits(at int) int {
	for from := at; ; {
		n := leadingDigits(wordAt(s.data, at))
		at += n
		if at == from {
			return s.expected("a digit", at)
		}
		if n < 8 {
			return at
		}
	}
}

func (s *scanner) number(at int) int {
	s.integer = false
	first := at
	if s.peek(at) == '-' {
		first++
	}
	if s.peek(first)-'0' > 9 {
		return s.nonFinite(at)
	}
	at = s.digits(first)
	if s.data[first] == '0' && at > first+1 && !s.LeadingZeros {
		return s.expected("a number without a leading zero", first)
	}
	whole := at
	if s.peek(at) == '.' {
		at = s.digits(at + 1)
	}
	if s.peek(at)|0x20 == 'e' {
		at++
		if s.peek(at) == '+' || s.peek(at) == '-' {
			at++
		}
		at = s.digits(at)
	}
	s.integer = at == whole
	return at
}

func (s *scanner) nonFinite(at int) int {
	for _, word := range [...]string{"NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"} {
		if s.has(at, word) && !s.NoNonFinite {
			return at + len(word)
		}
	}
	return s.expected("a value", at)
}

func (s *scanner) has(at int, word string) bool {
	return at+len(word) <= len(s.data) && string(s.data[at:at+len(word)]) == word
}

func (s *scanner) literal(at int, word string) int {
	if s.has(at, word) {
		return at + len(word)
	}
	return s.expected("a value", at)
}

// skip scans any value, which is nested depth levels deep.
func (s *scanner) skip(at, depth int) int {
	switch s.peek(at) {
	case '"', '\'':
		return s.string(at)
	case '{', '[':
		return s.children(at, depth, func(_ []byte, at int) int { return s.skip(at, depth+1) })
	case 't':
		return s.literal(at, "true")
	case 'f':
		return s.literal(at, "false")
	case 'n':
		return s.literal(at, "null")
	}
	return s.number(at)
}

// children scans an object or an array, and calls visit for each of its values. The key is
// nil in an array, and is valid until the next string is scanned.
func (s *scanner) children(at, depth int, visit func(key []byte, at int) int) int {
	if depth >= MaxDepth {
		s.syntax = lines.Problem{Offset: at, Cause: fmt.Sprintf("values are nested more than %d deep", MaxDepth)}
		return broken
	}
	closer := closerOf(s.data[at])
	at = s.space(at + 1)
	if s.peek(at) == closer {
		return at + 1
	}
	for {
		var key []byte
		if closer == '}' {
			key, at = s.key(at)
		}
		if at != broken {
			at = visit(key, at)
		}
		if at == broken {
			return broken
		}
		at = s.space(at)
		switch s.peek(at) {
		case closer:
			return at + 1
		case ',':
			at = s.space(at + 1)
		default:
			return s.expected("a comma or "+string(closer), at)
		}
	}
}

// closerOf returns the bracket that closes { or [. In ASCII, each comes two after its opener.
func closerOf(opener byte) byte { return opener + 2 }

// rows scans a record of a file, which is an object or an array of objects, and calls row for each object.
func (s *scanner) rows(at int, row func(at int) int) int {
	object := func(_ []byte, at int) int {
		if s.peek(at) != '{' {
			return s.expected("an object", at)
		}
		return row(at)
	}
	if s.peek(at) == '[' {
		return s.children(at, 0, object)
	}
	return object(nil, at)
}

// key scans a name and its colon, up to the value.
func (s *scanner) key(at int) (name []byte, value int) {
	end := at
	if c := s.peek(at); c == '"' || c == '\'' {
		end = s.string(at)
		if end == broken {
			return nil, broken
		}
		name = s.content(at, end)
	} else {
		for s.UnquotedKeys && isNameByte(s.peek(end)) {
			end++
		}
		name = s.data[at:end]
		if end == at {
			return nil, s.expected("a key in quotes", at)
		}
	}
	colon := s.space(end)
	if s.peek(colon) != ':' {
		return nil, s.expected("a colon", colon)
	}
	return name, s.space(colon + 1)
}

func isNameByte(c byte) bool {
	return c|0x20-'a' < 26 || c-'0' < 10 || c >= utf8.RuneSelf || strings.IndexByte("_$@#*+-", c) >= 0
}
