package functions

import (
	"bytes"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/text"
)

// A numeral holds the decimal digits of a number, for the functions that format numbers.
type numeral struct {
	negative bool
	// digits has no leading or trailing zeros. The decimal point comes after the first point digits, and may lie outside them.
	digits []byte
	point  int
}

// read parses a number in the form that a cast to string produces, and reports whether it is finite.
func (n *numeral) read(printed []byte) bool {
	printed, n.negative = bytes.CutPrefix(printed, []byte("-"))
	if printed[0] > '9' {
		return false
	}
	mantissa, exponent, scaled := bytes.Cut(printed, []byte("E"))
	whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
	n.digits = append(append(n.digits[:0], whole...), fraction...)
	n.point = len(whole)
	if scaled {
		shift, _ := text.ParseInt(column.AsString(exponent))
		n.point += int(shift)
	}
	zeros := len(n.digits) - len(bytes.TrimLeft(n.digits, "0"))
	n.digits, n.point = slices.Delete(n.digits, 0, zeros), n.point-zeros
	n.trim()
	return true
}

func (n *numeral) trim() {
	for len(n.digits) > 0 && n.digits[len(n.digits)-1] == '0' {
		n.digits = n.digits[:len(n.digits)-1]
	}
	if len(n.digits) == 0 {
		n.point = 0
	}
}

// places returns the number of digits after the decimal point.
func (n *numeral) places() int { return max(len(n.digits)-n.point, 0) }

func (n *numeral) at(i int) byte {
	if i < 0 || i >= len(n.digits) {
		return '0'
	}
	return n.digits[i]
}

// round rounds to the given number of decimal places. A tie goes to the even digit if toEven is set, and otherwise away from zero.
func (n *numeral) round(places int, toEven bool) {
	keep := n.point + places
	if keep >= len(n.digits) {
		return
	}
	tie := n.at(keep) == '5' && keep == len(n.digits)-1
	up := n.at(keep) >= '5' && (!tie || !toEven || n.at(keep-1)&1 == 1)
	for up && n.at(keep-1) == '9' {
		keep--
	}
	n.digits = n.digits[:max(keep, 0)]
	switch {
	case up && keep == 0:
		n.digits = append(n.digits, '1')
		n.point = n.point + 1
	case up:
		n.digits[keep-1]++
	}
	n.trim()
}

// appendFixed appends the number with at least whole digits before the point, and exactly places digits
// after it. If group is not zero, a comma separates each group of that many digits.
func (n *numeral) appendFixed(buf []byte, whole, group, places int) []byte {
	for left := max(n.point, whole); left > 0; left-- {
		buf = append(buf, n.at(n.point-left))
		if group > 0 && left > 1 && (left-1)%group == 0 {
			buf = append(buf, ',')
		}
	}
	if places > 0 {
		buf = append(buf, '.')
	}
	for i := range places {
		buf = append(buf, n.at(n.point+i))
	}
	return buf
}
