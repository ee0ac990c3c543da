package physical

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/join"
)

// A StaticJoin joins its input with a table that it holds in memory, and that all workers share. It needs no exchange.
type StaticJoin struct {
	unary
	// Logical has the table as its right side.
	Logical *plan.Join
	// Table gives, in a single partition, the table's keys and then the columns that are Held.
	Table Node
	Held  []*expr.Column
	// Keys are the input's. NullSafe says for each whether NULL equals NULL.
	Keys     []expr.Expr
	NullSafe []bool
	// Refreshes means that the input is a stream, and that the table must be loaded again when it may have changed.
	Refreshes bool
}

// Inputs returns the rows to join, and then the table.
func (j *StaticJoin) Inputs() []Node { return []Node{j.Input, j.Table} }

var staticJoinKinds = map[plan.JoinKind]join.Kind{
	plan.Inner: join.Inner, plan.LeftOuter: join.LeftOuter, plan.LeftSemi: join.LeftSemi, plan.LeftAnti: join.LeftAnti,
}

func (p *planner) lowerJoin(n *plan.Join, required requirement) Node {
	switch {
	case plan.IsStreaming(n.Left) && plan.IsStreaming(n.Right):
		return p.streamJoin(n, required)
	case n.Kind == plan.RightOuter:
		return p.staticJoin(n.Mirrored(plan.LeftOuter), required)
	case plan.IsStreaming(n.Right):
		return p.staticJoin(n.Mirrored(plan.Inner), required)
	case n.Kind == plan.FullOuter:
		return p.fullJoin(n, required)
	}
	return p.staticJoin(n, required)
}

// fullJoin plans a full outer join of two tables as their left join, and then the right rows that have no match.
func (p *planner) fullJoin(n *plan.Join, required requirement) Node {
	left := *n
	left.Kind = plan.LeftOuter
	columns := among(n.Output(), required.columns)
	matched := p.unionPart(p.staticJoin(&left, required), columns)

	unmatched := p.staticJoin(n.Mirrored(plan.LeftAnti), required)
	padded := passThrough(columns)
	for i, c := range columns {
		if !slices.Contains(n.Right.Output(), c) {
			padded[i].Expr = expr.Null(c.T)
		}
	}
	return p.union(columns, matched, p.unionPart(p.project(unmatched, padded), columns))
}

// staticJoin plans a join whose right side is the table.
func (p *planner) staticJoin(n *plan.Join, required requirement) Node {
	j := &StaticJoin{Logical: n}
	var tableKeys []plan.Named
	for _, key := range n.Keys {
		j.Keys = append(j.Keys, key.Left)
		j.NullSafe = append(j.NullSafe, key.NullSafe)
		tableKeys = append(tableKeys, computed(key.Right))
	}
	needed := slices.Concat(required.columns, expr.Columns(n.Condition))
	j.unary = p.above(p.lower(n.Left, requirement{columns: slices.Concat(needed, expr.Columns(j.Keys...)), order: required.order}))

	j.Held = among(n.Right.Output(), needed)
	items := slices.Concat(tableKeys, passThrough(j.Held))
	table := p.lower(n.Right, requirement{columns: n.Right.Output(), order: required.order})
	j.Table = p.pick(p.gather(p.project(table, items)), columnsOf(items))
	j.Refreshes = plan.IsStreaming(n.Left) && mayChange(n.Right)

	j.Columns = among(j.Columns, required.columns, j.Order.Columns)
	if n.Kind == plan.Inner || n.Kind == plan.LeftOuter {
		joined := among(j.Held, required.columns)
		j.Columns = append(j.Columns, joined...)
		j.Order = j.Order.multiplied(joined...)
		if order := table.Props().Order; order.Kind == Unordered || order.IsPartial {
			j.Order.IsPartial = true
		}
	}
	return j
}

// mayChange reports whether a plan that reads no stream may give other rows in a later micro-batch.
func mayChange(static plan.Node) bool {
	for scan := range plan.Scans(static) {
		if scan.Description.Changes {
			return true
		}
	}
	return plan.ReadsClock(static)
}

func (j *StaticJoin) describe(n plan.Notation) string {
	text := "StaticJoin " + j.Logical.Kind.String()
	for i, key := range j.Keys {
		text += describeJoinKey(n, i, key, j.Table.Props().Columns[i], j.NullSafe[i])
	}
	if j.Logical.Condition != nil {
		text += " where " + n.Expr(j.Logical.Condition)
	}
	if j.Refreshes {
		text += ", refreshed"
	}
	return text + ": " + n.Columns(j.Columns)
}

// describeJoinKey prints the ith equality of a join, with the text that comes before it.
func describeJoinKey(n plan.Notation, i int, left, right expr.Expr, nullSafe bool) string {
	before, equals := ", ", " = "
	if i == 0 {
		before = " on "
	}
	if nullSafe {
		equals = " <=> "
	}
	return before + n.Expr(left) + equals + n.Expr(right)
}

func (j *StaticJoin) build(b *builder) pipeline {
	pair, conditions := slices.Concat(j.inputColumns(), j.Held), expr.Conjuncts(j.Logical.Condition)
	var table *join.Table
	out, create := b.catching(b.build(j.Input), j.inputColumns(), evaluation{
		exprs:       slices.Concat(j.Keys, conditions),
		failsMidway: slices.ContainsFunc(conditions, expr.CanFail),
		create: func() arrowexec.Operator {
			return join.NewStatic(b.env, table, join.StaticOptions{
				Kind:       staticJoinKinds[j.Logical.Kind],
				Keys:       b.compile(j.inputColumns(), j.Keys...),
				Conditions: b.compile(pair, conditions...),
				Keep:       indexesIn(pair, j.Columns),
			})
		},
	})
	// The operators are made each time that the table is loaded.
	operators := make([]arrowexec.Operator, b.partitions(j))
	out.flow = pipe(out.flow, operators, b.meter(j))
	b.addStaticSide(j, func(rows arrowexec.Batch) {
		table = join.NewTable(rows, j.NullSafe)
		copy(operators, makeEach(len(operators), create))
	})
	return out
}
