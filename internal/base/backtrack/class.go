package backtrack

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// A class is a set of characters. It looks ASCII up in a table, and calls a function for the rest.
type class struct {
	ascii [utf8.RuneSelf]bool
	test  func(rune) bool
}

func newClass(test func(rune) bool) *class {
	c := &class{test: test}
	for r := range c.ascii {
		c.ascii[r] = test(rune(r))
	}
	return c
}

func (c *class) has(r rune) bool {
	if r < utf8.RuneSelf {
		return c.ascii[r]
	}
	return c.test(r)
}

// bracketed reads what follows the [ of a class, which is an intersection of unions.
func (p *parser) bracketed() func(rune) bool {
	defer p.nest()()
	negated := p.cut("^")
	var unions [][]func(rune) bool
	var union []func(rune) bool
	for first := true; first || !p.accept("]"); first = false {
		switch {
		case p.rest == "":
			p.fail("a [ is not closed")
			return unicode.IsLetter
		case p.accept("&&"):
			unions, union = append(unions, union), nil
		case p.accept("["):
			union = append(union, p.bracketed())
		default:
			union = append(union, p.member())
		}
	}
	unions = append(unions, union)
	return func(r rune) bool {
		for _, union := range unions {
			if len(union) > 0 && !slices.ContainsFunc(union, func(test func(rune) bool) bool { return test(r) }) {
				return negated
			}
		}
		return !negated
	}
}

// member reads a named class, a range or a character.
func (p *parser) member() func(rune) bool {
	if test := p.namedClass(); test != nil {
		return test
	}
	low := p.character()
	if p.sees("-]") || p.sees("-[") || !p.accept("-") {
		return p.between(low, low)
	}
	high := p.character()
	if high < low {
		p.fail("the range %c-%c is in the wrong order", low, high)
	}
	return p.between(low, high)
}

func (p *parser) between(low, high rune) func(rune) bool {
	return p.flags.folded(func(r rune) bool { return low <= r && r <= high })
}

// folded returns a test that ignores letter case, if the flags say so.
func (f flags) folded(test func(rune) bool) func(rune) bool {
	return func(r rune) bool { return f.anyCase(r, test) }
}

var codeEscape = regexp.MustCompile(`^(?:0([0-3][0-7]{2}|[0-7]{1,2})|x([[:xdigit:]]{2})|x\{([[:xdigit:]]{1,6})\}|u([[:xdigit:]]{4}))`)

// character reads a character, which may be escaped.
func (p *parser) character() rune {
	if !p.accept(`\`) {
		return p.next()
	}
	if parts := p.match(codeEscape); parts != nil {
		code, _ := strconv.ParseInt(parts[2]+parts[3]+parts[4], 16, 32) // it has at most six digits
		if parts[1] != "" {
			code, _ = strconv.ParseInt(parts[1], 8, 32)
		}
		if 0xD800 <= code && code < 0xDC00 && strings.HasPrefix(strings.ToLower(p.rest), `\ud`) {
			return utf16.DecodeRune(rune(code), p.character())
		}
		return rune(code)
	}
	r := p.next()
	if i := strings.IndexRune("tnrfae", r); i >= 0 {
		return rune("\t\n\r\f\a\x1b"[i])
	}
	if r == 'c' {
		return p.next() ^ 0x40
	}
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		p.fail(`the escape \%c is not supported here`, r)
	}
	return r
}

var classEscape = regexp.MustCompile(`^\\(?:([dDsSwWhHvV])|([pP])(?:\{([^}]*)\}|(\w)))`)

// namedClass reads an escape such as \d or \p{Lu}. It returns nil if none is next.
func (p *parser) namedClass() func(rune) bool {
	if !p.sees(`\`) {
		return nil
	}
	parts := p.match(classEscape)
	if parts == nil {
		return nil
	}
	letter := (parts[1] + parts[2])[0]
	var test func(rune) bool
	switch letter | 0x20 {
	case 'd':
		test = p.property("Digit")
	case 's':
		test = p.property("Space")
	case 'w':
		test = p.flags.isWord
	case 'h':
		test = func(r rune) bool { return r == '\t' || r == '\u180e' || unicode.Is(unicode.Zs, r) }
	case 'v':
		test = func(r rune) bool { return r == '\v' || r == '\f' || flags(0).endsLine(r) }
	default:
		test = p.flags.folded(p.property(parts[3] + parts[4]))
	}
	return func(r rune) bool { return test(r) == (letter >= 'a') }
}

// posixClasses hold only for ASCII, unless the flag U is set or their names follow Is.
var posixClasses = map[string]func(rune) bool{
	"Alpha": unicode.IsLetter, "Digit": unicode.IsDigit, "Upper": unicode.IsUpper, "Lower": unicode.IsLower,
	"Space": unicode.IsSpace, "Cntrl": unicode.IsControl, "Print": unicode.IsGraphic, "Punct": unicode.IsPunct,
	"Alnum":  func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) },
	"Blank":  func(r rune) bool { return r == '\t' || unicode.Is(unicode.Zs, r) },
	"Graph":  func(r rune) bool { return unicode.IsGraphic(r) && !unicode.IsSpace(r) },
	"XDigit": func(r rune) bool { return unicode.Is(unicode.Hex_Digit, r) },
	"ASCII":  func(r rune) bool { return r < utf8.RuneSelf },
}

var propertyAliases = map[string]string{
	"Alphabetic": "Alpha", "Letter": "Alpha", "Uppercase": "Upper", "Lowercase": "Lower", "White_Space": "Space",
	"WhiteSpace": "Space", "Punctuation": "Punct", "Control": "Cntrl", "Hex_Digit": "XDigit",
}

// property returns the class with a name: one of POSIX, a general category, or a script after Is.
func (p *parser) property(name string) func(rune) bool {
	short, isUnicode := strings.CutPrefix(name, "Is")
	if alias, ok := propertyAliases[short]; ok && isUnicode {
		short = alias
	}
	test, table := posixClasses[short], unicode.Categories[short]
	if table == nil && isUnicode {
		table = unicode.Scripts[short]
	}
	switch {
	case table != nil:
		return func(r rune) bool { return unicode.Is(table, r) }
	case test == nil:
		p.fail("the class %s is not supported", name)
		return unicode.IsLetter
	case isUnicode || p.flags.has('U'):
		return test
	}
	return func(r rune) bool { return r < utf8.RuneSelf && (test(r) || short == "Punct" && unicode.IsSymbol(r)) }
}
