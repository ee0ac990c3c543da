package plan

import (
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A stateful node may keep state between micro-batches.
type stateful interface {
	// describeState is called only if the node reads a stream. It returns the zero value if this node keeps nothing.
	describeState(p printer) stateDescription
}

// A stateDescription says what a node keeps between micro-batches, and for how long.
type stateDescription struct {
	text string
	// remedy is set if the state can grow without bound. It becomes the hint of a warning at position.
	remedy   string
	position fault.Position
}

// UnboundedState returns a warning for each node of an optimized plan whose state can grow and never expires.
func UnboundedState(n Node, mode sinks.Mode) (warnings []error) {
	p := newPrinter(n, mode)
	walk(n, func(n Node) {
		if state := p.state(n); state.remedy != "" {
			warnings = append(warnings, fault.Invalid(state.position, "", "this operator keeps %s", state.text).WithHint("%s", state.remedy))
		}
	})
	return warnings
}

// KeepsState reports whether any node of a plan keeps state between micro-batches.
func KeepsState(n Node, mode sinks.Mode) bool {
	p := newPrinter(n, mode)
	return find(n, func(n Node) bool { return p.state(n).text != "" }) != nil
}

func (p printer) state(n Node) stateDescription {
	if node, ok := n.(stateful); ok && IsStreaming(n) {
		return node.describeState(p)
	}
	return stateDescription{}
}

// watermarkReaches describes the moment at which state for an event time or a window expires.
func (p printer) watermarkReaches(eventTime expr.Expr) string {
	if isWindow(eventTime.Type()) {
		return "the watermark reaches " + p.top(eventTime) + ".end"
	}
	return "the watermark reaches " + p.top(eventTime)
}
