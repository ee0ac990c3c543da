package commitlog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sources"
)

// threeRuns returns a checkpoint of batches 0 to 8, three to a run, with all state saved by 0 and 6.
func threeRuns(t *testing.T) (objstore.Store, *Log) {
	store := &objstore.Memory{}
	return store, threeRunsIn(t, store)
}

func threeRunsIn(t *testing.T, store objstore.Store) (l *Log) {
	for batch := range int64(9) {
		if batch%3 == 0 {
			var err error
			l, err = Open(t.Context(), store, Options{QueryID: "query"})
			check.OK(t, err)
		}
		check.OK(t, commit(t, l, batch, batch/6*6, fmt.Sprint(batch)))
	}
	return l
}

// resume returns what a run finds.
func resume(t *testing.T, store objstore.Store) (string, error) {
	l, err := Open(t.Context(), store, Options{QueryID: "another"})
	if err != nil || l.Last == nil {
		return "", err
	}
	texts, err := stateOf(t, l)
	return strings.Join(texts, ""), err
}

func wantResumed(t *testing.T, store objstore.Store, want string) {
	t.Helper()
	if got, err := resume(t, store); got != want || err != nil {
		t.Fatalf("the state is %q, %v; want %q", got, err, want)
	}
	if report, err := Verify(t.Context(), store); err != nil || report.Damage != nil {
		t.Fatalf("verifying gives %+v, %v", report, err)
	}
}

func second[T any](_ T, err error) error { return err }

func TestRollbackToEachBatch(t *testing.T) {
	for i, want := range []string{"", "0", "01", "012", "0123", "01234", "012345", "6", "67", "678"} {
		store, running := threeRuns(t)
		batch := int64(i - 1)
		if was, err := Rollback(t.Context(), store, batch); err != nil || was != 8 {
			t.Fatalf("to %d: %d, %v", batch, was, err)
		}
		if err := commit(t, running, 9, 6, "stale"); !errors.Is(err, ErrFenced) {
			t.Errorf("the running query got %v", err)
		}
		wantResumed(t, store, want)
		l := open(t, store)
		if l.Incarnation == 0 || l.QueryID != "query" {
			t.Errorf("query %s is in incarnation %d", l.QueryID, l.Incarnation)
		}
		check.OK(t, commit(t, l, batch+1, max(batch, 0)/6*6, "x"))
		wantResumed(t, store, want+"x")
	}
}

func TestARefusedRollbackLeavesTheQueryRunning(t *testing.T) {
	store, running := threeRuns(t)
	check.Error(t, second(Rollback(t.Context(), store, 9)), "batch 9 cannot be restored", "0 to 8")
	check.OK(t, commit(t, running, 9, 6, "9"))
}

func TestDamageOffersARollbackThatWorks(t *testing.T) {
	for name, c := range map[string]struct {
		batch int64
		state string
	}{
		"metadata": {8, "678"}, "log/metadata": {8, "678"}, "epochs/000003.start": {8, "678"},
		"log/000000000006.000003.commit": {5, "012345"}, "log/000000000008.000003.commit": {7, "67"}, "log/000000000008.000003.state": {7, "67"},
	} {
		for _, removed := range []bool{false, true} {
			store, l := threeRuns(t)
			check.OK(t, l.Begin(t.Context(), Offsets{Batch: 9}))
			data, err := objstore.Get(t.Context(), store, name)
			check.OK(t, errors.Join(err, store.Delete(t.Context(), name)))
			data[len(data)-2] ^= 4
			if !removed {
				check.OK(t, objstore.Put(t.Context(), store, name, data))
			}
			report, err := Verify(t.Context(), store)
			check.OK(t, err)
			if len(report.Damage) != 1 {
				t.Fatalf("%s: the damage is %v", name, report.Damage)
			}
			check.Error(t, report.Damage[0], name+": ")
			check.Error(t, second(resume(t, store)), name+": ", fmt.Sprint("--to ", c.batch))
			check.OK(t, second(Rollback(t.Context(), store, c.batch)))
			wantResumed(t, store, c.state)
		}
	}
}

func TestAMissingFolderIsNotAnEmptyCheckpoint(t *testing.T) {
	for folder, batch := range map[string]int64{logFolder: -1, epochFolder: 0} {
		store := &objstore.Memory{}
		check.OK(t, commit(t, open(t, store), 0, 0, "a"))
		check.OK(t, store.Delete(t.Context(), folder))
		check.Error(t, second(resume(t, store)), folder+"/", fmt.Sprint("--to ", batch))
		check.OK(t, second(Rollback(t.Context(), store, batch)))
		wantResumed(t, store, "a"[:batch+1])
	}
}

func TestAnOlderStartRecordDoesNotHideAMissingOne(t *testing.T) {
	store := &objstore.Memory{}
	check.OK(t, commit(t, open(t, store), 0, 0, "a"))
	older, err := objstore.Get(t.Context(), store, "epochs/000001.start")
	check.OK(t, errors.Join(err, commit(t, open(t, store), 1, 0, "b")))
	check.OK(t, errors.Join(objstore.Put(t.Context(), store, "epochs/000001.start", older), store.Delete(t.Context(), "epochs/000002.start")))
	check.Error(t, second(resume(t, store)), "epochs/000002.start", "--to 1")
}

func TestVerifyTellsALostFileFromATrimmedOne(t *testing.T) {
	store := &objstore.Memory{}
	l := open(t, store) // retains 3
	for batch := range int64(10) {
		check.OK(t, commit(t, l, batch, batch/4*4, "x"))
	}
	for _, c := range []struct{ gone, damage, restorable string }{
		{"log/000000000000.000001.commit", "[]", "[4 to 9]"},
		{"log/000000000004.000001.commit", "[log/000000000004.000001.commit: ", "[8 to 9]"},
	} {
		check.OK(t, store.Delete(t.Context(), c.gone))
		report, err := Verify(t.Context(), store)
		check.OK(t, err)
		if !strings.HasPrefix(fmt.Sprint(report.Damage), c.damage) || fmt.Sprint(report.Restorable) != c.restorable {
			t.Errorf("without %s, %v are whole and the damage is %v", c.gone, report.Restorable, report.Damage)
		}
	}
}

func TestABatchNeedsItsSourcesNotes(t *testing.T) {
	store, backup := &objstore.Memory{}, &objstore.Memory{}
	l := open(t, store)
	for batch, note := range []string{"first", "second"} {
		check.OK(t, l.Notes("in").Put(t.Context(), note, []byte(note)))
		offsets := Offsets{Batch: int64(batch), Sources: map[string]sources.Offset{"in": {Position: json.RawMessage("1"), Notes: []string{note}}}}
		check.OK(t, l.Commit(t.Context(), Commit{Offsets: offsets}, nil))
	}
	check.OK(t, l.Notes("in").Delete(t.Context(), "first"))
	check.Error(t, second(Rollback(t.Context(), store, 0)), "batch 0 cannot be restored")
	check.OK(t, second(Backup(t.Context(), store, backup)))
	if data, err := open(t, backup).Notes("in").Get(t.Context(), "second"); string(data) != "second" {
		t.Errorf("the backup's note is %q, %v", data, err)
	}
}

func TestANewerFileIsNotRolledBackOver(t *testing.T) {
	for _, name := range []string{"log/000000000008.000003.commit", "log/000000000008.000003.state"} {
		store, _ := threeRuns(t)
		data, err := objstore.Get(t.Context(), store, name)
		check.OK(t, err)
		data[len("arrowstream ")] = '3'
		check.OK(t, objstore.Put(t.Context(), store, name, data))
		check.Error(t, second(resume(t, store)), name, "has format 3")
		check.Error(t, second(Rollback(t.Context(), store, 7)), name, "has format 3")
	}
}

func TestBackupWhileTheQueryTrims(t *testing.T) {
	store, backup := &objstore.Memory{}, &objstore.Memory{}
	l, next := open(t, store), int64(0)
	run := func(batches int) {
		for range batches {
			check.OK(t, errors.Join(commit(t, l, next, next/5*5, fmt.Sprint(next, ",")), l.Trim(t.Context())))
			next++
		}
	}
	run(4)
	var overtaken atomic.Bool
	slow := storetest.Hooked(store, func(_, name string) error {
		if strings.HasSuffix(name, ".state") && !overtaken.Swap(true) {
			run(38)
		}
		return nil
	})
	if batch, err := Backup(t.Context(), slow, backup); batch != 41 || err != nil {
		t.Fatalf("the backup is of batch %d: %v", batch, err)
	}
	run(1)
	wantResumed(t, backup, "40,41,")
	check.Error(t, second(Backup(t.Context(), store, backup)), "not empty")
}

func TestEachRestoreFencesAndBeginsAnIncarnation(t *testing.T) {
	store, running := threeRuns(t)
	backup := &objstore.Memory{}
	check.OK(t, second(Backup(t.Context(), store, backup)))
	for range 2 {
		check.OK(t, commit(t, running, 9, 6, "9"))
		check.OK(t, second(Restore(t.Context(), backup, elsewhere{store})))
		if err := commit(t, running, 10, 6, "stale"); !errors.Is(err, ErrFenced) {
			t.Errorf("the running query got %v", err)
		}
		wantResumed(t, store, "678")
		before := running.Incarnation
		running = open(t, store)
		if running.Incarnation <= before {
			t.Errorf("incarnation %d follows %d", running.Incarnation, before)
		}
	}
	other := elsewhere{&objstore.Memory{}}
	check.OK(t, commit(t, open(t, other), 0, 0, "other"))
	check.Error(t, second(Restore(t.Context(), backup, other)), "the backup is of query query")
	wantResumed(t, other, "other")
}

// elsewhere gives a store in memory an address of its own.
type elsewhere struct{ objstore.Store }

func (elsewhere) Locate(name string) string { return "elsewhere/" + name }

func TestACrashLeavesTheOldCheckpointOrTheNew(t *testing.T) {
	const cutShort = "cut short"
	random := rand.New(rand.NewPCG(1, 2))
	backup, _ := threeRuns(t)
	check.OK(t, second(Rollback(t.Context(), backup, 4)))
	inUse := func(s objstore.Store) { threeRunsIn(t, s) }
	empty := func(objstore.Store) {}
	unused := func(s objstore.Store) { open(t, s) }
	restore := func(ctx context.Context, to objstore.Store) (int64, error) {
		return Restore(ctx, backup, elsewhere{to})
	}
	for name, c := range map[string]struct {
		target   func(objstore.Store)
		change   func(context.Context, objstore.Store) (int64, error)
		outcomes []string
	}{
		"rollback": {inUse, func(ctx context.Context, s objstore.Store) (int64, error) {
			return Rollback(ctx, s, 4)
		}, []string{"678", "01234"}},
		"restore":              {inUse, restore, []string{"678", "01234"}},
		"restore to nothing":   {empty, restore, []string{"", cutShort, "01234"}},
		"restore to a new one": {unused, restore, []string{"", cutShort, "01234"}},
		"backup": {empty, func(ctx context.Context, s objstore.Store) (int64, error) {
			return Backup(ctx, backup, s)
		}, []string{"", cutShort, "01234"}},
	} {
		before := vfs.NewCrashableMem()
		c.target(objstore.OnDisk(before, "/checkpoint"))
		// A kill keeps what was not synced, and a power cut does not.
		for _, unsynced := range []int{100, 0} {
			// The crashes are of one run, since parallel copies make their calls in another order each time.
			var crashes []vfs.FS
			var crashing sync.Mutex
			disk := before.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: random})
			crash := func() {
				crashing.Lock()
				defer crashing.Unlock()
				crashes = append(crashes, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: unsynced, RNG: random}))
			}
			check.OK(t, second(c.change(t.Context(), objstore.OnDisk(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
					crash()
				}
				return nil
			})), "/checkpoint"))))
			crash()
			var seen []string
			for _, left := range crashes {
				store := objstore.OnDisk(left, "/checkpoint")
				state, err := resume(t, store)
				if errors.Is(err, errUnfinishedCopy) {
					state, err = cutShort, second(restore(t.Context(), store))
					wantResumed(t, store, "01234")
				}
				check.OK(t, err)
				seen = append(seen, state)
			}
			seen = slices.Compact(seen)
			if !slices.Equal(seen, c.outcomes) {
				t.Errorf("%s, keeping %d%% of what is not synced: crashes leave %q, want %q", name, unsynced, seen, c.outcomes)
			}
		}
	}
}
