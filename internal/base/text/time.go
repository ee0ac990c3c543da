package text

import (
	"bytes"
	"encoding/binary"
	"time"
	"unsafe"

	"github.com/arrowstream/arrowstream/internal/base/civil"
)

// ParseDate reads yyyy, yyyy-m or yyyy-m-d. After a full date, it ignores anything that follows a space or a T.
func ParseDate(s string) (int32, bool) {
	c := cursor{rest: s}
	date, full := c.date(7)
	if full && (c.skip(' ') || c.skip('T')) {
		c.rest = ""
	}
	return int32(date), c.done() && date == int64(int32(date))
}

// date reads a year of up to yearDigits digits, and the month and day if they follow.
func (c *cursor) date(yearDigits int) (date int64, full bool) {
	year, month, day := c.sign()*c.number(4, yearDigits), 1, 1
	if c.skip('-') {
		month = c.number(1, 2)
		full = c.skip('-')
		if full {
			day = c.number(1, 2)
		}
	}
	c.require(civil.Valid(year, month, day))
	return civil.Date(year, month, day), full
}

// ParseTimestamp reads a date, optionally followed by a space or a T and then h, h:m or h:m:s.f. A zone may follow the
// seconds. Without one, the time is local to the given zone.
func ParseTimestamp(s string, zone *time.Location) (int64, bool) {
	local, name, ok := ParseLocal(s)
	switch {
	case !ok || name == "Z":
		return local, ok
	case name == "":
		return civil.Instant(local, zone), true
	}
	return instantIn(local, name)
}

// ParseTimestampNTZ reads the forms of ParseTimestamp as a local time, and ignores a zone.
func ParseTimestampNTZ(s string) (int64, bool) {
	local, name, ok := ParseLocal(s)
	if ok && name != "" {
		_, ok = instantIn(local, name)
	}
	return local, ok
}

// isoLength is the length of yyyy-MM-ddTHH:mm:ss.
const isoLength = 19

// ParseLocal reads the forms of ParseTimestamp as a local time and whatever follows its seconds, which may name a zone.
func ParseLocal(s string) (local int64, zone string, ok bool) {
	c := cursor{rest: s}
	date, micros, seconds := parseISO(s)
	if seconds {
		c.rest = s[isoLength:]
	} else {
		date, micros, seconds = c.dateAndClock()
	}
	if seconds {
		if c.skip('.') {
			micros += c.fraction(0, len(c.rest))
		}
		zone, c.rest = Trim(c.rest), ""
	}
	local, ok = civil.Join(date, micros)
	return local, zone, ok && c.done()
}

// dateAndClock reads a date and a time up to its whole seconds, and reports whether the seconds were present.
func (c *cursor) dateAndClock() (date, micros int64, seconds bool) {
	date, full := c.date(6)
	if !full || !c.skip(' ') && !c.skip('T') {
		return date, 0, false
	}
	hour, minute, second := c.number(1, 2), 0, 0
	if c.skip(':') {
		minute = c.number(1, 2)
		seconds = c.skip(':')
		if seconds {
			second = c.number(1, 2)
		}
	}
	c.require(hour < 24 && minute < 60 && second < 60)
	return date, clock(hour, minute, second), seconds
}

func clock(hour, minute, second int) int64 { return int64(hour*3600+minute*60+second) * civil.Second }

// parseISO reads the usual yyyy-MM-ddTHH:mm:ss from the front of s, eight characters at a time.
func parseISO(s string) (date, micros int64, ok bool) {
	if len(s) < isoLength || s[10] != 'T' && s[10] != ' ' || !isDigit(s[0]) || !isDigit(s[1]) {
		return 0, 0, false
	}
	b := unsafe.Slice(unsafe.StringData(s), isoLength)
	year, month, day, dateOK := threePairs(binary.LittleEndian.Uint64(b[2:]), '-')
	hour, minute, second, clockOK := threePairs(binary.LittleEndian.Uint64(b[11:]), ':')
	year += int(s[0]-'0')*1000 + int(s[1]-'0')*100
	if !dateOK || !clockOK || !civil.Valid(year, month, day) || hour > 23 || minute > 59 || second > 59 {
		return 0, 0, false
	}
	return civil.Date(year, month, day), clock(hour, minute, second), true
}

// threePairs reads the characters dd?dd?dd, where each ? is the separator.
func threePairs(word uint64, separator byte) (first, second, third int, ok bool) {
	const (
		zeros      = 0x3030_0030_3000_3030
		separators = 0x0000_0100_0001_0000
		// Adding this sets the top bit of a digit's byte if it is above 9, and of a separator's byte if it is above 0.
		limits = 0x7676_7F76_767F_7676
		tops   = 0x8080_8080_8080_8080
	)
	word ^= zeros | separators*uint64(separator)
	pairs := word*10 + word>>8
	return int(byte(pairs)), int(byte(pairs >> 24)), int(byte(pairs >> 48)), (word|(word+limits))&tops == 0
}

// AppendDate prints yyyy-MM-dd.
func AppendDate(buf []byte, date int32) []byte {
	year, month, day := civil.Split(int64(date))
	buf = append(appendYear(buf, year, 4), '-')
	buf = append(appendPadded(buf, int64(month), 2), '-')
	return appendPadded(buf, int64(day), 2)
}

// appendYear prints a year. It adds a sign if the year is negative, or is longer than a width of four or more.
func appendYear(buf []byte, year, width int) []byte {
	start := len(buf)
	if year < 0 {
		return appendPadded(append(buf, '-'), int64(-year), width)
	}
	buf = appendPadded(buf, int64(year), width)
	if width >= 4 && len(buf)-start > width {
		return appendPadded(append(buf[:start], '+'), int64(year), width)
	}
	return buf
}

// appendSeconds prints a local time as far as its whole seconds, and returns the microseconds left.
func appendSeconds(buf []byte, local int64, separator byte) ([]byte, int64) {
	micros := civil.FloorMod(local, civil.Day)
	buf = append(AppendDate(buf, int32(civil.FloorDiv(local, civil.Day))), separator)
	buf = append(appendPadded(buf, micros/civil.Hour, 2), ':')
	buf = append(appendPadded(buf, micros/civil.Minute%60, 2), ':')
	return appendPadded(buf, micros/civil.Second%60, 2), micros % civil.Second
}

// appendFraction prints the point and digits of a part of a second, if any, without trailing zeros.
func appendFraction(buf []byte, micros int64) []byte {
	if micros == 0 {
		return buf
	}
	return bytes.TrimRight(appendPadded(append(buf, '.'), micros, 6), "0")
}

// AppendTimestamp prints an instant as a cast does: 2024-02-29 13:45:06.78. For a timestamp_ntz, pass a nil zone.
func AppendTimestamp(buf []byte, instant int64, zone *time.Location) []byte {
	return appendFraction(appendSeconds(buf, civil.Local(instant, zone), ' '))
}

// AppendISOLocal prints a local time as JSON and CSV files hold it: 2024-02-29T13:45:06.780.
// If exact, it adds the microseconds when there are any.
func AppendISOLocal(buf []byte, local int64, exact bool) []byte {
	buf, micros := appendSeconds(buf, local, 'T')
	if exact && micros%civil.Millisecond != 0 {
		return appendPadded(append(buf, '.'), micros, 6)
	}
	return appendPadded(append(buf, '.'), micros/civil.Millisecond, 3)
}

// AppendISO prints an instant as AppendISOLocal does, and then Z or the zone's offset.
func AppendISO(buf []byte, instant int64, zone *time.Location, exact bool) []byte {
	offset := civil.Offset(instant, zone)
	buf = AppendISOLocal(buf, instant+offset, exact)
	if offset == 0 {
		return append(buf, 'Z')
	}
	return appendOffset(buf, offset, 3)
}
