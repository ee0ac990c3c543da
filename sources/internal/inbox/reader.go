package inbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/arrowstream/arrowstream/internal/base/column"
	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

// splitBatches is roughly the number of Arrow batches in a split.
const splitBatches = 4

// A reader reads an inbox for one use of the table in a query. Its offsets count journal entries.
type reader struct {
	in       *Inbox
	request  sources.Request
	schema   *arrow.Schema
	arrivals arrival.Signal
	leave    func()
	// committed is guarded by the inbox's lock.
	committed int64
}

func newReader(in *Inbox, request sources.Request) *reader {
	fields := make([]arrow.Field, len(request.Columns))
	for i, c := range request.Columns {
		fields[i] = request.Schema.Field(c)
	}
	return &reader{in: in, request: request, schema: arrow.NewSchema(fields, nil), arrivals: arrival.NewSignal()}
}

func position(entries int64) json.RawMessage { return fmt.Appendf(nil, `{"entries":%d}`, entries) }

func (r *reader) Next(_ context.Context, from sources.Offset) (sources.Offset, error) {
	in := r.in
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.failure != nil || in.next <= from.Entries {
		return from, cmp.Or(in.failure, in.refusal)
	}
	// After a rollback, far more may be unread than one micro-batch should hold.
	end, size := in.next, int64(0)
	for _, e := range in.entries[in.search(from.Entries):] {
		if size >= in.options.Backlog && !r.request.Unlimited && !r.request.Watermarked {
			end = e.number
			break
		}
		size += e.size
	}
	// Failing here keeps a batch that cannot run from being logged.
	if !in.options.SkipLost {
		if _, err := in.between(from.Entries, end); err != nil {
			return from, err
		}
	}
	return sources.Offset{Position: position(end), Entries: end}, nil
}

// between returns the entries in [from, to), and reports any that are missing as lost. The caller holds the lock.
func (in *Inbox) between(from, to int64) ([]entry, error) {
	entries := slices.Clone(in.entries[in.search(from):in.search(to)])
	for _, e := range append(entries, entry{number: to}) {
		if e.number > from {
			if err := in.lost(from, e.number); err != nil {
				return nil, err
			}
		}
		from = e.number + 1
	}
	return entries, nil
}

func (r *reader) Splits(_ context.Context, from, to sources.Offset) (splits []sources.Split, err error) {
	r.in.mu.Lock()
	entries, err := r.in.between(from.Entries, to.Entries)
	r.in.mu.Unlock()
	for _, e := range entries {
		if e.batches == nil {
			splits = append(splits, r.storedSplit(e.number))
		}
		splits = append(splits, r.splitsOf(e.batches)...)
	}
	return splits, err
}

func (r *reader) storedSplit(number int64) sources.Split {
	return func(ctx context.Context, emit func(arrow.RecordBatch) error) error {
		batches, err := r.in.readRows(ctx, number)
		for i := 0; err == nil && i < len(batches); i++ {
			err = r.emit(piece{batches[i], 0, int(batches[i].NumRows())}, emit)
		}
		return err
	}
}

// A piece is a range of rows in a batch.
type piece struct {
	rows     arrow.RecordBatch
	from, to int
}

// splitsOf divides large batches and combines small ones, so that the work spreads over all workers.
func (r *reader) splitsOf(batches []arrow.RecordBatch) (splits []sources.Split) {
	splitRows := splitBatches * r.request.BatchRows
	var pieces []piece
	held := 0
	for i, rows := range batches {
		for from, n := 0, int(rows.NumRows()); from < n; from += splitRows {
			p := piece{rows, from, min(from+splitRows, n)}
			pieces, held = append(pieces, p), held+p.to-p.from
			if held >= splitRows || p.to == n && i == len(batches)-1 {
				splits = append(splits, r.heldSplit(pieces))
				pieces = nil
				held = 0
			}
		}
	}
	return splits
}

func (r *reader) heldSplit(pieces []piece) sources.Split {
	return func(_ context.Context, emit func(arrow.RecordBatch) error) (err error) {
		for i := 0; err == nil && i < len(pieces); i++ {
			err = r.emit(pieces[i], emit)
		}
		return err
	}
}

func (r *reader) emit(p piece, emit func(arrow.RecordBatch) error) error {
	a := column.NewArena(r.request.Allocator)
	wanted := column.BatchOf(p.rows).Pick(r.request.Columns)
	defer a.Reset()
	for from := p.from; from < p.to; from += r.request.BatchRows {
		if err := emit(column.Record(a, r.schema, wanted.Slice(a, from, min(from+r.request.BatchRows, p.to)))); err != nil {
			return err
		}
		a.Reset()
	}
	return nil
}

func (r *reader) Commit(_ context.Context, to sources.Offset) error {
	r.in.mu.Lock()
	defer r.in.mu.Unlock()
	r.committed = max(r.committed, to.Entries)
	r.in.release()
	return nil
}

func (r *reader) Arrivals() <-chan struct{} { return r.arrivals }

func (r *reader) Report(end sources.Offset) sources.Status {
	in := r.in
	in.mu.Lock()
	defer in.mu.Unlock()
	behind := in.entries[in.search(end.Entries):]
	backlog := backlogOf(behind)
	return sources.Status{Latest: position(in.next), Backlog: backlog, Metrics: map[string]string{
		"entriesBehindLatest":             strconv.Itoa(len(behind)),
		"estimatedTotalBytesBehindLatest": strconv.FormatInt(backlog.Bytes, 10),
		"backlogBytes":                    strconv.FormatInt(in.backlog, 10),
	}}
}

// backlogOf measures unread entries. The row count is left at zero if an earlier
// run stored some of them, since it is not known.
func backlogOf(entries []entry) *progress.Backlog {
	backlog := &progress.Backlog{Waiting: len(entries) > 0}
	for _, e := range entries {
		backlog.Bytes += e.size
		for _, rows := range e.batches {
			backlog.Rows += rows.NumRows()
		}
	}
	if backlog.Waiting && entries[0].batches == nil {
		backlog.Rows = 0
	}
	return backlog
}

func (r *reader) Close() error {
	r.leave()
	return nil
}
