package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sources"
)

// find searches n and the nodes below it in preorder, and returns the first that passes the test, or nil.
func find(n Node, test func(Node) bool) Node {
	if test(n) {
		return n
	}
	for _, input := range n.Inputs() {
		if found := find(input, test); found != nil {
			return found
		}
	}
	return nil
}

// walk visits each node of a plan after its inputs.
func walk(n Node, visit func(Node)) {
	for _, input := range n.Inputs() {
		walk(input, visit)
	}
	visit(n)
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

// ownExprs returns the expressions that n itself evaluates over its inputs.
func ownExprs(n Node) []expr.Expr {
	var exprs []expr.Expr
	rewrite(n, func(e expr.Expr) expr.Expr {
		exprs = append(exprs, e)
		return e
	})
	return exprs
}

// reads returns the columns that the expressions of n read.
func reads(n Node) []*expr.Column { return expr.Columns(ownExprs(n)...) }

// freeColumns returns the columns that a plan reads but does not produce. They belong to the enclosing queries.
func freeColumns(n Node) []*expr.Column {
	var read []*expr.Column
	produced := columnSet{}
	find(n, func(n Node) bool {
		read = append(read, reads(n)...)
		produced.add(n.Output()...)
		return false
	})
	return keep(expr.Columns(asExprs(read)...), func(c *expr.Column) bool { return !produced[c] })
}

// AnyExpr reports whether the test holds for an expression of n itself, or for any part of one.
func AnyExpr(n Node, test func(expr.Expr) bool) bool {
	return slices.ContainsFunc(ownExprs(n), func(e expr.Expr) bool { return expr.Any(e, test) })
}

// IsVolatile reports whether n itself evaluates a nondeterministic function, such as rand.
func IsVolatile(n Node) bool { return slices.ContainsFunc(ownExprs(n), expr.IsVolatile) }

// IsStreaming reports whether n reads a stream.
func IsStreaming(n Node) bool {
	return scansStream(n) || slices.ContainsFunc(n.Inputs(), IsStreaming)
}

// StreamOf returns the position at which a plan reads a source as a stream, if it does.
func StreamOf(n Node, source sources.Source) (at fault.Position, found bool) {
	return scanOf(n, source, true)
}

// ReadsTable reports whether a plan reads a source as a static table rather than as a stream.
func ReadsTable(n Node, source sources.Source) bool {
	_, found := scanOf(n, source, false)
	return found
}

// WatermarksStream reports whether a plan has a watermark on rows that are streamed from the source.
func WatermarksStream(n Node, source sources.Source) bool {
	return find(n, func(n Node) bool {
		if !isWatermark(n) {
			return false
		}
		_, found := scanOf(n, source, true)
		return found
	}) != nil
}

func scanOf(n Node, source sources.Source, streaming bool) (at fault.Position, found bool) {
	scan, found := find(n, func(n Node) bool {
		scan, ok := n.(*Scan)
		return ok && scan.Streaming == streaming && scan.Source == source
	}).(*Scan)
	if found {
		at = scan.Position
	}
	return at, found
}
