package functions

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/format/render"
)

func (k caster) toString(from *types.Type) conversion {
	if from.Kind == types.KindBinary {
		return safe(types.String, retyped)
	}
	return safe(types.String, formatRows(func(arr arrow.Array) render.Appender { return render.Text(arr, from, k.TimeZone) }))
}

// formatRows returns a loop that formats each row of its first argument as a string.
func formatRows(open func(arrow.Array) render.Appender) loop {
	return liftRows(func(r *run, args []arrow.Array) func(int) string {
		add := open(args[0])
		return func(row int) string { return r.keep(add(r.buffer(), row)) }
	})
}

func (k caster) fromString(to *types.Type) conversion {
	switch to.Kind {
	case types.KindBinary:
		return safe(to, retyped)
	case types.KindBoolean:
		return parsing(k, to, text.ParseBool)
	case types.KindByte:
		return parsingInteger[int8](k, to)
	case types.KindShort:
		return parsingInteger[int16](k, to)
	case types.KindInt:
		return parsingInteger[int32](k, to)
	case types.KindLong:
		return parsingInteger[int64](k, to)
	case types.KindFloat:
		return parsing(k, to, func(s string) (float32, bool) {
			f, ok := text.ParseFloat(s, 32)
			return float32(f), ok
		})
	case types.KindDouble:
		return parsing(k, to, func(s string) (float64, bool) { return text.ParseFloat(s, 64) })
	case types.KindDecimal:
		return k.parsingDecimal(to)
	case types.KindDate:
		return parsing(k, to, text.ParseDate)
	case types.KindTimestamp:
		return parsing(k, to, func(s string) (int64, bool) { return text.ParseTimestamp(s, k.TimeZone) })
	case types.KindTimestampNTZ:
		return parsing(k, to, text.ParseTimestampNTZ)
	case types.KindYearMonth, types.KindDayTime:
		return k.parsingInterval(to)
	case types.KindCalendar:
		// Spark gives NULL for malformed input here, even in ANSI mode.
		return parsing(caster{}, to, func(s string) (calendar, bool) {
			amounts, err := text.ParseAmounts(s)
			interval, ok := calendarOf(amounts)
			return interval, ok && err == nil
		})
	}
	return conversion{}
}

// quotedLength is the maximum number of characters of a value that an error message quotes.
const quotedLength = 200

func (c *rowState) malformed(s string, to *types.Type) {
	c.null = true
	if c.raises {
		c.fail("CAST_INVALID_INPUT", "%.*q cannot be cast to %s", quotedLength, s, to)
	}
}

// parsing returns a conversion that trims a string and parses it.
func parsing[T any](k caster, to *types.Type, parse func(string) (T, bool)) conversion {
	return k.checked(to, lift1(func(c *rowState, s string) T {
		value, ok := parse(text.Trim(s))
		if !ok {
			c.malformed(s, to)
		}
		return value
	}))
}

func parsingInteger[T anyInt](k caster, to *types.Type) conversion {
	parse := func(c *rowState, s string) T {
		n, ok := text.ParseInt(text.Trim(s))
		if !ok && !k.ANSI {
			n, ok = text.ParseTruncatedInt(text.Trim(s))
		}
		if !ok || int64(T(n)) != n {
			c.malformed(s, to)
		}
		return T(n)
	}
	return k.checked(to, func(r *run, args []arrow.Array) arrow.Array {
		in, out := column.StringsOf(args[0]), outputOf[T](r)
		for row := r.next(0); row < r.rows; row = r.next(row + 1) {
			if n, ok := shortInteger(in.Data, in.Offsets[row], in.Offsets[row+1]); ok && uint64(T(n)) == n {
				out.fixed[row] = T(n)
			} else {
				out.put(row, parse(&r.rowState, in.String(row)))
			}
		}
		return out.finish()
	})
}

// shortInteger parses up to eight digits, without a sign, as one 64-bit word. A loop over the digits would be
// slower, because the processor cannot predict where it ends (BenchmarkFunctions).
func shortInteger(data []byte, start, end int32) (n uint64, ok bool) {
	const ones = 0x0101010101010101
	spare := uint32(8 - (end - start))
	if spare >= 8 || int(start)+8 > len(data) {
		return 0, false
	}
	// The shift discards the bytes that belong to later rows, and fills the leading digits with zeros.
	digits := (binary.LittleEndian.Uint64(data[start:]) ^ '0'*ones) << (8 * spare & 63)
	n = (digits*10 + digits>>8) & 0x00FF00FF00FF00FF
	n = (n*100 + n>>16) & 0x0000FFFF0000FFFF
	n = (n*10000 + n>>32) & 0xFFFFFFFF
	return n, (digits|(digits+(0x80-10)*ones))&(0x80*ones) == 0
}

func (k caster) parsingDecimal(to *types.Type) conversion {
	return k.checked(to, lift1(func(c *rowState, s string) (value decimal.Num) {
		numeral, ok := text.ParseNumeral(text.Trim(s))
		if !ok {
			c.malformed(s, to)
			return value
		}
		value, ok = numeral.Fit(to.Precision, to.Scale)
		if !ok {
			c.fail(outOfRange, "%.*s does not fit in %s", quotedLength, s, to)
		}
		return value
	}))
}

func (k caster) parsingInterval(to *types.Type) conversion {
	k.raises = k.raises || !k.ANSI
	return k.checked(types.Long, lift1(func(c *rowState, s string) int64 {
		value, ok := text.ParseRange(text.Trim(s), to.From, to.To)
		if !ok {
			c.raise(invalidInterval(s, to))
		}
		return value
	})).then(convertNumber(types.Long, to))
}

func invalidInterval(s string, t *types.Type) error {
	example := text.AppendRange(nil, text.UnitSize(t.From)+text.UnitSize(t.To), t.From, t.To)
	return fault.Failed("INVALID_INTERVAL_FORMAT", "%.*q is not an %s", quotedLength, s, t).WithHint("one looks like %s", example)
}
