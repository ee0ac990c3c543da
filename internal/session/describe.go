package session

import (
	"github.com/arrowstream/arrowstream/internal/base/secret"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
)

// An inspector replaces an analyzed plan with a table that describes it, as DESCRIBE and EXPLAIN do.
type inspector func(plan.Node) (plan.Node, error)

// describeColumns is the inspector of DESCRIBE.
func describeColumns(n plan.Node) (plan.Node, error) {
	table := textTable("col_name", "data_type", "comment")
	for _, field := range stream.SchemaOf(n).Fields {
		table.Rows = append(table.Rows, []expr.Expr{expr.String(field.Name), expr.String(field.Type.String()), expr.Null(types.String)})
	}
	return table, nil
}

// explainPlan returns the inspector of EXPLAIN, which refuses a query that could not run in the output mode.
func explainPlan(mode sinks.Mode, secrets *secret.Set) inspector {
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

// textTable returns an empty table with string columns of these names.
func textTable(names ...string) *plan.Values {
	table := &plan.Values{}
	for _, name := range names {
		table.Columns = append(table.Columns, &expr.Column{Name: name, T: types.String})
	}
	return table
}
