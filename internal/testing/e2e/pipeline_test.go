package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	deltasink "github.com/arrowstream/arrowstream/sinks/delta"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	deltasource "github.com/arrowstream/arrowstream/sources/delta"
	"github.com/arrowstream/arrowstream/sources/files"
)

func lakeSession(disk vfs.FS) *arrowstream.Session {
	return arrowstream.NewSession(arrowstream.Options{
		Workers:   2,
		Allocator: sharedBuffers,
		Sources:   append(files.Connectors(), deltasource.Connector()),
		Sinks:     []sinks.Connector{parquet.Connector(), deltasink.Connector()},
		Stores:    simulatedStores(foldersOn(disk)),
	})
}

const lakeInput = `
	SET spark.sql.warehouse.dir = sim://disk/lake;
	CREATE TABLE input (k INT, seconds INT, v INT, note STRING) USING csv OPTIONS (path 'sim://disk/in', header false, maxFilesPerTrigger 1);
	CREATE TEMPORARY VIEW events AS SELECT k, ts, v FROM STREAM(input) WATERMARK timestamp_seconds(seconds) AS ts DELAY OF INTERVAL 1 SECOND;`

// A lake is a script that is drained on a simulated disk, and the tables that it writes.
type lake struct {
	script  string
	tables  []string
	refresh []string
}

func (l lake) run(ctx context.Context, disk vfs.FS) error {
	p, err := lakeSession(disk).Pipeline("", lakeInput+l.script, nil)
	if err != nil {
		return err
	}
	if l.refresh != nil {
		p = p.FullRefresh(l.refresh...)
	}
	run, err := p.Checkpoint("sim://disk/checkpoint").Trigger(arrowstream.Drain()).Start(ctx)
	if err != nil {
		return err
	}
	return run.Await(ctx)
}

func (l lake) rows(t *testing.T, disk vfs.FS) (all [][]string) {
	for _, table := range l.tables {
		out := newPrinter("out")
		must(t, lakeSession(disk).SQL("SELECT * FROM "+table).Write(t.Context(), out))
		all = append(all, out.take())
	}
	return all
}

// crashEverywhere crashes a run on a copy of a disk at each sync in turn, by a kill or a power cut, and checks what is left.
func (l lake) crashEverywhere(t *testing.T, disk *vfs.MemFS, check func(t *testing.T, after vfs.FS)) {
	for first, m := range []fault{killed, powerCut} {
		t.Run(string(m), func(t *testing.T) {
			t.Parallel()
			stride, random := map[bool]int{true: 22, false: 2}[testing.Short()], rand.New(rand.NewPCG(1, 2))
			for at, triggered := first, true; triggered; at += stride {
				faulty := &faultyDisk{fault: m, at: at, syncsOnly: true, random: random, after: disk.CrashClone(vfs.CrashCloneCfg{})}
				if err := l.run(t.Context(), faulty.wrap()); err != nil && !errors.Is(err, errorfs.ErrInjected) {
					t.Fatalf("%s at sync %d is reported as: %v", m, at, err)
				}
				check(t, faulty.after)
				if t.Failed() {
					t.Fatalf("that was after %s at sync %d", m, at)
				}
				triggered = faulty.triggered()
			}
		})
	}
}

func lakeDisk(t *testing.T) *vfs.MemFS {
	return diskWith(t, [][]event{{{1, 10, 1}, {2, 14, 2}}, {{1, 21, 3}, {2, 22, 4}}, {{1, 3, 5}, {1, 30, 6}}})
}

func (l lake) wantExactAfterCrashes(t *testing.T, rows ...int) {
	faultFree := lakeDisk(t)
	must(t, l.run(t.Context(), faultFree))
	want := l.rows(t, faultFree)
	for i, table := range want {
		if len(table) != rows[i] {
			t.Fatalf("%s should have %d rows, and has\n%s", l.tables[i], rows[i], table)
		}
	}
	l.crashEverywhere(t, lakeDisk(t), func(t *testing.T, after vfs.FS) {
		must(t, l.run(t.Context(), after))
		if got := l.rows(t, after); !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("the tables have\n%s\nwant\n%s", got, want)
		}
	})
}

func TestACrashBetweenSinksLeavesEachExact(t *testing.T) {
	lake{script: `
		CREATE TABLE copies USING parquet OPTIONS (path 'sim://disk/copies');
		CREATE TABLE late USING delta OPTIONS (path 'sim://disk/late');
		CREATE TABLE sums USING delta OPTIONS (path 'sim://disk/sums', lateRowsTable 'late');
		CREATE TABLE shared USING delta OPTIONS (path 'sim://disk/shared');
		INSERT INTO copies SELECT * FROM events;
		INSERT INTO copies SELECT k, ts, -v AS v FROM events;
		INSERT INTO sums SELECT window.end, k, sum(v) AS v FROM events GROUP BY window(ts, '5 seconds'), k;
		INSERT INTO shared SELECT v FROM events WHERE k = 1;
		INSERT INTO shared SELECT v FROM events WHERE k = 2;`,
		tables: []string{"parquet.`sim://disk/copies`", "delta.`sim://disk/sums`", "delta.`sim://disk/late`", "delta.`sim://disk/shared`"},
	}.wantExactAfterCrashes(t, 12, 5, 1, 6)
}

var layers = lake{script: `
	CREATE MATERIALIZED VIEW gold AS SELECT k, sum(v) AS v FROM silver GROUP BY k;
	CREATE STREAMING TABLE silver (CONSTRAINT small EXPECT (v < 6) ON VIOLATION DROP ROW) AS SELECT * FROM STREAM bronze;
	CREATE STREAMING TABLE bronze AS SELECT k, v FROM events;`,
	tables: []string{"delta.`sim://disk/lake/bronze`", "delta.`sim://disk/lake/silver`", "delta.`sim://disk/lake/gold`"},
}

func TestACrashLeavesEachDatasetExact(t *testing.T) { layers.wantExactAfterCrashes(t, 6, 5, 2) }

func TestAnInterruptedFullRefreshIsAtomic(t *testing.T) {
	disk := lakeDisk(t)
	must(t, layers.run(t.Context(), disk))
	old, edited := layers.rows(t, disk), layers
	edited.script = strings.Replace(layers.script, "k, v FROM events", "k, v - 1 AS v FROM events", 1)
	fresh := lakeDisk(t)
	must(t, edited.run(t.Context(), fresh))
	want, refreshing := edited.rows(t, fresh), edited
	refreshing.refresh = []string{"bronze"}
	refreshing.crashEverywhere(t, disk, func(t *testing.T, after vfs.FS) {
		must(t, edited.run(t.Context(), after))
		if got := edited.rows(t, after); !slices.EqualFunc(got, want, slices.Equal) && !slices.EqualFunc(got, old, slices.Equal) {
			t.Errorf("the tables have\n%s\nwant\n%s\nor\n%s", got, want, old)
		}
	})
	must(t, refreshing.run(t.Context(), disk))
	if got := edited.rows(t, disk); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("after a whole refresh the tables have\n%s\nwant\n%s", got, want)
	}
}

func TestViewsFollowStreamsThatNeverEnd(t *testing.T) {
	dir, session := t.TempDir(), lakeSession(nil)
	must(t, os.Mkdir(filepath.Join(dir, "in"), 0o700))
	must(t, session.Set("spark.sql.warehouse.dir", dir))
	must(t, session.Set("in", filepath.Join(dir, "in")))
	p, err := session.Pipeline("", `
		CREATE TABLE input (v INT) USING csv OPTIONS (path '${in}');
		CREATE STREAMING TABLE bronze AS SELECT * FROM STREAM input;
		CREATE STREAMING TABLE silver (CONSTRAINT positive EXPECT (v > 0) ON VIOLATION FAIL UPDATE) AS SELECT * FROM STREAM bronze;
		CREATE MATERIALIZED VIEW total AS SELECT sum(v) AS v FROM silver;
		CREATE MATERIALIZED VIEW doubled AS SELECT 2 * v AS v FROM total`, nil)
	must(t, err)
	refreshed := make(chan struct{}, 100)
	run, err := p.OnProgress(func(r progress.Report) {
		if r.Name == "doubled" {
			refreshed <- struct{}{}
		}
	}).Start(t.Context())
	must(t, err)
	t.Cleanup(func() { _ = run.Stop(context.Background()) })
	ended := make(chan error, 1)
	go func() { ended <- run.Await(t.Context()) }()
	deliver := func(v int) {
		must(t, objstore.Put(t.Context(), objstore.Local(dir), fmt.Sprintf("in/%d.csv", v), fmt.Append(nil, v)))
	}
	await := func(want string) {
		for got := ""; got != want; got = csvOf(t, session.SQL("SELECT coalesce(v, 0) FROM doubled"))[1] {
			select {
			case <-refreshed:
			case err := <-ended:
				t.Fatalf("the pipeline ended with %v", err)
			}
		}
	}
	await("0")
	deliver(4)
	await("8")
	deliver(-1)
	wantMatch(t, fmt.Sprint(<-ended), `4:45: .*violates the constraint "positive": \{"v":-1\}`)
	if active := session.Streams().Active(); active != nil {
		t.Errorf("%s runs on after another flow has failed", active[0].Name())
	}
}

func TestScriptLeavesDatasetsToPipeline(t *testing.T) {
	const script = "CREATE MATERIALIZED VIEW one AS SELECT 1 AS v"
	session := newSession(t)
	_, err := session.Script("", script, nil)
	wantMatch(t, fmt.Sprint(err), "only as a whole pipeline.*hint: .*Session.Pipeline")
	_, err = session.Pipeline("", script, nil)
	wantMatch(t, fmt.Sprint(err), `no connector "delta".*hint: list the connector`)
	_, err = session.Table("one").Count(t.Context())
	wantMatch(t, fmt.Sprint(err), "TABLE_OR_VIEW_NOT_FOUND")
}
