package kafka

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math"
	"sync/atomic"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/sources"
)

// A reader cuts the topics into micro-batches.
type reader struct {
	settings
	request sources.Request
	client  *kafkaclient.Client
	ahead   *readAhead
	// committer is nil unless there is a consumer group to commit to.
	committer *committer
	// watcher is nil until Arrivals is called.
	watcher *watcher
	// stop ends the work in the background.
	stop context.CancelFunc

	// start is the place that the zero offset stands for, and latest holds the partitions' end offsets at the last refresh.
	start, latest place
	// horizon is where a bounded or batch query ends. It is nil for other queries.
	horizon offsets
	// gone are the partitions whose deletion has been reported.
	gone map[partition]bool
	// triggered is when minOffsetsPerTrigger last let a batch through.
	triggered time.Time
	// batchLimit is the engine's limit on the bytes in a batch, or zero. held holds the partitions that the engine has paused.
	batchLimit int64
	held       map[string]bool
	// planned holds the span of each split of the last call of Splits, and emitted holds how far each got.
	planned []span
	emitted []extent

	// lost counts the offsets skipped since the last report. offsetsRead and bytesRead
	// are totals, which give the average size of a record.
	lost, offsetsRead, bytesRead atomic.Int64
}

func open(ctx context.Context, s settings, request sources.Request) (sources.Reader, error) {
	client, err := s.config.Connect(ctx)
	if err != nil {
		return nil, err
	}
	r := &reader{settings: s, request: request, client: client, gone: map[partition]bool{}, held: map[string]bool{}}
	if err := r.findBounds(ctx); err != nil {
		client.Close()
		return nil, err
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	r.stop = stop
	r.ahead = newReadAhead(background, client, request.Workers)
	if request.Streaming && s.config.Group != "" {
		r.committer = r.startCommitter(background)
	}
	return r, nil
}

func (r *reader) findBounds(ctx context.Context) (err error) {
	if r.latest, err = r.subscription.latest(ctx, r.client); err != nil {
		return err
	}
	if r.request.Streaming {
		if r.request.Bounded {
			r.horizon = r.latest.offsets
		}
		r.start, err = r.loadStart(ctx)
		return err
	}
	if r.start, err = r.findStart(ctx); err != nil {
		return err
	}
	r.horizon, err = r.findEnd(ctx)
	return err
}

func (r *reader) placeOf(offset sources.Offset) (place, error) {
	if offset.Position == nil {
		return r.start, nil
	}
	return decodePlace(offset)
}

// Next gives a new query a first batch even if that is empty, as Spark does.
func (r *reader) Next(ctx context.Context, from sources.Offset) (sources.Offset, error) {
	start, err := r.placeOf(from)
	if err != nil {
		return from, err
	}
	if err := r.discover(ctx, start); err != nil {
		return from, err
	}
	end := place{offsets: offsets{}, ids: map[string]string{}, epochs: r.epochsAfter(start)}
	if end.jumps, err = r.skipLosses(ctx, start); err != nil {
		return from, err
	}
	// A partition that is gone keeps its offset, so that nothing is repeated if it was only temporarily invisible.
	maps.Copy(end.offsets, start.offsets)
	maps.Copy(end.offsets, end.jumps)
	maps.Copy(end.ids, start.ids)
	maps.Copy(end.ids, r.latest.ids)

	backlog, total := offsets{}, int64(0)
	for p := range r.latest.offsets {
		backlog[p] = 0
		if len(r.held) == 0 || !r.held[nameOf(p)] {
			backlog[p] = max(r.readableEnd(p)-end.offsets[p], 0)
		}
		total += backlog[p]
	}
	if total == 0 && r.watcher != nil {
		r.watcher.watch(r.client.ByLeader(r.latest.offsets))
	}
	if len(end.jumps) == 0 && r.holdsBack(total) {
		return from, nil
	}
	for p, size := range backlog {
		end.offsets[p] += r.share(size, total)
	}
	// If the end offsets equalled the start's, the engine would see no new batch, and a recreated topic would never be read.
	for _, p := range end.jumps.Partitions() {
		if end.offsets[p] > end.jumps[p] && maps.Equal(end.offsets, start.offsets) {
			end.offsets[p]--
		}
	}
	to, err := end.encode()
	if err != nil || len(end.offsets) == 0 || bytes.Equal(to.Position, from.Position) {
		return from, err
	}
	return to, nil
}

// readableEnd returns the offset up to which a partition may be read now.
func (r *reader) readableEnd(p partition) int64 {
	if r.horizon == nil {
		return r.latest.offsets[p]
	}
	return min(r.latest.offsets[p], r.horizon[p])
}

// holdsBack reports whether a backlog is still too small for a batch. A bounded query never waits.
func (r *reader) holdsBack(total int64) bool {
	if r.horizon == nil && !r.request.Continuous && total < r.MinOffsetsPerTrigger &&
		time.Since(r.triggered) < cmp.Or(r.MaxTriggerDelay, 15*time.Minute) {
		return true
	}
	r.triggered = time.Now()
	return false
}

// share returns how much of a partition's backlog a batch takes. As in Spark, it rounds down, but never to zero.
func (r *reader) share(size, total int64) int64 {
	limit := r.maxOffsets()
	if limit == 0 || total == 0 || r.request.Unlimited || !r.request.Streaming {
		return size
	}
	share := math.Floor(float64(limit) * (float64(size) / float64(total)))
	if share >= float64(size) {
		return size
	}
	return max(int64(share), 1)
}

func (r *reader) Ration(bytes int64) { r.batchLimit = bytes }

// likelyBytes is the assumed size of a record until some have been read.
const likelyBytes = 256

// maxOffsets returns the limit on the offsets in a batch, or zero for no limit.
func (r *reader) maxOffsets() int64 {
	if r.MaxOffsetsPerTrigger > 0 || r.batchLimit == 0 {
		return r.MaxOffsetsPerTrigger
	}
	return max(int64(float64(r.batchLimit)/cmp.Or(r.bytesPerOffset(), likelyBytes)), r.MinOffsetsPerTrigger, 1)
}

func (r *reader) bytesPerOffset() float64 {
	return float64(r.bytesRead.Load()) / float64(max(r.offsetsRead.Load(), 1))
}

func (r *reader) Commit(_ context.Context, to sources.Offset) error {
	if r.committer == nil {
		return nil
	}
	end, err := decodePlace(to)
	maps.DeleteFunc(end.offsets, func(p partition, _ int64) bool { return !r.stillHas(end, p) })
	if len(end.offsets) > 0 {
		r.committer.commit(end.offsets)
	}
	return err
}

func (r *reader) Close() error {
	if r.committer != nil {
		r.committer.finish()
	}
	if r.watcher != nil {
		r.watcher.close()
	}
	r.stop()
	r.client.Close()
	r.ahead.running.Wait()
	if r.committer != nil {
		<-r.committer.done
	}
	return nil
}
