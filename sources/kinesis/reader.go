package kinesis

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources"
)

const (
	// listPeriod is how long the list of shards and the retention period are cached.
	listPeriod = time.Minute
	// heartbeat is how far, in milliseconds, an idle shard's time may advance before an empty batch
	// records it. Without that, a restart could not tell a day without records from a day of lost records.
	heartbeat = 60 * 60_000
)

// A reader plans micro-batches by fetching records, and keeps those records for the batch's splits.
type reader struct {
	settings
	request sources.Request
	service *service
	stream  stream
	// bound is the last arrival time that a bounded query takes, or 0.
	bound int64

	// last is the offset that Next last returned. head and cursors continue from it; cursors is nil if they must be rebuilt.
	last    sources.Offset
	head    position
	cursors map[string]*cursor
	// held holds the records that were fetched for the batch from heldFrom to last.
	held     *fetchedBatch
	heldFrom sources.Offset
}

func (r *reader) Next(ctx context.Context, from sources.Offset) (sources.Offset, error) {
	before, _, err := readOffset(from)
	if err == nil && (r.cursors == nil || !bytes.Equal(from.Position, r.last.Position)) {
		err = r.resume(ctx, before, from.Position == nil)
	}
	var fetched *fetchedBatch
	if err == nil {
		fetched, err = r.gather(ctx, before)
	}
	if err != nil {
		r.cursors = nil
		return from, err
	}
	r.last, r.held, r.heldFrom = from, fetched, from
	if from.Position == nil || r.hasMoved(before) {
		after := r.head
		after.Shards = map[string]place{}
		for id, c := range r.cursors {
			after.Shards[id] = c.place
		}
		r.last = offsetOf(after, fetched.counts)
	}
	return r.last, nil
}

// resume puts the cursors at a position, or at the origin.
func (r *reader) resume(ctx context.Context, p position, isOrigin bool) (err error) {
	r.head, r.cursors = p, map[string]*cursor{}
	if isOrigin {
		r.head, err = r.origin(ctx)
	}
	for id, at := range p.Shards {
		r.cursors[id] = &cursor{shard: id, place: at, start: p.Start}
	}
	return err
}

// hasMoved reports whether the cursors have advanced far enough from a position to need a new batch.
func (r *reader) hasMoved(before position) bool {
	for id, c := range r.cursors {
		if was := before.Shards[id]; c.Sequence != was.Sequence || c.Ended != was.Ended || c.Time > was.Time+heartbeat {
			return true
		}
	}
	return r.head.Since != before.Since
}

func (r *reader) Splits(_ context.Context, from, to sources.Offset) ([]sources.Split, error) {
	before, _, err := readOffset(from)
	if err != nil {
		return nil, err
	}
	after, batch, err := readOffset(to)
	if err != nil {
		return nil, err
	}
	if before.Created != after.Created {
		before = position{}
	}
	held := r.held
	r.held = nil
	if held == nil || !bytes.Equal(from.Position, r.heldFrom.Position) || !bytes.Equal(to.Position, r.last.Position) {
		held = &fetchedBatch{}
	}
	var splits []sources.Split
	// Shards are numbered in order of creation, so parents sort first.
	for _, id := range slices.Sorted(maps.Keys(batch.Records)) {
		records, stream := held.records[id], r.stream
		splits = append(splits, func(ctx context.Context, emit func(arrow.RecordBatch) error) error {
			if len(records) == batch.Records[id] {
				return r.emit(id, records, emit)
			}
			c := &cursor{shard: id, place: before.Shards[id], start: after.Start}
			return r.replay(ctx, stream, after.Created, c, after.Shards[id].Sequence, batch.Records[id], emit)
		})
	}
	return splits, nil
}

// replay fetches a shard's part of a batch again. It expects count records, ending at the sequence number last.
func (r *reader) replay(
	ctx context.Context, s stream, created int64, c *cursor, last string, count int, emit func(arrow.RecordBatch) error,
) error {
	_, listed := s.shards[c.shard]
	first, found := cmp.Or(c.Sequence, "its start"), 0
	for listed && created == s.created && compareSequences(c.Sequence, last) < 0 && !c.Ended && !c.drained {
		records, err := c.fetch(ctx, r.service, s, max(count-found, 100), 0)
		if err != nil {
			return err
		}
		records = slices.DeleteFunc(records, func(record types.Record) bool { return compareSequences(*record.SequenceNumber, last) > 0 })
		if err := r.emit(c.shard, records, emit); err != nil {
			return err
		}
		found += len(records)
	}
	if found == count {
		return nil
	}
	return r.reportLoss(fmt.Sprintf("%s has %d records after %s and up to %s, where a batch that is being replayed had %d",
		c.shard, found, first, last, count))
}

// Report gives the lag of the shards that are being read.
func (r *reader) Report(sources.Offset) sources.Status {
	metrics := map[string]string{"numThrottledRequests": strconv.FormatInt(r.service.throttles.Load(), 10)}
	var lags []int64
	var sum int64
	for _, c := range r.cursors {
		if !c.fetched.IsZero() && !c.Ended {
			lags, sum = append(lags, c.behind), sum+c.behind
		}
	}
	if lags != nil {
		metrics["minMsBehindLatest"] = strconv.FormatInt(slices.Min(lags), 10)
		metrics["avgMsBehindLatest"] = strconv.FormatInt(sum/int64(len(lags)), 10)
		metrics["maxMsBehindLatest"] = strconv.FormatInt(slices.Max(lags), 10)
	}
	return sources.Status{Backlog: &progress.Backlog{Waiting: sum > 0}, Metrics: metrics}
}

func (*reader) Commit(context.Context, sources.Offset) error { return nil }
func (*reader) Close() error                                 { return nil }
