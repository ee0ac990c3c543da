package physical

import (
	"slices"

	"github.com/arrowstream/arrowstream/arrowexec"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A Filter keeps the rows for which Condition is true. It copies only its own Columns of them.
type Filter struct {
	unary
	Condition expr.Expr
}

func (p *planner) lowerFilter(n *plan.Filter, required requirement) Node {
	var in Node
	if table, ok := n.Input.(*plan.Scan); ok && !table.Streaming && !expr.IsVolatile(n.Condition) {
		in = p.lowerWith(table, required, func() Node { return p.lowerScan(table, n.Condition) })
	} else {
		in = p.lowerWholeInput(n, required.order)
	}
	return p.filter(in, n.Condition, required.columns)
}

func (p *planner) filter(in Node, condition expr.Expr, wanted []*expr.Column) Node {
	props := in.Props()
	condition, fields := liftFields(condition, props.Columns)
	if len(fields) > 0 {
		in = p.project(in, append(passThrough(props.Columns), fields...))
	}
	n := &Filter{unary: p.above(in), Condition: condition}
	n.Columns = among(props.Columns, wanted, n.Order.Columns)
	return n
}

// liftFields gives each field of a struct column that e reads a column of its own, which costs no copy.
// A conjunct that only some rows reach then gathers just that field, and not the whole struct.
func liftFields(e expr.Expr, columns []*expr.Column) (lifted expr.Expr, fields []plan.Named) {
	lifted = expr.Replace(e, func(part expr.Expr) expr.Expr {
		call, ok := part.(*expr.Call)
		if !ok || call.Name != "field" {
			return nil
		}
		if c, ok := call.Args[0].(*expr.Column); !ok || !slices.Contains(columns, c) {
			return nil
		}
		fields = append(fields, computed(call))
		return fields[len(fields)-1].Column
	})
	return lifted, fields
}

func (n *Filter) describe(notation plan.Notation) string {
	return "Filter " + notation.Expr(n.Condition) + ": " + notation.Columns(n.Columns)
}

func (n *Filter) build(b *builder) pipeline {
	keep := indexesIn(n.inputColumns(), n.Columns)
	return b.evaluating(n, evaluation{exprs: []expr.Expr{n.Condition}, create: func() arrowexec.Operator {
		return arrowexec.NewFilter(b.env, b.compile(n.inputColumns(), expr.Conjuncts(n.Condition)...), keep)
	}})
}
