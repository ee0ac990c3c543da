package kafka

import (
	"context"
	"math"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A splitter sends rows, outside a transaction, to topics that may reject a batch for its size. It sends one
// chunk at a time, and only once the whole chunk is buffered. The records that fail are therefore a suffix of
// each partition's records, and can be sent again in smaller batches without repeating or reordering a row.
type splitter struct {
	limits *batchLimits

	mu sync.Mutex
	// producer is nil until it is needed, and after a failure.
	producer *producer
}

func (s *splitter) send(ctx context.Context, chunk []byte) error {
	var records []*kgo.Record
	if err := decode(chunk, s.limits.topics, func(r *kgo.Record) { records = append(records, r) }); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.limits.admit(records) {
		s.drop()
	}
	for {
		refused, err := s.attempt(ctx, records)
		if err == nil {
			return nil
		}
		s.drop()
		if !isTooLarge(err) || !s.limits.halve() {
			return err
		}
		records = refused
	}
}

// attempt returns copies of the records that failed. Each names the partition that was chosen for it.
func (s *splitter) attempt(ctx context.Context, records []*kgo.Record) ([]*kgo.Record, error) {
	if s.producer == nil {
		p, err := newProducer(s.limits, kgo.AllowIdempotentProduceCancellation(), kgo.ManualFlushing(),
			kgo.MaxBufferedRecords(math.MaxInt32), kgo.MaxBufferedBytes(math.MaxInt32))
		if err != nil {
			return nil, err
		}
		s.producer = p
	}
	var failed []*kgo.Record
	p := s.producer
	onResult := func(r *kgo.Record, err error) {
		p.onResult(r, err)
		if err != nil {
			failed = append(failed, &kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value, Headers: r.Headers})
		}
	}
	for _, r := range records {
		p.Produce(ctx, r, onResult)
	}
	if err := p.Flush(ctx); err != nil {
		return nil, err
	}
	return failed, p.err()
}

func (s *splitter) drop() {
	if s.producer != nil {
		s.producer.Close()
		s.producer = nil
	}
}
