package csv

import (
	"cmp"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/lines"
)

const (
	decimalPoint = "."
	decimalComma = ","
)

// convertNumber appends a number in a localized format, such as 1.234,5, if the table's decimal mark allows it.
func (d *decoder) convertNumber(b *column.Builder, t *types.Type, value string) bool {
	mark, ok := cmp.Or(d.mark, decimalPoint), true
	number := plainNumber(d.scratch[0][:0], value, mark)
	if d.DecimalMark == "" && (d.mark == "" || number == "" || d.pass.Ask == nil) && strings.ContainsAny(value, ".,") {
		mark, ok = d.resolveMark(t, value)
		number = plainNumber(d.scratch[0][:0], value, mark)
	}
	switch {
	case !ok:
		return false
	case mark == "": // during detection, it is enough that some mark fits
		b.AppendNull()
		return true
	case number == "": // it may still be inf, or have a suffix such as f
		return t.IsFloating() && mark == decimalPoint && lines.AppendFraction(b, t, value)
	case t.IsIntegral():
		n, whole := text.ParseInt(text.TrimZeroFraction(number))
		return whole && lines.AppendInteger(b, t.Kind, n)
	}
	return lines.AppendFraction(b, t, number)
}

// resolveMark returns the decimal mark with which to read a value. Its results are those of lines.Pass.Resolve.
func (d *decoder) resolveMark(t *types.Type, value string) (mark string, ok bool) {
	withPoint, withComma := plainNumber(d.scratch[0][:0], value, decimalPoint), plainNumber(d.scratch[1][:0], value, decimalComma)
	fits := func(number string) bool {
		return number != "" && (!t.IsIntegral() || !strings.Contains(text.TrimZeroFraction(number), "."))
	}
	ambiguity := lines.Ambiguity{Question: lines.DecimalMark, Value: value, Option: "decimalSeparator"}
	switch hasComma := strings.Contains(value, ","); {
	case !fits(withPoint) && !fits(withComma):
		return cmp.Or(d.mark, decimalPoint), true // a malformed value is no evidence for either mark
	case withComma == "":
		ambiguity.Shown = decimalPoint
	case withPoint == "":
		ambiguity.Shown = decimalComma
	case d.Separator == "," && (t.Kind == types.KindDecimal || t.IsIntegral() && hasComma), !t.IsIntegral() && !hasComma:
		ambiguity.Usual = decimalPoint
	}
	mark, ok = d.pass.Resolve(ambiguity)
	if mark != "" && (d.pass.Ask != nil || ambiguity.Shown != "" && !d.pass.IsTruncated) {
		d.mark = mark
	}
	return mark, ok
}

// plainNumber rewrites a localized number in Go's syntax, using buf if it fits. It returns "" if the value is not a number
// under the given decimal mark. Thousands may be grouped by spaces, apostrophes or the other mark.
func plainNumber(buf []byte, value, mark string) string {
	other := decimalComma
	if mark == decimalComma {
		other = decimalPoint
	}
	if rest, ok := strings.CutPrefix(value, "\u2212"); ok { // the Unicode minus sign
		buf, value = append(buf, '-'), rest
	} else if value != "" && (value[0] == '-' || value[0] == '+') {
		buf, value = append(buf, value[0]), value[1:]
	}
	digits, value := text.CutDigits(value)
	buf = append(buf, digits...)
	for canGroup := digits != "" && len(digits) <= 3 && digits[0] != '0'; canGroup && value != "" && value[:1] != mark; {
		canGroup = false
		for _, between := range [...]string{other, " ", "'", "\u00A0", "\u202F"} {
			rest, found := strings.CutPrefix(value, between)
			group, rest := text.CutDigits(rest)
			// In India, all groups but the last have two digits.
			if found && (len(group) == 3 || len(group) == 2 && between == "," && strings.HasPrefix(rest, ",")) {
				buf, value, canGroup = append(buf, group...), rest, true
			}
		}
	}
	var fraction string
	if rest, found := strings.CutPrefix(value, mark); found {
		fraction, value = text.CutDigits(rest)
		buf = append(append(buf, '.'), fraction...)
	}
	if digits == "" && fraction == "" || value != "" && (value[0]|0x20 != 'e' || strings.TrimLeft(value[1:], "+-0123456789") != "") {
		return ""
	}
	return column.AsString(append(buf, value...))
}
