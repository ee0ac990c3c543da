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
	// committer is nil unless there is a group to tell.
	committer *committer
	// lookout is nil unless the query is to be woken.
	lookout *lookout
	// stop ends the work in the background.
	stop context.CancelFunc

	// start is the place that the zero offset stands for, and latest the partitions' ends when last seen.
	start, latest place
	// horizon is where the query ends, or nil.
	horizon offsets
	// gone are the partitions whose deletion has been reported.
	gone map[partition]bool
	// triggered is when minOffsetsPerTrigger last let a batch through.
	triggered time.Time
	// ration is the bytes that the engine wants in a batch, or zero, and held the partitions that it wants none of.
	ration int64
	held   map[string]bool
	// planned is what each of the last splits reads, and emitted how far it got.
	planned []span
	emitted []extent

	// lost counts the offsets skipped since the last report. The others are of all that was read, for the size of an offset.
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
	r.stop, r.ahead = stop, newReadAhead(background, client, request.Workers)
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
		r.start, err = r.recallStart(ctx)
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
	if err := r.look(ctx, start); err != nil {
		return from, err
	}
	end := place{offsets: offsets{}, ids: map[string]string{}, epochs: r.epochsAfter(start)}
	if end.jumps, err = r.skipLosses(ctx, start); err != nil {
		return from, err
	}
	// A partition that is gone keeps its place, so that nothing is repeated if it was only out of sight.
	maps.Copy(end.offsets, start.offsets)
	maps.Copy(end.offsets, end.jumps)
	maps.Copy(end.ids, start.ids)
	maps.Copy(end.ids, r.latest.ids)

	backlog, total := offsets{}, int64(0)
	for p := range r.latest.offsets {
		backlog[p] = 0
		if len(r.held) == 0 || !r.held[nameOf(p)] {
			backlog[p] = max(r.reach(p)-end.offsets[p], 0)
		}
		total += backlog[p]
	}
	if total == 0 && r.lookout != nil {
		r.lookout.watch(r.client.ByLeader(r.latest.offsets))
	}
	if len(end.jumps) == 0 && r.holdsBack(total) {
		return from, nil
	}
	for p, size := range backlog {
		end.offsets[p] += r.share(size, total)
	}
	// Offsets that equal the start's would pass for no batch, and the records of a new topic would never be read.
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

// reach returns how far a partition may be read now.
func (r *reader) reach(p partition) int64 {
	if r.horizon == nil {
		return r.latest.offsets[p]
	}
	return min(r.latest.offsets[p], r.horizon[p])
}

// holdsBack reports whether a backlog is too small for a batch yet. A query that is to end has nothing to wait for.
func (r *reader) holdsBack(total int64) bool {
	if r.horizon == nil && !r.request.Continuous && total < r.MinOffsetsPerTrigger && time.Since(r.triggered) < cmp.Or(r.MaxTriggerDelay, 15*time.Minute) {
		return true
	}
	r.triggered = time.Now()
	return false
}

// share returns how much of a partition's backlog a batch takes. It rounds as Spark does: down, but not to nothing.
func (r *reader) share(size, total int64) int64 {
	most := r.mostOffsets()
	if most == 0 || total == 0 || r.request.Unlimited || !r.request.Streaming {
		return size
	}
	share := math.Floor(float64(most) * (float64(size) / float64(total)))
	if share >= float64(size) {
		return size
	}
	return max(int64(share), 1)
}

func (r *reader) Ration(bytes int64) { r.ration = bytes }

// likelyBytes stands for the size of a record until some have been read.
const likelyBytes = 256

// mostOffsets returns the limit on a batch, or zero.
func (r *reader) mostOffsets() int64 {
	if r.MaxOffsetsPerTrigger > 0 || r.ration == 0 {
		return r.MaxOffsetsPerTrigger
	}
	return max(int64(float64(r.ration)/cmp.Or(r.bytesPerOffset(), likelyBytes)), r.MinOffsetsPerTrigger, 1)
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
	if r.lookout != nil {
		r.lookout.close()
	}
	r.stop()
	r.client.Close()
	r.ahead.running.Wait()
	if r.committer != nil {
		<-r.committer.done
	}
	return nil
}
