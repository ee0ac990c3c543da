package kafkatest

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Timeout bounds a wait for something that is sure to happen. It is long enough for an overloaded machine.
const Timeout = 4 * time.Minute

// Await calls a check until it returns nil, and fails the test with its last error if it never does.
func Await(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 300*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", Timeout, err)
		}
		time.Sleep(pause)
	}
}

// Settle waits until real brokers have written the markers of every transaction that has been ended.
func (c *Cluster) Settle() {
	c.t.Helper()
	if c.Fake != nil {
		return
	}
	Await(c.t, func() error {
		ending, err := c.Admin.ListTransactions(c.t.Context(), nil, []string{"PrepareCommit", "PrepareAbort", "PrepareEpochFence"})
		if err == nil && len(ending) > 0 {
			return fmt.Errorf("%d transactions are still ending", len(ending))
		}
		return err
	})
}

// awaitPartitions waits until every running real broker reports the given number of partitions for a topic.
func (c *Cluster) awaitPartitions(topic string, partitions int) {
	c.t.Helper()
	if c.Fake != nil {
		return
	}
	client := c.Client()
	defer client.Close()
	Await(c.t, func() error {
		cluster, err := c.Admin.BrokerMetadata(c.t.Context())
		for _, broker := range cluster.Brokers {
			err = errors.Join(err, c.checkPartitions(client.Broker(int(broker.NodeID)), topic, partitions))
		}
		return err
	})
}

func (c *Cluster) checkPartitions(broker kmsg.Requestor, topic string, partitions int) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(c.t.Context(), broker)
	if err != nil {
		return err
	}
	known := response.Topics[0].Partitions
	if len(known) != partitions {
		return fmt.Errorf("a broker knows %d partitions of %s, want %d", len(known), topic, partitions)
	}
	for _, p := range known {
		err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
	}
	return err
}
