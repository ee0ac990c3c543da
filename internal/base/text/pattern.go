package text

import (
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A Pattern is a compiled datetime pattern such as "yyyy-MM-dd HH:mm", in the subset of Java's syntax that Spark accepts, with
// English names. It is safe for concurrent use.
type Pattern struct {
	source string
	parts  []part
	// legacy replaces parts under the policy Legacy. former is the pattern that CheckLegacy tries, under the policy Exception.
	legacy, former *legacyPattern
}

// A part is a run of one letter, literal text, or the opening of an optional section.
type part struct {
	letter  byte // 0 for literal text, '[' for a section
	count   int  // of the letter, or of the parts that follow and are in the section
	literal string
	// reserved is how many digits to leave for the fixed-width numbers that directly follow, as in "Hmm".
	reserved int
}

// maxRepeats gives the letters that a pattern may use, and how often each may be repeated.
var maxRepeats = map[byte]int{
	'G': 4, 'y': 6, 'D': 3, 'M': 4, 'L': 4, 'd': 2, 'Q': 4, 'q': 4, 'E': 4, 'F': 1, 'a': 1,
	'h': 2, 'K': 2, 'k': 2, 'H': 2, 'm': 2, 's': 2, 'S': 9, 'V': 2, 'z': 3, 'O': 4, 'X': 5, 'x': 5, 'Z': 5,
}

// maxSections bounds how deeply optional sections nest.
const maxSections = 32

// CompilePattern compiles a pattern for printing and parsing.
func CompilePattern(source string) (*Pattern, error) {
	p := &Pattern{source: strings.Clone(source)}
	var open []int // the sections not yet closed
	closeSection := func() {
		at := open[len(open)-1]
		p.parts[at].count, open = len(p.parts)-at-1, open[:len(open)-1]
	}
	for rest := p.source; rest != ""; {
		switch c := rest[0]; {
		case 'a' <= c|0x20 && c|0x20 <= 'z':
			count := len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			if err := p.checkRun(rest[:count]); err != nil {
				return nil, err
			}
			p.parts, rest = append(p.parts, part{letter: c, count: count}), rest[count:]
		case c == '\'':
			literal, after, closed := cutQuoted(rest[1:])
			if !closed {
				return nil, p.invalid("a quote is not closed")
			}
			p.parts, rest = append(p.parts, part{literal: literal}), after
		case c == '[' && len(open) < maxSections:
			open = append(open, len(p.parts))
			p.parts, rest = append(p.parts, part{letter: c}), rest[1:]
		case c == ']' && len(open) > 0:
			closeSection()
			rest = rest[1:]
		case strings.IndexByte("[]{}#", c) >= 0:
			return nil, p.invalid(rest[:1] + " is out of place")
		default:
			p.parts, rest = append(p.parts, part{literal: rest[:1]}), rest[1:]
		}
	}
	for len(open) > 0 {
		closeSection()
	}
	for i := len(p.parts) - 2; i >= 0; i-- {
		if next := p.parts[i+1]; next.isNumber() && next.count > 1 {
			p.parts[i].reserved = next.count + next.reserved
		}
	}
	return p, nil
}

// cutQuoted splits s at its closing quote. A doubled quote means one quote, both inside and outside quoted text.
func cutQuoted(s string) (literal, rest string, closed bool) {
	for {
		var piece string
		piece, s, closed = strings.Cut(s, "'")
		literal += piece
		if !closed || !strings.HasPrefix(s, "'") {
			break
		}
		literal, s = literal+"'", s[1:]
	}
	if literal == "" {
		literal = "'"
	}
	return literal, s, closed
}

func (p *Pattern) checkRun(run string) error {
	switch letter, count := run[0], len(run); {
	case strings.IndexByte("YWwuec", letter) >= 0:
		return p.legacyOnly("the week-based letter "+run[:1], "write the year as yyyy, and get weeks from EXTRACT")
	case count > maxRepeats[letter] && maxRepeats[letter] > 0:
		return p.legacyOnly(run, "write "+run[:maxRepeats[letter]])
	case count > maxRepeats[letter], letter == 'V' && count != 2, letter == 'O' && count != 1 && count != 4:
		return p.invalid(run + " is not a supported field")
	}
	return nil
}

// legacyOnly returns the error for a pattern that only Spark 2 accepted.
func (p *Pattern) legacyOnly(what, hint string) error {
	return fault.Failed("INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN_RECOGNITION",
		"the datetime pattern %q has %s, which is not supported", p.source, what).
		WithHint("%s, or set spark.sql.legacy.timeParserPolicy to LEGACY", hint)
}

func (p *Pattern) invalid(why string) error {
	return fault.Failed("INVALID_DATETIME_PATTERN", "in the datetime pattern %q, %s", p.source, why).
		WithHint("a pattern looks like yyyy-MM-dd'T'HH:mm:ss.SSSXXX, with other letters in single quotes")
}

// CompileParser is like CompilePattern, but refuses the letters that can only be printed.
func CompileParser(source string) (*Pattern, error) {
	p, err := CompilePattern(source)
	if err != nil {
		return nil, err
	}
	for _, part := range p.parts {
		if strings.IndexByte("EFQq", part.letter) >= 0 {
			return nil, p.legacyOnly("the letter "+string(part.letter)+" in a parser", "cut that field out of the text first")
		}
	}
	return p, nil
}

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.source }

func (p part) isNumber() bool {
	return strings.IndexByte("yDdFhKkHmsS", p.letter) >= 0 || p.count <= 2 && strings.IndexByte("MLQq", p.letter) >= 0
}

var (
	monthNames = []string{
		"January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December",
	}
	dayNames = []string{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}
	quarters = []string{"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"}
	halves   = []string{"AM", "PM"}
	eras     = []string{"BC", "AD"}
	longEras = []string{"Before Christ", "Anno Domini"}
)

// name returns the word for the value of a named field, counted from 0.
func (p part) name(value int) string {
	var name string
	switch p.letter {
	case 'a':
		return halves[value]
	case 'G':
		if p.count == 4 {
			return longEras[value]
		}
		return eras[value]
	case 'Q', 'q':
		if p.count == 4 {
			return quarters[value]
		}
		return "Q1Q2Q3Q4"[2*value:][:2]
	case 'E':
		name = dayNames[value]
	default:
		name = monthNames[value]
	}
	if p.count == 4 {
		return name
	}
	return name[:3]
}
