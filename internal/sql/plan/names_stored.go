package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// noteRenaming records that an expression with these two names is bound to a column. For one with an alias, written is empty.
func noteRenaming(c *expr.Column, name, written string) {
	if written != "" && written != name {
		c.Renamings = append(slices.Clip(c.Renamings), expr.Renaming{Name: name, Written: written})
	}
}

// writtenAs finds a column without an alias whose name only differs from the given one because it is Spark's,
// as from_json(v).id differs from id. The first release gave such a column the shorter name, so scripts may still use that.
func (s scope) writtenAs(name string) (binding, bool) {
	for _, b := range s {
		for _, r := range b.column.Renamings {
			if r.Name == b.name && strings.EqualFold(r.Written, name) {
				return b, true
			}
		}
	}
	return binding{}, false
}

// aliasHint says how to give a name to the column that writtenAs finds for it. It is empty if there is none.
func (s scope) aliasHint(name string) string {
	b, ok := s.writtenAs(name)
	if !ok {
		return ""
	}
	return fmt.Sprintf("a column without an alias has Spark's name, here %s; where it is selected, add AS `%s`",
		b.name, strings.ReplaceAll(name, "`", "``"))
}

// checkNotMeant refuses a name that the scope lacks, if it may be meant for a column that writtenAs finds.
// It guards the places where the name would otherwise take another meaning without an error.
func (s scope) checkNotMeant(name, otherMeaning string, at fault.Position) error {
	hint := s.aliasHint(name)
	if hint == "" || indexFold(s.names(), name) >= 0 {
		return nil
	}
	return fault.Invalid(at, "AMBIGUOUS_REFERENCE", "%q could be meant for a column without an alias, but would be %s", name, otherMeaning).
		WithHint("%s, or any other alias if it is not meant", hint)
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
