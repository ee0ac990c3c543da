package e2e

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/console"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources/rate"
)

// A condition is part of ON, in SQL and for the model.
type condition struct {
	sql   string
	holds func(l, r event) bool
}

func randomCondition(r *rand.Rand) condition {
	before, after := r.IntN(4), r.IntN(8)
	timed := func(holds func(gap int) bool) func(l, r event) bool {
		return func(l, r event) bool { return l.ts != null && r.ts != null && holds(r.ts-l.ts) }
	}
	bounds := fmt.Sprintf("l.ts - INTERVAL %d SECONDS AND r.ts %%s l.ts + INTERVAL %d SECONDS", before, after)
	choices := [][]condition{{
		{"l.k = r.k", func(l, r event) bool { return l.k == r.k && l.k != null }},
		{"l.k <=> r.k", func(l, r event) bool { return l.k == r.k }},
	}, {
		{"r.ts >= " + fmt.Sprintf(bounds, "<="), timed(func(gap int) bool { return -before <= gap && gap <= after })},
		{"r.ts > " + fmt.Sprintf(bounds, "<"), timed(func(gap int) bool { return -before < gap && gap < after })},
		{
			fmt.Sprintf("CAST(r.ts AS LONG) - CAST(l.ts AS LONG) BETWEEN 2 AND %d", 2+after),
			timed(func(gap int) bool { return 2 <= gap && gap <= 2+after }),
		},
		{"l.ts = r.ts", timed(func(gap int) bool { return gap == 0 })},
	}, {
		{"true", func(_, _ event) bool { return true }},
		{"l.v > 7", func(l, _ event) bool { return l.v > 7 }},
		{"l.v % 7 <> 3 AND r.v % 7 <> 2", func(l, r event) bool { return l.v%7 != 3 && r.v%7 != 2 }},
		{"(l.v + r.v) % 3 <> 1", func(l, r event) bool { return (l.v+r.v)%3 != 1 }},
	}}
	var parts []condition
	var texts []string
	for _, choice := range choices {
		parts = append(parts, choice[r.IntN(len(choice))])
		texts = append(texts, parts[len(parts)-1].sql)
	}
	return condition{strings.Join(texts, " AND "), func(l, r event) bool {
		return !slices.ContainsFunc(parts, func(c condition) bool { return !c.holds(l, r) })
	}}
}

// joined is the batch answer, as the two values of each pair.
func joined(kind string, on condition, left, right []event) (lines []string) {
	matched := map[event]bool{}
	for _, l := range left {
		matches := 0
		for _, r := range right {
			if on.holds(l, r) {
				matched[r], matches = true, matches+1
				if kind != "LEFT SEMI" {
					lines = append(lines, csvRow(l.v, r.v))
				}
			}
		}
		if kind == "LEFT SEMI" && matches > 0 || (kind == "LEFT" || kind == "FULL") && matches == 0 {
			lines = append(lines, csvRow(l.v, null))
		}
	}
	for _, r := range right {
		if (kind == "RIGHT" || kind == "FULL") && !matched[r] {
			lines = append(lines, csvRow(null, r.v))
		}
	}
	return lines
}

// withHotKey adds to each batch enough rows of one key to fill pages.
func withHotKey(r *rand.Rand, batches [][]event) [][]event {
	now := null
	for b, events := range batches {
		now = max(now, slices.MaxFunc(events, func(x, y event) int { return x.ts - y.ts }).ts)
		for i := range r.IntN(2) * r.IntN(200) {
			if now != null {
				batches[b] = append(batches[b], event{0, now - r.IntN(disorder+1), 1000*(b+1) + i})
			}
		}
	}
	return batches
}

// This covers what Spark gets wrong too: NULL keys in a full join, NULL times, and a left column compared with a constant.
func TestStreamJoinsMatchTheBatchAnswer(t *testing.T) {
	eachSeed(t, 60, func(t *testing.T, r *rand.Rand) {
		kind, on := []string{"INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI"}[r.IntN(5)], randomCondition(r)
		streams := [][][]event{randomBatches(r, 5), randomBatches(r, 5)}[:1+min(r.IntN(4), 1)]
		const end = 5000 // of a row that passes every filter, and so closes all before it
		for i := range streams {
			if r.IntN(3) == 0 {
				streams[i] = withHotKey(r, streams[i])
			}
			streams[i] = append(streams[i], []event{{1, end, 7 * end}})
		}
		partner := map[bool]string{true: "CAST(NULL AS INT)", false: "r.v"}[kind == "LEFT SEMI"]
		got := slices.Concat(runBatches(t, r, fmt.Sprintf(`
			SELECT l.v AS lv, %[1]s AS rv FROM a WATERMARK ts DELAY OF INTERVAL %[2]d SECONDS AS l
			%[3]s JOIN %[4]c WATERMARK ts DELAY OF INTERVAL %[2]d SECONDS AS r ON %[5]s`,
			partner, disorder+1, kind, 'a'+len(streams)-1, on.sql), sinks.Append, streams...)...)
		got = slices.DeleteFunc(got, func(line string) bool { return strings.Contains(line, csvRow(7*end)) })
		wantInAll(t, [][]string{got}, joined(kind, on, slices.Concat(streams[0][:5]...), slices.Concat(streams[len(streams)-1][:5]...)))
	})
}

func TestAHotJoinKeyMayBeLargerThanTheBudget(t *testing.T) {
	const rows = 400_000
	session := smallSession(t)
	ticks := session.ReadStream(rate.MicroBatch{RowsPerBatch: rows})
	left := ticks.SelectExpr("value DIV 100000000 AS k", "value AS v", "repeat(CAST(value AS STRING), 8) AS padding")
	right := ticks.Where("value % 200000 = 1").SelectExpr("value DIV 100000000 AS other")
	query := start(t, left.Join(right, fn.Expr("k = other"), arrowstream.Inner).WriteStream(noop.Sink{}).Trigger(arrowstream.Once()))
	must(t, query.Await(t.Context()))
	report, _ := query.LastProgress()
	state := report.StateOperators[0]
	if report.Sink.NumOutputRows != 2*rows || state.NumRowsTotal != rows+2 ||
		state.NumRowsUpdated != rows+2 || state.MemoryUsedBytes > 8<<20 {
		t.Errorf("got %d rows out, and the state %+v", report.Sink.NumOutputRows, state)
	}
}

func TestStateThatNeverExpiresCausesAWarning(t *testing.T) {
	var logged bytes.Buffer
	session := arrowstream.NewSession(arrowstream.Options{Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	must(t, session.ReadStream(newFeed(t, "k INT, ts TIMESTAMP")).WithWatermark("ts", time.Second).CreateTempView("a"))
	const halfBounded = "left rows for ever.*right rows until the watermark reaches ts#2.*bound each time"
	for query, want := range map[string]string{
		"SELECT * FROM a l JOIN a r ON l.k = r.k AND r.ts > l.ts":                      halfBounded,
		"SELECT DISTINCT ON (k) * FROM a":                                              "each key, for ever.*WITHIN WATERMARK",
		"SELECT k, count(*) FROM a GROUP BY k":                                         "each group, for ever.*group by a window",
		"SELECT * FROM a l JOIN a r ON l.k = r.k AND l.ts = r.ts":                      "^$",
		"SELECT count(*) FROM a":                                                       "^$",
		"SELECT k, count(*) FROM a GROUP BY k, window(ts, '1 minute'), 'with a bound'": "^$",
	} {
		logged.Reset()
		w := session.SQL(query).WriteStream(noop.Sink{}).Trigger(arrowstream.AvailableNow())
		if strings.Contains(query, "count") {
			w = w.OutputMode(sinks.Update)
		}
		must(t, start(t, w).Await(t.Context()))
		wantMatch(t, logged.String(), want)
	}
}

func TestJoinsOfStreamsThatCannotWorkAreRefused(t *testing.T) {
	session := newSession(t)
	must(t, session.ReadStream(newFeed(t, "k INT, ts TIMESTAMP")).WithWatermark("ts", time.Second).CreateTempView("a"))
	for join, want := range map[string]string{
		"JOIN a r ON l.k < r.k":                                        "1:19: .*needs an equality",
		"LEFT JOIN a r ON l.k = r.k AND l.k > 1":                       "left outer join of two streams cannot tell",
		"RIGHT JOIN a r ON l.k = r.k AND r.ts < l.ts":                  "right outer join of two streams cannot tell",
		"SEMI JOIN a r ON l.k = r.k AND r.ts < l.ts + INTERVAL 1 YEAR": "left semi join of two streams cannot tell",
	} {
		_, err := session.SQL("SELECT * FROM a l " + join).WriteStream(noop.Sink{}).Explain(t.Context())
		wantMatch(t, fmt.Sprint(err), want)
	}
}

// The second join reads either time of the first, whose rows it must never take for late.
func TestThreeStreamsMatchTheBatchAnswer(t *testing.T) {
	eachSeed(t, 12, func(t *testing.T, r *rand.Rand) {
		const end = 5000
		var streams [][][]event
		var tables []string
		for _, name := range []string{"a", "b", "c"} {
			batches, rows := randomBatches(r, 5), []string{}
			for _, e := range slices.Concat(batches...) {
				rows = append(rows, strings.ReplaceAll(fmt.Sprintf("(%d, timestamp_seconds(%d), %d)", e.k, e.ts, e.v), "-1", "NULL"))
			}
			streams = append(streams, append(batches, []event{{1, end, 7 * end}}))
			tables = append(tables, fmt.Sprintf("%s AS (SELECT * FROM VALUES %s AS t(k, ts, v))", name, strings.Join(rows, ", ")))
		}
		kind := func() string { return []string{"INNER", "LEFT", "RIGHT", "FULL"}[r.IntN(4)] }
		near := func(this, that string) string {
			return fmt.Sprintf("%[1]s.k = %[2]s.k AND %[1]s.ts BETWEEN %[2]s.ts - INTERVAL %[3]d SECONDS AND %[2]s.ts + INTERVAL %[4]d SECONDS",
				this, that, r.IntN(15), r.IntN(15))
		}
		query := fmt.Sprintf("SELECT x.v AS xv, y.v AS yv, z.v AS zv FROM a @ x %s JOIN b @ y ON %s %s JOIN c @ z ON %s",
			kind(), near("y", "x"), kind(), near("z", []string{"x", "y"}[r.IntN(2)]))
		watermarked := strings.ReplaceAll(query, "@", fmt.Sprintf("WATERMARK ts DELAY OF INTERVAL %d SECONDS AS", disorder+1))
		got := slices.Concat(runBatches(t, r, watermarked, sinks.Append, streams...)...)
		got = slices.DeleteFunc(got, func(line string) bool { return strings.Contains(line, csvRow(7*end)) })
		batchQuery := newSession(t).SQL("WITH " + strings.Join(tables, ", ") + " " + strings.ReplaceAll(query, "@", "AS"))
		wantInAll(t, [][]string{got}, csvOf(t, batchQuery)[1:])
	})
}

func TestDataFramesJoinStreams(t *testing.T) {
	for kind, want := range map[arrowstream.JoinType][]string{
		arrowstream.Inner: {"3,3", "3,3"}, arrowstream.LeftSemi: {"3"}, arrowstream.LeftOuter: {"1,", "3,3", "3,3"},
		arrowstream.RightOuter: {",2", "3,3", "3,3"}, arrowstream.FullOuter: {",2", "1,", "3,3", "3,3"},
	} {
		session := newSession(t)
		side := func(name string, keys ...int) arrowstream.DataFrame {
			rows := []string{fmt.Sprintf(`{"k": %d, "seconds": 900}`, 10*keys[0])} // closes the others
			for i, k := range keys {
				rows = append(rows, fmt.Sprintf(`{"k": %d, "seconds": %d}`, k, 100+i))
			}
			return session.ReadStream(newFeed(t, "k INT, seconds INT").add(t, rows...)).
				SelectExpr("k", "timestamp_seconds(seconds) AS ts").WithWatermark("ts", time.Second).As(name)
		}
		var printed bytes.Buffer
		both := side("l", 1, 3).Join(side("r", 2, 3, 3), fn.Expr("l.k = r.k AND r.ts BETWEEN l.ts AND l.ts + INTERVAL 5 SECONDS"), kind)
		w := both.Drop("ts").WriteStream(console.Sink{Output: &printed, Format: console.CSV})
		must(t, start(t, w.Trigger(arrowstream.AvailableNow())).Await(t.Context()))
		wantLines(t, slices.Sorted(slices.Values(strings.Fields(printed.String())[1:])), want...)
	}
}

// From the second batch on, the right rows go first. Each batch is a run of its own, and so also restores what the last evicted early.
func TestAJoinWithAHeavyLeftSideMatchesTheBatchAnswer(t *testing.T) {
	const rows = 70_000
	for _, kind := range []string{"INNER", "LEFT", "RIGHT"} {
		t.Run(kind, func(t *testing.T) {
			t.Chdir(t.TempDir())
			r := &release{T: t, workers: 2, now: time.Now()}
			query := func(from string) string {
				return fmt.Sprintf(`SELECT l.k, l.id AS l, r.id AS r
					FROM (SELECT id, IF(id %% 2 = 0, id DIV 200, -(id DIV 9)) AS k, ts FROM %[1]s) l
					%[2]s JOIN (SELECT id, id DIV 200 + id %% 7 - 3 AS k, ts FROM %[1]s WHERE id %% 199 = 0) r
					ON l.k = r.k AND r.ts BETWEEN l.ts - INTERVAL 500 SECONDS AND l.ts + INTERVAL 500 SECONDS`, from, kind)
			}
			r.put("pipeline.sql", `CREATE TABLE events (id BIGINT, ts TIMESTAMP) USING parquet OPTIONS (path 'in/*');
				CREATE TABLE result USING parquet OPTIONS (path 'out');
				INSERT INTO result `+query("STREAM(events) WATERMARK ts DELAY OF INTERVAL 1 SECOND"))
			for batch, trigger := range []arrowstream.Trigger{arrowstream.Once(), arrowstream.Once(), arrowstream.Drain()} {
				events := fmt.Sprintf("SELECT id, timestamp_seconds(id + 1) AS ts FROM range(%d, %d)", batch*rows, (batch+1)*rows)
				must(t, r.session().SQL(events).Write(t.Context(), parquet.Sink{Path: fmt.Sprint("in/", batch)}))
				r.runPipeline(trigger)
			}
			digest := func(of string) []string {
				return csvOf(t, r.session().SQL("SELECT count(*), count(l), count(r), bit_xor(xxhash64(k, l, r)) FROM ("+of+")"))
			}
			wantLines(t, digest("SELECT * FROM parquet.`out`"), digest(query("parquet.`in/*`"))...)
		})
	}
}

func TestAJoinKeyThatIsAFloatKeepsItsSign(t *testing.T) {
	session, printed := newSession(t), new(strings.Builder)
	must(t, session.ReadStream(newFeed(t, "k DOUBLE").add(t, `{"k":-0.0}`)).CreateTempView("a"))
	joined := session.SQL("SELECT l.k AS l, r.k AS r FROM a l JOIN (SELECT abs(k) AS k FROM a) r ON l.k = r.k")
	must(t, start(t, joined.WriteStream(console.Sink{Format: console.JSONL, Output: printed}).Trigger(arrowstream.Once())).Await(t.Context()))
	wantLines(t, strings.Fields(printed.String()), `{"l":-0.0,"r":0.0}`)
}
