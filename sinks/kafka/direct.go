package kafka

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream/sinks"
)

// A direct writer sends rows as they come, at least once. It is its own batch.
type direct struct {
	*encoder
	sink     Sink
	request  sinks.Request
	producer *producer
	splitter *splitter
	// ctx is the batch's. Records fail when theirs ends, as that of a Write does with the last row.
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
	// Rows that are on their way must not be overtaken.
	if err := d.producer.flush(d.ctx); err != nil {
		return d.explain(err)
	}
	return d.explain(d.splitter.send(d.ctx, chunk))
}

func (d *direct) Stage(ctx context.Context) (json.RawMessage, error) {
	return nil, d.explain(d.producer.flush(ctx))
}

func (*direct) Abort() {}

// Publish is called only for the last batch of a run that was still exactly once, and finishes it in that way.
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
