package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources/files"
)

// This file tests the SQL whose answers cannot be recorded from Spark, because Spark 4.1 lacks it or it needs files.

func TestQualify(t *testing.T) {
	const from = " FROM VALUES (1, 'a', 10), (2, 'a', 30), (3, 'b', 20), (4, 'b', 5), (5, 'c', 1) AS t(id, k, v) "
	for query, want := range map[string][]string{
		"SELECT id" + from + "QUALIFY row_number() OVER (PARTITION BY k ORDER BY v DESC) = 1":          {"id", "2", "3", "5"},
		"SELECT id, rank() OVER w AS r" + from + "WHERE id > 1 WINDOW w AS (ORDER BY v) QUALIFY r > 3": {"id,r", "2,4"},
		"SELECT k" + from + "GROUP BY k HAVING max(v) < 30 QUALIFY rank() OVER (ORDER BY -sum(v)) = 1": {"k", "b"},
		"SELECT DISTINCT k" + from + "QUALIFY count(*) OVER (PARTITION BY k) = 2":                      {"k", "a", "b"},
		"SELECT -v AS v" + from + "QUALIFY v = max(v) OVER ()":                                         {"v", "-30"},
	} {
		wantLines(t, csvOf(t, newSession(t).SQL(query+" ORDER BY 1")), want...)
	}
}

func sessionWithFiles(t *testing.T) (session *arrowstream.Session, folder string) {
	session = arrowstream.NewSession(arrowstream.Options{Sources: files.Connectors(), Sinks: []sinks.Connector{parquet.Connector()}})
	folder = filepath.ToSlash(t.TempDir())
	must(t, session.Set("folder", folder))
	return session, folder
}

func TestReadFilesAndInputFileName(t *testing.T) {
	session, folder := sessionWithFiles(t)
	must(t, os.WriteFile(folder+"/a.csv", []byte("n;text\n1;x\n2;y\n"), 0o600))
	must(t, os.WriteFile(folder+"/b.csv", []byte("n;text\n4;z\n"), 0o600))

	wantLines(t, csvOf(t, session.SQL("SELECT typeof(n) AS type, text FROM read_files('${folder}/b.csv', sep => ';', header => true)")),
		"type,text", "int,z")
	wantLines(t, csvOf(t, session.SQL(`
		CREATE TEMPORARY VIEW doubled AS
			SELECT n * 2 AS n FROM read_files('${folder}', format => 'csv', schema => 'n BIGINT, text STRING', sep => ';', header => true);
		SELECT right(input_file_name(), 6) AS file, sum(n) AS total FROM doubled WHERE input_file_name() LIKE 'file://%' GROUP BY 1 ORDER BY 1`)),
		"file,total", "/a.csv,6", "/b.csv,8")

	for query, want := range map[string]string{
		"SELECT * FROM read_files('${folder}')":                                 "cannot tell the format",
		"SELECT * FROM read_files('${folder}/a.csv', hedaer => true)":           `did you mean "header"`,
		"SELECT input_file_name() FROM doubled a, doubled b":                    "MULTI_SOURCES_UNSUPPORTED_FOR_EXPRESSION",
		"SELECT input_file_name() FROM (SELECT DISTINCT n FROM doubled)":        "UNSUPPORTED_FEATURE",
		"SELECT count(*) FROM STREAM read_files('${folder}', format => 'text')": "append mode",
	} {
		_, err := session.SQL(query).WriteStream(noop.Sink{}).Explain(t.Context())
		wantMatch(t, fmt.Sprint(err), want)
	}
}

func TestAVariableSeesWhatEarlierStatementsWrote(t *testing.T) {
	session, _ := sessionWithFiles(t)
	pipeline, err := session.Pipeline("", `
		CREATE TABLE t USING parquet OPTIONS (path '${folder}');
		DECLARE total BIGINT;
		INSERT INTO t SELECT id FROM range(4);
		SET VAR total = (SELECT sum(id) FROM t);
		INSERT INTO t SELECT 100L AS id;
		INSERT INTO t SELECT total AS id`, nil)
	must(t, err)
	run, err := pipeline.Start(t.Context())
	must(t, err)
	must(t, run.Await(t.Context()))
	wantLines(t, csvOf(t, session.SQL("SELECT id, total FROM t WHERE id > 3 ORDER BY id")), "id,total", "6,6", "100,6")
}

func TestAViewUsesTheCurrentVariablesAndFunctions(t *testing.T) {
	session := newSession(t)
	before := session.SQL("DECLARE n = 1; CREATE TEMPORARY FUNCTION f() RETURN n; CREATE TEMPORARY VIEW v AS SELECT f() AS x; TABLE v")
	after := session.SQL("SET VAR n = 2; CREATE OR REPLACE TEMPORARY FUNCTION f() RETURN n * 10; TABLE v")
	wantLines(t, csvOf(t, before.Union(after)), "x", "1", "20")

	_, err := session.SQL("CREATE OR REPLACE TEMPORARY FUNCTION f() RETURN f(); TABLE v").Schema(t.Context())
	wantMatch(t, fmt.Sprint(err), "CYCLIC_FUNCTION_REFERENCE")
}

func TestArgumentsAreNeverReadAsSQL(t *testing.T) {
	session := newSession(t)
	df := session.SQLWithArgs("SELECT ? AS text, IDENTIFIER(:name) AS n FROM range(1)", fn.Lit("' OR ${x}"), fn.Lit("id").As("name"))
	wantLines(t, csvOf(t, df), "text,n", "' OR ${x},0")
	for name, want := range map[string]string{"id, 1": "PARSE_SYNTAX_ERROR", "true": "UNRESOLVED_COLUMN", "id` + `id": "PARSE_SYNTAX_ERROR"} {
		_, err := session.SQLWithArgs("SELECT IDENTIFIER(?) FROM range(1)", fn.Lit(name)).Schema(t.Context())
		wantMatch(t, fmt.Sprint(err), want)
	}
}
