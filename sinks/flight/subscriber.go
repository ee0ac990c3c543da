package flight

import (
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A subscriber queues the messages that one DoGet call has yet to send. The messages are shared with other calls.
type subscriber struct {
	changed chan struct{}

	mu    sync.Mutex
	queue []*flight.FlightData
	bytes int64
	// outcome ends the call once the queue is empty. It is io.EOF if all went well.
	outcome error
}

func newSubscriber() *subscriber { return &subscriber{changed: make(chan struct{}, 1)} }

func sizeOf(message *flight.FlightData) int64 {
	return int64(len(message.DataHeader) + len(message.DataBody))
}

// offer queues a message. If the subscriber is more than backlog bytes behind, it drops the subscriber and returns true.
func (s *subscriber) offer(message *flight.FlightData, backlog int64) (dropped bool) {
	defer s.signal()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.outcome != nil:
	case s.bytes > backlog:
		s.queue, s.outcome = nil, status.Errorf(codes.ResourceExhausted,
			"the subscriber fell more than %d bytes behind, and has missed rows: read faster, or raise the table's maxBacklogBytes option", backlog)
		return true
	default:
		s.queue = append(s.queue, message)
		s.bytes += sizeOf(message)
	}
	return false
}

func (s *subscriber) end(outcome error) {
	defer s.signal()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outcome == nil {
		s.outcome = outcome
	}
}

func (s *subscriber) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// take returns the next message or, if the queue is empty, the outcome. Both are nil if there is nothing to do yet.
func (s *subscriber) take() (*flight.FlightData, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return nil, s.outcome
	}
	message := s.queue[0]
	s.queue[0] = nil
	s.queue = s.queue[1:]
	s.bytes -= sizeOf(message)
	return message, nil
}

func (s *subscriber) serve(stream grpc.ServerStream) (err error) {
	for err == nil {
		var message *flight.FlightData
		message, err = s.take()
		if message != nil {
			err = stream.SendMsg(message)
		} else if err == nil {
			select {
			case <-s.changed:
			case <-stream.Context().Done():
				err = stream.Context().Err()
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
