package flight_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	flightsink "github.com/arrowstream/arrowstream/sinks/flight"
	"github.com/arrowstream/arrowstream/streamtest"
)

// The sink is tested here, where there is a source to feed it.

func subscribe(ctx context.Context, client arrowflight.Client) (*arrowflight.Reader, error) {
	stream, err := client.DoGet(ctx, &arrowflight.Ticket{Ticket: []byte("results")})
	if err != nil {
		return nil, err
	}
	return arrowflight.NewRecordReader(stream)
}

func (p *project) subscriber(options ...grpc.DialOption) *arrowflight.Reader {
	reader, err := subscribe(p.Context(), p.dial(options...))
	check.OK(p, err)
	return reader
}

// readAll returns the metadata and the ids of each batch.
func readAll(r *arrowflight.Reader) (all string, err error) {
	for r.Next() {
		all += fmt.Sprintf("%s%v ", r.LatestAppMetadata(), column.Values[int64](r.RecordBatch().Column(0)))
	}
	return all, r.Err()
}

func TestTheSinkKeepsItsContract(t *testing.T) {
	streamtest.CheckSink(t, flightsink.Sink{Name: "results", Listen: freeAddress(t)}, nil)
}

func TestASubscriberHasTheBatchesFromItsCallOn(t *testing.T) {
	p := newProject(t)
	query, early, call := p.start(relay("", "")), p.subscriber(), p.producer()
	check.OK(t, call.put("", 1, 2))
	check.OK(t, query.ProcessAllAvailable(t.Context()))
	late := p.subscriber()
	check.OK(t, call.put("", 3))
	p.finish(query)
	const first, second = `{"batchId":0}[1 2] {"batchId":0,"end":true}[] `, `{"batchId":1}[3] {"batchId":1,"end":true}[] `
	for subscriber, want := range map[*arrowflight.Reader]string{early: first + second, late: second} {
		if got, err := readAll(subscriber); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestABatchThatFailsIsNotMarkedWholeAndComesAgain(t *testing.T) {
	p := newProject(t)
	query, subscriber := p.start(relay("", "")+" WHERE 1 DIV id > 0"), p.subscriber()
	check.OK(t, p.producer().put("", 0))
	check.Error(t, query.Await(t.Context()), "DIVIDE_BY_ZERO")
	got, err := readAll(subscriber)
	wantStatus(t, err, codes.Unavailable, "before the micro-batch was whole")
	if got != "" {
		t.Errorf("the subscriber had %s", got)
	}
	query = p.start(relay("", ""))
	p.finish(query)
	if last, _ := query.LastProgress(); last.BatchID != 0 || last.Sink.NumOutputRows != 1 {
		t.Errorf("the next run reported %+v", last)
	}
}

func TestASlowSubscriberIsDroppedAndStallsNobody(t *testing.T) {
	p := newProject(t)
	query, call := p.start(relay("", ", maxBacklogBytes '256k'")), p.producer()
	slow, quick := p.subscriber(grpc.WithStaticStreamWindowSize(64<<10)), p.subscriber()
	for range 20 {
		check.OK(t, call.put("", span(0, 8192)...))
		for _, want := range []int64{8192, 0} {
			if !quick.Next() || quick.RecordBatch().NumRows() != want {
				t.Fatalf("the quick subscriber had no batch of %d rows: %v", want, quick.Err())
			}
		}
	}
	_, err := readAll(slow)
	wantStatus(t, err, codes.ResourceExhausted, "has missed rows")
	p.finish(query)
	if strings.Count(p.log.String(), "fell behind") != 1 {
		t.Errorf("the log is %q", p.log.String())
	}
}

func TestClientsThatStandStillDoNotKeepAQueryFromStopping(t *testing.T) {
	if testing.Short() {
		t.Skip("the listener waits for them a while")
	}
	t.Parallel()
	p := newProject(t)
	query, stuck, silent := p.start(relay("", "")), p.subscriber(grpc.WithStaticStreamWindowSize(64<<10)), p.producer()
	check.OK(t, p.producer().put("", span(0, 100_000)...))
	p.finish(query)
	_, err := readAll(stuck)
	wantStatus(t, err, codes.Unavailable, "")
	_, err = silent.ack()
	wantStatus(t, err, codes.Unavailable, "")
}
