package functions

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A charset is a character encoding, which writes each character as one or more code units.
type charset struct {
	name  string
	width int // the bytes in a code unit, or zero for UTF-8
	// last is the highest code point that it can encode.
	last         rune
	littleEndian bool
	// marked means that text may start with a byte order mark.
	marked bool
}

var charsets = []charset{
	{name: "US-ASCII", width: 1, last: unicode.MaxASCII},
	{name: "ISO-8859-1", width: 1, last: unicode.MaxLatin1},
	{name: "UTF-8"},
	{name: "UTF-16BE", width: 2, last: unicode.MaxRune},
	{name: "UTF-16LE", width: 2, last: unicode.MaxRune, littleEndian: true},
	{name: "UTF-16", width: 2, last: unicode.MaxRune, marked: true},
	{name: "UTF-32", width: 4, last: unicode.MaxRune, marked: true},
}

const byteOrderMark = 0xFEFF

func findCharset(name string) (charset, error) {
	var names []string
	for _, set := range charsets {
		names = append(names, set.name)
		if strings.EqualFold(set.name, name) {
			return set, nil
		}
	}
	return charset{}, fault.Failed("INVALID_PARAMETER_VALUE.CHARSET", "there is no character set %q", name).
		WithHint("choose from %s", strings.Join(names, ", "))
}

// charsetFunction binds encode or decode.
func charsetFunction(from, to *types.Type, convert func(set charset, buf []byte, s string) ([]byte, bool)) binding {
	return func(c *call) expr.Expr {
		c.want(from, types.String)
		charsetOf, _ := prepare(c, 1, findCharset)
		return c.lifted(to, alwaysFails, lift2(func(c *rowState, s, name string) string {
			set, _ := charsetOf(c, name)
			buf, ok := convert(set, c.buffer(), s)
			if !ok {
				c.fail("MALFORMED_CHARACTER_CODING", "%.*q is not text in %s", quotedLength, s, set.name)
			}
			return c.keep(buf)
		}))
	}
}

func (set charset) encode(buf []byte, s string) ([]byte, bool) {
	if set.width == 0 {
		return append(buf, s...), true
	}
	if set.marked && set.width == 2 && s != "" {
		buf = set.appendUnit(buf, byteOrderMark)
	}
	for _, r := range s {
		if r > set.last {
			return buf, false
		}
		if set.width == 2 && utf16.RuneLen(r) == 2 {
			var high rune
			high, r = utf16.EncodeRune(r)
			buf = set.appendUnit(buf, high)
		}
		buf = set.appendUnit(buf, r)
	}
	return buf, true
}

func (set charset) appendUnit(buf []byte, unit rune) []byte {
	for i := range set.width {
		buf = append(buf, byte(unit>>set.shift(i)))
	}
	return buf
}

// shift returns the bit offset of the i-th byte within a code unit.
func (set charset) shift(i int) int {
	if set.littleEndian {
		return 8 * i
	}
	return 8 * (set.width - 1 - i)
}

// cutUnit splits off the first code unit of s. The unit is -1 if s is too short.
func (set charset) cutUnit(s string) (unit rune, rest string) {
	if len(s) < set.width {
		return -1, ""
	}
	for i := range set.width {
		unit |= rune(s[i]) << set.shift(i)
	}
	return unit, s[set.width:]
}

func (set charset) decode(buf []byte, s string) ([]byte, bool) {
	if set.width == 0 {
		return append(buf, s...), utf8.ValidString(s)
	}
	if set.marked {
		set.littleEndian = strings.HasPrefix(s, "\xFF\xFE")
		if first, rest := set.cutUnit(s); first == byteOrderMark {
			s = rest
		}
	}
	for s != "" {
		var r, low rune
		r, s = set.cutUnit(s)
		if set.width == 2 && utf16.IsSurrogate(r) {
			low, s = set.cutUnit(s)
			r = utf16.DecodeRune(r, low)
			if r == utf8.RuneError {
				return buf, false
			}
		}
		if r > set.last || !utf8.ValidRune(r) {
			return buf, false
		}
		buf = utf8.AppendRune(buf, r)
	}
	return buf, true
}

// bindDecode binds both of Spark's functions named decode: with two arguments it decodes text, and with more it works like CASE.
func bindDecode(c *call) expr.Expr {
	if len(c.args) == 2 {
		return charsetFunction(types.Binary, types.String, charset.decode)(c)
	}
	var when, results []expr.Expr
	rest := c.args[1:]
	for ; len(rest) >= 2; rest = rest[2:] {
		when = append(when, c.apply("<=>", c.args[0], rest[0]))
		results = append(results, rest[1])
	}
	if len(rest) == 0 {
		rest = []expr.Expr{expr.Null(types.String)}
	}
	return c.choose(when, append(results, rest[0]))
}

func validUTF8(c *rowState, s string) string {
	if !utf8.ValidString(s) {
		c.fail("INVALID_UTF8_STRING", "%.*q is not UTF-8", quotedLength, s)
	}
	return s
}

// repairUTF8 replaces each invalid byte, and each truncated character, with U+FFFD.
func repairUTF8(c *rowState, s string) string {
	buf := c.buffer()
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if !utf8.FullRuneInString(s[:size]) {
			for size < len(s) && !utf8.FullRuneInString(s[:size+1]) {
				size++
			}
		}
		buf, s = utf8.AppendRune(buf, r), s[size:]
	}
	return c.keep(buf)
}

func bindToBinary(c *call) expr.Expr {
	c.optional(1, expr.String("hex"))
	c.want(types.String)
	if format, ok := constant(c.args[1]); ok && format.IsNull() {
		return expr.Null(types.Binary)
	}
	format := strings.ToLower(c.constantString(1))
	switch format {
	case "utf-8", "utf8":
		return c.cast(c.args[0], types.Binary)
	case "hex", "base64":
		decode := map[string]func(*rowState, string) string{"hex": fromHex, "base64": fromStrictBase64}[format]
		return c.lifted(types.Binary, alwaysFails, lift1(func(c *rowState, s string) string {
			decoded := decode(c, s)
			if c.null {
				c.fail("CONVERSION_INVALID_INPUT", "%.*q is not in %s", quotedLength, s, format)
			}
			return decoded
		}))
	}
	if c.try {
		return expr.Null(types.Binary)
	}
	return c.refuse("DATATYPE_MISMATCH.INVALID_ARG_VALUE", "the format of to_binary must be hex, base64 or utf-8, not %q", format)
}

// fromStrictBase64 decodes base 64, skipping only white space. Padding may be absent, but if present it must be complete and last.
func fromStrictBase64(c *rowState, s string) string {
	digits := slices.DeleteFunc(append(c.buffer(), s...), func(char byte) bool { return char <= ' ' })
	encoding := base64.RawStdEncoding
	if _, padding, isPadded := strings.Cut(s, "="); isPadded {
		encoding = base64.StdEncoding
		c.nullIf(strings.Trim(padding, "=") != "")
	}
	buf, err := encoding.AppendDecode(digits, digits)
	c.nullIf(err != nil)
	return c.keep(buf)[len(digits):]
}
