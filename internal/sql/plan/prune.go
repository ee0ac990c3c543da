package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A columnPruner is a node that knows which columns of its inputs it can do without.
// Any other node is given all the columns of its inputs, in their original order.
type columnPruner interface {
	// pruneColumns returns a plan whose output includes the needed columns of the node, and may include others.
	// It prunes the inputs too, and may change the node in place.
	pruneColumns(needed columnSet) Node
}

// A rowGatherer is a node whose operator copies the selected rows of every column that it outputs.
// A projection of plain columns directly above it tells the operator which columns to skip.
type rowGatherer interface {
	gathersRows()
}

// pruneExactly returns a plan that outputs these columns of n, in this order, and computes no others.
func pruneExactly(n Node, columns []*expr.Column) Node {
	n = prune(n, setOf(columns))
	if p, ok := n.(*Project); ok {
		defined := definitions(p.Items)
		p.Items = collect(columns, func(c *expr.Column) Named { return Named{c, defined[c]} })
		return p
	}
	return selectColumns(n, columns)
}

// prune returns a plan that outputs the needed columns of n, in any order, and no others.
// If a node has to output more, a projection of plain columns directly above it drops them.
func prune(n Node, needed columnSet) Node {
	n = pruneWithin(n, needed)
	return selectColumns(n, keep(n.Output(), needed.has))
}

// pruneWithin is like prune, but adds no projection on top, so the result may output extra columns.
func pruneWithin(n Node, needed columnSet) Node {
	if pruner, ok := n.(columnPruner); ok {
		return pruner.pruneColumns(needed)
	}
	n.replaceInputs(func(input Node) Node { return pruneExactly(input, input.Output()) })
	return n
}

// pruneInputs prunes the inputs of n to the columns that its expressions read, those that it keeps for late rows,
// the needed ones that it passes through, and any extra ones. It returns n.
func pruneInputs(n Node, needed columnSet, extra ...*expr.Column) Node {
	wanted := setOf(slices.Concat(reads(n), LateColumns(n), keep(n.Output(), needed.has), extra))
	n.replaceInputs(func(input Node) Node { return prune(input, wanted) })
	return n
}

// neededOf returns items[i] for each i at which columns[i] is needed.
func neededOf[T any](items []T, columns []*expr.Column, needed columnSet) []T {
	var kept []T
	for i, c := range columns {
		if needed[c] {
			kept = append(kept, items[i])
		}
	}
	return kept
}
