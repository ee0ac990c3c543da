package kafka_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/sources/kafka"
)

func TestTransactions(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(1)
	first, second := c.Transactor(), c.Transactor()
	first(records(topic, 0, "a", "b"))(kgo.TryCommit)
	end := first(records(topic, 0, "X", "Y"))
	second(records(topic, 0, "c"))(kgo.TryCommit)
	end(kgo.TryAbort)
	first(records(topic, 0, "d"))(kgo.TryCommit)
	second(records(topic, 0, "Z"))(kgo.TryAbort)
	end = first(records(topic, 0, "open"))
	c.Produce(records(topic, 0, "e"))

	source := kafka.Source{Brokers: c.Brokers, Topics: []string{topic}, StartingOffsets: "earliest"}
	source.IsolationLevel = "read_uncommitted"
	wantValues(t, source, "a b X Y c d Z open e")
	source.IsolationLevel = ""
	var streams []*stream
	for _, fetchBytes := range []string{"1", "1000000"} {
		source.Properties = map[string]string{"max.partition.fetch.bytes": fetchBytes}
		wantValues(t, source, "a b c d")
		source.MaxOffsetsPerTrigger = 2
		s := newStream(t, source)
		s.gave(s.drain(), "a b", "", "c", "", "d", "")
		streams = append(streams, s)
	}
	source.StartingOffsets = fmt.Sprintf(`{%q:{"0":13}}`, topic)
	inside := newStream(t, source)
	inside.gave(inside.drain(), "")

	end(kgo.TryCommit)
	inside.gave(inside.drain(), "e")
	for _, s := range streams {
		s.gave(s.drain(), "open e", "")
	}
}

func TestCompactionIsNoLoss(t *testing.T) {
	c := kafkatest.StartFake(t)
	topic := c.Topic(1, "cleanup.policy=compact")
	for _, batch := range []string{"a1 b1 c1", "b2 c2", "c3 d1 b3", "e1"} {
		keyed := records(topic, 0, strings.Fields(batch)...)
		for _, r := range keyed {
			r.Key = r.Value[:1]
		}
		c.Produce(keyed)
	}
	c.Fake.Compact()
	s := newStream(t, kafka.Source{Brokers: c.Brokers, Topics: []string{topic}, StartingOffsets: "earliest", MaxOffsetsPerTrigger: 2})
	s.gave(s.drain(), "a1", "", "c3", "d1 b3", "e1")
}

// fetchResponse gives some records of a partition that ends at 6.
func fetchResponse(request kmsg.Request, batches []byte) kmsg.Response {
	response := request.ResponseKind().(*kmsg.FetchResponse)
	partition := kmsg.FetchResponseTopicPartition{HighWatermark: 6, LastStableOffset: 6, RecordBatches: batches}
	response.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{partition}}}
	return response
}

// answerFetch has the next fetch answered with the given records.
func answerFetch(c *kafkatest.Cluster, batches []byte) {
	c.Fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return fetchResponse(request, batches), nil, true
	})
}

// compacted returns a source of a compacted topic with a b c d e f, whose last three records are the oldest by their timestamps.
func compacted(c *kafkatest.Cluster) kafka.Source {
	topic := c.Topic(1, "cleanup.policy=compact")
	for i, batch := range []string{"a b c", "d e f"} {
		keyed := records(topic, 0, strings.Fields(batch)...)
		for _, r := range keyed {
			r.Key, r.Timestamp = r.Value, time.Unix(int64(2-i), 0)
		}
		c.Produce(keyed)
	}
	return kafka.Source{Brokers: c.Brokers, Topics: []string{topic}, Properties: map[string]string{"max.partition.fetch.bytes": "1"}}
}

// answerNothing has fetches of a range of offsets answered without records, in a partition that ends at 6, so many times.
func answerNothing(c *kafkatest.Cluster, from, to int64, times int) {
	c.Fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		offset := request.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset
		if offset < from || offset >= to || times == 0 {
			return nil, nil, false
		}
		times--
		return fetchResponse(request, nil), nil, true
	})
}

func TestAnEmptyReplyIsNoGap(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		from, to int64
		times    int
		tiered   bool
	}{
		"once":                           {0, 6, 1, false},
		"the whole partition is slow":    {0, 6, 5, false},
		"its old part is slow":           {3, 5, 4, false},
		"its end is slow, and is tiered": {3, 6, 6, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := kafkatest.StartFake(t, kfake.NumBrokers(1))
			source := compacted(c)
			if test.tiered {
				c.DescribeAs("cleanup.policy=compact", "confluent.tier.enable=true")
			}
			answerNothing(c, test.from, test.to, test.times)
			wantValues(t, source, "a b c d e f")
		})
	}
}

func TestAnEndThatCompactionRemovedIsSkipped(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t, kfake.NumBrokers(1))
	source := compacted(c)
	answerNothing(c, 3, 6, -1)
	wantValues(t, source, "a b c")

	c.DescribeAs("cleanup.policy=delete")
	source.Properties["default.api.timeout.ms"] = "300"
	_, err := readAll(t, openReader(t, source))
	wantError(t, err, "the broker gives no records from offset 3")
}

func TestTransientLeaderErrorsAreRetried(t *testing.T) {
	c := kafkatest.StartFake(t)
	source, _ := letters(c)
	faults := c.Fake.Fault(
		kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.OffsetNotAvailable, Count: 2},
		kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.OffsetOutOfRange, Count: 2},
	)
	c.Fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.DropControl()
		c.Fake.SleepControl(c.Fake.ShufflePartitionLeaders)
		return nil, nil, false
	})
	wantValues(t, source, "a b c d e f x y z")
	if faults.Hits() != 4 {
		t.Errorf("%d faults were met", faults.Hits())
	}
}

func TestAnOutageInMidRun(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t, kfake.DataDir(t.TempDir()))
	topic := c.Topic(1)
	s := newStream(t, kafka.Source{Brokers: c.Brokers, Topics: []string{topic}})
	query := s.start()
	s.gave(query.ProcessAllAvailable(t.Context()), "")
	stalled := c.Fake.Fault(kfake.Fault{
		Keys:  []kmsg.Key{kmsg.Fetch},
		When:  func(r kmsg.Request) bool { return !isWaiting(r) },
		Err:   kerr.KafkaStorageError,
		Count: -1,
	})
	c.Produce(records(topic, 0, "a", "b"))
	must(t, stalled.Wait(t.Context(), 1))
	c.Fake.Close()
	time.Sleep(300 * time.Millisecond)
	c.Restart()
	c.Produce(records(topic, 0, "c"))
	s.gave(query.ProcessAllAvailable(t.Context()), "a b", "c")
}

func deleteBefore(t *testing.T, c *kafkatest.Cluster, topic string, partition int32, offset int64) {
	var ends kadm.Offsets
	ends.AddOffset(topic, partition, offset, -1)
	deleted, err := c.Admin.DeleteRecords(t.Context(), ends)
	must(t, errors.Join(err, deleted.Error()))
}

func TestLossIsNamedAndCanBeSkipped(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic := c.Topic(1)
	s := newStream(t, kafka.Source{Brokers: c.Brokers, Topics: []string{topic}, MaxOffsetsPerTrigger: 2})
	s.gave(s.drain(), "")
	skip := func(loss string, want ...string) {
		t.Helper()
		s.log.Reset()
		s.FailOnDataLoss = nil
		wantError(t, s.drain(), "[KAFKA_DATA_LOSS] "+loss)
		s.FailOnDataLoss = new(false)
		s.gave(s.drain(), want...)
		s.warned(loss)
	}
	partition := "partition 0 of topic " + topic

	c.Produce(records(topic, 0, "a", "b", "c", "d", "e", "f"))
	deleteBefore(t, c, topic, 0, 5)
	skip("offsets 0 to 4 of "+partition+" were deleted", "f")
	if lost := s.reports[len(s.reports)-1].Metrics["numOffsetsLost"]; lost != "5" {
		t.Errorf("%q offsets were counted as lost", lost)
	}

	// This loss is met in a batch that was logged before it.
	c.Produce(records(topic, 0, "g", "h"))
	s.refusal = errors.New("refused")
	wantError(t, s.drain(), "refused")
	s.refusal = nil
	deleteBefore(t, c, topic, 0, 7)
	skip("offsets 6 to 6 of "+partition+" were deleted", "h")

	c.Delete(topic)
	s.Properties = map[string]string{"default.api.timeout.ms": "500"} // for which a missing topic is waited for
	skip(partition + " was deleted, with whatever it held from offset 8 on")
	s.Properties = nil

	c.Create(topic, 1)
	c.Produce(records(topic, 0, slices.Repeat([]string{"new"}, 9)...))
	s.MaxOffsetsPerTrigger = 0
	skip(partition+" was deleted and created anew", "new new new new new new new new new")
	s.FailOnDataLoss = nil
	s.gave(s.drain())

	// This topic ends just where the query stands in the last one.
	c.Delete(topic)
	c.Create(topic, 1)
	c.Produce(records(topic, 0, "1", "2", "3", "4", "5", "6", "7", "8", "9"))
	skip(partition+" was deleted and created anew", "1 2 3 4 5 6 7 8", "9")
}

func TestAnOutageAtTheStartOfALaterRun(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a restart")
	}
	t.Parallel()
	c := kafkatest.StartFake(t, kfake.DataDir(t.TempDir()))
	topic := c.Topic(1)
	s := newStream(t, kafka.Source{Brokers: c.Brokers, Topics: []string{topic}})
	s.gave(s.drain(), "")
	c.Produce(records(topic, 0, "a"))
	c.Fake.Close()
	wantError(t, newStream(t, s.Source).drain(), "cannot connect to Kafka")
	query := s.start()
	c.Restart()
	must(t, query.ProcessAllAvailable(t.Context()))
	s.gave(query.Stop(t.Context()), "a")
	s.warned("cannot connect to Kafka")
}

// sealed encodes a batch with its length and checksum.
func sealed(b kmsg.RecordBatch) []byte {
	const checkedFrom = 21
	b.Length = int32(49 + len(b.Records))
	b.CRC = int32(crc32.Checksum(b.AppendTo(nil)[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return b.AppendTo(nil)
}

func TestBatchesThatFakeBrokersDoNotMake(t *testing.T) {
	// Its length, attributes, time, offset, null key, value and headers.
	record := []byte{14, 0, 2, 0, 1, 2, 'v', 0}
	batch := func(change func(*kmsg.RecordBatch)) []byte {
		b := kmsg.RecordBatch{Magic: 2, FirstTimestamp: 1000, MaxTimestamp: 5000, NumRecords: 1, Records: slices.Clone(record)}
		change(&b)
		return sealed(b)
	}
	whole := batch(func(*kmsg.RecordBatch) {})
	for _, test := range []struct {
		batches []byte
		want    string
	}{
		{slices.Concat(whole, whole[:len(whole)-1]), "v 0 1001"},
		{batch(func(b *kmsg.RecordBatch) { b.Attributes = 8 }), "v 1 5000"},
		{batch(func(b *kmsg.RecordBatch) { b.FirstTimestamp = 1 << 60 }), "v 0"},
		{batch(func(b *kmsg.RecordBatch) { b.NumRecords, b.Records = 0, nil }), ""},
		{batch(func(b *kmsg.RecordBatch) { b.Magic = 1 }), "!in message format 1"},
		{batch(func(b *kmsg.RecordBatch) { b.NumRecords = 2 }), "!malformed"},
		{batch(func(b *kmsg.RecordBatch) { b.Records = slices.Repeat(record, 2) }), "!malformed"},
		{batch(func(b *kmsg.RecordBatch) { b.Records[5] = 100 }), "!malformed"},
		{batch(func(b *kmsg.RecordBatch) { b.Records[7] = 100 }), "!malformed"},
		{batch(func(b *kmsg.RecordBatch) { b.Attributes = 4 }), "!cannot be read"},
		{append(slices.Clone(whole[:len(whole)-2]), 'w', 0), "!their checksum is wrong"},
		{make([]byte, 100), "!in message format 0"},
	} {
		c := kafkatest.StartFake(t, kfake.NumBrokers(1))
		source := kafka.Source{Brokers: c.Brokers, Topics: []string{c.Topic(1)}}
		c.Produce(records(source.Topics[0], 0, "replaced"))
		answerFetch(c, test.batches)
		answerFetch(c, test.batches) // a fetch ahead that fails is made again
		got, err := joined(t,
			sqlSession().Read(source).SelectExpr("concat_ws(' ', string(value), timestampType, unix_millis(timestamp)) AS value"))
		if part, fails := strings.CutPrefix(test.want, "!"); fails {
			wantError(t, err, "offset 0 of partition 0")
			wantError(t, err, part)
		} else if err != nil || got != test.want {
			t.Errorf("got %q (%v), want %q", got, err, test.want)
		}
	}
}
