package kinesis

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/awsconfig"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A service makes the calls for one stream. Goroutines may share it.
type service struct {
	client *kinesis.Client
	label  string
	// One of name and arn is set.
	name, arn *string
	// pause is the minimum time between two calls for one shard.
	pause     time.Duration
	throttles atomic.Int64
}

func connect(ctx context.Context, s settings) (*service, error) {
	v := &service{label: "kinesis[" + s.name + "]", name: &s.name, pause: s.MinFetchPeriod}
	if s.Stream != s.name {
		v.name, v.arn = nil, &s.Stream
	}
	found, err := awsconfig.Load(ctx, s.Region, s.Credentials)
	if err == nil && found.Region == "" {
		return nil, fault.Invalid(fault.Position{}, "", "the region of %s is not known", v.label).
			WithHint("give the option region, or the stream's ARN, or set AWS_REGION")
	}
	if err == nil {
		_, err = found.Credentials.Retrieve(ctx)
	}
	if err != nil {
		// A restarting query had credentials before, so their issuer is probably down. The error is therefore transient.
		return nil, fault.Failed("", "there are no credentials for %s: %v", v.label, err).Transient(true).
			WithHint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give the machine a role")
	}
	v.client = kinesis.NewFromConfig(found, func(o *kinesis.Options) {
		o.Retryer = (aws.NopRetryer{})
		if s.Endpoint != "" {
			o.BaseEndpoint = &s.Endpoint
		}
	})
	return v, nil
}

func errorCode(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

var throttlingCodes = []string{
	"ProvisionedThroughputExceededException", "LimitExceededException", "KMSThrottlingException", "ThrottlingException",
}

func isTransient(err error) bool {
	_, cutShort := errors.AsType[*smithy.DeserializationError](err)
	return cutShort || errors.Is(err, context.DeadlineExceeded) || slices.Contains(throttlingCodes, errorCode(err)) ||
		errors.Is(err, awsconfig.ErrNotRenewed) ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

const callTimeout = 30 * time.Second

// call makes a request, and retries transient errors. With the default pause it retries for 12
// seconds, which outlasts the 5 seconds for which a large reply throttles its shard.
func call[In, Out any](
	ctx context.Context, v *service, method func(context.Context, *In, ...func(*kinesis.Options)) (*Out, error), in *In,
) (out *Out, err error) {
	err = objstore.Policy{Attempts: 7, FirstPause: v.pause, MaxPause: 16 * v.pause}.Do(ctx, func() (err error) {
		timed, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if out, err = method(timed, in); err == nil || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		renewed := awsconfig.Expired(err) && awsconfig.Renew(timed, v.client.Options().Credentials)
		failure := fault.Failed("", "cannot read %s: %w", v.label, err).Transient(renewed || isTransient(err))
		switch code := errorCode(err); {
		case awsconfig.Expired(err):
			failure.Hint = "give keys that can be renewed, as those of a role or of a profile's credential_process can"
		case slices.Contains(throttlingCodes, code):
			v.throttles.Add(1)
			failure.Hint = "a shard's readers share 5 fetches and 2 MiB a second: raise minFetchPeriod, or add shards"
		case code == "ResourceNotFoundException":
			failure.Hint = "check the options streamName and region"
		case strings.Contains(code, "AccessDenied"):
			failure.Hint = "allow kinesis:DescribeStreamSummary, ListShards, GetShardIterator and GetRecords, " +
				"and kms:Decrypt for an encrypted stream"
		}
		return failure
	})
	return out, err
}

// timeOf returns the service's time of a response, in milliseconds. The local clock may be far off.
func timeOf(answer middleware.Metadata) int64 {
	if now, ok := awsmiddleware.GetServerTime(answer); ok {
		return now.UnixMilli()
	}
	return time.Now().UnixMilli()
}

// A stream is the service's description of a stream at one moment. Its times are in milliseconds.
type stream struct {
	created, retention int64
	shards             map[string]shard
	// seen is that moment on the service's clock, and asked is the same moment on the local clock.
	seen  int64
	asked time.Time
}

type shard struct {
	parents []string
	// closed means that the shard accepts no more records.
	closed bool
}

// horizon returns the time before which records have expired.
func (s stream) horizon() int64 { return s.now() - s.retention }

func (s stream) now() int64 { return s.seen + time.Since(s.asked).Milliseconds() }

// describe fetches the stream's retention period and all its shards.
func (v *service) describe(ctx context.Context) (stream, error) {
	described, err := call(ctx, v, v.client.DescribeStreamSummary, &kinesis.DescribeStreamSummaryInput{StreamName: v.name, StreamARN: v.arn})
	if err != nil {
		return stream{}, err
	}
	summary := described.StreamDescriptionSummary
	if summary == nil || summary.RetentionPeriodHours == nil {
		return stream{}, fault.Failed("", "the service did not describe %s", v.label).WithHint("check the option endpointUrl")
	}
	s := stream{
		created:   aws.ToTime(summary.StreamCreationTimestamp).UnixMilli(),
		retention: int64(*summary.RetentionPeriodHours) * time.Hour.Milliseconds(),
		shards:    map[string]shard{},
		seen:      timeOf(described.ResultMetadata),
		asked:     time.Now(),
	}
	for request := (&kinesis.ListShardsInput{StreamName: v.name, StreamARN: v.arn}); ; {
		page, err := call(ctx, v, v.client.ListShards, request)
		if err != nil {
			return stream{}, err
		}
		for _, listed := range page.Shards {
			parents := []string{aws.ToString(listed.ParentShardId), aws.ToString(listed.AdjacentParentShardId)}
			s.shards[aws.ToString(listed.ShardId)] = shard{
				parents: slices.DeleteFunc(parents, func(id string) bool { return id == "" }),
				closed:  listed.SequenceNumberRange != nil && listed.SequenceNumberRange.EndingSequenceNumber != nil,
			}
		}
		if aws.ToString(page.NextToken) == "" {
			return s, nil
		}
		// A request with a token may not name the stream.
		request = &kinesis.ListShardsInput{NextToken: page.NextToken, StreamARN: v.arn}
	}
}
