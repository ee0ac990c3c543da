package kafka_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/internal/testing/fixture"
	"github.com/arrowstream/arrowstream/sinks/kafka"
	kafkasource "github.com/arrowstream/arrowstream/sources/kafka"
)

const markTopic = "_arrowstream_marks"

// A storedMark is the record that the sink left in Kafka, which a fixture keeps in a file.
type storedMark struct {
	Key   string
	Value json.RawMessage
}

func formatCluster(t *testing.T, options ...kfake.Opt) *kafkatest.Cluster {
	c := kafkatest.StartFake(t, options...)
	c.Create("in", 2)
	c.Create("out", 1)
	c.Create(markTopic, 1, "cleanup.policy=compact")
	c.Produce(kafkatest.Records("in", 0, "before the start"))
	return c
}

// copyTopic copies the topic in to out, and crashes before it publishes a batch, if it comes to that one.
func copyTopic(t *testing.T, c *kafkatest.Cluster, crashAt int64) error {
	sink := kafka.Sink{Brokers: c.Brokers, Topic: "out"}
	query, err := newSession(nil).ReadStream(kafkasource.Source{
		Brokers:         c.Brokers,
		Topics:          []string{"in"},
		StartingOffsets: `{"in":{"0":-1,"1":-1}}`,
	}).
		SelectExpr("string(partition) AS key", "value", "array(struct('from' AS key, binary(topic) AS value)) AS headers").
		WriteStream(fixture.Unpublished(sink, crashAt)).Checkpoint("checkpoint").Trigger(arrowstream.AvailableNow()).Start(t.Context())
	if err != nil {
		return err
	}
	return query.Await(t.Context())
}

// restoreCluster returns brokers with the fixture's offsets and mark. Records that it has read are only stand-ins.
func restoreCluster(t *testing.T, options ...kfake.Opt) *kafkatest.Cluster {
	c := formatCluster(t, options...)
	var mark storedMark
	data, err := os.ReadFile("mark.json")
	check.OK(t, err)
	check.OK(t, json.Unmarshal(data, &mark))
	c.Produce(slices.Concat(kafkatest.Records("in", 0, "read", "read", "new"), kafkatest.Records("in", 1, "read", "newer"),
		[]*kgo.Record{{Topic: markTopic, Key: []byte(mark.Key), Value: mark.Value}}))
	return c
}

// withoutTopicIDs lets new brokers pass for those of a fixture, whose topics' ids kfake cannot be given.
func withoutTopicIDs() kfake.Opt { return kfake.MaxVersions(kversion.V2_7_0()) }

// The last batch is in the spool, with one lane in a file and one in the commit.
func TestFormat(t *testing.T) {
	fixture.Check(t, "kafka", func(t *testing.T) {
		c := formatCluster(t)
		check.OK(t, copyTopic(t, c, -1))
		c.Produce(kafkatest.Records("in", 0, "published"))
		check.OK(t, copyTopic(t, c, -1))
		var large strings.Builder
		for range 700 {
			large.WriteString(rand.Text())
		}
		c.Produce(slices.Concat(kafkatest.Records("in", 0, "spooled"), kafkatest.Records("in", 1, "large"+large.String())))
		fixture.WantCrash(t, copyTopic(t, c, 2))
		fixture.WantFiles(t, "checkpoint/sink/*/*", "checkpoint/sources/*/start")
		marks := c.Consume(markTopic)
		data, err := json.Marshal(storedMark{string(marks[len(marks)-1].Key), marks[len(marks)-1].Value})
		check.OK(t, err)
		check.OK(t, os.WriteFile("mark.json", data, 0o666))
	}, func(t *testing.T) {
		c := restoreCluster(t, withoutTopicIDs())
		check.OK(t, copyTopic(t, c, -1))
		var got []string
		for _, r := range c.Consume("out") {
			got = append(got, fmt.Sprintf("%s %.5s %d %s", r.Key, r.Value, len(r.Value), r.Headers))
		}
		want := []string{"0 new 3 [{from in}]", "0 spool 7 [{from in}]", "1 large 18205 [{from in}]", "1 newer 5 [{from in}]"}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
	})
}

func TestAFixtureKnowsItsTopicsByID(t *testing.T) {
	fixture.Enter(t, "kafka")
	check.Error(t, copyTopic(t, restoreCluster(t), -1), "created anew")
}

func TestANewerFormatIsRefused(t *testing.T) {
	for _, pattern := range []string{"mark.json", "checkpoint/log/*.commit"} {
		fixture.Enter(t, "kafka")
		fixture.Postdate(t, pattern)
		fixture.WantNewer(t, copyTopic(t, restoreCluster(t, withoutTopicIDs()), -1))
	}
}
