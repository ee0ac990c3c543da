package csv

import (
	"bytes"
	"cmp"

	"github.com/arrowstream/arrowstream/internal/column"
	"github.com/arrowstream/arrowstream/internal/format/lines"
	"github.com/arrowstream/arrowstream/internal/text"
	"github.com/arrowstream/arrowstream/internal/types"
)

const (
	decimalPoint = "."
	decimalComma = ","
)

// convertNumber adds a number that is spelled as for people, if the table's decimal mark allows it.
func (d *decoder) convertNumber(b *column.Builder, t *types.Type, value []byte) bool {
	mark := cmp.Or(d.mark, decimalPoint)
	number := d.plain(value, mark)
	if d.DecimalMark == "" && (d.mark == "" || number == nil || d.pass.Ask == nil) && bytes.ContainsAny(value, ".,") {
		mark = d.settleMark(t, value)
		number = d.plain(value, mark)
	}
	switch {
	case mark == lines.AnyAnswer:
		b.AppendNull()
		return true
	case number == nil: // it may yet be inf, or have a suffix
		return t.IsFloating() && mark == decimalPoint && lines.AppendFraction(b, t, column.AsString(value))
	case t.IsIntegral():
		n, whole := text.ParseInt(text.TrimZeroFraction(column.AsString(number)))
		return whole && lines.AppendInteger(b, t.Kind, n)
	}
	return lines.AppendFraction(b, t, column.AsString(number))
}

// settleMark returns the decimal mark under which to read a value, or "" if the query has to stop.
func (d *decoder) settleMark(t *types.Type, value []byte) string {
	isWhole := func(number []byte) bool {
		return number != nil && bytes.IndexByte(bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte(".")), '.') < 0
	}
	withPoint := d.plain(value, decimalPoint)
	takesPoint, fits := withPoint != nil, isWhole(withPoint)
	withComma := d.plain(value, decimalComma)
	takesComma := withComma != nil
	doubt := lines.Doubt{Question: lines.DecimalMark, Value: column.AsString(value), Option: "decimalSeparator"}
	switch hasComma := bytes.IndexByte(value, ',') >= 0; {
	case !takesPoint && !takesComma, t.IsIntegral() && !fits && !isWhole(withComma):
		return cmp.Or(d.mark, decimalPoint) // the value is malformed, and shows nothing
	case !takesComma:
		doubt.Shown = decimalPoint
	case !takesPoint:
		doubt.Shown = decimalComma
	case t.IsIntegral() && hasComma && d.cutter.Separator == ",", t.Kind == types.KindDecimal && d.cutter.Separator == ",",
		!t.IsIntegral() && !hasComma:
		doubt.Usual = decimalPoint
	}
	mark := d.pass.Settle(doubt)
	if mark != "" && (d.pass.Ask != nil || doubt.Shown != "" && !d.pass.IsCut) {
		d.mark = mark
	}
	return mark
}

// plain is plainNumber in the decoder's scratch space.
func (d *decoder) plain(value []byte, mark string) []byte {
	number := plainNumber(d.scratch[:0], value, mark)
	if number != nil {
		d.scratch = number
	}
	return number
}

// plainNumber appends a number as Go would write it, or returns nil if the value is none under a decimal mark.
// Its thousands may be grouped by spaces, apostrophes or the other mark.
func plainNumber(buf, value []byte, mark string) []byte {
	if mark == "" {
		return nil
	}
	other := decimalComma
	if mark == decimalComma {
		other = decimalPoint
	}
	if rest, ok := bytes.CutPrefix(value, []byte("\u2212")); ok { // the typographer's minus
		buf, value = append(buf, '-'), rest
	} else if len(value) > 0 && (value[0] == '-' || value[0] == '+') {
		buf, value = append(buf, value[0]), value[1:]
	}
	digits := digitsAt(value)
	canGroup := 1 <= digits && digits <= 3 && value[0] != '0'
	buf, value = append(buf, value[:digits]...), value[digits:]
	for canGroup && len(value) > 0 && value[0] != mark[0] {
		canGroup = false
		for _, between := range [...]string{other, " ", "'", "\u00A0", "\u202F"} {
			rest, found := bytes.CutPrefix(value, []byte(between))
			// In India, all groups but the last have two digits.
			if n := digitsAt(rest); found && (n == 3 || n == 2 && between == "," && bytes.HasPrefix(rest[n:], []byte(","))) {
				buf, value, canGroup = append(buf, rest[:n]...), rest[n:], true
			}
		}
	}
	if fraction, found := bytes.CutPrefix(value, []byte(mark)); found {
		n := digitsAt(fraction)
		buf, value, digits = append(append(buf, '.'), fraction[:n]...), fraction[n:], digits+n
	}
	if digits == 0 || len(value) > 0 && (value[0]|0x20 != 'e' || len(bytes.TrimLeft(value[1:], "+-0123456789")) > 0) {
		return nil
	}
	return append(buf, value...)
}

func digitsAt(value []byte) (n int) {
	for n < len(value) && value[n]-'0' <= 9 {
		n++
	}
	return n
}
