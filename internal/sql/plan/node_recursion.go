package plan

import (
	"fmt"
	"math"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A Recursion outputs the rows of Anchor, which are its first level. It then runs Step
// again and again to derive the next level from the previous one, until a level is empty.
type Recursion struct {
	// The columns of Anchor and Step match Columns in number and type.
	Anchor, Step Node
	Columns      []*expr.Column
	Loop         *Loop
	// The query fails if it has more levels than MaxLevels, or reaches MaxRows. A negative number means no limit.
	MaxLevels, MaxRows int
	// Wanted, if not zero, is the number of rows that a LIMIT needs. The recursion ends there, and MaxRows does not apply.
	Wanted   int64
	Position fault.Position
}

// A Loop connects a Recursion with the nodes that read its previous level. It is identified by its pointer, which copies of a plan share.
type Loop struct{ Name string }

// Inputs returns the anchor and the step.
func (n *Recursion) Inputs() []Node { return []Node{n.Anchor, n.Step} }

// Output returns the columns.
func (n *Recursion) Output() []*expr.Column { return n.Columns }

func (n *Recursion) replaceInputs(f func(Node) Node) {
	n.Anchor = f(n.Anchor)
	n.Step = f(n.Step)
}

func (n *Recursion) rewrite(r rewriter) { n.Columns = r.columns(n.Columns) }

func (n *Recursion) explain(p printer) string {
	return fmt.Sprintf("Recursion %s: %s", n.Loop.Name, p.columns(n.Columns))
}

// limitRecursion tells a recursion how many rows a limit needs, if only projections lie between the two.
func limitRecursion(l *Limit) {
	n := l.Input
	for is[*Project](n) {
		n = n.Inputs()[0]
	}
	recursion, ok := n.(*Recursion)
	switch {
	case ok && l.Count >= 0:
		recursion.Wanted = l.Offset + min(l.Count, math.MaxInt64-l.Offset)
	case ok && l.Offset == 0: // LIMIT ALL
		recursion.Wanted = math.MaxInt64
	}
}

// A PreviousLevel stands in the step of a Recursion for the rows that the step is applied to. It has all the recursion's columns.
type PreviousLevel struct {
	Leaf
	Loop *Loop
}

func (n *PreviousLevel) explain(p printer) string {
	return fmt.Sprintf("PreviousLevel of %s: %s", n.Loop.Name, p.columns(n.Columns))
}
