package delta_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

const copyStream = "INSERT INTO t SELECT * FROM STREAM(src)"

func TestAutoCompactMergesOnlyItsOwnFilesAcrossRuns(t *testing.T) {
	l := newLake(t)
	l.want("", "INSERT INTO t SELECT -1 AS id", "")
	foreign := l.snapshot().Ordered()[0]
	l.want("", l.input(1, 2, 3, 4)+copyStream, "")
	l.want("", l.input(5, 6, 7, 8)+copyStream, "")
	if s := l.snapshot(); len(s.Files) != 2 || s.Files[foreign.Key()] == nil {
		t.Errorf("%d files are left, and the other writer's is %v", len(s.Files), s.Files[foreign.Key()])
	}
	l.want("", "SELECT count(*), sum(id) FROM t", "[9,35]")
}

func TestAutoCompactYieldsToAWriterThatRemovesFiles(t *testing.T) {
	for age, wantFiles := range map[time.Duration]int{0: 8, time.Hour: 1} {
		l := newLake(t)
		l.want("", "INSERT INTO t SELECT -1 AS id", "")
		deletion := l.snapshot().Ordered()[0].Removal(true)
		deletion.Remove.DeletionTimestamp = time.Now().Add(-age).UnixMilli()
		l.commit(deletion)
		l.want("", l.input(1, 2, 3, 4, 5, 6, 7, 8)+copyStream, "")
		if files := len(l.snapshot().Files); files != wantFiles {
			t.Errorf("%s after a DELETE there are %d files, want %d", age, files, wantFiles)
		}
	}
}

func TestVacuumSweepsChangeData(t *testing.T) {
	l := newLake(t)
	l.want("", "INSERT INTO t SELECT 1 AS id", "")
	kept := map[string]bool{"_change_data/cdc-0.parquet": false, "_change_data/p=1/cdc-1.parquet": false, "_other/a.parquet": true}
	longAgo := time.Now().AddDate(0, 0, -8)
	for name := range kept {
		check.OK(t, objstore.Put(t.Context(), l.log.Store, name, []byte("rows")))
		check.OK(t, os.Chtimes(filepath.Join(l.table, name), longAgo, longAgo))
	}
	kept["_change_data/cdc-recent.parquet"] = true
	check.OK(t, objstore.Put(t.Context(), l.log.Store, "_change_data/cdc-recent.parquet", []byte("rows")))
	_, err := l.try("", "VACUUM t")
	check.OK(t, err)
	for name, want := range kept {
		if _, err := os.Stat(filepath.Join(l.table, name)); (err == nil) != want {
			t.Errorf("%s: got %v, and it should be kept: %t", name, err, want)
		}
	}
}

// countingStore counts the listings that start at the beginning of a folder.
type countingStore struct {
	objstore.Store
	wholeListings *int
}

func (s countingStore) List(ctx context.Context, folder string) ([]objstore.Entry, error) {
	*s.wholeListings++
	return s.Store.List(ctx, folder)
}

func (s countingStore) ListAfter(ctx context.Context, folder, after string) ([]objstore.Entry, error) {
	return objstore.ListAfter(ctx, s.Store, folder, after)
}

func TestTheLogIsListedFromItsLastCheckpoint(t *testing.T) {
	l := newLake(t)
	l.want("OPTIONS (autoCompact false)", l.input(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13)+copyStream, "")
	store := countingStore{l.log.Store, new(0)}
	expect := func(version int64, wholeListings int) {
		t.Helper()
		*store.wholeListings = 0
		listing, err := deltalog.Log{Store: store}.ListRecent(t.Context())
		check.OK(t, err)
		s, err := listing.Load(t.Context(), version, deltalog.WithFiles)
		check.OK(t, err)
		if listing.Latest() != 12 || int64(len(s.Files)) != version+1 || *store.wholeListings != wholeListings {
			t.Errorf("version %d of %d has %d files, after %d whole listings", version, listing.Latest(), len(s.Files), *store.wholeListings)
		}
	}
	expect(12, 0)
	expect(3, 1)
	damaged := fmt.Sprintf("_delta_log/%020d.checkpoint.parquet", l.snapshot().Checkpointed)
	check.OK(t, objstore.Put(t.Context(), store, damaged, []byte("damaged")))
	expect(12, 1)
	for _, hint := range []string{`{"version":99}`, `{"vers`} {
		check.OK(t, objstore.Put(t.Context(), store, "_delta_log/_last_checkpoint", []byte(hint)))
		expect(12, 1)
	}
}
