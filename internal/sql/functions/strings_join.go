package functions

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

func bindConcat(c *call) expr.Expr {
	if len(c.args) == 0 {
		return expr.String("")
	}
	t := types.Binary
	for i := range c.args {
		if c.kindOf(i) == types.KindArray {
			return concatArrays(c)
		}
		if c.kindOf(i) != types.KindBinary {
			t = types.String
		}
	}
	c.want(t)
	return c.lifted(t, neverFails, liftRows(func(r *run, args []arrow.Array) func(int) string {
		parts := make([]column.Strings, len(args))
		for i, arg := range args {
			parts[i] = column.StringsOf(arg)
		}
		return func(row int) string {
			buf := r.buffer()
			for i := range parts {
				buf = append(buf, parts[i].Bytes(row)...)
			}
			return r.keep(buf)
		}
	}))
}

// A stringList reads an argument that holds either one string or an array of strings in each row.
type stringList struct {
	offsets            []int32 // nil for a string
	strings            column.Strings
	valid, validString column.Validity
}

func stringListOf(arr arrow.Array) stringList {
	j := stringList{valid: column.Valid(arr)}
	if arr.DataType().ID() == arrow.LIST {
		j.offsets, arr = column.Elements(arr)
	}
	j.strings, j.validString = column.StringsOf(arr), column.Valid(arr)
	return j
}

// appendRow appends each of a row's strings, with the separator before each. A NULL
// element is replaced by *null, or skipped if null is nil.
func (j *stringList) appendRow(buf []byte, row int, separator string, null *string) []byte {
	from, to := row, row+1
	if j.offsets != nil {
		from, to = int(j.offsets[row]), int(j.offsets[row+1])
	}
	for i := from; i < to && !j.valid.Null(row); i++ {
		if !j.validString.Null(i) {
			buf = append(append(buf, separator...), j.strings.Bytes(i)...)
		} else if null != nil {
			buf = append(append(buf, separator...), *null...)
		}
	}
	return buf
}

func bindConcatWS(c *call) expr.Expr {
	for i := range c.args {
		if i > 0 && c.kindOf(i) == types.KindArray {
			c.coerce(i, types.Array(types.String))
		} else {
			c.coerce(i, types.String)
		}
	}
	join := liftRows(func(r *run, args []arrow.Array) func(int) string {
		r.valid = column.Valid(args[0]) // only the separator's NULLs count
		separators, parts := column.StringsOf(args[0]), make([]stringList, len(args)-1)
		for i := range parts {
			parts[i] = stringListOf(args[i+1])
		}
		return func(row int) string {
			buf, separator := r.buffer(), separators.String(row)
			for i := range parts {
				buf = parts[i].appendRow(buf, row, separator, nil)
			}
			return strings.TrimPrefix(r.keep(buf), separator)
		}
	})
	return c.custom(types.String, neverFails, join.kernel(types.String, false))
}

// maxRepeatedBytes limits the size of a value that a function builds by repetition.
const maxRepeatedBytes = 1 << 28

func (c *rowState) appendRepeated(buf []byte, s string, count int) []byte {
	if len(s)*count > maxRepeatedBytes {
		c.fail("", "a string of %d bytes is longer than the limit of %d", len(s)*count, maxRepeatedBytes)
		return buf
	}
	for ; count > 0 && s != ""; count-- {
		buf = append(buf, s...)
	}
	return buf
}

func repeat(c *rowState, s string, count int32) string {
	return c.keep(c.appendRepeated(c.buffer(), s, int(count)))
}

func padding(left bool) binding {
	return func(c *call) expr.Expr {
		if c.kindOf(0) == types.KindBinary {
			c.optional(2, expr.Binary([]byte{0}))
		}
		c.optional(2, expr.String(" "))
		t := textType(c.args[0], c.args[2])
		c.want(t, types.Int, t)
		unit := unitOf(t)
		return c.lifted(t, alwaysFails, lift3(func(c *rowState, s string, length int32, pad string) string {
			missing, width := int(length)-unit.count(s), unit.count(pad)
			if missing <= 0 || width == 0 {
				return s[:unit.skip(s, int(length))]
			}
			before, after := s, ""
			if left {
				before, after = "", s
			}
			buf := c.appendRepeated(append(c.buffer(), before...), pad, missing/width)
			return c.keep(append(append(buf, pad[:unit.skip(pad, missing%width)]...), after...))
		}))
	}
}

func bindElt(c *call) expr.Expr {
	t := textType(c.args[1:]...)
	c.want(types.Int, t)
	choose := liftRows(func(r *run, args []arrow.Array) func(int) string {
		r.valid = column.Valid(args[0])
		positions, choices := column.Values[int32](args[0]), make([]stringList, len(args)-1)
		for i := range choices {
			choices[i] = stringListOf(args[i+1])
		}
		return func(row int) string {
			i := int(positions[row]) - 1
			if i < 0 || i >= len(choices) {
				r.raise(fault.Failed("INVALID_ARRAY_INDEX", "elt has no choice number %d among its %d", i+1, len(choices)).
					WithHint("they count from 1"))
				return ""
			}
			r.nullIf(choices[i].valid.Null(row))
			return choices[i].strings.String(row)
		}
	})
	return c.custom(t, failsIfANSI, choose.kernel(t, c.ANSI))
}
