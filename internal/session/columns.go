package session

import (
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
)

// mergeColumns adds a flow's columns to the table's, matching them by name.
// If the table declares its columns, it only checks that the flow's can be stored in those.
func (n *node) mergeColumns(flow QuerySpec, given *types.Type) error {
	isDeclared := n.Columns != nil
	for i, field := range given.Fields {
		switch at := types.Struct(n.columns...).Index(field.Name); {
		case given.Index(field.Name) != i:
			return fault.Invalid(flow.Position, "COLUMN_ALREADY_EXISTS", "this query has two columns named %q", field.Name).
				WithHint("rename one with AS")
		case at < 0 && isDeclared:
			return n.undeclaredColumnError(flow.Position, field.Name)
		case at < 0:
			n.columns = append(n.columns, field)
		case isDeclared:
			binder := functions.Binder{Settings: flow.Frame.settings.Settings, Position: flow.Position}
			if _, err := binder.Store(&expr.Column{T: field.Type}, n.columns[at].Type); err != nil {
				return fault.Invalid(flow.Position, "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
					"the column %q of %q is %s, and cannot store this query's, which is %s", field.Name, n.name(), n.columns[at].Type, field.Type).
					WithHint("add a CAST, or declare another type")
			}
		case field.Type.Kind == types.KindNull: // An untyped NULL fits any column.
		case n.columns[at].Type.Kind == types.KindNull:
			n.columns[at].Type = field.Type
		case !n.columns[at].Type.Equal(field.Type):
			return fault.Invalid(flow.Position, "UNABLE_TO_INFER_PIPELINE_TABLE_SCHEMA",
				"the column %q of %q is %s in this flow, and %s in an earlier one", field.Name, n.name(), field.Type, n.columns[at].Type).
				WithHint("CAST one to the other's type, or declare the table's columns")
		}
	}
	return nil
}

func (n *node) undeclaredColumnError(at fault.Position, name string) error {
	return fault.Invalid(at, "USER_SPECIFIED_AND_INFERRED_SCHEMA_NOT_COMPATIBLE",
		"this query has a column %q, which %q does not declare", name, n.name()).
		WithHint("columns are matched by name, so declare it or leave it out; %s", fault.Suggest(name, types.Struct(n.Columns...).Names()))
}

// alignByName rewrites a flow's query to give all of the table's columns, with NULL for those that it lacks.
//
// If the table declares its columns, the values are cast to the declared types, so that expectations see them as they are stored.
// Otherwise the flow keeps all of its own columns, because a source may gain more while it runs.
func (n *node) alignByName(query sql.Query, given []types.Field) (sql.Query, error) {
	isDeclared := n.Columns != nil
	for _, field := range given {
		if isDeclared && types.Struct(n.Columns...).Index(field.Name) < 0 {
			return nil, n.undeclaredColumnError(n.Table.Pos(), field.Name)
		}
	}
	var items []sql.Expr
	if !isDeclared {
		items = append(items, &sql.Star{At: n.At})
	}
	for _, field := range n.columns {
		if types.Struct(given...).Index(field.Name) < 0 {
			items = append(items, nullColumn(n.At, field))
		} else if isDeclared {
			items = append(items, &sql.Name{At: n.At, Parts: []string{field.Name}})
		}
	}
	query = &sql.Project{At: n.At, Input: query, Items: items}
	if isDeclared {
		query = &sql.Stored{At: n.At, Input: query, Columns: n.Columns}
	}
	return query, nil
}

func nullColumn(at sql.At, field types.Field) sql.Expr {
	return &sql.As{At: at, Expr: &sql.Literal{At: at, Value: expr.Null(field.Type)}, Names: []string{field.Name}}
}
