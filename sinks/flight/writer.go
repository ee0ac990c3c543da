package flight

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/arrowipc"
	"github.com/arrowstream/arrowstream/sinks"
)

var errInterrupted = status.Error(codes.Unavailable, "the query stopped before the micro-batch was whole: subscribe again")

// A writer also serves as the sinks.Batch of the current micro-batch.
type writer struct {
	sinks.Direct
	request sinks.Request
	title   string
	backlog int64
	schema  []byte
	stop    func()

	batchID int64
	// recipients are the subscribers that were connected when the micro-batch began.
	recipients []*subscriber

	mu sync.Mutex
	// subscribers is nil once the run has ended.
	subscribers map[*subscriber]struct{}
}

// serve handles a DoGet call. It sends the schema only after subscribing, so a
// client that has the schema misses no later micro-batch.
func (w *writer) serve(stream grpc.ServerStream, _ *flight.FlightData) error {
	s := newSubscriber()
	s.offer(&flight.FlightData{DataHeader: w.schema}, w.backlog)
	if !w.subscribe(s) {
		return errInterrupted
	}
	defer w.unsubscribe(s)
	return s.serve(stream)
}

func (w *writer) subscribe(s *subscriber) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.subscribers != nil {
		w.subscribers[s] = struct{}{}
	}
	return w.subscribers != nil
}

func (w *writer) unsubscribe(s *subscriber) {
	s.end(io.EOF)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.subscribers, s)
}

func (w *writer) Begin(_ context.Context, batchID int64) (sinks.Batch, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.batchID = batchID
	w.recipients = slices.Collect(maps.Keys(w.subscribers))
	return w, nil
}

func (w *writer) Write(_ context.Context, _ int, rows arrow.RecordBatch) error {
	if rows.NumRows() == 0 {
		return nil
	}
	return w.send(rows, `{"batchId":%d}`)
}

// Stage marks the micro-batch's end with a batch of no rows, which any Flight client can read.
func (w *writer) Stage(context.Context) (json.RawMessage, error) {
	none := column.Record(column.Heap(), w.request.Schema, column.NewBuffer(w.request.Schema).Finish())
	return nil, w.send(none, `{"batchId":%d,"end":true}`)
}

// send encodes rows once and queues them for every recipient, without blocking.
func (w *writer) send(rows arrow.RecordBatch, metadata string) (err error) {
	if len(w.recipients) == 0 {
		return nil
	}
	message := &flight.FlightData{AppMetadata: fmt.Appendf(nil, metadata, w.batchID)}
	if message.DataHeader, message.DataBody, err = arrowipc.Encode(rows); err != nil {
		return err
	}
	for _, s := range w.recipients {
		if s.offer(message, w.backlog) {
			w.request.Logger.Warn("a subscriber fell behind and was dropped", "sink", w.title, "batch", w.batchID, "maxBacklogBytes", w.backlog)
		}
	}
	return nil
}

func (w *writer) Abort() {
	for _, s := range w.recipients {
		s.end(errInterrupted)
	}
}

func (w *writer) Close() error {
	w.mu.Lock()
	for s := range w.subscribers {
		s.end(io.EOF)
	}
	w.subscribers = nil
	w.mu.Unlock()
	w.stop()
	return nil
}
