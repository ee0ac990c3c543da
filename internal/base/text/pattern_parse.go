package text

import (
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
)

// A parser holds the state of one parse. It is a plain value, so that it can be copied to backtrack over an optional section.
type parser struct {
	cursor
	year, month, day, yearDay        int
	hour, hourOfHalf, minute, second int
	micros                           int64
	zone                             string
	hasDate, hasYearDay              bool
	pm, hasHalf, bc                  bool
	// given has a bit for each lower-case letter whose field has been read.
	given uint32
}

// Parse reads all of s as an instant, in zone unless s names its own. Missing fields are those of 1970-01-01 00:00:00.
func (p *Pattern) Parse(s string, zone *time.Location) (int64, bool) {
	if p.legacy != nil {
		return p.legacy.parse(s, zone)
	}
	local, name, ok := p.parse(s)
	if ok && name != "" {
		return instantIn(local, name)
	}
	return civil.Instant(local, zone), ok
}

// ParseLocal reads all of s as a local time, and ignores a zone.
func (p *Pattern) ParseLocal(s string) (int64, bool) {
	if p.legacy != nil {
		return p.legacy.parse(s, nil)
	}
	local, _, ok := p.parse(s)
	return local, ok
}

// ParseDate reads all of s as a date, and ignores a time and a zone.
func (p *Pattern) ParseDate(s string) (int32, bool) {
	local, ok := p.ParseLocal(s)
	return int32(civil.FloorDiv(local, civil.Day)), ok
}

func (p *Pattern) parse(s string) (local int64, zone string, ok bool) {
	r := parser{cursor: cursor{rest: s}, year: 1970, month: 1, day: 1}
	r.read(p.parts)
	if r.bc {
		r.year = 1 - r.year
	}
	if r.has('k') {
		r.require(!r.has('h') || !r.hasHalf || r.hourOfHalf == r.hour%12)
	} else {
		r.hour = r.hourOfHalf
		if r.pm {
			r.hour += 12
		}
	}
	r.require(!r.hasHalf || r.pm == (r.hour >= 12))
	r.require(civil.Valid(r.year, r.month, r.day))
	date := civil.Date(r.year, r.month, r.day)
	if r.hasYearDay {
		counted := civil.Date(r.year, 1, r.yearDay)
		r.require(counted < civil.Date(r.year+1, 1, 1) && (!r.hasDate || counted == date))
		date = counted
	}
	local, ok = civil.Join(date, clock(r.hour, r.minute, r.second)+r.micros)
	return local, r.zone, ok && r.done()
}

func (r *parser) has(letter byte) bool { return r.given>>(letter-'a')&1 == 1 }

// set stores a field, which a letter identifies. If the text gives a field twice, the two values must be equal.
func (r *parser) set(letter byte, field *int, value int) {
	r.require(!r.has(letter) || *field == value)
	*field, r.given = value, r.given|1<<(letter-'a')
}

func (r *parser) read(parts []part) {
	for i := 0; i < len(parts) && !r.failed; i++ {
		p := &parts[i]
		if p.letter != '[' {
			r.readPart(p)
			continue
		}
		if r.rest != "" {
			before := *r
			r.read(parts[i+1:][:p.count])
			if r.failed {
				*r = before
			}
		}
		i += p.count
	}
}

func (r *parser) readPart(p *part) {
	switch p.letter {
	case 0:
		r.require(r.skipWord(p.literal))
	case 'G':
		r.bc = r.name(p, len(eras)) == 0
	case 'y':
		r.set('y', &r.year, r.readYear(p))
	case 'M', 'L':
		r.hasDate = true
		if p.count > 2 {
			r.set('l', &r.month, r.name(p, len(monthNames))+1)
		} else {
			r.set('l', &r.month, r.field(p, 2, 1, 12))
		}
	case 'D':
		r.yearDay, r.hasYearDay = r.field(p, 3, 1, 366), true
	case 'd':
		r.set('d', &r.day, r.field(p, 2, 1, 31))
		r.hasDate = true
	case 'E':
		r.name(p, len(dayNames))
	case 'a':
		r.pm, r.hasHalf = r.name(p, len(halves)) == 1, true
	case 'H':
		r.set('k', &r.hour, r.field(p, 2, 0, 23))
	case 'k':
		r.set('k', &r.hour, r.field(p, 2, 1, 24)%24)
	case 'K':
		r.set('h', &r.hourOfHalf, r.field(p, 2, 0, 11))
	case 'h':
		r.set('h', &r.hourOfHalf, r.field(p, 2, 1, 12)%12)
	case 'm':
		r.set('m', &r.minute, r.field(p, 2, 0, 59))
	case 's':
		r.set('s', &r.second, r.field(p, 2, 0, 59))
	case 'S':
		r.micros = r.fraction(1, p.count)
	case 'X', 'x', 'Z', 'O':
		r.readOffset(p)
	case 'V', 'z':
		r.readZone()
	default:
		r.failed = true
	}
}

// skipWord consumes a word, in any letter case, if it is next.
func (r *parser) skipWord(word string) bool {
	n := len(word)
	if n > len(r.rest) || r.rest[:n] != word && (word[0] >= 0x80 && n == 1 || !strings.EqualFold(r.rest[:n], word)) {
		return false
	}
	r.rest = r.rest[n:]
	return true
}

// name reads one of a field's names and returns its index.
func (r *parser) name(p *part, names int) int {
	for i := range names {
		if r.skipWord(p.name(i)) {
			return i
		}
	}
	r.failed = true
	return 0
}

// field reads a number of at most maxDigits digits, which must be between low and high.
func (r *parser) field(p *part, maxDigits, low, high int) int {
	if p.reserved > 0 && maxDigits > p.count {
		digits, _ := CutDigits(r.rest)
		maxDigits = max(p.count, min(maxDigits, len(digits)-p.reserved))
	}
	n := r.number(p.count, maxDigits)
	r.require(low <= n && n <= high)
	return n
}

func (r *parser) readYear(p *part) int {
	const maxYearDigits, last = 6, 999999
	switch signed := strings.HasPrefix(r.rest, "-") || strings.HasPrefix(r.rest, "+"); {
	case p.count == 2:
		return 2000 + r.number(2, 2)
	case p.count >= 4 && !signed:
		return r.number(p.count, p.count)
	default:
		return r.sign() * r.field(p, maxYearDigits, 0, last)
	}
}

func (r *parser) readOffset(p *part) {
	start := r.rest
	letter, count := p.offsetForm()
	switch {
	case letter == 'O':
		r.require(strings.HasPrefix(r.rest, "GMT"))
		r.readZone()
		return
	case letter == 'X' && r.skipWord("Z"):
		r.zone = "Z"
		return
	}
	r.require(r.skip('+') || r.skip('-'))
	r.number(2, 2)
	pair := func(required bool) {
		next := r.cursor
		next.require(count != 3 && count != 5 || next.skip(':'))
		next.number(2, 2)
		if required || !next.failed {
			r.cursor = next
		}
	}
	pair(count > 1)
	if count > 3 {
		pair(false)
	}
	r.zone = start[:len(start)-len(r.rest)]
	_, ok := parseOffset(r.zone)
	r.require(ok)
}
