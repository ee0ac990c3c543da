package session

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/functions"
	"github.com/arrowstream/arrowstream/internal/stream"
)

// A storedScope marks the catalog in which the text of a stored view or function is resolved.
type storedScope struct {
	settings map[string]string
	// views are those that are being expanded, outermost first.
	views []metastore.Name
	// newFunction is the function that is being created, if any.
	newFunction metastore.Name
}

// checkReference refuses a relation of the session that other sessions could not find. The scope may be nil, and then allows all.
func (scope *storedScope) checkReference(name sql.Ident, r *relation) error {
	if scope == nil || r.dataset != nil && r.dataset.warehouse != nil {
		return nil
	}
	return fault.Invalid(name.Pos(), "INVALID_TEMP_OBJ_REFERENCE",
		"%q lasts only for the session, so a stored view or function cannot read it", name.Name).
		WithHint("add TEMPORARY, or read a managed table or files by their path")
}

// scopeOf returns the catalog for a stored definition. Of the session's relations, it has only the datasets that the warehouse lists.
func (c Catalog) scopeOf(entry metastore.Entry) Catalog {
	scope := Catalog{
		connectors: c.connectors,
		relations:  map[string]*relation{},
		warehouse:  c.warehouse,
		database:   entry.Database,
		within:     &storedScope{settings: entry.Settings},
	}
	if c.within != nil {
		scope.within.views = slices.Clip(c.within.views)
	}
	for key, r := range c.relations {
		if r.dataset != nil && r.dataset.warehouse != nil {
			scope.relations[key] = r
		}
	}
	return scope
}

// scopeForChecking is like scopeOf, but refuses the session's relations by name rather than overlook them.
func (c Catalog) scopeForChecking(entry metastore.Entry) Catalog {
	scope := c.scopeOf(entry)
	scope.relations = c.relations
	return scope
}

// IsStored implements plan.StoredScope.
func (c Catalog) IsStored() bool { return c.within != nil }

// KeptSettings implements plan.StoredScope.
func (c Catalog) KeptSettings(outer functions.Settings) functions.Settings {
	kept := stream.Settings{Settings: outer}
	kept.User = nil
	for key, value := range c.within.settings {
		_, _ = kept.Set(key, value) // A session has accepted it before.
	}
	return kept.Settings
}

// storedText returns the entry for a definition that is stored as text, with the settings that decide what the text means.
func (s *Session) storedText(text string) metastore.Entry {
	return metastore.Entry{Text: text, Database: s.catalog.database, Settings: map[string]string{
		"spark.sql.ansi.enabled":            strconv.FormatBool(s.settings.ANSI),
		"spark.sql.session.timeZone":        s.settings.TimeZone.String(),
		"spark.sql.legacy.timeParserPolicy": s.settings.TimeParser.String(),
	}}
}

// expandView returns the query that a stored view stands for. It has the columns that the view had when it was created.
func (c Catalog) expandView(at sql.At, view *storedEntry) (sql.Query, error) {
	if planned := c.warehouse.planned[view.name]; planned != nil && planned.view.Load() != nil {
		view = &storedEntry{view.name, *planned.view.Load()}
	}
	scope := c.scopeOf(view.Entry)
	if slices.Contains(scope.within.views, view.name) {
		return nil, fault.Invalid(at.Pos(), "RECURSIVE_VIEW", "the view %s would read itself", view.name).WithHint("have it read another table")
	}
	scope.within.views = append(scope.within.views, view.name)
	statement, err := sql.ParseStored[*sql.Select]("view "+view.name.String(), view.Text)
	if err != nil {
		return nil, err
	}
	conform := func(input sql.Query, columns []types.Field) (sql.Query, error) {
		return view.conform(at, input, columns)
	}
	return scope.Bind(&sql.Derived{At: at, Input: statement.Query, Build: conform}), nil
}

// conform gives a view's query the view's columns, although the tables that it reads may have changed since.
func (view *storedEntry) conform(at sql.At, input sql.Query, columns []types.Field) (sql.Query, error) {
	given := types.Struct(columns...)
	if view.Outputs == nil { // The statement that creates the view has not run yet.
		if view.Columns == nil {
			return input, nil
		}
		return &sql.Alias{At: at, Input: input, Name: view.name.Object, Columns: types.Struct(view.Fields()...).Names()}, nil
	}
	if !slices.Equal(given.Names(), view.Outputs) {
		kept := &sql.Project{At: at, Input: input}
		for _, name := range view.Outputs {
			if given.Index(name) < 0 {
				return nil, fault.Invalid(at.Pos(), "INCOMPATIBLE_VIEW_SCHEMA_CHANGE",
					"the query of the view %s no longer gives the column %q", view.name, name).WithHint("define it anew with CREATE OR REPLACE VIEW")
			}
			kept.Items = append(kept.Items, &sql.Name{At: at, Parts: []string{name}})
		}
		input = kept
	}
	return &sql.Stored{At: at, Input: input, Columns: view.Fields()}, nil
}

func (s *Session) createStoredView(statement *sql.CreateStoredView) ([]QuerySpec, error) {
	if _, r := s.catalog.inSession(statement.View); r != nil && statement.Alter && r.isView() {
		var err error
		s.catalog, err = s.catalog.CreateView(statement.View, s.catalog.Bind(statement.Query), true)
		return nil, err
	}
	if r := s.catalog.find(s.catalog.sessionName(statement.View).Name); r != nil && !r.isView() {
		return nil, alreadyExists(statement.View, r.kind())
	}
	name, err := s.catalog.qualify(statement.View)
	if err == nil {
		err = s.checkNoSecrets(statement.At, statement.Source)
	}
	if err != nil {
		return nil, err
	}
	entry := s.storedText(statement.Text)
	entry.Kind, entry.Definition = metastore.View, statement.Definition
	isNew, err := s.foresee(s.catalog.putView(statement, name, entry))
	if err != nil {
		return nil, fault.At(statement.Pos(), err)
	}
	planned := &plannedRelation{}
	if isNew {
		s.catalog.warehouse.planned[name] = planned
	}
	catalog, scope := s.catalog, s.catalog.scopeForChecking(entry)
	scope.within.views = []metastore.Name{name}
	run := func(ctx context.Context, rows Frame) error {
		checked, err := withViewColumns(ctx, statement, entry, rows)
		if err != nil {
			return err
		}
		planned.view.Store(&checked)
		return catalog.warehouse.update(ctx, name.Folder(), catalog.putView(statement, name, checked))
	}
	d := &ddl{title: "Create the view " + name.String(), run: run, isDeclaration: true}
	return d.query(s.frame(scope.Bind(statement.Query)), statement.At), nil
}

// withViewColumns analyzes a view's query, and returns the entry with its columns.
func withViewColumns(ctx context.Context, statement *sql.CreateStoredView, entry metastore.Entry, rows Frame) (metastore.Entry, error) {
	fields, err := rows.storableColumns(ctx)
	if err != nil {
		return entry, err
	}
	listed := statement.Columns
	if listed != nil && len(listed) != len(fields) {
		return entry, fault.Invalid(statement.View.Pos(), "CREATE_VIEW_COLUMN_ARITY_MISMATCH",
			"the view lists %d columns, and its query has %d", len(listed), len(fields)).WithHint("list one name for each")
	}
	entry.Outputs, entry.Columns = types.Struct(fields...).Names(), metastore.ColumnsOf(fields)
	for i, column := range listed {
		entry.Columns[i].Name, entry.Columns[i].Comment = column.Name, column.Comment
	}
	return entry, checkDistinctColumns(statement.At, entry.Fields())
}

func (c Catalog) putView(statement *sql.CreateStoredView, name metastore.Name, entry metastore.Entry) metastore.Change {
	return func(state *metastore.State) error {
		if err := checkDatabase(state, statement.View.At, name.Database); err != nil {
			return err
		}
		old, exists := state.Relations[name]
		switch {
		case !exists && statement.Alter:
			return c.notFound(statement.View)
		case exists && statement.IfNotExists:
			return metastore.ErrUnchanged
		case exists && !statement.Replace:
			return alreadyExists(statement.View, old.Kind)
		case exists && old.Kind != metastore.View:
			return fault.Invalid(statement.View.Pos(), "EXPECT_VIEW_NOT_TABLE", "%q is a %s, which a view cannot replace", name.Object, old.Kind).
				WithHint("choose another name, or DROP it first")
		case statement.Alter:
			entry.Comment, entry.Properties = old.Comment, old.Properties
		}
		entry.Created = time.Now().UTC()
		state.Relations[name] = entry
		return nil
	}
}
