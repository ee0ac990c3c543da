package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/rate"
)

// The tests here run on a simulated clock.

func TestTheContinuousTriggerWaitsForNoDiskAndLosesNoRow(t *testing.T) {
	type tick struct {
		Timestamp time.Time
		Value     int64
	}
	synctest.Test(t, func(t *testing.T) {
		var dead atomic.Bool
		session := sessionOn(arrowstream.Options{}, hooked(vfs.NewMem(), func(call, path string) error {
			if call == "commit" && strings.Contains(path, "/log/0") {
				time.Sleep(300 * time.Millisecond)
				if dead.Load() {
					return context.Canceled
				}
			}
			return nil
		}))
		var values []int64
		var slowest time.Duration
		var reports []progress.Report
		ticks := session.ReadStream(rate.Source{RowsPerSecond: 200})
		observed := ticks.Observe("seen", fn.Count(fn.Col("value")).As("n"))
		w := observed.WriteStream(foreach.Rows[tick](func(_ context.Context, _ int64, rows []tick) error {
			for _, row := range rows {
				values, slowest = append(values, row.Value), max(slowest, time.Since(row.Timestamp))
			}
			return nil
		})).And(ticks.WriteStream(noop.Sink{})).Checkpoint("sim://disk/checkpoint").Trigger(arrowstream.Continuous(time.Second)).
			OnProgress(func(report progress.Report) { reports = append(reports, report) })

		ctx, crash := context.WithCancel(t.Context())
		query, err := w.Start(ctx)
		must(t, err)
		time.Sleep(3202 * time.Millisecond)
		dead.Store(true)
		crash()
		if err := query.Await(t.Context()); !errors.Is(err, context.Canceled) || len(values) != 641 || slowest > 0 || len(reports) != 3 {
			t.Fatalf("ended with %v after %d rows, which took up to %v, and %d reports", err, len(values), slowest, len(reports))
		}

		values = nil
		dead.Store(false)
		query = start(t, w)
		time.Sleep(1500 * time.Millisecond)
		must(t, query.Stop(t.Context()))
		if values[0] != 401 || values[len(values)-1] != 400+int64(len(values)) {
			t.Errorf("after the crash came %d rows, from %d to %d", len(values), values[0], values[len(values)-1])
		}
		var total int64
		for i, r := range reports {
			total += r.NumInputRows
			if r.Sinks[1].NumOutputRows != r.NumInputRows || r.ObservedMetrics["seen"]["n"] != r.NumInputRows ||
				i > 0 && string(r.Sources[0].StartOffset) != string(reports[i-1].Sources[0].EndOffset) {
				t.Errorf("report %d is %+v", i, r)
			}
		}
		if want := values[len(values)-1] + 1; total != want {
			t.Errorf("the reports count %d rows of %d", total, want)
		}
	})
}

func TestTheContinuousTriggerIsRefusedWhereItIsUnsafe(t *testing.T) {
	session := sessionOn(arrowstream.Options{}, foldersOn(vfs.NewMem()))
	must(t, session.Set("arrowstream.trigger", "continuous=5s"))
	ticks := session.ReadStream(rate.Source{})
	_, err := ticks.WriteStream(noop.Sink{}).And(ticks.DropDuplicates("value").WriteStream(noop.Sink{})).Start(t.Context())
	wantMatch(t, fmt.Sprint(err), "keeps state cannot run with the continuous trigger")
	files := ticks.WriteStream(parquet.Sink{Path: "sim://disk/out"}).Checkpoint("sim://disk/checkpoint")
	_, err = files.Start(t.Context())
	wantMatch(t, fmt.Sprint(err), "may repeat rows.*takes each row exactly once.*use the default trigger")

	// The writer's own trigger wins, and a batch query has none.
	must(t, start(t, files.Trigger(arrowstream.Once())).Await(t.Context()))
	must(t, session.Range(0, 3).Write(t.Context(), parquet.Sink{Path: "sim://disk/table"}))
	for text, want := range map[string]string{
		"continuous=": "time between checkpoints", "continuous=0s": "time between checkpoints", "kontinuous=1s": `mean "continuous"`,
	} {
		wantMatch(t, fmt.Sprint(session.Set("arrowstream.trigger", text)), want)
	}
}

func TestAnIdleQueryWakesOnArrivalAndWritesNothing(t *testing.T) {
	for _, trigger := range []arrowstream.Trigger{{}, arrowstream.Continuous(time.Second)} {
		synctest.Test(t, func(t *testing.T) {
			var writes, delivered atomic.Int64
			session := sessionOn(arrowstream.Options{}, hooked(vfs.NewMem(), func(call, _ string) error {
				if call == "commit" {
					writes.Add(1)
				}
				return nil
			}))
			numbers := newFeed(t, "n INT")
			start(t, session.ReadStream(numbers).WriteStream(foreach.Batch(func(_ context.Context, _ int64, rows arrow.RecordBatch) error {
				delivered.Add(rows.NumRows())
				return nil
			})).Checkpoint("sim://disk/checkpoint").Trigger(trigger))
			for n := range int64(3) {
				time.Sleep(2 * time.Second)
				before := writes.Load()
				time.Sleep(time.Minute + 7*time.Millisecond)
				idle := writes.Load() - before
				numbers.add(t, `{"n": 1}`)
				synctest.Wait()
				if delivered.Load() != n+1 || idle > 0 {
					t.Errorf("%d of %d rows came at once, after %d writes while idle", delivered.Load(), n+1, idle)
				}
			}
		})
	}
}

func TestARowWaitsForTwoCommitsAtMost(t *testing.T) {
	const commitTime, pause = 100 * time.Millisecond, 7 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		session := sessionOn(arrowstream.Options{}, hooked(vfs.NewMem(), func(call, path string) error {
			if call == "commit" && strings.Contains(path, "/log/0") {
				time.Sleep(commitTime)
			}
			return nil
		}))
		numbers, began := newFeed(t, "n INT"), time.Now()
		w := session.ReadStream(numbers).WriteStream(noop.Sink{}).Checkpoint("sim://disk/checkpoint")
		query := start(t, w.OnProgress(func(report progress.Report) {
			first := time.Duration(numberAt(report.Sources[0].StartOffset))
			// The first batches show how long a commit takes.
			waited := time.Since(began) - first*pause
			if report.BatchID > 2 && waited > 2*commitTime {
				t.Errorf("the first row of batch %d waited for %v", report.BatchID, waited)
			}
		}))
		for range 100 {
			numbers.add(t, `{"n": 1}`)
			time.Sleep(pause)
		}
		must(t, query.Stop(t.Context()))
		if len(query.RecentProgress()) < 7 {
			t.Errorf("only %d batches ran", len(query.RecentProgress()))
		}
	})
}

// A backlogSource is a source with a backlog of mebibytes, which take time to read and hold no rows.
type backlogSource struct {
	mebibytes int64
	each      time.Duration
}

type backlogReader struct {
	backlogSource
	limit int64
}

func (backlogSource) Describe(context.Context) (sources.Description, error) {
	return sources.Description{Name: "backlogSource", Schema: valueSchema}, nil
}

var valueSchema = arrow.NewSchema([]arrow.Field{{Name: "value", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}, nil)

func (h backlogSource) Open(context.Context, sources.Request) (sources.Reader, error) {
	return &backlogReader{backlogSource: h, limit: h.mebibytes}, nil
}

func numberAt(position []byte) int64 {
	n, _ := strconv.ParseInt(string(position), 10, 64) // zero at the start
	return n
}

func (r *backlogReader) Ration(bytes int64) { r.limit = bytes >> 20 }

func (r *backlogReader) Next(_ context.Context, from sources.Offset) (sources.Offset, error) {
	return sources.Offset{Position: fmt.Append(nil, min(numberAt(from.Position)+r.limit, r.mebibytes))}, nil
}

func (r *backlogReader) Splits(_ context.Context, from, to sources.Offset) ([]sources.Split, error) {
	return []sources.Split{func(context.Context, func(arrow.RecordBatch) error) error {
		time.Sleep(r.each * time.Duration(numberAt(to.Position)-numberAt(from.Position)))
		return nil
	}}, nil
}

func (r *backlogReader) Report(end sources.Offset) sources.Status {
	return sources.Status{Backlog: &progress.Backlog{Waiting: numberAt(end.Position) < r.mebibytes}}
}

func (*backlogReader) Commit(context.Context, sources.Offset) error { return nil }
func (*backlogReader) Close() error                                 { return nil }

func TestABacklogIsCutIntoBatchesOfAFewSeconds(t *testing.T) {
	whole, cut := []int64{2000}, []int64{8, 8, 32, 32, 128, 128, 300, 300, 300, 300, 300, 164}
	for name, c := range map[string]struct {
		stateful bool
		setting  string
		trigger  arrowstream.Trigger
		commit   time.Duration
		want     []int64
	}{
		"stateless":          {want: cut},
		"turned off":         {setting: "false", want: whole},
		"stateful":           {stateful: true, want: whole},
		"stateful by choice": {stateful: true, setting: "true", want: cut},
		"available now":      {trigger: arrowstream.AvailableNow(), want: whole},
		"drain by choice":    {trigger: arrowstream.Drain(), setting: "true", want: cut},
		"once":               {trigger: arrowstream.Once(), setting: "true", want: whole},
		"continuous":         {trigger: arrowstream.Continuous(0), want: []int64{8, 32 + 128, 300, 300, 300, 300, 300, 300, 32}},
		"slow commits":       {commit: 10 * time.Second, want: []int64{8, 8, 16, 16, 31, 31, 62, 62, 117, 117, 212, 212, 353, 353, 402}},
	} {
		synctest.Test(t, func(t *testing.T) {
			session := sessionOn(arrowstream.Options{}, hooked(vfs.NewMem(), func(call, path string) error {
				if call == "commit" && strings.Contains(path, "/log/0") {
					time.Sleep(c.commit + time.Microsecond)
				}
				return nil
			}))
			if c.setting != "" {
				must(t, session.Set("arrowstream.backlog.cut", c.setting))
			}
			df := session.ReadStream(backlogSource{2000, 9985 * time.Microsecond})
			if c.stateful {
				df = df.DropDuplicates("value")
			}
			query := start(t, df.WriteStream(noop.Sink{}).Checkpoint("sim://disk/checkpoint").Trigger(c.trigger))
			must(t, query.ProcessAllAvailable(t.Context()))
			must(t, query.Stop(t.Context()))
			var sizes []int64
			for _, report := range query.RecentProgress() {
				sizes = append(sizes, numberAt(report.Sources[0].EndOffset)-numberAt(report.Sources[0].StartOffset))
			}
			if !slices.EqualFunc(sizes, c.want, func(got, want int64) bool { return max(got-want, want-got) < 4 }) {
				t.Errorf("%s: the batches took %v MiB, want about %v", name, sizes, c.want)
			}
		})
	}
}

func TestAKillInABacklogReplaysOneBatchWithTheSameOffsets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := sessionOn(arrowstream.Options{}, foldersOn(vfs.NewMem())).ReadStream(backlogSource{2000, 10 * time.Millisecond}).
			WriteStream(foreach.Batch(func(context.Context, int64, arrow.RecordBatch) error { return nil })).Checkpoint("sim://disk/checkpoint")
		ctx, crash := context.WithTimeout(t.Context(), 6*time.Second)
		defer crash()
		query, err := w.Start(ctx)
		must(t, err)
		if err := query.Await(t.Context()); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("the query ended with %v", err)
		}
		query = start(t, w)
		must(t, query.ProcessAllAvailable(t.Context()))
		if replay := query.RecentProgress()[0].Sources[0]; string(replay.StartOffset) != "468" || string(replay.EndOffset) != "768" {
			t.Errorf("the run began with the batch from %s to %s", replay.StartOffset, replay.EndOffset)
		}
	})
}
