// Package kafka reads Kafka topics, with the columns and options of Spark's source.
//
// The checkpoint holds an offset for each partition, and a micro-batch is a range of offsets in each,
// so it can be replayed exactly. Records that are lost before they are read stop the query by default.
// The source joins no consumer group, but can commit its progress to one for lag monitoring.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"maps"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/base/shared"
	"github.com/arrowstream/arrowstream/internal/base/types"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/sources"
)

// Connector lets SQL say USING kafka for a source.
func Connector() sources.Connector {
	return sources.Connector{Name: "kafka", New: func(string) sources.Source { return &Source{} }}
}

// A Source reads the topics that one of Topics, TopicPattern and Assign selects. docs/kafka.md has the details.
type Source struct {
	// Brokers are the host:port of some of the cluster's brokers.
	Brokers []string `option:"kafka.bootstrap.servers"`
	Topics  []string `option:"subscribe"`
	// TopicPattern is a regular expression that a topic's whole name must match.
	TopicPattern string `option:"subscribePattern"`
	// Assign lists partitions in JSON, such as {"clicks":[0,1]}.
	Assign string `option:"assign"`

	// StartingOffsets is where a new query starts: "earliest", "latest", or JSON such as
	// {"clicks":{"0":23,"1":-2}}. Empty means latest for a stream, and otherwise earliest.
	StartingOffsets string `option:"startingOffsets"`
	// StartingOffsetsByTimestamp is JSON of the same shape, with milliseconds since 1970. It overrides StartingOffsets.
	StartingOffsetsByTimestamp string `option:"startingOffsetsByTimestamp"`
	// StartingTimestamp is one time for all partitions. It overrides both.
	StartingTimestamp time.Time `option:"startingTimestamp" unit:"millis"`
	// StartingOffsetsByTimestampStrategy is "error", the default, or "latest", for a partition with no record that late.
	StartingOffsetsByTimestampStrategy string `option:"startingOffsetsByTimestampStrategy"`
	// StartingGroup starts a new query at the offsets that a consumer group has committed.
	StartingGroup string `option:"startingGroup"`
	// StartingSparkCheckpoint starts a new query after the last batch of the Spark checkpoint at that address.
	StartingSparkCheckpoint string `option:"startingSparkCheckpoint"`

	// EndingOffsets, EndingOffsetsByTimestamp and EndingTimestamp end a batch query, by default at the latest offsets.
	EndingOffsets            string    `option:"endingOffsets"`
	EndingOffsetsByTimestamp string    `option:"endingOffsetsByTimestamp"`
	EndingTimestamp          time.Time `option:"endingTimestamp" unit:"millis"`

	// MaxOffsetsPerTrigger limits a micro-batch, and is shared among the partitions by their backlog. Zero means no limit.
	MaxOffsetsPerTrigger int64 `option:"maxOffsetsPerTrigger"`
	// MinOffsetsPerTrigger delays a smaller micro-batch, for up to MaxTriggerDelay. A
	// MaxTriggerDelay of zero means 15 minutes.
	MinOffsetsPerTrigger int64         `option:"minOffsetsPerTrigger"`
	MaxTriggerDelay      time.Duration `option:"maxTriggerDelay"`
	// MinPartitions and MaxRecordsPerPartition divide a partition's range into pieces that workers read in parallel.
	MinPartitions          int   `option:"minPartitions"`
	MaxRecordsPerPartition int64 `option:"maxRecordsPerPartition"`

	// FailOnDataLoss stops the query when records are gone before it has read them. Nil means true.
	FailOnDataLoss *bool `option:"failOnDataLoss"`
	// IncludeHeaders adds the column headers.
	IncludeHeaders bool `option:"includeHeaders"`
	// GroupID is a consumer group to which a stream commits its offsets after each micro-batch, for lag monitoring.
	GroupID string `option:"kafka.group.id"`
	// IsolationLevel is "read_committed", the default, or "read_uncommitted", which also gives aborted and open transactions.
	IsolationLevel string `option:"kafka.isolation.level"`

	// Properties are the Java client's, such as "security.protocol".
	Properties map[string]string `option:"kafka.*"`
	// TLS turns TLS on, and is the base for any ssl properties.
	TLS *tls.Config
	// OAuthToken turns SASL's OAUTHBEARER on, and is called for each connection.
	OAuthToken func(context.Context) (string, error)
}

// Describe checks the options. It does not connect.
func (s Source) Describe(context.Context) (sources.Description, error) {
	checked, err := s.check()
	if err != nil {
		return sources.Description{}, err
	}
	columns := fields[:headersColumn]
	if s.IncludeHeaders {
		columns = fields
	}
	description := sources.Description{Name: checked.subscription.sourceName(), Schema: types.Struct(columns...).Schema()}
	description.Patterns = checked.subscription.patterns()
	description.Continues = s.StartingSparkCheckpoint != ""
	return description, nil
}

// Open connects, and determines where a new query starts.
func (s Source) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	checked, err := s.check()
	if err != nil {
		return nil, err
	}
	if err := checked.checkUse(request.Streaming); err != nil {
		return nil, err
	}
	if checked.config.Ignored != nil {
		request.Warn(checked.config.Ignored)
	}
	if request.Streaming {
		checked.subscription.task = shared.From(ctx).Task
	}
	return open(ctx, checked, request)
}

// settings are a source's validated options.
type settings struct {
	Source
	config           *kafkaclient.Config
	subscription     subscription
	starting, ending bound
}

func invalid(option, hint, format string, args ...any) error {
	return options.Blame(option, fault.Invalid(fault.Position{}, "", format, args...).WithHint("%s", hint))
}

func (s Source) check() (checked settings, err error) {
	checked.Source = s
	properties := map[string]string{}
	maps.Copy(properties, s.Properties)
	for name, value := range map[string]string{"group.id": s.GroupID, "isolation.level": s.IsolationLevel} {
		if value != "" {
			properties[name] = value
		}
	}
	client := kafkaclient.Settings{Brokers: s.Brokers, Properties: properties, TLS: s.TLS, Token: s.OAuthToken}
	if checked.config, err = client.Parse(); err != nil {
		return checked, err
	}
	if checked.subscription, err = s.subscribe(); err != nil {
		return checked, err
	}
	if checked.starting, err = parseBound("starting", s.StartingOffsets, s.StartingOffsetsByTimestamp, s.StartingTimestamp); err != nil {
		return checked, err
	}
	if checked.ending, err = parseBound("ending", s.EndingOffsets, s.EndingOffsetsByTimestamp, s.EndingTimestamp); err != nil {
		return checked, err
	}
	return checked, cmp.Or(checked.checkStart(), s.checkSizes())
}

func (s Source) checkSizes() error {
	for option, value := range map[string]int64{
		"maxOffsetsPerTrigger":   s.MaxOffsetsPerTrigger,
		"minOffsetsPerTrigger":   s.MinOffsetsPerTrigger,
		"maxTriggerDelay":        int64(s.MaxTriggerDelay),
		"minPartitions":          int64(s.MinPartitions),
		"maxRecordsPerPartition": s.MaxRecordsPerPartition,
	} {
		if value < 0 {
			return invalid(option, "give more than zero", "%s cannot be negative", option)
		}
	}
	if s.MaxOffsetsPerTrigger > 0 && s.MinOffsetsPerTrigger > s.MaxOffsetsPerTrigger {
		return invalid("minOffsetsPerTrigger", "lower it", "minOffsetsPerTrigger is more than maxOffsetsPerTrigger")
	}
	return nil
}
