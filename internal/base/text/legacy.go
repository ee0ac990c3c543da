package text

import (
	"math"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
)

// A legacyPattern is a datetime pattern as Spark 2 understood it. It has no optional sections, and its weeks are those of the
// United States: they start on Sunday, and the first of a year is the one with 1 January.
type legacyPattern struct {
	parts   []part
	dialect Dialect
	// firstYear starts the hundred years in which a year of two digits lies.
	firstYear int
	// fractionUnits is how many of the units that the letter S counts make a second.
	fractionUnits int64
}

func compileLegacy(source string, dialect Dialect) (*legacyPattern, error) {
	named := &Pattern{source: source}
	p := &legacyPattern{dialect: dialect, firstYear: time.Now().Year() - 80, fractionUnits: 1000}
	for rest := strings.Clone(source); rest != ""; {
		switch c := rest[0]; {
		case 'a' <= c|0x20 && c|0x20 <= 'z':
			count := len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			if !strings.Contains("GyYMLwWDdFEuaHkKhmsSzZX", rest[:1]) || (c == 'X' || c == 'z') && count > 3 || c == 'S' && count > 9 {
				return nil, named.invalid(rest[:count] + " is not a supported field under the policy LEGACY")
			}
			p.parts, rest = append(p.parts, part{letter: c, count: count}), rest[count:]
		case c == '\'':
			literal, after, closed := cutQuoted(rest[1:])
			if !closed {
				return nil, named.invalid("a quote is not closed")
			}
			p.parts, rest = append(p.parts, part{literal: literal}), after
		default:
			p.parts, rest = append(p.parts, part{literal: rest[:1]}), rest[1:]
		}
	}
	if dialect == InRecords {
		p.fractionUnits = int64(math.Pow10(min(p.count('S'), 9)))
	}
	return p, nil
}

// count returns how often a letter occurs.
func (p *legacyPattern) count(letter byte) (n int) {
	for _, part := range p.parts {
		if part.letter == letter {
			n += part.count
		}
	}
	return n
}

func (p part) isLegacyNumber() bool {
	return strings.IndexByte("yYwWDdFuHkKhmsS", p.letter) >= 0 || p.count <= 2 && (p.letter == 'M' || p.letter == 'L')
}

// sundayOnOrBefore returns the first day of a date's week.
func sundayOnOrBefore(date int64) int64 { return date - int64(civil.Weekday(date)+1)%7 }

// legacyWeek returns the week of a date, and the year to which that week belongs.
func legacyWeek(date int64) (year, week int) {
	saturday := sundayOnOrBefore(date) + 6
	year, _, _ = civil.Split(saturday)
	return year, (civil.YearDay(saturday)-1)/7 + 1
}

func (p *legacyPattern) append(buf []byte, instant int64, zone *time.Location) []byte {
	offset := civil.Offset(instant, zone)
	date, micros := civil.FloorDiv(instant+offset, civil.Day), civil.FloorMod(instant+offset, civil.Day)
	year, month, day := civil.Split(date)
	weekYear, week := legacyWeek(date)
	weekday, zoned := legacyWeekday(date), legacyZoneInstant(instant, zone)
	for _, field := range p.parts {
		switch field.letter {
		case 'E':
			field.count = min(field.count, 4)
			buf = append(buf, field.name(weekday)...)
		case 'y':
			buf = field.appendLegacyYear(buf, max(year, 1-year))
		case 'Y':
			buf = field.appendLegacyYear(buf, weekYear)
		case 'w':
			buf = field.appendNumber(buf, week)
		case 'W':
			buf = field.appendNumber(buf, int(date-sundayOnOrBefore(civil.Date(year, month, 1)))/7+1)
		case 'F':
			buf = field.appendNumber(buf, (day-1)/7+1)
		case 'u':
			buf = field.appendNumber(buf, weekday+1)
		case 'S':
			buf = appendPadded(buf, micros%civil.Second*p.fractionUnits/civil.Second, field.count)
		case 'X':
			shown := civil.Offset(zoned, zone)
			if field.count == 1 && shown/civil.Hour != 0 { // One letter prints only the hours.
				shown -= shown % civil.Hour
			}
			buf = field.appendOffset(buf, shown)
		case 'Z', 'z':
			buf = appendField(buf, field.letter, 1, zoned, zone)
		case 'G':
			buf = appendField(buf, field.letter, 1, instant, zone)
		case 'M', 'L':
			buf = appendField(buf, field.letter, min(field.count, 4), instant, zone)
		case 0:
			buf = append(buf, field.literal...)
		default:
			buf = appendField(buf, field.letter, field.count, instant, zone)
		}
	}
	return buf
}

// appendField prints one field with the meaning that it has had since Spark 3.
func appendField(buf []byte, letter byte, count int, instant int64, zone *time.Location) []byte {
	current := Pattern{parts: []part{{letter: letter, count: count}}}
	return current.appendParts(buf, instant, zone)
}

// legacyWeekday is civil.Weekday, except that it takes the year, month and day for Julian before 15 October 1582.
func legacyWeekday(date int64) int {
	if date < civil.Date(1582, 10, 15) {
		year, _, _ := civil.Split(date - 59) // The calendars drift apart on 1 March.
		date += civil.FloorDiv(int64(year), 100) - civil.FloorDiv(int64(year), 400) - 2
	}
	return civil.Weekday(date)
}

// legacyZoneInstant returns an instant with the offset that Spark 2 showed. Before 1900, that is the zone's present standard one.
func legacyZoneInstant(instant int64, zone *time.Location) int64 {
	if instant >= civil.Date(1900, 1, 1)*civil.Day {
		return instant
	}
	january, july := civil.Date(2037, 1, 1)*civil.Day, civil.Date(2037, 7, 1)*civil.Day
	if civil.Offset(july, zone) < civil.Offset(january, zone) {
		return july
	}
	return january
}

func (p part) appendLegacyYear(buf []byte, year int) []byte {
	if p.count == 2 {
		year %= 100
	}
	return p.appendNumber(buf, year)
}
