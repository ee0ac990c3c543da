package session

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql"
)

// databasesOf returns the names of all databases, sorted.
func databasesOf(state *metastore.State) []string {
	names := append(slices.Collect(maps.Keys(state.Databases)), metastore.DefaultDatabase)
	slices.Sort(names)
	return slices.Compact(names)
}

func checkDatabase(state *metastore.State, at sql.At, database string) error {
	if state.HasDatabase(database) {
		return nil
	}
	hint := "create it with CREATE DATABASE"
	if nearest, ok := fault.Nearest(database, databasesOf(state)); ok {
		hint = "did you mean " + nearest + "? If not, " + hint
	}
	return fault.Invalid(at.Pos(), "SCHEMA_NOT_FOUND", "there is no database %q", database).WithHint("%s", hint)
}

// existingDatabase returns the database of that name, or the current one if the name is empty, and the state that has it.
func (c Catalog) existingDatabase(name sql.Ident) (database string, state *metastore.State, err error) {
	database = c.database
	if name.Name != "" {
		if database, err = databaseName(name); err != nil {
			return "", nil, err
		}
	}
	if state, err = c.warehouse.state(context.Background()); err != nil {
		return "", nil, fault.At(name.Pos(), err)
	}
	return database, state, checkDatabase(state, name.At, database)
}

func (s *Session) use(name sql.Ident) error {
	database, _, err := s.catalog.existingDatabase(name)
	if err == nil {
		s.catalog.database, s.settings.Database = database, database
	}
	return err
}

func (s *Session) createDatabase(statement *sql.CreateDatabase) ([]QuerySpec, error) {
	name := statement.Database
	database, err := databaseName(name)
	if err != nil {
		return nil, err
	}
	if connectors := s.catalog.connectors; connectors.readsPath(database) || connectors.writesPath(database) {
		return nil, fault.Invalid(name.Pos(), "INVALID_SCHEMA_OR_RELATION_NAME", "%q is a file format, so %[1]s.name means files", database).
			WithHint("choose another name")
	}
	if err := s.checkNoSecrets(statement.At, statement.Source); err != nil {
		return nil, err
	}
	add := func(state *metastore.State) error {
		switch exists := state.HasDatabase(database); {
		case exists && statement.IfNotExists:
			return metastore.ErrUnchanged
		case exists:
			return fault.Invalid(name.Pos(), "SCHEMA_ALREADY_EXISTS", "there is a database %q already", database).
				WithHint("write IF NOT EXISTS to keep it, or choose another name")
		}
		state.Databases[database] = metastore.Entry{Created: time.Now().UTC(), Definition: statement.Definition}
		return nil
	}
	return s.changeCatalog(statement.At, &ddl{title: "Create the database " + database, isDeclaration: true}, "", add)
}

func (s *Session) alterDatabase(statement *sql.AlterDatabase) ([]QuerySpec, error) {
	database, err := databaseName(statement.Database)
	if err == nil {
		err = s.checkNoSecrets(statement.At, statement.Source)
	}
	if err != nil {
		return nil, err
	}
	alter := func(state *metastore.State) (err error) {
		if err := checkDatabase(state, statement.Database.At, database); err != nil {
			return err
		}
		state.Databases[database], err = state.Databases[database].Altered(statement.Alterations)
		return err
	}
	return s.changeCatalog(statement.At, &ddl{title: "Alter the database " + database}, "", alter)
}

func (s *Session) dropDatabase(statement *sql.DropDatabase) ([]QuerySpec, error) {
	name := statement.Database
	database, err := databaseName(name)
	if err != nil {
		return nil, err
	}
	if database == metastore.DefaultDatabase {
		return nil, fault.Invalid(name.Pos(), "UNSUPPORTED_FEATURE.DROP_DATABASE", "the default database cannot be dropped").
			WithHint("drop its tables one by one")
	}
	remove := func(state *metastore.State) error {
		if !state.HasDatabase(database) && statement.IfExists {
			return metastore.ErrUnchanged
		}
		if err := checkDatabase(state, name.At, database); err != nil {
			return err
		}
		isInside := func(name metastore.Name, _ metastore.Entry) bool { return name.Database == database }
		before := len(state.Relations) + len(state.Functions)
		maps.DeleteFunc(state.Relations, isInside)
		maps.DeleteFunc(state.Functions, isInside)
		if len(state.Relations)+len(state.Functions) < before && !statement.Cascade {
			return fault.Invalid(name.Pos(), "SCHEMA_NOT_EMPTY", "the database %q is not empty", database).
				WithHint("drop what is in it first, or add CASCADE to delete all of that")
		}
		delete(state.Databases, database)
		return nil
	}
	if _, err := s.foresee(remove); err != nil {
		return nil, fault.At(statement.Pos(), err)
	}
	s.forgetDatabase(database)
	w := s.catalog.warehouse
	run := func(ctx context.Context, _ Frame) error {
		return w.drop(ctx, metastore.DatabaseFolder(database), remove)
	}
	d := &ddl{title: "Drop the database " + database, run: run, empties: w.locate(metastore.DatabaseFolder(database))}
	return s.ddlQuery(statement.At, d), nil
}

// forgetDatabase removes the session's own tables in a database, except for the datasets that the current script has yet to define.
func (s *Session) forgetDatabase(database string) {
	for key, r := range s.catalog.relations {
		if strings.HasPrefix(key, database+".") && r.data() != nil {
			s.catalog = s.catalog.without(key)
		}
	}
}
