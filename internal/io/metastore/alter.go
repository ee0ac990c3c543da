package metastore

import (
	"maps"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
)

// ChangesColumns reports whether an alteration adds, removes, renames or moves a column.
func ChangesColumns(alteration Alteration) bool {
	switch alteration := alteration.(type) {
	case AddColumn, DropColumn, RenameColumn:
		return true
	case AlterColumn:
		return alteration.Placement != Placement{}
	}
	return false
}

// Altered returns the entry of a database, a view or a table of files after some alterations.
// It refuses any that would change the meaning of files which have been written.
func (e Entry) Altered(alterations []Alteration) (Entry, error) {
	e.Properties, e.Columns = cloneMap(e.Properties), slices.Clone(e.Columns)
	for _, alteration := range alterations {
		var err error
		switch alteration := alteration.(type) {
		case SetProperties:
			maps.Copy(e.Properties, alteration.Properties)
		case UnsetProperties:
			maps.DeleteFunc(e.Properties, func(key, _ string) bool { return slices.Contains(alteration.Keys, key) })
		case SetComment:
			e.Comment = alteration.Comment
		case AddColumn:
			err = e.addColumn(alteration)
		case AlterColumn:
			err = e.commentOnColumn(alteration)
		default:
			err = e.needsDelta()
		}
		if err != nil {
			return e, err
		}
	}
	return e, nil
}

func (e *Entry) addColumn(add AddColumn) error {
	column := add.Column
	if e.Kind != Table || len(add.Parent) > 0 || add.Placement != (Placement{}) || column.NotNull || column.Generated != "" {
		return e.needsDelta()
	}
	if types.Struct(e.Fields()...).Index(column.Name) >= 0 {
		return fault.Invalid(fault.Position{}, "COLUMN_ALREADY_EXISTS", "the table has a column %q already", column.Name).
			WithHint("choose another name")
	}
	e.Columns = slices.Insert(e.Columns, len(e.Columns)-len(e.PartitionBy), column) // The partition columns stay last.
	return nil
}

func (e *Entry) commentOnColumn(alter AlterColumn) error {
	if e.Kind != Table || alter.Comment == nil || len(alter.Path) > 1 {
		return e.needsDelta()
	}
	columns := types.Struct(e.Fields()...)
	at := columns.Index(alter.Path[0])
	if at < 0 {
		return NoSuchColumn(alter.Path, columns.Names())
	}
	e.Columns[at].Comment = *alter.Comment
	return nil
}

func (e *Entry) needsDelta() error {
	if e.Kind == View {
		return fault.Invalid(fault.Position{}, "EXPECT_TABLE_NOT_VIEW", "a view's columns follow from its query").
			WithHint("define it anew with CREATE OR REPLACE VIEW")
	}
	return fault.Invalid(fault.Position{}, "UNSUPPORTED_FEATURE.TABLE_OPERATION", "a %s table cannot be altered in this way", e.Format).
		WithHint("it can gain columns at its end, comments and properties; for anything else, use a Delta table")
}

// NoSuchColumn returns the error for a path whose last part is not among the known names.
func NoSuchColumn(path, known []string) error {
	return fault.Invalid(fault.Position{}, "UNRESOLVED_COLUMN.WITH_SUGGESTION", "the table has no column %q", strings.Join(path, ".")).
		WithHint("%s", fault.Suggest(path[len(path)-1], known))
}
