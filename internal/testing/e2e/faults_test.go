package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/console"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/stores"
)

// This file runs pipelines whose source, sink and checkpoint are all on a
// simulated disk, and fails each operation of that disk in turn.

// A mishap is what befalls one operation.
type mishap string

const (
	refused mishap = "an error"
	// misreported is an operation that takes effect, and reports failure.
	misreported mishap = "a false error"
	// killed and powerCut fail all later operations too. A power cut also loses what was not synced.
	killed   mishap = "a kill"
	powerCut mishap = "a power cut"
	diskFull mishap = "a full disk"
)

// A faultyDisk has one mishap, at an operation of a given number.
type faultyDisk struct {
	mishap mishap
	at     int
	random *rand.Rand
	// syncsOnly means that no other operations are counted.
	syncsOnly bool

	mu    sync.Mutex
	count int
	// after is the disk as the next process finds it.
	after *vfs.MemFS
}

// strikes reports whether an operation fails.
func (d *faultyDisk) strikes(writes bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !writes && (d.mishap == misreported || d.mishap == diskFull) {
		return false
	}
	d.count++
	if d.count-1 == d.at && d.mishap == powerCut {
		d.after = d.after.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * d.random.IntN(2), RNG: d.random})
	}
	return d.count-1 == d.at || d.count > d.at && d.mishap != refused && d.mishap != misreported
}

func (d *faultyDisk) struck() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.count > d.at
}

func (d *faultyDisk) wrap() vfs.FS {
	if d.mishap == misreported {
		return misreporting{d.after, d}
	}
	return errorfs.Wrap(d.after, errorfs.InjectorFunc(func(op errorfs.Op) error {
		switch {
		case d.syncsOnly && op.Kind != errorfs.OpFileSync && !d.struck():
		case d.mishap == diskFull && d.strikes(op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpCreate):
			return syscall.ENOSPC
		case d.mishap != diskFull && d.strikes(true):
			return errorfs.ErrInjected
		}
		return nil
	}))
}

// misreporting covers the operations by which a file appears or goes.
type misreporting struct {
	vfs.FS
	disk *faultyDisk
}

func (m misreporting) report(err error) error {
	if err == nil && m.disk.strikes(true) {
		return errorfs.ErrInjected
	}
	return err
}

func (m misreporting) Link(from, to string) error   { return m.report(m.FS.Link(from, to)) }
func (m misreporting) Rename(from, to string) error { return m.report(m.FS.Rename(from, to)) }
func (m misreporting) RemoveAll(name string) error  { return m.report(m.FS.RemoveAll(name)) }

// sessionOn returns a session in which sim:// addresses lead to the given stores.
func sessionOn(options arrowstream.Options, folders objstore.Folders) *arrowstream.Session {
	options.Sources, options.Sinks = files.Connectors(), []sinks.Connector{parquet.Connector()}
	options.Stores = []stores.Driver{objstore.NewDriver(func(context.Context, string, string) (objstore.Folders, error) { return folders, nil }, "sim")}
	return arrowstream.NewSession(options)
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
			fmt.Fprintf(&lines, "%s,%x\n", spell(e.k, e.ts, e.v), noise[:map[bool]int{true: len(noise), false: 1}[b == 1 && i == 0]])
		}
		must(t, objstore.Put(t.Context(), objstore.OnDisk(disk, "/in"), fmt.Sprintf("%03d.csv", b), lines.Bytes()))
	}
	return disk
}

var durableQueries = map[string]string{
	"aggregate": "SELECT k, window.start, count(*) AS n, md5(concat_ws('', sort_array(collect_list(note)))) AS notes FROM events GROUP BY k, window(ts, '5 seconds')",
	"session":   "SELECT k, session_window.start, count(*) AS n, md5(concat_ws('', sort_array(collect_list(note)))) AS notes FROM events GROUP BY k, session_window(ts, '2 seconds')",
	"join":      "SELECT l.v, r.v AS partner, md5(l.note) AS note FROM events l LEFT JOIN events r ON l.k = r.k AND r.ts BETWEEN l.ts AND l.ts + INTERVAL 2 SECONDS AND l.v <> r.v",
}

func runOn(ctx context.Context, session *arrowstream.Session, query string) error {
	writers, err := session.Script("", `
		SET spark.sql.streaming.minBatchesToRetain = 1;
		CREATE TABLE input (k INT, seconds INT, v INT, note STRING) USING csv OPTIONS (path 'sim://disk/in', maxFilesPerTrigger 1);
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
	must(t, sessionOn(arrowstream.Options{Workers: 1}, folders).SQL("SELECT * FROM parquet.`sim://disk/out`").Write(t.Context(), console.Sink{Output: &printed, Format: console.JSONL}))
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
		undisturbed := diskWith(t, faultBatches())
		must(t, runOn(t.Context(), sessionOn(arrowstream.Options{}, foldersOn(undisturbed)), query))
		want := outputOn(t, foldersOn(undisturbed))
		if log, _ := undisturbed.List("/checkpoint/log"); len(want) < 10 || !strings.Contains(fmt.Sprint(log), ".state") {
			t.Fatalf("%s is too small a test: it gives %d rows, and the files %v", name, len(want), log)
		}
		// A run that is killed half way leaves a recovery to do, whose operations then fail in turn.
		counted := &faultyDisk{mishap: refused, at: 1 << 30, after: diskWith(t, faultBatches())}
		must(t, runOn(t.Context(), sessionOn(arrowstream.Options{Workers: 2}, foldersOn(counted.wrap())), query))
		for _, m := range []mishap{refused, misreported, powerCut, diskFull} {
			for _, recovering := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%s/recovering=%t", name, m, recovering), func(t *testing.T) {
					t.Parallel()
					random, input := rand.New(rand.NewPCG(1, 2)), diskWith(t, faultBatches())
					for at, struck := 0, true; struck; at += stride {
						disk := input.CrashClone(vfs.CrashCloneCfg{})
						if recovering {
							suffer(t, &faultyDisk{mishap: killed, at: counted.count/2 + random.IntN(counted.count/3), after: disk}, query, want)
						}
						faulty := &faultyDisk{mishap: m, at: at, random: random, after: disk}
						suffer(t, faulty, query, want)
						must(t, runOn(t.Context(), sessionOn(arrowstream.Options{Workers: 1 + at%3}, foldersOn(faulty.after)), query))
						if got := outputOn(t, foldersOn(faulty.after)); !slices.Equal(got, want) {
							t.Fatalf("after %s at operation %d, the output is\n%swant\n%s", m, at, got, want)
						}
						struck = faulty.struck()
					}
				})
			}
		}
	}
}

// A kill just before a sync leaves files that the next run sees, and that a power cut can still take from under it.
func TestAPowerCutFollowsAKill(t *testing.T) {
	t.Parallel()
	const recoverySyncs = 30
	stride, query := map[bool]int{true: 15, false: 5}[testing.Short()], durableQueries["aggregate"]
	want := undisturbedOutput(t, faultBatches(), query)
	random, input := rand.New(rand.NewPCG(1, 2)), diskWith(t, faultBatches())
	for at, struck := 0, true; struck; at++ {
		for cutAt := at % stride; cutAt < recoverySyncs; cutAt += stride {
			kill := &faultyDisk{mishap: killed, at: at, syncsOnly: true, after: input.CrashClone(vfs.CrashCloneCfg{})}
			suffer(t, kill, query, want)
			cut := &faultyDisk{mishap: powerCut, at: cutAt, syncsOnly: true, random: random, after: kill.after}
			suffer(t, cut, query, want)
			err := runOn(t.Context(), sessionOn(arrowstream.Options{}, foldersOn(cut.after)), query)
			if got := outputOn(t, foldersOn(cut.after)); err != nil || !slices.Equal(got, want) {
				t.Fatalf("after a kill at sync %d and a power cut at sync %d, a run gives %v and\n%swant\n%s", at, cutAt, err, got, want)
			}
			struck = kill.struck()
		}
	}
}

// suffer runs a query on a faulty disk, and checks what that leaves for readers.
func suffer(t *testing.T, disk *faultyDisk, query string, want []string) {
	t.Helper()
	err := runOn(t.Context(), sessionOn(arrowstream.Options{Workers: 2}, foldersOn(disk.wrap())), query)
	got := outputOn(t, foldersOn(disk.after))
	full := errors.Is(err, syscall.ENOSPC) && strings.Contains(err.Error(), "the disk is full: make room")
	switch {
	case err != nil && !errors.Is(err, errorfs.ErrInjected) && !full:
		t.Fatalf("%s at operation %d is reported as: %v", disk.mishap, disk.at, err)
	case !isPartOf(got, want), err == nil && len(got) < len(want):
		t.Fatalf("%s at operation %d gave %v, and a reader sees\n%swant part of\n%s", disk.mishap, disk.at, err, got, want)
	}
}
