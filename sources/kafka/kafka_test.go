package kafka_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources/kafka"
	"github.com/arrowstream/arrowstream/streamtest"
)

var records = kafkatest.Records

// letters returns a source of a topic with a b c d e f in one partition and x y z in another, each a second after the last.
func letters(c *kafkatest.Cluster) (kafka.Source, string) {
	topic := c.Topic(2, "retention.ms=-1")
	all := append(records(topic, 0, "a", "b", "c", "d", "e", "f"), records(topic, 1, "x", "y", "z")...)
	for i, r := range all {
		r.Timestamp = time.Unix(int64(i+1), 0)
	}
	c.Produce(all)
	return kafka.Source{Brokers: c.Brokers, Topics: []string{topic}}, topic
}

func TestContract(t *testing.T) {
	source, _ := letters(kafkatest.Start(t))
	source.StartingOffsets, source.MaxOffsetsPerTrigger, source.IncludeHeaders = "earliest", 4, true
	streamtest.CheckSource(t, source)
	source.MinPartitions = 4
	streamtest.CheckSource(t, source)
}

func TestColumns(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(2, "retention.ms=-1")
	c.Produce([]*kgo.Record{
		{Topic: topic, Partition: 1, Key: []byte("k"), Value: []byte("v"), Timestamp: time.UnixMilli(1500),
			Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("1")}, {Key: "h"}}},
		{Topic: topic, Partition: 1, Key: []byte{}, Timestamp: time.UnixMilli(1000)},
	})
	const table = "CREATE TABLE t USING kafka OPTIONS (kafka.bootstrap.servers '%s', subscribe '%s', includeHeaders true);"
	got, err := joined(t,
		sqlSession().SQL(fmt.Sprintf(table, strings.Join(c.Brokers, ","), topic)+"SELECT to_json(struct(*)) AS value FROM t"))
	want := `{"key":"aw==","value":"dg==","topic":"T","partition":1,"offset":0,"timestamp":"1970-01-01T00:00:01.500Z","timestampType":0,` +
		`"headers":[{"key":"h","value":"MQ=="},{"key":"h"}]} ` +
		`{"key":"","topic":"T","partition":1,"offset":1,"timestamp":"1970-01-01T00:00:01.000Z","timestampType":0}`
	got = strings.ReplaceAll(got, topic, "T")
	if err != nil || got != want {
		t.Errorf("got %s (%v)\nwant %s", got, err, want)
	}
}

func TestEveryCodecAndManyPages(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(40)
	var want []string
	for i, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(),
		kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		var all []*kgo.Record
		for n := range 400 {
			want = append(want, fmt.Sprintf("%040d", len(want)))
			all = append(all, records(topic, int32(8*i+n/50), want[len(want)-1])...)
		}
		c.Produce(all, kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(1024))
	}
	source := kafka.Source{Brokers: c.Brokers, Topics: []string{topic}, Properties: map[string]string{"max.partition.fetch.bytes": "300"}}
	wantValues(t, source, strings.Join(want, " "))
	source.MaxRecordsPerPartition = 17
	wantValues(t, source, strings.Join(want, " "))
}

func TestBoundsOfABatchQuery(t *testing.T) {
	c := kafkatest.Start(t)
	_, topic := letters(c)
	for options, want := range map[string]string{
		`subscribe 'T'`:      "a b c d e f x y z",
		`assign '{"T":[1]}'`: "x y z",
		`subscribePattern 'T.?', maxOffsetsPerTrigger 1`:                                              "a b c d e f x y z",
		`subscribe 'T', startingOffsets '{"T":{"0":4,"1":-2}}', endingOffsets '{"T":{"0":-1,"1":1}}'`: "e f x",
		`subscribe 'T', startingTimestamp 2500, startingOffsets 'earliest', endingTimestamp 8000`:     "c d e f x",
		`subscribe 'T', startingTimestamp 8000, startingOffsetsByTimestampStrategy 'latest'`:          "y z",
		`subscribe 'T', startingOffsetsByTimestamp '{"T":{"0":6000,"1":0}}'`:                          "f x y z",
		`subscribe 'T', endingOffsetsByTimestamp '{"T":{"0":2000,"1":99000}}'`:                        "a x y z",
		`subscribe 'T', endingOffsets '{"T":{"0":1,"1":9}}', failOnDataLoss false`:                    "a x y z",
		`subscribe 'T', endingOffsets '{"T":{"0":1,"1":9}}'`:                                          "!up to offset 9, but ends at 3",
		`subscribe 'T', startingTimestamp 8000`: "!partition 0 of topic T has " +
			"no record at or after the time 8000",
		`subscribe 'T', startingOffsets '{"T":{"0":4}}'`:                                            "!leaves out partition 1",
		`subscribe 'T', startingOffsets '{"T":{"0":4,"1":0,"2":0}}'`:                                "!lists partition 2",
		`subscribe 'T', startingOffsets '{"T":{"0":4,"1":0}}', endingOffsets '{"T":{"0":3,"1":1}}'`: "!before its start at 4",
		`subscribe 'T', startingOffsets 'latest'`:                                                   "!cannot start at the latest",
		`subscribe 'T', endingOffsets 'earliest'`:                                                   "!cannot end at the earliest",
		`subscribe 'T', startingOffsets 'first'`:                                                    "!startingOffsets is malformed",
		`subscribe 'T', startingOffsets '{"T":{"0":-3}}'`:                                           "!startingOffsets is malformed",
		`subscribe 'T', startingOffsets 'earliest', startingGroup 'g'`:                              "!exclude each other",
		`subscribe 'T', startingGroup 'T'`:                                                          "!has no offsets",
		`subscribe 'T', minOffsetsPerTrigger 2, maxOffsetsPerTrigger 1`:                             "!is more than",
		`subscribe 'T', groupIdPrefix 'g'`:                                                          "!no group is joined",
		`subscribe 'Tx'`:                                                                            `!did you mean "T"`,
		`subscribe 'a b'`:                                                                           "!cannot be a topic",
		`assign '{"T":[2]}'`:                                                                        "!it has partitions 0 to 1",
		`assign '{"T":[]}'`:                                                                         "!must list partitions",
		`subscribePattern '(?!a)'`:                                                                  "!no lookaround",
		`subscribe 'T', subscribePattern 'T'`:                                                       "!exactly one of",
	} {
		named := strings.NewReplacer(`'T`, `'`+topic, `"T"`, `"`+topic+`"`, "topic T", "topic "+topic)
		got, err := joined(t, sqlSession().SQL(fmt.Sprintf("CREATE TABLE t USING kafka OPTIONS (kafka.bootstrap.servers '%s', %s); "+
			"SELECT string(value) AS value FROM t",
			strings.Join(c.Brokers, ","), named.Replace(options))))
		if part, fails := strings.CutPrefix(want, "!"); fails {
			wantError(t, err, named.Replace(part))
		} else if err != nil || got != want {
			t.Errorf("%s: got %q (%v), want %q", options, got, err, want)
		}
	}
}

func TestLimitsLagAndGroupOffsets(t *testing.T) {
	c := kafkatest.Start(t)
	source, topic := letters(c)
	source.StartingOffsets, source.MaxOffsetsPerTrigger, source.GroupID = "earliest", 4, kafkatest.Name()
	s := newStream(t, source)
	s.gave(s.drain(), "a b x", "c d y", "e f z")
	want := map[string]string{
		"minOffsetsBehindLatest": "2", "avgOffsetsBehindLatest": "3.0", "maxOffsetsBehindLatest": "4", "estimatedTotalBytesBehindLatest": "44.0",
	}
	if first := s.reports[0]; !maps.Equal(first.Metrics, want) || string(first.EndOffset) != `{"`+topic+`":{"0":2,"1":1}}` ||
		string(first.LatestOffset) != `{"`+topic+`":{"0":6,"1":3}}` {
		t.Errorf("the first batch ended at %s of %s, with %v", first.EndOffset, first.LatestOffset, first.Metrics)
	}
	if first, last := *s.reports[0].Backlog, *s.reports[2].Backlog; first != (progress.Backlog{Waiting: true, Rows: 6, Bytes: 44}) ||
		last.Waiting {
		t.Errorf("the backlog went from %+v to %+v", first, last)
	}
	lag, err := c.Admin.FetchOffsets(t.Context(), source.GroupID)
	must(t, err)
	if lag[topic][0].At != 6 || lag[topic][1].At != 3 {
		t.Errorf("the group is at %v", lag)
	}
	once := newStream(t, source)
	query, err := once.writer().Trigger(arrowstream.Once()).Start(t.Context())
	must(t, err)
	once.gave(query.Await(t.Context()), "a b c d e f x y z")
	once.EndingOffsets = "latest"
	wantError(t, once.drain(), "a stream cannot have endingOffsets")
}

func TestASmallBatchIsHeldBack(t *testing.T) {
	c := kafkatest.Start(t)
	topic := c.Topic(1)
	s := newStream(t, kafka.Source{Brokers: c.Brokers, Topics: []string{topic}, MinOffsetsPerTrigger: 3})
	query := s.start()
	s.gave(query.ProcessAllAvailable(t.Context()), "")
	c.Produce(records(topic, 0, "a", "b"))
	s.gave(query.ProcessAllAvailable(t.Context()))
	c.Produce(records(topic, 0, "c"))
	s.gave(errors.Join(query.ProcessAllAvailable(t.Context()), query.Stop(t.Context())), "a b c")

	s.MaxTriggerDelay = 20 * time.Millisecond
	query = s.start()
	must(t, query.ProcessAllAvailable(t.Context()))
	c.Produce(records(topic, 0, "d"))
	time.Sleep(s.MaxTriggerDelay)
	s.gave(query.ProcessAllAvailable(t.Context()), "d")
}

func TestLatestMeansTheSameAfterACrash(t *testing.T) {
	c := kafkatest.Start(t)
	source, topic := letters(c)
	s := newStream(t, source)
	s.refusal = errors.New("refused")
	wantError(t, s.drain(), "refused")
	s.warned("skips the records that are already there")
	logged, err := filepath.Glob(filepath.Join(s.checkpoint, "log", "*.offsets"))
	must(t, errors.Join(err, os.Remove(logged[0]))) // a sink that stages its rows logs none
	c.Produce(records(topic, 0, "g"))
	s.refusal = nil
	s.gave(s.drain(), "g")
}

func TestNewPartitionsAndTopicsAreReadFromTheirStart(t *testing.T) {
	c := kafkatest.Start(t)
	prefix := kafkatest.Name()
	c.Create(prefix+"-1", 1)
	c.Produce(records(prefix+"-1", 0, "old"))
	s := newStream(t, kafka.Source{Brokers: c.Brokers, TopicPattern: prefix + `-\d`})
	query := s.start()
	s.gave(query.ProcessAllAvailable(t.Context()), "")

	c.Grow(prefix+"-1", 2)
	c.Create(prefix+"-2", 1)
	c.Create(prefix+"-33", 1)
	c.Produce(records(prefix+"-1", 1, "partition"))
	c.Produce(records(prefix+"-33", 0, "unmatched"))
	must(t, query.ProcessAllAvailable(t.Context()))
	c.Produce(records(prefix+"-2", 0, "topic"))
	must(t, errors.Join(query.ProcessAllAvailable(t.Context()), query.Stop(t.Context())))
	if got := strings.Fields(strings.Join(s.batches, " ")); fmt.Sprint(got) != "[partition topic]" {
		t.Errorf("got %q", s.batches)
	}
}

func TestStartingFromAGroup(t *testing.T) {
	c := kafkatest.Start(t)
	source, topic := letters(c)
	source.StartingGroup = kafkatest.Name()
	var committed kadm.Offsets
	committed.AddOffset(topic, 0, 4, -1)
	must(t, c.Admin.CommitAllOffsets(t.Context(), source.StartingGroup, committed))
	s := newStream(t, source)
	s.gave(s.drain(), "e f x y z")
	s.warned("no offsets for 1 of 2 partitions")
}

func TestStartingFromSpark(t *testing.T) {
	source, topic := letters(kafkatest.Start(t))
	source.StartingSparkCheckpoint = t.TempDir()
	write := func(name string, lines ...string) {
		path := filepath.Join(source.StartingSparkCheckpoint, name)
		text := strings.ReplaceAll(strings.Join(append([]string{"v1", `{"batchWatermarkMs":0,"conf":{}}`}, lines...), "\n"), "T", topic)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)))
	}
	s := newStream(t, source)
	wantError(t, s.drain(), "no batch under commits/")
	write("commits/9")
	write("commits/10")
	write("commits/.11.crc")
	write("offsets/9", `{"T":{"0":1}}`)
	write("offsets/14", `{"T":{"0":6,"1":3}}`)
	write("offsets/10", `{"logOffset":3}`)
	wantError(t, s.drain(), "offsets/10 has no source that reads")
	write("offsets/10", `{"T":{"0":5}}`, `{"T":{"0":4}}`)
	wantError(t, s.drain(), "several sources")
	write("offsets/10", `{"T":{"0":50}}`)
	s.overrule("batch 14 of the Spark query was begun")
	wantError(t, s.drain(), "from offset 50, but ends at 6")
	write("offsets/10", `{"logOffset":3}`, "-", `{"other":{"0":1}}`, `{"T":{"0":5}}`)
	s.gave(s.drain(), "f x y z")

	must(t, os.RemoveAll(source.StartingSparkCheckpoint))
	s.gave(s.drain())
}

func TestStartingFromSparksFirstBatch(t *testing.T) {
	source, topic := letters(kafkatest.Start(t))
	source.StartingSparkCheckpoint = t.TempDir()
	must(t, os.CopyFS(source.StartingSparkCheckpoint, fstest.MapFS{
		"offsets/0":   {Data: []byte("v1\n\n" + `{"logOffset":0}` + "\n" + `{"` + topic + `":{"1":3,"0":6}}`)},
		"sources/0/0": {Data: []byte("v1\n" + `{"path":"file:/in/a.json","timestamp":1,"batchId":0}`)},
		"sources/1/0": {Data: []byte("\x00v1\n" + `{"` + topic + `":{"1":2,"0":4}}`)},
	}))
	s := newStream(t, source)
	s.overrule("batch 0 of the Spark query was begun")
	s.gave(s.drain(), "e f z")
}
