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

// lose deals with records that are gone before they were read: it fails, or warns and counts the offsets, if it knows how many.
func (r *reader) lose(count int64, format string, args ...any) error {
	if r.failsOnLoss() {
		return fault.Failed("KAFKA_DATA_LOSS", format, args...).
			WithHint("to go on without those records, run once with failOnDataLoss 'false'; a longer retention gives a query more time")
	}
	r.lost.Add(count)
	r.request.Warn(fmt.Errorf(format, args...))
	return nil
}

func (r *reader) loseRange(p partition, from, to int64) error {
	return r.lose(to-from, "offsets %d to %d of %s were deleted before they were read", from, to-1, p)
}

// stillHas reports whether a partition that was there at some place was still there when last seen.
func (r *reader) stillHas(then place, p partition) bool {
	_, exists := r.latest.offsets[p]
	return exists && !then.isOtherTopic(r.latest, p.Topic)
}

// briefWait is how long a missing partition is waited for when the query can go on without it, and take it up again later.
const briefWait = 350 * time.Millisecond

// look finds the partitions and their ends, and deals with any that the start has and that are gone.
func (r *reader) look(ctx context.Context, start place) error {
	if err := r.refresh(ctx); err != nil {
		return err
	}
	wait := r.config.Patience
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
	return r.loseDeleted(start, missing)
}

func (r *reader) refresh(ctx context.Context) error {
	latest, err := r.subscription.latest(ctx, r.client)
	if err == nil {
		r.latest = latest
	}
	return err
}

// awaitPartitions looks again until some partitions are all there, since a broker
// that lags behind its cluster denies that they exist. It returns those that stay missing.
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

func (r *reader) loseDeleted(start place, missing []partition) error {
	for _, p := range missing {
		if err := r.lose(0, "%s was deleted, with whatever it held from offset %d on", p, start.offsets[p]); err != nil {
			return err
		}
		r.gone[p] = true
	}
	return nil
}

// skipLosses returns where to go on in each partition that no longer has the start's offset.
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
			jumps[p], err = earliest[p], r.lose(0, "%s was deleted and created anew, with the loss of whatever it held from offset %d on", p, at)
		case isCut:
			jumps[p], err = max(cut, earliest[p]), r.loseTail(p, cut, at)
		case isShort && end < at:
			jumps[p], err = end, r.lose(0, "%s is to be read from offset %d, but ends at %d: it was truncated or replaced", p, at, end)
		case at < earliest[p] && at < r.reach(p):
			jumps[p], err = earliest[p], r.loseRange(p, at, earliest[p])
		}
		if err != nil {
			return nil, err
		}
	}
	return jumps, nil
}
