package functions

import (
	"math"
	"strings"
	"unicode/utf16"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func patternFunctions() []function {
	first := intLiteral(1)
	return []function{
		{"like", "str, pattern[, escape]", "Whether the string matches a pattern in which % matches any text and _ matches any one character.",
			bindLike},
		{"ilike", "str, pattern[, escape]", "The same as like, but ignores letter case.", bindILike},
		{"rlike regexp regexp_like", "str, regex", "Whether a regular expression matches somewhere in the string.", bindRLike},
		{"regexp_extract", "str, regex[, group]",
			"A capture group of the first match (group 1 by default), or an empty string if there is no match.",
			withDefault(2, first, regexFunction(types.String, alwaysFails, extractFirst))},
		{"regexp_extract_all", "str, regex[, group]", "An array with a capture group of each match (group 1 by default).",
			withDefault(2, first, regexFunction(types.Array(types.String), alwaysFails, extractAll))},
		{"regexp_count", "str, regex", "The number of matches.",
			withDefault(2, first, regexFunction(types.Int, neverFails, countMatches))},
		{"regexp_substr", "str, regex", "The first match, or NULL if there is none or it is empty.", func(c *call) expr.Expr {
			return c.apply("nullif", c.apply("regexp_extract", c.args[0], c.args[1], intLiteral(0)), expr.String(""))
		}},
		{"regexp_instr", "str, regex[, group]",
			"The position of the first match, counted from 1, or 0 if there is none. As in Spark, `group` is ignored.",
			withDefault(2, first, regexFunction(types.Int, neverFails, locateMatch))},
		{"regexp_replace", "str, regex, replacement[, pos]",
			"Replaces each match from position `pos` on. In the replacement, `$1` or `${name}` refers to a capture group.",
			withDefault(3, first, bindRegexpReplace)},
		{"split", "str, regex[, limit]", "Splits the string around matches. If `limit` is positive, the result has at most that many pieces.",
			withDefault(2, intLiteral(-1), regexFunction(types.Array(types.String), neverFails, split))},
	}
}

// regexFunction binds a function whose arguments are a string, a regular expression and an int.
func regexFunction[R any](result *types.Type, p failurePolicy, f func(*rowState, string, *regex, int32) R) binding {
	return func(c *call) expr.Expr {
		c.want(types.String, types.String, types.Int)
		pattern, compiling := prepareRegex(c, 1)
		return c.lifted(result, max(p, compiling), lift3(func(c *rowState, s, source string, n int32) (value R) {
			if re, ok := pattern(c, source); ok {
				value = f(c, s, re, n)
			}
			return value
		}))
	}
}

// group returns the text that a capture group matched, which is empty if the group did not take part in the match.
func (c *rowState) group(s string, match []int, group int) string {
	if group < 0 || 2*group >= len(match) {
		c.fail("INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX",
			"there is no group %d: the regular expression has groups 0 to %d", group, len(match)/2-1)
	} else if match[2*group] >= 0 {
		return s[match[2*group]:match[2*group+1]]
	}
	return ""
}

func countMatches(c *rowState, s string, re *regex, _ int32) (n int32) {
	for range c.matches(re, s, false) {
		n++
	}
	return n
}

// locateMatch counts positions in UTF-16 code units, as Spark does for regexp_instr but not for its other functions.
func locateMatch(c *rowState, s string, re *regex, _ int32) (position int32) {
	if match := c.match(re, s, 0, false); match != nil {
		position = 1
		for _, r := range s[:match[0]] {
			position += int32(utf16.RuneLen(r))
		}
	}
	return position
}

func extractFirst(c *rowState, s string, re *regex, group int32) string {
	if match := c.match(re, s, 0, re.inner(int(group))); match != nil {
		return c.group(s, match, int(group))
	}
	return ""
}

func extractAll(c *rowState, s string, re *regex, group int32) listResult {
	for match := range c.matches(re, s, re.inner(int(group))) {
		c.elements.AppendString(c.group(s, match, int(group)))
	}
	return listResult{}
}

func split(c *rowState, s string, re *regex, limit int32) listResult {
	cuts := int(limit) - 1
	if limit <= 0 {
		cuts = math.MaxInt
	}
	switch {
	case re.literal != "":
		for ; cuts > 0; cuts-- {
			piece, rest, found := strings.Cut(s, re.literal)
			if !found {
				break
			}
			c.elements.AppendString(piece)
			s = rest
		}
	case re.source == "":
		for size := skipRunes(s, 1); cuts > 0 && size < len(s); size, cuts = skipRunes(s, 1), cuts-1 {
			c.elements.AppendString(s[:size])
			s = s[size:]
		}
	default:
		start := 0
		for match := range c.matches(re, s, false) {
			// An empty match at the start makes no empty piece.
			if cuts > 0 && match[1] > 0 {
				c.elements.AppendString(s[start:match[0]])
				start, cuts = match[1], cuts-1
			}
		}
		s = s[start:]
	}
	c.elements.AppendString(s)
	return listResult{}
}

func bindRegexpReplace(c *call) expr.Expr {
	c.want(types.String, types.String, types.String, types.Int)
	pos, ok := constant(c.args[3])
	if !ok || !pos.IsNull() && pos.Int() < 1 {
		return c.refuse("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "the position in regexp_replace must be a constant of at least 1")
	}
	pattern, _ := prepareRegex(c, 1)
	skip := int(pos.Int()) - 1
	return c.lifted(types.String, alwaysFails, lift3(func(c *rowState, s, source, replacement string) string {
		re, ok := pattern(c, source)
		from := skipRunes(s, skip)
		if !ok || from == len(s) && skip > 0 {
			return s
		}
		buf, s, copied := append(c.buffer(), s[:from]...), s[from:], 0
		for match := range c.matches(re, s, strings.Contains(replacement, "$")) {
			buf = c.expand(append(buf, s[copied:match[0]]...), replacement, re, s, match)
			copied = match[1]
		}
		return c.keep(append(buf, s[copied:]...))
	}))
}

// expand appends a replacement written in Java's notation, in which a backslash escapes the next character and $ refers to a group.
func (c *rowState) expand(buf []byte, replacement string, re *regex, s string, match []int) []byte {
	for rest := replacement; ; {
		at := strings.IndexAny(rest, `\$`)
		if at < 0 {
			return append(buf, rest...)
		}
		mark := rest[at]
		buf = append(buf, rest[:at]...)
		rest = rest[at+1:]
		if mark == '\\' && rest != "" {
			buf = append(buf, rest[0])
			rest = rest[1:]
			continue
		}
		var group int
		group, rest = re.cutGroup(rest)
		if group < 0 {
			c.fail("INVALID_REGEXP_REPLACE", `in the replacement %q, %c must be followed by a group or be escaped with \`, replacement, mark)
			return buf
		}
		buf = append(buf, c.group(s, match, group)...)
	}
}

// cutGroup reads a group reference after $: either {name}, or the longest run of digits that
// is a valid group number. It returns -1 if there is no such group.
func (re *regex) cutGroup(s string) (group int, rest string) {
	if name, rest, closed := strings.Cut(s, "}"); closed && strings.HasPrefix(name, "{") {
		return re.groupNamed(name[1:]), rest
	}
	for group = -1; s != "" && '0' <= s[0] && s[0] <= '9'; s = s[1:] {
		longer := max(group, 0)*10 + int(s[0]-'0')
		if longer > re.numGroups() {
			break
		}
		group = longer
	}
	return group, s
}
