package submit

import (
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql"
)

// managedFormats are those whose tables are kept in the warehouse unless they have a path.
const managedFormats = "delta parquet json csv text avro arrow"

// needsCatalog reports whether a CREATE TABLE statement does more than give a plain name to a reader or a writer.
func needsCatalog(table *sql.CreateTable) bool {
	creation := table.Creation
	_, hasPath := optionOf(table, "path")
	isManaged := !hasPath && listed(managedFormats, strings.ToLower(table.Format.Name))
	generates := slices.ContainsFunc(creation.Columns, func(column metastore.Column) bool { return column.Generated != "" })
	return isManaged || generates || table.Direct || creation.Replace || creation.Query != nil || creation.Properties != nil ||
		strings.Contains(table.Table.Name, ".")
}

// refuseCatalog refuses a statement that would change Spark's catalog, which is not the one that the warehouse keeps.
func (t *translator) refuseCatalog(at fault.Position) {
	t.fail(at, "give it to arrowstream run; in the script for Spark, declare each table with a plain name, USING and a path",
		"a statement that creates, alters or drops something in the catalog cannot be submitted to Spark")
}
