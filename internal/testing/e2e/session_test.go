package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/noop"
)

// A modelSession is a key's interval, and the values in it.
type modelSession struct {
	k, start, end int
	values        []int
}

// A gap is a session gap, as SQL and as a function from an event's value to seconds.
type gap struct {
	sql string
	of  func(v int) int
}

// randomGap returns a fixed gap, or one for each row that may be NULL, negative or zero.
func randomGap(r *rand.Rand) gap {
	seconds := 1 + r.IntN(6)
	if r.IntN(2) == 0 {
		return gap{fmt.Sprintf("'%d seconds'", seconds), func(int) int { return seconds }}
	}
	return gap{"concat(nullif(v % 11 - 2, -2), ' seconds')", func(v int) int { return v%11 - 2 }}
}

// sessionsOf adds events to earlier sessions by sorting and merging them all. Of equal
// starts, an earlier session goes first and then the events by their ends.
func sessionsOf(earlier []modelSession, events []event, g gap) (merged []modelSession) {
	all := slices.Clone(earlier)
	for _, e := range events {
		if e.ts != null && g.of(e.v) > 0 {
			all = append(all, modelSession{e.k, e.ts, e.ts + g.of(e.v), []int{e.v}})
		}
	}
	slices.SortStableFunc(all[len(earlier):], func(x, y modelSession) int { return x.end - y.end })
	slices.SortStableFunc(all, func(x, y modelSession) int { return cmp.Or(x.k-y.k, x.start-y.start) })
	for _, s := range all {
		if last := len(merged) - 1; last >= 0 && merged[last].k == s.k && s.start <= merged[last].end {
			merged[last].end, merged[last].values = max(merged[last].end, s.end), slices.Concat(merged[last].values, s.values)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

func (s modelSession) String() string {
	evens := null
	for _, v := range s.values {
		if v%2 == 0 {
			evens = max(evens, 0) + v
		}
	}
	return csvRow(s.k, s.start, s.end, len(s.values), evens, countDistinct(s.values, func(v int) int { return v % 3 }), slices.Max(s.values))
}

// sessionColumns are what a modelSession prints.
const sessionColumns = `k, CAST(session_window.start AS INT) AS s, CAST(session_window.end AS INT) AS e,
	count(*) AS n, sum(v) FILTER (WHERE v % 2 = 0) AS evens, count(DISTINCT v % 3) AS kinds, max(v) AS most`

func countDistinct[T any, K comparable](items []T, key func(T) K) int {
	seen := map[K]bool{}
	for _, item := range items {
		seen[key(item)] = true
	}
	return len(seen)
}

// onTime is a watermark for which no event of randomBatches is late.
var onTime = fmt.Sprintf("WATERMARK ts DELAY OF INTERVAL %d SECONDS", disorder+1)

// flushed adds an event so far ahead that all the others' windows and sessions close. Its own stay open.
func flushed(batches [][]event) [][]event {
	return append(slices.Clone(batches), []event{{k: 0, ts: 1_000_000, v: 10_000}})
}

func wantInAll(t *testing.T, outputs [][]string, want []string) {
	t.Helper()
	wantLines(t, slices.Sorted(slices.Values(slices.Concat(outputs...))), slices.Sorted(slices.Values(want))...)
}

func sessionRows(sessions []modelSession) (lines []string) {
	for _, s := range sessions {
		lines = append(lines, s.String())
	}
	return lines
}

// Each session of the batch answer comes once, as soon as the watermark reaches its end.
func TestAppendedSessionsMatchTheBatchAnswer(t *testing.T) {
	eachSeed(t, 25, func(t *testing.T, r *rand.Rand) {
		g, batches := randomGap(r), flushed(randomBatches(r, 5))
		query := fmt.Sprintf("SELECT %s FROM a %s GROUP BY k, session_window(ts, %s)", sessionColumns, onTime, g.sql)
		got := runBatches(t, r, query, sinks.Append, batches)
		all, watermark := sessionsOf(nil, slices.Concat(batches...), g), 0
		for b, events := range batches {
			before := watermark
			for _, e := range events {
				watermark = max(watermark, e.ts-disorder-1)
			}
			closed := slices.DeleteFunc(slices.Clone(all), func(s modelSession) bool { return s.end <= before || s.end > watermark })
			wantInAll(t, got[b:b+1], sessionRows(closed))
		}
	})
}

// Rows come in any order here, so that they land far down a key's sessions and bridge them.
func TestCompleteSessionsMatchTheBatchAnswer(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, r *rand.Rand) {
		g, events := randomGap(r), slices.Concat(randomBatches(r, 40)...)
		r.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		query := fmt.Sprintf("SELECT %s FROM a GROUP BY k, session_window(ts, %s)", sessionColumns, g.sql)
		if r.IntN(3) == 0 {
			query = strings.NewReplacer("SELECT k", "SELECT 0 AS k", "BY k,", "BY").Replace(query)
			for i := range events {
				events[i].k = 0
			}
		}
		batches := slices.Collect(slices.Chunk(events, len(events)/3+1))
		for b, got := range runBatches(t, r, query, sinks.Complete, batches) {
			wantInAll(t, [][]string{got}, sessionRows(sessionsOf(nil, slices.Concat(batches[:b+1]...), g)))
		}
	})
}

func TestSessionsFoldInOrderOfTheirStarts(t *testing.T) {
	eachSeed(t, 15, func(t *testing.T, r *rand.Rand) {
		g, batches := randomGap(r), randomBatches(r, 4)
		got := runBatches(t, r, fmt.Sprintf(`
			SELECT k, first(v) AS f, last(v) AS l, min_by(v, 0) AS tie, array_join(CAST(collect_list(v) AS ARRAY<STRING>), ';') AS vs
			FROM a GROUP BY k, session_window(ts, %s)`, g.sql), sinks.Complete, batches)
		var sessions []modelSession
		for b, events := range batches {
			var want []string
			sessions = sessionsOf(sessions, events, g)
			for _, s := range sessions {
				last := s.values[len(s.values)-1]
				want = append(want, csvRow(s.k, s.values[0], last, last)+","+strings.ReplaceAll(csvRow(s.values...), ",", ";"))
			}
			wantInAll(t, got[b:b+1], want)
		}
	})
}

// Of every five seconds the first three have a row, so one key has 20,000 sessions of three rows.
func TestOneKeyWithVeryManySessions(t *testing.T) {
	for name, second := range map[string]string{"rising": "id", "falling": "99999 - id", "scattered": "id * 7919 % 100000"} {
		t.Run(name, func(t *testing.T) {
			wantLines(t, csvOf(t, arrowstream.NewSession(arrowstream.Options{Workers: 2}).SQL(fmt.Sprintf(`
				SELECT count(*) AS sessions, min(n) AS least, max(n) AS most FROM (
					SELECT count(*) AS n FROM (SELECT %s AS s FROM range(100000)) WHERE s %% 5 < 3
					GROUP BY session_window(timestamp_seconds(s), '1 second'))`, second))),
				"sessions,least,most", "20000,3,3")
		})
	}
}

func TestProgressCountsSessions(t *testing.T) {
	for _, memory := range []int64{0, 1} {
		var got []string
		dir, f := t.TempDir(), newFeed(t, "k INT, s INT")
		for _, rows := range [][]string{
			{`{"k": 1, "s": 100}`, `{"k": 1, "s": 115}`, `{"k": 1, "s": 140}`, `{"k": 2, "s": 100}`},
			{`{"k": 1, "s": 108}`, `{"k": 3, "s": 190}`, `{"k": 4, "s": 1}`, `{"k": 4, "s": null}`},
		} {
			session := arrowstream.NewSession(arrowstream.Options{Workers: 2, BatchRows: 1, MemoryLimit: memory, SpillDir: dir})
			must(t, session.ReadStream(f.add(t, rows...)).SelectExpr("k", "timestamp_seconds(s) AS ts").CreateTempView("a"))
			w := session.SQL("SELECT k, count(*) FROM a WATERMARK ts DELAY OF INTERVAL 1 MINUTE GROUP BY k, session_window(ts, '10 seconds')").
				WriteStream(noop.Sink{}).Checkpoint(dir).Trigger(arrowstream.AvailableNow()).OnProgress(func(report progress.Report) {
				op := report.StateOperators[0]
				got = append(got, fmt.Sprint("total ", op.NumRowsTotal, " updated ", op.NumRowsUpdated,
					" removed ", op.NumRowsRemoved, " late ", op.NumRowsDroppedByWatermark))
			})
			must(t, start(t, w).Await(t.Context()))
		}
		wantLines(t, got, "total 4 updated 4 removed 0 late 0", "total 4 updated 0 removed 0 late 0",
			"total 4 updated 3 removed 0 late 1", "total 2 updated 0 removed 2 late 0")
	}
}

func TestAppendedSessionsNeedAWatermarkOnTheirOwnTime(t *testing.T) {
	session := newSession(t)
	must(t, session.ReadStream(newFeed(t, "ts TIMESTAMP, other TIMESTAMP")).CreateTempView("a"))
	_, err := session.SQL("SELECT count(*) FROM a " + onTime + " GROUP BY ts, session_window(other, '1 second')").
		WriteStream(noop.Sink{}).Start(t.Context())
	want := `cannot tell when a session on "other" is complete`
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
