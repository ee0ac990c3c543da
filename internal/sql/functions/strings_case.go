package functions

import (
	"encoding/binary"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/arrowstream/arrowstream/internal/base/column"
)

// changeCase returns the loop of upper or lower. The ASCII letters that change are the 26 that start at first. A column of
// pure ASCII is converted in one pass and keeps its offsets, and any other is converted row by row.
func changeCase(first byte, newCaser func(language.Tag, ...cases.Option) cases.Caser) loop {
	const maxGrowth = 3 // the factor by which a change of case can lengthen a character's encoding
	byRow := liftRows(func(r *run, args []arrow.Array) func(int) string {
		in, caser := column.StringsOf(args[0]), newCaser(language.Und)
		return func(row int) string {
			s := in.Bytes(row)
			buf := slices.Grow(r.buffer(), maxGrowth*len(s))[:maxGrowth*len(s)]
			size := len(s)
			if !flipCase(buf, s, first) {
				caser.Reset()
				size, _, _ = caser.Transform(buf, s, true) // it fails only for lack of room
			}
			return r.keep(buf[:size])
		}
	})
	return func(r *run, args []arrow.Array) arrow.Array {
		in := column.StringsOf(args[0])
		start, end := in.Offsets[0], in.Offsets[r.rows]
		offsets, data, arr := column.NewBytes(r.arena, r.dt, r.rows, int(end-start), r.valid)
		if !flipCase(data, in.Data[start:end], first) {
			return byRow(r, args)
		}
		for i, offset := range in.Offsets {
			offsets[i] = offset - start
		}
		return arr
	}
}

// flipCase copies in to out eight bytes at a time, and changes the case of the 26 letters that start at
// first. It reports whether the text was all ASCII. If not, out is not valid.
func flipCase(out, in []byte, first byte) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	var seen uint64
	flip := func(word uint64) uint64 {
		seen |= word
		letters := (word + ones*uint64(0x80-first)) &^ (word + ones*uint64(0x80-first-26)) & tops
		return word ^ letters>>2
	}
	for ; len(in) >= 8; in, out = in[8:], out[8:] {
		binary.LittleEndian.PutUint64(out, flip(binary.LittleEndian.Uint64(in)))
	}
	for i, c := range in {
		out[i] = byte(flip(uint64(c)))
	}
	return seen&tops == 0
}

func initcap(c *rowState, s string) string {
	buf, previous := c.buffer(), ' '
	for _, r := range s {
		if previous == ' ' {
			buf = utf8.AppendRune(buf, unicode.ToTitle(r))
		} else {
			buf = utf8.AppendRune(buf, unicode.ToLower(r))
		}
		previous = r
	}
	return c.keep(buf)
}
