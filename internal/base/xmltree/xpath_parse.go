package xmltree

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxTokens bounds the length of an expression, and with that its nesting.
const maxTokens = 2000

const namePattern = `[\pL_][\pL\pN_.-]*`

var (
	tokenPattern = regexp.MustCompile(`"[^"]*"|'[^']*'|\d+\.?\d*|\.\d+|` + namePattern + `(?::` + namePattern + `)?|::|//|\.\.|[!<>]=|\S`)
	nodeTypes    = map[string]Kind{"text": Text, "comment": Comment, "processing-instruction": Instruction, "node": Root}
	// operators lists the binary operators, from the loosest to the tightest. Negation binds more loosely than the last.
	operators = [][]string{{"or"}, {"and"}, {"=", "!="}, {"<", "<=", ">", ">="}, {"+", "-"}, {"*", "div", "mod"}, {"|"}}
)

// A parser reads an expression. After an error it sees no more tokens, so its loops end by themselves.
type parser struct {
	tokens []string
	err    error
}

// Compile parses an expression of XPath 1.0. It has no variables, no namespace axis, and no functions id and lang.
func Compile(source string) (*Path, error) {
	p := parser{tokens: tokenPattern.FindAllString(source, maxTokens+1)}
	if len(p.tokens) > maxTokens {
		p.fail("it has more than %d tokens", maxTokens)
	}
	e := p.binary(0)
	if len(p.tokens) > 0 {
		p.unexpected()
	}
	return &Path{e}, p.err
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.tokens = nil
}

func (p *parser) unexpected() {
	if len(p.tokens) == 0 {
		p.fail("it ends too soon")
	} else {
		p.fail("%s is out of place", p.tokens[0])
	}
}

// peek returns a later token, or a space past the end.
func (p *parser) peek(ahead int) string {
	if ahead < len(p.tokens) {
		return p.tokens[ahead]
	}
	return " "
}

func (p *parser) next() string {
	token := p.peek(0)
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return token
}

func (p *parser) accept(token string) bool { return p.peek(0) == token && p.next() == token }

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.unexpected()
	}
}

func (p *parser) requireNodes(what string, e expression) {
	if !e.isNodes {
		p.fail("%s needs a set of nodes", what)
	}
}

func isName(token string) bool   { return token[0] == '_' || unicode.IsLetter([]rune(token)[0]) }
func isQuoted(token string) bool { return len(token) > 1 && (token[0] == '"' || token[0] == '\'') }

func (p *parser) binary(level int) expression {
	switch {
	case level == len(operators):
		return p.path()
	case level == len(operators)-1 && p.accept("-"):
		operand := p.binary(level)
		return expression{eval: func(f focus) Value { return numberValue(-operand.eval(f).Number()) }}
	}
	e := p.binary(level + 1)
	for slices.Contains(operators[level], p.peek(0)) {
		left, operator, right := e, p.next(), p.binary(level+1)
		if operator == "|" {
			p.requireNodes(operator, left)
			p.requireNodes(operator, right)
		}
		e = expression{func(f focus) Value { return operate(operator, left, right, f) }, operator == "|"}
	}
	return e
}

func (p *parser) path() expression {
	var steps []step
	start := expression{func(f focus) Value { return f.nodes(f.node) }, true}
	switch token := p.peek(0); {
	case token == "/" || token == "//":
		start.eval = func(f focus) Value { return f.nodes(0) }
		if after := p.peek(1); token == "/" && !isName(after) && !slices.Contains([]string{"*", "@", ".", ".."}, after) {
			p.next()
			return start
		}
	case p.seesPrimary():
		start = p.filtered(p.primary())
	default:
		steps = append(steps, p.step())
	}
	for p.peek(0) == "/" || p.peek(0) == "//" {
		p.requireNodes("/", start)
		if p.next() == "//" {
			steps = append(steps, step{axis: "descendant-or-self", test: anyNode})
		}
		steps = append(steps, p.step())
	}
	if steps == nil {
		return start
	}
	return expression{func(f focus) Value {
		nodes := start.eval(f).Nodes
		for _, s := range steps {
			nodes = s.apply(f.Document, nodes)
		}
		return f.nodes(nodes...)
	}, true}
}

func (p *parser) seesPrimary() bool {
	token := p.peek(0)
	_, isNodeType := nodeTypes[token]
	return token == "(" || isQuoted(token) || numeral.MatchString(token) || isName(token) && p.peek(1) == "(" && !isNodeType
}

func (p *parser) primary() expression {
	token := p.next()
	var constant Value
	switch {
	case token == "(":
		defer p.expect(")")
		return p.binary(0)
	case isName(token):
		return p.call(token)
	case isQuoted(token):
		constant = stringValue(token[1 : len(token)-1])
	default:
		constant = numberValue(stringValue(token).Number())
	}
	return expression{eval: func(focus) Value { return constant }}
}

func (p *parser) filtered(e expression) expression {
	predicates := p.predicates()
	if predicates == nil {
		return e
	}
	p.requireNodes("a predicate", e)
	return expression{func(f focus) Value { return f.nodes(filter(f.Document, e.eval(f).Nodes, predicates)...) }, true}
}

func (p *parser) predicates() (all []expression) {
	for p.accept("[") {
		all = append(all, p.binary(0))
		p.expect("]")
	}
	return all
}

func anyNode(*Node) bool { return true }

func (p *parser) step() step {
	axis := "child"
	switch {
	case p.accept("."):
		return step{axis: "self", test: anyNode}
	case p.accept(".."):
		return step{axis: "parent", test: anyNode}
	case p.accept("@"):
		axis = "attribute"
	case p.peek(1) == "::":
		axis = p.next()
		p.next()
		if !slices.Contains(axes, axis) {
			p.fail("the axis %s is not supported", axis)
		}
	}
	return step{axis, p.nodeTest(axis), p.predicates()}
}

func (p *parser) nodeTest(axis string) func(*Node) bool {
	if p.peek(0) != "*" && !isName(p.peek(0)) {
		p.unexpected()
	}
	name := p.next()
	kind, isNodeType := nodeTypes[name]
	switch {
	case isNodeType && p.accept("("):
		name = "*"
		if kind == Instruction && isQuoted(p.peek(0)) {
			name = strings.Trim(p.next(), `"'`)
		}
		p.expect(")")
	case strings.Contains(name, ":"):
		p.fail("no namespace is bound to the prefix of %s, so leave that out", name)
	case axis == "attribute":
		kind = Attribute
	default:
		kind = Element
	}
	return func(n *Node) bool { return (kind == Root || n.Kind == kind) && (name == "*" || n.Local == name) }
}

func (p *parser) call(name string) expression {
	var args []expression
	p.expect("(")
	for more := p.peek(0) != ")"; more; more = p.accept(",") {
		args = append(args, p.binary(0))
	}
	p.expect(")")
	called, ok := functions[name]
	switch {
	case !ok:
		p.fail("the function %s is not supported", name)
	case len(args) < called.minArgs || len(args) > called.maxArgs:
		p.fail("%s cannot take %d arguments", name, len(args))
	case len(args) > 0 && slices.Contains(nodeFunctions, name):
		p.requireNodes(name, args[0])
	}
	return expression{eval: func(f focus) Value {
		// Without arguments, a function applies to the current node.
		values := []Value{f.nodes(f.node)}
		if len(args) > 0 {
			values = values[:0]
		}
		for _, arg := range args {
			values = append(values, arg.eval(f))
		}
		return called.apply(f, values)
	}}
}
