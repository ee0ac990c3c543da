package kafkaclient

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// NoEpoch means that a leader epoch is unknown. Brokers before Kafka 2.1 report none.
const NoEpoch = -1

// A leader is the broker that serves a partition. Its epoch grows with each election. Every request carries
// the epoch, so a broker that has missed an election refuses it, and does not answer from an outdated log.
type leader struct {
	broker, epoch int32
	topicID       string
	// stale means that a request has failed since the cluster last named this leader.
	stale bool
}

// leaders holds the latest known leader of each partition. It is safe for concurrent use.
type leaders struct {
	mu    sync.RWMutex
	known map[Partition]leader
}

// update records a partition's leader, unless a later epoch is already known. A topic that is recreated
// starts its epochs again, so epochs are compared only under the same topic id.
func (l *leaders) update(p Partition, reported leader) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known := l.known[p]
	if reported.topicID != "" && reported.topicID == known.topicID && reported.epoch != NoEpoch && reported.epoch < known.epoch {
		return
	}
	if l.known == nil {
		l.known = map[Partition]leader{}
	}
	l.known[p] = reported
}

// markStale makes the next request for a partition look up its leader again.
func (l *leaders) markStale(p Partition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known, ok := l.known[p]; ok {
		known.stale = true
		l.known[p] = known
	}
}

func (l *leaders) of(p Partition) (leader, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	known, ok := l.known[p]
	return known, ok
}

// ByLeader groups offsets by the broker that was last known to lead their partition.
func (c *Client) ByLeader(offsets Offsets) map[int32]Offsets {
	led := map[int32]Offsets{}
	for p, offset := range offsets {
		known, ok := c.leaders.of(p)
		if !ok || known.broker < 0 {
			continue
		}
		if led[known.broker] == nil {
			led[known.broker] = Offsets{}
		}
		led[known.broker][p] = offset
	}
	return led
}

// findLeaders returns the leader of each partition. It asks the cluster about those that are unknown or stale.
func (c *Client) findLeaders(ctx context.Context, partitions ...Partition) (map[Partition]leader, error) {
	var topics []string
	asked := map[string]bool{}
	for _, p := range partitions {
		known, ok := c.leaders.of(p)
		if (!ok || known.stale || known.broker < 0) && !asked[p.Topic] {
			asked[p.Topic] = true
			topics = append(topics, p.Topic)
		}
	}
	if len(topics) > 0 {
		if _, err := c.describe(ctx, false, topics...); err != nil {
			return nil, err
		}
	}
	found := make(map[Partition]leader, len(partitions))
	for _, p := range partitions {
		known, ok := c.leaders.of(p)
		if !ok {
			return nil, fmt.Errorf("%s: %w", p, kerr.UnknownTopicOrPartition)
		}
		if known.broker < 0 {
			return nil, fmt.Errorf("%s: %w", p, kerr.LeaderNotAvailable)
		}
		found[p] = known
	}
	return found, nil
}

// askLeaders calls ask concurrently for each broker that leads some of the partitions, with that broker's
// share of them. If a call fails, the leaders of its share are marked stale.
func (c *Client) askLeaders(ctx context.Context, values Offsets, ask func(kmsg.Requestor, Offsets, map[Partition]leader) error) error {
	found, err := c.findLeaders(ctx, values.Partitions()...)
	if err != nil {
		return err
	}
	shares := map[int32]Offsets{}
	for p, known := range found {
		if shares[known.broker] == nil {
			shares[known.broker] = Offsets{}
		}
		shares[known.broker][p] = values[p]
	}
	outcomes := make(chan error, len(shares))
	for broker, share := range shares {
		go func() {
			err := ask(c.kafka.Broker(int(broker)), share, found)
			if err != nil {
				for p := range share {
					c.leaders.markStale(p)
				}
			}
			outcomes <- err
		}()
	}
	var first error
	for range shares {
		outcome := <-outcomes
		if first == nil {
			first = outcome
		}
	}
	return first
}

// EpochEnds returns the offset at which the given leader epoch ends in each partition's current log. If a reader got further than that
// in the epoch, the log has been truncated. Partitions whose leader does not know the offset are left out.
func (c *Client) EpochEnds(ctx context.Context, epochs Offsets) (Offsets, error) {
	ends := Offsets{}
	if len(epochs) == 0 {
		return ends, nil
	}
	var mu sync.Mutex
	ask := func(broker kmsg.Requestor, share Offsets, leaders map[Partition]leader) error {
		response, err := epochRequest(share, leaders).RequestWith(ctx, broker)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				p, err := Partition{topic.Topic, answer.Partition}, kerr.ErrorForCode(answer.ErrorCode)
				if err != nil && !errors.Is(err, kerr.UnsupportedVersion) {
					return fmt.Errorf("%s: %w", p, err)
				}
				if err == nil && answer.EndOffset >= 0 {
					ends[p] = answer.EndOffset
				}
			}
		}
		return nil
	}
	err := c.Retry(ctx, "check Kafka's logs after a change of leader", func() error {
		err := c.askLeaders(ctx, epochs, ask)
		if err != nil && c.lacks(ctx, kmsg.OffsetForLeaderEpoch) {
			return nil
		}
		return err
	})
	return ends, err
}

func epochRequest(epochs Offsets, leaders map[Partition]leader) *kmsg.OffsetForLeaderEpochRequest {
	const consumer = -1
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = consumer
	for name, partitions := range epochs.byTopic() {
		topic := kmsg.OffsetForLeaderEpochRequestTopic{Topic: name}
		for number, epoch := range partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
				Partition: number, LeaderEpoch: int32(epoch), CurrentLeaderEpoch: leaders[Partition{name, number}].epoch,
			})
		}
		request.Topics = append(request.Topics, topic)
	}
	return request
}
