package kafkaclient

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

const (
	// After an empty reply, the next fetch lets the broker wait, since it may have to read from
	// tiered storage. The wait doubles with each further empty reply.
	firstFetchWait, maxFetchWait = 250 * time.Millisecond, 4 * time.Second
	// gapWait is how long a broker must have found nothing before the offsets are examined for a gap.
	gapWait = 500 * time.Millisecond
)

// A fetcher gets one page, in as many attempts as that takes.
type fetcher struct {
	*Client
	partition Partition
	offset    int64
	committed bool
	// leader is the broker of the current attempt, and wait is how long that may take to find records.
	leader leader
	wait   time.Duration
}

// Fetch returns a page of a partition, from an offset that is known to have been written. The
// page's End is always past that offset, though the page may hold no record.
func (c *Client) Fetch(ctx context.Context, p Partition, offset int64, committed bool) (page *Page, err error) {
	f := &fetcher{Client: c, partition: p, offset: offset, committed: committed}
	err = c.Retry(ctx, fmt.Sprintf("read offset %d of %s", offset, p), func() error {
		page, err = f.attempt(ctx)
		if err != nil {
			c.leaders.markStale(p)
			return err
		}
		page.Epoch = f.leader.epoch
		return nil
	})
	return page, err
}

func (f *fetcher) attempt(ctx context.Context) (*Page, error) {
	found, err := f.findLeaders(ctx, f.partition)
	if err != nil {
		return nil, err
	}
	f.leader = found[f.partition]
	answer, err := f.ask(ctx, f.offset, f.wait)
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil && !errors.Is(err, kerr.OffsetOutOfRange) {
		return nil, err
	}
	page := newPage(f.partition, f.offset, answer, f.committed, f.decompressor)
	if page.End > f.offset || page.err != nil {
		return page, page.err
	}
	page, err = f.explainEmpty(ctx, answer)
	f.wait = min(max(2*f.wait, firstFetchWait), maxFetchWait)
	return page, err
}

// ask fetches a single partition. The reply then always includes the first record batch, however large that is.
func (f *fetcher) ask(ctx context.Context, offset int64, wait time.Duration) (*kmsg.FetchResponseTopicPartition, error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.CurrentLeaderEpoch = f.partition.Number, f.leader.epoch
	wanted.FetchOffset, wanted.PartitionMaxBytes = offset, f.fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.IsolationLevel = int32(max(wait, firstFetchWait).Milliseconds()), isolationLevel(f.committed)
	if wait > 0 {
		request.MinBytes = 1
	}
	request.Topics = []kmsg.FetchRequestTopic{{Topic: f.partition.Topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, f.kafka.Broker(int(f.leader.broker)))
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, errors.New("the broker left the partition out of its reply, as it does when a quota is spent")
	}
	return &response.Topics[0].Partitions[0], nil
}

// explainEmpty finds out why a reply had no records: they were deleted, they were compacted away, or a later fetch will return them.
func (f *fetcher) explainEmpty(ctx context.Context, answer *kmsg.FetchResponseTopicPartition) (*Page, error) {
	first, err := f.listOffset(ctx, f.partition, Earliest)
	if err != nil || f.offset < first {
		return &Page{End: first, Lost: true}, err
	}
	// The end offset in the reply is not reliable: a new leader's may lag, whereas ListOffsets fails until the leader has caught up.
	last, err := f.listOffset(ctx, f.partition, Latest)
	if err != nil || f.offset >= last {
		return &Page{End: math.MaxInt64, Lost: true}, err
	}
	end, isEmpty := endOf(answer, f.committed), answer.ErrorCode == 0 && len(answer.RecordBatches) == 0
	if isEmpty && end <= f.offset && f.offset < answer.HighWatermark {
		return nil, fault.Failed("", "offset %d of %s lies behind an open transaction, at offset %d", f.offset, f.partition, end).
			WithHint("wait for its producer to end it, or end it with kafka-transactions abort").Transient(true)
	}
	if isEmpty && f.offset < end && f.wait >= gapWait {
		isGap, err := f.isCompactedUpTo(ctx, end)
		if err != nil || isGap {
			return &Page{End: end}, err
		}
	}
	return nil, fault.Failed("", "the broker gives no records from offset %d of %s, though that ends at %d", f.offset, f.partition, last).
		WithHint("check the broker's tiered storage; if compaction has removed all of those records, write any record to the partition").
		Transient(true)
}

// tierSettings turn tiered storage on for a topic, in Apache Kafka, Confluent's and Redpanda.
var tierSettings = []string{"remote.storage.enable", "confluent.tier.enable", "redpanda.remote.read", "redpanda.remote.write"}

// isCompactedUpTo reports whether compaction has removed every record between the offset and the partition's end.
//
// A broker returns the first batch at or after an offset, so a gap in the middle of a log is proved by the batch
// after it. A gap at the end has no such batch, and a slow read from tiered storage also gives an empty reply. So
// every other piece of evidence must agree before the offsets are skipped.
func (f *fetcher) isCompactedUpTo(ctx context.Context, end int64) (bool, error) {
	settings, err := f.TopicSettings(ctx, f.partition.Topic)
	isTiered := slices.ContainsFunc(tierSettings, func(name string) bool { return settings[name] == "true" })
	if err != nil || isTiered || !strings.Contains(settings["cleanup.policy"], "compact") {
		return false, err
	}
	// The time index covers records even if the broker cannot serve them at the moment.
	newestOffset, err := f.listOffset(ctx, f.partition, maxTimestamp)
	if err != nil || newestOffset >= f.offset {
		return false, err
	}
	// The broker must serve that earlier record, if there is one, and then still have nothing at either end of the gap.
	for _, offset := range []int64{newestOffset, end - 1, f.offset} {
		if offset < 0 {
			continue
		}
		answer, err := f.ask(ctx, offset, 0)
		if err != nil {
			return false, err
		}
		hasRecords := len(answer.RecordBatches) > 0
		if answer.ErrorCode != 0 || hasRecords != (offset == newestOffset) {
			return false, nil
		}
	}
	return true, nil
}

func endOf(answer *kmsg.FetchResponseTopicPartition, committed bool) int64 {
	if committed {
		return answer.LastStableOffset
	}
	return answer.HighWatermark
}
