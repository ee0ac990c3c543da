package physical

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// Explain prints the plan as an indented tree, with the result on top. After a node it gives, in brackets,
// the properties in which the node differs from its input. Columns that only the engine uses are named _1, _2 and so on.
func (p *Plan) Explain() string {
	e := &explainer{notation: plan.NewNotation(p.Logical)}
	e.nameColumns(p.Root)
	e.write(p.Root, "")
	return e.text.String()
}

type explainer struct {
	notation plan.Notation
	text     strings.Builder
}

// nameColumns numbers the columns in the order in which rows meet them.
func (e *explainer) nameColumns(n Node) {
	for _, input := range n.Inputs() {
		e.nameColumns(input)
	}
	e.notation.Name(n.Props().Columns)
}

func (e *explainer) write(n Node, indent string) {
	n = e.shown(n)
	e.text.WriteString(indent + n.describe(e.notation))
	if changed := e.changedProperties(n); len(changed) > 0 {
		e.text.WriteString("  [" + strings.Join(changed, "; ") + "]")
	}
	e.text.WriteString("\n")
	for _, input := range n.Inputs() {
		e.write(input, indent+"  ")
	}
}

// shown looks through the nodes that do no work.
func (e *explainer) shown(n Node) Node {
	for n.describe(e.notation) == "" {
		n = n.Inputs()[0]
	}
	return n
}

// changedProperties describes the properties in which a node differs from its first input. For a leaf those are all.
func (e *explainer) changedProperties(n Node) []string {
	own := e.properties(n.Props())
	if len(n.Inputs()) == 0 {
		return own
	}
	inherited := e.properties(e.shown(n.Inputs()[0]).Props())
	return slices.DeleteFunc(own, func(property string) bool { return slices.Contains(inherited, property) })
}

func (e *explainer) properties(props *Properties) []string {
	described := []string{props.Partitioning.String(), props.Order.describe(e.notation), props.Change.String()}
	switch {
	case props.Watermark.Lag > 0:
		described = append(described, "watermark held back by "+e.notation.Duration(props.Watermark.Lag))
	case props.Watermark.Defined:
		described = append(described, "watermark")
	}
	return described
}
