package physical

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/names"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/plan"
)

// A LateTable describes the late rows of all a query's stateful operators. Its columns are
// those of the operators' inputs, merged by name and type, and then _source and _watermark.
type LateTable struct {
	// Plan starts as a table without rows. The caller may put projections over it, which fit it to its sink.
	Plan plan.Node

	columns []*expr.Column
	// targets says which of columns takes each column that an operator keeps for its late rows.
	targets map[*expr.Column]*expr.Column
}

// NewLateTable takes an optimized plan that has been through plan.KeepLateRows. It returns nil if no row can be late.
func NewLateTable(root plan.Node) *LateTable {
	t := &LateTable{targets: map[*expr.Column]*expr.Column{}}
	for n := range plan.Nodes(root) {
		kept := plan.LateColumns(n)
		for _, input := range n.Inputs() {
			t.addInput(among(kept, input.Output()))
		}
	}
	if t.columns == nil {
		return nil
	}
	t.addColumn("_source", types.String)
	t.addColumn("_watermark", types.Timestamp)
	t.Plan = &plan.Values{Leaf: plan.Leaf{Columns: t.columns}}
	return t
}

// addInput finds or adds a column of the table for each column of one operator's input.
func (t *LateTable) addInput(kept []*expr.Column) {
	var taken []*expr.Column
	for _, c := range kept {
		at := slices.IndexFunc(t.columns, func(target *expr.Column) bool {
			return strings.EqualFold(target.Name, c.Name) && target.T.Equal(c.T) && !slices.Contains(taken, target)
		})
		if at < 0 {
			at = len(t.columns)
			t.addColumn(c.Name, c.T)
		}
		t.targets[c] = t.columns[at]
		taken = append(taken, t.columns[at])
	}
}

func (t *LateTable) addColumn(name string, of *types.Type) {
	name = names.UniqueColumn(name, func(name string) bool {
		return slices.ContainsFunc(t.columns, func(c *expr.Column) bool { return strings.EqualFold(c.Name, name) })
	})
	t.columns = append(t.columns, &expr.Column{Name: name, T: of})
}

// row computes the table's columns from those that one input of an operator keeps. The others are NULL.
func (t *LateTable) row(kept []*expr.Column, source string, watermark *expr.Column) []plan.Named {
	items := passThrough(t.columns)
	for i, target := range t.columns {
		items[i].Expr = expr.Null(target.T)
		if at := slices.IndexFunc(kept, func(c *expr.Column) bool { return t.targets[c] == target }); at >= 0 {
			items[i].Expr = kept[at]
		}
	}
	items[len(items)-2].Expr = expr.String(source)
	items[len(items)-1].Expr = watermark
	return items
}
