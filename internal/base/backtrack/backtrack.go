// Package backtrack matches Java's regular expressions by backtracking, which lookaround, backreferences, possessive
// quantifiers and atomic groups need.
//
// Backtracking can take exponential time, so a Matcher counts its steps and gives up at a limit. A limit of time, which is
// what other libraries offer, would let the same row fail in one run and pass in the next.
package backtrack

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ErrLimit is the error of a Matcher that has run out of steps, or of room for the alternatives that it has yet to try.
var ErrLimit = errors.New("the match takes too many steps")

// maxPending bounds the stack of a Matcher, to 128 MiB.
const maxPending = 1 << 23

// A Regexp is a compiled expression. It is safe for concurrent use.
type Regexp struct {
	program []instruction
	// names has an entry for each group, with the whole match first.
	names []string
	// slots is the number of positions and counters in a match. The first are the start and the end of each group.
	slots int
}

// Compile parses an expression in Java's syntax.
func Compile(source string) (*Regexp, error) {
	p := parser{rest: source, names: []string{""}}
	tree := p.alternation()
	if p.rest != "" {
		p.fail("a ) has no (")
	}
	if p.err != nil {
		return nil, p.err
	}
	re := &Regexp{names: p.names, slots: 2 * len(p.names)}
	re.compile(tree)
	re.emit(instruction{op: opAccept})
	return re, nil
}

// NumSubexp returns the number of capture groups.
func (re *Regexp) NumSubexp() int { return len(re.names) - 1 }

// SubexpIndex returns the number of the group with a name, or -1.
func (re *Regexp) SubexpIndex(name string) int {
	if name == "" {
		return -1
	}
	return slices.Index(re.names, name)
}

// A Matcher holds the memory for matching, which it reuses. The zero value needs only a call of Reset.
type Matcher struct {
	re      *Regexp
	text    string
	steps   int
	lastEnd int
	slots   []int
	stack   []pending
}

// A pending entry is an alternative to try if the match fails, or a change to undo then.
type pending struct {
	kind pendingKind
	// For an alternative, index is an instruction and value a position. For a change, they are a slot and its former value.
	index, value int32
	// floor is the lowest position to which a repetition can give back.
	floor int32
}

type pendingKind uint8

const (
	alternative pendingKind = iota
	repetition
	change
)

// Reset prepares for searches in a text, which may take the given number of steps in all.
func (m *Matcher) Reset(re *Regexp, text string, steps int) {
	m.re, m.text, m.steps, m.lastEnd = re, text, steps, 0
	m.slots = slices.Grow(m.slots[:0], re.slots)[:re.slots]
}

// Find returns the start and the end of each group in the first match at or after a position, or nil if there is none.
// A group that took no part has -1 for both. The result is valid until the next call.
func (m *Matcher) Find(from int) ([]int, error) {
	for i := range m.slots {
		m.slots[i] = -1
	}
	m.stack = m.stack[:0]
	for start := from; start <= len(m.text); {
		end := m.run(0, start, -1)
		if m.steps < 0 {
			return nil, ErrLimit
		}
		if end >= 0 {
			m.slots[0], m.slots[1], m.lastEnd = start, end, end
			return m.slots[:2*len(m.re.names)], nil
		}
		_, size := utf8.DecodeRuneInString(m.text[start:])
		start += max(size, 1)
	}
	return nil, nil
}

func (m *Matcher) push(kind pendingKind, index, value, floor int) {
	if len(m.stack) >= maxPending {
		m.steps = -1
	}
	m.stack = append(m.stack, pending{kind, int32(index), int32(value), int32(floor)})
}

func (m *Matcher) set(slot, value int) {
	m.push(change, slot, m.slots[slot], 0)
	m.slots[slot] = value
}

// run matches from an instruction to the next opAccept, which must be reached at the position mustEnd unless that is negative.
// It returns the end of the match, and leaves only changes on the stack. Or it returns -1, and has undone its changes.
func (m *Matcher) run(pc, at, mustEnd int) int {
	base := len(m.stack)
	for m.steps >= 0 {
		m.steps--
		in := &m.re.program[pc]
		if in.op == opAccept && (mustEnd < 0 || at == mustEnd) {
			kept := slices.DeleteFunc(m.stack[base:], func(p pending) bool { return p.kind != change })
			m.stack = m.stack[:base+len(kept)]
			return at
		}
		pc, at = m.execute(in, pc+1, at)
		if at < 0 {
			pc, at = m.retreat(base)
		}
		if at < 0 {
			break
		}
	}
	return -1
}

// retreat undoes changes up to the latest alternative above base, and returns that. Its position is -1 if there is none.
func (m *Matcher) retreat(base int) (pc, at int) {
	for len(m.stack) > base {
		top := &m.stack[len(m.stack)-1]
		if top.kind == repetition {
			_, size := utf8.DecodeLastRuneInString(m.text[top.floor:top.value])
			top.value -= int32(size)
		}
		if top.kind != repetition || top.value == top.floor {
			m.stack = m.stack[:len(m.stack)-1]
		}
		if top.kind != change {
			return int(top.index), int(top.value)
		}
		m.slots[top.index] = int(top.value)
	}
	return 0, -1
}

// execute runs an instruction, which next follows. It returns where to go on, with the position -1 if the instruction fails.
func (m *Matcher) execute(in *instruction, next, at int) (pc, end int) {
	switch in.op {
	case opClass:
		return next, m.repeatClass(in.node, next, at)
	case opAnchor:
		if m.isAt(in.node, at) {
			return next, at
		}
	case opEither:
		m.push(alternative, in.target, at, 0)
		return next, at
	case opJump:
		return in.target, at
	case opMark:
		m.set(in.slot, at)
		return next, at
	case opCapture:
		m.set(2*in.node.group, m.slots[in.slot])
		m.set(2*in.node.group+1, at)
		return next, at
	case opReference:
		return next, m.reference(in.node, at)
	case opEnterLoop:
		m.set(in.slot, 0)
		m.set(in.slot+1, -1)
		return next, at
	case opLoop:
		return m.loop(in, next, at), at
	case opCount:
		m.set(in.slot, m.slots[in.slot]+1)
		m.set(in.slot+1, at)
		return next, at
	case opAtomic:
		return in.target, m.run(next, at, -1)
	case opLook:
		if m.look(in.node, next, at) != in.node.negated {
			return in.target, at
		}
	}
	return 0, -1
}

// repeatClass matches as many characters of a class as it may. One entry of the stack stands for all the shorter matches.
func (m *Matcher) repeatClass(n *node, next, at int) int {
	floor, count := at, 0
	for count < n.max && at < len(m.text) {
		r, size := utf8.DecodeRuneInString(m.text[at:])
		if !n.class.has(r) {
			break
		}
		at += size
		count++
		if count == n.min {
			floor = at
		}
	}
	m.steps -= count
	if count < n.min {
		return -1
	}
	if at > floor {
		m.push(repetition, next, at, floor)
	}
	return at
}

// loop decides whether to run the body of a repetition, which starts at next, once more.
func (m *Matcher) loop(in *instruction, next, at int) int {
	switch count, lastStart := m.slots[in.slot], m.slots[in.slot+1]; {
	case count >= in.node.max || lastStart == at: // An empty match would repeat forever.
		return in.target
	case count < in.node.min:
		return next
	case in.node.lazy:
		m.push(alternative, next, at, 0)
		return in.target
	}
	m.push(alternative, in.target, at, 0)
	return next
}

// look reports whether the body of a lookahead or a lookbehind matches.
func (m *Matcher) look(n *node, body, at int) bool {
	if n.kind == lookahead {
		return m.run(body, at, -1) >= 0
	}
	for start, length := at, 0; length <= n.max && m.steps >= 0; length++ {
		if m.run(body, start, at) >= 0 {
			return true
		}
		if start == 0 {
			break
		}
		_, size := utf8.DecodeLastRuneInString(m.text[:start])
		start -= size
	}
	return false
}

// reference matches the text of a group again.
func (m *Matcher) reference(n *node, at int) int {
	if n.group >= len(m.re.names) || m.slots[2*n.group] < 0 {
		return -1
	}
	for _, wanted := range m.text[m.slots[2*n.group]:m.slots[2*n.group+1]] {
		m.steps--
		r, size := utf8.DecodeRuneInString(m.text[at:])
		if size == 0 || !n.flags.anyCase(r, func(r rune) bool { return r == wanted }) {
			return -1
		}
		at += size
	}
	return at
}

func (m *Matcher) isAt(n *node, at int) bool {
	before, after := m.text[:at], m.text[at:]
	previous, _ := utf8.DecodeLastRuneInString(before)
	next, size := utf8.DecodeRuneInString(after)
	withinCRLF := previous == '\r' && next == '\n' && !n.flags.has('d')
	switch n.anchor {
	case '^':
		return after != "" && (at == 0 || n.flags.endsLine(previous) && !withinCRLF)
	case '$':
		return after == "" || n.flags.endsLine(next) && !withinCRLF
	case 'A':
		return at == 0
	case 'G':
		return at == m.lastEnd
	case 'Z':
		return after == "" || size == len(after) && n.flags.endsLine(next) && !withinCRLF || after == "\r\n" && !n.flags.has('d')
	case 'z':
		return after == ""
	}
	return (n.flags.isWord(previous) != n.flags.isWord(next)) == (n.anchor == 'b')
}

// flags has a bit for each letter of flagLetters that is in force.
type flags uint8

const flagLetters = "idmsuxU"

func (f flags) has(letter byte) bool { return f>>strings.IndexByte(flagLetters, letter)&1 != 0 }

func (f flags) endsLine(r rune) bool {
	return r == '\n' || !f.has('d') && strings.ContainsRune("\r\u0085\u2028\u2029", r)
}

func (f flags) isWord(r rune) bool {
	return r == '_' || (r < utf8.RuneSelf || f.has('U')) && unicode.In(r, unicode.L, unicode.Nd, unicode.M, unicode.Pc)
}

// anyCase reports whether test holds for r or, if the flags ignore letter case, for another case of r.
func (f flags) anyCase(r rune, test func(rune) bool) bool {
	if test(r) {
		return true
	}
	if !f.has('i') {
		return false
	}
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		if (f.has('u') || f.has('U') || max(r, other) < utf8.RuneSelf) && test(other) {
			return true
		}
	}
	return false
}
