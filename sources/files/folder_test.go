package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

func TestPartitionFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "t", "day=2024-01-31/_k=a%2Fb/f", "1", 0)
	put(t, "t", "day=2024-02-01/_k=__HIVE_DEFAULT_PARTITION__/f", "2", 1)
	start(t, Source{Format: CSV, Path: "t"}, streaming).expect(`1","2024-01-31","a/b 2","2024-02-01",null]`)
	start(t, Source{Format: CSV, Path: "t", Schema: "DAY DATE, n INT"}, streaming).expect(`2024-01-31",1] 2024-02-01",2]`)
	start(t, Source{Format: CSV, Path: "t/day=2024-02-01", BasePath: "t", Schema: "n INT, day DATE"}, streaming).expect(`[2,"2024-02-01`)
	s := start(t, Source{Format: CSV, Path: "t", Schema: "n INT, day INT"}, streaming)
	_, err := s.read(s.plan())
	check.Error(t, err, `gives "2024-01-31" for the column "day"`)
}

func TestOnlyWhatSparkCommittedIsRead(t *testing.T) {
	dir := t.TempDir()
	listed := func(names ...string) string {
		log := "v1"
		for _, name := range names {
			log += fmt.Sprintf("\n"+`{"path":"file:///moved/since/%s","size":1,"isDir":false,"action":"add"}`, name)
		}
		return log
	}
	for i, name := range []string{"a", "b b", "failed", "c"} {
		put(t, dir, name, name[:1], i)
	}
	put(t, dir, "_spark_metadata/9.compact", listed("a"), 0)
	put(t, dir, "_spark_metadata/10", listed("b%20b"), 0)
	s := start(t, Source{Format: Text, Path: dir}, streaming)
	s.expect("a b", "")
	put(t, dir, "_spark_metadata/11", listed("c"), 0)
	s.expect("c")
	put(t, dir, "_spark_metadata/13", listed("failed"), 0)
	_, err := s.reader.Next(t.Context(), s.at)
	check.Error(t, err, "12, in which Spark lists")
}

func TestCleanSource(t *testing.T) {
	dir, archive := t.TempDir(), t.TempDir()
	put(t, dir, "a", "a", 1)
	put(t, dir, "b", "b", 2)
	s := start(t, Source{Format: Text, Path: dir, MaxFilesPerTrigger: 1, CleanSource: "archive", SourceArchiveDir: archive}, streaming)
	s.expect("a")
	if exists(dir, "a") || !exists(filepath.Join(archive, dir), "a") || !exists(dir, "b") {
		t.Error("a is not archived, or b is gone")
	}
	// A restart commits the last batch again, when another file has its name.
	put(t, dir, "a", "a", 3)
	s.restart()
	check.OK(t, s.reader.Commit(t.Context(), s.at))
	s.expect("b", "")
	if !exists(dir, "a") || exists(dir, "b") {
		t.Error("a file that was not read is gone, or b is not")
	}
	check.Error(t, errors.Join(s.warnings...), "a file of this name and content has been read")
}

func TestFilesCanBeLeftOutOnRequest(t *testing.T) {
	dir := t.TempDir()
	for i, content := range []string{"gone", gzipped(t, "cut")[:12], "whole"} {
		put(t, dir, fmt.Sprint(i), content, i)
	}
	s := start(t, Source{Format: Text, Path: dir, IgnoreMissingFiles: true, IgnoreCorruptFiles: true}, streaming)
	to := s.plan()
	check.OK(t, os.Remove(filepath.Join(dir, "0")))
	if rows := s.run(to); rows != "whole" || len(s.warnings) != 2 {
		t.Errorf("got %q and %v", rows, s.warnings)
	}
}

func TestBadRecordsAreKeptOnceWhateverIsSelected(t *testing.T) {
	dir, bad := t.TempDir(), t.TempDir()
	put(t, dir, "f", "1,2\n3,x\n\xff\xc3\xa9,é", 0)
	s := start(t, Source{Format: CSV, Path: dir, Schema: "a INT, b INT", Mode: "DROPMALFORMED", BadRecordsPath: bad}, streaming)
	s.request.Columns = []int{0}
	s.restart()
	to := s.plan()
	for range 2 {
		if rows, err := s.read(to); rows != "[1]" || err != nil {
			t.Errorf("got %q, %v", rows, err)
		}
	}
	kept, err := filepath.Glob(filepath.Join(bad, "*"))
	check.OK(t, err)
	records, err := os.ReadFile(kept[0])
	check.OK(t, err)
	if text := string(records); len(kept) != 1 || strings.Count(text, "\n") != 2 ||
		!strings.Contains(text, `"record":"3,x"`) || !strings.Contains(text, `"line":2,"column":3`) {
		t.Errorf("%v hold %s", kept, records)
	}
}

func TestBacklogIsReported(t *testing.T) {
	dir := t.TempDir()
	for i, name := range []string{"a", "bb", "ccc"} {
		put(t, dir, name, name, i)
	}
	s := start(t, Source{Format: Text, Path: dir, MaxFilesPerTrigger: 1}, streaming)
	s.expect("a")
	if got := fmt.Sprint(s.reader.(sources.Reporter).Report(s.at).Metrics); got != "map[numBytesOutstanding:5 numFilesOutstanding:2]" {
		t.Errorf("the metrics are %s", got)
	}
}

func TestAStaticTableIsListedAgainAfterItsInterval(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "a", "old", 0)
	slow := start(t, Source{Format: Text, Path: dir, RefreshInterval: time.Hour}, sources.Request{Followed: true})
	quick := start(t, Source{Format: Text, Path: dir, RefreshInterval: 1}, sources.Request{})
	before := slow.plan()
	quick.expect("old")
	put(t, dir, "a", "newer", 1)
	quick.expect("newer")
	if after := slow.plan(); string(after.Position) != string(before.Position) {
		t.Error("the table was listed before its time")
	}
	_, err := slow.read(before)
	check.Error(t, err, "was replaced")
}

// An operation takes a million files, a thousand at a time, and then loads their set as a restart does.
func BenchmarkAMillionSeenFiles(b *testing.B) {
	for b.Loop() {
		notes, h, batch := memoryNotes{}, history{last: -1}, make([]entry, 1000)
		for i := range 1000 {
			batch = slices.Clone(batch)
			for j := range batch {
				batch[j].Name = name(fmt.Sprintf("day=2024-01-31/part-%05d-%05d-5f0c2a9e-8c1d-4b7a-9e55-0d6f3b1a7c42.json", i, j))
			}
			var err error
			h, err = h.withBatch(b.Context(), notes, 1, batch)
			check.OK(b, errors.Join(err, h.deleteRetired(b.Context(), notes)))
		}
		taken, err := h.seen(b.Context(), notes, nil)
		check.OK(b, err)
		var heap runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&heap)
		b.ReportMetric(float64(heap.HeapAlloc)/(1<<20), "MiB")
		runtime.KeepAlive(taken)
	}
}

func TestTheEnginesBatchLimitAppliesUnlessTheUserHasSetOne(t *testing.T) {
	dir := t.TempDir()
	for i, content := range []string{"aa", "bb", "cccccc", "dd"} {
		put(t, dir, content, content, i)
	}
	for limit, want := range map[int][]string{0: {"aa bb", "cccccc", "dd"}, 3: {"aa bb cccccc", "dd"}} {
		s := start(t, Source{Format: Text, Path: dir, MaxFilesPerTrigger: limit}, streaming)
		s.reader.(sources.Rationer).Ration(5)
		s.expect(want...)
	}
}
