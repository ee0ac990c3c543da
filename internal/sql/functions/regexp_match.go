package functions

import (
	"iter"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// Go's regexp package allocates when it returns the offsets of a match, but not when it returns the matched text.
// So if an expression is plain and no inner group is needed, this file asks for the text and derives the offsets from it.

// inner reports whether a capture group can differ from the whole match.
func (re *regex) inner(group int) bool { return group != 0 && (group != 1 || !re.grouped) }

// find returns the start and end of a plain expression's first match, without allocating. Both are -1 if there is no match.
func (re *regex) find(s string) (start, end int) {
	match := re.FindString(s)
	if match == "" {
		return -1, -1
	}
	start = int(uintptr(unsafe.Pointer(unsafe.StringData(match))) - uintptr(unsafe.Pointer(unsafe.StringData(s))))
	return start, start + len(match)
}

// matches yields the offsets of each match and its groups. A slice is valid only until the next is
// yielded. Unless inner is set, every group may be reported as the whole match.
func (c *rowState) matches(re *regex, s string, inner bool) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for at := 0; at <= len(s); {
			match := c.match(re, s, at, inner)
			if match == nil || !yield(match) {
				return
			}
			// As in Java, an empty match may directly follow any other.
			at = match[1]
			if at == match[0] {
				at += max(skipRunes(s[at:], 1), 1)
			}
		}
	}
}

// match returns the offsets of the first match that starts at or after at, or nil if there is none.
func (c *rowState) match(re *regex, s string, at int, inner bool) (match []int) {
	switch {
	case re.backtracking != nil:
		return c.backtrack(re, s, at)
	case re.plain && !inner:
		start, end := re.find(s[at:])
		if start < 0 {
			return nil
		}
		c.spans = c.spans[:0]
		for range re.NumSubexp() + 1 {
			c.spans = append(c.spans, at+start, at+end)
		}
		return c.spans
	case re.plain || at == 0:
		match = re.FindStringSubmatchIndex(s[at:])
	default:
		_, size := utf8.DecodeLastRuneInString(s[:at])
		at -= size
		match = re.resumed.FindStringSubmatchIndex(s[at:])
		if match != nil {
			match = match[2:]
		}
	}
	for i, offset := range match {
		if offset >= 0 {
			match[i] += at
		}
	}
	return match
}

// cut splits s around the first match, unless that is empty and at the start.
func (c *rowState) cut(re *regex, s string) (before, after string, found bool) {
	if re.literal != "" {
		return strings.Cut(s, re.literal)
	}
	for match := range c.matches(re, s, false) {
		if match[1] > 0 {
			return s[:match[0]], s[match[1]:], true
		}
	}
	return s, "", false
}
