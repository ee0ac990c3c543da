package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/noop"
)

func TestOneQueryFailsAndTheOtherRunsOn(t *testing.T) {
	session, numbers := newSession(t), newFeed(t, "n INT")
	streams := session.Streams()
	failing := start(t, session.ReadStream(numbers).SelectExpr("1 / n").WriteStream(noop.Sink{}).QueryName("failing"))
	healthy := start(t, session.ReadStream(numbers).WriteStream(noop.Sink{}))
	byName, _ := streams.Named("failing")
	byID, _ := streams.Get(healthy.ID())
	_, found := streams.Named("")
	if found || byName != failing || byID != healthy || !slices.Equal(streams.Active(), []*arrowstream.Query{failing, healthy}) {
		t.Errorf("the manager has %v", streams.Active())
	}

	numbers.add(t, `{"n": 0}`)
	query, err := streams.AwaitAnyTermination(t.Context())
	if query != failing || err == nil || !errors.Is(failing.Err(), err) || failing.IsActive() {
		t.Fatalf("the query that ended is %v, with %v", query, err)
	}
	wantMatch(t, failing.Status().Message, "^Terminated with exception: .*DIVIDE_BY_ZERO")
	numbers.add(t, `{"n": 1}`)
	must(t, healthy.ProcessAllAvailable(t.Context()))
	if healthy.Totals().InputRows != 2 || len(streams.Active()) != 1 {
		t.Errorf("the other has read %d rows, and %d are active", healthy.Totals().InputRows, len(streams.Active()))
	}

	must(t, healthy.Stop(t.Context()))
	if query, _ := streams.AwaitAnyTermination(t.Context()); query != failing {
		t.Error("a query that was stopped hides one that failed")
	}
	streams.ResetTerminated()
	if query, err := streams.AwaitAnyTermination(ended()); query != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("after a reset it gave %v, %v", query, err)
	}
}

func TestActiveQueriesShareNoNameAndNoCheckpoint(t *testing.T) {
	dir, numbers := t.TempDir(), newFeed(t, "n INT").add(t, `{"n": 1}`)
	w := newSession(t).ReadStream(numbers).WriteStream(noop.Sink{})
	first := start(t, w.QueryName("a").Checkpoint(dir))
	_, err := w.QueryName("a").Start(t.Context())
	wantMatch(t, fmt.Sprint(err), `manager_test.go.*named "a" is already active`)
	_, err = w.Checkpoint(dir + "/.").Start(t.Context())
	wantMatch(t, fmt.Sprint(err), "on the checkpoint .* is already active")

	// The refusals have not fenced the first query, and a failed start releases its name.
	must(t, first.ProcessAllAvailable(t.Context()))
	must(t, first.Stop(t.Context()))
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o666))
	if _, err := w.QueryName("a").Checkpoint(file).Start(t.Context()); err == nil {
		t.Fatal("a file was taken for a checkpoint")
	}
	start(t, w.QueryName("a").Checkpoint(dir))
}

func TestStatusAndPhases(t *testing.T) {
	numbers, writing, release := newFeed(t, "n INT"), make(chan struct{}), make(chan struct{})
	query := start(t, newSession(t).ReadStream(numbers).WriteStream(foreach.Batch(func(context.Context, int64, arrow.RecordBatch) error {
		close(writing)
		<-release
		return nil
	})).Trigger(arrowstream.Every(time.Millisecond)))
	numbers.add(t, `{"n": 1}`)
	<-writing
	want := progress.Status{Message: "Processing new data", IsDataAvailable: true, IsTriggerActive: true, BatchRead: 1}
	if got := query.Status(); got != want {
		t.Errorf("in a batch the status is %+v", got)
	}
	close(release)
	must(t, query.ProcessAllAvailable(t.Context()))
	if query.Status().IsDataAvailable {
		t.Errorf("when idle the status is %+v", query.Status())
	}
	must(t, query.Stop(t.Context()))
	if query.Status() != (progress.Status{Message: "Stopped"}) {
		t.Errorf("at the end the status is %+v", query.Status())
	}
	report, _ := query.LastProgress()
	wantLines(t, slices.Sorted(maps.Keys(report.DurationMs)),
		"addBatch", "commitOffsets", "getBatch", "latestOffset", "queryPlanning", "triggerExecution", "walCommit")
}

func TestTotalsHaveTheGraphOfAllOutputs(t *testing.T) {
	session, events := newSession(t), newFeed(t, "id BIGINT, ts TIMESTAMP")
	stream := session.ReadStream(events)
	counts := stream.WithWatermark("ts", 0).GroupBy(fn.Window(fn.Col("ts"), time.Second)).Count()
	known := stream.Observe("seen", fn.Expr("count(*) AS rows"), fn.Expr("max(id) AS most")).
		JoinUsing(session.Range(0, 2), arrowstream.Inner, "id")
	query := start(t, counts.WriteStream(noop.Sink{}).OutputMode(sinks.Update).LateRows(noop.Sink{}).
		And(known.Select(fn.Col("id")).WriteStream(noop.Sink{})))
	for id, second := range []int{10, 20, 30, 5} {
		events.add(t, fmt.Sprintf(`{"id": %d, "ts": "2024-01-01T00:00:%02dZ"}`, id, second))
		must(t, query.ProcessAllAvailable(t.Context()))
	}
	totals := query.Totals()
	var operators []string
	for _, op := range totals.Operators {
		operators = append(operators, fmt.Sprint(op.Name, op.Inputs, op.OutputRows))
		if op.Time <= 0 && op.Name != "Range" {
			t.Errorf("%s took %s", op.Name, op.Time)
		}
	}
	wantLines(t, operators,
		"Stream[] 4", "Watermark[0] 4", "Aggregate[1] 3", "Write[2] 3", "Write[2] 1", "Observe[0] 4", "Range[] 2", "Join[5 6] 2", "Write[7] 2")
	if got := fmt.Sprint(totals.InputRows, totals.OutputRows, totals.LateRows, totals.ObservedCounts); got != "4 6 1 map[seen:map[rows:4]]" {
		t.Errorf("the totals are %s", got)
	}
}
