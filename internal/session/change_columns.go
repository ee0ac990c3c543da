package session

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
)

// This file matches the columns of a MERGE's source to the table's, for * and for schema evolution.

// evolve returns the table's columns together with those columns and fields of the source that the actions assign.
func evolve(table, source *types.Type, actions []sql.Action) *types.Type {
	for _, action := range actions {
		if action.Star {
			table = widenTo(table, source)
		}
		for _, a := range action.Assignments {
			if assigned := partAt(source, a.Column.Parts); assigned != nil {
				table = widenTo(table, assigned)
			}
		}
	}
	return table
}

// partAt returns t with only the field that a path leads to, or nil if there is no such field.
func partAt(t *types.Type, path []string) *types.Type {
	if len(path) == 0 {
		return t
	}
	i := t.Index(path[0])
	if i < 0 {
		return nil
	}
	inner := partAt(t.Fields[i].Type, path[1:])
	if inner == nil {
		return nil
	}
	return types.Struct(types.Field{Name: t.Fields[i].Name, Type: inner})
}

// widenTo returns t with the struct fields that only other has, at any depth. The types of its own fields stay.
func widenTo(t, other *types.Type) *types.Type {
	if t.Kind != other.Kind {
		return t
	}
	switch t.Kind {
	case types.KindArray:
		return types.Array(widenTo(t.Elem, other.Elem))
	case types.KindMap:
		return types.Map(widenTo(t.Key, other.Key), widenTo(t.Elem, other.Elem))
	case types.KindStruct:
		widened := types.Struct(slices.Clone(t.Fields)...)
		for _, field := range other.Fields {
			if i := widened.Index(field.Name); i >= 0 {
				widened.Fields[i].Type = widenTo(widened.Fields[i].Type, field.Type)
			} else {
				widened.Fields = append(widened.Fields, field)
			}
		}
		return widened
	}
	return t
}

// expandStars gives UPDATE SET * and INSERT * an assignment for each column of the table that the source has.
func (c *changer) expandStars(actions []sql.Action, source *types.Type) error {
	for i, action := range actions {
		if !action.Star {
			continue
		}
		for at, field := range c.after.Fields {
			given := source.Index(field.Name)
			switch {
			case given >= 0:
				copies := c.copies(action, []string{field.Name}, field.Type, source.Fields[given].Type)
				actions[i].Assignments = append(actions[i].Assignments, copies...)
			case !c.evolves && c.generated[at] == nil:
				return fault.Invalid(action.Pos(), "DELTA_MERGE_UNRESOLVED_EXPRESSION", "the source has no column %q, which * assigns", field.Name).
					WithHint("select it in the source, list the columns to assign, or write MERGE WITH SCHEMA EVOLUTION")
			}
		}
	}
	return nil
}

// copies returns the assignments that copy the source's column or field at a path.
// Under schema evolution, an update keeps the fields of a struct that the source lacks.
func (c *changer) copies(action sql.Action, path []string, to, from *types.Type) (assignments []sql.Assignment) {
	areStructs := to.Kind == types.KindStruct && from.Kind == types.KindStruct
	if !c.evolves || action.Kind != sql.UpdateRow || !areStructs || widenTo(from, to).Equal(from) {
		value := &sql.Name{At: action.At, Parts: slices.Concat([]string{c.SourceAlias}, path)}
		return []sql.Assignment{{Column: &sql.Name{At: action.At, Parts: path}, Value: value}}
	}
	for _, field := range from.Fields {
		inner := append(slices.Clip(path), field.Name)
		assignments = append(assignments, c.copies(action, inner, to.Fields[to.Index(field.Name)].Type, field.Type)...)
	}
	return assignments
}
