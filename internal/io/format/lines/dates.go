package lines

import (
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/text"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// Times says how dates and times are written. Without a pattern, it accepts every form that a cast accepts.
type Times struct {
	Zone *time.Location
	// Policy says what the patterns of dates and timestamps mean. Set it before them.
	Policy text.Policy
	// Patterns is indexed by the kind of the type. Each may be nil.
	Patterns [types.KindTimestampNTZ + 1]*text.Pattern
	// Pass, if set, also allows localized formats for a kind without a pattern. last is the index of the format that matched last.
	Pass *Pass
	last int
	// fatal is the error that Fatal returns next.
	fatal error
}

var patternOptions = map[types.Kind]string{
	types.KindDate: "dateFormat", types.KindTimestamp: "timestampFormat", types.KindTimestampNTZ: "timestampNTZFormat",
}

// Set applies the option timeZone, dateFormat, timestampFormat or timestampNTZFormat, whose name may be in any case.
func (f *Times) Set(name, value string) (err error) {
	for kind, option := range patternOptions {
		if strings.EqualFold(name, option) {
			f.Patterns[kind], err = f.policyFor(kind).CompileParser(value, text.InRecords)
			return err
		}
	}
	f.Zone, err = text.ParseZone(value)
	return err
}

// Parse reads a date, as days, or a timestamp.
func (f *Times) Parse(kind types.Kind, s string) (int64, bool) {
	if f.policyFor(kind) != text.Corrected {
		return f.parseWithLegacy(kind, s)
	}
	return f.parse(kind, s)
}

func (f *Times) parse(kind types.Kind, s string) (int64, bool) {
	if f.Patterns[kind] != nil {
		return f.parseBy(f.Patterns[kind], kind, s)
	}
	s = text.Trim(s)
	if f.Pass != nil && isSerialNumber(s) {
		f.Pass.refuse(fault.Failed("", "%#q is no date: it may count days, as a spreadsheet does, from 1900, 1904 or 1970", s).
			WithHint("save the column as dates, or declare it as a number and use date_add; with %s, such a value is malformed",
				patternOptions[kind]))
		return 0, false
	}
	value, ok := f.cast(kind, s)
	if ok || f.Pass == nil {
		return value, ok
	}
	return f.parseLocalized(kind, s)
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

// isSerialNumber reports whether s looks like a spreadsheet's count of days: too long for a year, and too short for yyyyMMdd.
func isSerialNumber(s string) bool {
	whole, rest := text.CutDigits(s)
	return 5 <= len(whole) && len(whole) <= 7 && strings.Trim(rest, "0123456789.,") == ""
}

// A dateFormat is one localized way to write a date. If day and month could be confused, order says
// which comes first, and swapped is the pattern with the opposite order.
type dateFormat struct {
	pattern, swapped *text.Pattern
	order            string
}

var localFormats, zonedFormats = dateFormats(""), dateFormats("[ ][z]")

func dateFormats(zone string) (all []dateFormat) {
	const weekday, day = "[EEEE][EEE][,][ ]", "d['st']['nd']['rd']['th']"
	clock := "[h:mm[:ss[.SSSSSSSSS]][ ]a][H:mm[:ss[.SSSSSSSSS]]]" + zone
	compile := func(date string) *text.Pattern {
		pattern, _ := text.CompilePattern(date + "[[,] " + clock + "]['T'" + clock + "]") // they are all valid
		return pattern
	}
	for _, gap := range []string{"/", ".[ ]", "-", " "} {
		dayFirst, monthFirst := compile("d"+gap+"M"+gap+"yyyy"), compile("M"+gap+"d"+gap+"yyyy")
		all = append(all, dateFormat{dayFirst, monthFirst, "day first"}, dateFormat{monthFirst, dayFirst, "month first"})
		all = append(all, dateFormat{pattern: compile("yyyy" + gap + "M" + gap + "d")})
		all = append(all, dateFormat{pattern: compile("yyyy" + gap + "MMM" + gap + "d")})
	}
	for _, month := range []string{"[.][/][-][ ]MMMM[,][/][-][ ]", "[.][/][-][ ]MMM['t'][.][,][/][-][ ]"} {
		all = append(all, dateFormat{pattern: compile(weekday + day + month + "yyyy")})
		all = append(all, dateFormat{pattern: compile(weekday + month + day + "[,][/][-][ ]yyyy")})
	}
	return append(all, dateFormat{pattern: compile("yyyyMMdd")})
}

// parseLocalized tries each localized format, starting with the one that matched last.
func (f *Times) parseLocalized(kind types.Kind, s string) (int64, bool) {
	all := zonedFormats
	if kind == types.KindTimestampNTZ {
		all = localFormats
	}
	for range all {
		candidate := all[f.last]
		value, ok := f.parseBy(candidate.pattern, kind, s)
		if !ok {
			f.last = (f.last + 1) % len(all)
			continue
		}
		if candidate.order == "" || candidate.order == f.Pass.Known[DateOrder].Answer {
			return value, true
		}
		ambiguity := Ambiguity{Question: DateOrder, Value: s, Shown: candidate.order, Option: patternOptions[kind]}
		other, either := f.parseBy(candidate.swapped, kind, s)
		if either && other == value {
			return value, true
		}
		if either {
			ambiguity.Shown = ""
		}
		order, ok := f.Pass.Resolve(ambiguity)
		if either && order != candidate.order {
			value = other
		}
		return value, ok
	}
	return 0, false
}
