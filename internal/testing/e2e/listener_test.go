package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources/rate"
)

func TestAListenerFollowsAQueryFromStartToFailure(t *testing.T) {
	session, numbers := newSession(t), newFeed(t, "n INT").add(t, `{"n": 1}`)
	must(t, session.Set("spark.sql.streaming.noDataProgressEventInterval", "5"))
	var events []string
	hasRun, idled := false, make(chan struct{})
	subscription := session.Streams().AddListener(arrowstream.Listener{
		OnStarted: func(q *arrowstream.Query) { events = append(events, "started "+q.Name()) },
		OnProgress: func(_ *arrowstream.Query, r progress.Report) {
			hasRun, events = true, append(events, fmt.Sprint("batch ", r.BatchID))
		},
		OnIdle: func(*arrowstream.Query) {
			if hasRun && !slices.Contains(events, "idle") {
				events = append(events, "idle")
				close(idled)
			}
		},
		OnTerminated: func(_ *arrowstream.Query, err error) {
			if failure, ok := errors.AsType[*arrowstream.Error](err); ok {
				events = append(events, failure.Condition)
			}
		},
	})
	must(t, session.Range(0, 1).Write(t.Context(), noop.Sink{})) // which is no stream, and so no event
	query := start(t, session.ReadStream(numbers).SelectExpr("1 / n").WriteStream(noop.Sink{}).QueryName("inverse"))
	<-idled
	numbers.add(t, `{"n": 0}`)
	wantMatch(t, fmt.Sprint(query.Await(t.Context())), "DIVIDE_BY_ZERO")
	must(t, subscription.Remove(t.Context()))

	must(t, start(t, session.ReadStream(numbers).WriteStream(noop.Sink{}).Trigger(arrowstream.Once())).Await(t.Context()))
	wantLines(t, events, "started inverse", "batch 0", "idle", "DIVIDE_BY_ZERO")
}

// A lineLog sends each record of a log to a channel.
type lineLog chan string

func (l lineLog) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestAFaultyListenerHarmsNeitherTheQueryNorOtherListeners(t *testing.T) {
	const batches = 1100 // more than a listener's queue holds
	log := make(lineLog, 10)
	session := arrowstream.NewSession(arrowstream.Options{Workers: 1, Logger: slog.New(slog.NewTextHandler(log, nil))})
	onProgress := func(do func()) *arrowstream.Subscription {
		return session.Streams().AddListener(arrowstream.Listener{OnProgress: func(_ *arrowstream.Query, r progress.Report) {
			if r.BatchID < 3 {
				do()
			}
		}})
	}
	release, sawTermination, received := make(chan struct{}), false, 0
	stuck := session.Streams().AddListener(arrowstream.Listener{
		OnProgress:   func(*arrowstream.Query, progress.Report) { <-release },
		OnTerminated: func(*arrowstream.Query, error) { sawTermination = true },
	})
	panicking, exiting, healthy := onProgress(func() { panic("a bug") }), onProgress(runtime.Goexit), onProgress(func() { received++ })

	enough := make(chan struct{})
	reached := sync.OnceFunc(func() { close(enough) })
	query := start(t, session.ReadStream(rate.MicroBatch{RowsPerBatch: 1}).WriteStream(noop.Sink{}).OnProgress(func(r progress.Report) {
		if r.BatchID >= batches {
			reached()
		}
	}))
	<-enough
	must(t, query.Stop(t.Context()))
	if err := stuck.Remove(ended()); !errors.Is(err, context.Canceled) {
		t.Errorf("removing a listener that is stuck gave %v", err)
	}
	close(release)
	for _, s := range []*arrowstream.Subscription{stuck, panicking, exiting, healthy} {
		must(t, s.Remove(t.Context()))
	}
	if stuck.Missed() < batches-1001 || !sawTermination || panicking.Missed() < 3 || exiting.Missed() < 3 || received != 3 {
		t.Errorf("the listeners missed %d, %d and %d events; the first saw the termination: %t; the healthy one received %d",
			stuck.Missed(), panicking.Missed(), exiting.Missed(), sawTermination, received)
	}
	for logged := ""; !strings.Contains(logged, "a bug") || !strings.Contains(logged, "too slow"); {
		logged += <-log
	}
}
