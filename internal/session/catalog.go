package session

import (
	"maps"
	"strings"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/sources"
)

// A Catalog is the tables and views that a session has declared, in front of those that its warehouse keeps.
// Names ignore letter case. It implements plan.Catalog.
//
// It is immutable: a change returns a new Catalog, or the old one with an error. A query or a view therefore
// keeps the meaning that its names had when it was made, whatever is dropped or replaced afterwards.
type Catalog struct {
	connectors Connectors
	// relations is keyed by name, which has a database in it only for a table that is not in the default one.
	relations map[string]*relation
	warehouse *warehouse
	// database is the current database.
	database string
	// within is set in the catalog of a stored view or function.
	within *storedScope
	// byPath caches the tables that one query names by path, so that their columns are inferred only once. Bind sets it.
	byPath *sync.Map
	// declared holds the variables and temporary functions.
	declared declarations
}

// A relation is an entry of a catalog: a table, a dataset, or a view if it is neither.
type relation struct {
	// query is a view's definition, or the scan of a table or dataset.
	query   sql.Query
	table   *table
	dataset *dataset
	// stored is nil unless the relation was found in the warehouse.
	stored *storedEntry
}

func (r *relation) isView() bool { return r.table == nil && r.dataset == nil }

// maxRelations bounds the size of a catalog, since each view keeps the copy that it was defined under.
const maxRelations = 2000

func catalogKey(name string) string { return strings.ToLower(name) }

// Bind returns a query whose table names are resolved in c, wherever it is used later.
func (c Catalog) Bind(query sql.Query) sql.Query {
	c.byPath = new(sync.Map)
	return &sql.Closed{At: sql.At(query.Pos()), Query: query, Scope: c}
}

// Files returns the source that format.`path` stands for.
func (c Catalog) Files(format, path string) (sources.Source, error) {
	t, err := c.connectors.tableAt(format, path)
	if err != nil {
		return nil, err
	}
	if c.byPath == nil {
		return t, nil
	}
	first, _ := c.byPath.LoadOrStore([2]string{format, path}, t)
	return first.(*table), nil
}

// CreateTable adds the table that a statement declares. It checks the options, but does not touch the table's data.
func (c Catalog) CreateTable(statement *sql.CreateTable) (Catalog, error) {
	name := c.sessionName(statement.Table)
	if statement.IfNotExists && c.find(name.Name) != nil {
		return c, nil
	}
	if statement.Creation.Replace && c.find(name.Name) != nil && c.find(name.Name).table != nil {
		c = c.without(name.Name)
	}
	t, err := c.connectors.newTable(statement)
	if err != nil {
		return c, err
	}
	return c.create(name, t.relation(), false)
}

// CreateView adds a view of a query that has been bound. With replace, it may take the place of a view, but never of a table.
func (c Catalog) CreateView(name sql.Ident, query sql.Query, replace bool) (Catalog, error) {
	return c.create(name, &relation{query: query}, replace)
}

// find returns the relation that the session has declared under that key, or nil.
func (c Catalog) find(key string) *relation { return c.relations[catalogKey(key)] }

func (c Catalog) create(name sql.Ident, r *relation, replace bool) (Catalog, error) {
	old := c.find(name.Name)
	if old == nil && len(c.relations) >= maxRelations {
		return c, fault.Invalid(name.Pos(), "", "a session can have at most %d tables and views", maxRelations).
			WithHint("DROP those that are no longer needed")
	}
	if old != nil && (!replace || !old.isView()) {
		return c, fault.Invalid(name.Pos(), "TABLE_OR_VIEW_ALREADY_EXISTS", "%q is already declared", name.Name).
			WithHint("choose another name, or DROP the first")
	}
	c.relations = maps.Clone(c.relations)
	if c.relations == nil {
		c.relations = map[string]*relation{}
	}
	c.relations[catalogKey(name.Name)] = r
	return c, nil
}

func (c Catalog) without(name string) Catalog {
	c.relations = maps.Clone(c.relations)
	delete(c.relations, catalogKey(name))
	return c
}
