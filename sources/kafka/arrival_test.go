package kafka_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/checkpoint/commitlog"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient/kafkatest"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/kafka"
)

// isWaiting distinguishes a long-polling fetch from one that reads a batch.
func isWaiting(request kmsg.Request) bool { return request.(*kmsg.FetchRequest).MinBytes > 0 }

func TestAnArrivalWakesTheQueryWithoutPolling(t *testing.T) {
	t.Parallel()
	c := kafkatest.StartFake(t, kfake.NumBrokers(1))
	topic := c.Topic(3)
	log, err := commitlog.Open(t.Context(), &objstore.Memory{}, commitlog.Options{Retain: 1})
	must(t, err)
	reader, err := kafka.Source{Brokers: c.Brokers, Topics: []string{topic}}.Open(t.Context(),
		sources.Request{Streaming: true, Notes: log.Notes("in")})
	must(t, err)
	defer func() { must(t, reader.Close()) }()
	arrivals := reader.(sources.Notifier).Arrivals()
	var at sources.Offset
	poll := func() (moved bool) {
		from := at
		at, err = reader.Next(t.Context(), from)
		must(t, err)
		return string(at.Position) != string(from.Position)
	}

	// A wait that fails is taken up again by a later poll.
	refused := c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.NotLeaderForPartition})
	poll()
	must(t, refused.Wait(t.Context(), 1))
	for waits := c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1}); waits.Hits() == 0; {
		poll()
	}
	if len(arrivals) > 0 {
		t.Error("an arrival was told before there was one")
	}
	for partition := range int32(3) {
		c.Produce(records(topic, partition, "a"))
		<-arrivals
		if !poll() || poll() {
			t.Errorf("partition %d did not give one batch", partition)
		}
	}
}
