// Package kinesis reads a stream of Amazon Kinesis Data Streams.
//
// Kinesis cannot tell where a shard ends without reading it. So a micro-batch is planned by fetching its records, and its
// offset names the last record of each shard. A replay fetches up to those records again, and checks that it finds the same
// number. A shard is read only once its parents have ended, which keeps each partition key in order through resharding.
package kinesis

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/sources"
)

// A Source is a Kinesis stream. Credentials, region and endpoint that are not set
// are resolved as the AWS command line resolves them.
type Source struct {
	// Stream is the stream's name or ARN.
	Stream string `option:"streamName,streamARN"`
	// Region is the stream's. An ARN has its own.
	Region string `option:"region"`
	// Endpoint is the URL of a server other than Amazon's usual one.
	Endpoint string `option:"endpointUrl,endpoint"`
	// Credentials sign the requests. Nil means the AWS SDK's default chain.
	Credentials aws.CredentialsProvider

	// InitialPosition is where a new query starts: "latest", "trim_horizon", or a time in
	// RFC 3339. Empty means latest for a stream, and trim_horizon for a batch query.
	InitialPosition string `option:"initialPosition,startingPosition"`
	// FailOnDataLoss stops the query when records may have expired unread. Nil means true; false only warns.
	FailOnDataLoss *bool `option:"failOnDataLoss"`
	// MaxRecordsPerShard bounds what a micro-batch takes from each shard. An aggregated record counts as one. Zero means 100,000.
	MaxRecordsPerShard int64 `option:"maxRecordsPerShard"`
	// MinFetchPeriod is the minimum time between two fetches from a shard. All the readers of a
	// shard share five fetches a second. Zero means 400 ms, which leaves room for a second reader.
	MinFetchPeriod time.Duration `option:"minFetchPeriod"`
}

// Connector lets SQL say USING kinesis.
func Connector() sources.Connector {
	return sources.Connector{Name: "kinesis", New: func(string) sources.Source { return &Source{} }}
}

var streamPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:arn:aws[\w-]*:kinesis:([\w-]+):\d{12}:stream/)?([\w.-]{1,128})$`)
})

// settings are a source's validated options, with defaults filled in.
type settings struct {
	Source
	// name is the stream's, without the rest of any ARN.
	name string
	// latest means that the query starts now. Otherwise it starts at start, in milliseconds, where 0 means the oldest record.
	latest bool
	start  int64
}

func (s Source) check(streaming bool) (settings, error) {
	refuse := func(option, message, hint string) (settings, error) {
		return settings{}, options.Blame(option, fault.Invalid(fault.Position{}, "", "the option %s %s", option, message).WithHint("%s", hint))
	}
	parts := streamPattern().FindStringSubmatch(s.Stream)
	if parts == nil {
		return refuse("streamName", "must name one stream",
			"give its name or its ARN; to read several, declare a table for each and use UNION ALL")
	}
	if s.MaxRecordsPerShard < 0 {
		return refuse("maxRecordsPerShard", "cannot be negative", "give more than zero")
	}
	s.Region = cmp.Or(parts[1], s.Region)
	s.MaxRecordsPerShard = cmp.Or(s.MaxRecordsPerShard, 100_000)
	s.MinFetchPeriod = cmp.Or(s.MinFetchPeriod, 400*time.Millisecond)
	checked := settings{Source: s, name: parts[2]}
	switch strings.ToLower(s.InitialPosition) {
	case "":
		checked.latest = streaming
	case "latest":
		checked.latest = true
	case "trim_horizon", "earliest":
	default:
		start, err := time.Parse(time.RFC3339, s.InitialPosition)
		checked.start = max(start.UnixMilli(), 0)
		if err != nil {
			return refuse("initialPosition", "is not a position", "give latest, trim_horizon, or a time such as 2025-01-31T12:00:00Z")
		}
	}
	return checked, nil
}

// Describe checks the options. It does not call the service.
func (s Source) Describe(context.Context) (sources.Description, error) {
	checked, err := s.check(true)
	return sources.Description{Name: "kinesis[" + checked.name + "]", Schema: row.Schema()}, err
}

// Open finds the stream.
func (s Source) Open(ctx context.Context, request sources.Request) (sources.Reader, error) {
	checked, err := s.check(request.Streaming)
	if err != nil {
		return nil, err
	}
	if !request.Streaming {
		request.Bounded, request.Unlimited = true, true
	}
	if request.Watermarked && s.MaxRecordsPerShard == 0 {
		// If a limit cut one shard short, the others would advance the watermark and make its remaining rows late.
		request.Unlimited = true
	}
	r := &reader{settings: checked, request: request}
	if r.service, err = connect(ctx, checked); err != nil {
		return nil, err
	}
	if r.stream, err = r.service.describe(ctx); err != nil {
		return nil, err
	}
	if request.Bounded {
		r.bound = r.stream.seen + time.Second.Milliseconds() // The service reports its time in whole seconds.
	}
	return r, nil
}

// origin returns the position before a query's first batch.
func (r *reader) origin(ctx context.Context) (position, error) {
	p := position{Created: r.stream.created, Start: r.start, Since: r.stream.seen}
	if !r.latest {
		return p, nil
	}
	p.Start = r.stream.seen
	if r.request.Notes == nil {
		return p, nil
	}
	// "Latest" must mean the same after a crash in the first batch.
	const name = "start"
	noted, err := r.request.Notes.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return p, r.request.Notes.Put(ctx, name, strconv.AppendInt(nil, p.Start, 10))
	}
	if err == nil {
		p.Start, err = strconv.ParseInt(string(noted), 10, 64)
	}
	return p, err
}
