package session

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/expr"
)

// likePattern returns the test for a pattern of SHOW, in which * is any text and | separates alternatives. It ignores letter case.
func likePattern(like string) func(name string) bool {
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(strings.ToLower(strings.TrimSpace(like)), "?"))
	pattern, err := regexp.Compile("^(?:" + strings.NewReplacer(`\*`, ".*", `\|`, "|").Replace(quoted) + ")$")
	// Compiling fails only for a pattern that is too large, which then matches nothing.
	return func(name string) bool { return err == nil && pattern.MatchString(name) }
}

// rowsOf returns the frame of a result that is computed when the statement runs.
func rowsOf[Row any](s *Session, at sql.At, compute func(context.Context) ([]Row, error)) Frame {
	return s.frame(&sql.Source{At: at, Source: command[Row](compute)})
}

func (s *Session) show(statement *sql.Show) (Frame, error) {
	at, matches := statement.At, likePattern(statement.Like)
	unmatched := func(name string) bool { return !matches(name) }
	switch statement.Listing {
	case sql.ShowCatalogs:
		return s.frame(linesOf(at, "catalog", slices.DeleteFunc([]string{sql.CatalogName}, unmatched))), nil
	case sql.ShowCurrentDatabase:
		row := []sql.Expr{&sql.Literal{At: at, Value: expr.String(sql.CatalogName)}, &sql.Literal{At: at, Value: expr.String(s.catalog.database)}}
		return s.frame(&sql.Alias{At: at, Input: &sql.Values{At: at, Rows: [][]sql.Expr{row}}, Columns: []string{"catalog", "namespace"}}), nil
	case sql.ShowDatabases:
		_, state, err := s.catalog.existingDatabase(sql.Ident{At: at, Name: cmp.Or(statement.Database.Name, metastore.DefaultDatabase)})
		if err != nil {
			return Frame{}, err
		}
		return s.frame(linesOf(at, "namespace", slices.DeleteFunc(databasesOf(state), unmatched))), nil
	}
	database, state, err := s.catalog.existingDatabase(statement.Database)
	if err != nil {
		return Frame{}, err
	}
	rows := slices.DeleteFunc(s.catalog.list(database, state), func(row listedRelation) bool {
		return unmatched(row.Name) || statement.Listing == sql.ShowViews && !row.isView
	})
	frame := rowsOf(s, at, func(context.Context) ([]listedRelation, error) { return rows, nil })
	if statement.Listing == sql.ShowViews {
		frame.Query = &sql.Alias{At: at, Input: frame.Query, Columns: []string{"namespace", "viewName", "isTemporary"}}
	}
	return frame, nil
}

// A listedRelation is a row of SHOW TABLES.
type listedRelation struct {
	Database    string `sql:"namespace"`
	Name        string `sql:"tableName"`
	IsTemporary bool   `sql:"isTemporary"`
	isView      bool   `sql:"-"`
}

// list returns the relations of a database in order of name, and then the temporary views.
func (c Catalog) list(database string, state *metastore.State) []listedRelation {
	inDatabase := map[string]listedRelation{}
	for name, entry := range state.Relations {
		if name.Database == database {
			inDatabase[name.Object] = listedRelation{Database: database, Name: name.Object, isView: entry.Kind == metastore.View}
		}
	}
	var temporaryViews []listedRelation
	for _, key := range slices.Sorted(maps.Keys(c.relations)) {
		r := c.relations[key]
		own, name, isQualified := strings.Cut(key, ".")
		if !isQualified || !state.HasDatabase(own) {
			own, name = metastore.DefaultDatabase, key
		}
		if r.isView() {
			temporaryViews = append(temporaryViews, listedRelation{Name: key, IsTemporary: true, isView: true})
		} else if own == database {
			inDatabase[name] = listedRelation{Database: database, Name: name, IsTemporary: r.dataset == nil || r.dataset.warehouse == nil}
		}
	}
	byName := func(a, b listedRelation) int { return cmp.Compare(a.Name, b.Name) }
	return append(slices.SortedFunc(maps.Values(inDatabase), byName), temporaryViews...)
}

func (s *Session) describeDatabase(statement *sql.DescribeDatabase) (Frame, error) {
	type row struct {
		Name  string `sql:"info_name"`
		Value string `sql:"info_value"`
	}
	database, state, err := s.catalog.existingDatabase(statement.Database)
	if err != nil {
		return Frame{}, err
	}
	entry, location := state.Databases[database], s.catalog.warehouse.address
	if database != metastore.DefaultDatabase {
		location = s.catalog.warehouse.locate(metastore.DatabaseFolder(database))
	}
	rows := []row{
		{"Catalog Name", sql.CatalogName},
		{"Namespace Name", database},
		{"Comment", entry.Comment},
		{"Location", s.secrets.Hide(absoluteAddress(location))},
	}
	if statement.Extended {
		properties := joinProperties(entry.Properties, "(%s,%s)")
		if properties != "" {
			properties = "(" + properties + ")"
		}
		rows = append(rows, row{"Properties", properties})
	}
	return rowsOf(s, statement.At, func(context.Context) ([]row, error) { return rows, nil }), nil
}

// joinProperties formats each key and its value, in order of key.
func joinProperties(properties map[string]string, format string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		pairs = append(pairs, fmt.Sprintf(format, key, properties[key]))
	}
	return strings.Join(pairs, ", ")
}
