package delta_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// lines returns the strings of a query with one column, in sorted order.
func (l *lake) lines(query string) (lines []string) {
	l.Helper()
	rows, err := l.try("", query)
	check.OK(l, err)
	for decoder := json.NewDecoder(strings.NewReader(rows)); decoder.More(); {
		var row [1]string
		check.OK(l, decoder.Decode(&row))
		lines = append(lines, row[0])
	}
	slices.Sort(lines)
	return lines
}

// dataFiles returns the names of all the files in the table's folder that are not part of its log.
func (l *lake) dataFiles() (names []string) {
	check.OK(l, filepath.WalkDir(l.table, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.Contains(name, deltalog.LogFolder) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// feedFrom declares the table's change feed from a version on.
func feedFrom(version int64) string {
	return fmt.Sprintf("CREATE TABLE feed USING delta OPTIONS (path '${t}', readChangeFeed true, startingVersion %d);", version)
}

// rival returns another user of the same table.
func (l *lake) rival() *lake { return &lake{T: l.T, dir: l.dir, table: l.table, log: l.log} }

func TestChangesAreThoseOfDeltaOnSpark(t *testing.T) {
	file, err := os.ReadFile("testdata/changes.txt")
	check.OK(t, err)
	for recorded := range strings.SplitSeq(strings.TrimSpace(string(file)), "\n\n") {
		script, want, _ := strings.Cut(recorded, "\n----\n")
		for strings.HasPrefix(script, "#") {
			_, script, _ = strings.Cut(script, "\n")
		}
		l := newLake(t)
		counts, err := l.try("", "INSERT INTO t "+script)
		got := fmt.Sprint(err)
		if refusal, ok := errors.AsType[*fault.Error](err); ok {
			got = "error " + refusal.Condition
		} else if err == nil {
			answer := []string{strings.ReplaceAll(strings.Trim(counts, "[]"), ",", " "), l.snapshot().Schema.Type.String()}
			got = strings.Join(append(answer, l.lines("SELECT to_json(struct(*)) FROM t")...), "\n")
		}
		if got != want {
			t.Errorf("%s\ngave\n%s\n%v\nwant\n%s", script, got, err, want)
		}
	}
}

// tenFiles fills the table with the ids from 0 to 99, in ten files of ten.
const tenFiles = "CREATE TABLE fill USING delta OPTIONS (path '${t}', maxRecordsPerFile 10); SET spark.sql.shuffle.partitions = 1;" +
	"INSERT INTO fill SELECT int(id) AS id, 0 AS n FROM range(100) ORDER BY id"

func TestOnlyFilesThatCanMatchAreReadAndOnlyThoseThatDoAreRewritten(t *testing.T) {
	const upsert = "CREATE TABLE keyed USING delta OPTIONS (path '${t}', primaryKey 'id', autoCompact false); INSERT INTO keyed "
	for _, c := range []struct {
		statement       string
		read, rewritten int
	}{
		{"DELETE FROM t WHERE id >= 70 AND id % 50 = 25", 3, 1},
		{"UPDATE t SET n = 1 WHERE id IN (5, 95)", 2, 2},
		{"MERGE INTO t USING (SELECT explode(array(5L, 95L, 1L << 40, NULL)) AS id) s ON t.id = s.id WHEN MATCHED THEN DELETE", 2, 2},
		{"MERGE INTO t USING range(100) s ON s.id = t.id AND t.id < 20 WHEN MATCHED AND s.id = 3 THEN UPDATE SET n = 1", 2, 1},
		{"MERGE INTO t USING (SELECT 5 AS id, 1 AS n) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *", 1, 0},
		{"MERGE INTO t USING range(0) s ON t.id = s.id WHEN NOT MATCHED BY SOURCE AND id > 97 THEN DELETE", 1, 1},
		{upsert + "SELECT explode(array(5, 95, 200)) AS id, 1 AS n", 2, 2},
	} {
		l := newLake(t)
		l.want("", tenFiles, "")
		before := l.snapshot().Files
		var mu sync.Mutex
		read := map[string]bool{}
		l.setHook(func(call, name string) error {
			mu.Lock()
			defer mu.Unlock()
			if call == "open" && before[filepath.Base(name)] != nil {
				read[name] = true
			}
			return nil
		})
		_, err := l.try("", c.statement)
		check.OK(t, err)
		if rewritten := len(l.snapshot().Tombstones); len(before) != 10 || len(read) != c.read || rewritten != c.rewritten {
			t.Errorf("%s\nread %d of %d files and rewrote %d, want %d and %d", c.statement, len(read), len(before), rewritten, c.read, c.rewritten)
		}
	}
}

func TestDeletionVectorsSpareTheRewrite(t *testing.T) {
	l := newLake(t)
	l.want("OPTIONS ('delta.enableDeletionVectors' 'true')", "INSERT INTO t SELECT id FROM range(6) ORDER BY id", "")
	stored := l.snapshot().Ordered()
	l.want("", "DELETE FROM t WHERE id = 1; DELETE FROM t WHERE id < 3; SELECT * FROM t ORDER BY id", "[1][2][3][4][5]")
	left := l.snapshot().Ordered()
	if len(stored) != 1 || len(left) != 1 || left[0].Path != stored[0].Path || left[0].Deletions.Cardinality != 3 {
		t.Fatalf("the files %+v have become %+v", stored, left)
	}
	if stats := *left[0].Stats; !strings.Contains(stats, `"numRecords":6`) || !strings.Contains(stats, `"tightBounds":false`) {
		t.Errorf("the statistics are %s", stats)
	}
	l.want("", "DELETE FROM t", "[3]")
	if files := l.snapshot().Files; len(files) > 0 {
		t.Errorf("a table without rows has the files %v", files)
	}
}

func TestConflictsFollowDeltasRules(t *testing.T) {
	const (
		update = "UPDATE t SET n = n + 1 WHERE id < 5"
		insert = "INSERT INTO t SELECT 3 AS id, 100 AS n"
	)
	for _, c := range []struct{ isolation, statement, rival, condition, sum string }{
		{"Serializable", update, "INSERT INTO t SELECT 500 AS id, 100 AS n", "", "[105]"},
		{"Serializable", update, "UPDATE t SET n = 100 WHERE id = 50", "", "[105]"},
		{"Serializable", update, insert, "DELTA_CONCURRENT_APPEND", "[100]"},
		{"WriteSerializable", update, insert, "", "[105]"},
		{"WriteSerializable", update, "UPDATE t SET id = 2, n = 100 WHERE id = 50", "DELTA_CONCURRENT_APPEND", "[100]"},
		{"Serializable", update, "DELETE FROM t WHERE id < 10", "DELTA_CONCURRENT_DELETE_READ", "[0]"},
		{"Serializable", update, "OPTIMIZE t", "DELTA_CONCURRENT_DELETE_READ", "[0]"},
		{
			"Serializable", update + " AND n = (SELECT max(n) FROM t)",
			"UPDATE t SET n = 100 WHERE id = 50", "DELTA_CONCURRENT_APPEND", "[100]",
		},
		{
			"Serializable", update,
			"MERGE WITH SCHEMA EVOLUTION INTO t USING (SELECT 500 AS id, 1 AS more) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *",
			"DELTA_METADATA_CHANGED", "[0]",
		},
	} {
		l := newLake(t)
		l.want("", tenFiles, "")
		l.set("delta.isolationLevel", c.isolation)
		l.beforeCommit(func() {
			if _, err := l.rival().try("", c.rival); err != nil {
				t.Error(err)
			}
		})
		if c.condition == "" {
			l.want("", c.statement, "[5]")
		} else {
			l.refuses("", c.statement, c.condition)
		}
		l.want("", "SELECT sum(n) FROM t", c.sum)
		if s := l.snapshot(); len(l.dataFiles()) != len(s.Files)+len(s.Tombstones) {
			t.Errorf("%s against %s has left files that no version lists", c.statement, c.rival)
		}
	}
}

func TestAChangeWhoseCommitIsInDoubtIsNotRepeated(t *testing.T) {
	l := newLake(t)
	l.want("", "INSERT INTO t SELECT 0 AS n", "")
	failCommit := func(err error) {
		l.setHook(func(call, _ string) error {
			if call != "created" {
				return nil
			}
			l.setHook(nil)
			return err
		})
	}
	failCommit(fs.ErrExist) // A client that repeats its request finds its own file.
	l.want("", "UPDATE t SET n = n + 1; SELECT n FROM t", "[1][1]")
	failCommit(errors.New("the answer was garbled"))
	l.refuses("", "UPDATE t SET n = n + 1", "it is not known whether the UPDATE")
	l.want("", "SELECT n FROM t", "[2]")
}

func TestChangesHonourTheTablesRules(t *testing.T) {
	l := newLake(t)
	l.want("OPTIONS ('delta.enableChangeDataFeed' 'true')", "INSERT INTO t SELECT int(id) AS id, int(id * 2) AS twice FROM range(3)", "")
	l.alter(func(m *deltalog.Metadata) {
		m.Configuration["delta.constraints.small"] = "id < 100"
		m.SchemaString = `{"type":"struct","fields":[{"name":"id","type":"integer","nullable":false,"metadata":{}},
			{"name":"twice","type":"integer","nullable":true,"metadata":{"delta.generationExpression":"id * 2"}}]}`
	})
	files := l.dataFiles()
	l.refuses("", "UPDATE t SET id = id * 60", "id = 120")
	l.refuses("", "UPDATE t SET twice = 1", "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES")
	l.refuses("", "UPDATE t SET id = 4 / (id - 2)", "DIVIDE_BY_ZERO")
	if left := l.dataFiles(); !slices.Equal(left, files) {
		t.Errorf("failed statements have left %v of %v", left, files)
	}
	l.want("", "UPDATE t SET id = 10 WHERE id = 0", "[1]")
	l.want("", "MERGE INTO t USING range(2, 4) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET id = 20 WHEN NOT MATCHED THEN INSERT *",
		"[2,1,0,1]")
	l.want("", "SELECT * FROM t ORDER BY id", "[1,2][3,6][10,20][20,40]")

	l.set("delta.appendOnly", "true")
	l.refuses("", "DELETE FROM t WHERE id = 1", "DELTA_CANNOT_MODIFY_APPEND_ONLY")
	l.want("", "MERGE INTO t USING range(2) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *", "[1,0,0,1]")
}

func TestChangesMayHaveSubqueries(t *testing.T) {
	l := newLake(t)
	l.want("", "INSERT INTO t SELECT id, 0L AS n FROM range(5)", "")
	l.want("", "WITH gone AS (SELECT 1 AS id) DELETE FROM t WHERE id IN (SELECT id FROM gone)", "[1]")
	l.want("", "UPDATE t SET n = (SELECT count(*) FROM t AS u WHERE u.id < t.id) WHERE EXISTS (SELECT 1 FROM range(4) r WHERE r.id = t.id)",
		"[3]")
	l.want("", `MERGE INTO t USING range(6) s ON t.id = s.id AND s.id > (SELECT min(id) FROM t)
		WHEN MATCHED AND t.id = (SELECT max(id) FROM t) THEN DELETE`, "[1,0,1,0]")
	l.want("", "SELECT * FROM t ORDER BY id", "[0,0][2,1][3,2]")
	version := l.snapshot().Version
	l.want("", "DELETE FROM t WHERE n < 0", "[0]")
	if l.snapshot().Version != version {
		t.Error("a statement that changes nothing has made a version")
	}
}

func TestChangesThatCannotRunAreRefused(t *testing.T) {
	l := newLake(t)
	l.refuses("", "DELETE FROM t", "DELTA_MISSING_DELTA_TABLE")
	l.want("", "INSERT INTO t SELECT 1 AS id", "")
	for statement, want := range map[string]string{
		l.input(1) + "MERGE INTO t USING STREAM(src) s ON t.id = s.id WHEN MATCHED THEN DELETE": "MERGE cannot read a stream",

		"MERGE INTO t USING range(1) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (t.id)":     `no column "t.id"`,
		"MERGE INTO t USING range(1) s ON t.id = s.id WHEN NOT MATCHED BY SOURCE AND s.id > 0 THEN DELETE": `no column "s.id"`,
		"MERGE INTO t USING t ON true WHEN MATCHED THEN DELETE":                                            `both called "t"`,

		"UPDATE t SET id = row_number() OVER (ORDER BY id)": "a window function",
		"UPDATE t SET id = max(id)":                         "max",
		"UPDATE t SET id.x = 1":                             "DELTA_UNSUPPORTED_FIELD_UPDATE_NON_STRUCT",
		"UPDATE t SET id = array(1)":                        "DATATYPE_MISMATCH",
		"EXPLAIN DELETE FROM t":                             "EXPLAIN of DELETE is not supported",
	} {
		l.refuses("", statement, want)
	}
}

func TestAChangeWithATransactionIdentifierIsMadeOnce(t *testing.T) {
	const update = "SET spark.databricks.delta.write.txnAppId = job; SET spark.databricks.delta.write.txnVersion = %d; UPDATE t SET n = n + 1"
	l := newLake(t)
	l.want("", "INSERT INTO t SELECT 0 AS n", "")
	l.want("", fmt.Sprintf(update, 7), "[1]")
	l.want("", fmt.Sprintf(update, 7), "[0]")
	l.beforeCommit(func() { l.rival().want("", fmt.Sprintf(update, 8), "[1]") })
	l.refuses("", fmt.Sprintf(update, 8), "DELTA_CONCURRENT_TRANSACTION")
	l.want("", "SELECT n FROM t", "[2]")
}

func TestAManagedTableIsChangedByName(t *testing.T) {
	l := newLake(t)
	warehouse := "SET spark.sql.warehouse.dir = " + filepath.Join(l.dir, "warehouse") + ";"
	l.want("", warehouse+"CREATE TABLE m (id INT, n INT); INSERT INTO m VALUES (1, 0), (2, 0); DELETE FROM m WHERE id = 2", "[1]")
	l.want("", warehouse+"UPDATE default.m SET n = 7 WHERE m.id = 1; SELECT * FROM m", "[1][1,7]")
	l.refuses("", warehouse+"CREATE TEMPORARY VIEW v AS SELECT * FROM m; DELETE FROM v", "DELETE cannot change a view")
}
