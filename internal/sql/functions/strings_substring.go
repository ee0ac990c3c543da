package functions

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// skipRunes returns the byte offset after the first n characters of s, or len(s) if it has no more than that.
func skipRunes(s string, n int) int {
	if n >= len(s) {
		return len(s)
	}
	for offset := range s {
		n--
		if n < 0 {
			return offset
		}
	}
	return len(s)
}

// A textUnit says what positions are counted in: the characters of a string, or the bytes of a binary.
type textUnit bool

const characters textUnit = true

func unitOf(t *types.Type) textUnit { return t.Kind != types.KindBinary }

func (u textUnit) count(s string) int {
	if u == characters {
		return utf8.RuneCountInString(s)
	}
	return len(s)
}

// skip returns the byte offset after the first n units, clamped to the bounds of s.
func (u textUnit) skip(s string, n int) int {
	if u == characters {
		return skipRunes(s, n)
	}
	return min(max(n, 0), len(s))
}

func (u textUnit) substring(s string, pos, length int) string {
	start := max(pos-1, 0)
	if pos < 0 {
		start = u.count(s) + pos
	}
	s = s[u.skip(s, start):]
	return s[:u.skip(s, length+min(start, 0))]
}

// substringFunction binds substring, left or right. The function span converts the two numeric arguments to a position and a length.
func substringFunction(span func(x, y int32) (pos, length int32)) binding {
	return func(c *call) expr.Expr {
		t := textType(c.args[0])
		c.want(t, types.Int)
		unit := unitOf(t)
		return c.lifted(t, neverFails, lift3(func(_ *rowState, s string, x, y int32) string {
			pos, length := span(x, y)
			return unit.substring(s, int(pos), int(length))
		}))
	}
}

func substringIndex(_ *rowState, s, delimiter string, count int32) string {
	if delimiter == "" || count == 0 {
		return ""
	}
	if count > 0 {
		at := -1
		for range count {
			next := strings.Index(s[at+1:], delimiter)
			if next < 0 {
				return s
			}
			at += 1 + next
		}
		return s[:at]
	}
	end := len(s) + 1
	for ; count < 0; count++ {
		at := strings.LastIndex(s[:end-1], delimiter)
		if at < 0 {
			return s
		}
		end = at + len(delimiter)
	}
	return s[end:]
}

func bindSplitPart(c *call) expr.Expr {
	c.want(types.String, types.String, types.Int)
	delimiter, fixedDelimiter := constant(c.args[1])
	part, fixedPart := constant(c.args[2])
	if !fixedPart || part.IsNull() || part.Int() == 0 {
		return c.lifted(types.String, alwaysFails, lift3(splitPart))
	}
	if fixedDelimiter && !delimiter.IsNull() && len(delimiter.Text()) == 1 && part.Int() > 0 {
		return c.lifted(types.String, neverFails, nthField(delimiter.Text()[0], int(part.Int())))
	}
	return c.lifted(types.String, neverFails, lift3(splitPart))
}

func splitPart(c *rowState, s, delimiter string, part int32) string {
	skip := int(part) - 1
	switch {
	case part == 0:
		c.fail("INVALID_INDEX_OF_ZERO", "a string has no part number 0")
	case delimiter == "" && (part == 1 || part == -1):
		return s
	case part < 0:
		skip = strings.Count(s, delimiter) + 1 + int(part)
	}
	if skip < 0 || delimiter == "" {
		return ""
	}
	for ; skip > 0 && s != ""; skip-- {
		_, s, _ = strings.Cut(s, delimiter)
	}
	s, _, _ = strings.Cut(s, delimiter)
	return s
}

// nthField implements split_part for a one-byte delimiter. Fields are usually only a few bytes long, so
// inline loops are faster than calls to search and copy them (BenchmarkFunctions).
func nthField(delimiter byte, part int) loop {
	return func(r *run, args []arrow.Array) arrow.Array {
		in := column.StringsOf(args[0])
		ends := column.Scratch[int32](r.arena, r.rows)
		fields, size := column.Scratch[byte](r.arena, int(in.Offsets[r.rows]-in.Offsets[0])), 0
		for row := range ends {
			s, i := in.Bytes(row), 0
			for skip := part - 1; skip > 0 && i < len(s); i++ {
				if s[i] == delimiter {
					skip--
				}
			}
			for ; i < len(s) && s[i] != delimiter; i++ {
				fields[size] = s[i]
				size++
			}
			ends[row] = int32(size)
		}
		offsets, data, arr := column.NewBytes(r.arena, r.dt, r.rows, size, r.valid)
		copy(offsets[1:], ends)
		copy(data, fields)
		return arr
	}
}

func trimFunction(trim func(s, chars string) string) binding {
	return func(c *call) expr.Expr {
		c.want(types.String)
		if len(c.args) == 1 {
			return c.lifted(types.String, neverFails, lift1(func(_ *rowState, s string) string { return trim(s, " ") }))
		}
		return c.lifted(types.String, neverFails, lift2(func(_ *rowState, chars, s string) string { return trim(s, chars) }))
	}
}

// textType returns binary if all the expressions are binaries, and otherwise string.
func textType(exprs ...expr.Expr) *types.Type {
	if slices.ContainsFunc(exprs, func(e expr.Expr) bool { return e.Type().Kind != types.KindBinary }) {
		return types.String
	}
	return types.Binary
}

func bindOverlay(c *call) expr.Expr {
	t := textType(c.args[:2]...)
	c.optional(3, intLiteral(-1))
	c.want(t, t, types.Int)
	unit := unitOf(t)
	return c.lifted(t, neverFails, liftRows(func(r *run, args []arrow.Array) func(int) string {
		inputs, patches := column.StringsOf(args[0]), column.StringsOf(args[1])
		positions, lengths := column.Values[int32](args[2]), column.Values[int32](args[3])
		return func(row int) string {
			s, patch, position, length := inputs.String(row), patches.String(row), int(positions[row]), int(lengths[row])
			if length < 0 {
				length = unit.count(patch)
			}
			buf := append(append(r.buffer(), unit.substring(s, 1, position-1)...), patch...)
			return r.keep(append(buf, unit.substring(s, position+length, math.MaxInt32)...))
		}
	}))
}
