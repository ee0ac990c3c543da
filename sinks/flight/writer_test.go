package flight

import (
	"errors"
	"io"
	"log/slog"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/internal/sinktest"
)

// Tests with real clients are in sources/flight, which has a source to feed the sink. These need no network.

var table = types.Struct(types.Field{Name: "n", Type: types.Int})

func newWriter(backlog int64) *writer {
	return &writer{
		request:     sinks.Request{Schema: table.Schema(), Logger: slog.New(slog.DiscardHandler)},
		backlog:     backlog,
		stop:        func() {},
		subscribers: map[*subscriber]struct{}{},
	}
}

// drain returns the metadata of a subscriber's queued messages, and its outcome.
func drain(s *subscriber) (metadata string, outcome error) {
	for {
		message, outcome := s.take()
		if message == nil {
			return metadata, outcome
		}
		metadata += string(message.AppMetadata)
	}
}

func TestASubscriberThatJoinsDuringABatchGetsNoneOfIt(t *testing.T) {
	w, late := newWriter(1<<20), newSubscriber()
	batch, err := w.Begin(t.Context(), 0)
	check.OK(t, err)
	w.subscribe(late)
	check.OK(t, batch.Write(t.Context(), 0, sinktest.Rows(t, table, "[1]")))
	_, err = batch.Stage(t.Context())
	check.OK(t, errors.Join(err, sinktest.Deliver(t, w, table, 1, "[]", "[2]"), w.Close()))
	if got, outcome := drain(late); got != `{"batchId":1}{"batchId":1,"end":true}` || !errors.Is(outcome, io.EOF) {
		t.Errorf("got %s, %v", got, outcome)
	}
	if w.subscribe(newSubscriber()) {
		t.Error("a closed writer accepted a subscriber")
	}
}

func TestClosingAfterAnAbortDoesNotLookLikeACleanEnd(t *testing.T) {
	w, s := newWriter(1<<20), newSubscriber()
	w.subscribe(s)
	batch, err := w.Begin(t.Context(), 0)
	check.OK(t, err)
	check.OK(t, batch.Write(t.Context(), 0, sinktest.Rows(t, table, "[1]")))
	batch.Abort()
	check.OK(t, w.Close())
	if got, outcome := drain(s); got != `{"batchId":0}` || status.Code(outcome) != codes.Unavailable {
		t.Errorf("got %s, %v", got, outcome)
	}
}

func TestOnlyUnsentBytesCountAgainstTheBacklog(t *testing.T) {
	const backlog = 10
	s := newSubscriber()
	large := &flight.FlightData{AppMetadata: []byte("m"), DataBody: make([]byte, 2*backlog)}
	for range 3 {
		if s.offer(large, backlog) {
			t.Fatal("a subscriber that keeps up was dropped")
		}
		if got, outcome := drain(s); got != "m" || outcome != nil {
			t.Fatalf("got %s, %v", got, outcome)
		}
	}
	dropped := []bool{s.offer(large, backlog), s.offer(large, backlog), s.offer(large, backlog)}
	if !slices.Equal(dropped, []bool{false, true, false}) {
		t.Errorf("the offers returned %v, want one drop at the second", dropped)
	}
	if got, outcome := drain(s); got != "" || status.Code(outcome) != codes.ResourceExhausted {
		t.Errorf("got %s, %v", got, outcome)
	}
}

func TestABatchQueryIsRefused(t *testing.T) {
	_, err := Sink{Name: "out", Listen: "127.0.0.1:0"}.Open(t.Context(), sinks.Request{Schema: table.Schema()})
	check.Error(t, err, "reads no stream")
}
