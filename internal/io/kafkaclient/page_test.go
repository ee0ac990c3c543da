package kafkaclient

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/testing/check"
)

// rawFetch returns a broker's reply to a fetch of committed records.
func rawFetch(t testing.TB, c *kafkatest.Cluster, topic string, offset int64) *kmsg.FetchResponseTopicPartition {
	config, err := Settings{Brokers: c.Brokers}.Parse()
	check.OK(t, err)
	client, err := config.Connect(t.Context())
	check.OK(t, err)
	defer client.Close()
	f := fetcher{Client: client, partition: Partition{Topic: topic}, committed: true}
	found, err := client.findLeaders(t.Context(), f.partition)
	check.OK(t, err)
	f.leader = found[f.partition]
	answer, err := f.ask(t.Context(), offset, 0)
	check.OK(t, err)
	return answer
}

func TestPagesHoldWhatFranzGoDecodes(t *testing.T) {
	c, random := kafkatest.Start(t), rand.New(rand.NewPCG(1, 2))
	topic := c.Topic(1)
	producers := []func([]*kgo.Record) func(kgo.TransactionEndTry){c.Transactor(), c.Transactor(), c.Transactor()}
	open := make([]func(kgo.TransactionEndTry), len(producers))
	for step := range 60 {
		i := random.IntN(len(producers))
		if open[i] == nil {
			open[i] = producers[i](kafkatest.Records(topic, 0, fmt.Sprint(step, "a"), fmt.Sprint(step, "b")))
			continue
		}
		open[i](random.IntN(2) == 0)
		open[i] = nil
	}
	for from := int64(0); from < 60; from += 7 {
		answer := rawFetch(t, c, topic, from)
		options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()}
		theirs, end := kgo.ProcessFetchPartition(options, answer, kgo.DefaultDecompressor(), nil)
		var got, want []string
		for _, r := range theirs.Records {
			want = append(want, fmt.Sprint(r.Offset, r.Timestamp.UnixMilli(), string(r.Value)))
		}
		page := newPage(Partition{Topic: topic}, from, answer, true, newDecompressor())
		for r := new(Record); page.Next(r, page.End); {
			got = append(got, fmt.Sprint(r.Offset, r.Millis, string(r.Value)))
		}
		if page.Err() != nil || page.End != end || len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("from %d: got %q up to %d (%v), want %q up to %d", from, got, page.End, page.Err(), want, end)
		}
	}
}

// A recycler implements all of franz-go's pools, for one goroutine, so that it decodes with as few allocations as it can.
type recycler struct {
	*decompressor
	raw     []kmsg.Record
	records [][]kgo.Record
}

func (r *recycler) GetKRecords(int) []kmsg.Record   { return r.raw }
func (r *recycler) PutKRecords(raw []kmsg.Record)   { r.raw = raw }
func (r *recycler) PutRecords(records []kgo.Record) { r.records = append(r.records, records) }

func (r *recycler) GetRecords(int) (records []kgo.Record) {
	if last := len(r.records) - 1; last >= 0 {
		records, r.records = r.records[last], r.records[:last]
	}
	return records
}

// Each iteration decodes a fetch of up to 1 MiB: records of 150 bytes, in batches of 16 KiB as Java's producer makes them.
func BenchmarkDecode(b *testing.B) {
	const count = 6000
	c, random := kafkatest.StartFake(b), rand.New(rand.NewPCG(1, 2))
	for name, codec := range map[string]kgo.CompressionCodec{"uncompressed": kgo.NoCompression(), "snappy": kgo.SnappyCompression()} {
		topic := c.Topic(1)
		var values []string
		for range count {
			values = append(values, fmt.Sprintf(`{"user":%d,"page":%d,"text":"%0100d"}`, random.Int32(), random.Int32(), random.Int64()))
		}
		c.Produce(kafkatest.Records(topic, 0, values...), kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(16<<10))
		answer := rawFetch(b, c, topic, 0)
		measure := func(decoder string, decode func() (records int, err error)) {
			b.Run(name+"/"+decoder, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if records, err := decode(); err != nil || records != count {
						b.Fatalf("%d records were decoded: %v", records, err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/record")
			})
		}
		decompressor := newDecompressor()
		measure("page", func() (records int, err error) {
			page := newPage(Partition{Topic: topic}, 0, answer, true, decompressor)
			for r := new(Record); page.Next(r, page.End); {
				records++
			}
			return records, page.Err()
		})
		for decoder, pools := range map[string][]kgo.Pool{"franz-go": nil, "franz-go-pooled": {&recycler{decompressor: decompressor}}} {
			options := kgo.ProcessFetchPartitionOpts{IsolationLevel: kgo.ReadCommitted(), Pools: pools}
			decompressor := kgo.DefaultDecompressor(pools...)
			measure(decoder, func() (int, error) {
				fetched, _ := kgo.ProcessFetchPartition(options, answer, decompressor, nil)
				for _, r := range fetched.Records {
					r.Recycle()
				}
				return len(fetched.Records), fetched.Err
			})
		}
	}
}
