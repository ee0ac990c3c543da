package kafka

import (
	"context"
	"maps"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/io/kafkaclient"
	"github.com/arrowstream/arrowstream/sources"
)

// A span is a range of one partition's offsets, and what one split reads.
type span struct {
	cursor
	to int64
	// followed means that records already exist after the span, so a later batch will continue from its end.
	followed bool
}

func (r *reader) Splits(ctx context.Context, from, to sources.Offset) (splits []sources.Split, err error) {
	if to.Position == nil {
		return nil, nil
	}
	start, err := r.placeOf(from)
	if err != nil {
		return nil, err
	}
	end, err := decodePlace(to)
	if err != nil {
		return nil, err
	}
	// A batch that is replayed after a restart may read partitions that this run has not seen in the metadata yet.
	unread := maps.Clone(end.offsets)
	maps.DeleteFunc(unread, func(p partition, to int64) bool { return to == start.offsets[p] })
	if _, err := r.awaitPartitions(ctx, unread, r.config.RetryTimeout); err != nil {
		return nil, err
	}
	spans, err := r.spans(start, end)
	if err != nil {
		return nil, err
	}
	spans = r.divide(spans)
	r.planned, r.emitted = spans, make([]extent, len(spans))
	r.ahead.plan(spans)
	for i, s := range spans {
		splits = append(splits, func(ctx context.Context, emit func(arrow.RecordBatch) error) error {
			if later := i + r.ahead.window; later < len(spans) {
				r.ahead.start(spans[later].cursor)
			}
			return r.read(ctx, s, emit, &r.emitted[i])
		})
	}
	return splits, nil
}

func (r *reader) spans(start, end place) (spans []span, err error) {
	for _, p := range end.offsets.Partitions() {
		from, jumped := end.jumps[p]
		if !jumped {
			from = start.offsets[p]
		}
		switch to := end.offsets[p]; {
		case from >= to:
		case r.stillHas(end, p):
			spans = append(spans, span{cursor{p, end.ids[p.Topic], end.epoch(p), from}, to, r.readableEnd(p) > to})
		default:
			// A replayed batch reads a partition that has since been deleted.
			if err := r.reportLostRange(p, from, to); err != nil {
				return nil, err
			}
		}
	}
	return spans, nil
}

// maxPieces keeps a batch cheap to plan, whatever the options ask for.
const maxPieces = 4096

// divide cuts spans into as many pieces as minPartitions and maxRecordsPerPartition ask for.
func (s settings) divide(whole []span) (pieces []span) {
	total, size := int64(0), int64(math.MaxInt64)
	for _, w := range whole {
		total += w.to - w.offset
	}
	if s.MinPartitions > len(whole) {
		size = (total-1)/int64(s.MinPartitions) + 1
	}
	if s.MaxRecordsPerPartition > 0 {
		size = min(size, s.MaxRecordsPerPartition)
	}
	size = max(size, total/maxPieces, 1)
	for _, rest := range whole {
		for ; rest.to-rest.offset > size; rest.offset += size {
			pieces = append(pieces, span{cursor: rest.cursor, to: rest.offset + size})
		}
		pieces = append(pieces, rest)
	}
	return pieces
}

// read emits a span's records. It decodes each page while the next is being fetched.
func (r *reader) read(ctx context.Context, s span, emit func(arrow.RecordBatch) error, emitted *extent) error {
	rows := newRows(r.request, s.partition, emit)
	defer rows.arena.Reset()
	defer func() { *emitted = rows.emitted }()
	var record kafkaclient.Record
	keyless, epoch := false, s.epoch
	for at := s.cursor; at.offset < s.to; {
		page, err := r.ahead.take(ctx, at)
		if err != nil {
			return err
		}
		if page.Lost && s.topicID != "" && page.Epoch != kafkaclient.NoEpoch && page.Epoch < s.epoch {
			return errStaleLeader(s.partition, page.Epoch, s.epoch)
		}
		if s.epoch != kafkaclient.NoEpoch && page.Epoch > epoch {
			epoch = page.Epoch
			if s, err = r.cutAtTruncation(ctx, s, at.offset); err != nil {
				return err
			}
			if at.offset == s.to {
				break
			}
		}
		end := min(page.End, s.to)
		if page.Lost {
			if err := r.reportLostRange(s.partition, at.offset, end); err != nil {
				return err
			}
		}
		at.offset = end
		if end < s.to {
			r.ahead.start(at)
		}
		for page.Next(&record, s.to) {
			keyless = keyless || record.Key == nil
			if err := rows.add(&record); err != nil {
				return err
			}
		}
		if err := page.Err(); err != nil {
			return err
		}
		if end == s.to && s.followed && !page.Lost {
			r.ahead.carryOver(at, page)
		}
	}
	if keyless && r.subscription.isKeyed() {
		if err := r.request.Refuse(errKeyless); err != nil {
			return err
		}
	}
	r.offsetsRead.Add(s.to - s.offset)
	r.bytesRead.Add(rows.bytesRead)
	return rows.flush(s.to)
}
