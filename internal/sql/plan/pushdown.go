package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// A predicate is a conjunct that is being pushed down the plan. A list of predicates is in the order of evaluation.
type predicate struct {
	expr.Expr
	reason reason
}

// A reason says why a predicate exists, which decides whether it is evaluated.
type reason uint8

const (
	// written predicates come from the query, and are always evaluated.
	written reason = iota
	// implied predicates are inferred. They reject only rows that a node above will drop anyway, so they are not evaluated.
	implied
	// observable predicates are implied ones that have moved below a watermark or a stateful node. They are evaluated,
	// because the rows that they reject would otherwise advance the watermark or be kept as state.
	observable
)

func predicates(reason reason, exprs ...expr.Expr) []predicate {
	return collect(exprs, func(e expr.Expr) predicate { return predicate{e, reason} })
}

func exprsOf(preds []predicate) []expr.Expr {
	return collect(preds, func(p predicate) expr.Expr { return p.Expr })
}

func isWritten(p predicate) bool { return p.reason == written }

// A filterPusher is a node that lets some filters move below it. Any other node is a barrier, which is
// right for nodes such as Limit, Deduplicate, Over and Observe, whose results depend on all the rows that they see.
type filterPusher interface {
	// pushFilters returns a plan for the node's rows filtered by preds. It pushes filters down
	// within the inputs too, and may change the node in place.
	pushFilters(preds []predicate) Node
}

// pushFilters returns n filtered by preds, with every filter as low as it can go.
func pushFilters(n Node, preds []predicate) Node {
	if pusher, ok := n.(filterPusher); ok {
		return pusher.pushFilters(preds)
	}
	n.replaceInputs(func(input Node) Node { return pushFilters(input, nil) })
	return filter(n, preds)
}

// filter returns n under a Filter of those predicates that must be evaluated, or n itself if there are none.
func filter(n Node, preds []predicate) Node {
	conjuncts := keep(exprsOf(keep(preds, isWritten)), func(e expr.Expr) bool { return !isBool(e, true) })
	known := setOf(strictColumns(conjuncts...))
	for _, p := range preds {
		if p.reason != observable || containsExpr(conjuncts, p.Expr) || isBool(p.Expr, true) {
			continue
		}
		if call, ok := p.Expr.(*expr.Call); ok && call.Name == "isnotnull" {
			if c, ok := call.Args[0].(*expr.Column); ok && known[c] {
				continue
			}
		}
		conjuncts = append(conjuncts, p.Expr)
	}
	if len(conjuncts) == 0 {
		return n
	}
	return &Filter{Unary{n}, expr.Conjoin(conjuncts)}
}

// splitPredicates separates the predicates that may move below n from those that must stay above it.
func splitPredicates(n Node, preds []predicate, canMove func(expr.Expr) bool) (down, stay []predicate) {
	for _, p := range preds {
		if canMove(p.Expr) && !expr.IsVolatile(p.Expr) && !guarded(n, p, stay) {
			down = append(down, p)
		} else {
			stay = append(stay, p)
		}
	}
	return down, stay
}

// anyPredicate is the argument of divide for a node that holds no predicate back itself.
func anyPredicate(expr.Expr) bool { return true }

// guarded reports whether p could fail if it were evaluated before the earlier predicates, as a / b > 1 could before b <> 0. In a
// stream the position of p affects the watermark, so there only a predicate that shares a column with p holds it back.
func guarded(n Node, p predicate, earlier []predicate) bool {
	guards := exprsOf(keep(earlier, isWritten))
	if len(guards) == 0 || !expr.CanFail(p.Expr) {
		return false
	}
	return !IsStreaming(n) || setOf(expr.Columns(guards...)).touches(p.Expr)
}

// markObservable turns implied predicates into observable ones.
func markObservable(preds []predicate) []predicate {
	return collect(preds, func(p predicate) predicate {
		if p.reason == implied {
			p.reason = observable
		}
		return p
	})
}

// substitute applies s to the predicates, simplifies them, and splits them into conjuncts again.
func substitute(preds []predicate, s substitution) []predicate {
	var result []predicate
	for _, p := range preds {
		result = append(result, predicates(p.reason, expr.Conjuncts(simplify(s.apply(p.Expr)))...)...)
	}
	return result
}

// pushThrough pushes filters through a node that has one input and passes on that input's columns.
// The implications are predicates over the input that hold for every row which the node does not drop.
func pushThrough(n Node, preds []predicate, implications []expr.Expr) Node {
	down, stay := splitPredicates(n, preds, setOf(n.Inputs()[0].Output()).covers)
	down = append(down, predicates(implied, implications...)...)
	n.replaceInputs(func(input Node) Node { return pushFilters(input, down) })
	return filter(n, stay)
}

// splitByDefinitions is splitPredicates for a node that computes items. A predicate that moves below the node has to compute those
// items again. That is done only if they are cheap, or if filtering earlier affects a watermark or state.
func splitByDefinitions(n, below Node, items []Named, preds []predicate) (down, stay []predicate) {
	if len(preds) == 0 {
		return nil, nil
	}
	if slices.ContainsFunc(items, func(item Named) bool { return expr.IsVolatile(item.Expr) }) {
		return nil, preds
	}
	defined, available := definitions(items), setOf(columnsOf(items))
	down, stay = splitPredicates(n, preds, func(e expr.Expr) bool {
		if !available.covers(e) {
			return false
		}
		added := 0
		expr.Any(e, func(part expr.Expr) bool {
			if c, ok := part.(*expr.Column); ok && !isCheap(defined[c]) {
				added += size(defined[c])
			}
			return false
		})
		return added == 0 || size(e)+added <= maxInlinedSize && find(below, affectedByRows) != nil
	})
	return substitute(down, defined), stay
}

// affectedByRows reports whether a row that passes through n has a lasting effect, on a watermark or on state.
func affectedByRows(n Node) bool {
	j, isJoin := n.(*Join)
	return isWatermark(n) || aggregatesStream(n) || isJoin && joinsStreams(j)
}

// strictColumns returns the columns for which a NULL value makes one of the expressions NULL, or makes an IS NOT NULL false.
func strictColumns(exprs ...expr.Expr) []*expr.Column {
	var found []expr.Expr
	var visit func(expr.Expr)
	visit = func(e expr.Expr) {
		if call, ok := e.(*expr.Call); ok && call.Strict {
			for _, arg := range call.Args {
				visit(arg)
			}
		} else if is[*expr.Column](e) {
			found = append(found, e)
		}
	}
	for _, e := range exprs {
		if call, ok := e.(*expr.Call); ok && call.Name == "isnotnull" {
			e = call.Args[0]
		}
		visit(e)
	}
	return expr.Columns(found...)
}

// notNulls returns the IS NOT NULL predicates that follow from n dropping the rows in which one of the
// expressions is NULL. They matter only in a stream, so a batch query gets none.
func notNulls(n Node, exprs ...expr.Expr) []expr.Expr {
	if !IsStreaming(n) {
		return nil
	}
	return collect(strictColumns(exprs...), func(c *expr.Column) expr.Expr { return operator("isnotnull", c) })
}

// A constrainer is a node that adds to, or takes from, what is known about the rows of its inputs.
// Of the other nodes, one with a single input preserves that knowledge, and one with several inputs discards it.
type constrainer interface {
	constraints() []expr.Expr
}

// constraints returns conjuncts that hold for every row of n. They may refer to columns that n no longer outputs.
func constraints(n Node) []expr.Expr {
	if node, ok := n.(constrainer); ok {
		return node.constraints()
	}
	if inputs := n.Inputs(); len(inputs) == 1 {
		return constraints(inputs[0])
	}
	return nil
}
