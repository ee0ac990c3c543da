package main

import (
	"slices"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/deltalog"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks/delta"
	"github.com/arrowstream/arrowstream/sources/rate"
)

// Each iteration writes 3,600 micro-batches of 100 rows into 10 partitions of a Delta table. It reports the median time
// between commits for the fifty micro-batches around the hundredth, and for the last fifty.
func BenchmarkDeltaTinyBatches(b *testing.B) {
	const batches, around = 3600, 50
	for b.Loop() {
		table, done := b.TempDir(), make(chan struct{})
		var gaps []time.Duration
		last := time.Now()
		query, err := arrowstream.NewSession(arrowstream.Options{}).
			ReadStream(rate.MicroBatch{RowsPerBatch: 100}).SelectExpr("*", "value % 10 AS p").
			WriteStream(delta.Sink{Path: table, PartitionBy: []string{"p"}}).Checkpoint(b.TempDir()).
			OnProgress(func(progress.Report) {
				gaps, last = append(gaps, time.Since(last)), time.Now()
				if len(gaps) == batches {
					close(done)
				}
			}).Start(b.Context())
		check(b, err)
		go func() {
			<-done
			_ = query.Stop(b.Context()) // Await returns the same error
		}()
		check(b, query.Await(b.Context()))
		s, err := deltalog.Log{Store: objstore.Local(table)}.Latest(b.Context(), deltalog.WithFiles)
		check(b, err)
		median := func(from int) float64 {
			return slices.Sorted(slices.Values(gaps[from : from+around]))[around/2].Seconds() * 1000
		}
		b.ReportMetric(median(100-around/2), "hundredth-ms")
		b.ReportMetric(median(batches-around), "last-ms")
		b.ReportMetric(float64(len(s.Files)), "live-files")
	}
}
