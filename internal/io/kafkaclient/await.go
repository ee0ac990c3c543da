package kafkaclient

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Await has a broker answer once it has a record at any of the offsets, or after a
// time, and reports whether it has one. No other fetch of the client's is served meanwhile.
func (c *Client) Await(ctx context.Context, broker int32, ends Offsets, longest time.Duration) (arrived bool, err error) {
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.IsolationLevel = int32(longest.Milliseconds()), isolationLevel(c.ReadCommitted)
	request.MinBytes, request.MaxBytes = 1, 1 // a broker sends one batch all the same
	for name, partitions := range ends.byTopic() {
		topic := kmsg.FetchRequestTopic{Topic: name}
		for number, offset := range partitions {
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = number, offset, c.fetchBytes
			topic.Partitions = append(topic.Partitions, p)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := request.RequestWith(ctx, c.kafka.Broker(int(broker)))
	if err != nil {
		return false, err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return false, err
			}
			arrived = arrived || endOf(&p, c.ReadCommitted) > ends[Partition{topic.Topic, p.Partition}]
		}
	}
	return arrived, kerr.ErrorForCode(response.ErrorCode)
}
