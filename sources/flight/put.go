package flight

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/arrowipc"
	"github.com/arrowstream/arrowstream/internal/io/flightserver"
	"github.com/arrowstream/arrowstream/sources/internal/inbox"
)

// errUnavailable hides its cause, which may name the query's files. The query reports the cause itself.
var errUnavailable = status.Error(codes.Unavailable,
	"the query has stopped or cannot store rows just now: connect again, and resend what is not acknowledged")

// A put is one DoPut call. One goroutine receives batches and another acknowledges
// them, so that many batches can share a sync.
type put struct {
	stream  grpc.ServerStream
	inbox   *inbox.Inbox
	decoder *arrowipc.Decoder
	// batches counts the batches that have been added to the inbox.
	batches int64
	changed chan struct{}

	mu sync.Mutex
	// unacked holds the acknowledgements to send. They are run-length encoded, so they
	// stay small even if the producer reads none until it has finished sending.
	unacked []run
	// unstored counts the batches that the inbox has not yet stored or failed.
	unstored int
	// outcome ends the call once unstored is zero. It is io.EOF if all went well.
	outcome error
}

// A run is a range of consecutive sequence numbers.
type run struct{ first, count int64 }

func newPut(stream grpc.ServerStream, in *inbox.Inbox, decoder *arrowipc.Decoder) *put {
	return &put{stream: stream, inbox: in, decoder: decoder, changed: make(chan struct{}, 1)}
}

// serve acknowledges every batch that was stored before it returns any error.
func (p *put) serve(first *flight.FlightData, stopped <-chan struct{}) error {
	go func() { p.end(p.receive(first)) }()
	for {
		select {
		case <-p.changed:
		case <-stopped:
			stopped = nil
			p.end(errUnavailable)
		}
		unacked, outcome := p.take()
		for _, r := range unacked {
			for i := range r.count {
				if err := p.stream.SendMsg(&flight.PutResult{AppMetadata: fmt.Appendf(nil, `{"sequence":%d}`, r.first+i)}); err != nil {
					return err
				}
			}
		}
		if errors.Is(outcome, io.EOF) {
			return nil
		} else if outcome != nil {
			return outcome
		}
	}
}

// take returns the acknowledgements to send, and the outcome if they are the last.
func (p *put) take() (unacked []run, outcome error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	unacked, p.unacked = p.unacked, nil
	if p.unstored > 0 {
		return unacked, nil
	}
	return unacked, p.outcome
}

// update changes the call's state under the lock, and wakes serve.
func (p *put) update(change func()) {
	p.mu.Lock()
	change()
	p.mu.Unlock()
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (p *put) end(outcome error) {
	p.update(func() {
		if p.outcome == nil {
			p.outcome = outcome
		}
	})
}

func (p *put) stored(sequence int64, err error) {
	p.update(func() {
		p.unstored--
		switch last := len(p.unacked) - 1; {
		case err != nil:
			p.outcome = errUnavailable
		case last >= 0 && p.unacked[last].first+p.unacked[last].count == sequence:
			p.unacked[last].count++
		default:
			p.unacked = append(p.unacked, run{sequence, 1})
		}
	})
}

// receive adds batches until the stream ends or one is refused.
func (p *put) receive(message *flight.FlightData) error {
	for {
		batch, err := p.decode(message)
		if errors.Is(err, arrowipc.ErrTooLarge) {
			return status.Errorf(codes.ResourceExhausted,
				"batch %d of the stream: %v\n\thint: send at most %d MiB at a time, counted without compression, views or dictionaries",
				p.batches, err, flightserver.MaxMessageBytes>>20)
		} else if err != nil {
			return status.Errorf(codes.InvalidArgument, "batch %d of the stream: %v", p.batches, err)
		}
		if batch.Rows != nil {
			if err := p.add(batch); err != nil {
				return err
			}
		}
		message = new(flight.FlightData)
		if err := p.stream.RecvMsg(message); err != nil {
			return err
		}
	}
}

func (p *put) add(batch inbox.Batch) error {
	batch.Stored = func(err error) { p.stored(batch.Sequence, err) }
	p.update(func() { p.unstored++ })
	err := p.inbox.Add(p.stream.Context(), batch)
	if err == nil {
		p.batches++
		return nil
	}
	p.update(func() { p.unstored-- })
	if gap, ok := errors.AsType[*inbox.GapError](err); ok {
		return status.Errorf(codes.FailedPrecondition, "%v\n\thint: resend from %d, or start again from 0 as a new producer", gap, gap.Next)
	}
	return errUnavailable
}

// decode returns a batch without Rows for a message that has none.
func (p *put) decode(message *flight.FlightData) (batch inbox.Batch, err error) {
	defer fault.Recover(&err) // Even a bug of ours must not affect other producers.
	if len(message.DataHeader) == 0 {
		if len(message.AppMetadata)+len(message.DataBody) > 0 {
			err = errors.New("metadata or a body came without a batch")
		}
		return batch, err
	}
	decoded, err := p.decoder.Decode(message.DataHeader, message.DataBody)
	if err != nil || decoded.Rows == nil {
		return batch, err
	}
	batch = inbox.Batch{Rows: decoded.Rows, Size: decoded.Size, Sequence: p.batches}
	if len(message.AppMetadata) > 0 {
		batch.Producer, batch.Sequence, err = parseMetadata(message.AppMetadata)
	}
	return batch, err
}

const (
	maxProducerBytes = 128
	maxMetadataBytes = 1024
)

func parseMetadata(data []byte) (producer string, sequence int64, err error) {
	var given struct {
		Producer string `json:"producer"`
		Sequence *int64 `json:"sequence"`
	}
	// Bytes that are not UTF-8 would be replaced, and two producers might become one.
	if len(data) > maxMetadataBytes || json.Unmarshal(data, &given) != nil || strings.ContainsRune(given.Producer, '\uFFFD') ||
		given.Producer == "" || len(given.Producer) > maxProducerBytes || given.Sequence == nil || *given.Sequence < 0 {
		return "", 0, fault.Failed("", "its metadata does not give a producer and a sequence number").
			WithHint(`send none, or JSON such as {"producer": "sensor-1", "sequence": 0}, with a name of at most %d bytes`, maxProducerBytes)
	}
	return given.Producer, *given.Sequence, nil
}
