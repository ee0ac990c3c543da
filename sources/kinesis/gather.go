package kinesis

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"golang.org/x/sync/errgroup"
)

const (
	// A micro-batch stops growing once it holds heldBytes, or has been fetching for fetchTime.
	heldBytes = 256 << 20
	fetchTime = 10 * time.Second
	// recordBytes estimates the memory that a record takes besides its data.
	recordBytes = 250
	// fetchers is how many shards are fetched from at once. Each reply may have 10 MiB.
	fetchers = 16
)

// A fetchedBatch holds the records of one micro-batch, by shard.
type fetchedBatch struct {
	mu     sync.Mutex
	counts map[string]int
	// records stops growing at heldBytes. A shard whose records were not all kept is fetched again when its split runs.
	records map[string][]types.Record
	bytes   int
	// polled holds the shards that have been fetched from.
	polled map[string]bool
}

func (h *fetchedBatch) add(shard string, records []types.Record, unlimited bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.polled[shard] = true
	if len(records) == 0 {
		return
	}
	h.counts[shard] += len(records)
	if unlimited && h.bytes >= heldBytes {
		return
	}
	h.records[shard] = append(h.records[shard], records...)
	for _, record := range records {
		h.bytes += len(record.Data) + recordBytes
	}
}

// room returns how many more records the batch may take from a shard.
func (r *reader) room(h *fetchedBatch, shard string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case r.request.Unlimited:
		return maxPerFetch
	case h.bytes >= heldBytes:
		return 0
	}
	return int(min(r.MaxRecordsPerShard, math.MaxInt)) - h.counts[shard]
}

// gather fetches a micro-batch in rounds, each of one fetch from every shard that may have more.
func (r *reader) gather(ctx context.Context, before position) (*fetchedBatch, error) {
	h := &fetchedBatch{counts: map[string]int{}, records: map[string][]types.Record{}, polled: map[string]bool{}}
	for began := time.Now(); r.request.Unlimited || time.Since(began) < fetchTime || !r.hasMoved(before); {
		if err := r.refreshShards(ctx); err != nil {
			return nil, err
		}
		var due []*cursor
		for _, c := range r.cursors {
			if r.isDue(c, h) && r.parentsHaveEnded(c, before) {
				due = append(due, c)
			}
		}
		if due == nil {
			break
		}
		if err := r.round(ctx, h, due); err != nil {
			return nil, err
		}
	}
	return h, nil
}

func (r *reader) isDue(c *cursor, h *fetchedBatch) bool {
	switch {
	case c.Ended, r.room(h, c.shard) <= 0:
		return false
	case r.request.Bounded:
		return !c.drained
	}
	// A closed shard is read to its end, since its children cannot start until then.
	return !h.polled[c.shard] || c.behind > 0 || r.stream.shards[c.shard].closed && !c.drained
}

// parentsHaveEnded reports whether a shard may be read. The shards of one batch are read in parallel,
// so a parent must have ended in an earlier batch, unless everything is read as a single batch.
func (r *reader) parentsHaveEnded(c *cursor, before position) bool {
	return !slices.ContainsFunc(r.stream.shards[c.shard].parents, func(id string) bool {
		parent, retained := r.cursors[id]
		ended := retained && parent.Ended && (r.request.Unlimited || before.Shards[id].Ended)
		return retained && !ended
	})
}

// round fetches once from each due shard. The shards that are furthest behind go first, in case the batch fills up.
func (r *reader) round(ctx context.Context, h *fetchedBatch, due []*cursor) error {
	slices.SortFunc(due, func(a, b *cursor) int { return cmp.Compare(a.Time, b.Time) })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fetchers)
	for _, c := range due {
		group.Go(func() error {
			room := r.room(h, c.shard)
			if room <= 0 {
				return nil
			}
			records, err := c.fetch(ctx, r.service, r.stream, room, r.bound)
			h.add(c.shard, records, r.request.Unlimited)
			return err
		})
	}
	return group.Wait()
}
