package kafka_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream"
	"github.com/arrowstream/arrowstream/fn"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sinks/foreach"
	"github.com/arrowstream/arrowstream/sinks/noop"
	"github.com/arrowstream/arrowstream/sources/kafka"
)

const minutesADay = 24 * 60

// spread returns so many records, whose values are minutes spread evenly from one up to another.
func spread(topic string, partition int32, count, from, to int) (all []*kgo.Record) {
	for i := range count {
		all = append(all, records(topic, partition, strconv.Itoa(from+i*(to-from)/count))...)
	}
	return all
}

// hourly counts a topic's records by the hour, in one run after another on a checkpoint.
type hourly struct {
	t          *testing.T
	source     kafka.Source
	checkpoint string
	settings   map[string]string
	clock      time.Time
	// killEvery, if set, is how many batches a run lasts.
	killEvery int

	counts map[int64]int64
	// maxOpen is the highest number of rows that were ever in open windows.
	read, late, maxOpen int64
	log                 strings.Builder
}

func newHourly(t *testing.T, c *kafkatest.Cluster, topic string, settings map[string]string) *hourly {
	source := kafka.Source{
		Brokers:              c.Brokers,
		Topics:               []string{topic},
		StartingOffsets:      "earliest",
		MaxOffsetsPerTrigger: 240,
		MinPartitions:        6,
	}
	return &hourly{t: t, source: source, checkpoint: t.TempDir(), settings: settings, clock: time.Now(), counts: map[int64]int64{}}
}

var errKilled = errors.New("killed")

func (h *hourly) run(trigger arrowstream.Trigger) {
	h.t.Helper()
	type hour struct{ Hour, Count int64 }
	session := arrowstream.NewSession(arrowstream.Options{
		Workers: 3, BatchRows: 16, Clock: func() time.Time { return h.clock }, Logger: slog.New(slog.NewTextHandler(&h.log, nil)),
	})
	for key, value := range h.settings {
		must(h.t, session.Set("arrowstream.watermark."+key, value))
	}
	batches := 0
	events := session.ReadStream(h.source).SelectExpr("timestamp_seconds(60 * int(string(value))) AS ts")
	// The first output has no watermark, and the second shares its reading.
	w := events.WriteStream(noop.Sink{}).And(events.WithWatermark("ts", time.Minute).GroupBy(fn.Window(fn.Col("ts"), time.Hour)).Count().
		SelectExpr("bigint(window.start) div 3600 AS hour", "count").
		WriteStream(foreach.Rows[hour](func(_ context.Context, _ int64, rows []hour) error {
			for _, row := range rows {
				if before, again := h.counts[row.Hour]; again && before != row.Count {
					h.t.Errorf("hour %d had %d rows, and in a replay %d", row.Hour, before, row.Count)
				}
				h.counts[row.Hour] = row.Count
			}
			batches++
			if batches == h.killEvery {
				return errKilled
			}
			return nil
		}))).Checkpoint(h.checkpoint).Trigger(trigger).OnProgress(func(report progress.Report) {
		h.read, h.late = h.read+report.NumInputRows, h.late+report.StateOperators[0].NumRowsDroppedByWatermark
		open := h.read
		for _, count := range h.counts {
			open -= count
		}
		h.maxOpen = max(h.maxOpen, open)
	})
	for err := errKilled; errors.Is(err, errKilled); batches = 0 {
		var query *arrowstream.Query
		query, err = w.Start(h.t.Context())
		must(h.t, err)
		if err = query.Await(h.t.Context()); !errors.Is(err, errKilled) {
			must(h.t, err)
		}
	}
}

// wantHours checks that the first hours have closed, and no others.
func (h *hourly) wantHours(hours int) {
	h.t.Helper()
	if got := slices.Sorted(maps.Keys(h.counts)); len(got) != hours || h.late > 0 {
		h.t.Errorf("the hours %v have closed and %d rows were late, want %d hours", got, h.late, hours)
	}
}

func TestCatchingUpOnADayDropsNothing(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic := c.Topic(3)
	// Equal shares of these are far apart in time: one is busy in the morning, one all day, and one only at night.
	all := slices.Concat(spread(topic, 0, 1200, 0, 360), spread(topic, 0, 72, 360, minutesADay),
		spread(topic, 1, 1440, 0, minutesADay), spread(topic, 2, 480, 1200, minutesADay))
	c.Produce(all)
	want := map[int64]int64{}
	for _, record := range all {
		minute, err := strconv.ParseInt(string(record.Value), 10, 64)
		must(t, err)
		want[minute/60]++
	}

	spark := newHourly(t, c, topic, nil)
	spark.run(arrowstream.Drain())
	if spark.late < 1000 {
		t.Errorf("by Spark's rule only %d rows were late", spark.late)
	}
	for _, killEvery := range []int{0, 5} {
		h := newHourly(t, c, topic, map[string]string{"perPartition": "true"})
		h.killEvery = killEvery
		// Read in equal shares, the partitions would have over 1,500 rows in open windows.
		h.run(arrowstream.Drain())
		if !maps.Equal(h.counts, want) || h.late > 0 || h.maxOpen > 900 {
			t.Errorf("killed every %d batches: %d rows were late, %d were open at once, and the counts are %v",
				killEvery, h.late, h.maxOpen, h.counts)
		}
	}
}

func TestAPartitionIsIdleOnlyWithoutABacklog(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic := c.Topic(2)
	c.Produce(spread(topic, 0, 240, 0, 240))
	h := newHourly(t, c, topic, map[string]string{"perPartition": "true"})
	h.run(arrowstream.AvailableNow())
	h.wantHours(0)
	if !strings.Contains(h.log.String(), topic+"-1") {
		t.Errorf("the empty partition is not named in: %s", h.log.String())
	}

	// It has been quiet for far longer than the timeout, but by now it has rows.
	h.settings["idleTimeout"], h.clock = "1m", h.clock.Add(time.Hour)
	c.Produce(spread(topic, 1, 720, 0, 90))
	h.run(arrowstream.AvailableNow())
	h.wantHours(1)
	h.clock = h.clock.Add(59 * time.Second)
	h.run(arrowstream.AvailableNow())
	h.wantHours(1)
	h.clock = h.clock.Add(time.Second)
	h.run(arrowstream.AvailableNow())
	h.wantHours(3)
}
