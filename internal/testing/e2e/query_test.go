package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/checkpoint"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/base/column/columntest"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/memtable"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources/rate"
)

func start(t *testing.T, w arrowstream.Writer) *arrowstream.Query {
	t.Helper()
	query, err := w.Start(t.Context())
	must(t, err)
	t.Cleanup(func() { _ = query.Stop(context.Background()) })
	return query
}

func TestAQueryFollowsItsSource(t *testing.T) {
	events, out := newFeed(t, "k STRING, ts TIMESTAMP"), &memtable.Sink{}
	query := start(t, newSession(t).ReadStream(events).
		WithWatermark("ts", 5*time.Second).
		GroupBy(fn.Window(fn.Col("ts"), 10*time.Second), fn.Col("k")).Count().
		WriteStream(out).QueryName("clicks"))
	must(t, query.ProcessAllAvailable(t.Context()))
	if _, ran := query.LastProgress(); ran {
		t.Error("a batch ran before there was data")
	}
	for _, step := range []struct{ second, counts string }{{"01", "[]"}, {"09", "[]"}, {"15", "[2]"}, {"02", "[2]"}} {
		events.add(t, `{"k": "a", "ts": "2024-01-01T00:00:`+step.second+`Z"}`)
		must(t, query.ProcessAllAvailable(t.Context()))
		if got := columntest.JSON(t, out.Rows().Column(2)); got != step.counts {
			t.Errorf("after second %s the counts are %s, want %s", step.second, got, step.counts)
		}
	}
	must(t, query.Stop(t.Context()))
	last, _ := query.LastProgress()
	state := last.StateOperators[0]
	if last.Name != "clicks" || last.ID != query.ID() || last.NumInputRows != 1 ||
		state.NumRowsDroppedByWatermark != 1 || state.NumRowsTotal != 1 || len(query.RecentProgress()) != 7 {
		t.Errorf("the last of %d reports is %+v", len(query.RecentProgress()), last)
	}
}

func TestABatchThatFailsIsRunAgainAsItWas(t *testing.T) {
	numbers, dir := newFeed(t, "n INT").add(t, `{"n": 1}`, `{"n": 2}`), t.TempDir()
	var seen []string
	run := func(then func() error) error {
		return start(t, newSession(t).ReadStream(numbers).GroupBy().Agg(fn.Sum(fn.Col("n")), fn.Max(fn.Call("current_timestamp"))).
			WriteStream(foreach.Batch(func(_ context.Context, id int64, rows arrow.RecordBatch) error {
				seen = append(seen, fmt.Sprint(id, rows.Column(0), rows.Column(1)))
				return then()
			})).OutputMode(sinks.Update).Checkpoint(dir).Trigger(arrowstream.AvailableNow())).Await(t.Context())
	}
	broken := errors.New("the database is down")
	if err := run(func() error { return broken }); !errors.Is(err, broken) {
		t.Fatalf("got %v, want the function's error", err)
	}
	numbers.add(t, `{"n": 10}`)
	time.Sleep(2 * time.Millisecond)
	if err := run(func() error { panic("out of luck") }); err == nil || !strings.Contains(err.Error(), "out of luck") {
		t.Fatalf("got %v, want the function's panic", err)
	}
	must(t, run(func() error { return nil }))
	if len(seen) != 4 || !strings.HasPrefix(seen[0], "0 [3]") || seen[1] != seen[0] || seen[2] != seen[0] ||
		!strings.HasPrefix(seen[3], "1 [13]") {
		t.Errorf("the function saw %q", seen)
	}
}

func TestEndingTheContextAbandonsTheBatch(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	query, err := arrowstream.NewSession(arrowstream.Options{Workers: 3, Allocator: columntest.Allocator(t)}).
		SQL("SELECT id % 100000, count(*), first(id) FROM range(1000000000000) GROUP BY 1").WriteStream(noop.Sink{}).Start(ctx)
	must(t, err)
	time.AfterFunc(20*time.Millisecond, cancel)
	if err := query.Await(t.Context()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestTriggers(t *testing.T) {
	steps := newSession(t).ReadStream(rate.MicroBatch{RowsPerBatch: 3, StartTimestamp: time.Unix(5, 0)}).
		SelectExpr("value", "CAST(timestamp AS BIGINT)")
	out, dir := &memtable.Sink{}, t.TempDir()
	for _, trigger := range []arrowstream.Trigger{arrowstream.Once(), arrowstream.AvailableNow()} {
		must(t, start(t, steps.WriteStream(out).Checkpoint(dir).Trigger(trigger)).Await(t.Context()))
	}
	wantLines(t, []string{columntest.JSON(t, out.Rows().Column(0)), columntest.JSON(t, out.Rows().Column(1))},
		"[0,1,2,3,4,5]", "[5,5,5,6,6,6]")

	// The source always has rows, so only the interval holds the second batch back.
	ran := make(chan int64, 100)
	query := start(t, steps.WriteStream(foreach.Batch(func(_ context.Context, id int64, _ arrow.RecordBatch) error {
		ran <- id
		return nil
	})).Trigger(arrowstream.Every(100*365*24*time.Hour)))
	<-ran
	time.Sleep(30 * time.Millisecond)
	must(t, query.Stop(t.Context()))
	if len(ran) > 0 {
		t.Error("a second batch ran before its time")
	}
}

func TestTheNewerOfTwoRunsTakesOver(t *testing.T) {
	numbers, dir := newFeed(t, "n INT").add(t, `{"n": 1}`), t.TempDir()
	total := func(aggregate func(fn.Column) fn.Column, out sinks.Sink) arrowstream.Writer {
		return newSession(t).ReadStream(numbers).GroupBy().Agg(aggregate(fn.Col("n"))).WriteStream(out).OutputMode(sinks.Complete).Checkpoint(dir)
	}
	older := start(t, total(fn.Max, noop.Sink{}))
	must(t, older.ProcessAllAvailable(t.Context()))

	// A query that does not fit the state is refused, and does not disturb the running one.
	other := newSession(t).ReadStream(numbers).GroupBy(fn.Col("n")).Count().WriteStream(noop.Sink{}).OutputMode(sinks.Complete).Checkpoint(dir)
	if _, err := other.Start(t.Context()); err == nil || !strings.Contains(err.Error(), "max(n)") {
		t.Fatalf("got %v, want a refusal that names the stored aggregate", err)
	}
	numbers.add(t, `{"n": 7}`)
	must(t, older.ProcessAllAvailable(t.Context()))

	out := &memtable.Sink{}
	newer := start(t, total(fn.Max, out))
	numbers.add(t, `{"n": 3}`)
	if err := older.Await(t.Context()); !errors.Is(err, checkpoint.ErrFenced) {
		t.Errorf("the older run ended with %v", err)
	}
	must(t, newer.ProcessAllAvailable(t.Context()))
	wantLines(t, []string{columntest.JSON(t, out.Rows().Column(0))}, "[7]")
}
