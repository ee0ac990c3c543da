package plan

import (
	"slices"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// An editor resolves the actions of a MERGE, an UPDATE or a DELETE into a projection.
type editor struct {
	*binder
	q *sql.Edit
	// action is the column that holds the index of each row's action.
	action *expr.Column
}

func (a *analyzer) edit(q *sql.Edit, in *relation) (*relation, error) {
	e := &editor{binder: a.binder("MERGE or UPDATE", in.scope), q: q, action: &expr.Column{Name: "action", T: types.Int}}
	var prerequisites []prerequisite
	e.require = func(s prerequisite) error {
		if s.over != nil || s.generate != nil {
			return sql.Unsupported(s.at, "a window function or generator in MERGE or UPDATE", "compute it in the source of a MERGE")
		}
		prerequisites = append(prerequisites, s)
		return nil
	}
	kept, err := e.bindAll(q.Keep)
	if err != nil {
		return nil, err
	}
	chosen, err := e.chooseAction()
	if err != nil {
		return nil, err
	}
	prerequisites = append(prerequisites, prerequisite{Named: Named{e.action, chosen}, at: q.Pos()})
	var values []Named
	if slices.ContainsFunc(q.Actions, func(action sql.Action) bool { return action.Kind != sql.DeleteRow }) {
		if values, err = e.newValues(); err != nil {
			return nil, err
		}
	}
	n, err := a.applyPrerequisites(in.node, prerequisites, nil)
	if err != nil {
		return nil, err
	}
	generated, err := e.generate(values)
	if err != nil {
		return nil, err
	}
	items := collect(kept, func(value expr.Expr) Named { return Named{&expr.Column{Name: "row", T: value.Type()}, value} })
	items = slices.Concat(items, []Named{{e.action, e.action}}, generated)
	return relationOf(&Project{Unary{extend(n, values...)}, items}), nil
}

func actionIndex(i int) expr.Expr { return expr.Fixed(types.Int, int32(i)) }

// chooseAction returns the index of the first action whose condition is true, or -1.
func (e *editor) chooseAction() (expr.Expr, error) {
	chosen := &expr.Case{Else: actionIndex(-1)}
	for i, action := range e.q.Actions {
		if action.Condition == nil {
			chosen.Else = actionIndex(i)
			break
		}
		condition, err := e.condition(action.Condition, "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN")
		if err != nil {
			return nil, err
		}
		chosen.When = append(chosen.When, condition)
		chosen.Then = append(chosen.Then, actionIndex(i))
	}
	if chosen.When == nil {
		return chosen.Else, nil
	}
	return chosen, nil
}

// byAction returns the expression that is values[i] for the rows of action i. For other rows, and where that is nil, it is otherwise.
func (e *editor) byAction(values []expr.Expr, otherwise expr.Expr) expr.Expr {
	if len(values) == 1 && values[0] != nil && e.q.Actions[0].Condition == nil {
		return values[0]
	}
	chosen := &expr.Case{Else: otherwise}
	for i, value := range values {
		if value != nil {
			chosen.When = append(chosen.When, operator("=", e.action, actionIndex(i)))
			chosen.Then = append(chosen.Then, value)
		}
	}
	if chosen.When == nil {
		return otherwise
	}
	return chosen
}

// newValues returns the table's columns with the assignments applied.
func (e *editor) newValues() ([]Named, error) {
	table := types.Struct(e.q.Columns...)
	// assigned has, for each action, the assignments to each column.
	assigned := make([][][]assignment, len(e.q.Actions))
	for i, action := range e.q.Actions {
		all := collect(action.Assignments, func(a sql.Assignment) assignment { return assignment{a, a.Column.Parts} })
		var err error
		if assigned[i], err = byField(table, all); err != nil {
			return nil, err
		}
	}
	existing := e.input.visible()[:e.q.Existing]
	columns := make([]Named, len(table.Fields))
	for c, field := range table.Fields {
		var old expr.Expr = expr.Null(field.Type)
		var err error
		if c < len(existing) {
			if old, err = e.assignable(existing[c].column, field, e.q.Pos()); err != nil {
				return nil, err
			}
		}
		values := make([]expr.Expr, len(e.q.Actions))
		for i := range values {
			if values[i], err = e.assign(old, field, assigned[i][c]); err != nil {
				return nil, err
			}
		}
		// If every action that keeps the row assigns the column, its old values need not be read.
		needsOld := false
		for i, action := range e.q.Actions {
			needsOld = needsOld || action.Kind != sql.DeleteRow && values[i] == nil
		}
		if !needsOld {
			old = expr.Null(field.Type)
		}
		columns[c] = Named{&expr.Column{Name: field.Name, T: field.Type}, e.byAction(values, old)}
	}
	return columns, nil
}

// generate computes each generated column from the new values of the others, in the rows whose action has not assigned it.
func (e *editor) generate(values []Named) ([]Named, error) {
	columns := collect(values, func(value Named) *expr.Column { return value.Column })
	items := passThrough(columns)
	b := e.analyzer.binder("a generated column", scopeOf(columns))
	for c, column := range columns {
		if e.q.Generated[c] == nil {
			continue
		}
		value, err := b.bind(e.q.Generated[c])
		if err == nil {
			value, err = e.assignable(value, e.q.Columns[c], e.q.Pos())
		}
		if err != nil {
			return nil, fault.At(e.q.Pos(), err)
		}
		isAssigned := func(a sql.Assignment) bool { return indexFold(a.Column.Parts[:1], column.Name) == 0 }
		computed := make([]expr.Expr, len(e.q.Actions))
		for i, action := range e.q.Actions {
			if action.Kind != sql.DeleteRow && !slices.ContainsFunc(action.Assignments, isAssigned) {
				computed[i] = value
			}
		}
		items[c] = Named{new(*column), e.byAction(computed, column)}
	}
	return items, nil
}
