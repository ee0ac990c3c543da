package session

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/metastore"
	"github.com/arrowstream/arrowstream/internal/sql"
	"github.com/arrowstream/arrowstream/internal/sql/lex"
	"github.com/arrowstream/arrowstream/internal/stream"
)

// A tableReport is all that is known about a table or view when a statement asks.
type tableReport struct {
	storedEntry
	// isStored is false for a relation of the session, whose name has no database.
	isStored bool
	// address is the folder of a table, with any secret hidden.
	address string
}

// describe returns the frame of DESCRIBE. That of a stored table or view also has its comments and partitioning.
func (s *Session) describe(query sql.Query) Frame {
	if name, ok := query.(*sql.Table); ok && !name.Streaming && name.AsOf == nil {
		if r, err := s.catalog.resolveTable(name); err == nil && r.stored != nil {
			return reportOn(s, name, r, tableReport.columnRows)
		}
	}
	frame := s.frame(query)
	frame.inspect = describeColumns
	return frame
}

func (s *Session) describeTable(statement *sql.DescribeTable) (Frame, error) {
	name := statement.Table
	r, err := s.catalog.resolveTable(name)
	if err != nil {
		return Frame{}, err
	}
	switch statement.Aspect {
	case sql.ShowColumns:
		return reportOn(s, name, r, tableReport.nameRows), nil
	case sql.ShowProperties:
		return reportOn(s, name, r, func(report tableReport) []propertyRow { return report.propertyRows(statement.Property) }), nil
	case sql.ShowCreateTable:
		if r.stored == nil || r.isDataset() {
			return Frame{}, fault.Invalid(name.Pos(), "", "only the script that declares %q has its definition", name.Ident().Name).
				WithHint("use DESCRIBE EXTENDED")
		}
		return reportOn(s, name, r, tableReport.createRows), nil
	}
	return reportOn(s, name, r, tableReport.extendedRows), nil
}

// reportOn returns the frame whose rows are made from a report on a relation.
func reportOn[Row any](s *Session, name *sql.Table, r *relation, rows func(tableReport) []Row) Frame {
	scan := s.frame(r.query)
	return rowsOf(s, name.At, func(ctx context.Context) ([]Row, error) {
		report, err := r.report(ctx, name, scan)
		if err != nil {
			return nil, fault.At(name.Pos(), err)
		}
		return rows(report), nil
	})
}

// report reads the catalog and any Delta log anew, since the script's earlier statements have run by now.
func (r *relation) report(ctx context.Context, name *sql.Table, scan Frame) (report tableReport, err error) {
	report.name.Object, report.Kind = scan.session.secrets.Hide(name.Ident().Name), r.kind()
	if t := r.data(); t != nil {
		report.Format = strings.ToLower(t.Format.Name)
		if t.path() != "" {
			report.address = scan.session.secrets.Hide(t.path())
		}
	}
	if r.stored != nil {
		state, err := scan.catalog.warehouse.latest(ctx)
		if err != nil {
			return report, err
		}
		report.name = r.stored.name
		report.Entry, report.isStored = state.Relations[r.stored.name]
		if !report.isStored {
			return report, scan.catalog.notFound(name.Ident())
		}
	}
	if delta, ok := r.definer(); ok {
		report.Definition, err = delta.Definition(ctx)
		return report, err
	}
	if report.isStored {
		return report, nil
	}
	analyzed, err := scan.Analyze(ctx)
	if err == nil {
		report.Columns = metastore.ColumnsOf(stream.SchemaOf(analyzed).Fields)
	}
	return report, err
}

type columnRow struct {
	Name    string  `sql:"col_name"`
	Type    string  `sql:"data_type"`
	Comment *string `sql:"comment"`
}

func rowOfColumn(column metastore.Column) columnRow {
	row := columnRow{Name: column.Name, Type: column.Type.String()}
	if column.Comment != "" {
		row.Comment = &column.Comment
	}
	return row
}

func detailRow(name, value string) columnRow { return columnRow{name, value, new("")} }

func (r tableReport) columnRows() (rows []columnRow) {
	for _, column := range r.Columns {
		rows = append(rows, rowOfColumn(column))
	}
	if len(r.PartitionBy) > 0 {
		rows = append(rows, detailRow("# Partition Information", ""), columnRow{"# col_name", "data_type", new("comment")})
	}
	for _, name := range r.PartitionBy {
		if at := types.Struct(r.Fields()...).Index(name); at >= 0 {
			rows = append(rows, rowOfColumn(r.Columns[at]))
		}
	}
	return rows
}

func (r tableReport) extendedRows() []columnRow {
	rows := append(r.columnRows(), detailRow("", ""), detailRow("# Detailed Table Information", ""))
	add := func(name, value string) {
		if value != "" {
			rows = append(rows, detailRow(name, value))
		}
	}
	if r.isStored {
		add("Catalog", sql.CatalogName)
	}
	add("Database", r.name.Database)
	add("Table", r.name.Object)
	if r.isStored {
		add("Created Time", r.Created.Format(time.UnixDate))
	}
	add("Type", r.typeName())
	add("Provider", r.Format)
	add("Comment", r.Comment)
	add("View Text", r.Text)
	if len(r.Properties) > 0 {
		add("Table Properties", "["+joinProperties(r.Properties, "%s=%s")+"]")
	}
	add("Location", r.address)
	if len(r.Options) > 0 {
		add("Storage Properties", "["+joinProperties(r.Options, "%s=%s")+"]")
	}
	return rows
}

func (r tableReport) typeName() string {
	switch {
	case r.Kind != metastore.Table:
		return strings.ToUpper(strings.ReplaceAll(string(r.Kind), " ", "_"))
	case r.isStored:
		return "MANAGED"
	}
	return "EXTERNAL"
}

type nameRow struct {
	Name string `sql:"col_name"`
}

func (r tableReport) nameRows() (rows []nameRow) {
	for _, column := range r.Columns {
		rows = append(rows, nameRow{column.Name})
	}
	return rows
}

type propertyRow struct {
	Key   string `sql:"key"`
	Value string `sql:"value"`
}

// propertyRows returns all properties, or only the given one. As in Spark, the value of a missing one says that it is missing.
func (r tableReport) propertyRows(only string) (rows []propertyRow) {
	for _, key := range slices.Sorted(maps.Keys(r.Properties)) {
		if only == "" || key == only {
			rows = append(rows, propertyRow{key, r.Properties[key]})
		}
	}
	if only == "" || rows != nil {
		return rows
	}
	name := r.name.Object
	if r.isStored {
		name = sql.CatalogName + "." + r.name.String()
	}
	return []propertyRow{{only, fmt.Sprintf("Table %s does not have property: %s", name, only)}}
}

type createRow struct {
	Statement string `sql:"createtab_stmt"`
}

// createRows returns the statement that would create a stored table or view anew.
func (r tableReport) createRows() []createRow {
	var columns, partitions []string
	for _, column := range r.Columns {
		columns = append(columns, r.columnDefinition(column))
	}
	for _, name := range r.PartitionBy {
		partitions = append(partitions, quoteName(name))
	}
	lines := []string{fmt.Sprintf("CREATE %s %s.%s (\n  %s)",
		strings.ToUpper(string(r.Kind)), quoteName(r.name.Database), quoteName(r.name.Object), strings.Join(columns, ",\n  "))}
	addIf := func(given bool, line string) {
		if given {
			lines = append(lines, line)
		}
	}
	properties := maps.Clone(r.Properties)
	delete(properties, "delta.columnMapping.maxColumnId") // Delta sets it, and a user cannot.
	addIf(r.Format != "", "USING "+r.Format)
	addIf(len(r.Options) > 0, "OPTIONS "+quotedPairs(r.Options))
	addIf(partitions != nil, "PARTITIONED BY ("+strings.Join(partitions, ", ")+")")
	addIf(r.Comment != "", "COMMENT "+lex.QuoteString(r.Comment))
	addIf(len(properties) > 0, "TBLPROPERTIES "+quotedPairs(properties))
	addIf(r.Text != "", "AS "+r.Text)
	return []createRow{{strings.Join(lines, "\n") + "\n"}}
}

func (r tableReport) columnDefinition(column metastore.Column) string {
	text := quoteName(column.Name)
	switch {
	case r.Kind == metastore.View:
	case column.Type.IsNested(): // The names of its fields must keep their letter case.
		text += " " + column.Type.DDL()
	default:
		text += " " + strings.ToUpper(column.Type.DDL())
	}
	if column.NotNull {
		text += " NOT NULL"
	}
	if column.Generated != "" {
		text += " GENERATED ALWAYS AS (" + column.Generated + ")"
	}
	if column.Comment != "" {
		text += " COMMENT " + lex.QuoteString(column.Comment)
	}
	return text
}

func quotedPairs(values map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, lex.QuoteString(key)+" = "+lex.QuoteString(values[key]))
	}
	return "(\n  " + strings.Join(pairs, ",\n  ") + ")"
}

// quoteName puts a name in backquotes, unless it is a plain word.
func quoteName(name string) string {
	if first := lex.NewCursor("", name, nil).Peek(); first.Kind == lex.Word && first.Text == name {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
