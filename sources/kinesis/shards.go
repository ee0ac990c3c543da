package kinesis

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// refreshShards keeps a cursor for each shard that the stream retains, and drops the others.
func (r *reader) refreshShards(ctx context.Context) error {
	if time.Since(r.stream.asked) > listPeriod || r.awaitsChildren() {
		s, err := r.service.describe(ctx)
		if err != nil {
			return err
		}
		r.stream = s
	}
	if r.head.Created != r.stream.created {
		if err := r.reportLoss("the stream was deleted and created again"); err != nil {
			return err
		}
		r.head = position{Created: r.stream.created, Since: r.stream.now()}
		r.cursors = map[string]*cursor{}
	}
	for id := range r.stream.shards {
		if r.cursors[id] == nil {
			r.cursors[id] = &cursor{shard: id, start: r.head.Start}
		}
	}
	if err := r.checkRetention(); err != nil {
		return err
	}
	maps.DeleteFunc(r.cursors, func(id string, _ *cursor) bool { return !r.stream.retains(id) })
	return nil
}

func (s stream) retains(id string) bool {
	_, listed := s.shards[id]
	return listed
}

// awaitsChildren reports whether a shard has ended that was open when the stream was last listed.
func (r *reader) awaitsChildren() bool {
	for id, c := range r.cursors {
		if c.Ended && r.stream.retains(id) && !r.stream.shards[id].closed {
			return true
		}
	}
	return false
}

// checkRetention detects lost records from the clock, since the service skips expired records
// silently. A new query gets a grace period, because the oldest records expire while it is starting.
func (r *reader) checkRetention() error {
	if r.stream.now() < r.head.Since+slack {
		return nil
	}
	horizon := r.stream.horizon()
	expired := func(id string) bool { return !r.stream.retains(id) }
	for _, id := range slices.Sorted(maps.Keys(r.cursors)) {
		var reason string
		switch c := r.cursors[id]; {
		case c.Ended:
			continue
		case expired(id):
			reason = fmt.Sprintf("%s has expired, and was not read to its end", id)
		case c.Time == 0 && c.start < horizon && slices.ContainsFunc(r.stream.shards[id].parents, expired):
			reason = fmt.Sprintf("%s has not been read, and is older than the oldest records that are retained, of %s", id, formatTime(horizon))
		case c.Time != 0 && max(c.Time, c.start) < horizon:
			reason = fmt.Sprintf("%s was read up to %s, and its records before %s have expired", id, formatTime(c.Time), formatTime(horizon))
		default:
			continue
		}
		if err := r.reportLoss(reason); err != nil {
			return err
		}
		r.head.Since, r.cursors[id].iterator = r.stream.now(), nil
	}
	return nil
}

func formatTime(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.RFC3339) }

// reportLoss returns an error or logs a warning, depending on failOnDataLoss.
func (r *reader) reportLoss(reason string) error {
	loss := fault.Failed("", "records of %s may be lost: %s", r.service.label, reason)
	if r.FailOnDataLoss == nil || *r.FailOnDataLoss {
		return loss.WithHint("to go on with those that remain, set failOnDataLoss to false")
	}
	r.request.Warn(loss)
	return nil
}
