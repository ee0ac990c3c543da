package plan

import (
	"time"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// Optimize returns a cheaper plan with the same output columns. It does not change n.
//
// In a stream, optimization affects results as well as speed. A row that is filtered out below a
// watermark does not advance it, and an operator whose input has lost its event time drops no late
// rows. So filters and columns are moved exactly as Spark moves them.
func Optimize(n Node) Node {
	output := n.Output()
	n = rewriteAll(n, simplify) // a copy, which the later passes change in place
	n = pushFilters(n, nil)
	n = pruneExactly(n, output)
	walk(n, mergeInputs)
	n = pruneExactly(rewriteAll(n, simplify), output)
	narrowCalls(n, nil)
	return n
}

// operator binds an operator that the planner itself adds, and whose meaning does not depend on any
// setting. It returns nil if the operator does not accept the arguments' types.
func operator(name string, args ...expr.Expr) expr.Expr {
	call, err := functions.Binder{Settings: functions.Settings{ANSI: true, TimeZone: time.UTC}}.Call(name, args...)
	if err != nil {
		return nil
	}
	return call
}

// maxInlinedSize limits the nodes in an expression that is built by replacing columns with their definitions.
const maxInlinedSize = 500

// size counts the nodes of e.
func size(e expr.Expr) int {
	n := 1
	for _, child := range expr.Children(e) {
		n += size(child)
	}
	return n
}

// An inputMerger is a node that can absorb an input of its own kind.
type inputMerger interface {
	// mergeInputs changes the node in place. Its inputs have been merged already.
	mergeInputs()
}

func mergeInputs(n Node) {
	if merger, ok := n.(inputMerger); ok {
		merger.mergeInputs()
	}
}

// isCheap reports whether e needs no computation: it is a column, a constant, or a struct field of one.
func isCheap(e expr.Expr) bool {
	if call, ok := e.(*expr.Call); ok {
		return call.Name == "field" && isCheap(call.Args[0])
	}
	return is[*expr.Column](e) || is[*expr.Literal](e)
}
