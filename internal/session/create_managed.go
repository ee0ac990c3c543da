package session

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/sinks/tabledef"
)

// emptyMarker makes the folder of a managed table of files exist before it has rows, even on a store that has no empty folders.
const emptyMarker = "_SUCCESS"

// A managedCreation is a CREATE TABLE statement for a table of the warehouse.
type managedCreation struct {
	tableCreation
	stored    storedEntry
	warehouse *warehouse
}

func (s *Session) createManaged(statement *sql.CreateTable) ([]QuerySpec, error) {
	if r := s.catalog.find(s.catalog.sessionName(statement.Table).Name); r != nil && !r.isView() {
		if statement.IfNotExists {
			return nil, nil
		}
		return nil, alreadyExists(statement.Table, r.kind())
	}
	c, err := s.newManagedCreation(statement)
	if err != nil {
		return nil, err
	}
	rows, err := c.rows(s)
	if err != nil {
		return nil, err
	}
	isNew, err := s.foresee(c.put(c.stored.Entry, statement.Creation.Replace))
	if err != nil {
		return nil, fault.At(statement.Pos(), err)
	}
	planned := &plannedRelation{rows: rows}
	if isNew {
		s.catalog.warehouse.planned[c.stored.name] = planned
	} else if !maps.Equal(c.warehouse.known().Relations[c.stored.name].Options, c.stored.Options) {
		s.warn(fault.Invalid(statement.Pos(), "", "%q exists, and keeps the options that it was created with", statement.Table.Name))
	}
	return c.query(rows, func(ctx context.Context, rows Frame) error {
		defer planned.created.Store(true)
		return c.run(ctx, rows)
	}), nil
}

// addressWithPassword matches a URL that has "user:password@" before its host.
var addressWithPassword = regexp.MustCompile(`://[^/@]*:[^/]*@`)

func (s *Session) newManagedCreation(statement *sql.CreateTable) (c managedCreation, err error) {
	c = managedCreation{tableCreation: tableCreation{CreateTable: statement}, warehouse: s.catalog.warehouse}
	if c.stored.name, err = s.catalog.qualify(statement.Table); err != nil {
		return c, err
	}
	if err := s.checkNoSecrets(statement.At, statement.Creation.Source); err != nil {
		return c, err
	}
	declared := *statement
	declared.Options = append(slices.Clip(declared.Options),
		sql.Option{At: statement.At, Name: "path", Value: c.warehouse.locate(c.stored.name.Folder())})
	if c.table, err = s.catalog.connectors.newTable(&declared); err != nil {
		return c, err
	}
	c.table.managed = &managedTable{name: c.stored.name, warehouse: c.warehouse}
	c.stored.Entry = metastore.Entry{Kind: metastore.Table, Format: strings.ToLower(c.Format.Name), Options: map[string]string{}}
	for _, option := range statement.Options {
		if sql.IsSecretOption(option.Name) || addressWithPassword.MatchString(option.Value) {
			return c, fault.Invalid(option.Pos(), "", "the warehouse does not store the option %s, which may be a secret", option.Name).
				WithHint("give the table a path, so that it lasts only for the session")
		}
		if strings.EqualFold(option.Name, "txnAppId") {
			return c, fault.Invalid(option.Pos(), "", "a managed table keeps its options, so with %s it would skip every later write", option.Name).
				WithHint("use the settings spark.databricks.delta.write.txnAppId and txnVersion")
		}
		c.stored.Options[option.Name] = option.Value
	}
	if _, isDelta := tabledef.TableOf(c.table.sink); !isDelta {
		c.stored.Definition = statement.Creation.Definition
		c.stored.Columns = nil // They are known in their final order once the query has been analyzed.
	}
	return c, c.check()
}

// put returns the change that adds the table's entry. With replace, that may take the place of another managed Delta table's.
func (c managedCreation) put(entry metastore.Entry, replace bool) metastore.Change {
	return func(state *metastore.State) error {
		if err := checkDatabase(state, c.Table.At, c.stored.name.Database); err != nil {
			return err
		}
		old, exists := state.Relations[c.stored.name]
		isReplaceable := c.Creation.Replace && old.Kind == metastore.Table && old.Format == entry.Format
		switch {
		case exists && (c.IfNotExists || isReplaceable && !replace):
			return metastore.ErrUnchanged
		case exists && !isReplaceable:
			return alreadyExists(c.Table, old.Kind)
		}
		entry.Created = time.Now().UTC()
		state.Relations[c.stored.name] = entry
		return nil
	}
}

func (c managedCreation) run(ctx context.Context, rows Frame) error {
	store, err := c.warehouse.store(ctx)
	if err != nil {
		return err
	}
	entry, folder := c.stored.Entry, c.stored.name.Folder()
	fill := func(ctx context.Context) error {
		written, err := c.write(ctx, rows, false)
		if _, isDelta := tabledef.TableOf(c.table.sink); isDelta || err != nil {
			return err
		}
		entry.Columns = c.withComments(written)
		files, err := c.warehouse.files(ctx)
		if err != nil {
			return err
		}
		return objstore.Put(ctx, files, folder+"/"+emptyMarker, nil)
	}
	created, err := store.Create(ctx, folder, fill, func(state *metastore.State) error { return c.put(entry, false)(state) })
	if created || err != nil || !c.Creation.Replace {
		return err
	}
	if _, err := c.write(ctx, rows, true); err != nil {
		return err
	}
	return store.Update(ctx, folder, c.put(entry, true))
}

// withComments returns the columns that were written, with the comments that the statement gives them.
func (c managedCreation) withComments(written []types.Field) []metastore.Column {
	columns := metastore.ColumnsOf(written)
	for _, declared := range c.Creation.Columns {
		columns[types.Struct(written...).Index(declared.Name)].Comment = declared.Comment
	}
	return columns
}

func alreadyExists(name sql.Ident, kind metastore.Kind) error {
	return fault.Invalid(name.Pos(), "TABLE_OR_VIEW_ALREADY_EXISTS", "there is a %s %q already", kind, name.Name).
		WithHint("write IF NOT EXISTS to keep it, choose another name, or DROP it first")
}
