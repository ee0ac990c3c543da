package session

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql"
)

// This file resolves names. A name refers to the first of these that has it: a temporary view, a table that
// the session has declared, and a table or view of the warehouse. Only the last needs the store.

// A storedEntry is an entry of the warehouse's catalog, and its name.
type storedEntry struct {
	name metastore.Name
	metastore.Entry
}

func (r *relation) kind() metastore.Kind {
	switch {
	case r.stored != nil:
		return r.stored.Kind
	case r.dataset != nil:
		return r.dataset.kind()
	case r.table != nil:
		return metastore.Table
	}
	return metastore.View
}

// isDataset reports whether a pipeline fills the relation, be it one of this session or not.
func (r *relation) isDataset() bool {
	return r.kind() == metastore.StreamingTable || r.kind() == metastore.MaterializedView
}

// data returns the table that holds the relation's rows, or nil for a view.
func (r *relation) data() *table {
	if r.dataset != nil {
		return r.dataset.table
	}
	return r.table
}

// qualify returns the full name that a name of up to three parts stands for, or an error if the warehouse cannot have that name.
func (c Catalog) qualify(name sql.Ident) (full metastore.Name, err error) {
	if slices.Contains(strings.Split(name.Name, "."), "") {
		return full, checkFolderName(name) // The dots are those of a quoted name, such as `../up`.
	}
	full = metastore.Name{Database: c.database, Object: name.Name}
	if dot := strings.LastIndexByte(name.Name, '.'); dot >= 0 {
		full.Object = name.Name[dot+1:]
		if full.Database, err = databaseName(sql.Ident{At: name.At, Name: name.Name[:dot]}); err != nil {
			return full, err
		}
	}
	err = checkFolderName(sql.Ident{At: name.At, Name: full.Object})
	full.Object = catalogKey(full.Object)
	return full, err
}

// databaseName returns the database that a name of up to two parts stands for. The catalog's name alone means the default database.
func databaseName(name sql.Ident) (string, error) {
	if strings.EqualFold(name.Name, sql.CatalogName) {
		return metastore.DefaultDatabase, nil
	}
	if catalog, database, ok := strings.Cut(name.Name, "."); ok {
		if !strings.EqualFold(catalog, sql.CatalogName) {
			return "", fault.Invalid(name.Pos(), "CATALOG_NOT_FOUND", "there is no catalog %q", catalog).
				WithHint("leave it out, or write %s", sql.CatalogName)
		}
		name.Name = database
	}
	return catalogKey(name.Name), checkFolderName(name)
}

// sessionName returns the name under which the session keeps a table. It has the database in it, unless that is the default one.
func (c Catalog) sessionName(name sql.Ident) sql.Ident {
	database, object := c.database, name.Name
	if dot := strings.LastIndexByte(object, '.'); dot >= 0 {
		var err error
		if database, err = databaseName(sql.Ident{Name: object[:dot]}); err != nil {
			return name // A table of the session may have any name.
		}
		object = object[dot+1:]
	}
	if database != metastore.DefaultDatabase {
		object = database + "." + object
	}
	return sql.Ident{At: name.At, Name: object}
}

// inSession returns the temporary view or the session's table that a name refers to, and its key. The relation is nil if there is none.
func (c Catalog) inSession(name sql.Ident) (key string, r *relation) {
	if r := c.find(name.Name); r != nil && r.isView() {
		return name.Name, r
	}
	key = c.sessionName(name).Name
	if r := c.find(key); r != nil && !r.isView() {
		return key, r
	}
	return "", nil
}

// lookup returns the relation that a name refers to, or nil.
func (c Catalog) lookup(ctx context.Context, name sql.Ident) (*relation, error) {
	if _, r := c.inSession(name); r != nil {
		return r, c.within.checkReference(name, r)
	}
	if full, invalid := c.qualify(name); invalid == nil {
		state, err := c.warehouse.state(ctx)
		if err != nil {
			return nil, fault.At(name.Pos(), err)
		}
		if entry, found := state.Relations[full]; found {
			return c.storedRelation(name.At, &storedEntry{full, entry})
		}
	}
	// A table that was declared before any USE can still be named without its database.
	if r := c.find(name.Name); r != nil {
		return r, c.within.checkReference(name, r)
	}
	return nil, nil
}

func (c Catalog) storedRelation(at sql.At, stored *storedEntry) (*relation, error) {
	if stored.Kind == metastore.View {
		query, err := c.expandView(at, stored)
		return &relation{query: query, stored: stored}, err
	}
	t, err := c.connectors.storedTable(at, c.warehouse, stored)
	if err != nil {
		return nil, err
	}
	r := t.relation()
	r.stored = stored
	return r, nil
}

// Lookup implements plan.Catalog.
func (c Catalog) Lookup(ctx context.Context, name *sql.Table) (sql.Query, error) {
	if c.meansFiles(ctx, name) {
		source, err := c.Files(name.Name[0], name.Name[1])
		return &sql.Source{At: name.At, Source: source}, err
	}
	r, err := c.lookup(ctx, name.Ident())
	if r == nil || err != nil {
		return nil, err
	}
	return r.query, nil
}

// resolve returns the relation of that name, or an error that suggests another.
func (c Catalog) resolve(name sql.Ident) (*relation, error) {
	r, err := c.lookup(context.Background(), name)
	if r == nil && err == nil {
		err = c.notFound(name)
	}
	return r, err
}

func (c Catalog) notFound(name sql.Ident) error {
	return fault.Invalid(name.Pos(), "TABLE_OR_VIEW_NOT_FOUND", "there is no table or view %q", name.Name).
		WithHint("%s", fault.Suggest(name.Name, c.Names()))
}

// resolveTable is like resolve, but also accepts a format and a path.
func (c Catalog) resolveTable(name *sql.Table) (*relation, error) {
	if !c.meansFiles(context.Background(), name) {
		return c.resolve(name.Ident())
	}
	t, err := c.connectors.tableAt(name.Name[0], name.Name[1])
	if err != nil {
		return nil, fault.At(name.Pos(), err)
	}
	return t.relation(), nil
}

// Names returns the names of the session's tables and views, and of those in the warehouse if that has been read. They are sorted.
func (c Catalog) Names() []string {
	names := slices.Collect(maps.Keys(c.relations))
	for name := range c.warehouse.known().Relations {
		if name.Database == c.database {
			names = append(names, name.Object)
		} else {
			names = append(names, name.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// meansFiles reports whether a name is a format and a path, rather than a database and a table. No database has a file format's name.
// It also reports true for a mistake such as jsn.events or users.csv, whose error then speaks of formats.
func (c Catalog) meansFiles(ctx context.Context, name *sql.Table) bool {
	if len(name.Name) != 2 || c.find(name.Ident().Name) != nil {
		return false
	}
	first, second := name.Name[0], name.Name[1]
	if !metastore.IsValidName(second) || c.connectors.readsPath(first) || c.connectors.writesPath(first) {
		return true
	}
	if state, err := c.warehouse.state(ctx); err != nil || state.HasDatabase(catalogKey(first)) {
		return false // Looking the name up meets the same error, and reports it.
	}
	var formats []string
	for _, connector := range c.connectors.Sources {
		formats = append(formats, connector.Name)
	}
	for _, connector := range c.connectors.Sinks {
		formats = append(formats, connector.Name)
	}
	_, isNear := fault.Nearest(first, formats)
	return formats == nil || isNear || containsFold(formats, first) || containsFold(formats, second)
}

func (c Connectors) readsPath(format string) bool {
	for _, connector := range c.Sources {
		if strings.EqualFold(connector.Name, format) {
			return containsFold(options.Names(connector.New("")), "path")
		}
	}
	return false
}

func (c Connectors) writesPath(format string) bool {
	for _, connector := range c.Sinks {
		if strings.EqualFold(connector.Name, format) {
			return containsFold(options.Names(connector.New()), "path")
		}
	}
	return false
}
