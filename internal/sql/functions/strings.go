package functions

import (
	"encoding/binary"
	"math"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func stringFunctions() []function {
	str, num, flag := types.String, types.Int, types.Boolean
	space := expr.String(" ")
	return []function{
		{"length char_length character_length len", "str", "The count of characters, or of a binary's bytes.", bindLength},
		{"octet_length", "str", "The count of bytes.", scalar(num, neverFails, pure1(byteCount), str)},
		{"bit_length", "str", "The count of bits.", scalar(num, neverFails, pure1(func(s string) int32 { return 8 * byteCount(s) }), str)},
		{"upper ucase", "str", "The string in capitals.", scalar(str, neverFails, recase('a', cases.Upper), str)},
		{"lower lcase", "str", "The string in small letters.", scalar(str, neverFails, recase('A', cases.Lower), str)},
		{"initcap", "str", "Each word with a capital and then small letters. Spaces part the words.", scalar(str, neverFails, lift1(initcap), str)},
		{"concat ||", "[expr, ...]", "Joins strings, binaries or arrays. NULL if any is.", bindConcat},
		{"concat_ws", "separator[, expr, ...]", "Joins strings and arrays of strings with a separator, skipping NULLs.", bindConcatWS},
		{"substring substr", "str, pos[, len]", "The characters from pos, counted from 1, or from the end if negative.",
			withDefault(2, intLiteral(math.MaxInt32), slicing(func(pos, length int32) (int32, int32) { return pos, length }))},
		{"left", "str, len", "The first len characters.", withDefault(2, intLiteral(1), slicing(func(length, _ int32) (int32, int32) { return 1, length }))},
		{"right", "str, len", "The last len characters.", withDefault(2, intLiteral(1), slicing(func(length, _ int32) (int32, int32) { return -max(length, 0), length }))},
		{"substring_index", "str, delimiter, count", "What precedes the count-th delimiter, or follows it counting from the end if negative.",
			scalar(str, neverFails, lift3(substringIndex), str, str, num)},
		{"split_part", "str, delimiter, part", "The numbered piece between delimiters, counted from the end if negative, or an empty string.", bindSplitPart},
		{"trim", "[chars, ]str", "Removes spaces, or the given characters, from both ends. Also trim(BOTH chars FROM str).", trimming(strings.Trim)},
		{"ltrim", "[chars, ]str", "Removes spaces, or the given characters, from the start.", trimming(strings.TrimLeft)},
		{"rtrim", "[chars, ]str", "Removes spaces, or the given characters, from the end.", trimming(strings.TrimRight)},
		{"btrim", "str[, chars]", "Like trim, with the string first.", withDefault(1, space, scalar(str, neverFails, pure2(strings.Trim), str))},
		{"lpad", "str, len[, pad]", "Pads on the left to len characters, or cuts to that.", padding(true)},
		{"rpad", "str, len[, pad]", "Pads on the right to len characters, or cuts to that.", padding(false)},
		{"repeat", "str, count", "The string so many times over.", scalar(str, alwaysFails, lift2(repeat), str, num)},
		{"reverse", "expr", "A string's characters or an array's elements, last first.", bindReverse},
		{"replace", "str, search[, replacement]", "Replaces or removes each occurrence of search.",
			withDefault(2, expr.String(""), scalar(str, neverFails, lift3(replace), str))},
		{"translate", "str, from, to", "Replaces each character of from with the one at its place in to, or with none.", scalar(str, neverFails, lift3(translate), str)},
		{"instr", "str, substr", "Where substr first occurs, counted from 1, or else 0.",
			scalar(num, neverFails, lift2(func(c *cell, s, sub string) int32 { return locate(c, sub, s, 1) }), str)},
		{"locate position", "substr, str[, pos]", "Where substr first occurs from pos on, counted from 1, or else 0.", withDefault(2, intLiteral(1), bindLocate)},
		{"contains", "str, substr", "Whether substr occurs in the string.", scalar(flag, neverFails, pure2(strings.Contains), str)},
		{"startswith", "str, prefix", "Whether the string starts with prefix.", scalar(flag, neverFails, pure2(strings.HasPrefix), str)},
		{"endswith", "str, suffix", "Whether the string ends with suffix.", scalar(flag, neverFails, pure2(strings.HasSuffix), str)},
		{"ascii", "str", "The code point of the first character, or 0.", scalar(num, neverFails, pure1(firstRune), str)},
		{"char chr", "code", "The Latin-1 character for code modulo 256.", scalar(str, neverFails, lift1(latin1), types.Long)},
		{"space", "count", "So many spaces.", func(c *call) expr.Expr { return c.apply("repeat", space, c.args[0]) }},
		{"overlay", "str, patch, pos[, len]", "Replaces len characters from pos, by default as many as patch has. Also overlay(str PLACING patch FROM pos).", bindOverlay},
		{"elt", "n, choice[, ...]", "The n-th choice, counted from 1.", bindElt},
		{"find_in_set", "str, list", "Which item of a list with commas equals the string, counted from 1, or else 0.", scalar(num, neverFails, pure2(findInSet), str)},
		{"levenshtein", "left, right[, limit]", "The edit distance, or -1 if that is over the limit.", bindLevenshtein},
		{"soundex", "str", "The Soundex code of a name.", scalar(str, neverFails, lift1(soundex), str)},
		{"luhn_check", "str", "Whether a string of digits ends in its Luhn check digit.", scalar(flag, neverFails, pure1(passesLuhn), str)},
		{"mask", "str[, upper[, lower[, digit[, other]]]]", "Replaces capitals, small letters and digits, by default with X, x and n. A NULL keeps them.", bindMask},
		{"quote", "str", "The string in single quotes, with a backslash before each of its own.", scalar(str, neverFails, lift1(quote), str)},
	}
}

func byteCount(s string) int32 { return int32(len(s)) }

func bindLength(c *call) expr.Expr {
	if c.kindOf(0) == types.KindBinary {
		return c.lifted(types.Int, neverFails, pure1(byteCount))
	}
	c.want(types.String)
	return c.lifted(types.Int, neverFails, lift1(func(_ *cell, s string) int32 { return int32(runeCount(s)) }))
}

// runeCount passes over ASCII eight bytes at a time.
func runeCount(s string) int {
	n := 0
	for n+8 <= len(s) && binary.LittleEndian.Uint64([]byte(s[n:n+8]))&0x8080808080808080 == 0 {
		n += 8
	}
	return n + utf8.RuneCountInString(s[n:])
}

func bindReverse(c *call) expr.Expr {
	if c.kindOf(0) == types.KindArray {
		return reverseArray(c)
	}
	c.want(types.String)
	return c.lifted(types.String, neverFails, lift1(func(c *cell, s string) string {
		buf := c.buffer()
		for s != "" {
			_, size := utf8.DecodeLastRuneInString(s)
			buf, s = append(buf, s[len(s)-size:]...), s[:len(s)-size]
		}
		return c.keep(buf)
	}))
}

func replace(c *cell, s, search, replacement string) string {
	if search == "" {
		return s
	}
	buf := c.buffer()
	for {
		before, after, found := strings.Cut(s, search)
		buf = append(buf, before...)
		if !found {
			return c.keep(buf)
		}
		buf, s = append(buf, replacement...), after
	}
}

func translate(c *cell, s, from, to string) string {
	buf := c.buffer()
	for _, r := range s {
		if at := strings.IndexRune(from, r); at < 0 {
			buf = utf8.AppendRune(buf, r)
		} else {
			rest := to[skipRunes(to, utf8.RuneCountInString(from[:at])):]
			buf = append(buf, rest[:skipRunes(rest, 1)]...)
		}
	}
	return c.keep(buf)
}

func bindLocate(c *call) expr.Expr {
	c.want(types.String, types.String, types.Int)
	// A NULL position gives 0, as Hive had it.
	c.args[2] = fold(c.apply("coalesce", c.args[2], intLiteral(0)))
	return c.lifted(types.Int, neverFails, lift3(locate))
}

func locate(_ *cell, sub, s string, pos int32) int32 {
	if pos < 1 {
		return 0
	}
	if sub == "" {
		return 1
	}
	s = s[skipRunes(s, int(pos)-1):]
	if at := strings.Index(s, sub); at >= 0 {
		return pos + int32(utf8.RuneCountInString(s[:at]))
	}
	return 0
}

func firstRune(s string) int32 {
	for _, r := range s {
		return r
	}
	return 0
}

func latin1(c *cell, code int64) string {
	if code < 0 {
		return ""
	}
	return c.keep(utf8.AppendRune(c.buffer(), rune(code%256)))
}

func quote(c *cell, s string) string {
	buf := append(c.buffer(), '\'')
	for _, char := range bytesOf(s) {
		if char == '\'' {
			buf = append(buf, '\\')
		}
		buf = append(buf, char)
	}
	return c.keep(append(buf, '\''))
}
