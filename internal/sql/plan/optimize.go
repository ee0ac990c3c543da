package plan

import (
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// Optimize returns a cheaper plan with the same output columns. It leaves n as it is.
//
// In a stream this is more than a matter of speed. A row that is filtered out
// below a watermark does not advance it, and a step whose input has lost its
// event time drops nothing as late. So filters and columns move as they do in Spark.
func Optimize(n Node) Node {
	output := n.Output()
	n = simplifyPlan(n) // a copy, which the later passes change in place
	n = pushFilters(n, nil)
	n = mergeProjects(pruneExactly(n, output))
	n = pruneExactly(simplifyPlan(n), output)
	narrowCalls(n, nil)
	return n
}

func simplifyPlan(n Node) Node {
	n = rewrite(n, simplify)
	replaceInputs(n, simplifyPlan)
	return n
}

// operator binds an operator that the optimizer adds, whose meaning no setting changes. It returns nil if the types do not allow it.
func operator(name string, args ...expr.Expr) expr.Expr {
	call, err := functions.Binder{Settings: functions.Settings{ANSI: true, TimeZone: time.UTC}}.Call(name, args...)
	if err != nil {
		return nil
	}
	return call
}

// maxInlinedSize bounds an expression that is built by putting definitions in the place of columns.
const maxInlinedSize = 500

// mergeProjects joins adjacent projections, and adjacent unions, where that adds no work.
func mergeProjects(n Node) Node {
	replaceInputs(n, mergeProjects)
	switch n := n.(type) {
	case *Project:
		if lower, ok := n.Input.(*Project); ok {
			if items, ok := inline(n.Items, lower.Items); ok {
				n.Input, n.Items = lower.Input, items
			}
		}
	case *Union:
		var parts []Node
		for _, part := range n.Parts {
			parts = append(parts, unionParts(part)...)
		}
		n.Parts = parts
	}
	return n
}

// unionParts returns the parts of a union that n only renames, or else n.
func unionParts(n Node) []Node {
	inner := n
	if p, ok := n.(*Project); ok && slices.EqualFunc(p.Items, p.Input.Output(), func(item Named, c *expr.Column) bool { return item.Expr == expr.Expr(c) }) {
		inner = p.Input
	}
	if u, ok := inner.(*Union); ok {
		return u.Parts
	}
	return []Node{n}
}

// inline writes upper in terms of what lower reads, unless something would then be computed twice.
func inline(upper, lower []Named) ([]Named, bool) {
	defined, used := definitions(lower), columnSet{}
	merged := make([]Named, len(upper))
	for i, item := range upper {
		refused := expr.Any(item.Expr, func(part expr.Expr) bool {
			c, ok := part.(*expr.Column)
			if !ok || isCheap(defined[c]) {
				return false
			}
			again := used[c]
			used.add(c)
			// Inside another expression, a volatile one might be skipped for some rows.
			return again || part != item.Expr && (expr.IsVolatile(defined[c]) || size(defined[c])+size(item.Expr) > maxInlinedSize)
		})
		if refused {
			return nil, false
		}
		merged[i] = Named{item.Column, defined.apply(item.Expr)}
	}
	return merged, true
}

// isCheap reports whether e only picks out a value that is there already.
func isCheap(e expr.Expr) bool {
	if call, ok := e.(*expr.Call); ok {
		return call.Name == "field" && isCheap(call.Args[0])
	}
	return is[*expr.Column](e) || is[*expr.Literal](e)
}
