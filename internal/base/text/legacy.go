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
	for _, field := range p.parts {
		switch field.letter {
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
			buf = field.appendNumber(buf, civil.Weekday(date)+1)
		case 'S':
			buf = appendPadded(buf, micros%civil.Second*p.fractionUnits/civil.Second, field.count)
		case 'X':
			if field.count == 1 && offset/civil.Hour != 0 { // One letter prints only the hours.
				buf = field.appendOffset(buf, offset-offset%civil.Hour)
			} else {
				buf = field.appendOffset(buf, offset)
			}
		default: // The rest is printed as it is today, once a repeated letter has lost any newer meaning.
			switch field.letter {
			case 'G', 'Z':
				field.count = 1
			case 'M', 'L', 'E':
				field.count = min(field.count, 4)
			}
			current := Pattern{parts: []part{field}}
			buf = current.appendParts(buf, instant, zone)
		}
	}
	return buf
}

func (p part) appendLegacyYear(buf []byte, year int) []byte {
	if p.count == 2 {
		year %= 100
	}
	return p.appendNumber(buf, year)
}
