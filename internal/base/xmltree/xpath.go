package xmltree

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Path is a compiled XPath expression. It is safe for concurrent use.
type Path struct{ expression }

// SelectsNodes reports whether the result is a set of nodes, rather than a string, a number or a boolean.
func (p *Path) SelectsNodes() bool { return p.isNodes }

// Each predicate inside another may multiply the work by the document's size, so the visits to nodes are limited.
const (
	baseVisits    = 100_000_000
	visitsPerNode = 100
)

// ErrTooManyVisits is what Evaluate returns when it reaches its limit.
var ErrTooManyVisits = errors.New("visits the same nodes too often")

// Evaluate applies the expression to the root of a document.
func (p *Path) Evaluate(d *Document) (Value, error) {
	return p.evaluate(d, baseVisits+visitsPerNode*int64(len(d.Nodes)))
}

func (p *Path) evaluate(d *Document, maxVisits int64) (Value, error) {
	d.visitsLeft = maxVisits
	v := p.eval(focus{d, 0, 1, 1})
	if d.visitsLeft < 0 {
		return Value{}, ErrTooManyVisits
	}
	return v, nil
}

// visit counts visits to n nodes, and reports whether the evaluation may go on.
func (d *Document) visit(n int) bool {
	d.visitsLeft -= int64(n)
	return d.visitsLeft >= 0
}

// A focus is the node to which an expression is applied, with its position among the nodes that are being filtered.
type focus struct {
	*Document
	node, position, size int
}

type expression struct {
	eval    func(focus) Value
	isNodes bool
}

// A Value is the result of an expression.
type Value struct {
	// Nodes is a set of nodes, in document order.
	Nodes    []int
	document *Document
	kind     valueKind
	text     string
	// number is 1 or 0 for a boolean.
	number float64
}

type valueKind uint8

const (
	nodesKind valueKind = iota
	stringKind
	numberKind
	booleanKind
)

func (f focus) nodes(nodes ...int) Value { return Value{Nodes: nodes, document: f.Document} }
func stringValue(s string) Value         { return Value{kind: stringKind, text: s} }
func numberValue(n float64) Value        { return Value{kind: numberKind, number: n} }

func booleanValue(b bool) Value {
	if b {
		return Value{kind: booleanKind, number: 1}
	}
	return Value{kind: booleanKind}
}

// String converts the value as XPath's string() does.
func (v Value) String() string {
	switch {
	case len(v.Nodes) > 0:
		return v.document.Content(v.Nodes[0])
	case v.kind == booleanKind:
		return strconv.FormatBool(v.Bool())
	case v.kind != numberKind:
		return v.text
	case v.number == 0:
		return "0"
	case math.IsInf(v.number, 1):
		return "Infinity"
	case math.IsInf(v.number, -1):
		return "-Infinity"
	}
	return strconv.FormatFloat(v.number, 'f', -1, 64)
}

const spaces = " \t\r\n"

var numeral = regexp.MustCompile(`^-?(?:\d+\.?\d*|\.\d+)$`)

// Number converts the value as XPath's number() does.
func (v Value) Number() float64 {
	if v.kind >= numberKind {
		return v.number
	}
	s := strings.Trim(v.String(), spaces)
	if !numeral.MatchString(s) {
		return math.NaN()
	}
	n, _ := strconv.ParseFloat(s, 64) // out of range, it is an infinity
	return n
}

// Bool converts the value as XPath's boolean() does.
func (v Value) Bool() bool {
	return len(v.Nodes) > 0 || v.text != "" || v.number != 0 && !math.IsNaN(v.number)
}

// atoms returns the strings of a set of nodes, or else the value itself.
func (v Value) atoms() []Value {
	if v.kind != nodesKind {
		return []Value{v}
	}
	atoms := make([]Value, len(v.Nodes))
	for i, node := range v.Nodes {
		atoms[i] = stringValue(v.document.Content(node))
	}
	return atoms
}

// compare applies a comparison, which holds for a set of nodes if it holds for any of them.
func compare(d *Document, operator string, left, right Value) bool {
	isEquality := operator == "=" || operator == "!="
	if left.kind == booleanKind && (isEquality || right.kind == nodesKind) {
		right = booleanValue(right.Bool())
	}
	if right.kind == booleanKind && (isEquality || left.kind == nodesKind) {
		left = booleanValue(left.Bool())
	}
	others := right.atoms()
	return slices.ContainsFunc(left.atoms(), func(x Value) bool {
		return d.visit(len(others)) && slices.ContainsFunc(others, func(y Value) bool {
			switch {
			case isEquality && x.kind == stringKind && y.kind == stringKind:
				return (x.text == y.text) == (operator == "=")
			case isEquality:
				return (x.Number() == y.Number()) == (operator == "=")
			case x.Number() == y.Number():
				return strings.HasSuffix(operator, "=")
			case operator[0] == '<':
				return x.Number() < y.Number()
			}
			return x.Number() > y.Number()
		})
	})
}

// operate applies a binary operator.
func operate(operator string, left, right expression, f focus) Value {
	x := left.eval(f)
	if operator == "or" && x.Bool() || operator == "and" && !x.Bool() {
		return booleanValue(x.Bool())
	}
	switch y := right.eval(f); operator {
	case "or", "and":
		return booleanValue(y.Bool())
	case "|":
		return f.nodes(inOrder(slices.Concat(x.Nodes, y.Nodes))...)
	case "+":
		return numberValue(x.Number() + y.Number())
	case "-":
		return numberValue(x.Number() - y.Number())
	case "*":
		return numberValue(x.Number() * y.Number())
	case "div":
		return numberValue(x.Number() / y.Number())
	case "mod":
		return numberValue(math.Mod(x.Number(), y.Number()))
	default:
		return booleanValue(compare(f.Document, operator, x, y))
	}
}

func inOrder(nodes []int) []int {
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// A step leads from a node to those on an axis that pass a test and the predicates.
type step struct {
	axis       string
	test       func(*Node) bool
	predicates []expression
}

var axes = strings.Fields(`ancestor ancestor-or-self attribute child descendant descendant-or-self
	following following-sibling parent preceding preceding-sibling self`)

// apply returns the nodes to which the step leads from any of the given ones.
func (s step) apply(d *Document, from []int) (all []int) {
	var onAxis []int
	for _, node := range from {
		onAxis = d.appendAxis(onAxis[:0], s.axis, node)
		if !d.visit(1 + len(onAxis)) {
			return nil
		}
		onAxis = slices.DeleteFunc(onAxis, func(i int) bool { return !s.test(&d.Nodes[i]) })
		all = append(all, filter(d, onAxis, s.predicates)...)
		if len(all) > 2*len(d.Nodes) {
			all = inOrder(all)
		}
	}
	return inOrder(all)
}

// filter keeps, in place, the nodes that pass each predicate in turn. A number selects by position.
func filter(d *Document, nodes []int, predicates []expression) []int {
	for _, predicate := range predicates {
		kept := nodes[:0]
		for i, node := range nodes {
			if !d.visit(1) {
				return nil
			}
			v := predicate.eval(focus{d, node, i + 1, len(nodes)})
			if v.kind == numberKind && v.number == float64(i+1) || v.kind != numberKind && v.Bool() {
				kept = append(kept, node)
			}
		}
		nodes = kept
	}
	return nodes
}

// appendAxis appends the nodes on an axis, nearest first.
func (d *Document) appendAxis(nodes []int, axis string, node int) []int {
	add := func(from, to int, wanted func(*Node) bool) {
		for i := from; i < to; i++ {
			if d.Nodes[i].Kind != Attribute && (wanted == nil || wanted(&d.Nodes[i])) {
				nodes = append(nodes, i)
			}
		}
	}
	if strings.HasSuffix(axis, "self") {
		nodes = append(nodes, node)
	}
	switch self := &d.Nodes[node]; strings.TrimSuffix(axis, "-or-self") {
	case "child", "attribute":
		for i, part := range d.Parts(node) {
			if (part.Kind == Attribute) == (axis == "attribute") && (part.Kind != Attribute || !part.IsNamespace()) {
				nodes = append(nodes, i)
			}
		}
	case "descendant":
		add(node+1, self.end, nil)
	case "parent":
		add(max(self.parent, 0), self.parent+1, nil)
	case "ancestor":
		for i := self.parent; i >= 0; i = d.Nodes[i].parent {
			nodes = append(nodes, i)
		}
	case "following":
		add(self.end, len(d.Nodes), nil)
	case "preceding":
		add(0, node, func(n *Node) bool { return n.end <= node })
		slices.Reverse(nodes)
	case "following-sibling":
		if self.Kind != Root && self.Kind != Attribute {
			add(self.end, d.Nodes[self.parent].end, func(n *Node) bool { return n.parent == self.parent })
		}
	case "preceding-sibling":
		add(self.parent+1, node, func(n *Node) bool { return n.parent == self.parent })
		slices.Reverse(nodes)
	}
	return nodes
}
