package lines

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	utf16 "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/arrowstream/arrowstream/internal/fault"
)

const byteOrderMark = "\uFEFF"

// A Charset is how bytes stand for text. The zero value is UTF-8.
type Charset struct {
	name string
	encoding.Encoding
}

// isWide reports whether plain letters take several bytes, so that text looks like binary data.
func (c Charset) isWide() bool {
	return c.Encoding != nil && strings.HasPrefix(PlainName(c.name), "utf")
}

// firstInvalid returns the offset in decoded text of the first bytes that were not of the charset, or -1.
func (c Charset) firstInvalid(text []byte) int {
	switch {
	case c.Encoding != nil:
		return bytes.Index(text, []byte("\uFFFD")) // which its decoder has put in their place
	case utf8.Valid(text):
		return -1
	}
	return bytes.IndexRune(text, utf8.RuneError)
}

// marked are the charsets that a byte-order mark can name. The mark of UTF-32LE starts with that of UTF-16LE.
var marked = []struct {
	mark string
	Charset
}{
	{byteOrderMark, Charset{"UTF-8", nil}},
	{"\xff\xfe\x00\x00", Charset{"UTF-32LE", utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)}},
	{"\x00\x00\xfe\xff", Charset{"UTF-32BE", utf32.UTF32(utf32.BigEndian, utf32.UseBOM)}},
	{"\xff\xfe", Charset{"UTF-16LE", utf16.UTF16(utf16.LittleEndian, utf16.UseBOM)}},
	{"\xfe\xff", Charset{"UTF-16BE", utf16.UTF16(utf16.BigEndian, utf16.UseBOM)}},
}

// charsetOf returns the charset that a file's byte-order mark names, or else the given one.
func charsetOf(head []byte, given Charset) Charset {
	for _, m := range marked {
		if bytes.HasPrefix(head, []byte(m.mark)) {
			return m.Charset
		}
	}
	return given
}

// ParseCharset knows Unicode's encodings, and those with one byte to a character.
func ParseCharset(name string) (Charset, error) {
	known := []Charset{
		{"US-ASCII", nil}, {"ASCII", nil}, {"Latin1", charmap.ISO8859_1},
		{"UTF-16", utf16.UTF16(utf16.BigEndian, utf16.UseBOM)}, {"UTF-32", utf32.UTF32(utf32.BigEndian, utf32.UseBOM)},
	}
	for _, m := range marked {
		known = append(known, m.Charset)
	}
	codePage := strings.NewReplacer("Windows", "cp", "IBM Code Page", "cp")
	for _, e := range charmap.All {
		if single, ok := e.(*charmap.Charmap); ok {
			known = append(known, Charset{single.String(), e}, Charset{codePage.Replace(single.String()), e})
		}
	}
	for _, c := range known {
		if PlainName(c.name) == PlainName(name) {
			return Charset{name, c.Encoding}, nil
		}
	}
	return Charset{}, fault.Invalid(fault.Position{}, "INVALID_PARAMETER_VALUE.CHARSET", "the encoding %q is not supported", name).
		WithHint("give one such as UTF-8, UTF-16LE, ISO-8859-1 or windows-1251; or convert the files, as with iconv")
}

// PlainName returns a name without its letter case, spaces, hyphens and underscores.
func PlainName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
