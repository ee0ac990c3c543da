package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/stream"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/tabledef"
)

func (s *Session) createTable(statement *sql.CreateTable) ([]QuerySpec, error) {
	if s.catalog.connectors.isManaged(statement) {
		return s.createManaged(statement)
	}
	return s.declareTable(statement)
}

// isManaged reports whether a statement creates a table in the warehouse, rather than declare one for the session.
func (c Connectors) isManaged(statement *sql.CreateTable) bool {
	format := statement.Format.Name
	hasPath := slices.ContainsFunc(statement.Options, func(o sql.Option) bool { return strings.EqualFold(o.Name, "path") })
	if hasPath || statement.Creation.Temporary || !c.readsPath(format) || !c.writesPath(format) {
		return false
	}
	// Options on a table of files more likely mean that its path was forgotten.
	return statement.Options == nil || statement.Creation.Query != nil || strings.EqualFold(format, "delta")
}

// A tableCreation is a CREATE TABLE statement that writes something.
type tableCreation struct {
	*sql.CreateTable
	table *table
}

// rows returns the frame of the table's first rows.
func (c tableCreation) rows(s *Session) (Frame, error) {
	query := c.Creation.Query
	if query == nil && c.Columns == nil {
		return Frame{}, fault.Invalid(c.Table.Pos(), "", "the %s table needs a path, or else columns of its own", c.Format.Name).
			WithHint("add OPTIONS (path 'folder') to use a table that exists; to create one, list its columns or end with AS and a query")
	}
	if query == nil {
		query = noRows(c.At, c.Columns)
	}
	if _, isDelta := tabledef.TableOf(c.table.sink); !isDelta && c.table.managed != nil {
		query = &sql.Derived{At: c.At, Input: query, Build: c.partitionsLast}
	}
	return s.frame(query), nil
}

// partitionsLast moves the partition columns to the end, where Spark has them in a table of files.
func (c tableCreation) partitionsLast(input sql.Query, columns []types.Field) (sql.Query, error) {
	names := slices.DeleteFunc(types.Struct(columns...).Names(), func(name string) bool { return containsFold(c.Creation.PartitionBy, name) })
	reordered := &sql.Project{At: c.At, Input: input}
	for _, name := range append(names, c.Creation.PartitionBy...) {
		reordered.Items = append(reordered.Items, &sql.Name{At: c.At, Parts: []string{name}})
	}
	return reordered, checkDistinctColumns(c.At, columns)
}

// check refuses what only a Delta table can do.
func (c tableCreation) check() error {
	if _, isDelta := tabledef.TableOf(c.table.sink); isDelta {
		return nil
	}
	if c.Creation.Replace && (c.table.managed != nil || c.Creation.Query != nil) {
		return sql.Unsupported(c.Pos(), "CREATE OR REPLACE for a "+c.Format.Name+" table", "use a Delta table, or DROP TABLE IF EXISTS first")
	}
	if c.hasGeneratedColumn() {
		return sql.Unsupported(c.Pos(), "a generated column in a "+c.Format.Name+" table", "use a Delta table, or compute it in the query")
	}
	if c.table.managed != nil && slices.ContainsFunc(c.Creation.Columns, func(column metastore.Column) bool { return column.NotNull }) {
		return sql.Unsupported(c.Pos(), "NOT NULL in a managed "+c.Format.Name+" table", "use a Delta table, or leave NOT NULL out")
	}
	return nil
}

func (c tableCreation) hasGeneratedColumn() bool {
	return slices.ContainsFunc(c.Creation.Columns, func(column metastore.Column) bool { return column.Generated != "" })
}

// write creates the table's data, or replaces that of a Delta table. It returns the columns that were written.
func (c tableCreation) write(ctx context.Context, rows Frame, replace bool) ([]types.Field, error) {
	columns, err := rows.storableColumns(ctx)
	if err == nil {
		err = checkDistinctColumns(c.At, columns)
	}
	if err != nil {
		return nil, err
	}
	query := QuerySpec{Frame: rows, Target: stream.Target{Sink: tableSink{c.table.sink, c.table}}, Position: c.Pos()}
	if delta, ok := tabledef.TableOf(c.table.sink); ok {
		query.Target.Sink = tableSink{delta.Creating(c.Creation.Definition, replace), c.table}
	}
	if replace {
		query.mode = sinks.Complete
	}
	_, err = query.RunBatch(ctx)
	return columns, err
}

func (c tableCreation) query(rows Frame, run func(context.Context, Frame) error) []QuerySpec {
	destination := objstore.Title(c.Format.Name, c.table.path())
	d := &ddl{title: "Create the table " + destination, run: run, isDeclaration: c.Creation.Query == nil && !c.Creation.Replace}
	if c.Creation.Query != nil {
		d.destination = destination
	}
	if c.Creation.Replace {
		d.empties = c.table.path()
	}
	return d.query(rows, c.At)
}

// declareTable executes CREATE TABLE for a table of the session. Unless the statement says more
// than a connector can be told, that is only a declaration, and there is no query to run.
func (s *Session) declareTable(statement *sql.CreateTable) (_ []QuerySpec, err error) {
	c, catalog := tableCreation{CreateTable: statement}, s.catalog
	if statement.Direct {
		c.table, err = catalog.connectors.newTable(statement)
	} else if statement.IfNotExists && catalog.find(catalog.sessionName(statement.Table).Name) != nil {
		return nil, nil
	} else if catalog, err = catalog.CreateTable(statement); err == nil {
		c.table = catalog.find(catalog.sessionName(statement.Table).Name).table
	}
	if err == nil {
		err = c.check()
	}
	if err != nil {
		return nil, err
	}
	_, isDelta := tabledef.TableOf(c.table.sink)
	definesMore := c.Direct || c.hasGeneratedColumn() || c.Creation.Properties != nil || c.Creation.Replace && c.Columns != nil
	if c.Creation.Query == nil && (!isDelta || !definesMore) {
		if c.Creation.Properties != nil {
			return nil, sql.Unsupported(c.Pos(), "TBLPROPERTIES on a "+c.Format.Name+" table that is not managed", "use OPTIONS")
		}
		s.catalog = catalog
		return nil, nil
	}
	queries, err := s.createAtPath(c)
	if err == nil {
		c.table.byPosition = true
		s.catalog = catalog
	}
	return queries, err
}

// createAtPath returns the query that creates a table's data at the path that its statement gives.
func (s *Session) createAtPath(c tableCreation) ([]QuerySpec, error) {
	if c.table.path() == "" || c.table.sink == nil {
		return nil, sql.Unsupported(c.Pos(), "creating a "+c.Format.Name+" table that has no folder to write",
			"declare the table, and fill it with INSERT INTO")
	}
	// Only the columns and properties are stored, so the path and the options may come from the environment.
	stored := c.Creation.Source
	stored.Substituted = slices.Clone(stored.Substituted)
	for _, option := range c.Options {
		if i := slices.Index(stored.Substituted, option.Value); i >= 0 {
			stored.Substituted = slices.Delete(stored.Substituted, i, i+1)
		}
	}
	if err := cmp.Or(s.checkNoSecrets(c.At, stored), s.checkOptionsHoldNoSecrets(c.table)); err != nil {
		return nil, err
	}
	rows, err := c.rows(s)
	if err != nil {
		return nil, err
	}
	return c.query(rows, func(ctx context.Context, rows Frame) error {
		if !c.Creation.Replace {
			if exists, err := c.checkExisting(ctx); exists || err != nil {
				return err
			}
		}
		_, err := c.write(ctx, rows, c.Creation.Replace)
		if hasCondition(err, "TABLE_OR_VIEW_ALREADY_EXISTS") {
			_, err = c.checkExisting(ctx) // Another writer has been quicker.
		}
		return err
	}), nil
}

// checkExisting reports whether the table's path holds a table already, and refuses that unless the statement allows it.
func (c tableCreation) checkExisting(ctx context.Context) (exists bool, err error) {
	var properties map[string]string
	if delta, ok := tabledef.TableOf(c.table.sink); ok {
		var definition metastore.Definition
		definition, err = delta.Definition(ctx)
		if hasCondition(err, "DELTA_MISSING_DELTA_TABLE") {
			return false, nil
		}
		exists, properties = true, definition.Properties
	} else {
		exists, err = holdsFiles(ctx, c.table.path())
	}
	if err != nil || !exists || c.IfNotExists {
		return exists, err
	}
	if c.Creation.Query != nil || c.Direct {
		return true, fault.Invalid(c.Pos(), "TABLE_OR_VIEW_ALREADY_EXISTS", "there is a table at %s already", c.table.path()).
			WithHint("write IF NOT EXISTS to keep it, or CREATE OR REPLACE to replace a Delta table")
	}
	for _, key := range slices.Sorted(maps.Keys(c.Creation.Properties)) {
		if !hasProperty(properties, key, c.Creation.Properties[key]) {
			return true, fault.Invalid(c.Pos(), "DELTA_CREATE_TABLE_WITH_DIFFERENT_PROPERTY",
				"the table at %s exists, and does not have this value of the property %s", c.table.path(), key).
				WithHint("change it with ALTER TABLE ... SET TBLPROPERTIES, or leave it out")
		}
	}
	return true, nil
}

func hasProperty(properties map[string]string, key, value string) bool {
	for otherKey, otherValue := range properties {
		if strings.EqualFold(key, otherKey) {
			return strings.EqualFold(value, otherValue)
		}
	}
	return false
}

func holdsFiles(ctx context.Context, address string) (bool, error) {
	store, err := objstore.At(ctx, address)
	if err != nil {
		return false, err
	}
	entries, err := store.List(ctx, "")
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return len(entries) > 0, err
}

func hasCondition(err error, condition string) bool {
	failure, ok := errors.AsType[*fault.Error](err)
	return ok && failure.Condition == condition
}
