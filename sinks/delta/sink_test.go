package delta_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

const everyType = `SELECT true AS b, 1Y AS i8, 2S AS i16, 3 AS i32, 4L AS i64, 1.5F AS f, 2.5D AS d,
		1.25 AS small, 123456789012345678901.5 AS large,
	'é/%+ x' AS s, X'00FF' AS bin, DATE'2024-01-31' AS day,
		TIMESTAMP'2024-01-31 01:02:03.456789' AS ts, TIMESTAMP_NTZ'2024-01-31 01:02:03.5' AS ntz,
	array(1, NULL) AS a, map('k', 1) AS m, named_struct('x', 1, 'y', array('z')) AS st`

func TestEveryTypeIsStoredAndCanPartition(t *testing.T) {
	for _, options := range []string{"", "PARTITIONED BY (b, i8, i64, d, large, S, day, ts, ntz)"} {
		l := newLake(t)
		want, err := l.try("", everyType)
		check.OK(t, err)
		l.want(options, "INSERT INTO t "+everyType+"; INSERT INTO t "+everyType+"; OPTIMIZE t; SELECT * FROM t", "[2,1]"+want+want)
	}
}

func TestStatistics(t *testing.T) {
	l := newLake(t)
	l.want("", `INSERT INTO t SELECT id, -id / 4 AS d, string(id) AS s, timestamp_micros(id * 700 + 100) AS ts,
		if(id = 1, double('NaN'), 0) AS nan,
		named_struct('n', nullif(id, 0)) AS st, array(id) AS a, -id * 1000000000000000000.5 AS big FROM range(3)`, "")
	want := `{"numRecords":3,"minValues":{"big":-2000000000000000001.0,"d":-0.5,"id":0,"s":"0","st":{"n":1},` +
		`"ts":"1970-01-01T00:00:00.000Z"},` +
		`"maxValues":{"big":0.0,"d":0.0,"id":2,"s":"2","st":{"n":2},"ts":"1970-01-01T00:00:00.002Z"},` +
		`"nullCount":{"big":0,"d":0,"id":0,"nan":0,"s":0,"st":{"n":1},"ts":0}}`
	if got := *l.snapshot().Ordered()[0].Stats; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestColumnsMatchByNameAndMerge(t *testing.T) {
	l := newLake(t)
	l.want("", "INSERT INTO t SELECT 1L AS id, named_struct('a', 1L) AS st; INSERT INTO t SELECT named_struct('A', 2) AS ST, 2 AS ID", "")
	l.refuses("", "INSERT INTO t SELECT 3 AS idd", `has no column "idd"`)
	l.refuses("", "INSERT INTO t SELECT array(3) AS id", "cannot store")
	l.refuses("PARTITIONED BY (id)", "INSERT INTO t SELECT * FROM t", "is partitioned by (), and not by (id)")
	l.refuses("OPTIONS (mergeSchema true)", "INSERT INTO t SELECT 1 AS `a b`", "INVALID_CHARACTERS")
	l.want("OPTIONS (mergeSchema true)",
		"INSERT INTO t SELECT 3 AS id, named_struct('b', 'new') AS st, TIMESTAMP_NTZ'2024-01-01' AS at; SELECT * FROM t ORDER BY id",
		`[1,{"a":1,"b":null},null][2,{"a":2,"b":null},null][3,{"a":null,"b":"new"},"2024-01-01T00:00:00.000"]`)
	if got := fmt.Sprint(*l.snapshot().Protocol); got != "{3 7 [timestampNtz] [appendOnly invariants timestampNtz]}" {
		t.Errorf("the protocol is %s", got)
	}
}

func TestWhatATableDemandsIsHonouredOrRefusedByName(t *testing.T) {
	const insert = "INSERT INTO t SELECT 2 AS id, array(named_struct('x', 1)) AS a"
	inSchema := func(old, edited string) func(*lake) {
		return func(l *lake) {
			l.alter(func(m *deltalog.Metadata) { m.SchemaString = strings.Replace(m.SchemaString, old, edited, 1) })
		}
	}
	for _, c := range []struct {
		change                func(*lake)
		options, script, want string
	}{
		{func(l *lake) { l.set("delta.constraints.large", "id > 2") }, "", insert, "CHECK constraint large"},
		{func(l *lake) {
			l.set("delta.appendOnly", "true")
		}, "OPTIONS (outputMode 'complete')", "INSERT INTO delta.`lake://here/s` SELECT 1 AS id; " +
			"INSERT INTO t SELECT count(*) AS id FROM STREAM(delta.`lake://here/s`)", "appendOnly"},
		{func(l *lake) {
			l.commit(deltalog.Action{Protocol: &deltalog.Protocol{
				MinReaderVersion: 1,
				MinWriterVersion: 7,
				WriterFeatures:   []string{"appendOnly", "rowTracking"},
			}})
		}, "", "VACUUM t", "writer feature rowTracking"},
		{inSchema(`"metadata":{}`, `"metadata":{"delta.identity.start":1}`), "", insert, "identityColumns"},
		{inSchema(`"metadata":{}`, `"metadata":{"CURRENT_DEFAULT":"1"}`), "", insert, "allowColumnDefaults"},
		{inSchema(`"id","nullable":true`, `"id","nullable":false`), "", "INSERT INTO t SELECT int(NULL) AS id", `NULL in "id"`},
		{inSchema(`"id","nullable":true`, `"id","nullable":false`), "", "INSERT INTO t SELECT a FROM t", `lacks the column "id"`},
		{inSchema(`"x","nullable":true`, `"x","nullable":false`), "",
			"INSERT INTO t SELECT array(NULL, named_struct('x', int(NULL))) AS a", `NULL in "x"`},
		{inSchema(`"x","nullable":true`, `"x","nullable":false`), "", "INSERT INTO t SELECT array(NULL, named_struct('x', 1)) AS a", "<nil>"},
	} {
		l := newLake(t)
		l.want("", insert, "")
		c.change(l)
		l.refuses(c.options, c.script, c.want)
	}
	l := newLake(t)
	check.OK(t, errors.Join(os.Mkdir(l.table, 0o777), os.WriteFile(filepath.Join(l.table, "mine.parquet"), nil, 0o666)))
	l.refuses("", insert, "is not a Delta table, and holds mine.parquet")
}

func TestCompleteModeReplacesTheRows(t *testing.T) {
	l := newLake(t)
	const options, count = "OPTIONS (outputMode 'complete')", "INSERT INTO t SELECT count(*) AS n FROM STREAM(src) HAVING n < 3;"
	l.want(options, l.input(1, 2)+count, "")
	l.want("", "SELECT * FROM t; SELECT * FROM t VERSION AS OF 0", "[2][1]")
	l.want(options, l.input(3)+count, "")
	l.want("", "SELECT * FROM t", "")
}

// Each call of the table's store fails in turn, and the query is run again.
func TestEveryFaultLeavesEachRowOnce(t *testing.T) {
	const copyRows = "INSERT INTO t SELECT id, id % 2 AS p FROM STREAM(src)"
	for failing, reached := int64(1), true; reached; failing++ {
		l := newLake(t)
		var calls atomic.Int64
		l.setHook(func(_, name string) error {
			if (strings.Contains(name, "_delta_log") || strings.Contains(name, "part-")) && calls.Add(1) == failing {
				return errors.New("the disk is unwell")
			}
			return nil
		})
		script := l.input(1, 2, 3) + copyRows
		_, _ = l.try("PARTITIONED BY (p)", script)
		reached = calls.Load() >= failing
		l.setHook(nil)
		l.want("PARTITIONED BY (p)", script, "")
		l.want("", "SELECT id FROM t ORDER BY id", "[1][2][3]")
		if l.snapshot().Version != 2 {
			t.Fatalf("after fault %d the table is at version %d", failing, l.snapshot().Version)
		}
	}
}

// beforeCommit runs a function once, just as a version is about to be committed.
func (l *lake) beforeCommit(rival func()) {
	var once sync.Once
	l.setHook(func(call, name string) error {
		if call == "commit" && strings.HasSuffix(name, ".json") {
			once.Do(func() {
				l.setHook(nil)
				rival()
			})
		}
		return nil
	})
}

func TestACommitIsRevalidatedAfterAConflict(t *testing.T) {
	l := newLake(t)
	l.beforeCommit(func() { l.want("", "INSERT INTO t SELECT 1 AS id", "") })
	l.want("", "INSERT INTO t SELECT 2 AS id; SELECT * FROM t ORDER BY id", "[1][2]")

	l.beforeCommit(func() { l.commit(l.snapshot().Ordered()[0].Removal(true)) })
	l.want("", "OPTIMIZE t; SELECT count(*) FROM t", "[0,0][1]")
	if stored, _ := filepath.Glob(filepath.Join(l.table, "*.parquet")); len(stored) != 2 {
		t.Errorf("the compaction that gave up has left %v", stored)
	}

	l.beforeCommit(func() {
		l.alter(func(m *deltalog.Metadata) { m.SchemaString = strings.Replace(m.SchemaString, "integer", "long", 1) })
	})
	l.refuses("", "INSERT INTO t SELECT 3 AS id", "were changed while")

	// A stale run is overtaken just as it publishes, and the newer one publishes that batch for it.
	script := l.input(10) + "INSERT INTO t SELECT * FROM STREAM(src)"
	l.beforeCommit(func() { l.want("", script, "") })
	_, _ = l.try("", script)
	l.want("", "SELECT count(*) FROM t WHERE id = 10", "[1]")

	l.beforeCommit(func() { l.set("delta.constraints.late", "id > 0") })
	l.want("", "INSERT INTO t SELECT 4 AS id; SELECT count(*) FROM t WHERE id = 4", "[1]")
	l.beforeCommit(func() { l.set("delta.constraints.later", "id < 20") })
	l.refuses("", "INSERT INTO t SELECT 20 AS id", "id = 20 violates the CHECK constraint later")
}

func TestAStreamCompactsAndCheckpointsItsTable(t *testing.T) {
	l := newLake(t)
	var ids []int
	for id := range 60 {
		ids = append(ids, id)
	}
	l.want("PARTITIONED BY (p)", l.input(ids...)+"INSERT INTO t SELECT id, id % 2 AS p FROM STREAM(src)", "")
	s := l.snapshot()
	if len(s.Files) > 2*(7+3) || s.Version-s.Checkpointed >= 10 || len(s.Txns) != 1 || len(s.Tombstones) < 45 || l.warnings.Len() > 0 {
		t.Errorf("%d files, %d tombstones and %v at version %d, with a checkpoint at %d; %s",
			len(s.Files), len(s.Tombstones), s.Txns, s.Version, s.Checkpointed, &l.warnings)
	}
	const total = "SELECT count(*), sum(id) FROM t"
	l.want("OPTIONS (startingVersion 0, outputMode 'append')", "SELECT id FROM STREAM(t) WHERE id > 57", "[58][59]")

	l.want("", "VACUUM t", "")
	l.refuses("", "VACUUM t RETAIN 0 HOURS", "retentionDurationCheck")
	check.OK(t, os.WriteFile(filepath.Join(l.table, "notes.txt"), nil, 0o666))
	const force = "SET spark.databricks.delta.retentionDurationCheck.enabled = false; VACUUM t RETAIN 0 HOURS"
	planned, err := l.try("", force+" DRY RUN")
	check.OK(t, err)
	l.want("", force, planned)
	if stored, _ := filepath.Glob(filepath.Join(l.table, "p=*", "*")); len(stored) != len(s.Files) || strings.Contains(planned, "notes") {
		t.Errorf("%d files are left of %d, without %s", len(stored), len(s.Files), planned)
	}
	l.want("", total, "[60,1770]")
	l.refuses("", total+" VERSION AS OF 0", "DELTA_FILE_NOT_FOUND")

	l.set("delta.logRetentionDuration", "interval 0 seconds")
	l.set("delta.checkpointInterval", "1")
	l.want("", "INSERT INTO t SELECT 0 AS id, 0 AS p; "+total, "[61,1770]")
	l.refuses("", total+" VERSION AS OF 5", "version 0 is missing")
	l.refuses("OPTIONS (startingVersion 1)", "SELECT * FROM STREAM(t)", "no version 1 to start from")
}
