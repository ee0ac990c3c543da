package plan

import (
	"cmp"
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// Spark's defaults for the limits of a recursive query.
const (
	defaultRecursionLevels = 100
	defaultRecursionRows   = 1_000_000
)

// notUsedYet is the entry in analyzer.firstCalls of a WITH query that has not been resolved.
const notUsedYet = -1

// withTables returns env with the queries of a WITH clause added.
func (a *analyzer) withTables(q *sql.With, env environment) environment {
	for _, table := range q.Tables {
		table = new(*table) // Each use of a view has WITH queries of its own.
		a.firstCalls[table] = notUsedYet
		env.with = &withTable{table, env}
	}
	return env
}

// numberCallsAlike gives the calls in each use of a WITH query the numbers that they had in its first. A call's number
// decides its random values, so all uses then have the same rows. It returns the function to call after the use.
func (a *analyzer) numberCallsAlike(q *sql.Alias) (end func()) {
	first, isWithQuery := a.firstCalls[q]
	if !isWithQuery {
		return func() {}
	}
	before := a.calls
	if first == notUsedYet {
		first = before
		a.firstCalls[q] = first
	}
	a.calls = first
	return func() { a.calls += before - first }
}

// recursive resolves a query of WITH RECURSIVE. It is a recursion if it has the form anchor UNION ALL step, and step reads it.
func (a *analyzer) recursive(q *sql.Recursive, env environment) (*relation, error) {
	loop := &Loop{Name: q.Name}
	var anchor *relation
	self := &sql.Derived{At: q.At, Input: &sql.OneRow{At: q.At}, Build: func(sql.Query, []types.Field) (sql.Query, error) {
		if anchor == nil {
			return nil, fault.Invalid(q.Pos(), "INVALID_RECURSIVE_CTE", "%q reads itself before it has any rows", q.Name).
				WithHint("write it as a first query that does not read it, UNION ALL, and a query that does")
		}
		columns := collect(anchor.scope.visible(), func(b binding) *expr.Column { return &expr.Column{Name: b.name, T: b.column.T} })
		for i := range min(len(columns), len(q.Columns)) {
			columns[i].Name = q.Columns[i]
		}
		return &sql.Resolved{At: q.At, Relation: relationOf(&PreviousLevel{Leaf{columns}, loop})}, nil
	}}
	env.with = &withTable{&sql.Alias{At: q.At, Input: self, Name: q.Name, Columns: q.Columns}, env}

	body := q.Body
	for with, ok := body.(*sql.With); ok; with, ok = body.(*sql.With) {
		env, body = a.withTables(with, env), with.Body
	}
	distinct, isDistinct := body.(*sql.Distinct)
	union, ok := body.(*sql.Union)
	if isDistinct {
		union, ok = distinct.Input.(*sql.Union)
	}
	if !ok {
		return a.query(body, env)
	}
	anchor, err := a.query(union.Left, env)
	if err != nil {
		return nil, err
	}
	step, err := a.query(union.Right, env)
	if err != nil {
		return nil, err
	}
	var both sql.Query = &sql.Union{At: union.At, Left: &sql.Resolved{Relation: anchor}, Right: &sql.Resolved{Relation: step}}
	switch isRecursive := loop.isReadBy(step.node); {
	case isRecursive && isDistinct:
		return nil, fault.Invalid(union.Pos(), "UNION_NOT_SUPPORTED_IN_RECURSIVE_CTE", "a recursive query cannot use UNION without ALL").
			WithHint("write UNION ALL, and end the recursion with WHERE")
	case isRecursive:
		return a.recursion(q, loop, anchor.sealed(), step.sealed())
	case isDistinct:
		both = &sql.Distinct{At: union.At, Input: both}
	}
	return a.query(both, env)
}

func (a *analyzer) recursion(q *sql.Recursive, loop *Loop, anchor, step *relation) (*relation, error) {
	if err := loop.checkStep(step.node, q.Pos()); err != nil {
		return nil, err
	}
	pairs, err := pairColumns(&sql.Union{At: q.At}, "union", anchor.scope.visible(), step.scope.visible())
	if err != nil {
		return nil, err
	}
	first, next := &Project{Unary: Unary{anchor.node}}, &Project{Unary: Unary{step.node}}
	n := &Recursion{
		Anchor: first, Step: next, Loop: loop, Position: q.Pos(),
		MaxLevels: cmp.Or(q.MaxLevels, a.settings.RecursionLevels, defaultRecursionLevels),
		MaxRows:   cmp.Or(a.settings.RecursionRows, defaultRecursionRows),
	}
	fns := a.functions(q.Pos())
	for i, pair := range pairs {
		if len(q.Columns) == len(pairs) {
			pair.name = q.Columns[i]
		}
		// The step has been resolved with the anchor's types, so those cannot widen.
		t, given := pair.values[0].Type(), pair.values[1].Type()
		if common, ok := fns.CommonType(t, given); !ok || !common.Equal(t) {
			return nil, fault.Invalid(q.Pos(), "CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE",
				"the column %q starts as %s, but the recursion makes it %s", pair.name, t, given).WithHint("CAST it before UNION ALL")
		}
		value, err := fns.Cast(pair.values[1], t)
		if err != nil {
			return nil, err
		}
		first.Items = append(first.Items, Named{&expr.Column{Name: pair.name, T: t}, pair.values[0]})
		next.Items = append(next.Items, Named{&expr.Column{Name: pair.name, T: t}, value})
		n.Columns = append(n.Columns, &expr.Column{Name: pair.name, T: t})
	}
	return relationOf(n), nil
}

func (l *Loop) isReadBy(n Node) bool {
	return find(n, func(n Node) bool {
		previous, ok := n.(*PreviousLevel)
		return ok && previous.Loop == l
	}) != nil
}

// checkStep refuses a step in which the absence of rows from the previous level could make rows, as the SQL standard does.
func (l *Loop) checkStep(step Node, at fault.Position) error {
	if find(step, IsVolatile) != nil {
		return sql.Unsupported(at, "a random value in the recursive part of a query", "derive one from the row, as with xxhash64")
	}
	for n := range Nodes(step) {
		var forbidden []Node
		switch n := n.(type) {
		case *Aggregate:
			if len(n.Measures) > 0 {
				forbidden = n.Inputs()
			}
		case *Over, *Sort:
			forbidden = n.Inputs()
		case *Join:
			if n.Kind == RightOuter || n.Kind == FullOuter {
				forbidden = append(forbidden, n.Left)
			}
			if n.Kind != Inner && n.Kind != RightOuter {
				forbidden = append(forbidden, n.Right)
			}
		}
		if slices.ContainsFunc(forbidden, l.isReadBy) {
			return fault.Invalid(at, "INVALID_RECURSIVE_REFERENCE.PLACE",
				"%q cannot read itself under an aggregate, OVER or ORDER BY, in a subquery, or on the optional side of a join", l.Name).
				WithHint("do that in the query that uses it")
		}
	}
	return nil
}
