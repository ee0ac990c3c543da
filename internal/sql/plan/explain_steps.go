package plan

import (
	"strings"

	"github.com/arrowstream/arrowstream/sinks"
)

// ExplainSteps visits each node of a plan after its inputs, with its line of Explain cut into the first word and the rest.
func ExplainSteps(root Node, mode sinks.Mode, visit func(n Node, name, detail string)) {
	p := newPrinter(root, mode)
	var descend func(Node)
	descend = func(n Node) {
		for _, input := range n.Inputs() {
			descend(input)
		}
		name, detail, _ := strings.Cut(p.node(n), " ")
		visit(n, strings.TrimRight(name, ":,"), detail)
	}
	descend(root)
}
