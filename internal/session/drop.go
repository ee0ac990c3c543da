package session

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql"
)

// declaredBy returns the names of the tables, temporary views and datasets that a script declares for the session.
func (c Connectors) declaredBy(statements []sql.Statement) map[string]bool {
	names := map[string]bool{}
	for _, statement := range statements {
		switch statement := statement.(type) {
		case *sql.CreateTable:
			if !c.isManaged(statement) {
				names[catalogKey(statement.Table.Name)] = true
			}
		case *sql.CreateView:
			names[catalogKey(statement.View.Name)] = true
		case *sql.CreateDataset:
			names[catalogKey(statement.Table.Name)] = true
		}
	}
	return names
}

// dropTable forgets a table or view of the session, which deletes no data, or else returns the query that drops one of the warehouse.
func (s *Session) dropTable(statement *sql.DropTable) ([]QuerySpec, error) {
	isDeclaredHere := s.declaredByScript[catalogKey(statement.Table.Name)]
	if key, r := s.catalog.inSession(statement.Table); r != nil {
		if err := checkDropKind(statement, r.kind(), r.isView()); err != nil {
			return nil, err
		}
		s.catalog = s.catalog.without(key)
		if r.dataset == nil || r.dataset.warehouse == nil || isDeclaredHere {
			return nil, nil
		}
		// An earlier script's dataset is in the warehouse too, if that script has run.
		ifExists := *statement
		ifExists.IfExists = true
		return s.dropStored(&ifExists)
	}
	// A script that clears the way for a declaration of its own must not delete a stored table that happens to have the name.
	if isDeclaredHere && statement.IfExists {
		return nil, nil
	}
	return s.dropStored(statement)
}

func (s *Session) dropStored(statement *sql.DropTable) ([]QuerySpec, error) {
	catalog := s.catalog
	name, invalid := catalog.qualify(statement.Table)
	remove := func(state *metastore.State) error {
		entry, exists := state.Relations[name]
		switch {
		case exists && invalid == nil:
			delete(state.Relations, name)
			return checkDropKind(statement, entry.Kind, false)
		case statement.IfExists:
			return metastore.ErrUnchanged
		}
		return catalog.notFound(statement.Table)
	}
	changed, err := s.foresee(remove)
	if err != nil {
		return nil, fault.At(statement.Pos(), err)
	}
	if changed {
		delete(s.catalog.warehouse.planned, name)
	}
	// A claim may be what is left of a DROP that was interrupted, and running this one finishes that.
	_, isClaimed := catalog.warehouse.known().Claims[name.Folder()]
	var empties string
	if changed {
		empties = catalog.warehouse.locate(name.Folder())
	}
	return s.ddlQuery(statement.At, &ddl{
		empties:    empties,
		title:      "Drop " + name.String(),
		isNeedless: !changed && !isClaimed,
		run: func(ctx context.Context, _ Frame) error {
			if !changed && !isClaimed {
				return nil
			}
			return catalog.warehouse.drop(ctx, name.Folder(), remove)
		},
	}), nil
}

// checkDropKind refuses a statement that names another kind of relation. As in Spark, DROP TABLE also drops a temporary view.
func checkDropKind(statement *sql.DropTable, kind metastore.Kind, isTemporaryView bool) error {
	fits, right := kind != metastore.View || isTemporaryView, "TABLE"
	if statement.View {
		fits = kind == metastore.View
	} else if statement.Materialized {
		fits = kind == metastore.MaterializedView
	}
	if fits {
		return nil
	}
	if kind == metastore.View {
		right = "VIEW"
	}
	return fault.Invalid(statement.Table.Pos(), "WRONG_COMMAND_FOR_OBJECT_TYPE", "%q is a %s", statement.Table.Name, kind).
		WithHint("use DROP %s", right)
}
