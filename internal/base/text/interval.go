package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/decimal"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// An Interval is a list of amounts such as "1 day -2 hours", summed into the
// three parts that have no fixed ratio to each other.
type Interval struct {
	Months, Days int32
	Micros       int64
	// From and To are the largest and smallest units named. Weeks count as days, and parts of a second as seconds.
	From, To types.Unit
}

// intervalUnits gives each unit's size in months, days or microseconds.
var intervalUnits = map[string]struct {
	unit types.Unit
	size int64
}{
	"year": {types.Year, 12}, "month": {types.Month, 1}, "week": {types.Day, 7}, "day": {types.Day, 1},
	"hour": {types.Hour, civil.Hour}, "minute": {types.Minute, civil.Minute}, "second": {types.Second, civil.Second},
	"millisecond": {types.Second, civil.Millisecond}, "microsecond": {types.Second, 1},
}

// UnitSize returns the months in a year or month, and the microseconds in the other units.
func UnitSize(u types.Unit) int64 {
	return [...]int64{12, 1, civil.Day, civil.Hour, civil.Minute, civil.Second}[u]
}

// ParseInterval is ParseAmounts for callers that need only the length.
func ParseInterval(s string) (months, days int32, micros int64, err error) {
	i, err := ParseAmounts(s)
	return i.Months, i.Days, i.Micros, err
}

// ParseAmounts reads pairs of a number and a unit, which the word "interval" may precede.
func ParseAmounts(s string) (Interval, error) {
	refuse := func(format string, args ...any) (Interval, error) {
		return Interval{}, fault.Failed("INVALID_INTERVAL_FORMAT", "%q is not an interval: %s", s, fmt.Sprintf(format, args...)).
			WithHint("write numbers and units, such as '10 seconds' or '1 hour 30 minutes'")
	}
	words := strings.Fields(strings.ToLower(s))
	if len(words) > 0 && words[0] == "interval" {
		words = words[1:]
	}
	if len(words) == 0 {
		return refuse("it is empty")
	}
	var sums [3]decimal.Exact // months, days and microseconds
	from, to := types.Second, types.Year
	for len(words) > 0 {
		number := words[0]
		words = words[1:]
		if (number == "-" || number == "+") && len(words) > 0 {
			number, words = number+words[0], words[1:]
		}
		amount, ok := ParseDecimal(number, 28, 9)
		if !ok || strings.Contains(number, "e") {
			return refuse("%q is not a number", number)
		}
		if len(words) == 0 {
			return refuse("%s has no unit", number)
		}
		name := strings.TrimSuffix(words[0], "s")
		u, ok := intervalUnits[name]
		if !ok {
			return refuse("%q is not a unit", words[0])
		}
		if name != "second" && strings.Contains(number, ".") {
			return refuse("only seconds may have a fraction")
		}
		sum := &sums[[...]int{0, 0, 1, 2, 2, 2}[u.unit]]
		*sum = sum.Add(decimal.Of(amount, 9).Mul(decimal.OfInt(u.size, 0)).Round(0, decimal.Down))
		from, to, words = min(from, u.unit), max(to, u.unit), words[1:]
	}
	months, monthsOK := sums[0].Int64()
	days, daysOK := sums[1].Int64()
	micros, microsOK := sums[2].Int64()
	if !monthsOK || !daysOK || !microsOK || months != int64(int32(months)) || days != int64(int32(days)) {
		return refuse("it is too long")
	}
	return Interval{int32(months), int32(days), micros, from, to}, nil
}

// separators holds the character that precedes each unit in the SQL standard's form of an interval.
const separators = " -  ::"

// limits holds the exclusive upper bound of each unit that follows a larger one.
var limits = [...]int{types.Month: 12, types.Hour: 24, types.Minute: 60, types.Second: 60}

// ParseRange reads the SQL standard's form of an interval that spans two units,
// such as "-1 02:03" for days to minutes, as months or as microseconds.
// It also takes the whole literal that AppendRange prints.
func ParseRange(s string, from, to types.Unit) (int64, bool) {
	sign := 1
	if before, quoted, found := strings.Cut(s, "'"); found {
		keyword := strings.TrimRight(before, "+- ")
		body, units, _ := strings.Cut(quoted, "'")
		signs := cursor{rest: Trim(before[len(keyword):])}
		s, sign = body, signs.sign()
		spelled := keyword + " " + strings.Join(strings.Fields(units), " ")
		if !signs.done() || !strings.EqualFold(spelled, types.Interval(from, to).String()) {
			return 0, false
		}
	}
	c := cursor{rest: s}
	sign *= c.sign()
	total := decimal.OfInt(int64(c.number(1, 18)), 0).Mul(decimal.OfInt(UnitSize(from), 0))
	var rest int64
	for unit := from + 1; unit <= to; unit++ {
		c.require(c.skip(separators[unit]))
		part := c.number(1, 2)
		c.require(part < limits[unit])
		rest += int64(part) * UnitSize(unit)
	}
	if to == types.Second && c.skip('.') {
		rest += c.fraction(1, 9)
	}
	value, ok := total.Add(decimal.OfInt(rest, 0)).Mul(decimal.OfInt(int64(sign), 0)).Int64()
	return value, ok && c.done() && (from > types.Month || math.MinInt32 <= value && value <= math.MaxInt32)
}

// AppendRange prints months or microseconds as a literal: INTERVAL '1 02:03' DAY TO MINUTE.
func AppendRange(buf []byte, value int64, from, to types.Unit) []byte {
	buf = append(buf, "INTERVAL '"...)
	rest := uint64(value)
	if value < 0 {
		buf, rest = append(buf, '-'), -rest
	}
	for unit := from; unit <= to; unit++ {
		if unit > from {
			buf = append(buf, separators[unit])
		}
		width, size := 1, uint64(UnitSize(unit))
		if unit >= types.Hour {
			width = 2
		}
		buf, rest = appendPadded(buf, int64(rest/size), width), rest%size
	}
	if to == types.Second {
		buf = appendFraction(buf, int64(rest))
	}
	names := [...]string{"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"}
	buf = append(append(buf, "' "...), names[from]...)
	if to != from {
		buf = append(append(buf, " TO "...), names[to]...)
	}
	return buf
}

// AppendAmounts prints a calendar interval: 1 years 2 days 3.5 seconds.
func AppendAmounts(buf []byte, months, days int32, micros int64) []byte {
	start := len(buf)
	amounts := [...]int64{int64(months / 12), int64(months % 12), int64(days), micros / civil.Hour, micros / civil.Minute % 60}
	for unit, amount := range amounts {
		if amount != 0 {
			buf = append(strconv.AppendInt(buf, amount, 10), ' ')
			buf = append(append(buf, types.Unit(unit).String()...), "s "...)
		}
	}
	micros %= civil.Minute
	if micros == 0 && len(buf) > start {
		return buf[:len(buf)-1]
	}
	if micros < 0 {
		buf, micros = append(buf, '-'), -micros
	}
	buf = appendFraction(strconv.AppendInt(buf, micros/civil.Second, 10), micros%civil.Second)
	return append(buf, " seconds"...)
}
