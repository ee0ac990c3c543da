package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/console"
)

// This file drives the property tests: random events, cut into micro-batches
// and run with random workers, batch sizes, spills and restarts, against naive models.

// null stands for NULL in an event's numbers.
const null = -1

// An event has a key, a time in seconds and a value that no other event has.
type event struct{ k, ts, v int }

// csvRow prints numbers as the console sink does in CSV, with an empty field for NULL.
func csvRow(values ...int) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ","), "-1", "")
}

// disorder is the most seconds by which an event trails the ones before it.
const disorder = 6

// randomBatches returns events in about the order of time, with NULLs and one hot key.
func randomBatches(r *rand.Rand, batches int) [][]event {
	all, now, v := make([][]event, batches), 100, 0
	keys := 1 + r.IntN(12)
	for b := range all {
		for range 1 + r.IntN(25) {
			now += r.IntN(3) * r.IntN(2) * (1 + r.IntN(12)/11*20)
			v++
			e := event{r.IntN(keys) * r.IntN(2), now - r.IntN(disorder+1), v}
			if r.IntN(12) == 0 {
				e.k = null
			}
			if r.IntN(15) == 0 {
				e.ts = null
			}
			all[b] = append(all[b], e)
		}
	}
	return all
}

// runBatches runs a query over the streams a, b and so on, which each have the columns k, ts and v. It gives
// every stream one batch at a time, and returns the CSV rows that followed each, sorted.
func runBatches(t *testing.T, r *rand.Rand, query string, mode sinks.Mode, streams ...[][]event) [][]string {
	var printed bytes.Buffer
	var outputs [][]string
	dir, feeds := t.TempDir(), make([]feed, len(streams))
	for i := range feeds {
		feeds[i] = newFeed(t, "k INT, seconds INT, v INT")
	}
	for b := range streams[0] {
		session := arrowstream.NewSession(arrowstream.Options{
			Workers: 1 + r.IntN(4), BatchRows: 1 + r.IntN(20), Allocator: columntest.Allocator(t),
			MemoryLimit: []int64{0, 1, 20 << 10}[r.IntN(3)], SpillDir: dir,
		})
		for i, f := range feeds {
			var rows []string
			for _, e := range streams[i][b] {
				rows = append(rows, strings.ReplaceAll(fmt.Sprintf(`{"k": %d, "seconds": %d, "v": %d}`, e.k, e.ts, e.v), "-1", "null"))
			}
			stream := session.ReadStream(f.add(t, rows...)).SelectExpr("k", "timestamp_seconds(seconds) AS ts", "v")
			must(t, stream.CreateTempView(string(rune('a'+i))))
		}
		w := session.SQL(query).WriteStream(console.Sink{Output: &printed, Format: console.CSV})
		must(t, start(t, w.OutputMode(mode).Checkpoint(dir).Trigger(arrowstream.AvailableNow())).Await(t.Context()))
		outputs = append(outputs, slices.Sorted(slices.Values(strings.Fields(printed.String())[1:])))
		printed.Reset()
	}
	return outputs
}

// eachSeed runs a property once for each of some seeds, or under -short for a quarter of them.
func eachSeed(t *testing.T, seeds int, check func(t *testing.T, r *rand.Rand)) {
	if testing.Short() {
		seeds = (seeds + 3) / 4
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			check(t, rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}
