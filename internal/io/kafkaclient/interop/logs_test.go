//go:build interop && linux

package interop_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	kafkasink "github.com/arrowstream/arrowstream/sinks/kafka"
)

var codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

func testJavaOnBothSides(t *testing.T, w world) {
	in, checkpoint := w.Topic(7), t.TempDir()
	for i, codec := range codecs {
		w.peer.do(t, send(codec, in, 100*i, 100*i+100, 31))
	}
	w.peer.do(t,
		"begin none+tx", "begin lz4+tx", send("none+tx", in, 500, 550, 31), send("lz4+tx", in, -50, 0, 31), "commit none+tx", "abort lz4+tx",
		"send none "+in+" k1=- é=ü", "begin none+tx", send("none+tx", in, 550, 600, 31))
	source := w.source(in)
	source.MaxOffsetsPerTrigger = 150
	want := w.consumed(in)
	got := w.read(source, checkpoint)
	wantSame(t, "before an open transaction", got, want)
	w.peer.do(t, "commit none+tx")
	want = w.consumed(in)
	wantSame(t, "after it", append(got, w.read(source, checkpoint)...), want)
	if len(want) != 602 {
		t.Errorf("Java's consumer read %d records", len(want))
	}

	// The sink must choose the partitions that Java's producer did.
	for i, codec := range codecs {
		sink := kafkasink.Sink{
			Brokers: w.Brokers, Topic: w.Topic(7), AtLeastOnce: new(i%2 == 1), Properties: map[string]string{"compression.type": codec},
		}
		writer := newSession(nil).ReadStream(source).SelectExpr("key", "value", "headers").WriteStream(sink)
		check.OK(t, drain(t.Context(), writer, t.TempDir()))
		fields := []int{partitionField, keyField, valueField, headersField}
		wantSame(t, codec, pick(w.consumed(sink.Topic), fields...), pick(want, fields...))
	}
}

func (w world) configure(topic, name, value string) {
	w.t.Helper()
	answers, err := w.Admin.AlterTopicConfigs(w.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	check.OK(w.t, err)
	check.OK(w.t, answers[0].Err)
}

func testCompaction(t *testing.T, w world) {
	topic := w.Topic(1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0", "delete.retention.ms=1")
	w.peer.do(t, send("lz4", topic, 0, 200, 10), "begin none+tx", send("none+tx", topic, 200, 300, 20), "commit none+tx",
		"begin none+tx", send("none+tx", topic, -100, 0, 30), "abort none+tx", "send none "+topic+" k3=- k19=-")
	// The cleaner leaves the active segment alone, so each attempt rolls a new one. In the end it has removed the tombstones too.
	var want []string
	for n := 280; n < 299; n++ {
		if n != 283 {
			want = append(want, fmt.Sprintf("k%d %d", n%20, n))
		}
	}
	withoutRolls := func(lines []string) []string {
		return slices.DeleteFunc(lines, func(line string) bool { return pick([]string{line}, keyField)[0] == "roll" })
	}
	kafkatest.Await(t, func() error {
		left := pick(withoutRolls(w.peer.do(t, "send none "+topic+" roll=0", "consume "+topic)), keyField, valueField)
		if !slices.Equal(left, want) {
			return fmt.Errorf("the topic holds %q", left)
		}
		return nil
	})
	source := w.source(topic)
	source.MaxOffsetsPerTrigger = 40
	wantSame(t, "a compacted topic", withoutRolls(w.read(source, t.TempDir())), withoutRolls(w.consumed(topic)))
}

func testRetention(t *testing.T, w world) {
	topic, checkpoint := w.Topic(1), t.TempDir()
	source := w.source(topic)
	w.peer.do(t, send("none", topic, 0, 3, 1))
	wantSame(t, "at first", pick(w.read(source, checkpoint), valueField), []string{"0", "1", "2"})

	w.peer.do(t, send("none", topic, 3, 7, 1))
	w.configure(topic, "retention.ms", "1")
	kafkatest.Await(t, func() error {
		starts, err := w.Admin.ListStartOffsets(t.Context(), topic)
		if starts[topic][0].Offset != 7 {
			return errors.Join(err, fmt.Errorf("the partition starts at %d", starts[topic][0].Offset))
		}
		return err
	})
	// A record with a future timestamp is never deleted by retention.
	kept := kafkatest.Records(topic, 0, "7")
	kept[0].Timestamp = time.Now().Add(30 * time.Minute)
	w.Produce(kept)

	_, err := w.tryRead(source, checkpoint)
	check.Error(t, err, "KAFKA_DATA_LOSS", "offsets 3 to 6 of partition 0")
	source.FailOnDataLoss = new(false)
	wantSame(t, "after the loss", pick(w.read(source, checkpoint), valueField), []string{"7"})
}

// A replica that missed some records becomes the leader, and is then written past the query's offset.
func testUncleanElection(t *testing.T, w world) {
	const first, second = 0, 1
	topic, checkpoint := kafkatest.Name(), t.TempDir()
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: topic, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{first, second}}},
		Configs: []kmsg.CreateTopicsRequestTopicConfig{
			{Name: "unclean.leader.election.enable", Value: new("true")}, {Name: "min.insync.replicas", Value: new("1")},
		},
	}}
	response, err := request.RequestWith(t.Context(), w.Client())
	check.OK(t, err)
	check.OK(t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	source := w.source(topic)
	w.peer.do(t, "send none "+topic+" -=a -=b")
	w.apache.Heal()

	w.apache.Stop(second)
	w.apache.AwaitBrokers()
	w.peer.do(t, "send none "+topic+" -=lost -=lost")
	wantSame(t, "under the first leader", pick(w.read(source, checkpoint), valueField), []string{"a", "b", "lost", "lost"})

	w.apache.Stop(first)
	w.apache.Revive(second)
	w.apache.AwaitBrokers()
	w.peer.do(t, "send gzip "+topic+" -=c -=d -=e")
	_, err = w.tryRead(source, checkpoint)
	check.Error(t, err, "KAFKA_DATA_LOSS", "truncated at offset 2")
	source.FailOnDataLoss = new(false)
	wantSame(t, "under the second", pick(w.read(source, checkpoint), valueField), []string{"c", "d", "e"})
}
