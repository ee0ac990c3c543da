package delta_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

const (
	recordChanges = "OPTIONS ('delta.enableChangeDataFeed' true)"
	listChanges   = "SELECT _commit_version, id, _change_type FROM t ORDER BY ALL"
)

func TestTheFeedOfWholeFiles(t *testing.T) {
	l := newLake(t)
	l.want("PARTITIONED BY (p) "+recordChanges, "INSERT INTO t SELECT 1 AS id, 'a' AS p", "")
	l.want("OPTIONS (mergeSchema true)", "INSERT INTO t SELECT 2 AS id, 'a' AS p, 3 AS added; OPTIMIZE t", "[2,1]")
	removal := l.snapshot().Ordered()[0].Removal(true)
	removal.Remove.Size, removal.Remove.PartitionValues = nil, nil // Older writers leave these out.
	l.commit(removal)
	for version := range int64(4) {
		check.OK(t, os.Chtimes(l.logFile(version), time.Time{}, time.Date(2024, 1, 1+int(version), 0, 0, 0, 0, time.UTC)))
	}
	l.want("OPTIONS (readChangeFeed true, startingVersion 0)", listChanges, `[0,1,"insert"][1,2,"insert"][3,1,"delete"][3,2,"delete"]`)
	l.want("OPTIONS (readChangeFeed true, startingTimestamp '2024-01-01 12:00', endingTimestamp '2024-01-03')", "SELECT * FROM t",
		`[2,"a",3,"insert",1,"2024-01-02T00:00:00.000Z"]`)
	l.want("OPTIONS (readChangeFeed true, startingVersion 0, endingVersion 99)", "SELECT count(*) FROM t WHERE p = 'a' AND id = 1", "[2]")
	l.want("", "SELECT count(*) FROM table_changes('t', 1); SELECT id FROM table_changes_by_path('${t}', 0, 0)", "[3][1]")
	l.want("", "SET TIME ZONE '-02:00'; SELECT id FROM table_changes('t', '2024-01-01 22:00', TIMESTAMP'2024-01-03 21:00')", "[2]")
	l.want("", "SELECT id FROM STREAM(table_changes('t', 3)) WHERE id = 1", "[1]")
	l.refuses("", "SELECT * FROM table_changes('t')", "a start and perhaps an end")
	l.refuses("", "SELECT * FROM table_changes('t', NULL)", "neither a version nor a timestamp")
	l.refuses("", l.input()+"SELECT * FROM table_changes('src', 0)", "only a Delta table")
	for options, want := range map[string]string{
		"readChangeFeed true":                                     "DELTA_NO_START_FOR_CDC_READ",
		"readChangeFeed true, startingVersion 4":                  "no version 4 to start from",
		"readChangeFeed true, startingVersion 2, endingVersion 1": "DELTA_INVALID_CDC_RANGE",
		"readChangeFeed true, versionAsOf 1":                      "cannot be read as of",
		"endingVersion 1":                                         "are for the change data feed",
	} {
		l.refuses("OPTIONS ("+options+")", "SELECT * FROM t", want)
	}

	l.want("OPTIONS (overwriteSchema true)", "INSERT OVERWRITE t SELECT 'text' AS id", "")
	l.refuses("OPTIONS (readChangeFeed true, startingVersion 1)", listChanges, "DELTA_CHANGE_DATA_FEED_INCOMPATIBLE_DATA_SCHEMA")
	l.set("delta.enableChangeDataFeed", "false")
	l.refuses("OPTIONS (readChangeFeed true, startingVersion 4)", listChanges, "not recorded at version 5")
}

func TestTheFeedOfDeletionVectors(t *testing.T) {
	type row struct {
		ID int32 `parquet:"id"`
	}
	l := newLake(t)
	l.want(recordChanges, "INSERT INTO t SELECT 9 AS id", "")
	file := store(l, "groups.parquet", []row{{0}, {1}, {2}, {3}, {4}, {5}, {6}}...)
	l.commit(deltalog.Action{Add: file})
	for _, deleted := range [][]uint64{{1}, {1, 4, 6}} {
		bitmap, err := roaring64.BitmapOf(deleted...).ToBytes()
		check.OK(t, err)
		vector := append(binary.LittleEndian.AppendUint32(nil, 1681511377), bitmap...)
		next := *file
		next.Stats = new(`{"numRecords":7}`)
		next.Deletions = &deltalog.DeletionVector{
			StorageType: "i", PathOrInline: toZ85(vector), SizeInBytes: int32(len(vector)), Cardinality: int64(len(deleted)),
		}
		l.commit(file.Removal(true), deltalog.Action{Add: &next})
		file = &next
	}
	l.want("", "RESTORE t VERSION AS OF 2", l.restored(2))
	l.want("OPTIONS (readChangeFeed true, startingVersion 2)", listChanges,
		`[2,1,"delete"][3,4,"delete"][3,6,"delete"][4,4,"insert"][4,6,"insert"]`)
}

func TestAStreamOfChanges(t *testing.T) {
	type change struct {
		ID   int32  `parquet:"id"`
		Type string `parquet:"_change_type"`
	}
	const options = "OPTIONS (readChangeFeed true, maxFilesPerTrigger 1)"
	const stream = "SELECT _commit_version, id, _change_type FROM STREAM(t) WHERE _commit_timestamp > '2020-01-01'"
	l := newLake(t)
	l.insert(1, 2)
	l.refuses(options, stream, "not recorded at version 1")
	l.set("delta.enableChangeDataFeed", "true")
	l.want(options, stream, `[2,1,"insert"][2,2,"insert"]`)

	check.OK(t, os.Mkdir(filepath.Join(l.table, "_change_data"), 0o777))
	actions := []deltalog.Action{l.snapshot().Ordered()[0].Removal(true)}
	for i, row := range []change{{1, "update_preimage"}, {3, "update_postimage"}} {
		file := store(l, fmt.Sprintf("_change_data/%d.parquet", i), row)
		actions = append(actions, deltalog.Action{CDC: &deltalog.ChangeFile{Path: file.Path, Size: file.Size}})
	}
	l.commit(actions...)
	l.insert(4)
	l.reports = nil
	l.want(options, stream, `[3,1,"update_preimage"][3,3,"update_postimage"][4,4,"insert"]`)
	if len(l.reports) != 2 || l.reports[0].NumInputRows != 2 {
		t.Errorf("the changes of a version were divided: %+v", l.reports)
	}
	l.want("OPTIONS (readChangeFeed true, startingVersion 3)", "SELECT id FROM STREAM(t)", "[1][3][4]")
	l.refuses("OPTIONS (readChangeFeed true, endingVersion 3)", streamIDs+" -- anew", "has no end")
}

func TestTheFeedOfMappedColumns(t *testing.T) {
	l := newLake(t)
	l.want("PARTITIONED BY (p) OPTIONS ('delta.enableChangeDataFeed' true, 'delta.columnMapping.mode' 'id')",
		"INSERT INTO t SELECT * FROM VALUES (1, 'a'), (2, 'a') v(id, p); INSERT INTO t REPLACE WHERE id > 1 VALUES (3, 'b')", "")
	l.want("OPTIONS (readChangeFeed true, startingVersion 1)", "SELECT id, p, _change_type FROM t ORDER BY id",
		`[2,"a","delete"][3,"b","insert"]`)
}
