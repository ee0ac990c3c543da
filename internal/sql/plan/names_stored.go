package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// noteRenaming records that an expression with these two names is bound to a column. For one with an alias, written is empty.
func noteRenaming(c *expr.Column, name, written string) {
	if written != "" && written != name {
		c.Renamings = append(slices.Clip(c.Renamings), expr.Renaming{Name: name, Written: written})
	}
}

// Renamings returns the renamings that show in the rows of a plan which has not been optimized. They show either as the names
// of its columns, or as the names of struct fields, which to_json and the like also turn into data.
func Renamings(root Node) (inColumns, inFields []expr.Renaming) {
	columns, fields := map[string]bool{}, builtFields(root)
	for _, c := range root.Output() {
		columns[c.Name] = true
	}
	seen := map[expr.Renaming]bool{}
	for n := range Nodes(root) {
		for _, c := range n.Output() {
			for _, r := range c.Renamings {
				switch {
				case seen[r]:
				case fields[r.Name]:
					inFields = append(inFields, r)
				case columns[r.Name]:
					inColumns = append(inColumns, r)
				}
				seen[r] = true
			}
		}
	}
	return inColumns, inFields
}

// builtFields returns the names of the fields of all the structs that a plan builds from named values.
func builtFields(root Node) map[string]bool {
	names := map[string]bool{}
	collectNames := func(e expr.Expr) bool {
		var fields []types.Field
		switch call, ok := e.(*expr.Call); {
		case ok && call.Name == "named_struct":
			fields = call.T.Fields
		case ok && call.Name == "arrays_zip":
			fields = call.T.Elem.Fields
		}
		for _, f := range fields {
			names[f.Name] = true
		}
		return false
	}
	for n := range Nodes(root) {
		AnyExpr(n, collectNames)
	}
	return names
}
