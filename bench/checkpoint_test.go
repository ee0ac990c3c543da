package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/storetest"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/sources/rate"
	"github.com/arrowstream/arrowstream/stores"
)

// sessionOver returns a session in which test://store/ addresses resolve to the given stores.
func sessionOver(folders objstore.Folders) *arrowstream.Session {
	driver := objstore.NewDriver(func(context.Context, string, string) (objstore.Folders, error) { return folders, nil }, "test")
	return arrowstream.NewSession(arrowstream.Options{
		Sources: files.Connectors(), Sinks: []sinks.Connector{parquet.Connector(), noop.Connector()}, Stores: []stores.Driver{driver},
	})
}

// runUntil runs a query through the given micro-batch, or one further if that had already begun, and returns the last
// report.
func runUntil(b *testing.B, w arrowstream.Writer, batch int64) progress.Report {
	reached := make(chan struct{})
	query, err := w.OnProgress(func(report progress.Report) {
		if report.BatchID == batch {
			close(reached)
		}
	}).Start(b.Context())
	check(b, err)
	failed := make(chan error, 1)
	go func() { failed <- query.Await(b.Context()) }()
	select {
	case <-reached:
	case err := <-failed:
		b.Fatal(err)
	}
	check(b, query.Stop(b.Context()))
	last, _ := query.LastProgress()
	return last
}

// Each iteration runs the tiny-batches workload, and then a plain loop that makes the same number of syncs, on new files and
// their folder.
func BenchmarkTinyBatches(b *testing.B) {
	data := b.TempDir()
	check(b, generate(b.Context(), data, []table{{"ticks", "parquet", 20_000, 200, dataset{seed: 1}.bids()}}))
	workloads, err := findWorkloads([]string{"tiny-batches"})
	check(b, err)
	paths := strings.NewReplacer("'ticks'", "'"+filepath.Join(data, "ticks")+"'", "'result'", "'test://store/result'")
	script := paths.Replace(workloads[0].script)
	var whole, bare, waiting time.Duration
	var batches, syncs atomic.Int64
	for b.Loop() {
		folder, before := b.TempDir(), syncs.Load()
		disk := errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileSync {
				syncs.Add(1)
			}
			return nil
		}))
		began := time.Now()
		session := sessionOver(func(path string) objstore.Store { return objstore.OnDisk(disk, filepath.Join(folder, path)) })
		writers, err := session.Script("", script, nil)
		check(b, err)
		query, err := writers[0].Checkpoint("test://store/checkpoint").Trigger(arrowstream.AvailableNow()).
			OnProgress(func(progress.Report) { batches.Add(1) }).Start(b.Context())
		check(b, err)
		check(b, query.Await(b.Context()))
		whole += time.Since(began)
		began = time.Now()
		waiting += timeSyncs(b, syncs.Load()-before)
		bare += time.Since(began)
	}
	n := float64(batches.Load())
	b.ReportMetric(float64(syncs.Load())/n, "syncs/batch")
	b.ReportMetric(whole.Seconds()*1000/n, "ms/batch")
	b.ReportMetric(bare.Seconds()*1000/n, "bare-ms/batch")
	b.ReportMetric(waiting.Seconds()*1000/n, "fsync-ms/batch")
}

// timeSyncs makes the given number of syncs, alternating between a new small file and its folder. It returns the time spent
// in the sync calls alone.
func timeSyncs(b *testing.B, syncs int64) (took time.Duration) {
	path := b.TempDir()
	folder, err := os.Open(path)
	check(b, err)
	for i := range syncs / 2 {
		file, err := os.Create(filepath.Join(path, fmt.Sprint(i)))
		check(b, err)
		_, err = io.WriteString(file, strings.Repeat("x", 4096))
		check(b, err)
		began := time.Now()
		check(b, file.Sync())
		check(b, folder.Sync())
		took += time.Since(began)
		check(b, file.Close())
	}
	check(b, folder.Close())
	return took
}

// Each iteration runs twenty micro-batches of an aggregation into Parquet, with 50 ms added to each request to the
// checkpoint's and the sink's store.
func BenchmarkSlowStore(b *testing.B) {
	const batches, rows = 20, 8_000_000
	for _, async := range []string{"false", "true"} {
		b.Run("async="+async, func(b *testing.B) {
			var last progress.Report
			var took time.Duration
			for b.Loop() {
				folder := b.TempDir()
				session := sessionOver(func(path string) objstore.Store {
					return storetest.Hooked(objstore.Local(filepath.Join(folder, path)), func(string, string) error {
						time.Sleep(50 * time.Millisecond)
						return nil
					})
				})
				check(b, session.Set("arrowstream.checkpoint.async", async))
				check(b, session.ReadStream(rate.MicroBatch{RowsPerBatch: rows}).CreateTempView("ticks"))
				began := time.Now()
				last = runUntil(b, session.SQL(fmt.Sprintf(`
					SELECT window.start, value %% 50000 AS k, sum(value) AS total
					FROM ticks WATERMARK timestamp_seconds(value DIV %d) AS ts DELAY OF INTERVAL 0 SECONDS GROUP BY window(ts, '1 second'), k`, rows),
				).WriteStream(parquet.Sink{Path: "test://store/out"}).Checkpoint("test://store/checkpoint"), batches-1)
				took += time.Since(began) / time.Duration(last.BatchID+1)
			}
			b.ReportMetric(took.Seconds()*1000/float64(b.N), "ms/batch")
			b.ReportMetric(float64(last.DurationMs["addBatch"]), "compute-ms")
			b.ReportMetric(float64(last.DurationMs["commitOffsets"]), "commit-ms")
		})
	}
}

// BenchmarkManyBatches keeps running one query, and at each stage reports its checkpoint's size and its restart time. The
// query has 200,000 keys, too many to save in full with each micro-batch.
func BenchmarkManyBatches(b *testing.B) {
	folder, session := b.TempDir(), arrowstream.NewSession(arrowstream.Options{})
	check(b, session.ReadStream(rate.MicroBatch{RowsPerBatch: 500}).CreateTempView("ticks"))
	w := session.SQL("SELECT value * 7919 % 200000 AS k, sum(value) FROM ticks GROUP BY k").
		WriteStream(noop.Sink{}).OutputMode(sinks.Update).Checkpoint(folder)
	next := int64(0)
	for _, batches := range []int64{1000, 10_000, 50_000, 100_000} {
		b.Run(fmt.Sprint("batches=", batches), func(b *testing.B) {
			// Both figures rise and fall between snapshots, so this takes the worst of ten stops.
			var size int64
			var restart time.Duration
			for stop := range int64(10) {
				next = runUntil(b, w, max(next, batches+stop*37)).BatchID + 1
				bytes, err := folderSize(folder)
				check(b, err)
				began := time.Now()
				query, err := w.Trigger(arrowstream.AvailableNow()).Start(b.Context())
				check(b, err)
				size, restart = max(size, bytes), max(restart, time.Since(began))
				check(b, query.Stop(b.Context()))
				if last, ran := query.LastProgress(); ran {
					next = last.BatchID + 1
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(size)/(1<<20), "MiB")
			b.ReportMetric(restart.Seconds()*1000, "restart-ms")
		})
	}
}
