package text

import (
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/civil"
)

// A legacyField is one of the values that a text can give.
type legacyField uint8

const (
	eraField legacyField = iota
	yearField
	weekYearField
	monthField
	weekField
	yearDayField
	dayField
	weekdayField // from 0 for Monday
	halfField
	hourField
	hourOfHalfField
	minuteField
	secondField
	fractionField
	offsetField // in minutes
	legacyFields
)

var numericFields = [...]legacyField{
	'y': yearField, 'Y': weekYearField, 'M': monthField, 'L': monthField, 'w': weekField, 'D': yearDayField, 'd': dayField,
	'u': weekdayField, 'H': hourField, 'k': hourField, 'h': hourOfHalfField, 'K': hourOfHalfField,
	'm': minuteField, 's': secondField, 'S': fractionField,
}

// A legacyParser holds the state of one parse.
type legacyParser struct {
	cursor
	*legacyPattern
	values [legacyFields]int
	// order tells which fields were read later than others, since those prevail. It is zero for a field that was not read.
	order [legacyFields]int
	read  int
}

// parse reads the start of s as an instant, in zone unless s names its own. It ignores whatever follows the last field.
func (p *legacyPattern) parse(s string, zone *time.Location) (int64, bool) {
	r := legacyParser{cursor: cursor{rest: s}, legacyPattern: p}
	r.values[eraField], r.values[yearField], r.values[monthField], r.values[dayField] = 1, 1970, 1, 1
	for i := 0; i < len(p.parts) && !r.failed; i++ {
		r.readPart(p.parts[i], i+1 < len(p.parts) && p.parts[i+1].isLegacyNumber())
	}
	if r.failed {
		return 0, false
	}
	date, micros := r.date(), r.timeOfDay()
	if r.isStrict() {
		r.checkFields(date, micros)
	}
	local, ok := civil.Join(date+civil.FloorDiv(micros, civil.Day), civil.FloorMod(micros, civil.Day))
	if r.has(offsetField) {
		return local - int64(r.values[offsetField])*civil.Minute, ok && !r.failed
	}
	// Of a local time that occurs twice, Spark 2 takes the second.
	instant := civil.Instant(local, zone)
	if later := local - civil.Offset(instant+civil.Day, zone); civil.Local(later, zone) == local {
		instant = later
	}
	r.require(!r.isStrict() || civil.Local(instant, zone) == local)
	return instant, ok && !r.failed
}

func (r *legacyParser) isStrict() bool             { return r.dialect == InFunctions }
func (r *legacyParser) has(field legacyField) bool { return r.order[field] > 0 }

func (r *legacyParser) set(field legacyField, value int) {
	r.read++
	r.values[field], r.order[field] = value, r.read
}

// readPart reads one part. If a number follows directly, the part's count limits its digits.
func (r *legacyParser) readPart(p part, numberFollows bool) {
	if p.letter == 0 {
		var found bool
		r.rest, found = strings.CutPrefix(r.rest, p.literal)
		r.require(found)
		return
	}
	width := len(r.rest)
	if r.isStrict() || p.isLegacyNumber() && !numberFollows {
		r.rest = strings.TrimLeft(r.rest, " \t")
	}
	switch {
	case p.isLegacyNumber() && numberFollows:
		r.require(!r.isStrict() || p.count <= width)
		r.readNumber(p, p.count-(width-len(r.rest)))
	case p.isLegacyNumber():
		r.readNumber(p, width)
	case p.letter == 'G':
		r.set(eraField, r.name(eras))
	case p.letter == 'M', p.letter == 'L':
		r.set(monthField, r.name(monthNames)+1)
	case p.letter == 'E':
		r.set(weekdayField, r.name(dayNames))
	case p.letter == 'a':
		r.set(halfField, r.name(halves))
	case p.letter == 'X':
		r.set(offsetField, r.isoOffset(p.count))
	default:
		r.set(offsetField, r.zoneOffset(p))
	}
}

func (r *legacyParser) readNumber(p part, width int) {
	const maxDigits = 9
	sign := 1
	if r.isStrict() && r.skip('-') {
		sign, width = -1, width-1
	}
	digits, _ := CutDigits(r.rest[:max(0, min(width, len(r.rest)))])
	r.require(len(strings.TrimLeft(digits, "0")) <= maxDigits)
	n := sign * r.number(1, len(digits))
	if p.letter == 'Y' && !r.isStrict() { // FastDateFormat parses a week's year as a plain one.
		p.letter = 'y'
	}
	switch p.letter {
	case 'y', 'Y':
		if p.count <= 2 && (r.isStrict() && len(digits) == 2 && sign > 0 || !r.isStrict() && n < 100) {
			n = r.firstYear + int(civil.FloorMod(int64(n-r.firstYear), 100))
		}
	case 'h':
		n = r.hourFromOne(n, 12)
	case 'k':
		n = r.hourFromOne(n, 24)
	case 'u':
		n--
	}
	r.set(numericFields[p.letter], n)
}

// hourFromOne converts an hour that is counted from 1 to last.
func (r *legacyParser) hourFromOne(hour, last int) int {
	r.require(!r.isStrict() || 1 <= hour && hour <= last)
	if hour == last {
		return 0
	}
	return hour
}

// name reads one of some names, or its first three letters, in any letter case.
func (r *legacyParser) name(names []string) int {
	for i, name := range names {
		for _, word := range [...]string{name, name[:min(3, len(name))]} {
			if len(word) <= len(r.rest) && strings.EqualFold(r.rest[:len(word)], word) {
				r.rest = r.rest[len(word):]
				return i
			}
		}
	}
	r.failed = true
	return 0
}

func (r *legacyParser) requiredSign() int {
	r.require(strings.HasPrefix(r.rest, "+") || strings.HasPrefix(r.rest, "-"))
	return r.sign()
}

func (r *legacyParser) minutesOf(hours, minutes int) int {
	r.require(hours < 24 && minutes < 60)
	return 60*hours + minutes
}

// isoOffset reads Z, or else +01, +0130 or +01:30 for a count of one, two or three.
func (r *legacyParser) isoOffset(count int) int {
	if r.skip('Z') {
		return 0
	}
	sign, hours := r.requiredSign(), r.number(2, 2)
	if count == 1 {
		return sign * r.minutesOf(hours, 0)
	}
	r.require(count == 2 || r.skip(':'))
	return sign * r.minutesOf(hours, r.number(2, 2))
}

// zoneOffset reads an offset such as +0130 or GMT+1:30, or an abbreviation such as PST.
func (r *legacyParser) zoneOffset(p part) int {
	if !r.isStrict() && p.letter == 'Z' && p.count == 2 {
		return r.isoOffset(3)
	}
	word := r.rest[:strings.IndexFunc(r.rest+" ", func(c rune) bool { return c|0x20 < 'a' || c|0x20 > 'z' })]
	r.rest = r.rest[len(word):]
	switch word = strings.ToUpper(word); {
	case word == "":
		return r.isoOffset(2)
	case word == "GMT" && (strings.HasPrefix(r.rest, "+") || strings.HasPrefix(r.rest, "-")):
		sign, hours := r.sign(), r.number(1, 2)
		r.require(r.skip(':'))
		return sign * r.minutesOf(hours, r.number(2, 2))
	case word == "GMT", word == "UTC":
		return 0
	}
	return r.abbreviatedOffset(word)
}

// abbreviatedOffset returns the standard or the summer offset of a region, whichever its abbreviation says, in any season.
func (r *legacyParser) abbreviatedOffset(name string) int {
	regions := regionsByAbbreviation()
	zone, ok := loadRegion(regions[name])
	if !ok {
		r.failed = true
		return 0
	}
	year := r.firstYear + 80
	winter, summer := civil.Date(year, 1, 1)*civil.Day, civil.Date(year, 7, 1)*civil.Day
	minutes := int(min(civil.Offset(winter, zone), civil.Offset(summer, zone)) / civil.Minute)
	// ST means summer time in CEST, which goes with CET, but standard time in AEST, which goes with AEDT.
	stem, endsInST := strings.CutSuffix(name, "ST")
	if strings.HasSuffix(name, "DT") || endsInST && regions[stem+"DT"] == "" && regions[stem+"T"] == regions[name] {
		return minutes + 60
	}
	return minutes
}

func (r *legacyParser) year() int {
	if r.values[eraField] == 0 {
		return 1 - r.values[yearField]
	}
	return r.values[yearField]
}

func (r *legacyParser) isWeekDate() bool { return r.order[weekYearField] > r.order[yearField] }

// date resolves the fields of the date, and carries over those that are out of range.
func (r *legacyParser) date() int64 {
	inWeek := func(year, month, weeks int) int64 {
		sunday := sundayOnOrBefore(civil.Date(year, month, 1)) + 7*int64(weeks)
		if r.has(weekdayField) {
			return sunday + civil.FloorMod(int64(r.values[weekdayField]+1), 7)
		}
		return sunday
	}
	months := int64(r.values[monthField] - 1)
	first := civil.Date(r.year()+int(civil.FloorDiv(months, 12)), int(civil.FloorMod(months, 12))+1, 1)
	switch {
	case r.isWeekDate():
		return inWeek(r.values[weekYearField], 1, max(r.values[weekField], 1)-1)
	case r.order[yearDayField] > r.order[dayField]:
		return civil.Date(r.year(), 1, 1) + int64(r.values[yearDayField]-1)
	case r.has(dayField):
		return first + int64(r.values[dayField]-1)
	case r.has(weekField):
		return inWeek(r.year(), 1, r.values[weekField]-1)
	case r.has(weekdayField):
		return first + civil.FloorMod(int64(r.values[weekdayField]-civil.Weekday(first)), 7)
	}
	return first
}

func (r *legacyParser) timeOfDay() int64 {
	hour := r.values[hourField]
	if !r.has(hourField) || min(r.order[hourOfHalfField], r.order[halfField]) > r.order[hourField] {
		hour = r.values[hourOfHalfField] + 12*r.values[halfField]
	}
	fraction := int64(r.values[fractionField]) * civil.Second / r.fractionUnits
	return clock(hour, r.values[minuteField], r.values[secondField]) + fraction
}

// checkFields fails unless each field that was read has the same value in the resolved time.
func (r *legacyParser) checkFields(date, micros int64) {
	year, month, day := civil.Split(date)
	weekYear, week := legacyWeek(date)
	hour := int(micros / civil.Hour)
	resolved := [...]int{
		eraField: min(max(year, 0), 1), yearField: max(year, 1-year), weekYearField: weekYear, monthField: month, weekField: week,
		yearDayField: civil.YearDay(date), dayField: day, weekdayField: civil.Weekday(date),
		halfField: hour / 12, hourField: hour % 24, hourOfHalfField: hour % 12,
		minuteField: int(micros / civil.Minute % 60), secondField: int(micros / civil.Second % 60),
		fractionField: int(micros / civil.Millisecond % 1000),
	}
	r.require(micros >= 0)
	for field, value := range resolved {
		isReplaced := r.isWeekDate() && (legacyField(field) == monthField || legacyField(field) == dayField)
		r.require(r.order[field] == 0 || r.values[field] == value || isReplaced)
	}
}
