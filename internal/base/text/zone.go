package text

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // so that the binary needs no zone files

	"github.com/arrowstream/arrowstream/internal/base/civil"
	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// shortZones are the abbreviations that Java knows.
var shortZones = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
	"ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka",
	"CAT": "Africa/Harare", "CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai",
	"EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis", //nolint:misspell // European Central Time
	"IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
	"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
	"PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
}

// regions caches the zones that were loaded by name, since each row of a column may name one.
var regions sync.Map

// ParseZone reads a time zone: a region such as Europe/Paris, or an offset such as Z, -03:30 or GMT+8.
func ParseZone(name string) (*time.Location, error) {
	if offset, ok := parseOffset(name); ok {
		return fixedZone(offset), nil
	}
	if zone, ok := loadRegion(name); ok {
		return zone, nil
	}
	return nil, fault.Failed("INVALID_TIMEZONE", "%q is not a time zone", name).
		WithHint("name a region such as America/Los_Angeles, or an offset such as +01:00")
}

func fixedZone(offset int64) *time.Location {
	if offset == 0 {
		return time.UTC
	}
	return time.FixedZone(string(appendOffset(nil, offset, 5)), int(offset/civil.Second))
}

func loadRegion(name string) (*time.Location, bool) {
	if zone, ok := regions.Load(name); ok {
		return zone.(*time.Location), true
	}
	name = strings.Clone(name)
	region := name
	if long, ok := shortZones[name]; ok {
		region = long
	}
	// LoadLocation would also accept the machine's own zone, and any number of paths to the same file, which would fill the cache.
	isPath := strings.Contains(region, ".") || strings.Contains(region, "//")
	if region == "" || region == "Local" || region[0] < 'A' || region[0] > 'Z' || isPath {
		return nil, false
	}
	zone, err := time.LoadLocation(region)
	if err != nil {
		return nil, false
	}
	regions.Store(name, zone)
	return zone, true
}

// parseOffset reads Z, or a signed h, hh, hhmm, hhmmss, h:m or hh:mm:ss, which UTC, GMT or UT may precede.
func parseOffset(s string) (micros int64, ok bool) {
	for _, prefix := range [...]string{"UTC", "GMT", "UT"} {
		if rest, found := strings.CutPrefix(s, prefix); found {
			s = rest
			if s == "" {
				return 0, true
			}
			break
		}
	}
	unsigned, negative := cutSign(s)
	if len(unsigned) == len(s) {
		return 0, s == "Z"
	}
	c := cursor{rest: unsigned}
	micros = int64(c.number(1, 2)) * civil.Hour
	for unit := int64(civil.Minute); unit >= civil.Second && c.rest != ""; unit /= 60 {
		minDigits := 2
		if c.skip(':') {
			minDigits = 1
		}
		part := c.number(minDigits, 2)
		c.require(part < 60)
		micros += int64(part) * unit
	}
	c.require(micros <= 18*civil.Hour)
	if negative {
		micros = -micros
	}
	return micros, c.done()
}

// instantIn returns the instant of a local time in the named zone.
func instantIn(local int64, name string) (int64, bool) {
	if offset, ok := parseOffset(name); ok {
		return local - offset, true
	}
	zone, ok := loadRegion(name)
	return civil.Instant(local, zone), ok
}

// appendOffset prints an offset as one to five of the pattern letter x do: +01, +0130, +01:30, +013015, +01:30:15.
func appendOffset(buf []byte, micros int64, letters int) []byte {
	sign := byte('+')
	if micros < 0 {
		sign, micros = '-', -micros
	}
	buf = appendPadded(append(buf, sign), micros/civil.Hour, 2)
	part := func(n int64) {
		if letters == 3 || letters == 5 {
			buf = append(buf, ':')
		}
		buf = appendPadded(buf, n, 2)
	}
	if minutes := micros / civil.Minute % 60; letters > 1 || minutes != 0 {
		part(minutes)
	}
	if seconds := micros / civil.Second % 60; letters > 3 && seconds != 0 {
		part(seconds)
	}
	return buf
}
