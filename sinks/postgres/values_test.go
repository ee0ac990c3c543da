//go:build interop && unix

package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

const inParis = "SET spark.sql.session.timeZone = Europe/Paris;"

// TestValues writes a value to a column of some type, and compares the server's text for it, or else the reason for refusing it.
func TestValues(t *testing.T) {
	psql(t, "CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE DOMAIN code AS varchar(2) NOT NULL")
	for i, c := range [][3]string{
		{"boolean", "true", "t"},
		{"smallint", "-32768L", "-32768"},
		{"smallint", "32768", "!out of range"},
		{"integer", "2.5BD", "3"},
		{"integer", "2147483648L", "!out of range"},
		{"integer", "1.5D", "!cannot take a value of type double"},
		{"integer NOT NULL", "CAST(NULL AS INT)", "!must have a value"},
		{"integer GENERATED ALWAYS AS IDENTITY", "7Y", "7"},
		{"bigint", "NULL", ""},
		{"real", "0.1D", "0.1"},
		{"real", "1e300D", "!out of range"},
		{"float8", "double('-Infinity')", "-Infinity"},
		{"float8", "1.25BD", "1.25"},
		{"numeric", "-1234567890123456789012345678901234567.8BD", "-1234567890123456789012345678901234567.8"},
		{"numeric", "0.00000000000000000000000000000000000001BD", "0.00000000000000000000000000000000000001"},
		{"numeric", "0.000BD", "0.000"},
		{"numeric(4,2)", "99.994BD", "99.99"},
		{"numeric(4,2)", "99.995BD", "!out of range"},
		{"numeric(4,2)", "1 / 3", "0.33"},
		{"numeric(4,2)", "1e-300D", "0.00"},
		{"numeric(4,2)", "1e300D", "!out of range"},
		{"numeric(4,2)", "double('NaN')", "!out of range"},
		{"numeric(2,-2)", "9949", "9900"},
		{"numeric(2,-2)", "9950", "!out of range"},
		{"numeric(2,4)", "0.01BD", "!out of range"},
		{"numeric(60,40)", "12", "12." + strings.Repeat("0", 40)},
		{"text", `'it\'s "é"\\N'`, `it's "é"\N`},
		{"text", `'a\u0000'`, "!U+0000"},
		{"text", "CAST(X'FF' AS STRING)", "!UTF-8"},
		{"varchar(2)", "'éé  '", "éé"},
		{"char(2)", "'abc'", "!too long"},
		{"code", "'abc'", "!too long"},
		{"code", "NULL", "!must have a value"},
		{"code[]", "array('ab')", "{ab}"},
		{"mood", "'sad'", "sad"},
		{"mood[]", "array('ok', 'glad')", "!no such label"},
		{"bytea", "X'00FF'", `\x00ff`},
		{"uuid", "'A0EEBC99-9c0b-4ef8-bb6d-6bb9bd380a11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{"uuid", "'a0eebc99'", "!not a UUID"},
		{"json", `r'{"a": "\u0000"}'`, `{"a": "\u0000"}`},
		{"jsonb", `r'["\ud83d\ude00\\u0000", true, 1e2]'`, `["😀\\u0000", true, 100]`},
		{"jsonb", `r'"\u0000"'`, "!U+0000"},
		{"jsonb", `r'"\ud83d"'`, "!UTF-8"},
		{"jsonb", `'{"a"'`, "!not JSON"},
		{"jsonb", "'1e999999'", "!exponent"},
		{"jsonb", "repeat('[', 1001) || repeat(']', 1001)", "!1000 deep"},
		{"jsonb", `parse_json('{"b": [1.50, null], "a": "x"}')`, `{"a": "x", "b": [1.5, null]}`},
		{"jsonb", "named_struct('a', map('k', array(1)), 'b', NULL)", `{"a": {"k": [1]}, "b": null}`},
		{"date", "DATE '1999-12-31'", "1999-12-31"},
		{"date", "date_from_unix_date(-2440588)", "4714-11-24 BC"},
		{"date", "date_from_unix_date(2145042905)", "5874897-12-31"},
		{"date", "date_from_unix_date(2145042906)", "!out of range"},
		{"timestamptz", "TIMESTAMP '2024-07-01 12:00:00.000001'", "2024-07-01 10:00:00.000001+00"},
		{"timestamptz", "TIMESTAMP_NTZ '2024-07-01 12:00:00'", "2024-07-01 10:00:00+00"},
		{"timestamp", "TIMESTAMP '2024-07-01 12:00:00'", "2024-07-01 12:00:00"},
		{"timestamptz", "timestamp_seconds(-210866803201)", "!out of range"},
		{"interval", "INTERVAL '-1 02:00:00.5' DAY TO SECOND", "-1 days -02:00:00.5"},
		{"interval", "INTERVAL 14 MONTHS", "1 year 2 mons"},
		{"interval", "make_interval(0, 1, 0, 2, 3)", "1 mon 2 days 03:00:00"},
		{"int8[]", "array(1, NULL)", "{1,NULL}"},
		{"text[]", "array()", "{}"},
		{"inet", "'127.0.0.1'", "!cannot take a value of type string"},
	} {
		table := fmt.Sprint("value", i)
		psql(t, fmt.Sprintf("CREATE TABLE %s (v %s)", table, c[0]))
		_, err := run(t.Context(), inParis+declare(t, "t", "dbtable '"+table+"'")+"INSERT INTO t SELECT "+c[1]+" AS V")
		reason, refused := strings.CutPrefix(c[2], "!")
		switch {
		case !refused && err == nil:
			expect(t, "SELECT count(*) OVER (), v FROM "+table, "1|"+c[2])
		case !refused || !strings.Contains(fmt.Sprint(err), reason) || strings.Contains(fmt.Sprint(err), "SQLSTATE"):
			t.Errorf("%s into %s: %v", c[1], c[0], err)
		}
	}
	expect(t, "SELECT count(*) FROM arrowstream_batches WHERE table_name LIKE 'value%'", "0")
}

func TestACreatedTableGivesItsRowsBack(t *testing.T) {
	const rows = `SELECT id, id % 2 = 0 AS b, smallint(id) AS s, int(id) AS ` + "`An \"int\"; --`" + `, float(id / 3) AS f, id / 7 AS d,
		CAST(id / 7 - 500 AS DECIMAL(20,5)) AS n, nullif(string(id), '3') AS text, binary(string(id)) AS bytes,
		date_from_unix_date(int(id)) AS day,
		timestamp_seconds(id * 86399) AS ts, array_repeat(id, int(id % 3)) AS list FROM range(20000)`
	table := inParis + declare(t, "t", `dbtable 'public."Round ""trip"""'`)
	mustRun(t, table+"INSERT INTO t "+rows)
	if got, want := mustRun(t, table+"SELECT * FROM t ORDER BY id"), mustRun(t, inParis+rows+" ORDER BY id"); got != want {
		t.Errorf("got\n%.600s\nwant\n%.600s", got, want)
	}
	if got := mustRun(t, table+"SELECT count(*) AS n FROM t"); got != `{"n":20000}` {
		t.Errorf("without columns, got %s", got)
	}
}

func TestReading(t *testing.T) {
	for _, c := range [][3]string{
		{"", "'2024-07-01 12:00'::timestamp", `"2024-07-01T12:00:00.000+02:00"`},
		{"(v TIMESTAMP_NTZ)", "'2024-07-01 12:00Z'::timestamptz", `"2024-07-01T14:00:00.000"`},
		{"", "ARRAY['infinity'::date, '-infinity', NULL]", `["9999-12-31","0001-01-01",null]`},
		{"(v TIMESTAMP_NTZ)", "'infinity'::timestamp", `"9999-12-31T23:59:59.999"`},
		{"", "10000 / 3.0", "3333.333333333333333300"},
		{"", "12300::numeric(3,-2)", "12300"},
		{"", "1e30", "!numeric field overflow"},
		{"", "'NaN'::numeric", "!cannot hold NaN"},
		{"", "ARRAY[[1]]", "!more than one dimension"},
		{"", `'{"a":1}'::jsonb`, `"{\"a\": 1}"`},
		{"", "point(1, 2)", `"(1,2)"`},
		{"", "'10.0.0.1'::inet", `"10.0.0.1"`},
		{"", "'10.0.0.1/8'::inet", `"10.0.0.1/8"`},
		{"", "'a'::char(3)", `"a  "`},
		{"", "ARRAY['a'::char(3), NULL, 'NULL']", `["a  ",null,"NULL"]`},
		{"(v ARRAY<STRING>)", "ARRAY['10.0.0.1'::inet]", `["10.0.0.1"]`},
		{"(v STRING)", "true", `"t"`},
		{"", "ROW(NULL::int, NULL::int)", `"(,)"`},
		{"(V INT)", "'7'::text", "7"},
		{"(w INT)", "1", `!has no column "w"`},
		{"(v MAP<INT,INT>)", "1", "!cannot be read as map<int,int>"},
		{"", "current_setting('transaction_read_only')", `"on"`},
	} {
		got, err := run(t.Context(),
			inParis+declare(t, "t "+c[0], "query 'SELECT "+strings.ReplaceAll(c[1], "'", `\'`)+" AS v -- note'")+"SELECT v AS v FROM t")
		if reason, refused := strings.CutPrefix(c[2], "!"); refused {
			check.Error(t, err, reason)
		} else if got != `{"v":`+c[2]+"}" {
			t.Errorf("%s as %s is %s, want %s (%v)", c[1], c[0], got, c[2], err)
		}
	}
}

func TestANullOfAPrintedTypeStaysNull(t *testing.T) {
	if got := mustRun(t, declare(t, "t", "query 'SELECT NULL::inet AS v'")+"SELECT v IS NULL AS missing FROM t"); got != `{"missing":true}` {
		t.Errorf("got %s", got)
	}
}

func TestTheParametersOfOtherClientsAreUnderstood(t *testing.T) {
	check.OK(t, startServer())
	libpq, jdbc := server.url(), "jdbc:"+server.url()
	for _, c := range [][2]string{
		{libpq + "?keepalives=1&keepalives_idle=30&gssencmode=disable&tcp_user_timeout=9&fallback_application_name=job", `"job"`},
		{jdbc + "?socketTimeout=30&loginTimeout=5&gssEncMode=prefer&targetServerType=primary&ApplicationName=job", `"job"`},
		{jdbc + "?targetServerType=secondary", "standby"},
		{libpq + "?gssencmode=require", "gssencmode asks for what this client cannot do"},
		{libpq + "?sslcrl=revoked.pem", "sslcrl asks for what this client cannot do"},
	} {
		url, want := c[0], c[1]
		got, err := run(t.Context(), fmt.Sprintf(`CREATE TABLE t USING postgres OPTIONS (url '%s', user 'ann', password '%s',
			query "SELECT current_setting('application_name') AS name"); SELECT * FROM t`, url, password))
		if !strings.Contains(fmt.Sprint(got, err), want) {
			t.Errorf("%s gives %s, %v; want %s", url, got, err, want)
		}
	}
}

func TestKeysAreEqualAsTheirCollationSays(t *testing.T) {
	psql(t, `CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE by_column (name text COLLATE caseless PRIMARY KEY, n int);
		CREATE TABLE by_index (name text, n int); CREATE UNIQUE INDEX ON by_index (name COLLATE caseless)`)
	for _, table := range []string{"by_column", "by_index"} {
		mustRun(t, declare(t, "t", "dbtable '"+table+"', primaryKey 'name'")+
			"INSERT INTO t VALUES ('Ann', 1), ('bob', 2), ('ANN', 3) AS v(name, n)")
		expect(t, "SELECT lower(name), n FROM "+table+" ORDER BY n", "bob|2\nann|3")
	}
}

func TestAnUnfitTableIsRefusedAtTheStart(t *testing.T) {
	psql(t, "CREATE TABLE plain (id int, name text NOT NULL, serial serial); CREATE VIEW seen AS SELECT * FROM plain")
	for _, c := range [][3]string{
		{"dbtable 'plain'", "1 AS id, 'a' AS names", `did you mean "name"`},
		{"dbtable 'plain'", "1 AS id", `"name" of postgres[postgres/plain] needs a value`},
		{"dbtable 'plain', primaryKey 'id'", "1 AS id, 'a' AS name", `CREATE UNIQUE INDEX ON "public"."plain" ("id")`},
		{"dbtable 'seen'", "1 AS id", "is not a table"},
	} {
		_, err := run(t.Context(), declare(t, "t", c[0])+"INSERT INTO t SELECT "+c[1])
		check.Error(t, err, c[2])
		if !fault.IsInvalid(err) {
			t.Errorf("%v does not blame the query", err)
		}
	}
	_, err := run(t.Context(), declare(t, "t", "dbtable 'plain'")+"SELECT * FROM STREAM(t)")
	check.Error(t, err, "cannot be read as a stream")
	_, err = run(t.Context(), strings.Replace(declare(t, "t", "dbtable 'plain'"), password, "hunter2", 1)+"SELECT * FROM t")
	check.Error(t, err, "check the options user and password")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%v has the password", err)
	}
}
