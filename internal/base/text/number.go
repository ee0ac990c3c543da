// Package text parses and prints single values as Spark does.
//
// Parsers take a string and report failure with false. None keeps the string, so it may alias a buffer. Printers append to a
// buffer. Neither allocates for well-formed input. Times are counted as in package civil, and a nil zone is UTC.
package text

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"
)

// Trim removes the spaces and control characters that a cast ignores around a value.
func Trim(s string) string {
	for len(s) > 0 && isBlank(s[0]) {
		s = s[1:]
	}
	for len(s) > 0 && isBlank(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func isBlank(c byte) bool { return c <= ' ' || c == 0x7F }
func isDigit(c byte) bool { return c-'0' <= 9 }

// cutSign removes a leading plus or minus.
func cutSign(s string) (rest string, negative bool) {
	if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

// CutDigits splits s after its leading digits.
func CutDigits(s string) (digits, rest string) {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return s[:n], s[n:]
}

// ParseInt reads an optional sign and decimal digits, with nothing around them.
func ParseInt(s string) (int64, bool) {
	s, negative := cutSign(s)
	var n uint64
	for i := range len(s) {
		if !isDigit(s[i]) || n > math.MaxInt64/10 {
			return 0, false
		}
		n = n*10 + uint64(s[i]-'0')
	}
	if negative {
		return -int64(n), s != "" && n <= -math.MinInt64
	}
	return int64(n), s != "" && n <= math.MaxInt64
}

// ParseTruncatedInt is like ParseInt, but drops a fraction, as a cast does without ANSI mode.
func ParseTruncatedInt(s string) (int64, bool) {
	whole, fraction, found := strings.Cut(s, ".")
	if _, rest := CutDigits(fraction); rest != "" {
		return 0, false
	}
	if digits, _ := cutSign(whole); found && digits == "" {
		return 0, true
	}
	return ParseInt(whole)
}

// TrimZeroFraction turns 12.0 into 12, for integers that were written as floats.
func TrimZeroFraction(number string) string {
	if whole, fraction, _ := strings.Cut(number, "."); strings.Trim(fraction, "0") == "" {
		return whole
	}
	return number
}

// ParseBool reads the words that a cast takes for true and false, in any letter case.
func ParseBool(s string) (value, ok bool) {
	if isOneOf(s, "true", "t", "yes", "y", "1") {
		return true, true
	}
	return false, isOneOf(s, "false", "f", "no", "n", "0")
}

func isOneOf(s string, words ...string) bool {
	for _, word := range words {
		if len(s) == len(word) && strings.EqualFold(s, word) {
			return true
		}
	}
	return false
}

// ParseFloat reads a float of 32 or 64 bits as Java does. It also accepts Spark's spellings of NaN and infinity.
func ParseFloat(s string, bits int) (float64, bool) {
	if f, ok := parseShortFloat(s); ok && bits == 64 {
		return f, true
	}
	unsigned, negative := cutSign(s)
	switch {
	case isOneOf(s, "nan") || unsigned == "NaN":
		return math.NaN(), true
	case isOneOf(unsigned, "inf", "infinity") && negative:
		return math.Inf(-1), true
	case isOneOf(unsigned, "inf", "infinity"):
		return math.Inf(1), true
	case unsigned == "" || !isDigit(unsigned[0]) && unsigned[0] != '.' || strings.Contains(s, "_"):
		return 0, false
	}
	if suffix := s[len(s)-1] | 0x20; suffix == 'd' || suffix == 'f' {
		s = s[:len(s)-1]
	}
	f, err := strconv.ParseFloat(s, bits)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}

// parseShortFloat is the fast path for up to 15 digits without an exponent. Both the digits and the power of ten are exact as
// doubles, so one division rounds correctly.
func parseShortFloat(s string) (float64, bool) {
	s, negative := cutSign(s)
	if s == "" || s == "." || len(s) > 15 {
		return 0, false
	}
	var digits int64
	point := -1
	for i := range len(s) {
		switch {
		case isDigit(s[i]):
			digits = digits*10 + int64(s[i]-'0')
		case s[i] == '.' && point < 0:
			point = i
		default:
			return 0, false
		}
	}
	f := float64(digits)
	if point >= 0 {
		f /= math.Pow10(len(s) - 1 - point)
	}
	if negative {
		f = -f
	}
	return f, true
}

// AppendFloat prints a number of 32 or 64 bits as Java's toString does: 1.0, 0.001, 1.0E7, NaN, -Infinity.
func AppendFloat(buf []byte, f float64, bits int) []byte {
	start, size := len(buf), math.Abs(f)
	switch {
	case math.IsNaN(f):
		return append(buf, "NaN"...)
	case math.IsInf(f, 1):
		return append(buf, "Infinity"...)
	case math.IsInf(f, -1):
		return append(buf, "-Infinity"...)
	case size == 0 || 1e-3 <= size && size < 1e7:
		buf = strconv.AppendFloat(buf, f, 'f', -1, bits)
		if bytes.IndexByte(buf[start:], '.') < 0 {
			buf = append(buf, ".0"...)
		}
		return buf
	}
	buf = strconv.AppendFloat(buf, f, 'E', -1, bits)
	if bytes.IndexByte(buf[start:], '.') < 0 {
		// Java prints at least two digits, and picks the nearest two: 4.9E-324, not 5.0E-324.
		buf = strconv.AppendFloat(buf[:start], f, 'E', 1, bits)
	}
	mark := bytes.LastIndexByte(buf, 'E') + 1
	exponent, _ := ParseInt(string(buf[mark:]))
	return strconv.AppendInt(buf[:mark], exponent, 10)
}

// appendPadded prints a number that is not negative, with zeros in front to make width digits.
func appendPadded(buf []byte, n int64, width int) []byte {
	if width == 2 && n < 100 {
		return append(buf, '0'+byte(n)/10, '0'+byte(n)%10)
	}
	for rest := n / 10; rest > 0; rest /= 10 {
		width--
	}
	for ; width > 1; width-- {
		buf = append(buf, '0')
	}
	return strconv.AppendInt(buf, n, 10)
}
