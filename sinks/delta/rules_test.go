package delta_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestConstraintsAndInvariantsAreChecked(t *testing.T) {
	l := newLake(t)
	l.want("OPTIONS ('delta.constraints.Positive' 'id > 0 -- of course')", "INSERT INTO t SELECT 1 AS id, named_struct('x', 1) AS s", "")
	l.refuses("", "INSERT INTO t SELECT int(5 - id) AS id FROM range(20)", "a row with id = 0 violates the CHECK constraint positive")
	l.refuses("", "INSERT INTO t SELECT s FROM t", "a row with id = NULL violates")
	l.refuses("", l.input(-3)+copyStream, "a row with id = -3 violates")

	invariant := `"delta.invariants":"{\"expression\":{\"expression\":\"s.x < 10\"}}"`
	l.setColumns(field("id", `"integer"`, ""), field("s", structOf(field("x", `"integer"`, invariant)), ""))
	l.refuses("", "INSERT INTO t SELECT 3 AS id, named_struct('x', 10) AS s", "s = {10} violates the invariant (s.x < 10)")
	l.want("", "INSERT INTO t SELECT 3 AS id, named_struct('x', 9) AS s; SELECT id FROM t ORDER BY id", "[1][3]")

	for condition, want := range map[string]string{"missing > 0": "missing", "rand() < 2": "not deterministic", "id": "not boolean"} {
		l.set("delta.constraints.positive", condition)
		l.refuses("", "INSERT INTO t SELECT * FROM t", want)
	}
}

func TestGeneratedColumns(t *testing.T) {
	l := newLake(t)
	l.want("PARTITIONED BY (day)", "INSERT INTO t SELECT TIMESTAMP'2024-01-01 10:00' AS ts, DATE'2024-01-01' AS day, 10L AS hour", "")
	l.setColumns(
		field("ts", `"timestamp"`, ""),
		strings.Replace(field("day", `"date"`, `"delta.generationExpression":"CAST(ts AS DATE)"`), "true", "false", 1),
		field("hour", `"long"`, `"delta.generationExpression":"hour(ts)"`),
	)
	l.want("", "INSERT INTO t SELECT TIMESTAMP'2024-01-02 11:00' AS ts", "")
	l.want("", "INSERT INTO t (hour, ts) VALUES (12, TIMESTAMP'2024-01-03 12:00')", "")
	l.want("", "CREATE TABLE declared (ts TIMESTAMP, day DATE, hour BIGINT) USING delta LOCATION '${t}';"+
		"INSERT INTO declared (ts) VALUES (TIMESTAMP'2024-01-04 13:00')", "")
	l.want("", l.input(1704463200)+"INSERT INTO t SELECT timestamp_seconds(id) AS ts FROM STREAM(src)", "")
	l.refuses("", "INSERT INTO t SELECT TIMESTAMP'2024-01-02 11:00' AS ts, 3 AS hour",
		`hour = 3 violates the definition of the generated column`)
	l.refuses("", "INSERT INTO t SELECT timestamp(NULL) AS ts", `NULL in "day"`)
	l.want("", "SELECT day(day), hour FROM t ORDER BY ts", "[1,10][2,11][3,12][4,13][5,14]")
}

func TestMappedColumnsAreWrittenUnderTheirPhysicalNamesAndIDs(t *testing.T) {
	const row = "SELECT 1 AS `a b`, array(named_struct('x', 2)) AS l, map('k', named_struct('y', 3)) AS m, 'v' AS p"
	for _, mode := range []string{"name", "id"} {
		l := newLake(t)
		l.want("PARTITIONED BY (p) OPTIONS ('delta.columnMapping.mode' '"+mode+"')", "INSERT INTO t "+row, "")
		l.want("OPTIONS (mergeSchema true)", l.input(7, 8)+"INSERT INTO t SELECT id AS added, 'v' AS p FROM STREAM(src)", "")
		l.want("", "OPTIMIZE t; SELECT * FROM t WHERE p = 'v' ORDER BY added", `[3,1][1,[{"x":2}],{"k":{"y":3}},"v",null]`+
			`[null,null,null,"v",7][null,null,null,"v",8]`)

		s := l.snapshot()
		add, first := s.Ordered()[0], s.Schema.Parts[0].StoredName()
		if !add.MatchesPartitioning(s) || add.PartitionValues["p"] != nil || add.Statistics().Min[first] != json.Number("1") {
			t.Errorf("the log has %v and %s", add.PartitionValues, *add.Stats)
		}
		content, err := os.ReadFile(filepath.Join(l.table, deltalog.Unescape(add.Path)))
		check.OK(t, err)
		file, err := parquet.OpenFile(strings.NewReader(string(content)), int64(len(content)))
		check.OK(t, err)
		var ids []int32
		for _, element := range file.Metadata().Schema {
			if strings.HasPrefix(element.Name, "col-") {
				ids = append(ids, element.FieldID)
			}
		}
		if fmt.Sprint(ids) != "[1 2 3 4 5 7]" || s.Metadata.Configuration["delta.columnMapping.maxColumnId"] != "7" {
			t.Errorf("the file has the ids %v, and the table %v", ids, s.Metadata.Configuration)
		}

		l.want("OPTIONS (overwriteSchema true)", "INSERT OVERWRITE t SELECT 5 AS `a b`, 'text' AS added; SELECT * FROM t", `[5,"text"]`)
		if now := l.snapshot().Schema.Parts; now[0].StoredName() != first || now[1].StoredName() == s.Schema.Part("added").StoredName() {
			t.Errorf("after an overwrite, the schema is %s", l.snapshot().Schema)
		}
	}
}

func TestRowsAreNotCommittedToAColumnThatWasReplacedMeanwhile(t *testing.T) {
	l := newLake(t)
	l.want("OPTIONS ('delta.columnMapping.mode' 'name')", "INSERT INTO t SELECT 1 AS id", "")
	l.beforeCommit(func() { l.setColumns(mapped("id", `"integer"`, "col-other", 2)) })
	l.refuses("", "INSERT INTO t SELECT 2 AS id", "DELTA_METADATA_CHANGED")
}

func TestInCommitTimestampsAlwaysRise(t *testing.T) {
	l := newLake(t)
	l.want("OPTIONS ('delta.enableInCommitTimestamps' true, 'delta.checkpointInterval' 2)", "INSERT INTO t SELECT 1 AS id", "")
	future := time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	l.commit(deltalog.Action{Info: &deltalog.Info{InCommitTimestamp: future}})
	_, err := l.try("", "INSERT INTO t SELECT 2 AS id; OPTIMIZE t; RESTORE t VERSION AS OF 0")
	check.OK(t, err)
	for version := int64(2); version <= 4; version++ {
		commit, err := l.log.Read(t.Context(), version)
		check.OK(t, err)
		if got := commit.Actions[0].Info.InCommitTimestamp; got != float64(future+version-1) {
			t.Errorf("version %d has the timestamp %v", version, got)
		}
	}
	l.want("", "SELECT count(*) FROM t TIMESTAMP AS OF '2100-01-01 00:00:00.001'", "[2]")
}

func TestPropertiesOfANewTable(t *testing.T) {
	l := newLake(t)
	l.refuses("OPTIONS ('delta.enableChangeDataFed' true)", "INSERT INTO t SELECT 1 AS id", `did you mean "delta.enableChangeDataFeed"`)
	l.refuses("OPTIONS ('delta.appendOnly' 'yes')", "INSERT INTO t SELECT 1 AS id", "give true or false")
	l.refuses("OPTIONS ('delta.enableChangeDataFeed' true)", "INSERT INTO t SELECT 1 AS _change_type", "CDC_COLUMNS")
	l.want("OPTIONS ('delta.enablechangedatafeed' 'TRUE')", "INSERT INTO t SELECT 1 AS id", "")
	l.want("OPTIONS ('delta.enableChangeDataFeed' true)", "INSERT INTO t SELECT 2 AS id", "")
	if l.warnings.Len() > 0 {
		t.Errorf("warned: %s", &l.warnings)
	}
	l.want("OPTIONS ('delta.appendOnly' true)", "INSERT INTO t SELECT 3 AS id", "")
	s := l.snapshot()
	if got := fmt.Sprint(s.Metadata.Configuration, *s.Protocol); got != "map[delta.enableChangeDataFeed:true] {1 4 [] []}" {
		t.Errorf("the table has %s", got)
	}
	if !strings.Contains(l.warnings.String(), "property=delta.appendOnly") {
		t.Errorf("warned: %s", &l.warnings)
	}
}

func TestAManagedTableGeneratesTheColumnsThatAListLeavesOut(t *testing.T) {
	const script = `CREATE TABLE t (id INT, twice INT GENERATED ALWAYS AS (id * 2), s STRUCT<a: INT, b: INT>) USING delta;
		INSERT INTO t (id) VALUES (1);
		INSERT INTO t BY NAME SELECT named_struct('b', 1, 'a', 2) AS s, 2 AS id;
SELECT * FROM t`
	if got := answerOf(t, script); got != `{"id":1,"twice":2}`+"\n"+`{"id":2,"twice":4,"s":{"a":2,"b":1}}` {
		t.Errorf("got %s", got)
	}
}
