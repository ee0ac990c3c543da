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

// recase changes the case of the letters from first on. A column of ASCII keeps
// its offsets and is converted whole, and only other text goes row by row.
func recase(first byte, newCaser func(language.Tag, ...cases.Option) cases.Caser) loop {
	const mostGrowth = 3 // of a character's bytes, in any change of case
	byRow := liftRows(func(r *run, args []arrow.Array) func(int) string {
		in, caser := column.StringsOf(args[0]), newCaser(language.Und)
		return func(row int) string {
			s := in.Bytes(row)
			buf := slices.Grow(r.buffer(), mostGrowth*len(s))[:mostGrowth*len(s)]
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

// flipCase copies text, changing the case of the 26 letters from first on, eight
// bytes at a time. It reports whether the text was ASCII, as it must be.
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

func initcap(c *cell, s string) string {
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
