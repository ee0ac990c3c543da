package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A disk is a Pebble database and the spill folder that holds it.
//
// When its storage fails, Pebble either retries forever or calls Fatalf and expects it not to return. So every call to Pebble
// runs on its own goroutine, which is abandoned after a failure. For that reason such a call may use only garbage-collected
// memory, and never an arena's.
type disk struct {
	fs      vfs.FS
	dir     string
	lock    *pebble.Lock
	options *pebble.Options
	db      *pebble.DB
	// numbers is a counter that gives tables and files unique names.
	numbers atomic.Uint32
	files   sync.Map // the open journals

	// broken is canceled at the first failure, which is its cause.
	broken      context.Context
	markBroken  context.CancelCauseFunc
	stalls      atomic.Int64
	stalledFrom atomic.Int64
	stallNanos  atomic.Int64
}

func openDisk(options Options) (*disk, error) {
	d := &disk{fs: unsynced{cmp.Or(options.fs, vfs.Default)}}
	d.broken, d.markBroken = context.WithCancelCause(context.Background())
	SweepSpills(options)
	if err := d.do(func() error { return d.claimFolder(spillParent(options)) }); err != nil {
		return nil, err
	}
	d.options = &pebble.Options{
		FS: d.fs, Lock: d.lock, Logger: (*diskLogger)(d), DisableWAL: true,
		// This is the last format with row-oriented blocks, which are faster to write; see `go run ./bench -memory 256MiB big-state`.
		FormatMajorVersion: pebble.FormatVirtualSSTables,
		CacheSize:          min(max(options.share()/8, 2<<20), 4<<30), // this includes the memtables
		MemTableSize:       uint64(min(max(options.share()/64, 256<<10), 64<<20)),
		// The Bloom filters avoid most reads, so level 0 may grow larger than usual before it is compacted.
		L0CompactionThreshold: 24, L0StopWritesThreshold: 48, LBaseMaxBytes: 1 << 30,
		EventListener: &pebble.EventListener{
			BackgroundError: d.markBroken,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { d.markBroken(info.Details) },
			WriteStallBegin: func(pebble.WriteStallBeginInfo) {
				d.stalls.Add(1)
				d.stalledFrom.Store(time.Now().UnixNano())
			},
			WriteStallEnd: func() { d.stallNanos.Add(time.Now().UnixNano() - d.stalledFrom.Load()) },
		},
	}
	d.options.TargetFileSizes[0] = 16 << 20
	d.options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	d.options.EnsureDefaults()
	var db *pebble.DB
	err := d.do(func() (err error) {
		db, err = pebble.Open(d.dir, d.options)
		return err
	})
	if err != nil {
		_ = removeLocked(d.fs, d.dir, d.lock) // the error from Open is the one to report
		return nil, err
	}
	d.db = db
	return d, nil
}

// do runs a call to Pebble, and abandons it if the disk fails meanwhile.
func (d *disk) do(call func() error) error {
	if d.broken.Err() == nil {
		done := make(chan error, 1)
		go func() {
			var err error
			defer func() { done <- err }()
			defer fault.Recover(&err)
			err = call()
		}()
		select {
		case err := <-done:
			if err == nil {
				return nil
			}
			d.markBroken(err)
		case <-d.broken.Done():
		}
	}
	return d.failure(context.Cause(d.broken))
}

func (d *disk) failure(err error) error {
	if err == nil {
		return nil
	}
	return fault.Failed("", "cannot keep state on disk in %s: %w", d.dir, err).
		WithHint("free some space there, choose another folder (--spill-dir) or allow more memory (--memory); a checkpoint is not harmed")
}

type diskLogger disk

func (*diskLogger) Infof(string, ...any)  {}
func (*diskLogger) Errorf(string, ...any) {}

// Fatalf blocks its goroutine forever, whereas Pebble's own logger would exit the process.
func (l *diskLogger) Fatalf(format string, args ...any) {
	l.markBroken(fmt.Errorf(format, args...))
	select {}
}

func (d *disk) iterate(lower, upper []byte, use func(*pebble.Iterator) error) error {
	return d.do(func() error {
		it, err := d.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
		if err != nil {
			return err
		}
		err = use(it)
		return cmp.Or(err, it.Close())
	})
}

func (d *disk) write(fill func(*pebble.Batch) error) error {
	return d.do(func() error {
		batch := d.db.NewBatch()
		err := fill(batch)
		if err == nil {
			err = batch.Commit(pebble.NoSync)
		}
		return cmp.Or(err, batch.Close())
	})
}

func (d *disk) newName(kind string) string {
	return d.fs.PathJoin(d.dir, fmt.Sprintf("%s-%d", kind, d.numbers.Add(1)))
}

// create makes a file in the spill folder. The caller must later pass it to remove.
func (d *disk) create(kind string) (string, vfs.File, error) {
	name := d.newName(kind)
	file, err := d.fs.OpenReadWrite(name, vfs.WriteCategoryUnspecified)
	if err != nil {
		return "", nil, d.failure(err)
	}
	d.files.Store(name, file)
	return name, file, nil
}

func (d *disk) remove(name string, file vfs.File) error {
	d.files.Delete(name)
	return d.failure(errors.Join(file.Close(), d.fs.Remove(name)))
}

// A run writes key-value pairs that arrive in sorted order. A large run is written as an sstable that Pebble ingests, at a
// quarter of the cost of setting each pair.
type run struct {
	disk   *disk
	name   string
	writer *sstable.Writer
}

func (d *disk) newRun(large bool) (*run, error) {
	r := &run{disk: d}
	if !large {
		return r, nil
	}
	r.name = d.newName("run")
	file, err := d.fs.Create(r.name, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, d.failure(err)
	}
	d.files.Store(r.name, file)
	r.writer = sstable.NewWriter(objstorageprovider.NewFileWritable(file), d.options.MakeWriterOptions(0, d.db.TableFormat()))
	return r, nil
}

func (r *run) add(pairs []pair) error {
	set := func(set func(key, value []byte) error) error {
		for _, p := range pairs {
			if err := set(p.key, p.value); err != nil {
				return err
			}
		}
		return nil
	}
	if r.writer != nil {
		return r.disk.do(func() error { return set(r.writer.Set) })
	}
	return r.disk.write(func(batch *pebble.Batch) error {
		return set(func(key, value []byte) error { return batch.Set(key, value, nil) })
	})
}

func (r *run) finish() error {
	if r.writer == nil {
		return nil
	}
	r.disk.files.Delete(r.name)
	return r.disk.do(func() error {
		if err := r.writer.Close(); err != nil {
			return err
		}
		return r.disk.db.Ingest(context.Background(), []string{r.name})
	})
}

func (d *disk) close() error {
	for _, file := range d.files.Range {
		_ = file.(vfs.File).Close() // it is about to be removed
	}
	if d.broken.Err() != nil {
		// Close may hang, but if it succeeds it stops Pebble's retries. The failure has already been reported, or no longer matters.
		go func() {
			var ignored error
			defer fault.Recover(&ignored)
			_ = d.db.Close()
		}()
	} else {
		_ = d.do(d.db.Close)
	}
	return d.failure(removeLocked(d.fs, d.dir, d.lock))
}

// unsynced is a file system that skips all syncs, since nothing on it outlives the process.
type unsynced struct{ vfs.FS }

type unsyncedFile struct{ vfs.File }

func (unsyncedFile) Sync() error                { return nil }
func (unsyncedFile) SyncData() error            { return nil }
func (unsyncedFile) SyncTo(int64) (bool, error) { return true, nil }

func withoutSync(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}

func (u unsynced) OpenDir(name string) (vfs.File, error) { return withoutSync(u.FS.OpenDir(name)) }

func (u unsynced) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return withoutSync(u.FS.Create(name, category))
}
