package arrowstream

import (
	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
)

// An about turns a plan into a table that tells of it, as DESCRIBE and EXPLAIN do.
type about func(plan.Node) (plan.Node, error)

func describe(n plan.Node) (plan.Node, error) {
	table := textTable("col_name", "data_type", "comment")
	for _, field := range stream.SchemaOf(n).Fields {
		table.Rows = append(table.Rows, []expr.Expr{expr.String(field.Name), expr.String(field.Type.String()), expr.Null(types.String)})
	}
	return table, nil
}

func explain(mode sinks.Mode, secrets *secret.Set) about {
	return func(n plan.Node) (plan.Node, error) {
		if err := plan.Check(n, mode); err != nil {
			return nil, err
		}
		optimized := plan.Optimize(n)
		if err := plan.CheckJoins(optimized); err != nil {
			return nil, err
		}
		table := textTable("plan")
		table.Rows = [][]expr.Expr{{expr.String(secrets.Hide(plan.Explain(optimized, mode)))}}
		return table, nil
	}
}

func textTable(names ...string) *plan.Values {
	table := &plan.Values{}
	for _, name := range names {
		table.Columns = append(table.Columns, &expr.Column{Name: name, T: types.String})
	}
	return table
}
