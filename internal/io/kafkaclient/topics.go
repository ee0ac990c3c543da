package kafkaclient

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// A Topic is the cluster's metadata for one topic.
type Topic struct {
	// ID distinguishes a topic from an earlier one of the same name. It is empty before Kafka 2.8.
	ID         string
	Partitions int32
	// Replicas counts the copies of a partition.
	Replicas int
}

// Topics describes those of the named topics that exist. Without names, it describes all topics except the internal ones.
func (c *Client) Topics(ctx context.Context, names ...string) (topics map[string]Topic, err error) {
	err = c.Retry(ctx, "list Kafka's topics", func() error {
		topics, err = c.describe(ctx, false, names...)
		return err
	})
	return topics, err
}

// Brokers returns the number of brokers that are up.
func (c *Client) Brokers(ctx context.Context) (count int, err error) {
	err = c.Retry(ctx, "list Kafka's brokers", func() error {
		response, err := c.metadata(ctx, false, []kmsg.MetadataRequestTopic{})
		if err == nil {
			count = len(response.Brokers)
		}
		return err
	})
	return count, err
}

// Writable describes a topic that is to be written. As in Java, asking creates it if the brokers are set to allow that.
func (c *Client) Writable(ctx context.Context, name string) (topic Topic, err error) {
	// A topic that is being created is unknown for a moment.
	for wait := 25 * time.Millisecond; wait < 2*time.Second; wait *= 2 {
		err := c.Retry(ctx, "look up the topic "+name, func() error {
			topics, err := c.describe(ctx, true, name)
			topic = topics[name]
			return err
		})
		if err != nil || topic.Partitions > 0 {
			return topic, err
		}
		if err := Pause(ctx, wait); err != nil {
			return topic, err
		}
	}
	return topic, fault.Failed("", "there is no Kafka topic %q", name).WithHint("create it, or correct its name")
}

var errStarting = errors.New("the broker does not know its cluster yet")

func (c *Client) metadata(ctx context.Context, create bool, topics []kmsg.MetadataRequestTopic) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation, request.Topics = create, topics
	response, err := request.RequestWith(ctx, c.kafka)
	// A broker that is starting lists no brokers, and what it says of topics means nothing.
	if err == nil && len(response.Brokers) == 0 {
		return nil, errStarting
	}
	return response, err
}

func (c *Client) describe(ctx context.Context, create bool, names ...string) (map[string]Topic, error) {
	var wanted []kmsg.MetadataRequestTopic
	for _, name := range names {
		wanted = append(wanted, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := c.metadata(ctx, create, wanted)
	if err != nil {
		return nil, err
	}
	topics := map[string]Topic{}
	for _, t := range response.Topics {
		err := kerr.ErrorForCode(t.ErrorCode)
		if t.Topic == nil || errors.Is(err, kerr.UnknownTopicOrPartition) || t.IsInternal && len(names) == 0 {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("topic %s: %w", *t.Topic, err)
		}
		topic := Topic{Partitions: int32(len(t.Partitions))}
		if t.TopicID != [16]byte{} {
			topic.ID = base64.RawURLEncoding.EncodeToString(t.TopicID[:])
		}
		for _, p := range t.Partitions {
			topic.Replicas = len(p.Replicas)
			c.leaders.update(Partition{*t.Topic, p.Partition}, leader{broker: p.Leader, epoch: p.LeaderEpoch, topicID: topic.ID})
		}
		topics[*t.Topic] = topic
	}
	return topics, nil
}

// TopicSettings returns a topic's configuration. It is empty if the user may not see it or the service does not provide it.
func (c *Client) TopicSettings(ctx context.Context, topic string) (map[string]string, error) {
	return c.settings(ctx, "read the settings of the topic "+topic, func() (kadm.ResourceConfigs, error) {
		return c.Admin.DescribeTopicConfigs(ctx, topic)
	})
}

// BrokerSettings is like TopicSettings, for one of the brokers.
func (c *Client) BrokerSettings(ctx context.Context) (map[string]string, error) {
	return c.settings(ctx, "read the brokers' settings", func() (kadm.ResourceConfigs, error) {
		cluster, err := c.metadata(ctx, false, []kmsg.MetadataRequestTopic{})
		if err != nil {
			return nil, err
		}
		return c.Admin.DescribeBrokerConfigs(ctx, cluster.Brokers[0].NodeID)
	})
}

// maxUnanswered is how often a cluster that is up may fail to describe settings before they count as unknown.
// Some services close the connection on a request that they do not know.
const maxUnanswered = 4

func (c *Client) settings(ctx context.Context, doing string, describe func() (kadm.ResourceConfigs, error)) (map[string]string, error) {
	settings, unanswered := map[string]string{}, 0
	err := c.Retry(ctx, doing, func() error {
		described, err := describe()
		for _, resource := range described {
			err = cmp.Or(err, resource.Err)
			for _, setting := range resource.Configs {
				settings[setting.Key] = setting.MaybeValue()
			}
		}
		answer, answered := errors.AsType[*kerr.Error](err)
		switch {
		case err == nil:
			return nil
		case answered && answer.Retriable:
			return err
		case answered && slices.Contains(withheld, answer), c.lacks(ctx, kmsg.DescribeConfigs):
			return nil
		case c.kafka.Ping(ctx) == nil:
			unanswered++
		}
		if unanswered == maxUnanswered {
			return nil
		}
		return err
	})
	return settings, err
}

// withheld lists the errors with which a broker refuses to describe settings.
var withheld = []*kerr.Error{
	kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.UnsupportedVersion, kerr.InvalidRequest, kerr.PolicyViolation,
}
