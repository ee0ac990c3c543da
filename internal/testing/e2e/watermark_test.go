package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources"
)

// A harness counts events by windows of ten seconds, in one run after another on a checkpoint.
// It runs on a simulated clock, and its event times are seconds from that clock's start.
type harness struct {
	t       *testing.T
	session *arrowstream.Session
	origin  int64
	// a and b are the tables of those names, with the column t.
	a, b  feed
	query *arrowstream.Query
	crash context.CancelFunc

	mu     sync.Mutex
	log    strings.Builder
	closed []string
	// refusal, if set, fails a batch after it has delivered some windows.
	refusal error
}

// The inputs of a harness.
const (
	onlyA      = "(SELECT * FROM a WATERMARK timestamp_seconds(t) AS ts DELAY OF INTERVAL 0 SECONDS)"
	onlyB      = "(SELECT * FROM b WATERMARK timestamp_seconds(t) AS ts DELAY OF INTERVAL 0 SECONDS)"
	twoClauses = "(" + onlyA + " UNION ALL " + onlyB + ")"
	oneClause  = "(SELECT * FROM a UNION ALL SELECT * FROM b) WATERMARK timestamp_seconds(t) AS ts DELAY OF INTERVAL 0 SECONDS"
)

func withHarness(t *testing.T, test func(*harness)) {
	synctest.Test(t, func(t *testing.T) {
		r := &harness{t: t, origin: time.Now().Unix(), a: newFeed(t, "t BIGINT"), b: newFeed(t, "t BIGINT")}
		options := arrowstream.Options{Workers: 3, BatchRows: 2, Logger: slog.New(slog.NewTextHandler(r, nil))}
		r.session = sessionOn(options, foldersOn(vfs.NewMem()))
		r.declare("a", r.a)
		r.declare("b", r.b)
		test(r)
	})
}

func (r *harness) declare(name string, source sources.Source) {
	must(r.t, r.session.ReadStream(source).CreateTempView(name))
}

func (r *harness) set(settings ...string) {
	for _, setting := range settings {
		_, err := r.session.Script("", "SET arrowstream.watermark."+setting, nil)
		must(r.t, err)
	}
}

func (r *harness) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *harness) wantWarnings(count int, part string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if strings.Count(r.log.String(), part) != count {
		r.t.Errorf("want %d warnings with %q in:\n%s", count, part, r.log.String())
	}
}

// counts returns an output that records each closed window as "LABEL START:COUNT".
func (r *harness) counts(label, input string) arrowstream.Writer {
	type window struct{ Start, N int64 }
	return r.session.SQL("SELECT bigint(window.start) AS start, count(*) AS n FROM " + input + " GROUP BY window(ts, '10 seconds')").
		WriteStream(foreach.Rows[window](func(_ context.Context, _ int64, rows []window) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			for _, w := range rows {
				r.closed = append(r.closed, fmt.Sprint(label, w.Start-r.origin, ":", w.N))
			}
			if len(rows) == 0 {
				return nil
			}
			return r.refusal
		}))
}

// start kills the previous run, if there is one.
func (r *harness) start(w arrowstream.Writer) {
	r.t.Helper()
	r.kill()
	ctx, crash := context.WithCancel(r.t.Context())
	query, err := w.Checkpoint("sim://disk/checkpoint").Start(ctx)
	r.query, r.crash = query, crash
	must(r.t, err)
	synctest.Wait()
}

func (r *harness) kill() {
	if r.query != nil {
		r.crash()
		_ = r.query.Await(r.t.Context()) // A test that expects an error has checked it already.
	}
}

func (r *harness) refuse(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusal = err
}

func (r *harness) add(to feed, seconds ...int64) {
	var rows []string
	for _, second := range seconds {
		rows = append(rows, fmt.Sprintf(`{"t": %d}`, r.origin+second))
	}
	to.add(r.t, rows...)
	synctest.Wait()
}

// after lets time pass, and checks the windows that have closed since it was last called.
func (r *harness) after(pause time.Duration, want ...string) {
	r.t.Helper()
	time.Sleep(pause)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	slices.Sort(r.closed)
	wantLines(r.t, r.closed, want...)
	r.closed = nil
}

func TestAnIdleSourceLetsTheOthersMoveOn(t *testing.T) {
	for _, input := range []string{twoClauses, oneClause} {
		withHarness(t, func(r *harness) {
			r.set("perPartition = "+fmt.Sprint(input == oneClause), "idleTimeout = '1 minute'")
			r.start(r.counts("", input))
			r.add(r.a, 1, 2)
			r.add(r.b, 3)
			r.after(30 * time.Second)
			r.add(r.a, 11, 25)
			r.start(r.counts("", input)) // b's idle time survives a kill
			r.after(29 * time.Second)
			r.after(2*time.Second, "0:3", "10:1")

			// Once it gives rows it is waited for again.
			r.add(r.b, 26)
			r.add(r.a, 45)
			r.after(59 * time.Second)
			r.after(2*time.Second, "20:2")
			r.after(time.Hour)
		})
	}
}

func TestAQuietSourceIsWaitedForByDefault(t *testing.T) {
	withHarness(t, func(r *harness) {
		r.set("perPartition = true")
		r.start(r.counts("", oneClause))
		r.add(r.a, 1, 25)
		r.after(time.Hour)
		r.wantWarnings(1, `idleTimeout lets the others move on" partition=memory#2`)
		r.add(r.b, 2, 12)
		r.after(0, "0:2")
	})
}

// silent is a source that does not answer, as one whose server is down.
type silent struct{ sources.Source }

type silentReader struct{ sources.Reader }

func (s silent) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	reader, err := s.Source.Open(ctx, request)
	return silentReader{reader}, err
}

func (silentReader) Next(ctx context.Context, from sources.Offset) (sources.Offset, error) {
	<-ctx.Done()
	return from, ctx.Err()
}

func TestAnUnresponsiveSourceWarnsAndDoesNotBlockStop(t *testing.T) {
	withHarness(t, func(r *harness) {
		r.declare("down", silent{r.b})
		r.start(r.counts("", strings.Replace(onlyB, " b ", " down ", 1)))
		r.after(time.Second)
		r.wantWarnings(0, "level=WARN")
		r.after(time.Minute)
		r.wantWarnings(1, "may be down")
		wantMatch(r.t, r.query.Status().SlowSource, "^memory")
		must(r.t, r.query.Stop(r.t.Context()))
	})
}

// stuck is a source that reports a backlog, and never delivers it.
type stuck struct{ sources.Source }

type stuckReader struct{ sources.Reader }

func (s stuck) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	reader, err := s.Source.Open(ctx, request)
	return stuckReader{reader}, err
}

func (stuckReader) Report(sources.Offset) sources.Status {
	return sources.Status{Backlog: &progress.Backlog{Waiting: true}}
}

func TestASourceWithABacklogIsNeverIdleAndStarvesNoOther(t *testing.T) {
	withHarness(t, func(r *harness) {
		r.set("perPartition = true", "idleTimeout = 1s", "advanceWhenIdle = true")
		r.declare("stuck", stuck{r.b})
		r.start(r.counts("", strings.Replace(twoClauses, "FROM b", "FROM stuck", 1)))
		r.add(r.a, 1, 25)
		r.add(r.a, 35)
		r.after(10 * time.Minute)
		if last, _ := r.query.LastProgress(); last.BatchID != 1 || last.NumInputRows != 1 {
			t.Errorf("the last batch is %+v", last)
		}
	})
}

// pushed is a source whose offsets count the entries of a journal.
type pushed struct{ sources.Source }

type pushedReader struct{ sources.Reader }

func (s pushed) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	reader, err := s.Source.Open(ctx, request)
	return pushedReader{reader}, err
}

func (r pushedReader) Next(ctx context.Context, from sources.Offset) (sources.Offset, error) {
	to, err := r.Reader.Next(ctx, from)
	to.Entries = 1
	return to, err
}

func TestProducersHaveTheTimeoutToComeBackAfterAnOutage(t *testing.T) {
	withHarness(t, func(r *harness) {
		r.set("idleTimeout = 20s", "advanceWhenIdle = true")
		r.declare("pushed", pushed{r.a})
		counts := r.counts("", strings.Replace(onlyA, "FROM a", "FROM pushed", 1))
		r.add(r.a, 5)
		r.start(counts)
		r.kill()
		time.Sleep(time.Hour)
		r.start(counts)
		r.after(19 * time.Second)
		r.add(r.a, 6)
		r.after(21*time.Second, "0:2")
	})
}

func TestTimeAdvancesWhileAllIsQuietAndAReplayRepeatsIt(t *testing.T) {
	withHarness(t, func(r *harness) {
		r.set("idleTimeout = 20s", "advanceWhenIdle = true")
		r.start(r.counts("", onlyA))
		r.add(r.a, 5, 6)
		r.after(19 * time.Second)
		down := errors.New("the database is down")
		r.refuse(down)
		r.after(2*time.Second, "0:2")
		if err := r.query.Await(r.t.Context()); !errors.Is(err, down) {
			t.Fatalf("the query ended with %v", err)
		}

		// By now the source has a backlog, and so is not idle; and the clock would close far more.
		r.refuse(nil)
		r.add(r.a, 27)
		time.Sleep(time.Hour)
		r.start(r.counts("", onlyA))
		r.after(0, "0:2")
		if replay := r.query.RecentProgress()[0]; replay.NumInputRows != 0 || replay.EventTime.Watermark.Unix() != r.origin+26 {
			t.Errorf("the replay is %+v", replay)
		}
		r.after(21*time.Second, "20:1")

		batches := len(r.query.RecentProgress())
		r.after(time.Hour)
		if len(r.query.RecentProgress()) != batches {
			t.Errorf("%d batches ran with no state to close", len(r.query.RecentProgress())-batches)
		}
	})
}

func TestAFiniteTriggerAdvancesTimeOnlyToItsStart(t *testing.T) {
	withHarness(t, func(r *harness) {
		r.set("idleTimeout = 1s", "advanceWhenIdle = true")
		run := func(trigger arrowstream.Trigger, want ...string) {
			r.start(r.counts("", onlyA).OnProgress(func(progress.Report) { time.Sleep(time.Minute) }).Trigger(trigger))
			must(t, r.query.Await(r.t.Context()))
			r.after(0, want...)
		}
		r.add(r.a, 5)
		run(arrowstream.AvailableNow())
		run(arrowstream.AvailableNow(), "0:1")
		r.add(r.a, 900)
		run(arrowstream.Drain(), "900:1")
		run(arrowstream.Drain())
	})
}

const century = 100 * 365 * 24 * 3600

func TestWithoutALimitARowFromTheFutureMakesTheOthersLate(t *testing.T) {
	withHarness(t, func(r *harness) {
		r.set("maxAhead = none")
		r.start(r.counts("", onlyA))
		r.add(r.a, 1, 1800)
		r.wantWarnings(0, "level=WARN")
		r.add(r.a, century)
		for range 15 {
			r.add(r.a, 1801, 1802)
			time.Sleep(time.Second)
		}
		r.after(0, "0:1", "1800:1")
		r.wantWarnings(2, "were dropped")
		r.wantWarnings(1, "alsoSinceLastWarning=9")
	})
}

func TestEachOutputHasItsOwnLimitAheadOfTheClock(t *testing.T) {
	withHarness(t, func(r *harness) {
		r.set("maxAhead = none")
		unlimited := r.counts("free ", onlyA)
		r.set("maxAhead = '1 minute'")
		r.start(unlimited.And(r.counts("limited ", onlyA)))
		r.add(r.a, 1, century, 15)
		r.after(0, "free 0:1", "free 10:1", "limited 0:1")
		r.wantWarnings(1, "do not move the watermark\" rows=1 latest=2099-")
		r.add(r.a, 16, 60)
		r.after(0, "limited 10:2")

		// The row itself is kept.
		r.start(unlimited.And(r.counts("limited ", onlyA)).Trigger(arrowstream.Drain()))
		must(t, r.query.Await(r.t.Context()))
		r.after(0, fmt.Sprint("free ", century, ":1"), fmt.Sprint("limited ", century, ":1"), "limited 60:1")
	})
}

func TestAReplayAppliesMaxAheadWithItsOriginalClock(t *testing.T) {
	withHarness(t, func(r *harness) {
		r.set("maxAhead = '1 minute'")
		must(t, r.session.Set("spark.sql.streaming.noDataMicroBatches.enabled", "false"))
		r.start(r.counts("", onlyA))
		r.add(r.a, 1, 15)
		r.refuse(errors.New("the database is down"))
		r.add(r.a, 16, 500)
		r.after(time.Hour, "0:1")
		r.refuse(nil)
		r.start(r.counts("", onlyA))
		r.add(r.a, 17)
		r.add(r.a, 18, 20)
		r.add(r.a, 21)
		r.after(0, "0:1", "10:4")
	})
}

func TestWatermarkOptionsThatCannotWorkAreRefused(t *testing.T) {
	for setting, want := range map[string]string{
		"advanceWhenIdle": "also set arrowstream.watermark.idleTimeout",
		"perPartition":    "cannot be kept by partition",
	} {
		session := newSession(t)
		must(t, session.Set("arrowstream.watermark."+setting, "true"))
		_, err := session.ReadStream(newFeed(t, "ts TIMESTAMP")).DropDuplicates("ts").WithWatermark("ts", 0).
			GroupBy(fn.Window(fn.Col("ts"), time.Minute)).Count().WriteStream(noop.Sink{}).Start(t.Context())
		wantMatch(t, fmt.Sprint(err), "watermark_test.go.*"+want)
	}
	wantMatch(t, fmt.Sprint(newSession(t).Set("arrowstream.watermark.idleTimeout", "-1s")), "give a length of time")
}
