package delta_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sources/memory"
)

const streamIDs = "SELECT id FROM STREAM(t)"

func (l *lake) insert(ids ...int) {
	for _, id := range ids {
		l.want("", fmt.Sprintf("INSERT INTO t SELECT %d AS id", id), "")
	}
}

func TestAStreamReadsTheTableAndThenWhatIsAdded(t *testing.T) {
	l := newLake(t)
	l.insert(1, 2, 3)
	l.want("OPTIONS (maxFilesPerTrigger 2)", streamIDs, "[1][2][3]")
	if first := l.reports[0].Sources[0]; len(l.reports) != 2 || first.Metrics["numFilesOutstanding"] != "1" ||
		first.Metrics["numBytesOutstanding"] == "0" {
		t.Errorf("%d batches, the first with %v", len(l.reports), first.Metrics)
	}
	l.insert(4)
	l.want("", "OPTIMIZE t", "[4,1]")
	l.insert(5)
	l.want("", streamIDs, "[4][5]")
	l.want("", streamIDs, "")

	l.want("OPTIONS (startingVersion 2)", streamIDs+" -- from 2", "[3][4][5]")
	l.want("OPTIONS (startingVersion 'latest')", streamIDs+" -- latest", "")
	l.insert(6)
	l.want("OPTIONS (startingVersion 'latest')", streamIDs+" -- latest", "[6]")
	for version := range int64(7) {
		at := time.Date(2024, 1, 1+int(version), 0, 0, 0, 0, time.UTC)
		check.OK(t, os.Chtimes(l.logFile(version), at, at))
	}
	l.want("OPTIONS (startingTimestamp '2024-01-03 00:00:01')", streamIDs+" -- by time", "[4][5][6]")
	l.want("",
		"SELECT count(*) FROM t TIMESTAMP AS OF '2024-01-03'; SELECT count(*) FROM delta.`lake://here/t` FOR VERSION AS OF 1 AS old", "[3][2]")
	l.refuses("", "SELECT * FROM t TIMESTAMP AS OF '2023-01-01'", "no version as old")
	l.refuses("", "SELECT * FROM t VERSION AS OF 70", "its versions are 0 to 6")
	l.refuses("OPTIONS (startingTimestamp '2025-01-01')", streamIDs+" -- future", "no version from")
}

func TestChangesStopAStreamUnlessItSkipsThem(t *testing.T) {
	l := newLake(t)
	l.insert(1)
	l.want("", streamIDs, "[1]")
	l.insert(2)
	files := l.snapshot().Ordered()
	l.commit(files[0].Removal(true))
	l.insert(3)
	l.commit(files[1].Removal(true), deltalog.Action{Add: files[0]})
	l.insert(4)
	for _, step := range [][3]string{{"", "[2]", "version 2 deletes rows"},
		{"OPTIONS (ignoreDeletes true)", "[3]", "version 4 changes rows"}, {"OPTIONS (skipChangeCommits true)", "[4]", "<nil>"}} {
		if rows, err := l.try(step[0], streamIDs); rows != step[1] || !strings.Contains(fmt.Sprint(err), step[2]) {
			t.Errorf("%s gave %s, %v", step[0], rows, err)
		}
	}
}

func TestWhatIsMissingIsAnError(t *testing.T) {
	l := newLake(t)
	l.refuses("", streamIDs, "there is no Delta table")
	l.insert(1)
	l.set("delta.checkpointInterval", "1")
	l.want("", streamIDs, "[1]")
	l.insert(2, 3)
	check.OK(t, os.Rename(l.logFile(2), l.logFile(2)+".away"))
	l.refuses("", streamIDs, "version 2 is missing")
	check.OK(t, os.Rename(l.logFile(2)+".away", l.logFile(2)))
	check.OK(t, os.Remove(filepath.Join(l.table, l.snapshot().Ordered()[1].Path)))
	l.refuses("", streamIDs, "DELTA_FILE_NOT_FOUND")

	check.OK(t, os.RemoveAll(l.table))
	l.insert(1, 2, 3, 4, 5)
	l.refuses("", streamIDs, "deleted or replaced")
	check.OK(t, os.WriteFile(l.logFile(5), []byte("{}\n{\"add\":"), 0o666))
	l.refuses("", "SELECT * FROM t", "05.json:2: the Delta log is damaged")
}

func TestAFileWithoutItsPartitionIsNotTakenForNull(t *testing.T) {
	l := newLake(t)
	l.want("PARTITIONED BY (p)", "INSERT INTO t SELECT 1 AS id, 2 AS p", "")
	file := l.snapshot().Ordered()[0]
	clear(file.PartitionValues)
	l.commit(deltalog.Action{Add: file})
	l.refuses("", "SELECT * FROM t WHERE p = 2", "no value for the partition column p")
}

func TestARunningStreamFollowsItsTable(t *testing.T) {
	l := newLake(t)
	l.insert(1)
	var rows []string
	collect := foreach.Batch(func(_ context.Context, _ int64, batch arrow.RecordBatch) error {
		return formattest.Collect(&rows)(batch)
	})
	query, err := l.session().SQL("SELECT * FROM STREAM(delta.`lake://here/t`)").
		WriteStream(collect).Checkpoint(t.TempDir()).Start(t.Context())
	check.OK(t, err)
	check.OK(t, query.ProcessAllAvailable(t.Context()))
	l.want("OPTIONS (mergeSchema true)", "INSERT INTO t SELECT 2 AS id, 'new' AS tag", "")
	check.OK(t, query.ProcessAllAvailable(t.Context()))
	l.commit(deltalog.Action{Protocol: &deltalog.Protocol{
		MinReaderVersion: 3,
		MinWriterVersion: 7,
		ReaderFeatures:   []string{"catalogManaged"},
	}})
	if err := query.Await(t.Context()); fmt.Sprint(rows) != `[[1] [2,"new"]]` ||
		!strings.Contains(fmt.Sprint(err), "reader feature catalogManaged") {
		t.Errorf("got %v, and then %v", rows, err)
	}
}

func TestFilesAreSkippedByPartitionAndStatistics(t *testing.T) {
	l := newLake(t)
	for i := range 3 {
		l.want("PARTITIONED BY (day)", fmt.Sprintf(`INSERT INTO t SELECT id, date_add(DATE'2023-12-31', int(id %% 2)) AS day, nullif(%d, 0) AS n,
			if(id = 0, double('NaN'), id) AS d, timestamp_micros(id) AS ts FROM range(%d, %d)`, i, 4*i, 4*i+4), "")
	}
	for condition, want := range map[string]string{
		"true":                         "[12] 6",
		"year(day) = 2024":             "[6] 3",
		"day IN ('2020-01-01')":        "[0] 0",
		"id = 5":                       "[1] 2",
		"7 < id":                       "[4] 2",
		"id <= 0 OR id >= 11":          "[2] 2",
		"n IS NULL":                    "[4] 2",
		"n > 1 AND day < '2024-01-01'": "[2] 1",
		"id % 4 = 0":                   "[3] 6",
		"d > 100":                      "[1] 6",
		"ts = timestamp_micros(11)":    "[1] 6",
	} {
		var opened atomic.Int64
		l.setHook(func(call, name string) error {
			if call == "open" && strings.HasSuffix(name, ".parquet") {
				opened.Add(1)
			}
			return nil
		})
		rows, err := l.try("", "SELECT count(*) FROM t WHERE "+condition)
		if got := fmt.Sprint(rows, " ", opened.Load()/2); got != want || err != nil { // once for the footer, and once for the rows
			t.Errorf("%s gave rows and files %s, %v; want %s", condition, got, err, want)
		}
	}
}

func TestAJoinSeesTheTableChangeAndAReplaySeesItAsItWas(t *testing.T) {
	l := newLake(t)
	l.insert(1)
	events, checkpoint, failing := memory.Of[int64](7), t.TempDir(), false
	var joined []int64
	start := func() *arrowstream.Query {
		session := l.session()
		check.OK(t, session.ReadStream(events).CreateTempView("events"))
		query, err := session.SQL("SELECT value + total FROM events CROSS JOIN (SELECT sum(id) * 100 AS total FROM delta.`lake://here/t`)").
			WriteStream(foreach.Row[int64](func(_ context.Context, n int64) error {
				joined = append(joined, n)
				if failing {
					return errors.New("not now")
				}
				return nil
			})).Checkpoint(checkpoint).Start(t.Context())
		check.OK(t, err)
		return query
	}
	query := start()
	check.OK(t, query.ProcessAllAvailable(t.Context()))
	l.insert(2)
	failing = true
	check.OK(t, events.Add(8))
	if err := query.Await(t.Context()); err == nil {
		t.Fatal("the sink did not fail")
	}
	l.insert(3)
	failing = false
	query = start()
	check.OK(t, query.ProcessAllAvailable(t.Context()))
	check.OK(t, events.Add(9))
	check.OK(t, errors.Join(query.ProcessAllAvailable(t.Context()), query.Stop(t.Context())))
	if fmt.Sprint(joined) != "[107 308 308 609]" {
		t.Errorf("got %v", joined)
	}
}

func TestTablesThatDeltaLakeWrote(t *testing.T) {
	dir := formattest.OutsideData(t, "delta")
	for table, c := range map[string][2]string{
		"basic-with-inserts-deletes-checkpoint": {"count(*), sum(id)", "[41,1470]"},
		"data-reader-escaped-chars":             {"sort_array(collect_list(_2))", `[["bar+%21","bar+%22","bar+%23"]]`},
		"dv-partitioned-with-checkpoint":        {"count(*), sum(col1)", "[35,1015]"},
		"multi-part-checkpoint":                 {"count(*)", "[31]"},
		"v2-checkpoint-parquet":                 {"count(*), sum(id)", "[10,45]"},
		"table-with-columnmapping-mode-name":    {"count(*), sum(nested_struct.ac.aca)", "[6,10]"},
		"deltalog-invalid-protocol-version":     {"*", "reader version 99"},
		"versions-not-contiguous":               {"*", "version 1 is missing"},
	} {
		rows, err := newLake(t).try("", fmt.Sprintf("SELECT %s FROM delta.`%s`", c[0], filepath.Join(dir, table)))
		if got := rows + fmt.Sprint(err); !strings.Contains(got, c[1]) {
			t.Errorf("%s gave %s, want %s", table, got, c[1])
		}
	}
}
