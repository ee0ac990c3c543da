package e2e

import (
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources/rate"
)

func smallSession(t *testing.T) *arrowstream.Session {
	return arrowstream.NewSession(arrowstream.Options{Workers: 2, MemoryLimit: 2 << 20, SpillDir: t.TempDir()})
}

func TestABatchQuerySpills(t *testing.T) {
	wantLines(t, csvOf(t, smallSession(t).SQL(`
		SELECT count(*) AS keys, min(n) AS least, max(n) AS most, sum(total) AS total
		FROM (SELECT count(*) AS n, sum(id) AS total FROM range(200000) GROUP BY CAST(id % 100000 AS STRING))`)),
		"keys,least,most,total", "100000,2,2,19999900000")
}

func TestSpillingShowsInProgress(t *testing.T) {
	query := start(t, smallSession(t).ReadStream(rate.MicroBatch{RowsPerBatch: 300_000}).GroupBy(fn.Col("value").Mod(200_000)).Count().
		WriteStream(noop.Sink{}).OutputMode(sinks.Update).Trigger(arrowstream.Once()))
	must(t, query.Await(t.Context()))
	report, _ := query.LastProgress()
	op := report.StateOperators[0]
	if op.NumRowsTotal != 200_000 || op.NumRowsUpdated != 200_000 || report.Sink.NumOutputRows != 200_000 || op.MemoryUsedBytes > 2<<20 {
		t.Errorf("emitted %d rows, with %+v", report.Sink.NumOutputRows, op)
	}
	for _, metric := range []string{"pebbleGetCount", "pebblePutCount", "pebbleFlushCount", "pebbleBytesOnDisk"} {
		if op.CustomMetrics[metric] == 0 {
			t.Errorf("%s is zero", metric)
		}
	}
}

func TestOneKeyLargerThanTheBudgetFailsClearly(t *testing.T) {
	err := smallSession(t).SQL("SELECT size(collect_list(repeat('x', 100))) FROM range(1000000000)").Write(t.Context(), noop.Sink{})
	if err == nil || !strings.Contains(err.Error(), "the state of one key has grown") || !strings.Contains(err.Error(), "--memory") {
		t.Errorf("got %v", err)
	}
}
