package kafka_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks/kafka"
)

func writeRange(t *testing.T, sink kafka.Sink, log *slog.Logger) error {
	return newSession(log).SQL("SELECT string(id) AS value FROM range(3)").Write(t.Context(), sink)
}

func TestBatchesAreSplitForATopicWhoseLimitIsUnknown(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t, kfake.NumBrokers(1))
	c.DescribeAs()
	for _, atLeastOnce := range []bool{false, true} {
		sink := kafka.Sink{Brokers: c.Brokers, Topic: c.Topic(2, "max.message.bytes=10000"), AtLeastOnce: &atLeastOnce}
		// The long row comes in a later Arrow batch than the first refusal, and fits only a limit that no halving gives.
		const rows = "SELECT int(id % 2) AS partition, rpad(string(id), if(id = 9000, 9500, 20), ' ') AS value FROM range(10000)"
		check.OK(t, newSession(nil).SQL(rows).Write(t.Context(), sink))
		var all []int64
		for _, r := range c.Consume(sink.Topic) {
			id, err := strconv.ParseInt(strings.TrimSpace(string(r.Value)), 10, 64)
			check.OK(t, err)
			all = append(all, id)
		}
		wantEachOnce(t, all, 10000)

		tooLong := newSession(nil).SQL("SELECT repeat('v', if(id = 900, 11000, 20)) AS value FROM range(1000)")
		check.Error(t, tooLong.Write(t.Context(), sink), "MESSAGE_TOO_LARGE", "raise the topic's max.message.bytes")
	}
}

func TestAServiceThatDescribesNoSettings(t *testing.T) {
	t.Parallel()
	lacking := kversion.Stable()
	lacking.SetMaxKeyVersion(kmsg.DescribeConfigs.Int16(), -1)
	for name, start := range map[string]func(*testing.T) *kafkatest.Cluster{
		"it does not list the request": func(t *testing.T) *kafkatest.Cluster { return kafkatest.StartFake(t, kfake.MaxVersions(lacking)) },
		"it refuses the request": func(t *testing.T) *kafkatest.Cluster {
			c := kafkatest.StartFake(t)
			c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.UnsupportedVersion, Count: -1})
			return c
		},
		"it hangs up": func(t *testing.T) *kafkatest.Cluster {
			c := kafkatest.StartFake(t)
			c.Fake.ControlKey(kmsg.DescribeConfigs.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
				c.Fake.KeepControl()
				return nil, errors.New("unknown request"), true
			})
			return c
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t)
			sink := kafka.Sink{Brokers: c.Brokers, Topic: c.Topic(1)}
			check.OK(t, writeRange(t, sink, nil))
			wantEachOnce(t, ids(t, c, sink.Topic), 3)
		})
	}
}

func TestTooFewBrokersForTransactionsAreNamed(t *testing.T) {
	t.Parallel()
	const setting = "transaction.state.log.replication.factor"
	for told, want := range map[string]string{setting + "=2": setting + " is 2", "other=1": "by default " + setting + " is 3"} {
		c := kafkatest.StartFake(t, kfake.NumBrokers(1))
		sink := kafka.Sink{Brokers: c.Brokers, Topic: c.Topic(1), Properties: map[string]string{"default.api.timeout.ms": "1"}}
		c.DescribeAs(told)
		c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.CoordinatorNotAvailable, Count: -1})
		request := newRuns(t, c).request
		_, err := sink.Open(t.Context(), request)
		check.Error(t, err, want+", and the number of brokers is 1", "atLeastOnce")
	}
}

func TestTheTopicOfMarksIsReplicated(t *testing.T) {
	t.Parallel()
	for brokers, want := range map[int]int32{1: 1, 2: 2, 5: 3} {
		c := kafkatest.StartFake(t, kfake.NumBrokers(brokers))
		sink := kafka.Sink{Brokers: c.Brokers, Topic: c.Topic(1)}
		var asked atomic.Int32
		c.Fake.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			asked.Store(int32(request.(*kmsg.CreateTopicsRequest).Topics[0].ReplicationFactor))
			return nil, nil, false
		})
		check.OK(t, writeRange(t, sink, nil))
		if asked.Load() != want {
			t.Errorf("%d brokers were asked for %d replicas, want %d", brokers, asked.Load(), want)
		}

		sink.MarkTopic = kafkatest.Name()
		_, err := c.Admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, sink.MarkTopic)
		check.OK(t, err)
		var log strings.Builder
		check.OK(t, writeRange(t, sink, slog.New(slog.NewTextHandler(&log, nil))))
		if strings.Contains(log.String(), fmt.Sprint(sink.MarkTopic, " has one replica")) != (brokers > 1) {
			t.Errorf("with %d brokers, the log is %q", brokers, log.String())
		}
	}
}
