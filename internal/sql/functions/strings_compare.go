package functions

import (
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// This file holds the functions that compare, validate or mask text.

func bindLevenshtein(c *call) expr.Expr {
	c.optional(2, intLiteral(math.MaxInt32))
	c.want(types.String, types.String, types.Int)
	return c.lifted(types.Int, neverFails, liftRows(func(_ *run, args []arrow.Array) func(int) int32 {
		lefts, rights, limits := column.StringsOf(args[0]), column.StringsOf(args[1]), column.Values[int32](args[2])
		var costs []int32
		return func(row int) int32 {
			right := rights.String(row)
			costs = slices.Grow(costs[:0], len(right)+1)
			if distance := editDistance(lefts.String(row), right, costs); distance <= limits[row] {
				return distance
			}
			return -1
		}
	}))
}

// editDistance returns the Levenshtein distance. It uses costs, which must be empty, to hold one row of the dynamic programming table.
func editDistance(from, to string, costs []int32) int32 {
	for i := range int32(utf8.RuneCountInString(to)) + 1 {
		costs = append(costs, i)
	}
	for _, x := range from {
		diagonal, j := costs[0], 0
		costs[0]++
		for _, y := range to {
			j++
			if x != y {
				diagonal++
			}
			diagonal, costs[j] = costs[j], min(diagonal, costs[j]+1, costs[j-1]+1)
		}
	}
	return costs[len(costs)-1]
}

func soundex(c *rowState, s string) string {
	// This holds the code of each letter. Vowels are 0, and separate two equal codes. H and W are 7, and do not.
	const codes = "01230127022455012623017202"
	codeOf := func(char byte) byte {
		if letter := char | 0x20 - 'a'; letter < 26 {
			return codes[letter]
		}
		return 0
	}
	if s == "" || codeOf(s[0]) == 0 {
		return s
	}
	buf, last := append(c.buffer(), s[0]&^0x20), codeOf(s[0])
	for _, char := range bytesOf(s[1:]) {
		if code := codeOf(char); code != '7' {
			if code > '0' && code != last {
				buf = append(buf, code)
			}
			last = code
		}
	}
	return c.keep(append(buf, "000"...))[:4]
}

func findInSet(s, set string) (position int32) {
	for item := range strings.SplitSeq(set, ",") {
		position++
		if item == s {
			return position
		}
	}
	return 0
}

func passesLuhn(s string) bool {
	sum := 0
	for i := range len(s) {
		digit := int(s[len(s)-1-i] - '0')
		if digit > 9 {
			return false
		}
		digit <<= i & 1
		sum += digit/10 + digit%10
	}
	return s != "" && sum%10 == 0
}

func bindMask(c *call) expr.Expr {
	// The replacements for upper-case letters, lower-case letters, digits and all other characters. An empty one keeps the character.
	replacements := [...]string{"X", "x", "n", ""}
	c.want(types.String)
	for i, arg := range c.args[1:] {
		literal, ok := constant(arg)
		switch {
		case !ok:
			return c.refuse("DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "argument %d of mask must be a constant", i+2)
		case literal.IsNull():
			replacements[i] = ""
		case utf8.RuneCountInString(literal.Text()) != 1:
			return c.refuse("DATATYPE_MISMATCH.INPUT_SIZE_NOT_ONE", "argument %d of mask must be one character", i+2)
		default:
			replacements[i] = literal.Text()
		}
	}
	mask := lift1(func(c *rowState, s string) string {
		buf := c.buffer()
		for _, r := range s {
			replacement := replacements[3]
			switch {
			case r > 0xFFFF:
			case unicode.IsUpper(r):
				replacement = replacements[0]
			case unicode.IsLower(r):
				replacement = replacements[1]
			case unicode.IsDigit(r):
				replacement = replacements[2]
			}
			if replacement == "" {
				buf = utf8.AppendRune(buf, r)
			} else {
				buf = c.appendRepeated(buf, replacement, utf16.RuneLen(r)) // Spark masks UTF-16 units
			}
		}
		return c.keep(buf)
	}).kernel(types.String, false)
	return c.custom(types.String, neverFails, func(a *column.Arena, rows int, args []arrow.Array) (arrow.Array, error) {
		return mask(a, rows, args[:1])
	})
}
