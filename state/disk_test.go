package state

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/kernels"
)

// exercise counts random keys through every path to the disk, and returns the total that it reads back.
func exercise(t *testing.T, store *Store) (total int64, err error) {
	a, r, table := columntest.Arena(t), rand.New(rand.NewPCG(1, 2)), newCounter(t, store, arrow.PrimitiveTypes.Int64)
	add := func(a *kernels.Arena, ids []int32) error {
		for _, count := range column.Values[int64](table.Values(a, ids)[0]) {
			total += count
		}
		return nil
	}
	for now := range int64(5) {
		ids, _, err := table.Insert(a, []arrow.Array{columntest.Random(a, r, types.Long, 30, 60)}, 30)
		if err != nil {
			return 0, err
		}
		table.Touch(ids)
		for _, id := range ids {
			table.Schedule(id, now+2)
		}
		err = errors.Join(table.counts.Update(a, ids, nil), table.Expire(now, add))
		if err == nil {
			err = table.SaveShare(Share{0, 1}, false, func([]byte) error { return nil })
		}
		if err != nil {
			return 0, err
		}
	}
	err = table.All(add)
	return total, err
}

// Pebble's own answer to most of these faults is to end the process, or to retry for ever.
func TestAFailingDiskIsAnError(t *testing.T) {
	failures := 0
	for first, fired := int64(0), true; fired; first += 1 + first/12 {
		var operations atomic.Int64
		full := errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind != errorfs.OpRemoveAll && operations.Add(1) > first {
				return syscall.ENOSPC
			}
			return nil
		})
		store := NewStore(Options{MemoryLimit: 1, fs: errorfs.Wrap(vfs.NewMem(), full)})
		total, err := exercise(t, store)
		fired = operations.Load() > first
		if err != nil {
			failures++
			if !strings.Contains(err.Error(), "cannot keep state on disk") {
				t.Errorf("from operation %d on: %v", first, err)
			}
		} else if total != 150 {
			t.Errorf("from operation %d on: counted %d rows of 150, and no error", first, total)
		}
		check.OK(t, store.Close())
	}
	if failures < 20 {
		t.Errorf("only %d runs failed", failures)
	}
}

func TestSpilledStateIsRemoved(t *testing.T) {
	dir := t.TempDir()
	// One process was killed just now, and another before it had made its lock.
	abandoned := filepath.Join(dir, folderPrefix+"killed", lockName)
	check.OK(t, errors.Join(os.Mkdir(filepath.Dir(abandoned), 0o777), os.WriteFile(abandoned, nil, 0o666)))
	check.OK(t, os.Mkdir(filepath.Join(dir, folderPrefix+"early"), 0o777))
	wantFolders := func(want int) {
		t.Helper()
		if found, err := os.ReadDir(dir); err != nil || len(found) != want {
			t.Fatalf("found %v, %v; want %d folders", found, err, want)
		}
	}
	first, second := NewStore(Options{MemoryLimit: 1, SpillDir: dir}), NewStore(Options{MemoryLimit: 1, SpillDir: dir})
	_, err := exercise(t, first)
	check.OK(t, err)
	t.Chdir(dir)
	SweepSpills(Options{SpillDir: "."})
	wantFolders(1)
	_, err = exercise(t, second)
	check.OK(t, err)
	wantFolders(2)
	if metrics, err := second.DiskMetrics(); err != nil || metrics.Flushes == 0 || metrics.Bytes == 0 {
		t.Errorf("got %+v, %v", metrics, err)
	}
	check.OK(t, errors.Join(first.Close(), second.Close()))
	wantFolders(0)
}

func TestAStoreSpillsWhenOthersComeToShareItsLimit(t *testing.T) {
	sharers := 1
	store := newStore(t, Options{MemoryLimit: 1 << 30, Sharers: func() int { return sharers }, fs: vfs.NewMem()})
	for _, sharers = range []int{1, 1 << 29} {
		_, err := exercise(t, store)
		check.OK(t, err)
		if (store.disk != nil) != (sharers > 1) {
			t.Errorf("among %d stores, spilling is %t", sharers, store.disk != nil)
		}
	}
}
