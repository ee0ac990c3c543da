package kafka

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream/sinks"
)

// A direct writer sends rows as they arrive, at least once. It also serves as its own sinks.Batch.
type direct struct {
	*encoder
	sink     Sink
	request  sinks.Request
	producer *producer
	splitter *splitter
	// ctx is the batch's context. A record fails when its context ends, and the
	// context of a Write ends with the last row, which is too early.
	ctx context.Context
}

func (s Sink) openDirect(e *encoder, request sinks.Request) (sinks.Writer, error) {
	limits := &batchLimits{topics: e.topics}
	p, err := newProducer(limits, kgo.AllowIdempotentProduceCancellation())
	if err != nil {
		e.topics.client.Close()
		return nil, err
	}
	return &direct{encoder: e, sink: s, request: request, producer: p, splitter: &splitter{limits: limits}}, nil
}

func (d *direct) explain(err error) error { return d.topics.client.Explain("write to Kafka", err) }

func (d *direct) Begin(ctx context.Context, _ int64) (sinks.Batch, error) {
	d.ctx = ctx
	return d, nil
}

func (d *direct) Write(_ context.Context, lane int, rows arrow.RecordBatch) error {
	chunk, err := d.Encode(nil, lane, rows)
	if err != nil {
		return err
	}
	if !d.topics.unbounded.Load() {
		return d.explain(d.producer.produce(d.ctx, chunk))
	}
	// The splitter must not overtake rows that are in flight.
	if err := d.producer.flush(d.ctx); err != nil {
		return d.explain(err)
	}
	return d.explain(d.splitter.send(d.ctx, chunk))
}

func (d *direct) Stage(ctx context.Context) (json.RawMessage, error) {
	return nil, d.explain(d.producer.flush(ctx))
}

func (*direct) Abort() {}

// Publish is called only for the last batch of an earlier exactly-once run, and publishes it in a transaction.
func (d *direct) Publish(ctx context.Context, batchID int64, receipt json.RawMessage) error {
	e, err := d.sink.connect(ctx, d.topics.client.Config, d.layout)
	if err != nil {
		return err
	}
	w, err := d.sink.openTransactional(ctx, e, d.request)
	if err != nil {
		return err
	}
	return errors.Join(w.Publish(ctx, batchID, receipt), w.Close())
}

func (d *direct) Close() error {
	d.producer.Close()
	d.splitter.drop()
	d.topics.client.Close()
	return nil
}
