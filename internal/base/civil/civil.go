// Package civil implements the proleptic Gregorian calendar on plain integers.
//
// A date is the days since 1970-01-01, and an instant is the microseconds since the start of that day in UTC. A local time is
// what a wall clock shows, counted in the same way. To do calendar arithmetic on an instant, convert it with Local, do the
// arithmetic, and convert the result back with Instant.
package civil

import "time"

// Lengths of time, in microseconds.
const (
	Millisecond = 1000
	Second      = 1000 * Millisecond
	Minute      = 60 * Second
	Hour        = 60 * Minute
	Day         = 24 * Hour
)

// The calendar repeats every era of 400 years. Counting years from March puts
// the leap day last, which makes a month's first day linear in its number.
const (
	daysPerEra  = 146097
	daysToEpoch = 719468 // from 0000-03-01
)

// FloorDiv divides by a positive number, rounding down.
func FloorDiv(n, by int64) int64 {
	sign := n >> 63
	return int64(uint64(n^sign)/uint64(by)) ^ sign
}

// FloorMod is the remainder of FloorDiv, which is never negative.
func FloorMod(n, by int64) int64 { return n - FloorDiv(n, by)*by }

// Date returns the date of a year, month and day, which must be Valid.
func Date(year, month, day int) int64 {
	month -= 3
	if month < 0 {
		year, month = year-1, month+12
	}
	era := FloorDiv(int64(year), 400)
	y := uint32(int64(year) - era*400)
	return era*daysPerEra + int64(y*365+y/4-y/100+(153*uint32(month)+2)/5) + int64(day) - 1 - daysToEpoch
}

// Split is the inverse of Date.
func Split(date int64) (year, month, day int) {
	era := FloorDiv(date+daysToEpoch, daysPerEra)
	d := uint32(date + daysToEpoch - era*daysPerEra)
	y := (d - d/1460 + d/36524 - d/(daysPerEra-1)) / 365
	d -= y*365 + y/4 - y/100
	m := (5*d + 2) / 153
	year, month, day = int(era*400)+int(y), int(m)+3, int(d-(153*m+2)/5)+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// Valid reports whether the year has such a month and day.
func Valid(year, month, day int) bool {
	return 1 <= month && month <= 12 && 1 <= day && (day <= 28 || day <= DaysIn(year, month))
}

// DaysIn returns the length of a month.
func DaysIn(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month/8)&1
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

// Weekday returns a date's day of the week, counting from 0 for Monday.
func Weekday(date int64) int { return int(FloorMod(date+3, 7)) }

// YearDay returns a date's day of the year, counting from 1 for the first of January.
func YearDay(date int64) int {
	year, _, _ := Split(date)
	return int(date-Date(year, 1, 1)) + 1
}

// Week returns a date's ISO 8601 week and the year which that week belongs to.
func Week(date int64) (year, week int) {
	thursday := date - int64(Weekday(date)) + 3
	year, _, _ = Split(thursday)
	return year, (YearDay(thursday)-1)/7 + 1
}

// AddMonths adds whole months to a date. If the resulting month is too short, it returns that month's last day.
func AddMonths(date, months int64) int64 {
	year, month, day := Split(date)
	months += int64(year)*12 + int64(month-1)
	year, month = int(FloorDiv(months, 12)), int(FloorMod(months, 12))+1
	return Date(year, month, min(day, DaysIn(year, month)))
}

// Join returns the local time that is micros after the start of a date, and reports whether it fits in 64 bits.
func Join(date, micros int64) (local int64, ok bool) {
	local = date*Day + micros
	return local, FloorDiv(local, Day) == date+FloorDiv(micros, Day)
}

// IsUTC reports whether local times in zone are known to equal instants. A nil zone is UTC.
func IsUTC(zone *time.Location) bool { return zone == nil || zone == time.UTC }

// Offset returns the microseconds by which a zone is ahead of UTC at an instant.
func Offset(instant int64, zone *time.Location) int64 {
	if IsUTC(zone) {
		return 0
	}
	return lookUpOffset(instant, zone)
}

func lookUpOffset(instant int64, zone *time.Location) int64 {
	_, seconds := time.UnixMicro(instant).In(zone).Zone()
	return int64(seconds) * Second
}

// Local returns the local time in a zone at an instant.
func Local(instant int64, zone *time.Location) int64 { return instant + Offset(instant, zone) }

// Instant returns the instant of a local time in a zone. As in Java, a time in a daylight-saving gap moves forward, and a time
// that occurs twice gives the earlier instant.
func Instant(local int64, zone *time.Location) int64 {
	if IsUTC(zone) {
		return local
	}
	before := lookUpOffset(local-Day, zone)
	if lookUpOffset(local-before, zone) != before {
		if after := lookUpOffset(local+Day, zone); lookUpOffset(local-after, zone) == after {
			return local - after
		}
	}
	return local - before
}

// InstantNear is like Instant, but keeps the offset of another instant when the local time allows it.
func InstantNear(local, other int64, zone *time.Location) int64 {
	if offset := Offset(other, zone); Offset(local-offset, zone) == offset {
		return local - offset
	}
	return Instant(local, zone)
}
