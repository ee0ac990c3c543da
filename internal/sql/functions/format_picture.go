package functions

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A picture is a number format of to_char and to_number, such as S$9,999.99.
type picture struct {
	// before and after are the sign tokens on each side of the digits: S, MI, PR or empty.
	before, after string
	dollar        bool
	// whole is the integer part, made of 0, 9 and commas. Leading zeros are printed from the first group that starts with 0.
	whole          string
	point          bool
	digits, places int
}

var pictureParts = regexp.MustCompile(`^(S|MI|)(\$?)((?:[09]+(?:,[09]+)*)?)(?:(\.)([09]*))?(S|MI|PR|)$`)

// picture compiles the format in the second argument. It reports false if the format is NULL or invalid.
func (c *call) picture() (p picture, ok bool) {
	c.coerce(1, types.String)
	if literal, ok := constant(c.args[1]); ok && literal.IsNull() {
		return p, false
	}
	source := c.constantString(1)
	m := pictureParts.FindStringSubmatch(strings.NewReplacer("G", ",", "D", ".").Replace(strings.ToUpper(source)))
	if m != nil {
		p = picture{m[1], m[6], m[2] != "", m[3], m[4] != "", len(m[3]) - strings.Count(m[3], ","), len(m[5])}
	}
	if total := p.digits + p.places; total == 0 || total > types.MaxPrecision || p.before != "" && p.before == p.after {
		c.report(fault.Failed("INVALID_FORMAT.UNEXPECTED_TOKEN", "%.*q is not a format of numbers", quotedLength, source).
			WithHint("write one such as 'S$9,999.99', of at most %d digits", types.MaxPrecision))
	}
	return p, c.err == nil
}

func bindToChar(c *call) expr.Expr {
	switch t := c.typeOf(0); {
	case isDatetime(t):
		return c.apply("date_format", c.args...)
	case t.Kind == types.KindBinary:
		switch format := strings.ToLower(c.constantString(1)); format {
		case "hex", "base64":
			return c.apply(format, c.args[0])
		case "utf-8":
			return c.apply("decode", c.args...)
		}
		return c.refuse("INVALID_PARAMETER_VALUE.BINARY_FORMAT", "the format of a binary must be hex, base64 or utf-8")
	}
	c.coerce(0, asDecimal(c.typeOf(0)))
	p, ok := c.picture()
	if !ok {
		return expr.Null(types.String)
	}
	t := c.typeOf(0)
	return c.lifted(types.String, neverFails, formatRows(func(arr arrow.Array) render.Appender {
		show, n := render.Text(arr, t, nil), numeral{}
		return func(buf []byte, row int) []byte {
			n.read(show(buf, row)[len(buf):])
			return p.append(buf, &n)
		}
	}))
}

// append formats a number. If the number does not fit, it prints # for each digit.
func (p *picture) append(buf []byte, n *numeral) []byte {
	fits := n.point <= p.digits && n.places() <= p.places
	start := len(buf)
	bracketed := p.after == "PR" && n.negative
	if bracketed {
		buf = append(buf, '<')
	}
	buf = appendSign(buf, p.before, n.negative)
	if p.dollar {
		buf = append(buf, '$')
	}
	// A leading sign moves right to sit next to the digits, and there replaces a lone zero before the point.
	signMoves := !p.dollar && len(buf) > start && buf[len(buf)-1] != ' '
	signEnd, left, shown := len(buf), p.digits, false
	for i, mark := range bytesOf(p.whole) {
		padded := mark == '0' && (i == 0 || p.whole[i-1] == ',')
		shown = shown || fits && (padded || mark != ',' && (left <= n.point || left == 1 && p.point && !signMoves))
		char := byte(' ')
		switch {
		case mark == ',' && shown:
			char = ','
		case mark == ',':
		case !fits:
			char = '#'
		case shown:
			char = n.at(n.point - left)
		}
		buf = append(buf, char)
		if mark != ',' {
			left--
		}
	}
	if signMoves {
		spaces := len(buf) - signEnd - len(bytes.TrimLeft(buf[signEnd:], " "))
		buf = insertRun(slices.Delete(buf, signEnd, signEnd+spaces), start, ' ', spaces)
	}
	if p.point && p.places > 0 {
		buf = append(buf, '.')
	} else if p.point {
		buf = append(buf, ' ')
	}
	for i := range p.places {
		buf = append(buf, n.at(n.point+i))
		if !fits {
			buf[len(buf)-1] = '#'
		}
	}
	return appendSign(buf, p.after, n.negative)
}

func appendSign(buf []byte, token string, negative bool) []byte {
	switch {
	case token == "":
		return buf
	case token == "PR" && negative:
		return append(buf, '>')
	case token == "PR":
		return append(buf, "  "...)
	case negative:
		return append(buf, '-')
	case token == "S":
		return append(buf, '+')
	}
	return append(buf, ' ')
}

func bindToNumber(c *call) expr.Expr {
	c.coerce(0, types.String)
	p, ok := c.picture()
	if !ok {
		return expr.Null(types.Decimal(types.MaxPrecision, 18))
	}
	t := types.Decimal(int32(p.digits+p.places), int32(p.places))
	return c.lifted(t, alwaysFails, lift2(func(c *rowState, s, source string) (n decimal.Num) {
		// Spark skips spaces anywhere.
		packed := slices.DeleteFunc(append(c.buffer(), s...), func(char byte) bool { return char == ' ' })
		plain, ok := p.parse(packed, column.AsString(packed))
		if ok {
			n, ok = text.ParseDecimal(c.keep(plain)[len(packed):], t.Precision, t.Scale)
		}
		c.nullIf(!ok)
		if !ok && c.raises {
			c.raise(fault.Failed("INVALID_FORMAT.MISMATCH_INPUT", "%.*q does not fit the format %q", quotedLength, s, source).
				WithHint("use try_to_number to get NULL"))
		}
		return n
	}))
}

// parse checks s against the format, and appends its number in the plain form that a cast accepts.
func (p *picture) parse(buf []byte, s string) (_ []byte, ok bool) {
	negative := false
	if p.after == "PR" && len(s) > 1 && s[0] == '<' && s[len(s)-1] == '>' {
		s, negative = s[1:len(s)-1], true
	}
	cutSign := func(token string, cut func(s, affix string) (string, bool)) {
		if rest, minus := cut(s, "-"); minus && (token == "S" || token == "MI") {
			s, negative = rest, !negative
		} else if token == "S" {
			s, _ = cut(s, "+")
		}
	}
	cutSign(p.before, strings.CutPrefix)
	cutSign(p.after, strings.CutSuffix)
	s, ok = strings.CutPrefix(s, "$")
	if ok != p.dollar {
		return buf, false
	}
	if negative {
		buf = append(buf, '-')
	}
	whole, fraction, point := strings.Cut(s, ".")
	missing := len(p.whole) - len(whole)
	badWhole := missing < 0 || missing > 0 && p.whole[0] == '0'
	badFraction := point && !p.point || len(fraction) > p.places || strings.Trim(fraction, "0123456789") != ""
	if badWhole || badFraction {
		return buf, false
	}
	for i, char := range bytesOf(whole) {
		if comma := p.whole[missing+i] == ','; comma != (char == ',') || !comma && char-'0' > 9 {
			return buf, false
		} else if !comma {
			buf = append(buf, char)
		}
	}
	return append(append(buf, '.'), fraction...), true
}
