package plan

import (
	"cmp"
	"fmt"

	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/sinks"
)

// A Notation prints columns and expressions as Explain does, for the physical plan that is made from a logical one.
type Notation struct{ printer printer }

// NewNotation returns a notation that knows the columns of a plan.
func NewNotation(root Node) Notation { return Notation{newPrinter(root, sinks.Append)} }

// Name labels those of some columns that the plan does not have. They are called _1, _2 and so on.
func (n Notation) Name(columns []*expr.Column) {
	const internal = "_"
	for _, c := range columns {
		if n.printer.names[c] == "" {
			n.printer.uses[internal]++
			n.printer.names[c] = cmp.Or(c.Name, fmt.Sprint(internal, n.printer.uses[internal]))
		}
	}
}

// Columns prints a list of columns.
func (n Notation) Columns(columns []*expr.Column) string { return n.printer.columns(columns) }

// Expr prints an expression that stands alone.
func (n Notation) Expr(e expr.Expr) string { return n.printer.top(e) }

// Items prints the items of a projection.
func (n Notation) Items(items []Named) string { return columnList(collect(items, n.printer.named)) }

// Measures prints a list of aggregates.
func (n Notation) Measures(measures []Measure) string {
	return columnList(collect(measures, n.printer.measure))
}

// SortKeys prints the terms of an ORDER BY.
func (n Notation) SortKeys(keys []SortKey) string {
	return columnList(collect(keys, n.printer.sortKey))
}

// Duration prints a number of microseconds.
func (Notation) Duration(micros int64) string { return durationText(micros) }
