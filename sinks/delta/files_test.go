package delta_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/io/format/formattest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks/delta"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/parquet"
)

// These tests take plain files through whole queries.

// put renames a file into its place in the lake.
func (l *lake) put(name, content string) {
	from, to := filepath.Join(l.dir, "new"), filepath.Join(l.dir, name)
	check.OK(l, errors.Join(os.MkdirAll(filepath.Dir(to), 0o777), os.WriteFile(from, []byte(content), 0o666), os.Rename(from, to)))
}

func TestNewColumnsAndPartitionsReachTheTableOfARunningStream(t *testing.T) {
	l := newLake(t)
	l.put("in/a.csv", "id,x\n1,2")
	query, err := l.session().SQL("CREATE TABLE src USING csv OPTIONS (path 'lake://here/in', header true, inferSchema true); " +
		"SELECT * FROM STREAM(src)").
		WriteStream(delta.Sink{Path: "lake://here/t", MergeSchema: true}).Checkpoint(t.TempDir()).Start(t.Context())
	check.OK(t, err)
	for _, file := range [][2]string{{"in/b.csv", "y,id\nnew,2"}, {"in/k=7/c.csv", "id,x\n3,4"}} {
		check.OK(t, query.ProcessAllAvailable(t.Context()))
		l.put(file[0], file[1])
	}
	check.OK(t, errors.Join(query.ProcessAllAvailable(t.Context()), query.Stop(t.Context())))
	l.want("", "SELECT * FROM t ORDER BY id", `[1,2,null,null][2,null,"new",null][3,4,null,7]`)
}

func TestAJoinSeesFilesChange(t *testing.T) {
	l := newLake(t)
	l.put("names/a.csv", "1,old\n2,old")
	var rows []string
	collect := foreach.Batch(func(_ context.Context, _ int64, batch arrow.RecordBatch) error {
		return formattest.Collect(&rows)(batch)
	})
	query, err := l.session().SQL(l.input(1) + `CREATE TABLE names (id INT, name STRING)
		USING csv OPTIONS (path 'lake://here/names', refreshInterval '1 microsecond');
		SELECT * FROM STREAM(src) JOIN names USING (id)`).WriteStream(collect).Start(t.Context())
	check.OK(t, err)
	check.OK(t, query.ProcessAllAvailable(t.Context()))
	l.put("names/a.csv", "2,newer")
	l.put("in/2", "2")
	check.OK(t, errors.Join(query.ProcessAllAvailable(t.Context()), query.Stop(t.Context())))
	if fmt.Sprint(rows) != `[[1,"old"] [2,"newer"]]` {
		t.Errorf("got %v", rows)
	}
}

func TestNoStarTakesTheMetadataColumn(t *testing.T) {
	l := newLake(t)
	l.put("in/again", "1")
	l.want("", l.input(1)+"SELECT src.* FROM src; SELECT DISTINCT * FROM src; "+
		"CREATE TEMP VIEW v AS SELECT s.* FROM src s; SELECT DISTINCT * FROM v", "[1][1][1][1]")
	l.want("", l.input()+"SELECT *, b._metadata.file_name FROM src a NATURAL JOIN src b "+
		"WHERE a._metadata.file_name < b._metadata.file_name", `[1,"again"]`)
}

func TestAFolderOfPlainFilesAndATableAreNotTakenForEachOther(t *testing.T) {
	l := newLake(t)
	l.put("t/day=1/hour=2/mine.parquet", "")
	l.refuses("", "INSERT INTO t SELECT 1 AS id", "is not a Delta table, and holds day=1/hour=2/mine.parquet")
	check.OK(t, os.RemoveAll(l.table))
	l.insert(1)
	l.refuses("", "SELECT * FROM parquet.`lake://here/t`", "is a Delta table")
	l.want("", "SELECT * FROM parquet.`lake://here/t/*`", "[1]")
	refusal := l.session().SQL("SELECT 2 AS id").Write(t.Context(), parquet.Sink{Path: l.table})
	if !strings.Contains(fmt.Sprint(refusal), "is a Delta table") {
		t.Errorf("writing plain files gave %v", refusal)
	}
}

func TestRowsHeldForManyPartitionsOverflowIntoFiles(t *testing.T) {
	l := newLake(t)
	l.want("PARTITIONED BY (p)",
		"INSERT INTO t SELECT id, least(id, 16 + id % 2) AS p, repeat('x', if(id < 16, 0, 1 << 20)) AS s FROM range(100)", "")
	l.want("", "SELECT count(*), sum(id), sum(length(s)) >> 20 FROM t WHERE p = least(id, 16 + id % 2)", "[100,4950,84]")
	if files := len(l.snapshot().Files); files <= 18 {
		t.Errorf("the held rows did not overflow: there are %d files", files)
	}
}
