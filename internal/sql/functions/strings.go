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
		{"length char_length character_length len", "str", "The number of characters in a string, or of bytes in a binary.", bindLength},
		{"octet_length", "str", "The number of bytes.", scalar(num, neverFails, pure1(byteCount), str)},
		{"bit_length", "str", "The number of bits.", scalar(num, neverFails, pure1(func(s string) int32 { return 8 * byteCount(s) }), str)},
		{"upper ucase", "str", "The string in upper case.", scalar(str, neverFails, changeCase('a', cases.Upper), str)},
		{"lower lcase", "str", "The string in lower case.", scalar(str, neverFails, changeCase('A', cases.Lower), str)},
		{"initcap", "str", "Puts the first letter of each word in upper case, and the rest in lower case. Words are separated by spaces.",
			scalar(str, neverFails, lift1(initcap), str)},
		{"concat ||", "[expr, ...]", "Concatenates strings, binaries or arrays. The result is NULL if any argument is NULL.", bindConcat},
		{"concat_ws", "separator[, expr, ...]", "Joins strings and arrays of strings with a separator, skipping NULLs.", bindConcatWS},
		{"substring substr", "str, pos[, len]",
			"Up to `len` characters from position `pos`, which counts from 1, or from the end if it is negative.",
			withDefault(2, intLiteral(math.MaxInt32), substringFunction(func(pos, length int32) (int32, int32) { return pos, length }))},
		{"left", "str, len", "The first len characters.",
			withDefault(2, intLiteral(1), substringFunction(func(length, _ int32) (int32, int32) { return 1, length }))},
		{"right", "str, len", "The last len characters.",
			withDefault(2, intLiteral(1), substringFunction(func(length, _ int32) (int32, int32) { return -max(length, 0), length }))},
		{"substring_index", "str, delimiter, count",
			"The text before the count-th delimiter. If `count` is negative, the text after that delimiter, counted from the end.",
			scalar(str, neverFails, lift3(substringIndex), str, str, num)},
		{"split_part", "str, delimiter, part",
			"One of the pieces between delimiters, counted from 1, or from the end if negative. A missing piece is an empty string.", bindSplitPart},
		{"trim", "[chars, ]str", "Removes spaces, or the given characters, from both ends. Also trim(BOTH chars FROM str).",
			trimFunction(strings.Trim)},
		{"ltrim", "[chars, ]str", "Removes spaces, or the given characters, from the start.", trimFunction(strings.TrimLeft)},
		{"rtrim", "[chars, ]str", "Removes spaces, or the given characters, from the end.", trimFunction(strings.TrimRight)},
		{"btrim", "str[, chars]", "Like trim, with the string first.", withDefault(1, space, scalar(str, neverFails, pure2(strings.Trim), str))},
		{"lpad", "str, len[, pad]", "Pads the string on the left to `len` characters, or truncates it to that length.", padding(true)},
		{"rpad", "str, len[, pad]", "Pads the string on the right to `len` characters, or truncates it to that length.", padding(false)},
		{"repeat", "str, count", "The string repeated `count` times.", scalar(str, alwaysFails, lift2(repeat), str, num)},
		{"reverse", "expr", "Reverses the characters of a string or the elements of an array.", bindReverse},
		{"replace", "str, search[, replacement]", "Replaces each occurrence of `search`, or removes it if there is no replacement.",
			withDefault(2, expr.String(""), scalar(str, neverFails, lift3(replace), str))},
		{"translate", "str, from, to",
			"Replaces each character in `from` with the one at the same position in `to`, or removes it if `to` is shorter.",
			scalar(str, neverFails, lift3(translate), str)},
		{"instr", "str, substr", "The position of the first occurrence of `substr`, counted from 1, or 0 if there is none.",
			scalar(num, neverFails, lift2(func(c *rowState, s, sub string) int32 { return locate(c, sub, s, 1) }), str)},
		{"locate position", "substr, str[, pos]",
			"The position of the first occurrence of `substr` at or after `pos`, counted from 1, or 0 if there is none.",
			withDefault(2, intLiteral(1), bindLocate)},
		{"contains", "str, substr", "Whether substr occurs in the string.", scalar(flag, neverFails, pure2(strings.Contains), str)},
		{"startswith", "str, prefix", "Whether the string starts with prefix.", scalar(flag, neverFails, pure2(strings.HasPrefix), str)},
		{"endswith", "str, suffix", "Whether the string ends with suffix.", scalar(flag, neverFails, pure2(strings.HasSuffix), str)},
		{"ascii", "str", "The code point of the first character, or 0.", scalar(num, neverFails, pure1(firstRune), str)},
		{"char chr", "code", "The Latin-1 character for code modulo 256.", scalar(str, neverFails, lift1(latin1), types.Long)},
		{"space", "count", "A string of `count` spaces.", func(c *call) expr.Expr { return c.apply("repeat", space, c.args[0]) }},
		{"overlay", "str, patch, pos[, len]",
			"Replaces `len` characters from `pos` with `patch`, by default as many as it has. Also overlay(str PLACING patch FROM pos).",
			bindOverlay},
		{"elt", "n, choice[, ...]", "The n-th choice, counted from 1.", bindElt},
		{"find_in_set", "str, list", "The position of the string in a comma-separated list, counted from 1, or 0 if it is not there.",
			scalar(num, neverFails, pure2(findInSet), str)},
		{"levenshtein", "left, right[, limit]", "The edit distance, or -1 if that is over the limit.", bindLevenshtein},
		{"soundex", "str", "The Soundex code of a name.", scalar(str, neverFails, lift1(soundex), str)},
		{"luhn_check", "str", "Whether a string of digits ends in its Luhn check digit.", scalar(flag, neverFails, pure1(passesLuhn), str)},
		{"mask", "str[, upper[, lower[, digit[, other]]]]",
			"Replaces upper-case letters, lower-case letters and digits, by default with X, x and n. A NULL replacement keeps them.", bindMask},
		{"quote", "str", "The string in single quotes, with a backslash before each single quote inside it.",
			scalar(str, neverFails, lift1(quote), str)},
	}
}

func byteCount(s string) int32 { return int32(len(s)) }

func bindLength(c *call) expr.Expr {
	if c.kindOf(0) == types.KindBinary {
		return c.lifted(types.Int, neverFails, pure1(byteCount))
	}
	c.want(types.String)
	return c.lifted(types.Int, neverFails, lift1(func(_ *rowState, s string) int32 { return int32(runeCount(s)) }))
}

// runeCount counts the characters in s. It skips leading ASCII text eight bytes at a time.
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
	return c.lifted(types.String, neverFails, lift1(func(c *rowState, s string) string {
		buf := c.buffer()
		for s != "" {
			_, size := utf8.DecodeLastRuneInString(s)
			buf = append(buf, s[len(s)-size:]...)
			s = s[:len(s)-size]
		}
		return c.keep(buf)
	}))
}

func replace(c *rowState, s, search, replacement string) string {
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
		buf = append(buf, replacement...)
		s = after
	}
}

func translate(c *rowState, s, from, to string) string {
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
	// A NULL position gives 0, as in Spark and Hive.
	c.args[2] = fold(c.apply("coalesce", c.args[2], intLiteral(0)))
	return c.lifted(types.Int, neverFails, lift3(locate))
}

func locate(_ *rowState, sub, s string, pos int32) int32 {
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

func latin1(c *rowState, code int64) string {
	if code < 0 {
		return ""
	}
	return c.keep(utf8.AppendRune(c.buffer(), rune(code%256)))
}

func quote(c *rowState, s string) string {
	buf := append(c.buffer(), '\'')
	for _, char := range bytesOf(s) {
		if char == '\'' {
			buf = append(buf, '\\')
		}
		buf = append(buf, char)
	}
	return c.keep(append(buf, '\''))
}
