package kafka

import (
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// minBatchBytes is the smallest limit that franz-go accepts.
const minBatchBytes = 512

// batchLimits learns each topic's maximum batch size when the brokers do not report it. As in Java's
// producer, a batch that is rejected for its size is sent again in halves. It is safe for concurrent use.
type batchLimits struct {
	topics *topics

	mu      sync.Mutex
	learned map[string]*batchLimit
}

type batchLimit struct {
	// bytes is the limit. floor is the size of a batch that holds just the largest record of any rejected batch.
	bytes, floor int
	// refused means that a batch has been rejected under the current limit.
	refused bool
}

func isTooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}

// of returns a topic's limit. A producer asks only once, so it must be replaced when a limit changes.
func (b *batchLimits) of(topic string) int32 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if limit := b.learned[topic]; limit != nil {
		return int32(limit.bytes)
	}
	return int32(b.declared(topic))
}

func (b *batchLimits) declared(topic string) int {
	if known := b.topics.cached(topic); known != nil {
		return max(known.maxBytes, minBatchBytes)
	}
	return b.topics.client.MaxRequestBytes
}

// bytesAlone returns the smallest limit at which a record fits in a batch by itself.
func bytesAlone(r *kgo.Record) int {
	const headerOverhead = 10 // The lengths of a header's key and value.
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	return size
}

// admit raises any limit that has been lowered below what one of the records needs, and reports whether it did.
func (b *batchLimits) admit(records []*kgo.Record) (changed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for topic, limit := range b.learned {
		declared := b.declared(topic)
		for _, r := range records {
			size := min(bytesAlone(r), declared)
			if size > limit.bytes && r.Topic == topic {
				limit.bytes, limit.floor, changed = size, size, true
			}
		}
	}
	return changed
}

// refuse records that a batch with this record was too large.
func (b *batchLimits) refuse(r *kgo.Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.learned == nil {
		b.learned = map[string]*batchLimit{}
	}
	limit := b.learned[r.Topic]
	if limit == nil {
		limit = &batchLimit{bytes: b.declared(r.Topic), floor: minBatchBytes}
		b.learned[r.Topic] = limit
	}
	limit.floor = max(limit.floor, min(bytesAlone(r), b.declared(r.Topic)))
	limit.refused = true
}

// halve lowers the limits of the topics that have refused a batch, though never below one record.
// It reports false if none has changed, which means that a single record is too large.
func (b *batchLimits) halve() (changed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, limit := range b.learned {
		if limit.refused {
			next := max(limit.bytes/2, limit.floor)
			changed = changed || next != limit.bytes
			limit.bytes, limit.refused = next, false
		}
	}
	return changed
}
