package functions

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A decimalFormat is a compiled pattern of java.text.DecimalFormat, such as #,##0.00.
type decimalFormat struct {
	// affixes holds the prefix and the suffix, first for positive numbers and then for negative ones.
	affixes [2][2]string
	// whole and minPlaces are the numbers of digits that are always printed, before and after the point.
	whole, group, minPlaces, maxPlaces int
	percent                            bool
}

var decimalFormatParts = regexp.MustCompile(`^([^#0,.;'‰¤]*)([#,]*[0,]*)(?:\.(0*#*))?([^#0,.;'E‰¤]*)$`)

func compileDecimalFormat(source string) (f decimalFormat, err error) {
	positive, negative, signed := strings.Cut(cmp.Or(source, "#,##0"), ";")
	m, n := decimalFormatParts.FindStringSubmatch(positive), decimalFormatParts.FindStringSubmatch(negative)
	if m == nil || n == nil {
		return f, fault.Failed("INVALID_PARAMETER_VALUE.PATTERN", "format_number does not support the pattern %.*q", quotedLength, source).
			WithHint("write one such as '$#,##0.00' or '0.0%%;(0)', without quotes or an exponent")
	}
	f = decimalFormat{
		affixes: [2][2]string{{m[1], m[4]}, {"-" + m[1], m[4]}}, percent: strings.Contains(positive, "%"),
		whole: strings.Count(m[2], "0"), minPlaces: strings.Count(m[3], "0"), maxPlaces: len(m[3]),
	}
	if signed {
		f.affixes[1] = [2]string{n[1], n[4]}
	}
	if comma := strings.LastIndexByte(m[2], ','); comma >= 0 {
		f.group = len(m[2]) - 1 - comma
	}
	if !strings.Contains(positive, "0") && m[2] != "" {
		f.whole = 1
	}
	return f, nil
}

func bindFormatNumber(c *call) expr.Expr {
	const maxPlaces = 340 // Java's limit
	if !c.typeOf(0).IsNumeric() || c.kindOf(0) == types.KindFloat {
		c.coerce(0, types.Double)
	}
	t := c.typeOf(0)
	if c.kindOf(1) == types.KindString {
		formatOf, p := prepare(c, 1, compileDecimalFormat)
		return c.lifted(types.String, p, formattingNumbers(t, func(c *rowState, source string) decimalFormat {
			f, _ := formatOf(c, source)
			return f
		}))
	}
	c.coerce(1, types.Int)
	return c.lifted(types.String, neverFails, formattingNumbers(t, func(c *rowState, places int32) decimalFormat {
		c.nullIf(places < 0)
		n := int(min(max(places, 0), maxPlaces))
		return decimalFormat{affixes: [2][2]string{1: {"-"}}, whole: 1, group: 3, minPlaces: n, maxPlaces: n}
	}))
}

func formattingNumbers[F any](t *types.Type, formatOf func(*rowState, F) decimalFormat) loop {
	return liftRows(func(r *run, args []arrow.Array) func(int) string {
		show, formats, n := render.Text(args[0], t, nil), inputOf[F](r, args[1]), numeral{}
		var doubles []float64
		if t.Kind == types.KindDouble {
			doubles = column.Values[float64](args[0])
		}
		return func(row int) string {
			f := formatOf(&r.rowState, formats.at(row))
			if doubles != nil {
				return r.keep(f.appendDouble(r.buffer(), doubles[row], &n))
			}
			n.read(show(r.buffer(), row))
			if f.percent && len(n.digits) > 0 {
				n.point += 2
			}
			n.round(f.maxPlaces, true)
			return r.keep(f.append(r.buffer(), &n, true))
		}
	})
}

func (f *decimalFormat) appendDouble(buf []byte, x float64, n *numeral) []byte {
	if math.IsNaN(x) {
		return append(buf, "NaN"...)
	}
	if f.percent {
		x *= 100
	}
	finite := n.read(text.AppendFloat(buf, x, 64))
	if finite && n.places() > f.maxPlaces {
		// The shortest decimal form may look like a tie, so round from the exact binary value.
		n.read(strconv.AppendFloat(buf, x, 'f', f.maxPlaces, 64))
	}
	return f.append(buf, n, finite)
}

func (f *decimalFormat) append(buf []byte, n *numeral, finite bool) []byte {
	affixes := f.affixes[0]
	if n.negative {
		affixes = f.affixes[1]
	}
	buf = append(buf, affixes[0]...)
	switch {
	case !finite:
		buf = append(buf, "∞"...)
	case len(n.digits)+f.minPlaces == 0:
		buf = n.appendFixed(buf, max(f.whole, 1), f.group, 0)
	default:
		buf = n.appendFixed(buf, f.whole, f.group, max(n.places(), f.minPlaces))
	}
	return append(buf, affixes[1]...)
}
