package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/delta"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources/rate"
)

var soakTime = flag.Duration("soak", 0, "how long BenchmarkSoak runs; it is skipped without this")

// Keys keep changing, so that state which is never evicted would show up as growth.
const soakScript = `
	CREATE TABLE ticks USING ` + "`rate-micro-batch`" + ` OPTIONS (rowsPerBatch 4000, advanceMillisPerBatch 1000);
	CREATE TEMPORARY VIEW events AS
	SELECT timestamp AS ts, value AS v, 'key' || (value DIV 40000 * 5000 + value * 7919 % 5000) AS k
	FROM STREAM(ticks) WATERMARK timestamp DELAY OF INTERVAL 2 SECONDS;

	CREATE TABLE pairs USING parquet OPTIONS (path '${dir}/pairs', checkpointLocation '${dir}/checkpoints/join');
	CREATE TABLE visits USING parquet OPTIONS (path '${dir}/visits', checkpointLocation '${dir}/checkpoints/session');
	CREATE TABLE totals USING delta OPTIONS (path '${dir}/totals', checkpointLocation '${dir}/checkpoints/window');

	INSERT INTO pairs SELECT l.v, r.v AS w FROM (SELECT * FROM events WHERE v % 3 = 0) l LEFT JOIN events r
	ON l.k = r.k AND r.ts BETWEEN l.ts AND l.ts + INTERVAL 3 SECONDS;
	INSERT INTO visits SELECT k, count(*) AS n FROM events GROUP BY k, session_window(ts, '3 seconds');
	INSERT INTO totals SELECT window.end, k, sum(v) AS total FROM events GROUP BY k, window(ts, '20 seconds', '10 seconds')`

// BenchmarkSoak runs a join, a session and a window query, each at ten durable micro-batches a second, and samples their
// resource use every five seconds. A micro-batch in flight raises a figure briefly, whereas a leak raises its minimum. So
// the benchmark compares each figure's lower quartile in the second fifth of the run with that in the last fifth, and fails
// if it has grown by a tenth.
func BenchmarkSoak(b *testing.B) {
	if *soakTime == 0 || runtime.GOOS != "linux" {
		b.Skip("this needs Linux, and a time such as -soak 15m")
	}
	dir := b.TempDir()
	session := arrowstream.NewSession(arrowstream.Options{
		Sources: rate.Connectors(), Sinks: []sinks.Connector{parquet.Connector(), delta.Connector()},
	})
	check(b, session.Set("dir", dir))
	pipeline, err := session.Pipeline("soak.sql", soakScript, nil)
	check(b, err)
	run, err := pipeline.Trigger(arrowstream.Every(100 * time.Millisecond)).Start(b.Context())
	check(b, err)
	history := map[string][]float64{}
	for range max(*soakTime/(5*time.Second), 5) {
		time.Sleep(5 * time.Second)
		for name, value := range sampleResources(b, filepath.Join(dir, "checkpoints")) {
			history[name] = append(history[name], value)
		}
	}
	var batches int64
	for _, query := range session.Streams().Active() {
		last, _ := query.LastProgress()
		batches += last.BatchID + 1
	}
	check(b, run.Stop(b.Context()))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(batches), "batches")
	for name, values := range history {
		fifth := len(values) / 5
		early := slices.Sorted(slices.Values(values[fifth : 2*fifth]))[fifth/4]
		late := slices.Sorted(slices.Values(values[len(values)-fifth:]))[fifth/4]
		b.ReportMetric(early, "early-"+name)
		b.ReportMetric(late, "late-"+name)
		if late > 1.1*early+1 {
			b.Errorf("%s grew from %.1f to %.1f: %.0f", name, early, late, values)
		}
	}
}

func sampleResources(b *testing.B, checkpoints string) map[string]float64 {
	runtime.GC()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	descriptors, err := os.ReadDir("/proc/self/fd")
	check(b, err)
	pages, err := os.ReadFile("/proc/self/statm")
	check(b, err)
	var virtual, resident int
	_, err = fmt.Sscan(string(pages), &virtual, &resident)
	check(b, err)
	size, err := folderSize(checkpoints)
	for os.IsNotExist(err) { // a file was removed as it was counted
		size, err = folderSize(checkpoints)
	}
	check(b, err)
	return map[string]float64{
		"heap-MiB": float64(heap.HeapAlloc) / (1 << 20), "resident-MiB": float64(resident*os.Getpagesize()) / (1 << 20),
		"goroutines": float64(runtime.NumGoroutine()), "descriptors": float64(len(descriptors)), "checkpoint-MiB": float64(size) / (1 << 20),
	}
}
