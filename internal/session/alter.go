package session

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/physical"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/sinks/tabledef"
)

func (s *Session) alterTable(statement *sql.AlterTable) ([]QuerySpec, error) {
	name := statement.Table.Ident()
	r, err := s.catalog.resolveTable(statement.Table)
	if err != nil {
		return nil, err
	}
	stored := statement.Source // The table's path is not stored, and so may come from the environment.
	stored.Substituted = slices.DeleteFunc(slices.Clone(stored.Substituted), func(value string) bool {
		return r.data() != nil && value == r.data().path()
	})
	if err := s.checkNoSecrets(statement.At, stored); err != nil {
		return nil, err
	}
	changesColumns := slices.ContainsFunc(statement.Alterations, metastore.ChangesColumns)
	if r.isDataset() && changesColumns {
		return nil, fault.Invalid(name.Pos(), "", "%q is a %s, whose columns follow from its definition", name.Name, r.kind()).
			WithHint("change its query, and run the pipeline again")
	}
	if r.stored != nil && r.table != nil {
		if err := checkKeyStays(statement, r.table); err != nil {
			return nil, err
		}
	}
	d := &ddl{title: "Alter " + name.Name}
	if delta, ok := r.definer(); ok {
		d.run = func(ctx context.Context, rows Frame) error {
			return delta.Alter(ctx, statement.Alterations, physical.Compiler{Settings: rows.settings.Settings})
		}
		if changesColumns && r.stored == nil {
			err = s.forgetColumns(name)
		}
		return s.ddlQuery(statement.At, d), err
	}
	if r.stored == nil {
		return nil, fault.Invalid(name.Pos(), "", "%q is neither a Delta table nor kept in the warehouse, so it has nothing to alter", name.Name).
			WithHint("change the statement that declares it")
	}
	catalog := s.catalog
	return s.changeCatalog(statement.At, d, r.stored.name.Folder(), func(state *metastore.State) (err error) {
		entry, exists := state.Relations[r.stored.name]
		if !exists {
			return catalog.notFound(name)
		}
		if entry.Kind == metastore.Table && entry.Columns == nil {
			return metastore.ErrUnchanged // The statement that creates the table has not run yet.
		}
		state.Relations[r.stored.name], err = entry.Altered(statement.Alterations)
		return err
	})
}

// checkKeyStays refuses to rename or drop a column that a table's stored option primaryKey names.
func checkKeyStays(statement *sql.AlterTable, t *table) error {
	for _, alteration := range statement.Alterations {
		var path []string
		switch alteration := alteration.(type) {
		case metastore.RenameColumn:
			path = alteration.Path
		case metastore.DropColumn:
			path = alteration.Path
		}
		for key := range strings.SplitSeq(t.option("primaryKey"), ",") {
			if len(path) == 1 && strings.EqualFold(strings.TrimSpace(key), path[0]) {
				return fault.Invalid(statement.Pos(), "", "%q is in the table's primaryKey, so it cannot be renamed or dropped", path[0]).
					WithHint("use CREATE OR REPLACE TABLE ... AS, with the new key in its OPTIONS")
			}
		}
	}
	return nil
}

// definer returns the means to define a Delta table.
func (r *relation) definer() (tabledef.Table, bool) {
	if r.data() == nil {
		return nil, false
	}
	delta, ok := tabledef.TableOf(r.data().sink)
	return delta, ok
}

// forgetColumns makes a Delta table of the session take its columns from its log, since those that it declares are about to be outdated.
func (s *Session) forgetColumns(name sql.Ident) error {
	key, r := s.catalog.inSession(name)
	if r == nil || r.table == nil || r.table.Columns == nil {
		return nil
	}
	declared := *r.table.CreateTable
	declared.Columns, declared.PartitionedBy = nil, nil
	t, err := s.catalog.connectors.newTable(&declared)
	if err != nil {
		return err
	}
	t.byPosition = true
	s.catalog, err = s.catalog.without(key).create(sql.Ident{At: name.At, Name: key}, t.relation(), false)
	return err
}

func (s *Session) truncate(statement *sql.Truncate) ([]QuerySpec, error) {
	name := statement.Table.Ident()
	r, err := s.catalog.resolveTable(statement.Table)
	if err != nil {
		return nil, err
	}
	d := &ddl{title: "Truncate " + name.Name}
	switch delta, isDelta := r.definer(); {
	case r.isDataset():
		return nil, fault.Invalid(name.Pos(), "", "%q is a %s, which only its own queries write", name.Name, r.kind()).
			WithHint("run its pipeline with a full refresh")
	case r.isView():
		return nil, fault.Invalid(name.Pos(), "EXPECT_TABLE_NOT_VIEW", "%q is a view, which has no rows of its own", name.Name).
			WithHint("name the table that it reads")
	case isDelta:
		d.run = func(ctx context.Context, _ Frame) error { return delta.Truncate(ctx) }
	case r.stored != nil:
		d.run = func(ctx context.Context, _ Frame) error { return r.table.managed.deleteFiles(ctx) }
	default:
		return nil, fault.Invalid(name.Pos(), "", "%q is neither a Delta table nor a managed one, so it cannot be truncated", name.Name).
			WithHint("remove its rows where they are stored")
	}
	d.empties = r.table.path()
	return s.ddlQuery(statement.At, d), nil
}

// deleteFiles deletes the data of a table of files. It leaves the hidden files, in which streams note what they have written.
func (m *managedTable) deleteFiles(ctx context.Context) error {
	folder := strings.TrimSuffix(canonicalFolder(m.warehouse.locate(m.name.Folder())), "/")
	if info, err := os.Lstat(folder); err == nil && info.Mode()&os.ModeSymlink != 0 {
		return fault.Failed("", "%s is a symbolic link, so its files may lie outside the warehouse", folder).
			WithHint("delete them yourself, or replace the link by a folder")
	}
	files, err := m.warehouse.files(ctx)
	if err != nil {
		return err
	}
	entries, err := files.List(ctx, m.name.Folder())
	for _, entry := range entries {
		isHidden := strings.HasPrefix(entry.Name, ".") || strings.HasPrefix(entry.Name, "_") && !strings.Contains(entry.Name, "=")
		if err == nil && !isHidden {
			err = files.Delete(ctx, m.name.Folder()+"/"+entry.Name)
		}
	}
	return err
}
