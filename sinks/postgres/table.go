package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/pg"
)

// A tableColumn is a column as the server's catalog describes it.
type tableColumn struct {
	wireColumn
	// typeName is the type's name in SQL.
	typeName            string
	notNull, hasDefault bool
	// rowSecurity means that the table has row-level security, which COPY does not support.
	rowSecurity bool
}

// A valueType holds what determines whether the server accepts a value. A domain appears as its base type.
type valueType struct {
	oid      pg.OID
	modifier int32
	notNull  bool
	// labels holds the labels of an enum.
	labels map[string]bool
	// element and elementOID describe the elements of an array. elementOID may be a domain.
	element    *valueType
	elementOID pg.OID
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // The server printed the number, so it parses. NULL counts as 0.
	return n
}

// findTable finds the schema that the table is in, and creates the table if it does not exist.
func (t *target) findTable(ctx context.Context) error {
	find := func() ([][]string, error) {
		return t.conn.Query(ctx, `SELECT nspname, relkind IN ('r', 'p') FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
			WHERE c.oid = to_regclass($1)`, t.table.SQL())
	}
	found, err := find()
	if err == nil && len(found) == 0 {
		if err := t.checkNotDropped(ctx); err != nil {
			return err
		}
		if err := t.create(ctx, t.table, t.definition()); err != nil {
			return err
		}
		t.created = true
		found, err = find()
	}
	if err != nil {
		return err
	}
	if len(found) == 0 || found[0][1] != "t" {
		return fault.Invalid(fault.Position{}, "", "%s is not a table", t.name).
			WithHint("name a plain or partitioned table in the option dbtable")
	}
	t.table.Schema = found[0][0]
	return nil
}

func (t *target) definition() string {
	var parts, key []string
	for _, field := range t.fields {
		parts = append(parts, pg.Quote(field.Name)+" "+pg.TypeName(field.Type))
	}
	for _, at := range t.key {
		key = append(key, pg.Quote(t.fields[at].Name))
	}
	if key != nil {
		parts = append(parts, "PRIMARY KEY ("+list(key)+")")
	}
	return list(parts)
}

func list(parts []string) string { return strings.Join(parts, ", ") }

// create creates a table. Two sessions that do so at once can collide despite IF
// NOT EXISTS; the loser gets a transient error and retries.
func (t *target) create(ctx context.Context, table pg.Table, definition string) error {
	err := t.conn.Run(ctx, "CREATE TABLE IF NOT EXISTS "+table.SQL()+" ("+definition+")")
	if slices.Contains([]string{"23505", "42710", "42P07"}, pg.Code(err)) {
		return fault.Failed("", "cannot create %s: %v", table, err).Transient(true)
	}
	return err
}

func (t *target) readColumns(ctx context.Context) ([]tableColumn, error) {
	rows, err := t.conn.Query(ctx, `SELECT attname, atttypid, atttypmod, format_type(atttypid, atttypmod), attnotnull,
			atthasdef OR attidentity <> '' OR typdefault IS NOT NULL, relrowsecurity
		FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid
		WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, t.table.SQL())
	columns := make([]tableColumn, len(rows))
	for i, row := range rows {
		columns[i] = tableColumn{
			wireColumn:  wireColumn{Name: row[0], Type: pg.OID(number(row[1])), Modifier: int32(number(row[2]))},
			typeName:    row[3],
			notNull:     row[4] == "t",
			hasDefault:  row[5] == "t",
			rowSecurity: row[6] == "t",
		}
	}
	return columns, err
}

func (t *target) readType(ctx context.Context, oid pg.OID, modifier int32) (*valueType, error) {
	rows, err := t.conn.Query(ctx, `SELECT typtype, typbasetype, typtypmod, typnotnull, CASE typcategory WHEN 'A' THEN typelem END, enumlabel
		FROM pg_type t LEFT JOIN pg_enum ON enumtypid = t.oid WHERE t.oid = $1`, oid)
	v := &valueType{oid: oid, modifier: modifier}
	if err != nil || len(rows) == 0 {
		return v, err
	}
	switch row := rows[0]; {
	case row[0] == "d":
		v, err = t.readType(ctx, pg.OID(number(row[1])), int32(number(row[2])))
		v.notNull = v.notNull || row[3] == "t"
	case row[0] == "e":
		v.labels = map[string]bool{}
		for _, row := range rows {
			v.labels[row[5]] = true
		}
	case number(row[4]) != 0:
		v.elementOID = pg.OID(number(row[4]))
		v.element, err = t.readType(ctx, v.elementOID, modifier)
	}
	return v, err
}

// match finds the table's column and an encoder for each of the query's columns.
func (t *target) match(ctx context.Context) error {
	columns, err := t.readColumns(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	t.layout.Columns, t.outputs = nil, nil
	for i, field := range t.fields {
		at := pg.Find(names, field.Name)
		if at < 0 {
			hint := fault.Suggest(field.Name, names)
			if strings.ContainsAny(field.Name, "([.") {
				hint = "give the expression the name of its column with AS; " + hint
			}
			return fault.Invalid(fault.Position{}, "UNRESOLVED_COLUMN.WITH_SUGGESTION", "%s has no column %q", t.name, field.Name).
				WithHint("%s", hint)
		}
		c := columns[at]
		to, err := t.readType(ctx, c.Type, c.Modifier)
		if err != nil {
			return err
		}
		to.notNull = to.notNull || c.notNull || slices.Contains(t.key, i)
		encode := encoderOf(field.Type, to, t.request.TimeZone)
		if encode == nil {
			return fault.Invalid(fault.Position{}, "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST",
				"the column %q of %s is of type %s, which cannot take a value of type %s", c.Name, t.name, c.typeName, field.Type).
				WithHint("convert the value with CAST, or make the column %s", pg.TypeName(field.Type))
		}
		t.layout.Columns = append(t.layout.Columns, c.wireColumn)
		t.outputs = append(t.outputs, output{c, encode})
	}
	for _, c := range columns {
		if c.notNull && !c.hasDefault && !slices.Contains(t.layout.Columns, c.wireColumn) {
			return fault.Invalid(fault.Position{}, "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_FIND_DATA",
				"the column %q of %s needs a value, and the query has none", c.Name, t.name).
				WithHint("select one under that name, or give the column a default")
		}
	}
	return nil
}
