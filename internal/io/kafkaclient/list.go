package kafkaclient

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The special timestamps that select the end and the start of a partition, both in Kafka's protocol and in Spark's options.
const (
	Latest   = -1
	Earliest = -2
)

// maxTimestamp is the special timestamp that selects a partition's record with the highest timestamp.
const maxTimestamp = -3

// OffsetsAt returns each partition's first offset at or after a time, or -1 if it
// has none. If committed is set, a partition ends before its first open transaction.
func (c *Client) OffsetsAt(ctx context.Context, times Offsets, committed bool) (found Offsets, err error) {
	found, _, err = c.OffsetsAndEpochsAt(ctx, times, committed)
	return found, err
}

// OffsetsAndEpochsAt is like OffsetsAt, and also returns the epoch of each leader that answered, if it has one.
func (c *Client) OffsetsAndEpochsAt(ctx context.Context, times Offsets, committed bool) (found, epochs Offsets, err error) {
	err = c.Retry(ctx, "list Kafka's offsets", func() error {
		found, epochs, err = c.listOffsets(ctx, times, committed)
		return err
	})
	return found, epochs, err
}

// listOffset looks up one partition's offset without retrying. It includes open transactions.
func (c *Client) listOffset(ctx context.Context, p Partition, millis int64) (int64, error) {
	found, _, err := c.listOffsets(ctx, Offsets{p: millis}, false)
	return found[p], err
}

func (c *Client) listOffsets(ctx context.Context, times Offsets, committed bool) (found, epochs Offsets, err error) {
	var mu sync.Mutex
	found, epochs = Offsets{}, Offsets{}
	err = c.askLeaders(ctx, times, func(broker kmsg.Requestor, share Offsets, leaders map[Partition]leader) error {
		response, err := listRequest(share, leaders, committed).RequestWith(ctx, broker)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, topic := range response.Topics {
			for _, answer := range topic.Partitions {
				p := Partition{topic.Topic, answer.Partition}
				if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
					return fmt.Errorf("%s: %w", p, err)
				}
				found[p] = answer.Offset
			}
		}
		for p, millis := range share {
			offset, ok := found[p]
			if !ok || offset < 0 && (millis == Latest || millis == Earliest) {
				return fmt.Errorf("%s: the broker gave no offset", p)
			}
			if leaders[p].epoch != NoEpoch {
				epochs[p] = int64(leaders[p].epoch)
			}
		}
		return nil
	})
	return found, epochs, err
}

func listRequest(times Offsets, leaders map[Partition]leader, committed bool) *kmsg.ListOffsetsRequest {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolationLevel(committed)
	for name, partitions := range times.byTopic() {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for number, millis := range partitions {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp, p.CurrentLeaderEpoch = number, millis, leaders[Partition{name, number}].epoch
			topic.Partitions = append(topic.Partitions, p)
		}
		request.Topics = append(request.Topics, topic)
	}
	return request
}

func isolationLevel(committed bool) int8 {
	if committed {
		return 1
	}
	return 0
}
