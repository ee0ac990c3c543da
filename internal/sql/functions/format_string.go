package functions

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A directive is a format specifier of java.util.Formatter, together with the literal text before it.
type directive struct {
	before string
	flags  string
	// argument is -1 for a verb that takes no argument, and precision is -1 if none is given.
	argument, width, precision int
	verb                       byte // in lower case, and zero at the end of the format
	upperCase                  bool
}

var specifier = regexp.MustCompile(`^%(?:([1-9]\d{0,4})\$)?([-#+ 0,(<]*)(\d{0,5})(?:\.(\d{1,5}))?([sSbBcCdoxXfeEgG%n])`)

// compileFormat parses a format, and checks it against the types of the values.
func compileFormat(format string, values []*types.Type) (directives []directive, err error) {
	next, previous := 0, -1
	for {
		at := strings.IndexByte(format, '%')
		if at < 0 {
			return append(directives, directive{before: format, argument: -1}), nil
		}
		m := specifier.FindStringSubmatch(format[at:])
		if m == nil {
			return nil, fault.Failed("INVALID_PARAMETER_VALUE.PATTERN", "the format has no supported specifier at %.20q", format[at:]).
				WithHint("use %%s, %%d, %%f, %%e, %%g, %%x, %%o, %%b or %%c, and %%%% for a percent sign")
		}
		d := directive{before: format[:at], flags: m[2], argument: -1, verb: m[5][0] | 0x20, upperCase: m[5] != strings.ToLower(m[5])}
		d.width, _ = strconv.Atoi(cmp.Or(m[3], "0"))
		d.precision, _ = strconv.Atoi(cmp.Or(m[4], "-1"))
		if d.verb != '%' && d.verb != 'n' {
			if index, _ := strconv.Atoi(m[1]); index > 0 {
				previous = index - 1
			} else if !d.has('<') {
				previous, next = next, next+1
			}
			d.argument = previous
			if previous < 0 || previous >= len(values) {
				return nil, fault.Failed("", "there is no argument for %s in the format", m[0]).WithHint("pass one for each specifier")
			}
			if !d.takes(values[previous]) {
				return nil, fault.Failed("", "%s in the format cannot print %s", m[0], values[previous]).WithHint("convert it with CAST, or use %%s")
			}
		}
		directives = append(directives, d)
		format = format[at+len(m[0]):]
	}
}

func (d *directive) has(flag byte) bool { return strings.IndexByte(d.flags, flag) >= 0 }

func (d *directive) takes(t *types.Type) bool {
	switch d.verb {
	case 'd', 'o', 'x', 'c':
		return t.Kind == types.KindNull || t.IsIntegral()
	case 'e', 'f', 'g':
		return t.Kind == types.KindNull || t.IsFloating()
	}
	return true
}

func bindFormatString(c *call) expr.Expr {
	c.coerce(0, types.String)
	var values []*types.Type
	for i := 1; i < len(c.args); i++ {
		if t := c.typeOf(i); isDatetime(t) || isANSIInterval(t) {
			// Spark prints the count of days, months or microseconds.
			c.args[i] = c.converted(c.args[i], types.Long, asLong(t))
		}
		values = append(values, c.typeOf(i))
	}
	formatOf, p := prepare(c, 0, func(format string) ([]directive, error) { return compileFormat(format, values) })
	zone := c.TimeZone
	format := liftRows(func(r *run, args []arrow.Array) func(int) string {
		r.valid = column.Valid(args[0])
		formats, operands := column.StringsOf(args[0]), make([]operand, len(values))
		for i, t := range values {
			operands[i] = operandOf(r.arena, args[i+1], t, zone)
		}
		return func(row int) string {
			directives, _ := formatOf(&r.rowState, formats.String(row))
			buf := r.buffer()
			for i := range directives {
				buf = directives[i].append(buf, operands, row)
			}
			return r.keep(buf)
		}
	})
	return c.custom(types.String, p, format.kernel(types.String, true))
}

// An operand is a column to be formatted, with buffers that are reused from row to row.
type operand struct {
	t     *types.Type
	valid column.Validity
	show  render.Appender
	// exact formats a float as the double that it widens to, which shows more digits. For other types it is the same as show.
	exact   render.Appender
	printed []byte
	numeral numeral
}

func operandOf(a *column.Arena, arr arrow.Array, t *types.Type, zone *time.Location) operand {
	o := operand{t: t, valid: column.Valid(arr), show: render.Text(arr, t, zone)}
	o.exact = o.show
	if t.Kind == types.KindFloat {
		doubles, _ := asDouble(t).apply(a, arr) // widening never fails
		o.exact = render.Text(doubles, types.Double, nil)
	}
	return o
}

func (d *directive) append(buf []byte, operands []operand, row int) []byte {
	buf = append(buf, d.before...)
	start := len(buf)
	switch d.verb {
	case 0:
		return buf
	case 'n':
		buf = append(buf, '\n')
	case '%':
		buf = append(buf, '%')
	default:
		buf = d.appendValue(buf, &operands[d.argument], row)
	}
	if d.upperCase {
		end := len(buf)
		for _, r := range column.AsString(buf[start:]) {
			buf = utf8.AppendRune(buf, unicode.ToUpper(r))
		}
		buf = slices.Delete(buf, start, end)
	}
	missing := d.width - utf8.RuneCount(buf[start:])
	if d.has('-') {
		start = len(buf)
	}
	return insertRun(buf, start, ' ', missing)
}

// insertRun inserts count copies of a byte.
func insertRun(buf []byte, at int, char byte, count int) []byte {
	if count <= 0 {
		return buf
	}
	buf = append(buf, make([]byte, count)...)
	copy(buf[at+count:], buf[at:])
	for i := range count {
		buf[at+i] = char
	}
	return buf
}

func (d *directive) appendValue(buf []byte, o *operand, row int) []byte {
	null := o.valid.Null(row)
	o.printed = o.printed[:0]
	switch {
	case d.verb == 'b' && (null || o.t.Kind != types.KindBoolean):
		o.printed = strconv.AppendBool(o.printed, !null)
	case null:
		o.printed = append(o.printed, "null"...)
	case d.verb == 's' || d.verb == 'b':
		o.printed = o.show(o.printed, row)
	default:
		o.printed = o.exact(o.printed, row)
		return d.appendNumber(buf, o)
	}
	s := column.AsString(o.printed)
	if d.precision >= 0 {
		s = s[:skipRunes(s, d.precision)]
	}
	return append(buf, s...)
}

func (d *directive) appendNumber(buf []byte, o *operand) []byte {
	start, n := len(buf), &o.numeral
	if d.verb == 'c' || d.verb == 'o' || d.verb == 'x' {
		return d.appendBits(buf, o)
	}
	finite := n.read(o.printed)
	switch {
	case o.printed[0] == 'N':
		return append(buf, "NaN"...)
	case n.negative && d.has('('):
		buf = append(buf, '(')
	case n.negative:
		buf = append(buf, '-')
	case d.has('+'):
		buf = append(buf, '+')
	case d.has(' '):
		buf = append(buf, ' ')
	}
	digits := len(buf)
	if finite {
		buf = d.appendMagnitude(buf, n)
	} else {
		buf = append(buf, "Infinity"...)
	}
	if n.negative && d.has('(') {
		buf = append(buf, ')')
	}
	if finite && d.has('0') {
		buf = insertRun(buf, digits, '0', d.width-len(buf[start:]))
	}
	return buf
}

func (d *directive) appendBits(buf []byte, o *operand) []byte {
	value, _ := text.ParseInt(column.AsString(o.printed))
	if d.verb == 'c' {
		return utf8.AppendRune(buf, rune(value))
	}
	start, base, prefix := len(buf), 16, "0x"
	if d.verb == 'o' {
		base, prefix = 8, "0"
	}
	if d.has('#') {
		buf = append(buf, prefix...)
	}
	digits := len(buf)
	buf = strconv.AppendUint(buf, uint64(value)&(uint64(maxValue(o.t))<<1|1), base)
	if d.has('0') {
		buf = insertRun(buf, digits, '0', d.width-len(buf[start:]))
	}
	return buf
}

func (d *directive) appendMagnitude(buf []byte, n *numeral) []byte {
	places, scientific, group := d.precision, d.verb == 'e', 0
	if d.verb == 'd' {
		places = 0
	} else if places < 0 {
		places = 6
	}
	if d.has(',') {
		group = 3
	}
	if d.verb == 'g' {
		significant := max(places, 1)
		n.round(significant-n.point, false)
		scientific = n.point < -3 || n.point > significant
		if scientific || len(n.digits) == 0 {
			places = significant - 1
		} else {
			places = significant - n.point
		}
	}
	if !scientific {
		n.round(places, false)
		return n.appendFixed(buf, 1, group, places)
	}
	exponent := 0
	n.round(places+1-n.point, false)
	if len(n.digits) > 0 {
		exponent, n.point = n.point-1, 1
	}
	sign := byte('+')
	if exponent < 0 {
		sign, exponent = '-', -exponent
	}
	buf = append(n.appendFixed(buf, 1, 0, places), 'e', sign)
	if exponent < 10 {
		buf = append(buf, '0')
	}
	return strconv.AppendInt(buf, int64(exponent), 10)
}
