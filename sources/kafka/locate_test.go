package kafka_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/kafka"
)

func TestRowsAreLocatedByTheirOffsets(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t)
	topic, transact := c.Topic(2), c.Transactor()
	c.Produce(records(topic, 0, "a", "b", "c", "d", "e"))
	transact(records(topic, 1, "f", "g"))(kgo.TryCommit)
	transact(records(topic, 1, "X", "Y"))(kgo.TryAbort)
	transact(records(topic, 1, "h", "i", "j"))(kgo.TryCommit)
	start := fmt.Sprintf(`{%q:{"0":1,"1":0}}`, topic)
	reader := openReader(t, kafka.Source{Brokers: c.Brokers, Topics: []string{topic}, StartingOffsets: start})
	wantPlaces := func(split int, rows []int64, places ...string) {
		t.Helper()
		for i, place := range places {
			places[i] = fmt.Sprintf("topic %s, partition %d, %s", topic, split, place)
		}
		got, err := reader.(sources.Locator).Locate(t.Context(), split, rows)
		if err != nil || !slices.Equal(got, places) {
			t.Errorf("got %q (%v), want %q", got, err, places)
		}
	}

	// These splits end early, with their second Arrow batch.
	for _, split := range planSplits(t, reader) {
		batches := 0
		wantError(t, split(t.Context(), func(arrow.RecordBatch) error {
			batches++
			if batches == 2 {
				return errors.New("refused")
			}
			return nil
		}), "refused")
	}
	wantPlaces(0, []int64{2}, "offset 3")
	wantPlaces(1, []int64{3}, "offset 7")

	_, err := readAll(t, reader)
	must(t, err)
	wantPlaces(0, []int64{0, 3}, "offset 1", "offset 4")
	wantPlaces(1, []int64{1, 2, 4}, "offset 1", "offset 6", "offset 8")

	deleteBefore(t, c, topic, 0, 5)
	deleteBefore(t, c, topic, 1, 1)
	wantPlaces(0, []int64{3}, "offset 4")
	wantPlaces(1, []int64{2}, "one of offsets 0 to 9")
}
