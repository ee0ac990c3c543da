package kafkaclient

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Await long-polls a broker until it has a record at any of the offsets or maxWait has passed, and reports
// whether it has one. Meanwhile the broker serves no other fetch from this client.
func (c *Client) Await(ctx context.Context, broker int32, ends Offsets, maxWait time.Duration) (arrived bool, err error) {
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.IsolationLevel = int32(maxWait.Milliseconds()), isolationLevel(c.ReadCommitted)
	request.MinBytes, request.MaxBytes = 1, 1 // the broker still sends one whole batch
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
