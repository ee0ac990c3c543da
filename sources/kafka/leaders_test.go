package kafka_test

import (
	"errors"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/sources/kafka"
)

// A view is false metadata that the brokers report for a topic of one partition.
type view func(response *kmsg.MetadataResponse, topic *kmsg.MetadataResponseTopic)

// mislead has the next so many requests for the topic's metadata answered by a view, and returns how many of those are left.
// The view starts from broker 0 as the leader, in epoch 0.
func mislead(c *kafkatest.Cluster, name string, times int64, change view) *atomic.Int64 {
	id, left := c.Fake.TopicInfo(name).TopicID, new(atomic.Int64)
	left.Store(times)
	c.Fake.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		if len(request.(*kmsg.MetadataRequest).Topics) == 0 || left.Load() == 0 {
			return nil, nil, false
		}
		left.Add(-1)
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		for node, address := range c.Brokers {
			port := int32(netip.MustParseAddrPort(address).Port())
			response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: int32(node), Host: "127.0.0.1", Port: port})
		}
		response.Topics = []kmsg.MetadataResponseTopic{{Topic: &name, TopicID: id, Partitions: []kmsg.MetadataResponseTopicPartition{{}}}}
		change(response, &response.Topics[0])
		return response, nil, true
	})
	return left
}

func TestABrokerThatIsStartingDeletesNoTopic(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]view{
		"it knows no brokers": func(response *kmsg.MetadataResponse, _ *kmsg.MetadataResponseTopic) {
			response.Brokers, response.Topics = nil, nil
		},
		"it knows no topics": func(_ *kmsg.MetadataResponse, topic *kmsg.MetadataResponseTopic) {
			topic.ErrorCode, topic.Partitions = kerr.UnknownTopicOrPartition.Code, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := kafkatest.StartFake(t, kfake.NumBrokers(1))
			topic := c.Topic(1)
			s := newStream(t, kafka.Source{Brokers: c.Brokers, Topics: []string{topic}})
			s.gave(s.drain(), "")
			c.Produce(records(topic, 0, "a"))
			left := mislead(c, topic, 6, change)
			query := s.start()
			s.gave(query.ProcessAllAvailable(t.Context()), "a")
			if left.Load() > 0 {
				t.Errorf("%d answers were not asked for", left.Load())
			}
		})
	}
}

// staleLeader returns a stream that has read a b c under the third leader of a partition. Broker 0 was
// the first, and has missed the elections: it says that the partition ends at 1, unless it is told a later epoch.
func staleLeader(t *testing.T) (*kafkatest.Cluster, *stream, string) {
	c := kafkatest.StartFake(t)
	topic := c.Topic(1)
	must(t, errors.Join(c.Fake.MoveTopicPartition(topic, 0, 2), c.Fake.MoveTopicPartition(topic, 0, 1)))
	c.Produce(records(topic, 0, "a", "b", "c"))
	c.Fake.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		if c.Fake.CurrentNode() != 0 {
			return nil, nil, false
		}
		asked, answer := request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0], kmsg.ListOffsetsResponseTopicPartition{}
		if asked.CurrentLeaderEpoch > 0 {
			answer.ErrorCode = kerr.UnknownLeaderEpoch.Code
		} else if asked.Timestamp == -1 {
			answer.Offset = 1
		}
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{answer}}}
		return response, nil, true
	})
	return c, newStream(t, kafka.Source{Brokers: c.Brokers, Topics: []string{topic}, StartingOffsets: "earliest"}), topic
}

func unchanged(*kmsg.MetadataResponse, *kmsg.MetadataResponseTopic) {}

func TestAStaleLeaderIsNoLoss(t *testing.T) {
	t.Parallel()
	for _, failOnDataLoss := range []bool{true, false} {
		c, s, topic := staleLeader(t)
		s.FailOnDataLoss = &failOnDataLoss
		query := s.start()
		s.gave(query.ProcessAllAvailable(t.Context()), "a b c")
		c.Produce(records(topic, 0, "d"))
		left := mislead(c, topic, 1000, unchanged)
		must(t, query.ProcessAllAvailable(t.Context()))
		s.gave(errors.Join(query.ProcessAllAvailable(t.Context()), query.Stop(t.Context())), "d")
		left.Store(0)

		// A new run has only the checkpoint to tell it of the later epoch.
		c.Produce(records(topic, 0, "e"))
		left.Store(4)
		s.gave(s.start().ProcessAllAvailable(t.Context()), "e")
	}
}

// electUncleanly moves a partition to a leader which says that the epochs before its own end at an offset.
func electUncleanly(t *testing.T, c *kafkatest.Cluster, topic string, end int64) {
	must(t, c.Fake.MoveTopicPartition(topic, 0, (c.Fake.LeaderFor(topic, 0)+1)%3))
	c.Fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{
			{Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: end}}},
		}
		return response, nil, true
	})
}

func TestATruncationIsSeenThoughTheLogHasGrownAgain(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t)
	topic := c.Topic(1)
	s := newStream(t, kafka.Source{Brokers: c.Brokers, Topics: []string{topic}, StartingOffsets: "earliest"})
	c.Produce(records(topic, 0, "a", "b"))
	s.gave(s.drain(), "a b")
	must(t, c.Fake.MoveTopicPartition(topic, 0, (c.Fake.LeaderFor(topic, 0)+1)%3))
	c.Produce(records(topic, 0, "c", "d"))
	s.gave(s.drain(), "c d")

	// The offset of d now stands for a record of the new leader's.
	electUncleanly(t, c, topic, 3)
	c.Produce(records(topic, 0, "e"))
	loss := "partition 0 of topic " + topic + " was truncated at offset 3"
	wantError(t, s.drain(), "[KAFKA_DATA_LOSS] "+loss)
	s.FailOnDataLoss = new(false)
	s.gave(s.drain(), "d e")
	s.warned(loss)
	s.FailOnDataLoss = nil
	s.gave(s.drain())
}

func TestABatchIsNotRepeatedOverATruncatedLog(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t)
	topic := c.Topic(1)
	s := newStream(t, kafka.Source{Brokers: c.Brokers, Topics: []string{topic}, StartingOffsets: "earliest"})
	c.Produce(records(topic, 0, "a", "b", "c"))
	s.refusal = errors.New("refused")
	wantError(t, s.drain(), "refused")
	s.refusal = nil
	electUncleanly(t, c, topic, 1)
	c.Produce(records(topic, 0, "d"))
	wantError(t, s.drain(), "was truncated at offset 1")
	s.FailOnDataLoss = new(false)
	s.gave(s.drain(), "a", "b c d")
}
