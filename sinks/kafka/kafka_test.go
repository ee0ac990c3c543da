package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
	"github.com/arrowstream/arrowstream/sinks"
	"github.com/arrowstream/arrowstream/sinks/kafka"
	"github.com/arrowstream/arrowstream/sources"
	kafkasource "github.com/arrowstream/arrowstream/sources/kafka"
	"github.com/arrowstream/arrowstream/streamtest"
)

func newSession(log *slog.Logger) *arrowstream.Session {
	return arrowstream.NewSession(arrowstream.Options{
		Sources: []sources.Connector{kafkasource.Connector()}, Sinks: []sinks.Connector{kafka.Connector()}, Logger: log,
	})
}

// drain runs a script's query until what is available has been written.
func drain(ctx context.Context, session *arrowstream.Session, script, checkpoint string) error {
	writers, err := session.Script("", script, nil)
	if err != nil {
		return err
	}
	query, err := writers[0].And(writers[1:]...).Checkpoint(checkpoint).Trigger(arrowstream.AvailableNow()).Start(ctx)
	if err != nil {
		return err
	}
	return query.Await(ctx)
}

// newSink returns a sink with a topic of its own, and a topic of marks too.
func newSink(c *kafkatest.Cluster, partitions int32) kafka.Sink {
	return kafka.Sink{Brokers: c.Brokers, Topic: c.Topic(partitions), MarkTopic: c.Topic(1, "cleanup.policy=compact")}
}

func ids(t *testing.T, c *kafkatest.Cluster, topic string) (all []int64) {
	for _, r := range c.Consume(topic) {
		id, err := strconv.ParseInt(string(r.Value), 10, 64)
		check.OK(t, err)
		all = append(all, id)
	}
	return all
}

var valueSchema = arrow.NewSchema([]arrow.Field{{Name: "value", Type: arrow.BinaryTypes.String, Nullable: true}}, nil)

func asValues(ids ...int64) arrow.RecordBatch {
	b := column.NewBuilder(column.Heap(), arrow.BinaryTypes.String, len(ids))
	for _, id := range ids {
		b.AppendString(strconv.FormatInt(id, 10))
	}
	return array.NewRecordBatch(valueSchema, []arrow.Array{b.Finish()}, int64(len(ids)))
}

// idSink, idWriter and idBatch write the test kit's ids as values.
type (
	idSink   struct{ kafka.Sink }
	idWriter struct{ sinks.Writer }
	idBatch  struct{ sinks.Batch }
)

func (s idSink) Describe(ctx context.Context, _ *arrow.Schema) (sinks.Description, error) {
	return s.Sink.Describe(ctx, valueSchema)
}

func (s idSink) Open(ctx context.Context, request sinks.Request) (sinks.Writer, error) {
	request.Schema = valueSchema
	w, err := s.Sink.Open(ctx, request)
	return idWriter{w}, err
}

func (w idWriter) Begin(ctx context.Context, batchID int64) (sinks.Batch, error) {
	b, err := w.Writer.Begin(ctx, batchID)
	return idBatch{b}, err
}

func (b idBatch) Write(ctx context.Context, lane int, rows arrow.RecordBatch) error {
	return b.Batch.Write(ctx, lane, asValues(column.Values[int64](rows.Column(0))...))
}

func TestContract(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	for _, atLeastOnce := range []bool{false, true} {
		sink := newSink(c, 2)
		sink.AtLeastOnce = &atLeastOnce
		streamtest.CheckSink(t, idSink{sink}, func() []int64 { return ids(t, c, sink.Topic) })
	}
}

func TestColumns(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	sink := newSink(c, 3)
	first, second := sink.Topic, c.Topic(3)
	sink.Topic = ""
	var log strings.Builder
	check.OK(t, newSession(slog.New(slog.NewTextHandler(&log, nil))).SQL(fmt.Sprintf(`SELECT *, 1 AS extra FROM VALUES
		('%[1]s', 2, 'k', X'76', array(named_struct('key', 'h', 'value', X'31'), named_struct('key', '', 'value', NULL))),
		('%[2]s', 1, NULL, X'', NULL),
		('%[1]s', 2, '', NULL, array()) AS t(topic, partition, KEY, value, headers)`, first, second)).Write(t.Context(), sink))
	var got []string
	for _, r := range append(c.Consume(first), c.Consume(second)...) {
		got = append(got, fmt.Sprintf("%d %#v %#v %q", r.Partition, r.Key, r.Value, r.Headers))
	}
	want := []string{`2 []byte{0x6b} []byte{0x76} [{"h" "1"} {"" ""}]`, `2 []byte{} []byte(nil) []`, `1 []byte(nil) []byte{} []`}
	if !slices.Equal(got, want) || !strings.Contains(log.String(), "columns=extra") {
		t.Errorf("got %q, and the log %s", got, log.String())
	}
}

func TestRowsThatABrokerWouldRefuse(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t)
	c.Create("small", 2, "max.message.bytes=1000")
	c.Create("keyed", 1, "cleanup.policy=compact")
	for columns, want := range map[string]string{
		"'v' AS value":                                    "needs a topic",
		"'small' AS topic":                                "needs a column named value",
		"'small' AS topic, 1 AS value":                    "value must be STRING or BINARY, not",
		"'small' AS topic, 'v' AS value, 'w' AS value":    "two columns named value",
		"'small' AS topic, 'v' AS value, 1L AS partition": "partition must be INT",
		"'small' AS topic, 'v' AS value, 'h' AS headers":  "headers must be ARRAY",
		"string(NULL) AS topic, 'v' AS value":             "topic is NULL",
		"'a b' AS topic, 'v' AS value":                    `topic cannot be "a b"`,
		"'keyed' AS topic, 'v' AS value":                  "has no key",
		"'small' AS topic, 'v' AS value, 2 AS partition":  "has partitions 0 to 1",
		"'small' AS topic, 'v' AS value, -1 AS partition": "for partition -1",
		"'small' AS topic, repeat('v', 900) AS value":     "and the limit is 1000",
		"'absent' AS topic, 'v' AS value":                 `there is no Kafka topic "absent"`,
		"'small' AS topic, 'v' AS value, array(named_struct('key', string(NULL), 'value', 'v')) AS headers": "header without a key",
	} {
		if !testing.Short() || !strings.Contains(columns, "absent") {
			check.Error(t, newSession(nil).SQL("SELECT "+columns).Write(t.Context(), kafka.Sink{Brokers: c.Brokers}), want)
		}
	}
	largest := newSession(nil).SQL("SELECT repeat('v', 868) AS value FROM range(5)")
	check.Error(t, largest.Write(t.Context(), kafka.Sink{Brokers: c.Brokers, Topic: "small", MarkTopic: "small"}), "would forget")
	check.OK(t, largest.Write(t.Context(), kafka.Sink{Brokers: c.Brokers, Topic: "small"}))
	if len(c.Consume("small")) != 5 {
		t.Error("the topic does not hold just the five largest records that it can")
	}
}

func TestALargeBatchIntoANewTopic(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t, kfake.AllowAutoTopicCreation())
	sink := kafka.Sink{Brokers: c.Brokers, Topic: "new", Properties: map[string]string{"compression.type": "lz4"}}
	check.OK(t, newSession(nil).SQL("SELECT string(id) AS value FROM range(60000)").Write(t.Context(), sink))
	wantEachOnce(t, ids(t, c, "new"), 60000)
	if r := c.Consume("new")[0]; kgo.CompressionCodecType(r.Attrs.CompressionType()) != kgo.CodecLz4 {
		t.Errorf("the codec is %d", r.Attrs.CompressionType())
	}
}

func wantEachOnce(t *testing.T, ids []int64, count int) {
	t.Helper()
	for i, id := range slices.Sorted(slices.Values(ids)) {
		if id != int64(i) {
			t.Fatalf("of %d rows, %d stands where %d should", len(ids), id, i)
		}
	}
	if len(ids) != count {
		t.Fatalf("got %d rows, want %d", len(ids), count)
	}
}

func TestTheExample(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t, kfake.SeedTopics(2, "orders", "revenue"))
	script, err := os.ReadFile("../../examples/kafka/revenue.sql")
	check.OK(t, err)
	checkpoint := t.TempDir()
	for _, orders := range [][]string{
		{`{"shop":"north","amount":5,"ts":"2025-01-01T10:00:10Z"}`, `not JSON`},
		{`{"shop":"north","amount":2.5,"ts":"2025-01-01T10:00:40Z"}`, `{"shop":"south","amount":1,"ts":"2025-01-01T10:02:00Z"}`},
	} {
		c.Produce(kafkatest.Records("orders", 1, orders...))
		session := newSession(nil)
		check.OK(t, errors.Join(session.Set("brokers", c.Brokers[0]), drain(t.Context(), session, string(script), checkpoint)))
	}
	const want = `{"minute":"2025-01-01T10:00:00.000Z","shop":"north","orders":2,"revenue":7.50}`
	if got := c.Consume("revenue"); len(got) != 1 || string(got[0].Key) != "north" || string(got[0].Value) != want {
		t.Errorf("got %d records: %+v", len(got), got)
	}
}
