package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
)

func (s settings) failsOnLoss() bool { return s.FailOnDataLoss == nil || *s.FailOnDataLoss }

// reportLoss handles records that were deleted before they were read. With failOnDataLoss it returns
// an error. Otherwise it logs a warning and adds count, which is zero if unknown, to the lost offsets.
func (r *reader) reportLoss(count int64, format string, args ...any) error {
	if r.failsOnLoss() {
		return fault.Failed("KAFKA_DATA_LOSS", format, args...).
			WithHint("to go on without those records, run once with failOnDataLoss 'false'; a longer retention gives a query more time")
	}
	r.lost.Add(count)
	r.request.Warn(fmt.Errorf(format, args...))
	return nil
}

func (r *reader) reportLostRange(p partition, from, to int64) error {
	return r.reportLoss(to-from, "offsets %d to %d of %s were deleted before they were read", from, to-1, p)
}

// stillHas reports whether a partition from an earlier position still existed, in the same topic, at the last refresh.
func (r *reader) stillHas(then place, p partition) bool {
	_, exists := r.latest.offsets[p]
	return exists && !then.isOtherTopic(r.latest, p.Topic)
}

// briefWait is how long to wait for a missing partition when the query may continue without it and resume it later.
const briefWait = 350 * time.Millisecond

// discover refreshes the partitions and their end offsets, and reports the loss of any partition of start that is gone.
func (r *reader) discover(ctx context.Context, start place) error {
	if err := r.refresh(ctx); err != nil {
		return err
	}
	wait := r.config.RetryTimeout
	if !r.failsOnLoss() {
		wait = min(wait, briefWait)
	}
	missing, err := r.awaitPartitions(ctx, start.offsets, wait)
	if err != nil {
		return err
	}
	if err := r.awaitLeaders(ctx, start); err != nil {
		return err
	}
	return r.reportDeleted(start, missing)
}

func (r *reader) refresh(ctx context.Context) error {
	latest, err := r.subscription.latest(ctx, r.client)
	if err == nil {
		r.latest = latest
	}
	return err
}

// awaitPartitions refreshes the metadata until all the wanted partitions exist, since a broker that lags
// behind its cluster may not know them yet. It returns those that are still missing after the wait.
func (r *reader) awaitPartitions(ctx context.Context, wanted offsets, wait time.Duration) ([]partition, error) {
	deadline := time.Now().Add(wait)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		missing := slices.DeleteFunc(wanted.Partitions(), func(p partition) bool {
			_, exists := r.latest.offsets[p]
			return exists || r.gone[p]
		})
		if len(missing) == 0 || time.Now().After(deadline) {
			return missing, nil
		}
		if err := kafkaclient.Pause(ctx, pause); err != nil {
			return nil, err
		}
		if err := r.refresh(ctx); err != nil {
			return nil, err
		}
	}
}

func (r *reader) reportDeleted(start place, missing []partition) error {
	for _, p := range missing {
		if err := r.reportLoss(0, "%s was deleted, with whatever it held from offset %d on", p, start.offsets[p]); err != nil {
			return err
		}
		r.gone[p] = true
	}
	return nil
}

// skipLosses returns the offset at which to resume, for each partition that no longer has the start's offset.
func (r *reader) skipLosses(ctx context.Context, start place) (jumps offsets, err error) {
	moved, short := offsets{}, offsets{}
	for p, latest := range r.latest.offsets {
		if latest != start.offsets[p] || !r.stillHas(start, p) || r.latest.epoch(p) != start.epoch(p) {
			moved[p] = kafkaclient.Earliest
		}
		if latest < start.offsets[p] {
			short[p] = kafkaclient.Latest
		}
	}
	earliest, err := r.client.OffsetsAt(ctx, moved, false)
	if err != nil {
		return nil, err
	}
	// An open transaction makes a partition look shorter than it is.
	ends, err := r.client.OffsetsAt(ctx, short, false)
	if err != nil {
		return nil, err
	}
	cuts, err := r.findTruncations(ctx, start)
	if err != nil {
		return nil, err
	}
	jumps = offsets{}
	for _, p := range moved.Partitions() {
		at := start.offsets[p]
		end, isShort := ends[p]
		cut, isCut := cuts[p]
		switch {
		case !r.stillHas(start, p):
			jumps[p], err = earliest[p], r.reportLoss(0,
				"%s was deleted and created anew, with the loss of whatever it held from offset %d on", p, at)
		case isCut:
			jumps[p] = max(cut, earliest[p])
			err = r.reportLostTail(p, cut, at)
		case isShort && end < at:
			jumps[p] = end
			err = r.reportLoss(0, "%s is to be read from offset %d, but ends at %d: it was truncated or replaced", p, at, end)
		case at < earliest[p] && at < r.readableEnd(p):
			jumps[p] = earliest[p]
			err = r.reportLostRange(p, at, earliest[p])
		}
		if err != nil {
			return nil, err
		}
	}
	return jumps, nil
}
