package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// A route is the target of the COPY, and the statement, if any, that then moves the rows to the table.
type route struct{ into, then string }

// route prepares the table for a batch. Rows are copied straight into it, unless they have a
// key, the table has row security, or its types have changed since the rows were encoded.
func (t *target) route(ctx context.Context, staged layout) (route, error) {
	// Either statement locks the table against changes to its columns until the commit.
	first := "LOCK TABLE " + t.table.SQL() + " IN ROW EXCLUSIVE MODE"
	if staged.Replace {
		// After TRUNCATE, a concurrent reader might see neither the old rows nor the new.
		first = "DELETE FROM " + t.table.SQL()
	}
	if err := t.conn.Run(ctx, first); err != nil {
		return route{}, err
	}
	columns, err := t.readColumns(ctx)
	if err != nil {
		return route{}, err
	}
	direct := staged.Key == nil
	var typeNames []string
	for _, c := range staged.Columns {
		if at := slices.IndexFunc(columns, func(now tableColumn) bool { return now.wireColumn == c }); at >= 0 {
			direct = direct && !columns[at].rowSecurity
			typeNames = append(typeNames, columns[at].typeName)
			continue
		}
		former, err := t.conn.Query(ctx, "SELECT format_type($1, $2)", c.Type, c.Modifier)
		if err != nil {
			return route{}, err
		}
		direct, typeNames = false, append(typeNames, former[0][0])
	}
	if direct {
		return route{into: t.table.SQL() + " (" + list(staged.names()) + ")"}, nil
	}
	return t.viaTemporaryTable(ctx, staged, typeNames)
}

// viaTemporaryTable returns a route through a temporary table. The table lasts as long
// as the connection, since creating one for each batch would bloat the catalog.
func (t *target) viaTemporaryTable(ctx context.Context, staged layout, typeNames []string) (route, error) {
	var names, definitions, key []string
	for i, typeName := range typeNames {
		names = append(names, fmt.Sprint("c", i))
		definitions = append(definitions, names[i]+" "+typeName)
	}
	for _, at := range staged.Key {
		collate, err := t.keyCollation(ctx, staged, staged.Columns[at])
		if err != nil {
			return route{}, err
		}
		key = append(key, names[at]+collate)
	}
	digest := sha256.Sum256([]byte(list(definitions)))
	temporary := fmt.Sprintf("pg_temp.arrowstream_%x", digest[:8])
	rows := "SELECT " + list(names) + " FROM " + temporary
	if key != nil {
		rows = fmt.Sprintf("SELECT DISTINCT ON (%s) %s FROM %s ORDER BY %[1]s, place DESC", list(key), list(names), temporary)
	}
	err := t.conn.Run(ctx, "CREATE TEMPORARY TABLE IF NOT EXISTS "+temporary+" (place bigserial, "+list(definitions)+") ON COMMIT DELETE ROWS")
	return route{temporary + " (" + list(names) + ")", staged.insert(t.table, rows)}, err
}

// keyCollation returns a COLLATE clause if the key's unique index has a nondeterministic collation, such as one that
// ignores case, and otherwise "". Without it, two rows of one batch could conflict in the index, which the server rejects.
func (t *target) keyCollation(ctx context.Context, staged layout, c wireColumn) (string, error) {
	found, err := t.conn.Query(ctx, `SELECT format('%I.%I', nspname, collname)
		FROM pg_index CROSS JOIN unnest(indkey::int2[], indcollation::oid[]) AS part(number, sorting)
		JOIN pg_attribute ON attrelid = indrelid AND attnum = number
		JOIN pg_collation c ON c.oid = sorting JOIN pg_namespace n ON n.oid = collnamespace
		WHERE indrelid = $1::regclass AND indisunique AND indpred IS NULL AND NOT collisdeterministic AND attname = $2
			AND EXISTS (SELECT FROM pg_type WHERE oid = $3 AND typcollation <> 0)
			AND $4::name[] @> ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey[:indnkeyatts - 1]))
			AND indnkeyatts = cardinality($4::name[]) AND indexprs IS NULL`,
		t.table.SQL(), c.Name, c.Type, nameArray(staged))
	if err != nil || len(found) == 0 {
		return "", err
	}
	return " COLLATE " + found[0][0], nil
}

// nameArray returns the names of the key's columns as an array literal.
func nameArray(staged layout) string {
	var names []string
	for _, at := range staged.Key {
		names = append(names, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(staged.Columns[at].Name)+`"`)
	}
	return "{" + list(names) + "}"
}
