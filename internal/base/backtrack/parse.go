package backtrack

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxNesting bounds how deeply groups and classes nest.
const maxNesting = 200

// A parser reads an expression. After an error it sees no more text, so its loops end by themselves.
type parser struct {
	rest  string
	flags flags
	names []string
	depth int
	// quoting is set between \Q and \E.
	quoting bool
	err     error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.rest, p.quoting = "", false
}

// skip passes over what matches nothing: \Q, \E, and in the mode x white space and comments.
func (p *parser) skip() {
	for p.rest != "" {
		switch {
		case p.quoting && p.cut(`\E`):
			p.quoting = false
		case p.quoting:
			return
		case p.cut(`\Q`):
			p.quoting = true
		case p.flags.has('x') && strings.IndexByte(" \t\n\v\f\r", p.rest[0]) >= 0:
			p.rest = p.rest[1:]
		case p.flags.has('x') && p.rest[0] == '#':
			_, p.rest, _ = strings.Cut(p.rest, "\n")
		default:
			return
		}
	}
}

// cut consumes a text if it is next.
func (p *parser) cut(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// sees reports whether an operator is next, and not quoted.
func (p *parser) sees(operator string) bool {
	p.skip()
	return !p.quoting && strings.HasPrefix(p.rest, operator)
}

func (p *parser) accept(operator string) bool { return p.sees(operator) && p.cut(operator) }

// match consumes what an anchored expression matches, and returns its groups.
func (p *parser) match(re *regexp.Regexp) []string {
	groups := re.FindStringSubmatch(p.rest)
	if groups != nil {
		p.rest = p.rest[len(groups[0]):]
	}
	return groups
}

func (p *parser) next() rune {
	r, size := utf8.DecodeRuneInString(p.rest)
	if size == 0 {
		p.fail("it ends too soon")
	}
	p.rest = p.rest[size:]
	return r
}

// nest counts a level of nesting until the returned function is called.
func (p *parser) nest() func() {
	p.depth++
	if p.depth > maxNesting {
		p.fail("it is nested more than %d deep", maxNesting)
	}
	return func() { p.depth-- }
}

func (p *parser) alternation() *node {
	n := &node{kind: alternation}
	for more := true; more; more = p.accept("|") {
		branch := &node{kind: sequence}
		for !p.sees("|") && !p.sees(")") && p.rest != "" {
			branch.children = append(branch.children, p.quantified(p.atom()))
		}
		n.children = append(n.children, branch)
	}
	return n
}

var (
	bounds    = regexp.MustCompile(`^\{(\d{1,9})(,?)(\d{0,9})\}`)
	groupName = regexp.MustCompile(`^<([a-zA-Z][a-zA-Z0-9]*)>`)
	flagGroup = regexp.MustCompile(`^([` + flagLetters + `]*)(?:-([` + flagLetters + `]*))?([:)])`)
)

func (p *parser) quantified(atom *node) *node {
	n := &node{kind: repeat, children: []*node{atom}, max: unbounded}
	switch {
	case p.accept("*"):
	case p.accept("+"):
		n.min = 1
	case p.accept("?"):
		n.max = 1
	case p.sees("{"):
		p.bounds(n)
	default:
		return atom
	}
	n.lazy = p.accept("?")
	if atom.kind == characters && !n.lazy {
		n.kind, n.class, n.children = characters, atom.class, nil
	}
	if !n.lazy && p.accept("+") {
		return &node{kind: atomic, children: []*node{n}}
	}
	return n
}

func (p *parser) bounds(n *node) {
	parts := p.match(bounds)
	if parts == nil {
		p.fail("a { starts no repetition")
		return
	}
	n.min, _ = strconv.Atoi(parts[1]) // it has at most nine digits
	if parts[2] == "" {
		n.max = n.min
	} else if parts[3] != "" {
		n.max, _ = strconv.Atoi(parts[3])
	}
	if n.max < n.min {
		p.fail("the bounds of %s are in the wrong order", parts[0])
	}
}

func oneOf(test func(rune) bool) *node {
	return &node{kind: characters, class: newClass(test), min: 1, max: 1}
}

func (p *parser) anchor(letter byte) *node {
	return &node{kind: anchor, anchor: letter, flags: p.flags}
}

// lineAnchor returns ^ or $ in multi-line mode, and otherwise the anchor with the given letter.
func (p *parser) lineAnchor(operator, letter byte) *node {
	if p.flags.has('m') {
		return p.anchor(operator)
	}
	return p.anchor(letter)
}

func (p *parser) atom() *node {
	flags := p.flags
	switch {
	case p.accept("("):
		return p.group()
	case p.accept("["):
		return oneOf(p.bracketed())
	case p.accept("."):
		return oneOf(func(r rune) bool { return flags.has('s') || !flags.endsLine(r) })
	case p.accept("^"):
		return p.lineAnchor('^', 'A')
	case p.accept("$"):
		return p.lineAnchor('$', 'Z')
	case p.sees("*"), p.sees("+"), p.sees("?"), p.sees("{"):
		p.fail("%c has nothing to repeat", p.rest[0])
	case p.accept(`\R`):
		return (&parser{rest: `(?:\r\n|\v)`}).atom()
	case p.accept(`\k`):
		name := p.match(groupName)
		if name != nil && slices.Contains(p.names, name[1]) {
			return &node{kind: reference, group: slices.Index(p.names, name[1]), flags: flags}
		}
		p.fail(`\k names no earlier group`)
	case p.sees(`\`) && len(p.rest) > 1 && strings.IndexByte("AbBGZz", p.rest[1]) >= 0:
		p.next()
		return p.anchor(byte(p.next()))
	case p.sees(`\`) && len(p.rest) > 1 && '1' <= p.rest[1] && p.rest[1] <= '9':
		p.next()
		return p.numberedReference()
	}
	if test := p.namedClass(); test != nil {
		return oneOf(test)
	}
	r := p.character()
	return oneOf(p.between(r, r))
}

// numberedReference reads as many digits as give the number of a group that has been opened, and at least one.
func (p *parser) numberedReference() *node {
	group := int(p.next() - '0')
	for p.rest != "" && p.rest[0]-'0' <= 9 && 10*group+int(p.rest[0]-'0') < len(p.names) {
		group = 10*group + int(p.next()-'0')
	}
	return &node{kind: reference, group: group, flags: p.flags}
}

// group reads what follows an opening bracket.
func (p *parser) group() *node {
	defer p.nest()()
	n, outer := &node{kind: sequence}, p.flags
	switch {
	case !p.cut("?"):
		n.kind, n.group = capture, len(p.names)
		p.names = append(p.names, "")
	case p.cut("="):
		n.kind = lookahead
	case p.cut("!"):
		n.kind, n.negated = lookahead, true
	case p.cut("<="):
		n.kind = lookbehind
	case p.cut("<!"):
		n.kind, n.negated = lookbehind, true
	case p.cut(">"):
		n.kind = atomic
	case groupName.MatchString(p.rest):
		name := p.match(groupName)[1]
		if slices.Contains(p.names, name) {
			p.fail("two groups are named %s", name)
		}
		n.kind, n.group = capture, len(p.names)
		p.names = append(p.names, name)
	case flagGroup.MatchString(p.rest):
		parts := p.match(flagGroup)
		p.flags = (p.flags | flagsOf(parts[1])) &^ flagsOf(parts[2])
		if parts[3] == ")" { // The flags last to the end of the enclosing group.
			return n
		}
	default:
		p.fail("(? starts no kind of group that is known")
	}
	n.children = []*node{p.alternation()}
	if !p.accept(")") {
		p.fail("a ( is not closed")
	}
	if n.kind == lookbehind {
		n.max = n.children[0].longest()
	}
	p.flags = outer
	return n
}

func flagsOf(letters string) (f flags) {
	for _, letter := range letters {
		f |= 1 << strings.IndexRune(flagLetters, letter)
	}
	return f
}
