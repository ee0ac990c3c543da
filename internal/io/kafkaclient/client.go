package kafkaclient

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A Client asks a cluster about its topics, and reads them. It is safe for concurrent use.
type Client struct {
	*Config
	Admin *kadm.Client

	kafka        *kgo.Client
	decompressor *decompressor
	leaders      leaders
	// down is set when a request has failed for all of its retry time, until a request gets an answer again.
	down atomic.Bool
}

// NewKafka returns a franz-go client with additional options. It connects when it is first used.
func (c *Config) NewKafka(options ...kgo.Opt) (*kgo.Client, error) {
	kafka, err := kgo.NewClient(slices.Concat(c.options, options)...)
	if err != nil {
		return nil, fault.Invalid(fault.Position{}, "", "the Kafka client refuses its options: %w", err).WithHint("correct the kafka options")
	}
	return kafka, nil
}

// Connect returns a client once a broker has answered. It does not retry, so that a wrong address or password is reported at once.
func (c *Config) Connect(ctx context.Context) (*Client, error) {
	client, err := c.NewClient()
	if err != nil {
		return nil, err
	}
	if err := client.kafka.Ping(ctx); err != nil {
		client.Close()
		return nil, c.Explain("connect to Kafka", err)
	}
	return client, nil
}

// NewClient returns a client that connects when it is first used.
func (c *Config) NewClient() (*Client, error) {
	kafka, err := c.NewKafka()
	if err != nil {
		return nil, err
	}
	return &Client{Config: c, Admin: kadm.NewClient(kafka), kafka: kafka, decompressor: newDecompressor()}, nil
}

// Close ends the requests that are under way.
func (c *Client) Close() { c.kafka.Close() }

// Retry repeats a request while it fails with transient errors, and explains its last error. After one request has used up
// RetryTimeout, later ones fail at once, since the engine also retries them before it restarts the query.
func (c *Client) Retry(ctx context.Context, doing string, request func() error) error {
	for began, failures := time.Now(), 0; ; failures++ {
		err := c.Explain(doing, request())
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		transient := objstore.IsTransient(err)
		if !transient || c.down.Load() || time.Since(began) >= c.RetryTimeout {
			c.down.Store(transient)
			return err
		}
		if err := Pause(ctx, backoff(failures)); err != nil {
			return err
		}
	}
}

// Pause waits, unless ctx ends first.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// lacks reports whether the brokers say that they do not support a kind of request, as Kafka-compatible services may.
func (c *Client) lacks(ctx context.Context, kind kmsg.Key) bool {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "arrowstream", "1"
	response, err := request.RequestWith(ctx, c.kafka)
	if err != nil || response.ErrorCode != 0 {
		return false
	}
	return !slices.ContainsFunc(response.ApiKeys, func(key kmsg.ApiVersionsResponseApiKey) bool { return key.ApiKey == kind.Int16() })
}
