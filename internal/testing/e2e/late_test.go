package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/progress"
)

// eventTimeQueries have operators that wait for the watermark. In those marked whole, a row is never only partly late.
var eventTimeQueries = []struct {
	query string
	whole bool
}{
	{"SELECT window.end, k, sum(v) FROM a GROUP BY window(ts, '3 seconds'), k", true},
	{"SELECT window.end, k, sum(v) FROM a GROUP BY window(ts, '3 seconds', '1 second'), k", false},
	{"SELECT session_window.end, k, sum(v) FROM a GROUP BY session_window(ts, '1 second'), k", false},
	{"SELECT k, ts FROM (SELECT DISTINCT ON (k, ts) * FROM a)", true},
	{"SELECT a.v, b.v AS w FROM a FULL JOIN b ON a.k = b.k AND a.ts = b.ts", true},
	{"SELECT a.v, b.v AS w FROM a LEFT JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 3 SECONDS", false},
	{"SELECT window.end, max(n) FROM (SELECT window, k, count(*) n FROM a GROUP BY window(ts, '2 seconds'), k) " +
		"GROUP BY window(window, '6 seconds')", true},
	{"SELECT window.end, sum(v) FROM (SELECT * FROM a UNION ALL SELECT * FROM b) GROUP BY window(ts, '3 seconds')", true},
}

// drainBatches runs a query after each batch, and drains it after the last. It returns the output, the late rows and their count.
func drainBatches(t *testing.T, r *rand.Rand, query string, delay int, a, b [][]event) (rows, late []string, counted int64) {
	feeds, dir, out, lateSink := newEventFeeds(t), t.TempDir(), newPrinter("out"), newPrinter("late")
	for batch := range a {
		feeds.add(t, a[batch], b[batch])
		w := feeds.session(t, r, (*arrowstream.Session).ReadStream, delay).SQL(query).
			WriteStream(out).LateRows(lateSink).Checkpoint(dir).Trigger(arrowstream.AvailableNow())
		if batch == len(a)-1 {
			w = w.Trigger(arrowstream.Drain())
		}
		must(t, start(t, w.OnProgress(func(report progress.Report) {
			for _, operator := range report.StateOperators {
				counted += operator.NumRowsDroppedByWatermark
			}
		})).Await(t.Context()))
	}
	// Rows without an event time are set aside too, and are not counted as late.
	late = slices.DeleteFunc(lateSink.take(), func(row string) bool { return strings.Contains(row, `"ts":null`) })
	return out.take(), late, counted
}

func batchAnswer(t *testing.T, r *rand.Rand, query string, a, b []event) []string {
	feeds, out := newEventFeeds(t), newPrinter("out")
	feeds.add(t, a, b)
	must(t, feeds.session(t, r, (*arrowstream.Session).Read, 0).SQL(query).Write(t.Context(), out))
	return out.take()
}

// twoStreams returns batches in which no two events have the same value.
func twoStreams(r *rand.Rand, batches int) (a, b [][]event) {
	a, b = randomBatches(r, batches), randomBatches(r, batches)
	for _, events := range b {
		for i := range events {
			events[i].v += 1000
		}
	}
	return a, b
}

func TestADrainedStreamGivesTheBatchAnswer(t *testing.T) {
	eachSeed(t, 2*len(eventTimeQueries), func(t *testing.T, r *rand.Rand) {
		query := eventTimeQueries[r.IntN(len(eventTimeQueries))].query
		a, b := twoStreams(r, 3)
		got, late, _ := drainBatches(t, r, query, disorder+1, a, b)
		want := batchAnswer(t, r, query, slices.Concat(a...), slices.Concat(b...))
		if !slices.Equal(got, want) || len(late) > 0 {
			t.Errorf("%s gives\n%s\nwith the late rows %s, and as a batch\n%s", query, got, late, want)
		}
	})
}

func TestLateRowsAreDiverted(t *testing.T) {
	for i, c := range eventTimeQueries {
		t.Run(c.query, func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(uint64(i), 7))
			a, b := twoStreams(r, 4)
			a[3] = append(a[3], event{1, 1, 999})
			got, late, counted := drainBatches(t, r, c.query, 0, a, b)
			if int64(len(late)) != counted || !strings.Contains(fmt.Sprint(late), `"v":999,`) {
				t.Errorf("%d rows are reported late, and these are set aside:\n%s", counted, late)
			}
			isLate := map[int]bool{}
			for _, line := range late {
				var row struct {
					V         int
					TS        time.Time
					Source    string    `json:"_source"`
					Watermark time.Time `json:"_watermark"`
				}
				must(t, json.Unmarshal([]byte(line), &row))
				if row.TS.After(row.Watermark) || row.Source == "" || isLate[row.V] {
					t.Errorf("this row is in time, has no source or is there twice: %s", line)
				}
				isLate[row.V] = true
			}
			onTimeEvents := func(batches [][]event) []event {
				return slices.DeleteFunc(slices.Concat(batches...), func(e event) bool { return isLate[e.v] })
			}
			want := batchAnswer(t, r, c.query, onTimeEvents(a), onTimeEvents(b))
			if c.whole && !slices.Equal(got, want) {
				t.Errorf("the output is\n%s\nand the batch answer without the late rows\n%s", got, want)
			}
		})
	}
}

func TestInputAfterADrainIsRefused(t *testing.T) {
	r, feeds, dir, out := rand.New(rand.NewPCG(1, 1)), newEventFeeds(t), t.TempDir(), newPrinter("out")
	run := func(trigger arrowstream.Trigger) error {
		session := feeds.session(t, r, (*arrowstream.Session).ReadStream, 5)
		w := session.SQL("SELECT sum(v) AS v FROM a GROUP BY window(ts, '1 minute')").WriteStream(out)
		return start(t, w.Checkpoint(dir).Trigger(trigger)).Await(t.Context())
	}
	feeds.add(t, []event{{1, 1, 7}})
	must(t, run(arrowstream.Drain()))
	must(t, run(arrowstream.Drain()))
	must(t, run(arrowstream.AvailableNow()))
	wantLines(t, out.take(), "{\"v\":7}\n")
	feeds.add(t, []event{{1, 500, 8}})
	wantMatch(t, fmt.Sprint(run(arrowstream.AvailableNow())), "was drained.*input has grown.*hint: .*arrowstream checkpoint rollback")
	wantLines(t, out.take())
}

func TestAQueryWithNoLateRowsIsRefusedATableForThem(t *testing.T) {
	_, err := newSession(t).ReadStream(newFeed(t, "v INT")).WriteStream(newPrinter("out")).LateRows(newPrinter("late")).Start(t.Context())
	wantMatch(t, fmt.Sprint(err), "no row of this query can be late.*hint: late rows need a watermark")
}

func TestADrainFiresTheTimersThatAreSet(t *testing.T) {
	type alarm struct {
		K  string
		TS time.Time
	}
	events, out := newFeed(t, "k STRING, ts TIMESTAMP").add(t, `{"k": "a", "ts": "2025-01-01T10:00:00Z"}`), newPrinter("out")
	byKey := newSession(t).ReadStream(events).WithWatermark("ts", 0).GroupBy(fn.Col("k"))
	alarms := arrowstream.TransformWithState(byKey, arrowstream.Processor[string, alarm, struct{}, alarm]{
		Time: arrowstream.EventTime,
		OnRows: func(_ string, rows []alarm, _ *struct{}, timers *arrowstream.Timers) ([]alarm, error) {
			timers.Register(rows[0].TS.Add(time.Hour))
			return nil, nil
		},
		OnTimer: func(key string, due time.Time, _ *struct{}, timers *arrowstream.Timers) ([]alarm, error) {
			timers.Register(due.Add(time.Hour)) // which must not keep the drain going
			return []alarm{{key, due}}, nil
		},
	})
	must(t, start(t, alarms.WriteStream(out).Trigger(arrowstream.Drain())).Await(t.Context()))
	wantLines(t, out.take(), `{"K":"a","TS":"2025-01-01T11:00:00.000Z"}`+"\n")
}
