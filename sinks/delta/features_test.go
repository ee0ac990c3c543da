package delta_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// These tests write by hand what only Spark would.

func field(name, kind, metadata string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"nullable":true,"metadata":{%s}}`, name, kind, metadata)
}

func mapped(name, kind, physical string, id int) string {
	return field(name, kind, fmt.Sprintf(`"delta.columnMapping.physicalName":%q,"delta.columnMapping.id":%d`, physical, id))
}

func structOf(fields ...string) string {
	return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `]}`
}

func (l *lake) setColumns(fields ...string) {
	l.alter(func(m *deltalog.Metadata) { m.SchemaString = structOf(fields...) })
}

// store puts a file in the table's folder, with three rows to a row group.
func store[Row any](l *lake, name string, rows ...Row) *deltalog.Add {
	var file bytes.Buffer
	check.OK(l, parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(3)))
	check.OK(l, os.WriteFile(filepath.Join(l.table, name), file.Bytes(), 0o666))
	return &deltalog.Add{Path: name, Size: int64(file.Len()), DataChange: true}
}

func TestMappedColumnsOutlastARenameAndADrop(t *testing.T) {
	l := newLake(t)
	l.want("PARTITIONED BY (p)", "INSERT INTO t SELECT 1 AS a, 2 AS b, named_struct('x', 3, 'y', 4) AS st, 5 AS p", "")
	l.set("delta.columnMapping.mode", "name")
	l.setColumns(mapped("b", `"integer"`, "a", 1), mapped("a", `"integer"`, "col-new", 7),
		mapped("s", structOf(mapped("x", `"integer"`, "y", 5)), "st", 3), mapped("p", `"integer"`, "p", 6))
	l.alter(func(m *deltalog.Metadata) {
		m.SchemaString, m.PartitionColumns = strings.Replace(m.SchemaString, `"name":"p"`, `"name":"q"`, 1), []string{"q"}
	})
	const row = `[1,null,{"x":4},5]`
	l.want("", "SELECT * FROM t WHERE b = 1 AND a IS NULL AND q = 5", row)
	l.want("OPTIONS (startingVersion 0)", "SELECT * FROM STREAM(t)", row)
}

func TestColumnsMappedByID(t *testing.T) {
	type row struct {
		First  int32 `parquet:"col-2,id(1)"`
		Second int32 `parquet:"col-1,id(2)"`
	}
	l := newLake(t)
	l.insert(0)
	l.commit(l.snapshot().Ordered()[0].Removal(true), deltalog.Action{Add: store(l, "ids.parquet", row{1, 2})})
	l.set("delta.columnMapping.mode", "id")
	l.setColumns(mapped("a", `"integer"`, "col-1", 1), mapped("b", `"integer"`, "col-2", 2), mapped("c", `"integer"`, "col-3", 3))
	l.want("", "SELECT * FROM t", "[1,2,null]")
}

func TestPhysicalNamesMeanNothingWithoutMapping(t *testing.T) {
	l := newLake(t)
	l.want("PARTITIONED BY (p)", "INSERT INTO t SELECT 1 AS id, 2 AS p", "")
	l.setColumns(mapped("id", `"integer"`, "col-1", 1), mapped("p", `"integer"`, "col-2", 2))
	l.want("", "SELECT * FROM t", "[1,2]")
}

func TestAStreamDoesNotReadOldRowsUnderTheColumnsThatReplacedTheirs(t *testing.T) {
	const all = "SELECT * FROM STREAM(t)"
	l := newLake(t)
	l.insert(1)
	l.want("", all, "[1]")
	l.insert(2)
	overwrite := l.snapshot()
	overwrite.Metadata.SchemaString = structOf(field("key", `"integer"`, ""))
	l.commit(deltalog.Action{Metadata: overwrite.Metadata}, overwrite.Ordered()[0].Removal(true), overwrite.Ordered()[1].Removal(true))
	l.want("", "INSERT INTO t SELECT 3 AS key", "")
	l.refuses("OPTIONS (skipChangeCommits true)", all, `version 1 has no column "key"`)
	l.want("OPTIONS (skipChangeCommits true, startingVersion 2)", all+" -- anew", "[3]")
}

func toZ85(data []byte) (text string) {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	for data = append(data, 0, 0, 0); len(data) >= 4; data = data[4:] {
		for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
			text += string(digits[binary.BigEndian.Uint32(data)/unit%85])
		}
	}
	return text
}

func TestDeletionVectorsAcrossRowGroups(t *testing.T) {
	type row struct {
		ID int32 `parquet:"id"`
	}
	bitmap, err := roaring64.BitmapOf(0, 2, 3, 4, 5, 9).ToBytes()
	check.OK(t, err)
	vector := append(binary.LittleEndian.AppendUint32(nil, 1681511377), bitmap...)
	framed := append(binary.BigEndian.AppendUint32([]byte{1}, uint32(len(vector))), vector...)
	elsewhere := filepath.Join(t.TempDir(), "a vector")
	check.OK(t, os.WriteFile(elsewhere, binary.BigEndian.AppendUint32(framed, crc32.ChecksumIEEE(vector)), 0o666))

	for kind, place := range map[string]string{"i": toZ85(vector), "p": "file:" + deltalog.Escape(filepath.ToSlash(elsewhere))} {
		l := newLake(t)
		l.insert(10)
		add := store(l, "groups.parquet", []row{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {9}}...)
		add.Deletions = &deltalog.DeletionVector{StorageType: kind, PathOrInline: place, SizeInBytes: int32(len(vector)), Cardinality: 6}
		l.commit(deltalog.Action{Add: add})
		const left = "[1][6][7][8][10]"
		l.want("", streamIDs+"; SELECT count(*) FROM t", left+"[5]")
		if got := fmt.Sprint(l.locate("groups.parquet", 0, 1, 3)); got != "[row 2 row 7 row 9]" {
			t.Errorf("the rows are placed at %s", got)
		}
		l.want("", "OPTIMIZE t; SELECT * FROM t ORDER BY id", "[2,1]"+left)
		add.Deletions.Cardinality++
		l.commit(deltalog.Action{Add: add})
		l.refuses("", "SELECT * FROM t", "deletion vector: it is damaged")
	}
}

func TestAV2CheckpointInJSON(t *testing.T) {
	l := newLake(t)
	l.insert(1)
	l.set("delta.checkpointInterval", "2")
	l.insert(2)
	s, log := l.snapshot(), filepath.Dir(l.logFile(0))
	check.OK(t, os.Mkdir(filepath.Join(log, "_sidecars"), 0o777))
	check.OK(t, os.Rename(filepath.Join(log, "00000000000000000002.checkpoint.parquet"), filepath.Join(log, "_sidecars", "a b.parquet")))
	lines := bytes.NewBufferString(`{"checkpointMetadata":{"version":2}}` + "\n")
	for _, a := range []deltalog.Action{{Protocol: s.Protocol}, {Metadata: s.Metadata}, {Sidecar: &deltalog.Sidecar{Path: "a%20b.parquet"}}} {
		check.OK(t, json.NewEncoder(lines).Encode(a))
	}
	check.OK(t,
		os.WriteFile(filepath.Join(log, "00000000000000000002.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"), lines.Bytes(), 0o666))
	check.OK(t, os.Remove(l.logFile(0)))
	l.want("", "SELECT * FROM t ORDER BY id", "[1][2]")
	check.OK(t, os.RemoveAll(filepath.Join(log, "_sidecars")))
	l.refuses("", "SELECT * FROM t", "a b.parquet")
}

// The table has been copied, so the times of its files are later than all that its commits state.
func TestInCommitTimestamps(t *testing.T) {
	l := newLake(t)
	l.insert(0, 1, 2, 3, 4, 5)
	on := func(day int) int64 { return time.Date(2024, 1, day, 0, 0, 0, 0, time.UTC).UnixMilli() }
	s := l.snapshot()
	s.Metadata.Configuration = map[string]string{
		"delta.enableInCommitTimestamps":             "true",
		"delta.inCommitTimestampEnablementVersion":   "6",
		"delta.inCommitTimestampEnablementTimestamp": fmt.Sprint(on(10)),
	}
	l.commit(deltalog.Action{Info: &deltalog.Info{InCommitTimestamp: on(10)}}, deltalog.Action{Metadata: s.Metadata})
	l.commit(deltalog.Action{Info: &deltalog.Info{InCommitTimestamp: on(20)}}, s.Ordered()[0].Removal(true))
	l.want("", "SELECT count(*) FROM t TIMESTAMP AS OF '2024-01-19'; SELECT count(*) FROM t TIMESTAMP AS OF '2024-01-20'", "[6][5]")
	check.OK(t, os.Chtimes(l.logFile(0), time.Time{}, time.UnixMilli(on(1))))
	l.want("", "SELECT count(*) FROM t TIMESTAMP AS OF '2024-01-09'", "[1]")
}

func TestWidenedTypes(t *testing.T) {
	l := newLake(t)
	l.want("", "INSERT INTO t SELECT 1Y AS a, 2 AS b, 3 AS c, 4L AS d, 1.5 AS e, 0.7F AS f, DATE'2024-01-31' AS g, array(5S) AS h", "")
	l.setColumns(field("a", `"long"`, ""), field("b", `"double"`, ""), field("c", `"decimal(12,2)"`, ""),
		field("d", `"decimal(22,2)"`, ""), field("e", `"decimal(30,3)"`, ""),
		field("f", `"double"`, `"delta.typeChanges":[{"fromType":"float","toType":"double"}]`), field("g", `"timestamp_ntz"`, ""),
		field("h", `{"type":"array","elementType":"integer","containsNull":true}`, ""))
	const row = `[1,2.0,3.00,4.00,1.500,0.699999988079071,"2024-01-31T00:00:00.000",[5]]`
	l.want("", "SELECT * FROM t WHERE a = 1 AND b = 2 AND c = 3 AND g = TIMESTAMP_NTZ'2024-01-31'", row)
	l.want("", "SELECT count(*) FROM t WHERE f < 0.7D", "[1]")
	l.want("", "INSERT INTO t SELECT * FROM t; OPTIMIZE t; SELECT * FROM t", "[2,1]"+row+row)
}
