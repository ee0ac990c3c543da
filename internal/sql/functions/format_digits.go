package functions

import (
	"bytes"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/text"
)

// A numeral is a number's decimal digits, for the functions that lay numbers out.
type numeral struct {
	negative bool
	// digits has no zero at either end, and point of them come before the decimal point.
	digits []byte
	point  int
}

// read takes a number as a cast to a string prints it, and reports whether it is finite.
func (n *numeral) read(printed []byte) bool {
	printed, n.negative = bytes.CutPrefix(printed, []byte("-"))
	if printed[0] > '9' {
		return false
	}
	mantissa, exponent, scaled := bytes.Cut(printed, []byte("E"))
	whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
	n.digits, n.point = append(append(n.digits[:0], whole...), fraction...), len(whole)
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

// places counts the digits after the point.
func (n *numeral) places() int { return max(len(n.digits)-n.point, 0) }

func (n *numeral) at(i int) byte {
	if i < 0 || i >= len(n.digits) {
		return '0'
	}
	return n.digits[i]
}

// round keeps so many places. A tie goes away from zero, or else to even.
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
	switch n.digits = n.digits[:max(keep, 0)]; {
	case up && keep == 0:
		n.digits, n.point = append(n.digits, '1'), n.point+1
	case up:
		n.digits[keep-1]++
	}
	n.trim()
}

// appendFixed writes at least so many whole digits, in groups unless that is zero, and exactly so many places.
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
