package backtrack

import "math"

// unbounded is the maximum of a repetition that has none.
const unbounded = math.MaxInt32

// A node is a part of a parsed expression.
type node struct {
	kind     nodeKind
	children []*node
	class    *class
	// min and max bound a repetition, or the characters of a class. For a lookbehind, max is the most characters that it can match.
	min, max int
	// group is the number of a capture group, or of the one that a backreference means.
	group int
	// anchor is the letter of an escape such as \b, or is ^ or $ with the meaning that they have in multi-line mode.
	anchor        byte
	lazy, negated bool
	flags         flags
}

type nodeKind uint8

const (
	sequence nodeKind = iota
	alternation
	characters
	anchor
	capture
	reference
	repeat
	atomic
	lookahead
	lookbehind
)

// longest returns the most characters that n can match.
func (n *node) longest() int {
	var total int64
	for _, child := range n.children {
		if n.kind == alternation {
			total = max(total, int64(child.longest()))
		} else {
			total += int64(child.longest())
		}
	}
	switch n.kind {
	case characters:
		return n.max
	case reference:
		return unbounded
	case lookahead, lookbehind:
		return 0
	case repeat:
		total *= int64(n.max)
	}
	return int(min(total, unbounded))
}

type opcode uint8

const (
	opAccept    opcode = iota // ends the program, or the body of opAtomic or opLook
	opClass                   // matches characters of a class, greedily
	opAnchor                  // tests the position
	opEither                  // goes on, and tries target if that fails
	opJump                    // goes to target
	opMark                    // stores the position in slot
	opCapture                 // sets a group to the text since the position in slot
	opReference               // matches a group's text again
	opEnterLoop               // clears a repetition's count in slot, and the start of its last pass in the slot after that
	opLoop                    // goes on to the repetition's body, or to target
	opCount                   // starts a pass through the body
	opAtomic                  // matches the body that follows in only one way, and goes to target
	opLook                    // tests the body that follows, and goes to target
)

type instruction struct {
	op           opcode
	node         *node
	slot, target int
}

// emit adds an instruction, and returns its index.
func (re *Regexp) emit(in instruction) int {
	re.program = append(re.program, in)
	return len(re.program) - 1
}

// pointHere makes an earlier instruction's target the one that is emitted next.
func (re *Regexp) pointHere(pc int) { re.program[pc].target = len(re.program) }

func (re *Regexp) newSlots(n int) int {
	re.slots += n
	return re.slots - n
}

func (re *Regexp) compile(n *node) {
	switch n.kind {
	case sequence:
		for _, child := range n.children {
			re.compile(child)
		}
	case alternation:
		var exits []int
		for _, child := range n.children[:len(n.children)-1] {
			either := re.emit(instruction{op: opEither})
			re.compile(child)
			exits = append(exits, re.emit(instruction{op: opJump}))
			re.pointHere(either)
		}
		re.compile(n.children[len(n.children)-1])
		for _, exit := range exits {
			re.pointHere(exit)
		}
	case characters:
		re.emit(instruction{op: opClass, node: n})
	case anchor:
		re.emit(instruction{op: opAnchor, node: n})
	case reference:
		re.emit(instruction{op: opReference, node: n})
	case capture:
		slot := re.newSlots(1)
		re.emit(instruction{op: opMark, slot: slot})
		re.compile(n.children[0])
		re.emit(instruction{op: opCapture, node: n, slot: slot})
	case repeat:
		slot := re.newSlots(2)
		re.emit(instruction{op: opEnterLoop, slot: slot})
		loop := re.emit(instruction{op: opLoop, node: n, slot: slot})
		re.emit(instruction{op: opCount, slot: slot})
		re.compile(n.children[0])
		re.emit(instruction{op: opJump, target: loop})
		re.pointHere(loop)
	case atomic:
		re.compileBody(opAtomic, n)
	default:
		re.compileBody(opLook, n)
	}
}

func (re *Regexp) compileBody(op opcode, n *node) {
	start := re.emit(instruction{op: op, node: n})
	re.compile(n.children[0])
	re.emit(instruction{op: opAccept})
	re.pointHere(start)
}
