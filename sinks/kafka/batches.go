package kafka

import (
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// minBatchBytes is the least limit that franz-go takes.
const minBatchBytes = 512

// batchLimits finds how large a batch of records each topic takes, where the brokers do not tell. As in
// Java's producer, a batch that is refused for its size is sent again in halves. It is safe for concurrent use.
type batchLimits struct {
	topics *topics

	mu      sync.Mutex
	learned map[string]*batchLimit
}

type batchLimit struct {
	// bytes is the limit, and floor what the largest record of any refused batch needs for itself.
	bytes, floor int
	// refused means that a batch has been refused under the present limit.
	refused bool
}

func isTooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}

// of returns a topic's limit. A producer asks once, so it must be replaced after a change.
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
		return max(known.mostBytes, minBatchBytes)
	}
	return b.topics.client.MostRequestBytes
}

// bytesAlone returns the limit under which a record fits a batch of its own.
func bytesAlone(r *kgo.Record) int {
	const headerOverhead = 10 // two lengths
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	return size
}

// admit raises the limits that were lowered below some record's need, and reports whether there were any.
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

// refuse notes a record of a batch that was too large.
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
	limit.floor, limit.refused = max(limit.floor, min(bytesAlone(r), b.declared(r.Topic))), true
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
