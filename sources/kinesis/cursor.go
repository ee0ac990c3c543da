package kinesis

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

const (
	// maxPerFetch is the service's limit on the records in one GetRecords call.
	maxPerFetch = 10_000
	// slack is a margin, in milliseconds, for arrival times, which are approximate and may be out of order.
	slack = 10 * 60_000
)

// A cursor reads one shard forwards from a place. One goroutine uses it at a time.
type cursor struct {
	shard string
	place
	// start is position.Start, the time of the first record that the query wants.
	start int64
	// iterator is nil until it is needed, and whenever it has expired.
	iterator *string
	fetched  time.Time
	// behind is the MillisBehindLatest of the last fetch.
	behind int64
	// drained means that the last fetch reached the current end of the shard. An empty fetch alone does not prove that.
	drained bool
}

// seek gets an iterator at or before the next record.
func (c *cursor) seek(ctx context.Context, v *service, s stream) error {
	request := &kinesis.GetShardIteratorInput{
		StreamName:        v.name,
		StreamARN:         v.arn,
		ShardId:           &c.shard,
		ShardIteratorType: types.ShardIteratorTypeTrimHorizon,
	}
	// The sequence number of an expired record cannot be used as a starting point.
	if c.Sequence != "" && c.Arrival > s.horizon()+slack {
		request.ShardIteratorType = types.ShardIteratorTypeAfterSequenceNumber
		request.StartingSequenceNumber = aws.String(c.Sequence)
	} else if from := max(c.start, c.Time-slack); from > 0 {
		request.ShardIteratorType = types.ShardIteratorTypeAtTimestamp
		request.Timestamp = aws.Time(time.UnixMilli(min(from, s.seen)))
	}
	answer, err := call(ctx, v, v.client.GetShardIterator, request)
	if err == nil {
		c.iterator = answer.ShardIterator
	}
	return err
}

// fetch returns up to limit records, and advances past them. If bound is not 0, it
// stops before the first record that arrived after that time.
func (c *cursor) fetch(ctx context.Context, v *service, s stream, limit int, bound int64) ([]types.Record, error) {
	page, err := c.page(ctx, v, s, min(limit, maxPerFetch))
	if err != nil {
		return nil, err
	}
	c.iterator = page.NextShardIterator
	c.behind = aws.ToInt64(page.MillisBehindLatest)
	c.Ended = c.iterator == nil
	c.drained = len(page.Records) == 0 && c.behind == 0
	if len(page.Records) == 0 && !c.Ended {
		c.Time = max(c.Time, timeOf(page.ResultMetadata)-c.behind)
	}
	records := page.Records[:0]
	for _, record := range page.Records {
		sequence := aws.ToString(record.SequenceNumber)
		arrival := aws.ToTime(record.ApproximateArrivalTimestamp).UnixMilli()
		if bound != 0 && arrival > bound {
			c.iterator = nil
			c.Ended = false
			c.drained = true
			c.Time = max(c.Time, bound)
			break
		}
		// An iterator that was found by time may start among records that were already read, or that precede the start.
		if compareSequences(sequence, c.Sequence) > 0 && (c.Sequence != "" || arrival >= c.start) {
			records = append(records, record)
			c.Sequence = sequence
			c.Arrival = arrival
			c.Time = max(c.Time, arrival)
		}
	}
	return records, nil
}

func (c *cursor) page(ctx context.Context, v *service, s stream, limit int) (page *kinesis.GetRecordsOutput, err error) {
	for range 3 {
		if c.iterator == nil {
			if err := c.seek(ctx, v, s); err != nil {
				return nil, err
			}
		}
		select {
		case <-time.After(v.pause - time.Since(c.fetched)):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		c.fetched = time.Now()
		page, err = call(ctx, v, v.client.GetRecords, &kinesis.GetRecordsInput{
			ShardIterator: c.iterator,
			StreamARN:     v.arn,
			Limit:         aws.Int32(int32(limit)),
		})
		if errorCode(err) != "ExpiredIteratorException" {
			return page, err
		}
		c.iterator = nil
	}
	return nil, fault.Failed("", "%w", err).Transient(true)
}
