package kafka_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

func TestANewCheckpointDoesNotRepeatATopicsRows(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	sink, first, second := newSink(c, 1), c.Topic(1), c.Topic(1)
	c.Produce(slices.Concat(kafkatest.Records(first, 0, "1"), kafkatest.Records(second, 0, "2")))
	copyFrom := func(topics, options string) error {
		return drain(t.Context(), newSession(nil), fmt.Sprintf(`
			CREATE TABLE s USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', subscribe '%[2]s', startingOffsets 'earliest');
			CREATE TABLE o USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', topic '%[3]s', markTopic '%[4]s' %[5]s);
			INSERT INTO o SELECT value FROM STREAM(s)`, c.Brokers[0], topics, sink.Topic, sink.MarkTopic, options), t.TempDir())
	}
	check.OK(t, copyFrom(first, ""))
	check.Error(t, copyFrom(first+","+second, ""), "would write them again", "shared")
	check.OK(t, copyFrom(second, ""))
	check.OK(t, copyFrom(first, ", shared 'true'"))
	if got := ids(t, c, sink.Topic); !slices.Equal(got, []int64{1, 2, 1}) {
		t.Errorf("the topic has %v", got)
	}
}

func TestAFailingRecordIsNamedByItsOffset(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	sink, in := newSink(c, 1), c.Topic(1)
	c.Produce(kafkatest.Records(in, 0, "1", "x", "3"))
	err := drain(t.Context(), newSession(nil), fmt.Sprintf(`
		CREATE TABLE s USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', subscribe '%[2]s', startingOffsets 'earliest');
		CREATE TABLE o USING kafka OPTIONS (kafka.bootstrap.servers '%[1]s', topic '%[3]s', markTopic '%[4]s');
		INSERT INTO o SELECT string(int(string(value))) AS value FROM STREAM(s)`, c.Brokers[0], in, sink.Topic, sink.MarkTopic), t.TempDir())
	check.Error(t, err, "CAST_INVALID_INPUT", "topic "+in+", partition 0, offset 1", `"value":"x"`)
}
