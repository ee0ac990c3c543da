package plan

import (
	"strings"

	"github.com/arrowstream/arrowstream/internal/sql"
)

// namedAfter gives a relation the name of the table that it reads, and notes the database if the name has one.
func (r *relation) namedAfter(name []string) (*relation, error) {
	last := len(name) - 1
	named, err := r.aliased(&sql.Alias{Name: name[last]})
	if err != nil || last == 0 {
		return named, err
	}
	for i := range named.scope {
		named.scope[i].qualifiedTable = name[last-1] + "." + name[last]
	}
	return named, nil
}

// inDatabase handles a name that starts with database.table, or with spark_catalog.database.table.
// It returns that table's columns and the parts from the table's name on, or nothing if the name does not start so.
func (s scope) inDatabase(parts []string) (columns scope, rest []string) {
	if len(parts) > 2 && strings.EqualFold(parts[0], sql.CatalogName) {
		parts = parts[1:]
	}
	if len(parts) < 2 {
		return nil, nil
	}
	for _, b := range s {
		if b.qualifiedTable != "" && strings.EqualFold(b.table, parts[1]) && strings.EqualFold(b.qualifiedTable, parts[0]+"."+parts[1]) {
			columns = append(columns, b)
		}
	}
	if columns == nil {
		return nil, nil
	}
	return columns, parts[1:]
}

// useSettingsOf switches to the settings that a catalog keeps, if it keeps any, and returns the function that switches back.
func (a *analyzer) useSettingsOf(catalog Catalog) (restore func()) {
	outer := a.settings
	if isStored(catalog) {
		a.settings = catalog.(StoredScope).KeptSettings(outer)
	}
	return func() { a.settings = outer }
}

func isStored(catalog Catalog) bool {
	scope, ok := catalog.(StoredScope)
	return ok && scope.IsStored()
}
