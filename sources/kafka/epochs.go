package kafka

// Each election increases a partition's leader epoch, and the checkpoint stores the epoch under which each
// offset was seen. That distinguishes two reasons why a log can differ from what was read. A leader with a
// lower epoch is stale, and the reader waits for the current one. A leader with a higher epoch can say where
// the earlier epoch ends in its log; if that is before our offset, an unclean election has truncated the log.

import (
	"context"
	"maps"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

func errStaleLeader(p partition, epoch, seen int32) error {
	return fault.Failed("", "the leader of %s lacks records, and has epoch %d, though the query has seen epoch %d", p, epoch, seen).
		WithHint("check that the brokers can reach their controller; if they were restored from a backup, start with %s", fault.FreshStart).
		Transient(true)
}

// awaitLeaders refreshes the metadata for as long as a stale leader makes a partition appear to end before the start.
func (r *reader) awaitLeaders(ctx context.Context, start place) error {
	if r.findStaleLeader(start) == nil {
		return nil
	}
	return r.client.Retry(ctx, "find the partitions' leaders", func() error {
		if err := r.refresh(ctx); err != nil {
			return err
		}
		return r.findStaleLeader(start)
	})
}

func (r *reader) findStaleLeader(start place) error {
	for p, epoch := range r.latest.epochs {
		if int32(epoch) < start.epoch(p) && r.latest.offsets[p] < start.offsets[p] && r.isSameTopic(start, p) {
			return errStaleLeader(p, int32(epoch), start.epoch(p))
		}
	}
	return nil
}

// isSameTopic reports whether topic IDs prove that a partition is the same one as
// at an earlier position. Only then can its epochs be compared.
func (r *reader) isSameTopic(then place, p partition) bool {
	return then.ids[p.Topic] != "" && then.ids[p.Topic] == r.latest.ids[p.Topic]
}

// epochsAfter returns the epochs for the end of a batch, once skipLosses has checked its start against the latest leaders.
func (r *reader) epochsAfter(start place) offsets {
	epochs := offsets{}
	maps.Copy(epochs, start.epochs)
	for p, epoch := range r.latest.epochs {
		if int32(epoch) > start.epoch(p) || !r.isSameTopic(start, p) {
			epochs[p] = epoch
		}
	}
	return epochs
}

// findTruncations returns the offset at which the log was truncated, for each
// partition whose new leader lacks records from before the start.
func (r *reader) findTruncations(ctx context.Context, start place) (offsets, error) {
	superseded := offsets{}
	for p, epoch := range start.epochs {
		if r.stillHas(start, p) && int64(r.latest.epoch(p)) > epoch {
			superseded[p] = epoch
		}
	}
	cuts, err := r.client.EpochEnds(ctx, superseded)
	maps.DeleteFunc(cuts, func(p partition, end int64) bool { return end >= start.offsets[p] })
	return cuts, err
}

// cutAtTruncation shortens a span, of which everything before readTo has been read, to where the
// new leader's log diverges from the log that the span was planned on. The next batch finds the
// same truncation and rewinds to it, so the records written after it are read exactly once.
func (r *reader) cutAtTruncation(ctx context.Context, s span, readTo int64) (span, error) {
	ends, err := r.client.EpochEnds(ctx, offsets{s.partition: int64(s.epoch)})
	cut, known := ends[s.partition]
	if err != nil || !known || cut >= s.to {
		return s, err
	}
	err = r.reportLostTail(s.partition, cut, s.to)
	s.to, s.followed = max(cut, readTo), false
	return s, err
}

func (r *reader) reportLostTail(p partition, cut, to int64) error {
	return r.reportLoss(0,
		"%s was truncated at offset %d by an unclean leader election, and has lost the records up to offset %d", p, cut, to-1)
}
