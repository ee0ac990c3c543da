package lines

import (
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Times says how dates and times are written. Without a pattern, any form that a cast takes is read.
type Times struct {
	Zone *time.Location
	// Patterns are by the kind of the type. Each may be nil.
	Patterns [types.KindTimestampNTZ + 1]*text.Pattern
	// Pass, if it is set, also allows the spellings of people where there is no pattern. Last is the one that was last met.
	Pass *Pass
	last int
}

var patternOptions = map[types.Kind]string{
	types.KindDate: "dateFormat", types.KindTimestamp: "timestampFormat", types.KindTimestampNTZ: "timestampNTZFormat",
}

// Set applies the option timeZone, dateFormat, timestampFormat or timestampNTZFormat, whose name may be in any case.
func (f *Times) Set(name, value string) (err error) {
	for kind, option := range patternOptions {
		if strings.EqualFold(name, option) {
			f.Patterns[kind], err = text.CompileParser(value)
			return err
		}
	}
	f.Zone, err = text.ParseZone(value)
	return err
}

// Parse reads a date, as days, or a timestamp.
func (f *Times) Parse(kind types.Kind, s string) (int64, bool) {
	if f.Patterns[kind] != nil {
		return f.parseBy(f.Patterns[kind], kind, s)
	}
	s = text.Trim(s)
	if f.Pass != nil && isSerialNumber(s) {
		f.Pass.refuse(fault.Failed("", "%#q is no date: it may count days, as a spreadsheet does, from 1900, 1904 or 1970", s).
			WithHint("save the column as dates, or declare it as a number and use date_add; with %s, such a value is malformed", patternOptions[kind]))
		return 0, false
	}
	value, ok := f.cast(kind, s)
	if ok || f.Pass == nil {
		return value, ok
	}
	return f.parseRespelled(kind, s)
}

func (f *Times) cast(kind types.Kind, s string) (int64, bool) {
	switch kind {
	case types.KindTimestamp:
		return text.ParseTimestamp(s, f.Zone)
	case types.KindDate:
		days, ok := text.ParseDate(s)
		return int64(days), ok
	}
	local, zone, ok := text.ParseLocal(s)
	return local, ok && zone == "" // a cast would drop the zone
}

func (f *Times) parseBy(pattern *text.Pattern, kind types.Kind, s string) (int64, bool) {
	switch kind {
	case types.KindTimestamp:
		return pattern.Parse(s, f.Zone)
	case types.KindDate:
		days, ok := pattern.ParseDate(s)
		return int64(days), ok
	}
	return pattern.ParseLocal(s)
}

// isSerialNumber reports whether s is a number whose whole part is too long for a year and too short for yyyyMMdd.
func isSerialNumber(s string) bool {
	whole, rest := text.CutDigits(s)
	return 5 <= len(whole) && len(whole) <= 7 && strings.Trim(rest, "0123456789.,") == ""
}

// A spelling is one way in which people write a date. If that has an order of day and month, swapped has the other.
type spelling struct {
	pattern, swapped *text.Pattern
	order            string
}

var localSpellings, zonedSpellings = spellings(""), spellings("[ ][z]")

func spellings(zone string) (all []spelling) {
	const weekday, day = "[EEEE][EEE][,][ ]", "d['st']['nd']['rd']['th']"
	clock := "[h:mm[:ss[.SSSSSSSSS]][ ]a][H:mm[:ss[.SSSSSSSSS]]]" + zone
	compile := func(date string) *text.Pattern {
		pattern, _ := text.CompilePattern(date + "[[,] " + clock + "]['T'" + clock + "]") // they are all valid
		return pattern
	}
	for _, gap := range []string{"/", ".[ ]", "-", " "} {
		dayFirst, monthFirst := compile("d"+gap+"M"+gap+"yyyy"), compile("M"+gap+"d"+gap+"yyyy")
		all = append(all, spelling{dayFirst, monthFirst, "day first"}, spelling{monthFirst, dayFirst, "month first"})
		all = append(all, spelling{pattern: compile("yyyy" + gap + "M" + gap + "d")}, spelling{pattern: compile("yyyy" + gap + "MMM" + gap + "d")})
	}
	for _, month := range []string{"[.][/][-][ ]MMMM[,][/][-][ ]", "[.][/][-][ ]MMM['t'][.][,][/][-][ ]"} {
		all = append(all, spelling{pattern: compile(weekday + day + month + "yyyy")})
		all = append(all, spelling{pattern: compile(weekday + month + day + "[,][/][-][ ]yyyy")})
	}
	return append(all, spelling{pattern: compile("yyyyMMdd")})
}

func (f *Times) parseRespelled(kind types.Kind, s string) (int64, bool) {
	all := zonedSpellings
	if kind == types.KindTimestampNTZ {
		all = localSpellings
	}
	for range all {
		spelled := all[f.last]
		value, ok := f.parseBy(spelled.pattern, kind, s)
		if !ok {
			f.last = (f.last + 1) % len(all)
			continue
		}
		if spelled.order == "" || spelled.order == f.Pass.Known[DateOrder].Answer {
			return value, true
		}
		doubt := Doubt{Question: DateOrder, Value: s, Shown: spelled.order, Option: patternOptions[kind]}
		other, either := f.parseBy(spelled.swapped, kind, s)
		if either && other == value {
			return value, true
		}
		if either {
			doubt.Shown = ""
		}
		order, ok := f.Pass.Settle(doubt)
		if either && order != spelled.order {
			value = other
		}
		return value, ok
	}
	return 0, false
}
