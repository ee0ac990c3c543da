package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/console"
)

// firstPerKey returns the first event with each key.
func firstPerKey(events []event, key func(event) event) (kept []event) {
	seen := map[event]bool{}
	for _, e := range events {
		if !seen[key(e)] {
			kept, seen[key(e)] = append(kept, e), true
		}
	}
	return kept
}

func byKey(e event) event        { return event{k: e.k} }
func byKeyAndTime(e event) event { return event{k: e.k, ts: e.ts} }

func eventRows(events []event) (lines []string) {
	for _, e := range events {
		lines = append(lines, csvRow(e.k, e.ts, e.v))
	}
	return lines
}

func TestDeduplicationMatchesTheBatchAnswer(t *testing.T) {
	eachSeed(t, 16, func(t *testing.T, r *rand.Rand) {
		keys, key := "k, ts", byKeyAndTime
		if r.IntN(3) == 0 {
			keys, key = "k", byKey
		}
		batches, watermark := randomBatches(r, 5), []string{"", onTime, onTime}[r.IntN(3)]
		got := runBatches(t, r, fmt.Sprintf("SELECT k, CAST(ts AS INT) AS s, v FROM (SELECT DISTINCT ON (%s) * FROM a %s)", keys, watermark),
			[]sinks.Mode{sinks.Append, sinks.Update}[r.IntN(2)], batches)
		for b := range batches {
			wantInAll(t, got[:b+1], eventRows(firstPerKey(slices.Concat(batches[:b+1]...), key)))
		}
	})
}

// A key is evicted only between micro-batches. As in Spark, a row without a time counts as one at zero.
func TestDeduplicationWithinTheWatermarkMatchesAModel(t *testing.T) {
	eachSeed(t, 16, func(t *testing.T, r *rand.Rand) {
		const delay = disorder + 1
		batches := randomBatches(r, 8)
		query := "SELECT k, CAST(ts AS INT) AS s, v FROM (SELECT DISTINCT ON (k) WITHIN WATERMARK * FROM a " + onTime + ")"
		got := runBatches(t, r, query, sinks.Append, batches)
		var held []event
		for b, events := range batches {
			known := len(held)
			held = firstPerKey(append(held, events...), byKey)
			wantInAll(t, got[b:b+1], eventRows(held[known:]))
			latest := slices.MaxFunc(slices.Concat(batches[:b+1]...), func(x, y event) int { return x.ts - y.ts }).ts
			held = slices.DeleteFunc(held, func(e event) bool { return max(e.ts, 0)+delay <= latest-delay })
		}
	})
}

// windowsOf groups events by key and by each window that holds them. A group's ts is its window's start.
func windowsOf(events []event, size, slide int) map[event][]event {
	groups := map[event][]event{}
	for _, e := range events {
		for start := e.ts - e.ts%slide; e.ts != null && start+size > e.ts; start -= slide {
			groups[event{k: e.k, ts: start}] = append(groups[event{k: e.k, ts: start}], e)
		}
	}
	return groups
}

// distinctCounts models distinctColumns. A row with a NULL among the arguments does not count.
func distinctCounts(events []event) string {
	keyed := slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.k == null })
	return csvRow(countDistinct(events, func(e event) int { return e.v % 7 }), countDistinct(keyed, byKey),
		countDistinct(keyed, func(e event) event { return event{k: e.k, v: e.v % 4} }))
}

const distinctColumns = "count(DISTINCT v % 7) AS sevenths, count(DISTINCT k) AS ks, count(DISTINCT k, CAST(v % 4 AS STRING)) AS pairs"

func TestCountDistinctMatchesTheBatchAnswer(t *testing.T) {
	eachSeed(t, 8, func(t *testing.T, r *rand.Rand) {
		batches := randomBatches(r, 4)
		events := slices.Concat(batches...)
		mode := []sinks.Mode{sinks.Complete, sinks.Update}[r.IntN(2)]
		for b, got := range runBatches(t, r, "SELECT "+distinctColumns+" FROM a", mode, batches) {
			wantLines(t, got, distinctCounts(slices.Concat(batches[:b+1]...)))
		}

		var want []string
		slide := 2 + r.IntN(6)
		size := slide + r.IntN(2)*r.IntN(12)
		for w, members := range windowsOf(events, size, slide) {
			want = append(want, csvRow(w.k, w.ts)+","+distinctCounts(members))
		}
		wantInAll(t, runBatches(t, r, fmt.Sprintf(
			"SELECT k, CAST(window.start AS INT) AS s, %s FROM a %s GROUP BY k, window(ts, '%d seconds', '%d seconds')",
			distinctColumns, onTime, size, slide), sinks.Append, flushed(batches)), want)

		want = nil
		g, keyless := randomGap(r), slices.Clone(events)
		for i := range keyless {
			keyless[i].k = 0
		}
		for _, s := range sessionsOf(nil, keyless, g) {
			members := slices.DeleteFunc(slices.Clone(events), func(e event) bool { return !slices.Contains(s.values, e.v) })
			want = append(want, csvRow(s.start)+","+distinctCounts(members))
		}
		wantInAll(t, runBatches(t, r, fmt.Sprintf("SELECT CAST(session_window.start AS INT) AS s, %s FROM a %s GROUP BY session_window(ts, %s)",
			distinctColumns, onTime, g.sql), sinks.Append, flushed(batches)), want)
	})
}

// Each chain ends in a window over the output of its first operator, which the model turns into events.
func TestChainsMatchTheBatchAnswer(t *testing.T) {
	for name, first := range map[string]func(r *rand.Rand, events []event) (query string, out []event){
		"deduplication then window": func(_ *rand.Rand, events []event) (string, []event) {
			return "SELECT DISTINCT ON (k, ts) * FROM a " + onTime, firstPerKey(events, byKeyAndTime)
		},
		"window over window": func(r *rand.Rand, events []event) (query string, out []event) {
			slide := 1 + r.IntN(5)
			size := slide + r.IntN(2)*r.IntN(6)
			for w, members := range windowsOf(events, size, slide) {
				out = append(out, event{w.k, w.ts + size - 1, len(members)})
			}
			return fmt.Sprintf("SELECT k, %s AS ts, count(*) AS v FROM a %s GROUP BY k, window(ts, '%d seconds', '%d seconds')",
				[]string{"window", "window_time(window)"}[r.IntN(2)], onTime, size, slide), out
		},
		"session then window": func(r *rand.Rand, events []event) (query string, out []event) {
			g := randomGap(r)
			for _, s := range sessionsOf(nil, events, g) {
				out = append(out, event{s.k, s.end - 1, len(s.values)})
			}
			return fmt.Sprintf("SELECT k, %s AS ts, count(*) AS v FROM a %s GROUP BY k, session_window(ts, %s)",
				[]string{"session_window", "window_time(session_window)"}[r.IntN(2)], onTime, g.sql), out
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachSeed(t, 8, func(t *testing.T, r *rand.Rand) {
				batches, size := randomBatches(r, 5), 1+r.IntN(15)
				query, between := first(r, slices.Concat(batches...))
				var want []string
				for w, members := range windowsOf(between, size, size) {
					total := 0
					for _, e := range members {
						total += e.v
					}
					want = append(want, csvRow(w.k, w.ts, len(members), total))
				}
				wantInAll(t, runBatches(t, r, fmt.Sprintf(
					"SELECT k, CAST(window.start AS INT) AS s, count(*) AS n, sum(v) AS total FROM (%s) GROUP BY k, window(ts, '%d seconds')",
					query, size), sinks.Append, flushed(batches)), want)
			})
		})
	}
}

// Each DataFrame takes two micro-batches, the first of which moves the watermark to 135.
func TestStatefulDataFrames(t *testing.T) {
	type frame = arrowstream.DataFrame
	k, ts := fn.Col("k"), fn.Col("ts")
	rows := func(df frame) frame { return df.SelectExpr("k", "CAST(ts AS INT)") }
	sessions := func(df frame, session fn.Column) frame {
		return df.GroupBy(k, session).Count().SelectExpr("k", "CAST(session_window.start AS INT)", "CAST(session_window.end AS INT)", "count")
	}
	for name, c := range map[string]struct {
		build func(frame) frame
		want  string
	}{
		"drop duplicates":  {func(df frame) frame { return rows(df.DropDuplicates("k")) }, "1,100 2,140 | 3,900"},
		"distinct":         {func(df frame) frame { return rows(df.Distinct()) }, "1,100 1,108 2,140 | 1,141 2,142 3,900"},
		"within watermark": {func(df frame) frame { return rows(df.DropDuplicatesWithinWatermark("k")) }, "1,100 2,140 | 1,141 3,900"},
		"sessions": {
			func(df frame) frame { return sessions(df, fn.SessionWindow(ts, 10*time.Second)) },
			"1,100,118,3 | 1,141,151,1 2,140,152,2",
		},
		"a gap for each row": {
			func(df frame) frame {
				return sessions(df, fn.DynamicSessionWindow(ts, fn.If(k.Eq(1), time.Minute, time.Second)))
			},
			" | 1,100,201,4 2,140,141,1 2,142,143,1",
		},
		"window time": {
			func(df frame) frame {
				return df.GroupBy(k, fn.Window(ts, 10*time.Second)).Count().Select(fn.WindowTime(fn.Col("window")).As("t")).
					GroupBy(fn.Window(fn.Col("t"), 110*time.Second)).Count().SelectExpr("CAST(window.end AS INT)", "count")
			},
			"110,1 | 220,2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			dir, f := t.TempDir(), newFeed(t, "k INT, s INT")
			df := c.build(newSession(t).ReadStream(f).SelectExpr("k", "timestamp_seconds(s) AS ts").WithWatermark("ts", 5*time.Second))
			for _, batch := range [][]string{
				{`{"k": 1, "s": 100}`, `{"k": 1, "s": 108}`, `{"k": 1, "s": 100}`, `{"k": 2, "s": 140}`},
				{`{"k": 1, "s": 141}`, `{"k": 2, "s": 142}`, `{"k": 3, "s": 900}`},
			} {
				var printed bytes.Buffer
				f.add(t, batch...)
				w := df.WriteStream(console.Sink{Output: &printed, Format: console.CSV})
				must(t, start(t, w.Checkpoint(dir).Trigger(arrowstream.AvailableNow())).Await(t.Context()))
				lines := strings.Split(strings.TrimSpace(printed.String()), "\n")[1:]
				got = append(got, strings.Join(slices.Sorted(slices.Values(lines)), " "))
			}
			wantLines(t, []string{strings.Join(got, " | ")}, c.want)
		})
	}
}

func TestDropDuplicatesOfATable(t *testing.T) {
	df := sales(t, newSession(t))
	wantLines(t, csvOf(t, df.DropDuplicates("SHOP").SelectExpr("shop", "price").OrderBy(fn.Col("shop"))), "shop,price", ",", "a,10", "b,5")
	wantLines(t, csvOf(t, df.Union(df).Distinct().GroupBy().Count()), "count", "4")
	if _, err := df.DropDuplicates("shopp").Schema(t.Context()); err == nil || !strings.Contains(err.Error(), `did you mean "shop"`) {
		t.Errorf("got %v, want a suggestion", err)
	}
}
