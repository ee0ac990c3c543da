package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
)

const (
	// bufferedBytes limits the records in flight, like Java's buffer.memory.
	bufferedBytes = 32 << 20
	// stickyBytes is how much keyless data goes to one partition before another is chosen, like Java's batch.size.
	stickyBytes = 16 << 10
	// slabRecords is the number of records that are allocated at once.
	slabRecords = 256
)

// A producer sends encoded rows. It cannot be used again after a record has failed.
type producer struct {
	*kgo.Client
	limits  *batchLimits
	failure atomic.Pointer[error]
}

func newProducer(limits *batchLimits, options ...kgo.Opt) (*producer, error) {
	config := limits.topics.client.Config
	client, err := config.NewKafka(slices.Concat([]kgo.Opt{
		kgo.RecordPartitioner(partitioner{}), kgo.ProducerBatchCompression(config.Compression), kgo.ProducerBatchMaxBytesFn(limits.of),
		kgo.MaxBufferedBytes(max(bufferedBytes, config.MaxRequestBytes)), kgo.RecordDeliveryTimeout(config.DeliveryTimeout),
	}, options)...)
	return &producer{Client: client, limits: limits}, err
}

// produce starts to send a chunk, and takes ownership of it.
func (p *producer) produce(ctx context.Context, chunk []byte) error {
	onResult := p.onResult
	if err := decode(chunk, p.limits.topics, func(r *kgo.Record) { p.Produce(ctx, r, onResult) }); err != nil {
		return err
	}
	return p.err()
}

// decode yields the records of a chunk, which share its memory.
func decode(chunk []byte, topics *topics, yield func(*kgo.Record)) (err error) {
	var (
		to      *topic
		slab    []kgo.Record
		headers []kgo.RecordHeader
	)
	for f := (kafkaclient.Fields{Rest: chunk}); len(f.Rest) > 0; slab = slab[1:] {
		if name := f.Bytes(); name != nil {
			if to, err = topics.find(column.AsString(name)); err != nil {
				return err
			}
		}
		if len(slab) == 0 {
			slab = make([]kgo.Record, slabRecords)
		}
		r := &slab[0]
		r.Partition = int32(f.Number())
		r.Key = f.Bytes()
		r.Value = f.Bytes()
		first := len(headers)
		for n := f.Number(); n > 0 && !f.Malformed; n-- {
			headers = append(headers, kgo.RecordHeader{Key: column.AsString(f.Bytes()), Value: f.Bytes()})
		}
		if f.Malformed || to == nil {
			return fault.Failed("", "the checkpoint holds a batch that was not staged for Kafka").
				WithHint("run the query once more with its earlier sink")
		}
		r.Topic, r.Headers = to.name, slices.Clip(headers[first:])
		yield(r)
	}
	return nil
}

// onResult is the callback for each record. It keeps the first error.
func (p *producer) onResult(r *kgo.Record, err error) {
	if err == nil {
		return
	}
	if isTooLarge(err) {
		p.limits.refuse(r)
	}
	p.failure.CompareAndSwap(nil, new(fmt.Errorf("topic %s: %w", r.Topic, err)))
}

func (p *producer) err() error {
	if failure := p.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// flush returns once the brokers have acknowledged every record.
func (p *producer) flush(ctx context.Context) error {
	if err := p.Flush(ctx); err != nil {
		return err
	}
	return p.err()
}

// A partitioner sends a record to the partition that it names, or else where Java's producer would.
type partitioner struct{ kgo.TopicBackupPartitioner }

func (partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	return partitioner{kgo.UniformBytesPartitioner(stickyBytes, true, true, nil).ForTopic(topic).(kgo.TopicBackupPartitioner)}
}

func (partitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != absent || r.Key != nil
}

func (p partitioner) PartitionByBackup(r *kgo.Record, partitions int, backlog kgo.TopicBackupIter) int {
	if r.Partition != absent {
		return int(r.Partition)
	}
	return p.TopicBackupPartitioner.PartitionByBackup(r, partitions, backlog)
}
