package session

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/sources"
)

// A Catalog is a set of tables and views, whose names ignore letter case. It implements plan.Catalog.
//
// It is immutable: a change returns a new Catalog, or the old one with an error. A query or a view therefore
// keeps the meaning that its names had when it was made, whatever is dropped or replaced afterwards.
type Catalog struct {
	connectors Connectors
	relations  map[string]*relation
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
}

func (r *relation) isView() bool { return r.table == nil && r.dataset == nil }

// maxRelations bounds the size of a catalog, since each view keeps the copy that it was defined under.
const maxRelations = 2000

// NewCatalog returns an empty catalog, whose tables can use the given connectors.
func NewCatalog(connectors Connectors) Catalog { return Catalog{connectors: connectors} }

func catalogKey(name string) string { return strings.ToLower(name) }

// Bind returns a query whose table names are resolved in c, wherever it is used later.
func (c Catalog) Bind(query sql.Query) sql.Query {
	c.byPath = new(sync.Map)
	return &sql.Closed{At: sql.At(query.Pos()), Query: query, Scope: c}
}

// Lookup returns the query that reads the table or view of that name.
func (c Catalog) Lookup(name string) (sql.Query, bool) {
	if r := c.find(name); r != nil {
		return r.query, true
	}
	return nil, false
}

// Names returns the names of all tables and views, in lower case and sorted.
func (c Catalog) Names() []string { return slices.Sorted(maps.Keys(c.relations)) }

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
	if statement.IfNotExists && c.find(statement.Table.Name) != nil {
		return c, nil
	}
	t, err := c.connectors.newTable(statement)
	if err != nil {
		return c, err
	}
	return c.create(statement.Table, &relation{query: &sql.Source{At: statement.At, Source: t}, table: t}, false)
}

// CreateView adds a view of a query that has been bound. With replace, it may take the place of a view, but never of a table.
func (c Catalog) CreateView(name sql.Ident, query sql.Query, replace bool) (Catalog, error) {
	return c.create(name, &relation{query: query}, replace)
}

// Drop removes a table or view. It deletes no data.
func (c Catalog) Drop(statement *sql.DropTable) (Catalog, error) {
	name := statement.Table
	if statement.IfExists && c.find(name.Name) == nil {
		return c, nil
	}
	r, err := c.resolve(name)
	if err != nil {
		return c, err
	}
	if statement.View && !r.isView() {
		return c, fault.Invalid(name.Pos(), "WRONG_COMMAND_FOR_OBJECT_TYPE", "%q is a table, not a view", name.Name).WithHint("use DROP TABLE")
	}
	return c.without(name.Name), nil
}

// find returns the relation of that name, or nil.
func (c Catalog) find(name string) *relation { return c.relations[catalogKey(name)] }

// resolve returns the relation of that name, or an error that suggests another.
func (c Catalog) resolve(name sql.Ident) (*relation, error) {
	if r := c.find(name.Name); r != nil {
		return r, nil
	}
	return nil, fault.Invalid(name.Pos(), "TABLE_OR_VIEW_NOT_FOUND", "there is no table or view %q", name.Name).
		WithHint("%s", fault.Suggest(name.Name, c.Names()))
}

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
