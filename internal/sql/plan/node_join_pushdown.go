package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// pushFilters moves each conjunct of ON, and each predicate from above, to one side of the join if it reads
// only that side. It then extracts the join's keys from the conjuncts that remain.
func (j *Join) pushFilters(where []predicate) Node {
	left, right := setOf(j.Left.Output()), setOf(j.Right.Output())
	j.Kind = narrowKind(j.Kind, rejectsNulls(where, left), rejectsNulls(where, right))

	on := predicates(written, expr.Conjuncts(j.Condition)...)
	if j.Kind == Inner {
		on = append(on, where...)
		where = nil
	}
	// ON may move to a side whose unmatched rows are dropped. WHERE may move to a side that is never padded with NULLs.
	onLeft := j.Kind == Inner || j.Kind == LeftSemi || j.Kind == RightOuter
	onRight := j.Kind != RightOuter && j.Kind != FullOuter
	toLeft, _ := splitPredicates(j, on, func(e expr.Expr) bool { return onLeft && left.covers(e) })
	toRight, _ := splitPredicates(j, on, func(e expr.Expr) bool { return onRight && right.covers(e) })
	rest := keep(on, func(p predicate) bool { return !slices.Contains(toLeft, p) && !slices.Contains(toRight, p) })

	var moved []predicate
	switch j.Kind {
	case LeftOuter, LeftSemi, LeftAnti:
		moved, where = splitPredicates(j, where, left.covers)
		toLeft = append(toLeft, moved...)
	case RightOuter:
		moved, where = splitPredicates(j, where, right.covers)
		toRight = append(toRight, moved...)
	}

	conjuncts := exprsOf(keep(rest, isWritten))
	if IsStreaming(j) {
		equal := equalColumns(conjuncts)
		fromLeft := slices.Concat(constraints(j.Left), exprsOf(toLeft))
		fromRight := slices.Concat(constraints(j.Right), exprsOf(toRight))
		needed := notNulls(j, conjuncts...)
		if LateColumns(j) != nil { // a row without an event time must reach the join, to be reported as late
			needed = keep(needed, func(e expr.Expr) bool { return len(eventTimes(expr.Columns(e))) == 0 })
		}
		inferred := func(side columnSet, fromOther []expr.Expr) []predicate {
			return predicates(implied, keep(slices.Concat(needed, inferAcrossJoin(fromOther, equal, side)), side.covers)...)
		}
		if onLeft {
			toLeft = append(toLeft, inferred(left, fromRight)...)
		}
		if onRight {
			toRight = append(toRight, inferred(right, fromLeft)...)
		}
	}
	if joinsStreams(j) {
		toLeft, toRight = markObservable(toLeft), markObservable(toRight)
	}
	j.Left, j.Right = pushFilters(j.Left, toLeft), pushFilters(j.Right, toRight)
	j.takeKeys(conjuncts, left, right)
	return filter(j, where)
}

// rejectsNulls reports whether the predicates drop every row in which all columns of one side are NULL.
func rejectsNulls(preds []predicate, side columnSet) bool {
	return slices.ContainsFunc(preds, func(p predicate) bool {
		nulls := substitution{}
		for _, c := range keep(expr.Columns(p.Expr), side.has) {
			nulls[c] = expr.Null(c.T)
		}
		return len(nulls) > 0 && neverTrue(simplify(nulls.apply(p.Expr)))
	})
}

// narrowKind simplifies an outer join whose NULL-padded rows would be dropped by a filter above it.
func narrowKind(kind JoinKind, needsLeft, needsRight bool) JoinKind {
	switch {
	case kind == LeftOuter && needsRight, kind == RightOuter && needsLeft, kind == FullOuter && needsLeft && needsRight:
		return Inner
	case kind == FullOuter && needsLeft:
		return LeftOuter
	case kind == FullOuter && needsRight:
		return RightOuter
	}
	return kind
}

// takeKeys sets the join's keys to the equalities between its two sides, and its condition to the other conjuncts.
func (j *Join) takeKeys(conjuncts []expr.Expr, left, right columnSet) {
	var rest []expr.Expr
	for _, conjunct := range conjuncts {
		key, ok := joinKey(conjunct, left, right)
		// A key is computed for every row. So an equality that can fail stays in the condition if an earlier conjunct tests its columns.
		held := expr.CanFail(conjunct) && setOf(expr.Columns(rest...)).touches(conjunct)
		if ok && !held {
			j.Keys = append(j.Keys, key)
		} else if !isBool(conjunct, true) {
			rest = append(rest, conjunct)
		}
	}
	j.Condition = expr.Conjoin(rest)
}

// joinKey reports whether e is an equality between an expression over left and one over right, and if so returns it as a key.
func joinKey(e expr.Expr, left, right columnSet) (JoinKey, bool) {
	call, ok := e.(*expr.Call)
	if !ok || call.Name != "=" && call.Name != "<=>" || expr.IsVolatile(call) {
		return JoinKey{}, false
	}
	key := JoinKey{call.Args[0], call.Args[1], call.Name == "<=>"}
	if right.touches(key.Left) {
		key.Left, key.Right = key.Right, key.Left
	}
	return key, key.Left.Type().Equal(key.Right.Type()) &&
		left.touches(key.Left) && left.covers(key.Left) && right.touches(key.Right) && right.covers(key.Right)
}

// equalColumns returns, in both orders, the pairs of columns that the conjuncts equate.
func equalColumns(conjuncts []expr.Expr) [][2]*expr.Column {
	var pairs [][2]*expr.Column
	for _, conjunct := range conjuncts {
		if call, ok := conjunct.(*expr.Call); ok && call.Name == "=" {
			a, _ := call.Args[0].(*expr.Column)
			b, _ := call.Args[1].(*expr.Column)
			if a != nil && b != nil && a.T.Equal(b.T) {
				pairs = append(pairs, [2]*expr.Column{a, b}, [2]*expr.Column{b, a})
			}
		}
	}
	return pairs
}

// inferAcrossJoin derives predicates for one side of a join from those known of the other: with l.k = r.k, l.k > 5 gives r.k > 5. A
// predicate that can fail is skipped, because this side may hold values that it was never meant to be evaluated on.
func inferAcrossJoin(facts []expr.Expr, equal [][2]*expr.Column, side columnSet) []expr.Expr {
	across := substitution{}
	for _, pair := range equal {
		if side[pair[1]] {
			across[pair[0]] = pair[1]
		}
	}
	var mirrored []expr.Expr
	for _, fact := range facts {
		if e := across.apply(fact); side.touches(e) && side.covers(e) && !expr.CanFail(e) && !expr.IsVolatile(e) && !containsExpr(mirrored, e) {
			mirrored = append(mirrored, e)
		}
	}
	return mirrored
}
