package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/console"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/stores"
)

// This file runs pipelines whose source, sink and checkpoint are all on a
// simulated disk, and fails each operation of that disk in turn.

// A fault is a way in which one operation fails.
type fault string

const (
	ioError fault = "an error"
	// falseError is an operation that takes effect, and reports failure.
	falseError fault = "a false error"
	// killed and powerCut fail all later operations too. A power cut also loses what was not synced.
	killed   fault = "a kill"
	powerCut fault = "a power cut"
	diskFull fault = "a full disk"
)

// A faultyDisk injects one fault, at the operation with a given number.
type faultyDisk struct {
	fault  fault
	at     int
	random *rand.Rand
	// syncsOnly means that no other operations are counted.
	syncsOnly bool

	mu    sync.Mutex
	count int
	// after is the disk as the next process finds it.
	after *vfs.MemFS
}

// fails reports whether an operation fails.
func (d *faultyDisk) fails(writes bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !writes && (d.fault == falseError || d.fault == diskFull) {
		return false
	}
	d.count++
	if d.count-1 == d.at && d.fault == powerCut {
		d.after = d.after.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * d.random.IntN(2), RNG: d.random})
	}
	return d.count-1 == d.at || d.count > d.at && d.fault != ioError && d.fault != falseError
}

func (d *faultyDisk) triggered() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.count > d.at
}

func (d *faultyDisk) wrap() vfs.FS {
	if d.fault == falseError {
		return falseErrorFS{d.after, d}
	}
	return errorfs.Wrap(d.after, errorfs.InjectorFunc(func(op errorfs.Op) error {
		switch {
		case d.syncsOnly && op.Kind != errorfs.OpFileSync && !d.triggered():
		case d.fault == diskFull && d.fails(op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpCreate):
			return syscall.ENOSPC
		case d.fault != diskFull && d.fails(true):
			return errorfs.ErrInjected
		}
		return nil
	}))
}

// falseErrorFS injects false errors into the operations that create, rename or remove a name.
type falseErrorFS struct {
	vfs.FS
	disk *faultyDisk
}

func (m falseErrorFS) report(err error) error {
	if err == nil && m.disk.fails(true) {
		return errorfs.ErrInjected
	}
	return err
}

func (m falseErrorFS) Link(from, to string) error   { return m.report(m.FS.Link(from, to)) }
func (m falseErrorFS) Rename(from, to string) error { return m.report(m.FS.Rename(from, to)) }
func (m falseErrorFS) RemoveAll(name string) error  { return m.report(m.FS.RemoveAll(name)) }

// sharedBuffers saves each of the many short queries from allocating its buffers anew.
var sharedBuffers = &column.Pool{}

// sessionOn returns a session in which sim:// addresses lead to the given stores.
func sessionOn(options arrowstream.Options, folders objstore.Folders) *arrowstream.Session {
	options.Sources, options.Sinks = files.Connectors(), []sinks.Connector{parquet.Connector()}
	options.Allocator = cmp.Or[memory.Allocator](options.Allocator, sharedBuffers)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Stores = simulatedStores(folders)
	return arrowstream.NewSession(options)
}

// simulatedStores returns a driver that resolves sim:// addresses to the given folders.
func simulatedStores(folders objstore.Folders) []stores.Driver {
	open := func(context.Context, string, string) (objstore.Folders, error) { return folders, nil }
	return []stores.Driver{objstore.NewDriver(open, "sim")}
}

func foldersOn(disk vfs.FS) objstore.Folders {
	return func(path string) objstore.Store { return objstore.OnDisk(disk, "/"+path) }
}

// diskWith returns a disk whose folder "in" has a file for each batch. One row is large enough for its state to need a file.
func diskWith(t *testing.T, batches [][]event) *vfs.MemFS {
	disk, noise := vfs.NewCrashableMem(), make([]byte, 40<<10)
	_, _ = io.ReadFull(rand.NewChaCha8([32]byte{}), noise)
	for b, events := range batches {
		var lines bytes.Buffer
		for i, e := range events {
			note := noise[:1]
			if b == 1 && i == 0 {
				note = noise
			}
			fmt.Fprintf(&lines, "%s,%x\n", csvRow(e.k, e.ts, e.v), note)
		}
		must(t, objstore.Put(t.Context(), objstore.OnDisk(disk, "/in"), fmt.Sprintf("%03d.csv", b), lines.Bytes()))
	}
	return disk
}

var durableQueries = map[string]string{
	"aggregate": "SELECT k, window.start, count(*) AS n, md5(concat_ws('', sort_array(collect_list(note)))) AS notes " +
		"FROM events GROUP BY k, window(ts, '5 seconds')",
	"session": "SELECT k, session_window.start, count(*) AS n, md5(concat_ws('', sort_array(collect_list(note)))) AS notes " +
		"FROM events GROUP BY k, session_window(ts, '2 seconds')",
	"join": "SELECT l.v, r.v AS partner, md5(l.note) AS note FROM events l " +
		"LEFT JOIN events r ON l.k = r.k AND r.ts BETWEEN l.ts AND l.ts + INTERVAL 2 SECONDS AND l.v <> r.v",
}

func runOn(ctx context.Context, session *arrowstream.Session, query string) error {
	writers, err := session.Script("", `
		SET spark.sql.streaming.minBatchesToRetain = 1;
		CREATE TABLE input (k INT, seconds INT, v INT, note STRING)
			USING csv OPTIONS (path 'sim://disk/in', header false, maxFilesPerTrigger 1);
		CREATE TABLE output USING parquet OPTIONS (path 'sim://disk/out');
		CREATE TEMPORARY VIEW events AS SELECT * FROM STREAM(input) WATERMARK timestamp_seconds(seconds) AS ts DELAY OF INTERVAL 3 SECONDS;
		INSERT INTO output `+query, nil)
	if err != nil {
		return err
	}
	running, err := writers[0].Checkpoint("sim://disk/checkpoint").Trigger(arrowstream.AvailableNow()).Start(ctx)
	if err != nil {
		return err
	}
	return running.Await(ctx)
}

// outputOn returns the rows that a plain reader sees, sorted.
func outputOn(t *testing.T, folders objstore.Folders) []string {
	entries, _ := folders("out").List(t.Context(), "")
	if !slices.ContainsFunc(entries, func(e objstore.Entry) bool { return strings.HasSuffix(e.Name, ".parquet") }) {
		return nil
	}
	var printed bytes.Buffer
	output := sessionOn(arrowstream.Options{Workers: 1}, folders).SQL("SELECT * FROM parquet.`sim://disk/out`")
	must(t, output.Write(t.Context(), console.Sink{Output: &printed, Format: console.JSONL}))
	return slices.Sorted(strings.Lines(printed.String()))
}

// isPartOf reports whether each line of part is in whole as many times. Both are sorted.
func isPartOf(part, whole []string) bool {
	for _, line := range whole {
		if len(part) > 0 && part[0] == line {
			part = part[1:]
		}
	}
	return len(part) == 0
}

func faultBatches() [][]event {
	batches := randomBatches(rand.New(rand.NewPCG(4, 0)), 3)
	batches[1][0] = event{1, slices.MaxFunc(batches[1], func(x, y event) int { return x.ts - y.ts }).ts, 999}
	return flushed(batches)
}

func TestEveryStorageOperationFailsInTurn(t *testing.T) {
	stride := map[bool]int{true: 29, false: 1}[testing.Short()]
	for name, query := range durableQueries {
		faultFree := diskWith(t, faultBatches())
		must(t, runOn(t.Context(), sessionOn(arrowstream.Options{}, foldersOn(faultFree)), query))
		want := outputOn(t, foldersOn(faultFree))
		log, _ := faultFree.List("/checkpoint/log")
		if len(want) < 10 || !strings.Contains(fmt.Sprint(log), ".state") {
			t.Fatalf("%s is too small a test: it gives %d rows, and the files %v", name, len(want), log)
		}
		// A run that is killed half way leaves a recovery to do, whose operations then fail in turn.
		counted := &faultyDisk{fault: ioError, at: 1 << 30, after: diskWith(t, faultBatches())}
		must(t, runOn(t.Context(), sessionOn(arrowstream.Options{Workers: 2}, foldersOn(counted.wrap())), query))
		for _, m := range []fault{ioError, falseError, powerCut, diskFull} {
			for _, recovering := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%s/recovering=%t", name, m, recovering), func(t *testing.T) {
					t.Parallel()
					random, input := rand.New(rand.NewPCG(1, 2)), diskWith(t, faultBatches())
					for at, triggered := 0, true; triggered; at += stride {
						disk := input.CrashClone(vfs.CrashCloneCfg{})
						if recovering {
							runWithFault(t, &faultyDisk{fault: killed, at: counted.count/2 + random.IntN(counted.count/3), after: disk}, query, want)
						}
						faulty := &faultyDisk{fault: m, at: at, random: random, after: disk}
						runWithFault(t, faulty, query, want)
						must(t, runOn(t.Context(), sessionOn(arrowstream.Options{Workers: 1 + at%3}, foldersOn(faulty.after)), query))
						if got := outputOn(t, foldersOn(faulty.after)); !slices.Equal(got, want) {
							t.Fatalf("after %s at operation %d, the output is\n%swant\n%s", m, at, got, want)
						}
						triggered = faulty.triggered()
					}
				})
			}
		}
	}
}

// A kill just before a sync leaves files that the next run sees, and that a power cut can still remove.
func TestAPowerCutFollowsAKill(t *testing.T) {
	t.Parallel()
	const recoverySyncs = 30
	stride, query := map[bool]int{true: 15, false: 5}[testing.Short()], durableQueries["aggregate"]
	want := faultFreeOutput(t, faultBatches(), query)
	random, input := rand.New(rand.NewPCG(1, 2)), diskWith(t, faultBatches())
	for at, triggered := 0, true; triggered; at++ {
		for cutAt := at % stride; cutAt < recoverySyncs; cutAt += stride {
			kill := &faultyDisk{fault: killed, at: at, syncsOnly: true, after: input.CrashClone(vfs.CrashCloneCfg{})}
			runWithFault(t, kill, query, want)
			cut := &faultyDisk{fault: powerCut, at: cutAt, syncsOnly: true, random: random, after: kill.after}
			runWithFault(t, cut, query, want)
			err := runOn(t.Context(), sessionOn(arrowstream.Options{}, foldersOn(cut.after)), query)
			got := outputOn(t, foldersOn(cut.after))
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("after a kill at sync %d and a power cut at sync %d, a run gives %v and\n%swant\n%s", at, cutAt, err, got, want)
			}
			triggered = kill.triggered()
		}
	}
}

// runWithFault runs a query on a faulty disk, and checks what that leaves for readers.
func runWithFault(t *testing.T, disk *faultyDisk, query string, want []string) {
	t.Helper()
	err := runOn(t.Context(), sessionOn(arrowstream.Options{Workers: 2}, foldersOn(disk.wrap())), query)
	got := outputOn(t, foldersOn(disk.after))
	full := errors.Is(err, syscall.ENOSPC) && strings.Contains(err.Error(), "the disk is full: make room")
	switch {
	case err != nil && !errors.Is(err, errorfs.ErrInjected) && !full:
		t.Fatalf("%s at operation %d is reported as: %v", disk.fault, disk.at, err)
	case !isPartOf(got, want), err == nil && len(got) < len(want):
		t.Fatalf("%s at operation %d gave %v, and a reader sees\n%swant part of\n%s", disk.fault, disk.at, err, got, want)
	}
}
