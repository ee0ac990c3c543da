package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/checkpoint"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources/rate"
)

// The tests here that wait do so on a simulated clock.

// hooked returns the stores of a disk, with a hook before each call. It is given the call and the path.
func hooked(disk vfs.FS, before func(call, path string) error) objstore.Folders {
	return func(folder string) objstore.Store {
		return storetest.Hooked(foldersOn(disk)(folder), func(call, name string) error { return before(call, folder+"/"+name) })
	}
}

func faultFreeOutput(t *testing.T, batches [][]event, query string) []string {
	disk := diskWith(t, batches)
	must(t, runOn(t.Context(), sessionOn(arrowstream.Options{}, foldersOn(disk)), query))
	return outputOn(t, foldersOn(disk))
}

func TestOnlyOneBatchRunsAheadOfTheCommit(t *testing.T) {
	for setting, want := range map[string]string{"true": "000 001", "false": "000"} {
		synctest.Test(t, func(t *testing.T) {
			disk, release, read := diskWith(t, faultBatches()), make(chan struct{}), make(chan string, 100)
			session := sessionOn(arrowstream.Options{}, hooked(disk, func(call, path string) error {
				if call == "commit" && strings.HasSuffix(path, ".commit") {
					<-release
				} else if name, ok := strings.CutPrefix(path, "in/"); ok && call == "read" {
					read <- name[:3]
				}
				return nil
			}))
			must(t, session.Set("arrowstream.checkpoint.async", setting))
			done := make(chan error)
			go func() { done <- runOn(t.Context(), session, durableQueries["join"]) }()
			synctest.Wait()
			var names []string
			for len(read) > 0 {
				names = append(names, <-read)
			}
			wantLines(t, []string{strings.Join(slices.Compact(names), " ")}, want)
			wantLines(t, outputOn(t, foldersOn(disk)))
			close(release)
			must(t, <-done)
			wantLines(t, outputOn(t, foldersOn(disk)), faultFreeOutput(t, faultBatches(), durableQueries["join"])...)
		})
	}
}

// The pause is longer than the retained batches, so the names that the stale run writes are free again.
func TestAPausedRunCannotCommitAfterItsSuccessor(t *testing.T) {
	batches := flushed(randomBatches(rand.New(rand.NewPCG(1, 1)), 40))
	want := faultFreeOutput(t, batches, durableQueries["aggregate"])
	for pauseAt, paused := 5, true; paused && pauseAt < 120; pauseAt += 3 {
		synctest.Test(t, func(t *testing.T) {
			disk, release, done := diskWith(t, batches), make(chan struct{}), make(chan error, 1)
			var calls atomic.Int32
			var claimed atomic.Bool
			stale := sessionOn(arrowstream.Options{}, hooked(disk, func(call, path string) error {
				if int(calls.Add(1)) > pauseAt && claimed.Load() {
					<-release
				}
				claimed.CompareAndSwap(false, call == "commit" && strings.HasSuffix(path, ".claim"))
				return nil
			}))
			go func() { done <- runOn(t.Context(), stale, durableQueries["aggregate"]) }()
			synctest.Wait()
			paused = len(done) == 0
			must(t, runOn(t.Context(), sessionOn(arrowstream.Options{}, foldersOn(disk)), durableQueries["aggregate"]))
			close(release)
			if err := <-done; !errors.Is(err, checkpoint.ErrFenced) {
				t.Errorf("paused at call %d, the stale run ended with: %v", pauseAt, err)
			}
			must(t, runOn(t.Context(), sessionOn(arrowstream.Options{}, foldersOn(disk)), durableQueries["aggregate"]))
			wantLines(t, outputOn(t, foldersOn(disk)), want...)
		})
	}
}

// quietLog matches a log with only the warning that faultBatches always cause, because some of their events have no time.
const quietLog = `^(.*rows have NULL as their event time.*\n)+$`

type transientError struct{}

func (transientError) Error() string   { return "the store is down" }
func (transientError) Temporary() bool { return true }

func TestAQueryRetriesThroughAnOutageThatEnds(t *testing.T) {
	want := faultFreeOutput(t, faultBatches(), durableQueries["session"])
	for _, place := range []string{"in/002", "out/.staging", "checkpoint/log/000000000002"} {
		for outage, wantLog := range map[time.Duration]string{
			time.Second: quietLog, 2 * time.Minute: "restarts from its checkpoint", time.Hour: "restarts",
		} {
			synctest.Test(t, func(t *testing.T) {
				var logged bytes.Buffer
				disk, began := diskWith(t, faultBatches()), time.Now()
				options := arrowstream.Options{Logger: slog.New(slog.NewTextHandler(&logged, nil))}
				err := runOn(t.Context(), sessionOn(options, hooked(disk, func(_, path string) error {
					if strings.HasPrefix(path, place) && time.Since(began) < outage {
						return transientError{}
					}
					return nil
				})), durableQueries["session"])
				wantMatch(t, logged.String(), wantLog)
				if outage == time.Hour {
					wantMatch(t, fmt.Sprint(err), "after 8 restarts in a row: .*the store is down")
					return
				}
				must(t, err)
				wantLines(t, outputOn(t, foldersOn(disk)), want...)
			})
		}
	}
}

func TestAnOutageAtTheStartIsRetriedUnlessTheQueryIsNew(t *testing.T) {
	want := faultFreeOutput(t, faultBatches(), durableQueries["session"])
	synctest.Test(t, func(t *testing.T) {
		disk := diskWith(t, faultBatches())
		runWithout := func(place string, outage time.Duration) string {
			began := time.Now()
			return fmt.Sprint(runOn(t.Context(), sessionOn(arrowstream.Options{}, hooked(disk, func(_, path string) error {
				if strings.HasPrefix(path, place) && time.Since(began) < outage {
					return transientError{}
				}
				return nil
			})), durableQueries["session"]))
		}
		wantMatch(t, runWithout("out", time.Minute), "the store is down")
		wantMatch(t, runWithout("in/002", time.Hour), "after 8 restarts")
		wantMatch(t, runWithout("out", time.Minute), "^<nil>$")
		wantLines(t, outputOn(t, foldersOn(disk)), want...)
	})
}

func TestOnceRunsOneBatchThoughItRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		session := sessionOn(arrowstream.Options{}, hooked(vfs.NewMem(), func(call, _ string) error {
			if call == "move" && time.Since(began) < time.Minute {
				return transientError{}
			}
			return nil
		}))
		w := session.ReadStream(rate.MicroBatch{RowsPerBatch: 3}).WriteStream(parquet.Sink{Path: "sim://disk/out"})
		must(t, start(t, w.Checkpoint("sim://disk/checkpoint").Trigger(arrowstream.Once())).Await(t.Context()))
		wantLines(t, csvOf(t, session.SQL("SELECT count(*) AS n FROM parquet.`sim://disk/out`")), "n", "3")
	})
}

func TestADataErrorIsNotRetried(t *testing.T) {
	var logged bytes.Buffer
	session := sessionOn(arrowstream.Options{Logger: slog.New(slog.NewTextHandler(&logged, nil))}, foldersOn(diskWith(t, faultBatches())))
	wantMatch(t, fmt.Sprint(runOn(t.Context(), session, "SELECT 1 / (v - 999) AS x FROM events")), "^[0-9:]+ .DIVIDE_BY_ZERO")
	wantMatch(t, logged.String(), quietLog)
}

func TestAsyncProgressTrackingCommitsAtAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var commits atomic.Int32
		session := sessionOn(arrowstream.Options{}, hooked(vfs.NewMem(), func(call, path string) error {
			if call == "commit" && strings.Contains(path, "/log/0") {
				commits.Add(1)
				time.Sleep(300 * time.Millisecond)
			}
			return nil
		}))
		var delivered []int64
		ticks := session.ReadStream(rate.MicroBatch{RowsPerBatch: 1})
		w := ticks.WriteStream(foreach.Batch(func(_ context.Context, id int64, _ arrow.RecordBatch) error {
			delivered = append(delivered, id)
			time.Sleep(10 * time.Millisecond)
			return nil
		})).Checkpoint("sim://disk/checkpoint").AsyncProgressTracking(time.Second)

		ctx, crash := context.WithCancel(t.Context())
		query, err := w.Start(ctx)
		must(t, err)
		time.Sleep(3505 * time.Millisecond)
		crash()
		if err := query.Await(t.Context()); !errors.Is(err, context.Canceled) || len(delivered) != 351 || commits.Load() > 5 {
			t.Fatalf("ended with %v, after %d batches and %d commits", err, len(delivered), commits.Load())
		}
		for _, lost := range []int64{100, 0} { // after a crash, and then after a stop
			reached := delivered[len(delivered)-1]
			delivered = nil
			query = start(t, w)
			time.Sleep(1500 * time.Millisecond)
			must(t, query.Stop(t.Context()))
			if delivered[0] > reached+1 || delivered[0] < reached+1-lost {
				t.Errorf("batch %d was followed by batch %d", reached, delivered[0])
			}
		}
	})
}

func TestAsyncProgressTrackingIsRefusedWhereItIsUnsafe(t *testing.T) {
	session := sessionOn(arrowstream.Options{}, foldersOn(vfs.NewMem()))
	ticks := session.ReadStream(rate.MicroBatch{RowsPerBatch: 1})
	_, err := ticks.DropDuplicates("value").WriteStream(noop.Sink{}).AsyncProgressTracking(0).Start(t.Context())
	wantMatch(t, fmt.Sprint(err), "keeps state cannot be tracked")
	must(t, ticks.CreateTempView("ticks"))
	writers, err := session.Script("", `CREATE TABLE o USING parquet OPTIONS (path 'sim://disk/out',
			asyncProgressTrackingEnabled true, asyncProgressTrackingCheckpointIntervalMs 0);
		INSERT INTO o SELECT * FROM ticks`, nil)
	must(t, err)
	_, err = writers[0].Checkpoint("sim://disk/checkpoint").Start(t.Context())
	wantMatch(t, fmt.Sprint(err), "takes each row exactly once")
}

// runUntil stops a query at a batch. Unless it spills, its batches take simulated time, so that they never outrun a merge.
func runUntil(t *testing.T, options arrowstream.Options, batch int64, w arrowstream.Writer) (last progress.Report) {
	run := func(t *testing.T) {
		started := make(chan *arrowstream.Query, 1)
		query := start(t, w.OnProgress(func(report progress.Report) {
			time.Sleep(time.Microsecond)
			last = report
			if report.BatchID == batch {
				_ = (<-started).Stop(ended())
			}
		}))
		started <- query
		must(t, query.Await(t.Context()))
	}
	if options.MemoryLimit == 0 {
		synctest.Test(t, run)
	} else {
		run(t)
	}
	return last
}

// The state is too large for a batch to save whole, and keys change, expire and return.
func TestSnapshotsAreMergedInTheBackground(t *testing.T) {
	t.Parallel()
	const rows, batches = 2000, 240
	disk := vfs.NewMem()
	var snapshots atomic.Int32
	run := func(options arrowstream.Options, checkpoint string, sink sinks.Sink, until int64) progress.Report {
		session := sessionOn(options, hooked(disk, func(call, path string) error {
			if call == "commit" && strings.HasSuffix(path, ".snapshot") {
				snapshots.Add(1)
			}
			return nil
		}))
		must(t, session.Set("spark.sql.streaming.minBatchesToRetain", "2"))
		must(t, session.Set("arrowstream.checkpoint.async", "false"))
		must(t, session.ReadStream(rate.MicroBatch{RowsPerBatch: rows}).CreateTempView("ticks"))
		return runUntil(t, options, until, session.SQL(`SELECT k, session_window.start, count(*) AS n, sum(value) AS total
			FROM (SELECT value, pmod(hash(value), 400000) AS k, timestamp_seconds(value DIV 2000 + value % 7) AS ts FROM ticks)
			WATERMARK ts DELAY OF INTERVAL 10 SECONDS
			GROUP BY k, session_window(ts, '20 seconds')`).WriteStream(sink).Checkpoint(checkpoint))
	}
	totals := func(folder string) []string {
		session := sessionOn(arrowstream.Options{}, foldersOn(disk))
		return csvOf(t, session.SQL("SELECT count(*), sum(n), sum(hash(k, start, n, total)) FROM parquet.`sim://disk/"+folder+"`"))
	}
	whole := run(arrowstream.Options{}, "sim://disk/whole", parquet.Sink{Path: "sim://disk/wanted"}, batches)
	var resumed progress.Report
	for part := range 4 {
		resumed = run(arrowstream.Options{Workers: 1 + part, MemoryLimit: int64(part%2) << 22, SpillDir: t.TempDir()},
			"sim://disk/parts", parquet.Sink{Path: "sim://disk/out"}, int64(part+1)*batches/4)
	}
	wantLines(t, totals("out"), totals("wanted")...)
	kept, err := disk.List("/parts/log")
	must(t, err)
	if resumed.StateOperators[0].NumRowsTotal != whole.StateOperators[0].NumRowsTotal || snapshots.Load() < 4 || len(kept) > 200 {
		t.Errorf("%d sessions are open, not %d, after %d snapshots; %d files are kept",
			resumed.StateOperators[0].NumRowsTotal, whole.StateOperators[0].NumRowsTotal, snapshots.Load(), len(kept))
	}
}

// One key is hot, rows hold strings and nested values, commits are asynchronous, and the key is widened half way.
func TestAJoinsStateIsMergedBeforeAndAfterAnEdit(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a large state")
	}
	t.Parallel()
	const batches = 80
	disk := vfs.NewMem()
	var snapshots atomic.Int32
	run := func(options arrowstream.Options, name, keyType string, until int64) {
		session := sessionOn(options, hooked(disk, func(call, path string) error {
			if call == "commit" && strings.HasSuffix(path, ".snapshot") {
				snapshots.Add(1)
			}
			return nil
		}))
		must(t, session.ReadStream(rate.MicroBatch{RowsPerBatch: 4000}).SelectExpr(
			"value AS v", "timestamp_seconds(value DIV 4000 + value % 3) AS ts",
			"CAST(CAST(if(value % 98 = 0, -1, pmod(hash(value), 300000)) AS INT) AS "+keyType+") AS k",
			"named_struct('s', string(value), 'l', array(value, NULL)) AS nested").CreateTempView("ticks"))
		runUntil(t, options, until, session.SQL(`SELECT l.v, l.nested, r.nested AS partner
			FROM (SELECT * FROM ticks WHERE v % 4 <> 1) WATERMARK ts DELAY OF INTERVAL 4 SECONDS AS l
			FULL JOIN (SELECT v, ts, nested, if(v % 4000 = 1, -1, k) AS k FROM ticks WHERE v % 4 = 1) WATERMARK ts DELAY OF INTERVAL 4 SECONDS AS r
			ON l.k = r.k AND r.ts BETWEEN l.ts AND l.ts + INTERVAL 10 SECONDS`).WriteStream(parquet.Sink{Path: "sim://disk/" + name}).
			Checkpoint("sim://disk/checkpoints/"+name))
	}
	// A stop may let one more batch through, so only rows that are surely final count.
	totals := func(name string) []string {
		session := sessionOn(arrowstream.Options{}, foldersOn(disk))
		return csvOf(t, session.SQL("SELECT count(*), count(v), count(partner), sum(hash(v, nested, partner)) FROM parquet.`sim://disk/"+
			name+"` WHERE coalesce(v, partner.l[0]) < 4000 * "+fmt.Sprint(2*batches-20)))
	}
	run(arrowstream.Options{}, "whole", "INT", 2*batches+5)
	for part, keyType := range []string{"INT", "BIGINT"} {
		snapshots.Store(0)
		run(arrowstream.Options{Workers: 2 + part}, "parts", keyType, int64(part+1)*batches-10)
		if snapshots.Load() == 0 {
			t.Errorf("no snapshot was merged with %s keys", keyType)
		}
	}
	run(arrowstream.Options{Workers: 1, MemoryLimit: 4 << 20, SpillDir: t.TempDir()}, "parts", "BIGINT", 2*batches+5)
	wantLines(t, totals("parts"), totals("whole")...)
}
