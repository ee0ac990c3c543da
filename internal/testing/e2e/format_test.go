package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/tools/txtar"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/testing/fixture"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/console"
	deltasink "github.com/arrowstream/arrowstream/sinks/delta"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sinks/textfile"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/delta"
	"github.com/arrowstream/arrowstream/sources/files"
	"github.com/arrowstream/arrowstream/sources/rate"
)

// A release runs queries in a fixture's folder. The release that writes and the one that resumes have
// different clocks and different numbers of workers, so that the state must be repartitioned.
type release struct {
	*testing.T
	workers int
	now     time.Time
	printed strings.Builder
}

// checkFormat is fixture.Check for two releases.
func checkFormat(t *testing.T, name string, write, resume func(*release)) {
	began := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	fixture.Check(t, name,
		func(t *testing.T) { write(&release{T: t, workers: 3, now: began}) },
		func(t *testing.T) { resume(&release{T: t, workers: 2, now: began.Add(time.Hour)}) })
}

func (r *release) session() *arrowstream.Session {
	return arrowstream.NewSession(arrowstream.Options{
		Workers: r.workers, Clock: func() time.Time { return r.now }, Logger: slog.New(slog.DiscardHandler),
		Sources: slices.Concat(files.Connectors(), rate.Connectors(), []sources.Connector{delta.Connector()}),
		Sinks:   append(textfile.Connectors(), parquet.Connector(), deltasink.Connector(), console.Connector(&r.printed)),
	})
}

func (r *release) put(name, text string) {
	must(r, os.MkdirAll(filepath.Dir(name), 0o777))
	must(r, os.WriteFile(".staged", []byte(text), 0o666))
	must(r, os.Rename(".staged", name))
}

func (r *release) run(w arrowstream.Writer) error {
	query, err := w.Checkpoint("checkpoint").Trigger(arrowstream.AvailableNow()).Start(r.Context())
	if err != nil {
		return err
	}
	return query.Await(r.Context())
}

func (r *release) runPipeline(trigger arrowstream.Trigger) {
	script, err := os.ReadFile("pipeline.sql")
	must(r, err)
	pipeline, err := r.session().Pipeline("pipeline.sql", string(script), nil)
	must(r, err)
	running, err := pipeline.Checkpoint("checkpoint").Trigger(trigger).Start(r.Context())
	must(r, err)
	must(r, running.Await(r.Context()))
}

func (r *release) screen() sinks.Sink { return console.Sink{Format: console.JSONL, Output: &r.printed} }

// wantPrinted compares lines in any order.
func (r *release) wantPrinted(want ...string) {
	r.Helper()
	got := strings.Split(strings.TrimSpace(r.printed.String()), "\n")
	wantLines(r.T, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
	r.printed.Reset()
}

func (r *release) wantTable(table string, want ...string) {
	r.Helper()
	must(r, r.session().SQL("SELECT * FROM "+table).Write(r.Context(), r.screen()))
	r.wantPrinted(want...)
}

// A case has pipeline.sql, and the input files that come "before" and "after" the fixture is saved. Each of the
// former is removed once it is read, so only the checkpoint remembers it. A "want" has what is printed, or in a table.
func TestFormatOfPipelines(t *testing.T) {
	cases, err := filepath.Glob("testdata/format/*.txtar")
	if err != nil || cases == nil {
		t.Fatal("there are no cases", err)
	}
	for _, file := range cases {
		archive, err := txtar.ParseFile(file)
		must(t, err)
		each := func(prefix string, do func(name, text string)) {
			for _, section := range archive.Files {
				if name, ok := strings.CutPrefix(section.Name, prefix); ok {
					do(name, string(section.Data))
				}
			}
		}
		write := func(r *release) {
			each("pipeline.sql", func(_, script string) { r.put("pipeline.sql", script) })
			each("before ", func(name, _ string) { must(r, os.MkdirAll(filepath.Dir(name), 0o777)) })
			each("before ", func(name, rows string) {
				r.put(name, rows)
				r.runPipeline(arrowstream.AvailableNow())
				must(r, os.Remove(name))
			})
		}
		resume := func(r *release) {
			each("after ", r.put)
			r.runPipeline(arrowstream.Drain())
			each("want ", func(table, rows string) {
				want := strings.Split(strings.TrimSpace(rows), "\n")
				if table == "printed" {
					r.wantPrinted(want...)
				} else {
					r.wantTable(table, want...)
				}
			})
		}
		name := strings.TrimSuffix(filepath.Base(file), ".txtar")
		t.Run(name, func(t *testing.T) { checkFormat(t, name, write, resume) })
	}
}

func TestFormatOfGoState(t *testing.T) {
	type (
		Visit struct {
			User, Page string
			TS         time.Time
		}
		Trail struct {
			Pages []string
			First *time.Time
		}
		Habits struct {
			Count  arrowstream.ValueState[int]
			Recent arrowstream.ListState[string]
			Pages  arrowstream.MapState[string, int]
		}
	)
	trail := func(user string, visits []Visit, state *arrowstream.GroupState[Trail]) ([]string, error) {
		kept, _ := state.Get()
		if state.TimedOut() {
			state.Remove()
			return []string{fmt.Sprint(user, " saw ", kept.Pages, " from ", kept.First.Unix())}, nil
		}
		for _, visit := range visits {
			kept.Pages = append(kept.Pages, visit.Page)
			if kept.First == nil {
				kept.First = &visit.TS
			}
			state.SetTimeoutTimestamp(visit.TS.Add(time.Minute))
		}
		state.Update(kept)
		return nil, nil
	}
	habits := arrowstream.Processor[string, Visit, Habits, string]{
		Time: arrowstream.EventTime, TTL: map[string]time.Duration{"Recent": time.Minute, "Pages": 2 * time.Hour},
		OnRows: func(_ string, visits []Visit, h *Habits, timers *arrowstream.Timers) ([]string, error) {
			for _, visit := range visits {
				count, _ := h.Count.Get()
				h.Count.Set(count + 1)
				h.Recent.Append(visit.Page)
				h.Pages.Set(visit.Page, count)
				timers.Register(visit.TS.Add(time.Minute))
			}
			return nil, nil
		},
		OnTimer: func(user string, at time.Time, h *Habits, _ *arrowstream.Timers) ([]string, error) {
			count, _ := h.Count.Get()
			return []string{fmt.Sprint(user, " at ", at.Unix(), ": ", count, " ", h.Recent.Get(), " ", h.Pages.Len())}, nil
		},
	}
	letters := fn.Aggregator[string, struct{ Letters int }, int]{
		Add:    func(s *struct{ Letters int }, page string) error { s.Letters += len(page); return nil },
		Merge:  func(s *struct{ Letters int }, other struct{ Letters int }) { s.Letters += other.Letters },
		Result: func(s struct{ Letters int }) int { return s.Letters },
	}
	run := func(r *release) {
		session := r.session()
		must(r, session.Register(letters.Named("letters")))
		visits := session.ReadStream(files.Source{Format: files.JSON, Path: "in", Schema: "user STRING, page STRING, ts TIMESTAMP"}).
			WithWatermark("ts", 0)
		byUser := visits.GroupBy(fn.Col("user"))
		trails := arrowstream.FlatMapGroupsWithState(byUser, arrowstream.GroupStateOptions{Timeout: arrowstream.EventTime}, trail)
		must(r, r.run(trails.WriteStream(parquet.Sink{Path: "trails"}).And(
			arrowstream.TransformWithState(byUser, habits).WriteStream(parquet.Sink{Path: "habits"}),
			byUser.Agg(fn.Expr("letters(page) AS letters")).WriteStream(r.screen()).OutputMode(sinks.Update))))
	}
	checkFormat(t, "gostate", func(r *release) {
		r.put("in/1.json", `{"user":"ann","page":"home","ts":10}`+"\n"+`{"user":"bob","page":"cart","ts":11}`)
		run(r)
		must(r, os.Remove("in/1.json"))
	}, func(r *release) {
		r.put("in/2.json", `{"user":"ann","page":"pay","ts":20}`+"\n"+`{"user":"cy","page":"x","ts":1000}`)
		run(r)
		r.wantPrinted(`{"user":"ann","letters":7}`, `{"user":"cy","letters":1}`)
		r.wantTable("parquet.`trails`", `{"value":"ann saw [home pay] from 10"}`, `{"value":"bob saw [cart] from 11"}`)
		// An hour has passed, which ends the shorter TTL.
		r.wantTable("parquet.`habits`", `{"value":"ann at 70: 2 [pay] 2"}`, `{"value":"ann at 80: 2 [pay] 2"}`, `{"value":"bob at 71: 1 [] 1"}`)
	})
}

// The state is a snapshot that was merged in the background, a delta in a file, and a delta in its commit.
func TestFormatOfASnapshotAndDeltas(t *testing.T) {
	const keys = 33_000 // a smaller state is saved whole
	counts := func(r *release) arrowstream.Writer {
		return r.session().SQL(`SET spark.sql.streaming.minBatchesToRetain = 1;
			CREATE TABLE t (least INT, most INT, text STRING) USING json OPTIONS (path 'in', cleanSource 'delete');
			SELECT key, count(*) AS times, length(max(text)) AS text
			FROM (SELECT explode(sequence(least, most)) AS key, text FROM STREAM(t)) GROUP BY key`).WriteStream(r.screen()).OutputMode(sinks.Update)
	}
	startsWithSnapshot := func() bool {
		names, _ := filepath.Glob("checkpoint/log/0*")
		return len(names) > 3 && slices.ContainsFunc(names[:3], func(name string) bool { return filepath.Ext(name) == ".snapshot" })
	}
	checkFormat(t, "snapshot", func(r *release) {
		must(r, os.Mkdir("in", 0o777))
		query, batch := start(r.T, counts(r).Checkpoint("checkpoint")), 0
		touch := func(least, most int, text string) {
			batch++
			r.put(fmt.Sprintf("in/%d.json", batch), fmt.Sprintf(`{"least":%d,"most":%d,"text":%q}`, least, most, text))
			must(r, query.ProcessAllAvailable(r.Context()))
		}
		for touch(1, keys, ""); !startsWithSnapshot() && batch < 1000; {
			touch(0, 0, "")
		}
		var noise strings.Builder
		for range 2200 {
			noise.WriteString(rand.Text())
		}
		touch(2, 2, noise.String())
		touch(3, 3, "inline")
		must(r, query.Stop(r.Context()))
		fixture.WantFiles(r.T, "checkpoint/log/*.snapshot", "checkpoint/log/*.state")
	}, func(r *release) {
		r.put("in/more.json", fmt.Sprintf(`{"least":1,"most":3} {"least":%d,"most":%d}`, keys, keys+1))
		must(r, r.run(counts(r)))
		r.wantPrinted(`{"key":1,"times":2,"text":0}`, `{"key":2,"times":3,"text":57200}`, `{"key":3,"times":3,"text":6}`,
			`{"key":33000,"times":2,"text":0}`, `{"key":33001,"times":1,"text":null}`)
	})
}

// The batch runs again over the same file and with the same clock, though another file has come since.
func TestFormatOfABatchThatIsLoggedAndNotCommitted(t *testing.T) {
	type total struct{ Sum, Hour int }
	totals := func(r *release, take foreach.Rows[total]) error {
		return r.run(r.session().SQL(`CREATE TABLE t (n INT) USING json OPTIONS (path 'in');
			SELECT sum(n) AS sum, max(hour(current_timestamp())) AS hour FROM STREAM(t)`).WriteStream(take).OutputMode(sinks.Complete))
	}
	checkFormat(t, "pending", func(r *release) {
		r.put("in/1.json", `{"n":1}`)
		must(r, totals(r, func(context.Context, int64, []total) error { return nil }))
		r.put("in/2.json", `{"n":2}`)
		fixture.WantCrash(r.T, totals(r, func(context.Context, int64, []total) error { return fixture.ErrCrash }))
		fixture.WantFiles(r.T, "checkpoint/log/*1.000002.offsets")
	}, func(r *release) {
		r.put("in/3.json", `{"n":4}`)
		must(r, totals(r, func(_ context.Context, id int64, rows []total) error {
			_, err := fmt.Fprintln(&r.printed, id, rows)
			return err
		}))
		r.wantPrinted("1 [{3 0}]", "2 [{7 1}]")
	})
}

// The source remembers files in a note and in its offset, and columns that it inferred. The sink has a batch to publish.
func TestFormatOfFiles(t *testing.T) {
	sink := parquet.Sink{Path: "out"}
	rows := func(r *release) arrowstream.DataFrame {
		return r.session().SQL("CREATE TABLE t USING json OPTIONS (path 'in', schemaEvolutionMode 'none'); SELECT * FROM STREAM(t)")
	}
	checkFormat(t, "files", func(r *release) {
		for n := range 64 {
			r.put(fmt.Sprintf("in/%d", n), `{"n":1}`)
		}
		must(r, r.run(rows(r).WriteStream(sink)))
		r.put("in/recent é.json", `{"n":100}`)
		must(r, r.run(rows(r).WriteStream(sink)))
		r.put("in/last.json", `{"n":1000}`)
		fixture.WantCrash(r.T, r.run(rows(r).WriteStream(fixture.Unpublished(sink, 2))))
		fixture.WantFiles(r.T, "checkpoint/sources/*/files-*", "checkpoint/sources/*/schema", "out/.staging-*/*", "out/.arrowstream-1.*")
	}, func(r *release) {
		r.put("in/more.json", `{"n":10000,"unknown":true}`)
		must(r, r.run(rows(r).WriteStream(sink)))
		r.wantTable("(SELECT count(*) AS rows, sum(n) AS n FROM parquet.`out`)", `{"rows":67,"n":11164}`)
		fixture.WantFiles(r.T, "out/part-*2-*")
	})
}

// A stream of one table is joined with another, and has a batch to publish in a third.
func TestFormatOfDelta(t *testing.T) {
	insert := func(r *release, table, rows string) {
		must(r, r.session().SQL("SELECT * FROM VALUES "+rows).Write(r.Context(), deltasink.Sink{Path: table}))
	}
	named := func(r *release) arrowstream.DataFrame {
		return r.session().SQL("SELECT n, name FROM STREAM(delta.`numbers`) JOIN delta.`names` USING (n)")
	}
	sink := deltasink.Sink{Path: "out", PartitionBy: []string{"name"}}
	checkFormat(t, "delta", func(r *release) {
		insert(r, "names", "(1, 'one'), (2, 'two') AS t(n, name)")
		insert(r, "numbers", "(1) AS t(n)")
		must(r, r.run(named(r).WriteStream(sink)))
		insert(r, "numbers", "(2) AS t(n)")
		fixture.WantCrash(r.T, r.run(named(r).WriteStream(fixture.Unpublished(sink, 1))))
	}, func(r *release) {
		r.wantTable("delta.`out`", `{"n":1,"name":"one"}`)
		insert(r, "names", "(3, 'three') AS t(n, name)")
		insert(r, "numbers", "(3) AS t(n)")
		must(r, r.run(named(r).WriteStream(sink)))
		r.wantTable("delta.`out`", `{"n":1,"name":"one"}`, `{"n":2,"name":"two"}`, `{"n":3,"name":"three"}`)
	})
}

func TestFormatOfRateByBatch(t *testing.T) {
	ticks := func(r *release) {
		df := r.session().ReadStream(rate.MicroBatch{RowsPerBatch: 2}).SelectExpr("value", "second(timestamp) AS second")
		must(r, r.run(df.WriteStream(r.screen())))
	}
	checkFormat(t, "rate-micro-batch", ticks, func(r *release) {
		ticks(r)
		r.wantPrinted(`{"value":2,"second":1}`, `{"value":3,"second":1}`)
	})
}

// The source follows the machine's clock, and a restart catches up on the years between, so only its first row is taken.
func TestFormatOfRate(t *testing.T) {
	ticks := func(r *release) arrowstream.DataFrame {
		return r.session().ReadStream(rate.Source{}).SelectExpr("concat(value, ' at ', unix_millis(timestamp))")
	}
	checkFormat(t, "rate", func(r *release) {
		// A bubble's clock starts in 2000, which is past on whatever machine resumes this.
		synctest.Test(r.T, func(t *testing.T) {
			inside := &release{T: t, workers: r.workers, now: r.now}
			must(t, inside.run(ticks(inside).WriteStream(inside.screen())))
		})
	}, func(r *release) {
		var got string
		first := foreach.Row[string](func(_ context.Context, row string) error {
			got = row
			return fixture.ErrCrash
		})
		fixture.WantCrash(r.T, start(r.T, ticks(r).WriteStream(first).Checkpoint("checkpoint")).Await(r.Context()))
		wantLines(r.T, []string{got}, "0 at 946684800000")
	})
}
