// Package kafka writes rows to Kafka, with the columns of Spark's sink and Java's default partitioning.
//
// A micro-batch is staged in the checkpoint, and sent in one transaction with a mark that
// records the query's progress. A reader with read_committed sees each row exactly once.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/sinks"
)

// Connector lets SQL say USING kafka for a sink.
func Connector() sinks.Connector {
	return sinks.Connector{Name: "kafka", New: func() sinks.Sink { return &Sink{} }}
}

// A Sink takes a column named value, and any of key, headers, topic and partition. docs/kafka.md has the details.
type Sink struct {
	// Brokers are the host:port of some of the cluster's brokers.
	Brokers []string `option:"kafka.bootstrap.servers"`
	// Topic receives all rows. Without it, the column topic says where each row goes.
	Topic string `option:"topic"`
	// AtLeastOnce sends rows as they are computed, without transactions, as Spark does. A
	// crash may repeat them. Nil means true with the continuous trigger, and false otherwise.
	AtLeastOnce *bool `option:"atLeastOnce"`
	// MarkTopic is the compacted topic in which queries record how far they have come.
	// It is created if need be, and must not change for a query. Empty means "_arrowstream_marks".
	MarkTopic string `option:"markTopic"`
	// TransactionalIDPrefix comes before the query's id in its transactional id. Empty means "arrowstream-".
	TransactionalIDPrefix string `option:"transactionalIdPrefix"`
	// Shared lets a new stream write to a topic that holds rows which another stream has read from the same sources.
	Shared bool `option:"shared"`

	// Properties are the Java client's, such as "security.protocol".
	Properties map[string]string `option:"kafka.*"`
	// TLS turns TLS on, and is the base for any ssl properties.
	TLS *tls.Config
	// OAuthToken turns SASL's OAUTHBEARER on, and is called for each connection.
	OAuthToken func(context.Context) (string, error)
}

func (s Sink) name() string { return "kafka[" + s.Topic + "]" }

func (s Sink) isDirect() bool { return s.AtLeastOnce != nil && *s.AtLeastOnce }

// Unstaged returns the sink that writes at least once, unless AtLeastOnce rules that out.
func (s Sink) Unstaged() sinks.Sink {
	s.AtLeastOnce = cmp.Or(s.AtLeastOnce, new(true))
	return s
}

// Describe checks the options and the columns. It does not connect.
func (s Sink) Describe(_ context.Context, schema *arrow.Schema) (sinks.Description, error) {
	_, _, err := s.check(schema)
	return sinks.Description{Name: s.name(), Durable: true, Parallel: true, Staged: !s.isDirect()}, err
}

func (s Sink) check(schema *arrow.Schema) (*kafkaclient.Config, layout, error) {
	config, err := kafkaclient.Settings{Brokers: s.Brokers, Properties: s.Properties, TLS: s.TLS, Token: s.OAuthToken}.Parse()
	if err != nil {
		return nil, layout{}, err
	}
	columns, err := findColumns(schema, s.Topic != "")
	return config, columns, cmp.Or(checkTopicOption("topic", s.Topic), checkTopicOption("markTopic", s.MarkTopic), err)
}

func checkTopicOption(option, name string) error {
	if name == "" || kafkaclient.IsTopicName(name) {
		return nil
	}
	return options.Blame(option, fault.Invalid(fault.Position{}, "", "%q cannot be a topic", name).WithHint(kafkaclient.TopicNameRule))
}

// Open connects, and fences the query's earlier runs.
func (s Sink) Open(ctx context.Context, request sinks.Request) (sinks.Writer, error) {
	config, columns, err := s.check(request.Schema)
	if err != nil {
		return nil, err
	}
	if config.Ignored != nil {
		request.Logger.Warn(config.Ignored.Error())
	}
	if columns.unused != nil {
		request.Logger.Warn(s.name()+" does not write these columns; to keep them, put them in the value",
			"columns", strings.Join(columns.unused, ", "))
	}
	e, err := s.connect(ctx, config, columns)
	if err != nil {
		return nil, err
	}
	if s.isDirect() {
		return s.openDirect(e, request)
	}
	return s.openTransactional(ctx, e, request)
}

// connect returns an encoder with its own client, after checking that the sink's topic exists.
func (s Sink) connect(ctx context.Context, config *kafkaclient.Config, columns layout) (*encoder, error) {
	client, err := config.Connect(ctx)
	if err != nil {
		return nil, err
	}
	e := &encoder{layout: columns, fixedTopic: s.Topic, topics: &topics{ctx: ctx, client: client}}
	if s.Topic != "" {
		if _, err := e.topics.find(s.Topic); err != nil {
			client.Close()
			return nil, err
		}
	}
	return e, nil
}
