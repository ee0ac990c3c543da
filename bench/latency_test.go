package main

import (
	"context"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/kafka"
	"github.com/arrowstream/arrowstream/sinks/parquet"
	kafkasource "github.com/arrowstream/arrowstream/sources/kafka"
	"github.com/arrowstream/arrowstream/sources/memory"
)

const (
	// A tick is one millisecond, and has a hundred events. The events of the first second are a warm-up, and are not counted.
	tickRows, warmTicks, allTicks = 100, 1000, 11_000
	latencyPartitions             = 2
)

// Each iteration sends 100,000 events a second for eleven seconds. An event's latency runs from its scheduled time, even if
// it was sent later, until a reader of the sink can see it. The stateful query drops duplicates, and so stores every event.
func BenchmarkLatency(b *testing.B) {
	stateless := func(events arrowstream.DataFrame) arrowstream.DataFrame { return events.Where("value IS NOT NULL") }
	stateful := func(events arrowstream.DataFrame) arrowstream.DataFrame {
		return events.WithWatermark("timestamp", 2*time.Second).DropDuplicatesWithinWatermark("value")
	}
	continuous := arrowstream.Continuous(time.Second)
	b.Run("continuous/go", func(b *testing.B) {
		measureLatency(b, func(l *latencies) (arrowstream.Writer, func(tick int)) {
			events, send := memoryEvents(b, l)
			return stateless(events).WriteStream(foreach.Batch(func(_ context.Context, _ int64, rows arrow.RecordBatch) error {
				l.seeNext(rows.NumRows())
				return nil
			})).Trigger(continuous), send
		})
	})
	b.Run("exactly-once/parquet", func(b *testing.B) {
		measureLatency(b, func(l *latencies) (arrowstream.Writer, func(tick int)) {
			events, send := memoryEvents(b, l)
			return stateful(events).WriteStream(parquet.Sink{Path: b.TempDir()}).
				OnProgress(func(report progress.Report) { l.seeNext(report.Sink.NumOutputRows) }), send
		})
	})
	b.Run("continuous/kafka", func(b *testing.B) { measureLatency(b, betweenTopics(b, stateless, continuous)) })
	b.Run("exactly-once/kafka", func(b *testing.B) { measureLatency(b, betweenTopics(b, stateful, arrowstream.Trigger{})) })
}

// latencies records the latency of each event in one iteration, by event number.
type latencies struct {
	began time.Time
	each  []time.Duration
	seen  int
	all   chan struct{}
}

func (l *latencies) due(tick int) time.Time {
	return l.began.Add(time.Duration(tick) * time.Millisecond)
}

func (l *latencies) see(event int, now time.Time) {
	l.each[event] = now.Sub(l.due(event / tickRows))
	l.seen++
	if l.seen == len(l.each) {
		close(l.all)
	}
}

// seeNext records the next events in order, for a sink that does not reveal which events a micro-batch held.
func (l *latencies) seeNext(events int64) {
	now := time.Now()
	for range events {
		l.see(l.seen, now)
	}
}

// A route returns a query that reports its output events to l, and a function that sends one tick's events to that query.
type route func(l *latencies) (w arrowstream.Writer, send func(tick int))

func measureLatency(b *testing.B, connect route) {
	var counted []time.Duration
	for b.Loop() {
		l := &latencies{began: time.Now().Add(time.Second), each: make([]time.Duration, allTicks*tickRows), all: make(chan struct{})}
		w, send := connect(l)
		query, err := w.Checkpoint(b.TempDir()).Start(b.Context())
		check(b, err)
		for tick := range allTicks {
			time.Sleep(time.Until(l.due(tick)))
			send(tick)
		}
		select {
		case <-l.all:
		case <-time.After(time.Minute):
			b.Fatal("some events never came out; the query's error is", query.Err())
		}
		check(b, query.Stop(b.Context()))
		if slices.Contains(l.each, 0) {
			b.Fatal("an event came out twice, and another never")
		}
		counted = append(counted, l.each[warmTicks*tickRows:]...)
	}
	slices.Sort(counted)
	for name, share := range map[string]float64{"p50-ms": 0.5, "p99-ms": 0.99, "max-ms": 1} {
		b.ReportMetric(counted[int(share*float64(len(counted)-1))].Seconds()*1000, name)
	}
	b.ReportMetric(0, "ns/op")
}

func memoryEvents(b *testing.B, l *latencies) (events arrowstream.DataFrame, send func(tick int)) {
	schema := types.Struct(types.Field{Name: "value", Type: types.Long}, types.Field{Name: "timestamp", Type: types.Timestamp}).Schema()
	source := memory.New(schema)
	return arrowstream.NewSession(arrowstream.Options{}).ReadStream(source), func(tick int) {
		values, valueColumn := column.NewFixed[int64](column.Heap(), types.Long.Arrow(), tickRows, nil)
		times, timeColumn := column.NewFixed[int64](column.Heap(), types.Timestamp.Arrow(), tickRows, nil)
		for i := range values {
			values[i], times[i] = int64(tick*tickRows+i), l.due(tick).UnixMicro()
		}
		check(b, source.Add(array.NewRecordBatch(schema, []arrow.Array{valueColumn, timeColumn}, tickRows)))
	}
}

// betweenTopics returns a route from a producer, through a topic, the query and a second topic, to a read_committed
// consumer.
func betweenTopics(b *testing.B, query func(arrowstream.DataFrame) arrowstream.DataFrame, trigger arrowstream.Trigger) route {
	return func(l *latencies) (arrowstream.Writer, func(tick int)) {
		cluster := kafkatest.Start(b)
		in, out := cluster.Topic(latencyPartitions), cluster.Topic(latencyPartitions)
		producer, consumer := cluster.Client(), cluster.Client(kgo.ConsumeTopics(out), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		go func() {
			for l.seen < len(l.each) && b.Context().Err() == nil {
				fetches, now := consumer.PollFetches(b.Context()), time.Now()
				fetches.EachRecord(func(r *kgo.Record) { l.see(int(binary.BigEndian.Uint64(r.Value)), now) })
			}
		}()
		source := kafkasource.Source{Brokers: cluster.Brokers, Topics: []string{in}, StartingOffsets: "earliest"}
		events := arrowstream.NewSession(arrowstream.Options{}).ReadStream(source)
		sink := kafka.Sink{Brokers: cluster.Brokers, Topic: out, MarkTopic: cluster.Topic(1, "cleanup.policy=compact")}
		return query(events).SelectExpr("value").WriteStream(sink).Trigger(trigger), func(tick int) {
			records, values := make([]kgo.Record, tickRows), make([]byte, 0, 8*tickRows)
			for i := range records {
				values = binary.BigEndian.AppendUint64(values, uint64(tick*tickRows+i))
				records[i] = kgo.Record{Topic: in, Partition: int32(tick % latencyPartitions), Value: values[8*i:], Timestamp: l.due(tick)}
				producer.Produce(b.Context(), &records[i], nil)
			}
		}
	}
}
