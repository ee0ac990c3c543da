package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/console"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/sources/statestore"
)

// A version is a query over the views a and b, which are watermarked streams, and rawA and rawB, which are not.
type version struct {
	query string
	// columns is the schema of the streams. The default is plainColumns.
	columns string
	mode    sinks.Mode
}

const (
	plainColumns = "k INT, j INT, ts TIMESTAMP, v INT, f FLOAT, d DECIMAL(6,1), s STRUCT<x: INT>, " +
		"m MAP<STRING, INT>, l ARRAY<INT>, json STRING, batch INT"
	wideColumns = "extra STRING, k BIGINT, j BIGINT, ts TIMESTAMP, v BIGINT, f DOUBLE, d DECIMAL(12,3), s STRUCT<x: BIGINT>, " +
		"m MAP<STRING, BIGINT>, l ARRAY<BIGINT>, json STRING, batch INT"
	// editedAt is the first batch of input that an edited query reads.
	editedAt = 3
)

// grownColumns have one more struct field, which is NULL before editedAt.
var grownColumns = strings.Replace(wideColumns, "<x:", "<y: INT, x:", 1)

// A pipeline is a folder with two streams of JSON files and a checkpoint.
type pipeline struct {
	t   *testing.T
	dir string
	// runs counts the runs so far. Each uses a different number of workers, and every second one spills.
	runs int
	// rows is the number of rows in each batch.
	rows int
	zone string
	// accept is the setting arrowstream.accept.
	accept string
	logged bytes.Buffer
}

func newPipeline(t *testing.T) *pipeline { return &pipeline{t: t, dir: t.TempDir(), rows: 30} }

// feed adds a batch to each stream. Its rows depend only on its number, and none is late.
func (p *pipeline) feed(batch int) {
	for i, stream := range []string{"a", "b"} {
		r := rand.New(rand.NewPCG(uint64(batch), uint64(i)))
		var lines []byte
		for row := range p.rows {
			k, j, v, y := r.IntN(6), r.IntN(3), 1000*i+100*batch+row, "null"
			if batch >= editedAt {
				y = fmt.Sprint(row)
			}
			const format = `{"k":%d,"j":%d,"ts":%d,"v":%d,"f":%d.5,"d":%d.5,"s":{"x":%d,"y":%s},` +
				`"m":{"n":%d},"l":[%d,%d],"json":"{\"x\":%d}","batch":%d}` + "\n"
			lines = fmt.Appendf(lines, format,
				k, j, 100+10*batch+r.IntN(14), v, k, j, k, y, j, k, j, k, batch)
		}
		must(p.t, os.MkdirAll(filepath.Join(p.dir, stream), 0o700))
		must(p.t, os.WriteFile(filepath.Join(p.dir, stream, fmt.Sprintf("%03d.json", batch)), lines, 0o600))
	}
}

func (p *pipeline) checkpoint() string { return filepath.Join(p.dir, "checkpoint") }

func (p *pipeline) session() *arrowstream.Session {
	p.runs++
	return arrowstream.NewSession(arrowstream.Options{
		Workers: 1 + p.runs%3, BatchRows: 16, MemoryLimit: int64(p.runs % 2), SpillDir: p.dir, Allocator: columntest.Allocator(p.t),
		Sources: append(files.Connectors(), statestore.Connector()), Logger: slog.New(slog.NewTextHandler(&p.logged, nil)),
	})
}

func (p *pipeline) writer(v version, sink sinks.Sink) arrowstream.Writer {
	session := p.session()
	_, err := session.Script("", "SET spark.sql.session.timeZone = "+cmp.Or(p.zone, "UTC"), nil)
	must(p.t, cmp.Or(err, session.Set("arrowstream.accept", p.accept)))
	for _, stream := range []string{"a", "b"} {
		_, err := session.Script("", fmt.Sprintf(`
			CREATE TABLE %[1]sFiles (%[2]s) USING json OPTIONS (path '%[3]s');
			CREATE TEMPORARY VIEW raw%[1]s AS SELECT * FROM STREAM(%[1]sFiles);
			CREATE TEMPORARY VIEW %[1]s AS SELECT * FROM raw%[1]s WATERMARK ts DELAY OF INTERVAL 15 SECONDS`,
			stream, cmp.Or(v.columns, plainColumns), filepath.ToSlash(filepath.Join(p.dir, stream))), nil)
		must(p.t, err)
	}
	return session.SQL(v.query).WriteStream(sink).OutputMode(cmp.Or(v.mode, sinks.Append)).
		Checkpoint(p.checkpoint()).Trigger(arrowstream.AvailableNow())
}

// run feeds some batches, with a run after each, and returns the sorted rows of them all.
func (p *pipeline) run(v version, batches ...int) []string {
	p.t.Helper()
	var printed bytes.Buffer
	for _, batch := range batches {
		p.feed(batch)
		must(p.t, start(p.t, p.writer(v, console.Sink{Output: &printed, Format: console.JSONL})).Await(p.t.Context()))
	}
	return slices.Sorted(slices.Values(strings.Fields(printed.String())))
}

// acceptRefusal expects a version to be refused, and accepts that refusal in all later runs.
func (p *pipeline) acceptRefusal(v version, pattern string) {
	p.t.Helper()
	_, err := p.writer(v, console.Sink{Output: &bytes.Buffer{}}).CheckCheckpoint(p.t.Context())
	wantMatch(p.t, fmt.Sprint(err), pattern+".*--accept")
	p.accept = acceptCode(err)
}

func (p *pipeline) files() map[string]string {
	contents := map[string]string{}
	must(p.t, filepath.WalkDir(p.checkpoint(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		contents[path] = string(data)
		return err
	}))
	return contents
}

func appending(query string) version  { return version{query: query} }
func updating(query string) version   { return version{query: query, mode: sinks.Update} }
func completing(query string) version { return version{query: query, mode: sinks.Complete} }

func (v version) over(columns string) version {
	v.columns = columns
	return v
}

// with returns v with each old text replaced by the new one after it.
func (v version) with(oldNew ...string) version {
	v.query = strings.NewReplacer(oldNew...).Replace(v.query)
	return v
}

var (
	totals   = updating("SELECT k, j, min(v) lo, max(v) hi FROM rawA GROUP BY k, j")
	windowed = appending("SELECT window.end, k, j, min(v) lo, max(v) hi FROM a GROUP BY window(ts, '20 seconds'), k, j")
	sliding  = windowed.with("'20 seconds'", "'25 seconds', '10 seconds'")
	sessions = windowed.with("window.end", "session_window.end", "window(ts, '20 seconds')", "session_window(ts, '4 seconds')")
	lookup   = updating("SELECT id, max(v) hi FROM rawA JOIN range(6) ON k = id GROUP BY id")
	lowRows  = appending("SELECT v FROM rawA WHERE v % 100 < 1")
	highRows = appending("SELECT v FROM rawA WHERE v % 100 > 28")
	// hotJoin has one key, whose rows overflow into pages.
	hotJoin  = appending("SELECT l.v, r.f FROM rawA l JOIN rawB r ON l.batch * 0 = r.batch * 0 AND l.v + 1000 > r.v + l.k * r.k + 390")
	distinct = appending("SELECT DISTINCT ON (k, j) WITHIN WATERMARK k, j, v, ts FROM a")
	leftJoin = appending("SELECT a.v av, b.v bv FROM a LEFT JOIN b " +
		"ON a.k = b.k AND a.j = b.j AND b.ts BETWEEN a.ts AND a.ts + INTERVAL 9 SECONDS")
)

func TestEditsThatKeepTheState(t *testing.T) {
	type edit struct {
		before, after version
		// model is a query that gives the expected rows without being edited. The default is after.
		model   version
		warning string
		// refusal, if set, must be accepted first.
		refusal string
		// rows, if set, are enough in each batch for its state to be saved as a delta.
		rows int
	}
	const since = " FILTER (WHERE batch >= 3)"
	edits := map[string]edit{}
	for name, v := range map[string]version{"totals": totals, "windows": windowed, "sliding windows": sliding, "sessions": sessions} {
		edits[name+": min and max swapped"] = edit{before: v, after: v.with("min(v) lo, max(v) hi", "max(v) lo, min(v) hi")}
		edits[name+": keys reordered and widened"] = edit{before: v, after: v.with("k, j", "j, k").over(wideColumns)}
		many := v.with("k, j", "v % 400, j")
		edits[name+": a chain of deltas"] = edit{
			before: many, after: many.with("v % 400, j", "j, v % 400", "min(v) lo, ", "").over(wideColumns), rows: 600,
		}
		edits[name+": aggregates come and go"] = edit{
			before: v, after: v.with("min(v) lo", "avg(v) x, count(*) y, stddev(j * 0) z"), refusal: `avg\(v\) is new`,
			model: v.with("min(v) lo", "avg(v)"+since+" x, count(*)"+since+" y, stddev(j * 0)"+since+" z"),
		}
	}
	for name, v := range map[string]version{
		"values": totals.with("min(v) lo",
			"sum(v) a, avg(v) b, sum(d) c, avg(d) e, max(f) g, min(d) h, collect_set(j) i, first(s) n, last(m) o, max_by(l, v) p, median(v) q"),
		"rare types": updating(`SELECT NULL AS a, make_dt_interval(0, j) b, make_ym_interval(j) c, binary(json) e,
			date(ts) g, CAST(ts AS TIMESTAMP_NTZ) h, struct() i,
			named_struct('a b', k, 'a b', j) o, first(make_interval(j)) p, max(NULL) q, sum(make_ym_interval(j)) r, avg(make_dt_interval(v)) t,
			covar_pop(j, j) > 1 u, bit_or(v) w, mode(v, true) x, try_sum(v) y, listagg(json) z FROM rawA GROUP BY 1, 2, 3, 4, 5, 6, 7, 8`),
		"keys":        updating("SELECT f, d, s, l, m, count(*) n FROM rawA GROUP BY f, d, s, l, m"),
		"expressions": updating("SELECT k + 1 AS n, sum(v * 2) a, count_if(v > 20) b, sum(f * 2) c FROM rawA GROUP BY k + 1"),
		"distinct":    distinct,
		"join":        leftJoin.with("b.v bv", "b.d, b.s, a.m, a.l"),
	} {
		edits["widened "+name] = edit{before: v, after: v.over(wideColumns)}
	}
	widenedKeys := edits["widened keys"]
	widenedKeys.refusal = "the key f is widened from float to double"
	edits["widened keys"] = widenedKeys
	both := func(v version, first, second string) version { return v.with(v.query, first+" UNION ALL "+second) }
	even, odd := windowed.with("FROM a", "FROM a WHERE v % 2 = 0").query, windowed.with("FROM a", "FROM a WHERE v % 2 = 1").query
	ofB := windowed.with("FROM a", "FROM b").query
	parsed := updating("SELECT from_json(json, 'x INT').x, count(*) n FROM rawA GROUP BY 1")
	byTime := updating("SELECT ts, k, count(*) n FROM rawA GROUP BY ts, k")
	byKey := appending("SELECT l.k, r.j, l.v lv, r.v rv FROM rawA l JOIN rawB r ON l.k = r.j AND (l.v + r.v + l.k) % 40 = 0")
	maps.Copy(edits, map[string]edit{
		"one side's join key widened": {before: byKey, after: byKey.over(strings.Replace(plainColumns, "j INT", "j BIGINT", 1)), rows: 200},
		"renamed and crossed columns": {
			before: totals, after: updating("SELECT j, k, min(w) lo, max(w) hi FROM (SELECT k AS j, j AS k, v AS w FROM rawA) GROUP BY k, j"),
		},
		"a new filter": {
			before: totals, after: totals.with("rawA", "rawA WHERE v % 3 = 0"), model: totals.with("rawA", "rawA WHERE v % 3 = 0 OR batch < 3"),
		},
		"a new struct field": {
			before: totals.with("min(v)", "first(s)", "max(v)", "max(s.x)"),
			after:  totals.with("min(v)", "first(s)", "max(v)", "max(s.x)").over(grownColumns),
		},
		"a new field in from_json":     {before: parsed, after: parsed.with("x INT", "y STRING, x BIGINT")},
		"a new struct field in a join": {before: leftJoin.with("a.v av", "a.s"), after: leftJoin.with("a.v av", "a.s").over(grownColumns)},
		"a new column in a join": {
			before: leftJoin, after: leftJoin.with("a.v av", "a.f, a.v av"), model: leftJoin.with("a.v av", "if(a.batch >= 3, a.f, NULL) f, a.v av"),
			refusal: "left side's f is new",
		},
		"reordered keys of a join": {before: leftJoin, after: leftJoin.with("a.k = b.k AND a.j = b.j", "b.j = a.j AND a.k = b.k")},
		"a hot key of a join":      {before: hotJoin, after: hotJoin.with("l.v, r.f", "r.f, l.v").over(wideColumns)},
		"a replaced static table": {
			before: lookup, after: lookup.with("range(6)", "range(7)"),
		},
		"reordered distinct keys":      {before: distinct, after: distinct.with("(k, j)", "(j, k)")},
		"reordered branches":           {before: both(windowed, windowed.query, ofB), after: both(windowed, ofB, windowed.query)},
		"reordered filtered branches":  {before: both(windowed, even, odd), after: both(windowed, odd, even)},
		"one branch's filter changed":  {before: both(windowed, even, odd), after: both(windowed, even, odd).with("% 2 = 1", "% 2 <> 0")},
		"a new watermark":              {before: byTime, after: byTime.with("rawA", "a")},
		"from complete to update mode": {before: completing(totals.query), after: totals},
		"a higher limit":               {before: appending("SELECT v FROM rawA LIMIT 100"), after: appending("SELECT v, k FROM rawA LIMIT 130")},
		"a longer delay": {
			before: totals.with("rawA", "a"), after: totals.with("rawA", "rawA WATERMARK ts DELAY OF INTERVAL 1 HOUR"),
		},
		"a source removed": {
			before: totals.with("rawA", "(SELECT k, j, v FROM rawA UNION ALL SELECT j, k, v FROM rawB)"),
			after:  totals.with("rawA", "(SELECT j k, k j, v FROM rawB)"),
			model:  totals.with("rawA", "(SELECT k, j, v FROM rawA WHERE batch < 3 UNION ALL SELECT j, k, v FROM rawB)"),
		},
		"a source added": {
			before: totals, after: totals.with("rawA", "(SELECT j k, k j, v FROM rawB WHERE batch >= 3 UNION ALL SELECT k, j, v FROM rawA)"),
			warning: "does not know the source",
		},
	})
	for name, e := range edits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			edited, unedited, model := newPipeline(t), newPipeline(t), cmp.Or(e.model, e.after)
			edited.rows, unedited.rows = cmp.Or(e.rows, edited.rows), cmp.Or(e.rows, edited.rows)
			edited.run(e.before, 0, 1, 2)
			unedited.run(model, 0, 1, 2)
			want := unedited.run(model, editedAt, 4, 20)
			if len(want) == 0 {
				t.Fatal("the model gives no rows")
			}
			if e.refusal != "" {
				edited.acceptRefusal(e.after, e.refusal)
			}
			wantLines(t, edited.run(e.after, editedAt, 4, 20), want...)
			logged := edited.logged.String()
			if warning := cmp.Or(e.warning, e.refusal); warning != "" {
				wantMatch(t, logged, warning)
			} else if strings.Contains(logged, "is new") {
				t.Errorf("it warns: %s", logged)
			}
		})
	}
}

func TestEditsThatAreRefused(t *testing.T) {
	filtered := func(first, second int) version {
		branch := windowed.with("FROM a", "FROM a WHERE v > %d").query
		return appending(fmt.Sprintf(branch+" UNION ALL "+branch, first, second))
	}
	byStruct := updating("SELECT s, count(*) FROM rawA GROUP BY s")
	inner := appending("SELECT a.v av, b.v bv FROM a JOIN b ON a.k = b.k")
	for name, e := range map[string]struct {
		before, after version
		want          string
	}{
		"a new key":            {totals, totals.with("k, j", "k, j, f"), `^1:\d+: .*the key f is new`},
		"a key less":           {totals, totals.with("k, j", "k"), "the key j is gone"},
		"a key defined anew":   {totals, totals.with("rawA", "(SELECT k + 1 k, j, v FROM rawA)"), `the key \+\(k, 1\) is new`},
		"a new field in a key": {byStruct, byStruct.over(grownColumns), "the key s is stored as struct<x:int>"},
		"a narrowed key":       {totals.over(wideColumns), totals, "the key k is stored as bigint, which cannot become int"},
		"a narrowed value": {
			totals.with("k, j", "batch").over(wideColumns), totals.with("k, j", "batch"), `min\(v\) is stored as bigint`,
		},
		"another window":         {windowed, windowed.with("20 sec", "30 sec"), "it had windows of 20s, and now has windows of 30s"},
		"another slide":          {windowed, sliding, "now has windows of 25s every 10s"},
		"order in a pane":        {sliding, sliding.with("min(v)", "first(v)"), "depends on the order of rows"},
		"another gap":            {sessions, sessions.with("4 sec", "5 sec"), "another time or gap"},
		"other distinct keys":    {distinct, distinct.with("(k, j)", "(k)"), "the key j is gone"},
		"another join type":      {leftJoin, leftJoin.with("LEFT", "INNER"), "its type was left outer, and is now inner"},
		"other bounds of a join": {leftJoin, leftJoin.with("9 SEC", "20 SEC"), "its left rows were kept until"},
		"swapped sides":          {inner, inner.with("a JOIN b", "b JOIN a"), "its left side reads what its right side did"},
		"a new operator": {
			windowed, windowed.with("FROM a", "FROM (SELECT DISTINCT ON (v, ts) * FROM a)"), "deduplicate .* the operator is new",
		},
		"an operator less":   {distinct, appending("SELECT * FROM a"), "a stateful operator is gone"},
		"append to update":   {windowed, updating(windowed.query), "from append to update mode would lose or repeat"},
		"update to complete": {updating(windowed.query), completing(windowed.query), "lack the groups"},
		"no more eviction": {
			updating(windowed.query), updating(windowed.with("FROM a", "FROM rawA").query), "would now be kept for good",
		},
		"similar operators, both new": {filtered(1, 2), filtered(3, 4), "cannot be told from a similar operator"},
		"a reading put first": {
			lowRows, appending(highRows.query + " UNION ALL " + lowRows.query), "readings of json.* were 1, and are now 2",
		},
		"a like reading added":       {lowRows, appending(lowRows.query + " UNION ALL " + lowRows.query), "go on from another's place"},
		"similar operators, shifted": {filtered(1, 2), filtered(2, 3), "cannot be told from a similar operator"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPipeline(t)
			p.run(e.before, 0)
			p.feed(1)
			before, w := p.files(), p.writer(e.after, console.Sink{Output: &bytes.Buffer{}})
			_, dryErr := w.CheckCheckpoint(t.Context())
			_, err := w.Start(t.Context())
			wantMatch(t, fmt.Sprint(err), e.want+".*undo the change")
			wantLines(t, []string{fmt.Sprint(dryErr)}, fmt.Sprint(err))
			if !maps.Equal(p.files(), before) {
				t.Error("the checkpoint has changed")
			}
		})
	}
}

func TestScansOfOneSourceKeepTheirOffsets(t *testing.T) {
	p, both := newPipeline(t), appending(lowRows.query+" UNION ALL "+highRows.query)
	p.run(lowRows, 0)
	wantLines(t, p.run(both, 1), `{"v":100}`, `{"v":129}`, `{"v":29}`)
	for _, moved := range []version{highRows, appending(highRows.query + " UNION ALL " + lowRows.query)} {
		_, err := p.writer(moved, noop.Sink{}).CheckCheckpoint(t.Context())
		wantMatch(t, fmt.Sprint(err), "go on from another's place")
	}
	wantLines(t, p.run(lowRows, 2), `{"v":200}`)

	inStep := newPipeline(t)
	inStep.run(both, 0)
	wantLines(t, inStep.run(highRows, 1), `{"v":129}`)
}

func TestAnotherTimeZoneMustBeAccepted(t *testing.T) {
	p := newPipeline(t)
	p.run(totals, 0)
	p.zone = "Asia/Tokyo"
	p.acceptRefusal(totals, "time zone was UTC")
	p.run(totals, 1, 2)
	logged := p.logged.String()
	if strings.Count(logged, "time zone was") != 1 || !strings.Contains(logged, "was UTC, and is now Asia/Tokyo") {
		t.Errorf("it logs: %s", logged)
	}
}

func TestAnEditWhoseFirstBatchFailsCanBeRunAgainOrUndone(t *testing.T) {
	for _, v := range []version{totals, sessions, leftJoin} {
		edited, unedited := v.over(wideColumns), newPipeline(t)
		unedited.run(v, 0, 1)
		want := unedited.run(v, 2, 20)
		for _, then := range []version{edited, v} {
			p := newPipeline(t)
			p.run(v, 0, 1)
			p.fail(edited, 2)
			wantLines(t, p.run(then, 2, 20), want...)
		}
	}
}

func TestAnAggregateThatComesBackIsNew(t *testing.T) {
	p, both := newPipeline(t), completing("SELECT count(*) n, min(v) lo FROM rawA")
	p.run(both, 0)
	p.run(both.with(", min(v) lo", ""), 1)
	p.acceptRefusal(both, `min\(v\) is new`)
	wantLines(t, p.run(both, 2), `{"n":90,"lo":200}`)
}

// fail leaves a batch logged, and not committed.
func (p *pipeline) fail(v version, batch int) {
	p.feed(batch)
	down := errors.New("the sink is down")
	failing := foreach.Batch(func(context.Context, int64, arrow.RecordBatch) error { return down })
	if err := start(p.t, p.writer(v, failing)).Await(p.t.Context()); !errors.Is(err, down) {
		p.t.Fatal(err)
	}
}

func TestALoggedBatchIsReplayedAfterAnEdit(t *testing.T) {
	p, count := newPipeline(t), completing("SELECT count(*) n FROM rawA")
	p.run(count, 0)
	p.fail(count, 1)
	edited := count.with("count(*) n", "min(v) lo, count(*) n").over(wideColumns)
	p.acceptRefusal(edited, `min\(v\) is new`)
	wantLines(t, p.run(edited, 2), `{"lo":100,"n":60}`, `{"lo":100,"n":90}`)
}

func TestALoggedBatchSkipsNoRowsOfASourceThatComesBack(t *testing.T) {
	p, one := newPipeline(t), completing("SELECT count(*) n FROM rawA")
	both := one.with("rawA", "(SELECT k FROM rawA UNION ALL SELECT k FROM rawB)")
	p.run(both, 0)
	p.fail(both, 1)
	wantLines(t, p.run(one, 1), `{"n":90}`)
	wantLines(t, p.run(both, 1), `{"n":120}`)
}

func TestReorderedWatermarkClausesKeepTheirTimes(t *testing.T) {
	const ahead = "SELECT ts FROM rawA WATERMARK ts DELAY OF INTERVAL 0 SECONDS"
	const behind = "SELECT ts FROM rawB WATERMARK ts DELAY OF INTERVAL 60 SECONDS"
	watermark := func(first, second string) string {
		p := newPipeline(t)
		p.run(appending(ahead+" UNION ALL "+behind), 0)
		// Only the stream that is behind moves on, and past the other.
		p.feed(20)
		must(t, os.Remove(filepath.Join(p.dir, "a", "020.json")))
		edited := appending(first + " UNION ALL " + second)
		must(t, start(t, p.writer(edited, noop.Sink{})).Await(t.Context()))
		p.feed(21)
		query := start(t, p.writer(edited, noop.Sink{}))
		must(t, query.Await(t.Context()))
		report, _ := query.LastProgress()
		return fmt.Sprint(report.EventTime.Watermark.Unix())
	}
	wantLines(t, []string{watermark(ahead, behind), watermark(behind, ahead)}, "113", "113")
}

func TestADryRunReportsWhatIsKeptAndWritesNothing(t *testing.T) {
	p := newPipeline(t)
	p.run(totals, 0)
	before := p.files()
	edited := totals.with("max(v)", "sum(v)").over(wideColumns)
	p.acceptRefusal(edited, `sum\(v\) is new`)
	notes, err := p.writer(edited, noop.Sink{}).CheckCheckpoint(t.Context())
	must(t, err)
	wantLines(t, notes, "the query resumes after batch 0",
		"aggregate keeps its state: aggregate of [min(v), sum(v)] by [k, j]",
		"aggregate: the key k is widened from int to bigint",
		"aggregate: the key j is widened from int to bigint",
		"aggregate: min(v) is widened from int to bigint",
		"aggregate: sum(v) is new, so it starts empty and counts only the rows from now on",
		"aggregate: the state of max(v) is dropped")
	if !maps.Equal(p.files(), before) {
		t.Error("the checkpoint has changed")
	}
}

// Checkpoints hold these signatures, so a release that changed one would lose their state.
func TestSignaturesNeverChange(t *testing.T) {
	for aggregate, want := range map[string]string{
		"count(1)":                           "count()",
		"mean(V + 1.50)":                     "avg(+(v, 1.5))",
		"count_if(k IN (1, 2) OR NOT j > 1)": "count_if(or(in(k, 1, 2), <=(j, 1)))",
		"max(s.x) FILTER (WHERE json = 'a')": `max(s.x where =(json, "a"))`,
		"min(CAST(f AS INT))":                "min(cast(f as integer))",
		"max(transform(l, n -> n * k))":      "max(transform(l, lambda(*($0, k))))",
		"sum(CASE WHEN k > 0 THEN v END)":    "sum(case(>(k, 0), v, null))",
		"approx_count_distinct(k)":           "approx_count_distinct(k as int, 0.05)",
		"max(ts + INTERVAL 1 SECOND)":        `max(+(ts, "INTERVAL '01' SECOND"))`,
		"first(v)":                           "first(v, true)",
	} {
		p, v := newPipeline(t), completing("SELECT "+aggregate+" FROM rawA")
		p.run(v, 0)
		notes, err := p.writer(v, noop.Sink{}).CheckCheckpoint(t.Context())
		must(t, err)
		wantLines(t, notes[1:], "aggregate keeps its state: aggregate of ["+want+"]")
	}
}
