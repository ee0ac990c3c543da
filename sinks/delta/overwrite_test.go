package delta_test

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/delta"
	"github.com/arrowstream/arrowstream/sinks/internal/sinktest"
	"github.com/arrowstream/arrowstream/stores"
)

const orderedRows = "; SELECT * FROM t ORDER BY id"

func TestInsertMatchesColumns(t *testing.T) {
	const declared = "CREATE TABLE d (id INT, day DATE, name STRING) USING delta LOCATION '${t}' PARTITIONED BY (day); "
	l := newLake(t)
	l.want("", declared+"INSERT INTO d (name, ID) VALUES ('a', 1)", "")
	l.want("", declared+"INSERT INTO d BY NAME SELECT 'b' AS name, 2 AS id", "")
	l.want("", declared+"INSERT INTO d PARTITION (day = '2024-01-03') SELECT 3, 'c'", "")
	l.want("", "INSERT INTO t PARTITION (day = '2024-01-04') (name, id) SELECT 'd', 4", "")
	l.want("", "INSERT INTO t PARTITION (day = '2024-01-05') VALUES (5, 'e')", "")
	l.want("", "INSERT INTO t PARTITION (day) VALUES (6, DATE'2024-01-06', 'f')", "")
	l.want("", l.input(7)+"INSERT INTO t (id) SELECT id + 0 FROM STREAM(src)", "")
	l.want("", "SELECT id, day(day), name FROM t ORDER BY id", `[1,null,"a"][2,null,"b"][3,3,"c"][4,4,"d"][5,5,"e"][6,6,"f"][7,null,null]`)
	for script, want := range map[string]string{
		"INSERT INTO d (nam) VALUES ('a')":                                  `did you mean "name"`,
		"INSERT INTO t (nam) VALUES ('a')":                                  `did you mean "name"`,
		"INSERT INTO d (id, name) VALUES (1)":                               "NOT_ENOUGH_DATA_COLUMNS",
		"INSERT INTO d PARTITION (day = '2024-01-01') VALUES (1, 'a', 'b')": "TOO_MANY_DATA_COLUMNS",
		"INSERT INTO d (id, Id) VALUES (1, 2)":                              "named twice",
		"INSERT INTO d BY NAME SELECT 1 AS id, 2 AS id":                     "given twice",
		"CREATE TABLE s (s STRUCT<a INT, b INT>) USING delta LOCATION '${t}2'; " +
			"INSERT INTO s BY NAME SELECT named_struct('b', 1, 'a', 2) AS s": "another order",
	} {
		l.refuses("", declared+script, want)
	}
}

func TestOverwritingPartitions(t *testing.T) {
	const dynamic = "SET spark.sql.sources.partitionOverwriteMode = dynamic; "
	l := newLake(t)
	l.want("PARTITIONED BY (a, b)",
		"INSERT OVERWRITE t SELECT * FROM VALUES (1, 1, 'x'), (2, 1, 'y'), (3, 2, 'x'), (4, 2, NULL) v(id, a, b)", "")
	l.want("", dynamic+"INSERT OVERWRITE t VALUES (5, 2, NULL), (6, 3, 'x'); SELECT id FROM t ORDER BY id", "[1][2][3][5][6]")
	l.want("", dynamic+"INSERT OVERWRITE t PARTITION (a = 1, b) VALUES (7, 'x'); SELECT id FROM t ORDER BY id", "[2][3][5][6][7]")
	l.want("", "INSERT OVERWRITE TABLE t PARTITION (a = 2) VALUES (8, 'z'); SELECT id FROM t ORDER BY id", "[2][6][7][8]")
	l.want("", dynamic+"INSERT OVERWRITE t PARTITION (a = 1, b = 'y') SELECT 0 AS id WHERE false; SELECT id FROM t ORDER BY id", "[6][7][8]")
	l.want("OPTIONS (partitionOverwriteMode 'static')", dynamic+"INSERT OVERWRITE t SELECT * FROM t WHERE id = 6"+orderedRows, `[6,3,"x"]`)
	l.want("", "INSERT OVERWRITE t SELECT * FROM t WHERE false"+orderedRows, "")

	l.refuses("", "INSERT OVERWRITE t PARTITION (id = 1) VALUES (1, 'x')", "NON_PARTITION_COLUMN")
	l.refuses("", l.input(1)+"INSERT OVERWRITE t SELECT * FROM STREAM(src)", "a stream cannot overwrite")
	l.refuses("OPTIONS (replaceWhere 'a = 1')", "INSERT INTO t VALUES (1, 1, 'x')", "only adds rows")
	l.refuses("OPTIONS (overwriteSchema true)", "INSERT INTO t REPLACE WHERE a = 1 SELECT 1 AS a", "without their columns")
	l.refuses("OPTIONS (partitionOverwriteMode 'some')", "INSERT OVERWRITE t VALUES (1, 1, 'x')", "static or dynamic")
	l.set("delta.appendOnly", "true")
	l.refuses("", "INSERT OVERWRITE t VALUES (1, 1, 'x')", "appendOnly")
}

func TestReplaceWhereRewritesOnlyFilesWithMatchesAndOthers(t *testing.T) {
	l := newLake(t)
	for _, rows := range []string{"(1, 1), (2, 9)", "(3, 4), (4, 5), (5, NULL)", "(6, 5)", "(7, 20)"} {
		l.want("OPTIONS ('delta.enableChangeDataFeed' true)", "INSERT INTO t SELECT * FROM VALUES "+rows+" v(id, n) ORDER BY id", "")
	}
	before := l.snapshot()
	l.refuses("", "INSERT INTO t REPLACE WHERE n = 5 VALUES (8, 5), (9, 6)",
		"n = 6 violates the condition on the rows that are replaced (n = 5)")
	l.setHook(func(call, name string) error {
		for _, file := range before.Files {
			if call == "open" && file.Path == name && strings.Contains(*file.Stats, `"n":20`) {
				t.Errorf("%s was read, although it cannot match", *file.Stats)
			}
		}
		return nil
	})
	l.want("", "SET five = 5; INSERT INTO t REPLACE WHERE n = ${five} VALUES (8, 5)", "")
	l.setHook(nil)
	l.want("", orderedRows, "[1,1][2,9][3,4][5,null][7,20][8,5]")
	after := l.snapshot()
	for _, file := range before.Files {
		if matches := strings.Contains(*file.Stats, `"n":5`); matches == (after.Files[file.Key()] != nil) {
			t.Errorf("the file %s was wrongly kept or removed", *file.Stats)
		}
	}
	l.want("OPTIONS (readChangeFeed true, startingVersion 4)", "SELECT id, _change_type FROM t ORDER BY id",
		`[4,"delete"][6,"delete"][8,"insert"]`)
	l.want("OPTIONS (replaceWhere 'n IS NULL OR n > 8')", "INSERT OVERWRITE t VALUES (9, 10)"+orderedRows, "[1,1][3,4][8,5][9,10]")
}

func TestAnOverwriteNeverRemovesRowsThatItHasNotSeen(t *testing.T) {
	l := newLake(t)
	l.want("PARTITIONED BY (p)", "INSERT INTO t SELECT 1 AS id, 1 AS p", "")
	l.beforeCommit(func() { l.want("", "INSERT INTO t VALUES (2, 2)", "") })
	l.want("", "INSERT INTO t REPLACE WHERE p = 1 VALUES (3, 1)", "")
	l.beforeCommit(func() { l.want("", "INSERT INTO t VALUES (4, 1)", "") })
	l.refuses("", "INSERT OVERWRITE t SELECT id + 10 AS id, p FROM t", "DELTA_CONCURRENT_APPEND")
	l.want("", orderedRows, "[2,2][3,1][4,1]")
	if stored, _ := filepath.Glob(filepath.Join(l.table, "p=*", "*")); len(stored) != 4 {
		t.Errorf("the failed overwrite has left files: %v", stored)
	}
}

func TestAnOverwriteWhoseAnswerIsLostIsCommittedOnce(t *testing.T) {
	l := newLake(t)
	l.insert(1)
	ctx, row := objstore.WithDrivers(t.Context(), l.driver()), formattest.Schema(t, "id INT")
	w, err := delta.Sink{Path: "lake://here/t", Overwrite: true}.Open(ctx, sinks.Request{Schema: row.Schema(), Lanes: 1})
	check.OK(t, err)
	batch, err := w.Begin(ctx, 0)
	check.OK(t, err)
	check.OK(t, batch.Write(ctx, 0, sinktest.Rows(t, row, "[2]")))
	receipt, err := batch.Stage(ctx)
	check.OK(t, err)
	lost := errors.New("the answer is lost")
	l.setHook(func(call, _ string) error { return map[string]error{"created": lost}[call] })
	if err := w.Publish(ctx, 0, receipt); !errors.Is(err, lost) {
		t.Errorf("got %v", err)
	}
	l.setHook(nil)
	check.OK(t, errors.Join(w.Publish(ctx, 0, receipt), w.Close()))
	l.want("", orderedRows, "[2]")
	if version := l.snapshot().Version; version != 1 {
		t.Errorf("the table is at version %d", version)
	}
}

func TestAWriteWithATransactionIDHappensOnce(t *testing.T) {
	l := newLake(t)
	txn := func(version int) string { return fmt.Sprintf("OPTIONS (txnAppId 'app', txnVersion %d)", version) }
	l.want(txn(0), "INSERT INTO t SELECT 1 AS id; INSERT INTO t SELECT 2 AS id", "")
	l.want(txn(2), "INSERT INTO t SELECT 3 AS id", "")
	l.want(txn(1), "INSERT OVERWRITE t SELECT 4 AS id", "")
	l.beforeCommit(func() { l.want(txn(3), "INSERT INTO t SELECT 5 AS id", "") })
	l.want(txn(3), "INSERT INTO t SELECT 6 AS id"+orderedRows, "[1][3][5]")
	const settings = "SET spark.databricks.delta.write.txnAppId = app; SET spark.databricks.delta.write.txnVersion = 4;"
	l.want("", settings+"INSERT OVERWRITE t SELECT 7 AS id; INSERT INTO t SELECT 8 AS id"+orderedRows, "[7]")
	l.refuses("OPTIONS (txnAppId 'app')", "INSERT INTO t SELECT 9 AS id", "needs txnVersion")
}

// restored returns the row of a RESTORE that goes from the table's latest version back to another.
func (l *lake) restored(version int64) string {
	listing, err := l.log.List(l.Context())
	check.OK(l, err)
	past, err := listing.Load(l.Context(), version, deltalog.WithFiles)
	check.OK(l, err)
	only := func(in, notIn map[string]*deltalog.Add) (files, size int64) {
		for key, file := range in {
			if notIn[key] == nil {
				files, size = files+1, size+file.Size
			}
		}
		return files, size
	}
	files, size := only(past.Files, nil)
	removed, removedSize := only(l.snapshot().Files, past.Files)
	restored, restoredSize := only(past.Files, l.snapshot().Files)
	return fmt.Sprintf("[%d,%d,%d,%d,%d,%d]", size, files, removed, restored, removedSize, restoredSize)
}

func TestRestore(t *testing.T) {
	l := newLake(t)
	l.insert(1, 2)
	l.want("", "OPTIMIZE t", "[2,1]")
	l.want("OPTIONS (overwriteSchema true)", "INSERT OVERWRITE t SELECT TIMESTAMP_NTZ'2024-01-01' AS at", "")
	l.want("", "RESTORE TABLE t TO VERSION AS OF 2"+orderedRows, l.restored(2)+"[1][2]")
	if s := l.snapshot(); !slices.Contains(s.Protocol.ReaderFeatures, "timestampNtz") || !s.Ordered()[0].DataChange {
		t.Errorf("the table has the protocol %v and the file %v", s.Protocol, s.Ordered()[0])
	}
	l.want("", "RESTORE t TIMESTAMP AS OF '2999-01-01'", l.restored(4))
	l.refuses("", "RESTORE t VERSION AS OF 9", "its versions are 0 to 5")
	l.refuses("", "RESTORE t TIMESTAMP AS OF '2000-01-01'", "no version as old as")

	_, err := l.try("", "SET spark.databricks.delta.retentionDurationCheck.enabled = false; VACUUM t RETAIN 0 HOURS")
	check.OK(t, err)
	files := slices.Collect(maps.Keys(l.snapshot().Files))
	l.refuses("", "RESTORE t VERSION AS OF 0", "version 0 of the Delta table lake://here/t cannot be restored")
	if s := l.snapshot(); s.Version != 5 || s.Files[files[0]] == nil {
		t.Errorf("a failed RESTORE has changed the table")
	}
}

func TestHistoryAndDetail(t *testing.T) {
	l := newLake(t)
	l.want("PARTITIONED BY (p) OPTIONS ('delta.enableDeletionVectors' true, userMetadata 'first')", "INSERT INTO t SELECT 1 AS id, 2 AS p", "")
	l.want("", "INSERT INTO t REPLACE WHERE p = 2 VALUES (3, 2)", "")
	l.commit(deltalog.Action{Info: &deltalog.Info{Operation: "OTHER", Parameters: map[string]any{"n": 1, "list": []string{"a"}}}})
	s := l.session()
	query := func(statement string, columns ...string) string {
		rows, err := arrowstream.Collect[struct{ Row string }](t.Context(),
			s.SQL(statement).SelectExpr("string(struct("+strings.Join(columns, ", ")+")) AS row"))
		check.OK(t, err)
		return fmt.Sprint(rows)
	}
	got := query("DESCRIBE HISTORY '${t}'", "version", "operation", "operationParameters.predicate", "operationParameters.list",
		"operationMetrics.numOutputRows", "readVersion", "isBlindAppend", "userMetadata", "year(timestamp) > 2020")
	want := `[{{2, OTHER, null, ["a"], null, null, null, null, true}} {{1, WRITE, p = 2, null, 1, 0, false, null, true}} ` +
		`{{0, WRITE, null, null, 1, null, true, first, true}}]`
	if got != want {
		t.Errorf("the history is %s", got)
	}
	if got := query("DESC HISTORY delta.`${t}` LIMIT 1", "version"); got != "[{{2}}]" {
		t.Errorf("the last version is %s", got)
	}
	got = query("DESCRIBE DETAIL delta.`${t}`", "format", "partitionColumns", "numFiles", "sizeInBytes", "properties",
		"minReaderVersion", "minWriterVersion", "tableFeatures", "createdAt IS NOT NULL")
	want = fmt.Sprintf("[{{delta, [p], 1, %d, {delta.enableDeletionVectors -> true}, 3, 7, [appendOnly, deletionVectors, invariants], true}}]",
		l.snapshot().Ordered()[0].Size)
	if got != want {
		t.Errorf("the detail is %s", got)
	}
}

func TestTheLogRecordsNoSecretOfACondition(t *testing.T) {
	l := newLake(t)
	session := arrowstream.NewSession(arrowstream.Options{
		Sinks:  []sinks.Connector{delta.Connector()},
		Stores: []stores.Driver{l.driver()},
		Env:    func(string) (string, bool) { return "a long password", true },
	})
	check.OK(t, session.Exec(t.Context(), "INSERT INTO delta.`lake://here/t` REPLACE WHERE s != '${env:KEY}' SELECT 'x' AS s"))
	commit, err := l.log.Read(t.Context(), 0)
	check.OK(t, err)
	if got := deltalog.TextsOf(commit.Info().Parameters)["predicate"]; !strings.HasSuffix(got, "'${env:KEY}'") {
		t.Errorf("the log has %q", got)
	}
}
