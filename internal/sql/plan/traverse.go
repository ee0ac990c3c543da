package plan

import (
	"iter"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// Nodes yields a node and all below it, each before its inputs.
func Nodes(root Node) iter.Seq[Node] {
	return func(yield func(Node) bool) {
		find(root, func(n Node) bool { return !yield(n) })
	}
}

// Scans yields the scans of a plan, from left to right.
func Scans(root Node) iter.Seq[*Scan] {
	return func(yield func(*Scan) bool) {
		for n := range Nodes(root) {
			if scan, ok := n.(*Scan); ok && !yield(scan) {
				return
			}
		}
	}
}

// ReadsClock reports whether any node of a plan uses current_timestamp.
func ReadsClock(root Node) bool {
	isClock := func(e expr.Expr) bool {
		_, ok := e.(*expr.Clock)
		return ok
	}
	return find(root, func(n Node) bool { return AnyExpr(n, isClock) }) != nil
}

// Mirrored returns a join of the given kind that has the sides of j swapped.
func (j *Join) Mirrored(kind JoinKind) *Join {
	m := &Join{Left: j.Right, Right: j.Left, Kind: kind, Condition: j.Condition, Position: j.Position}
	for _, key := range j.Keys {
		m.Keys = append(m.Keys, JoinKey{Left: key.Right, Right: key.Left, NullSafe: key.NullSafe})
	}
	return m
}
