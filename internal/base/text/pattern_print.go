package text

import (
	"cmp"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
)

// Append prints an instant in a zone's local time. To print a date or a local time, pass a nil zone.
func (p *Pattern) Append(buf []byte, instant int64, zone *time.Location) []byte {
	if p.legacy != nil {
		return p.legacy.append(buf, instant, zone)
	}
	return p.appendParts(buf, instant, zone)
}

func (p *Pattern) appendParts(buf []byte, instant int64, zone *time.Location) []byte {
	offset := civil.Offset(instant, zone)
	date, micros := civil.FloorDiv(instant+offset, civil.Day), civil.FloorMod(instant+offset, civil.Day)
	year, month, day := civil.Split(date)
	hour := int(micros / civil.Hour)
	hasEra := false
	for _, part := range p.parts {
		hasEra = hasEra || part.letter == 'G'
	}
	for _, part := range p.parts {
		switch part.letter {
		case 0:
			buf = append(buf, part.literal...)
		case 'G':
			buf = append(buf, part.name(min(max(year, 0), 1))...)
		case 'y':
			buf = part.appendYear(buf, year, hasEra)
		case 'M', 'L':
			buf = part.appendOrdinal(buf, month)
		case 'Q', 'q':
			buf = part.appendOrdinal(buf, (month+2)/3)
		case 'D':
			buf = part.appendNumber(buf, civil.YearDay(date))
		case 'd':
			buf = part.appendNumber(buf, day)
		case 'E':
			buf = append(buf, part.name(civil.Weekday(date))...)
		case 'F':
			buf = part.appendNumber(buf, (day-1)%7+1)
		case 'a':
			buf = append(buf, part.name(hour/12)...)
		case 'H':
			buf = part.appendNumber(buf, hour)
		case 'k':
			buf = part.appendNumber(buf, cmp.Or(hour, 24))
		case 'K':
			buf = part.appendNumber(buf, hour%12)
		case 'h':
			buf = part.appendNumber(buf, cmp.Or(hour%12, 12))
		case 'm':
			buf = part.appendNumber(buf, int(micros/civil.Minute%60))
		case 's':
			buf = part.appendNumber(buf, int(micros/civil.Second%60))
		case 'S':
			buf = appendPadded(buf, micros%civil.Second*1000, 9)[:len(buf)+part.count]
		case 'V':
			buf = append(buf, zone.String()...)
		case 'z':
			name, _ := time.UnixMicro(instant).In(cmp.Or(zone, time.UTC)).Zone()
			buf = append(buf, name...)
		case 'O', 'X', 'x', 'Z':
			buf = part.appendOffset(buf, offset)
		}
	}
	return buf
}

func (p part) appendNumber(buf []byte, n int) []byte { return appendPadded(buf, int64(n), p.count) }

// appendOrdinal prints a month or a quarter, by number or by name.
func (p part) appendOrdinal(buf []byte, n int) []byte {
	if p.count <= 2 {
		return p.appendNumber(buf, n)
	}
	return append(buf, p.name(n-1)...)
}

func (p part) appendYear(buf []byte, year int, ofEra bool) []byte {
	if ofEra && year < 1 {
		year = 1 - year
	}
	if p.count == 2 {
		return p.appendNumber(buf, max(year, -year)%100)
	}
	return appendYear(buf, year, p.count)
}

// offsetForm returns the letter and count of an offset field, translating the letter Z to its equivalent in X, O or x.
func (p part) offsetForm() (letter byte, count int) {
	switch {
	case p.letter != 'Z':
		return p.letter, p.count
	case p.count == 5:
		return 'X', 5
	case p.count == 4:
		return 'O', 4
	}
	return 'x', 2
}

func (p part) appendOffset(buf []byte, offset int64) []byte {
	letter, count := p.offsetForm()
	switch {
	case letter == 'X' && offset == 0:
		return append(buf, 'Z')
	case letter != 'O':
		return appendOffset(buf, offset, count)
	case offset == 0:
		return append(buf, "GMT"...)
	}
	hours := len(buf) + len("GMT+")
	buf = appendOffset(append(buf, "GMT"...), offset, 5)
	if count == 1 && offset%civil.Hour == 0 {
		buf = buf[:hours+2]
	}
	if count == 1 && buf[hours] == '0' {
		buf = append(buf[:hours], buf[hours+1:]...)
	}
	return buf
}
