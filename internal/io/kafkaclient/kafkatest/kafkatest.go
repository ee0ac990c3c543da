// Package kafkatest gives tests a Kafka cluster: kfake, the brokers that KAFKA_BROKERS
// lists, or under the build tag interop, Apache Kafka itself on loopback.
package kafkatest

import (
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Cluster is one test's view of some brokers. Its methods fail the test.
type Cluster struct {
	Brokers []string
	// Fake is nil for real brokers.
	Fake  *kfake.Cluster
	Admin *kadm.Client

	t       testing.TB
	options []kfake.Opt
}

// Start returns the real brokers if there are any, and otherwise fake ones.
func Start(t testing.TB) *Cluster {
	listed := os.Getenv("KAFKA_BROKERS")
	if listed == "" {
		return StartFake(t)
	}
	return Join(t, strings.Split(listed, ","))
}

// Join returns a test's view of real brokers.
func Join(t testing.TB, brokers []string) *Cluster {
	c := &Cluster{t: t, Brokers: brokers}
	c.Admin = kadm.NewClient(c.Client())
	return c
}

// StartFake is for tests that must control the brokers.
func StartFake(t testing.TB, options ...kfake.Opt) *Cluster {
	c := &Cluster{t: t, options: options}
	c.Restart()
	t.Cleanup(func() { c.Fake.Close() })
	c.Admin = kadm.NewClient(c.Client())
	return c
}

// Restart starts fake brokers that were closed, on the same ports. They keep their data if they have a kfake.DataDir.
func (c *Cluster) Restart() {
	var ports []int
	for _, address := range c.Brokers {
		ports = append(ports, int(netip.MustParseAddrPort(address).Port()))
	}
	options := c.options
	if ports != nil {
		options = append(slices.Clip(options), kfake.Ports(ports...))
	}
	fake, err := kfake.NewCluster(options...)
	c.must(err)
	c.Fake, c.Brokers = fake, fake.ListenAddrs()
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Client returns a client that lasts as long as the test, and sends each record to the partition that it names.
func (c *Cluster) Client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.RetryBackoffFn(func(n int) time.Duration { return time.Duration(n) * 20 * time.Millisecond }),
	}, options...)...)
	c.must(err)
	c.t.Cleanup(client.Close)
	return client
}

// Name returns a random name that no other test uses.
func Name() string { return "arrowstream-test-" + strings.ToLower(rand.Text()[:10]) }

// Topic creates a topic with a new name. Settings are written name=value.
func (c *Cluster) Topic(partitions int32, settings ...string) string {
	name := Name()
	c.Create(name, partitions, settings...)
	return name
}

// Create makes a topic that is deleted when the test ends.
func (c *Cluster) Create(name string, partitions int32, settings ...string) {
	c.t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	_, err := c.Admin.CreateTopic(c.t.Context(), partitions, -1, configs, name)
	c.must(err)
	if c.Fake == nil {
		c.t.Cleanup(func() { _, _ = c.Admin.DeleteTopic(context.Background(), name) }) // the test may have done so
	}
	c.awaitPartitions(name, int(partitions))
}

// Grow raises the number of a topic's partitions.
func (c *Cluster) Grow(name string, partitions int) {
	c.t.Helper()
	answers, err := c.Admin.UpdatePartitions(c.t.Context(), partitions, name)
	c.must(errors.Join(err, answers.Error()))
	c.awaitPartitions(name, partitions)
}

// Delete removes a topic.
func (c *Cluster) Delete(name string) {
	c.t.Helper()
	_, err := c.Admin.DeleteTopic(c.t.Context(), name)
	c.must(err)
	c.awaitPartitions(name, 0)
}

// DescribeAs makes the fake brokers report exactly these settings for every topic and broker from now on.
func (c *Cluster) DescribeAs(settings ...string) {
	c.Fake.ControlKey(kmsg.DescribeConfigs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
		for _, asked := range request.(*kmsg.DescribeConfigsRequest).Resources {
			resource := kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
			for _, setting := range settings {
				name, value, _ := strings.Cut(setting, "=")
				resource.Configs = append(resource.Configs, kmsg.DescribeConfigsResponseResourceConfig{Name: name, Value: &value})
			}
			response.Resources = append(response.Resources, resource)
		}
		return response, nil, true
	})
}

// Records returns a record for each value.
func Records(topic string, partition int32, values ...string) (records []*kgo.Record) {
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)})
	}
	return records
}

// Produce writes records, with a client of their own.
func (c *Cluster) Produce(records []*kgo.Record, options ...kgo.Opt) {
	c.t.Helper()
	c.send(c.Client(append(options, kgo.ManualFlushing())...), records)
}

// send puts a partition's records in as few batches as it can.
func (c *Cluster) send(client *kgo.Client, records []*kgo.Record) {
	c.t.Helper()
	var outcome kgo.FirstErrPromise
	for _, record := range records {
		client.Produce(c.t.Context(), record, outcome.Promise())
	}
	c.must(client.Flush(c.t.Context()))
	c.must(outcome.Err())
}

// Transactor returns a function that writes records in a new transaction and leaves
// it open. All its transactions have the same producer.
func (c *Cluster) Transactor() func([]*kgo.Record) (end func(kgo.TransactionEndTry)) {
	client := c.Client(kgo.TransactionalID(Name()), kgo.ManualFlushing())
	return func(records []*kgo.Record) func(kgo.TransactionEndTry) {
		c.must(client.BeginTransaction())
		c.send(client, records)
		return func(how kgo.TransactionEndTry) {
			c.must(client.EndTransaction(c.t.Context(), how))
			c.Settle()
		}
	}
}

// Consume returns what franz-go's own consumer sees of a topic with read_committed, in order within each partition.
func (c *Cluster) Consume(topic string) (records []*kgo.Record) {
	c.t.Helper()
	c.Settle()
	ends, err := c.Admin.ListCommittedOffsets(c.t.Context(), topic)
	c.must(err)
	c.must(ends.Error())
	unread := map[int32]int64{}
	for partition, end := range ends[topic] {
		if end.Offset > 0 {
			unread[partition] = end.Offset
		}
	}
	client := c.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.DisableFetchSessions())
	defer client.Close()
	for len(unread) > 0 {
		fetches := client.PollFetches(c.t.Context())
		c.must(fetches.Err())
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	return records
}
