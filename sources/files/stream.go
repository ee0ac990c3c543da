package files

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/arrowstream/arrowstream/progress"
	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

// If a listing takes longer than slowListing and finds nothing, the stream waits four times as long before it lists again.
const slowListing = 250 * time.Millisecond

// A stream reads the files that it has not seen before.
type stream struct {
	*rows
	// fixed holds the files that existed when a bounded stream was opened, which are all that it may read.
	fixed []entry

	// at is the offset that Next last returned. history, seen and backlog are the state at that offset.
	at      sources.Offset
	history history
	seen    *seen
	backlog []entry
	// backlogBytes is the size of the backlog, and relist is when the folder may be listed again.
	backlogBytes int64
	relist       time.Time

	// touched holds the files that were read, and later found unchanged under another
	// stamp. The next offset records the new stamps.
	touched map[name]entry
	// skipped holds the new files that were gone or busy when their turn came. Each listing clears it.
	skipped map[name]bool
	// busySince is when each file was first found open for writing, or zero once the warning has been logged.
	busySince map[name]time.Time
	// writerWait is the total time that a bounded stream may wait for writers, and waited is how much of it has been used.
	writerWait, waited time.Duration
}

func openStream(ctx context.Context, rows *rows) (_ *stream, err error) {
	r := &stream{
		rows: rows, touched: map[name]entry{}, skipped: map[name]bool{}, busySince: map[name]time.Time{}, writerWait: writerTimeout,
	}
	if r.cleaner != nil {
		r.cleaner.attach(rows)
	}
	if r.request.Unlimited {
		r.MaxFilesPerTrigger, r.maxBytes = 0, 0
	}
	if r.Schema == "" {
		err = r.keepColumns(ctx, r.schema)
	}
	if err == nil {
		err = r.loadConventions(ctx)
	}
	if r.request.Bounded && err == nil {
		r.fixed, err = r.folder.list(ctx, nil)
	}
	return r, err
}

func (r *stream) Next(ctx context.Context, from sources.Offset) (sources.Offset, error) {
	if err := r.seek(ctx, from); err != nil {
		return from, err
	}
	if r.cleaner != nil {
		r.cleaner.retry(ctx)
	}
	batch, err := r.nextBatch(ctx)
	if err != nil || len(batch) == 0 {
		return from, err
	}
	known := r.seen
	r.seen = nil // The backlog has advanced, so after a failure below, seek must reload the state.
	r.history.Recent = withDigests(r.history.Recent, slices.Collect(maps.Values(r.touched)))
	clear(r.touched)
	if r.history, err = r.history.withBatch(ctx, r.request.Notes, r.request.Retain, batch); err != nil {
		return from, err
	}
	if r.at, err = r.history.offset(); err != nil {
		return from, err
	}
	if r.Schema == "" {
		r.at.Notes = append(r.at.Notes, schemaNote)
	}
	if err := r.nameConventions(ctx, &r.at); err != nil {
		return from, err
	}
	r.seen, err = r.history.seen(ctx, r.request.Notes, known)
	return r.at, err
}

// seek loads the state at an offset, unless that is the one last returned.
func (r *stream) seek(ctx context.Context, to sources.Offset) (err error) {
	if r.seen != nil && bytes.Equal(to.Position, r.at.Position) && bytes.Equal(to.Memo, r.at.Memo) {
		return nil
	}
	r.at, r.seen, r.backlog, r.backlogBytes, r.relist = to, nil, nil, 0, time.Time{}
	if r.history, err = parseHistory(to); err == nil {
		r.seen, err = r.history.seen(ctx, r.request.Notes, nil)
	}
	return err
}

// nextBatch removes the next micro-batch's files from the backlog, listing the folder at most once.
func (r *stream) nextBatch(ctx context.Context) ([]entry, error) {
	isListed := false
	for {
		wantsNewest := r.LatestFirst && !r.request.Bounded && time.Now().After(r.relist)
		if !isListed && (len(r.backlog) == 0 || wantsNewest) {
			if err := r.refill(ctx); err != nil {
				return nil, err
			}
			isListed = true
		}
		n, size := r.limit()
		batch, err := r.admit(ctx, r.backlog[:n])
		if err != nil {
			return nil, err
		}
		r.backlog, r.backlogBytes = r.backlog[n:], r.backlogBytes-size
		if n == 0 || len(batch) > 0 {
			return batch, nil
		}
	}
}

// limit returns how many files of the backlog fit in a micro-batch, and their size.
func (r *stream) limit() (files int, size int64) {
	for _, e := range r.backlog {
		isFull := files == r.MaxFilesPerTrigger || r.maxBytes > 0 && size+e.Size > r.maxBytes
		if files > 0 && isFull {
			break
		}
		files, size = files+1, size+e.Size
	}
	return files, size
}

// refill rebuilds the backlog, and checks that the files already read have not changed. If it fails, it changes nothing.
func (r *stream) refill(ctx context.Context) error {
	began := time.Now()
	if !r.request.Bounded && !began.After(r.relist) {
		return nil
	}
	var suspects []entry
	isWanted := func(e entry) bool {
		if r.seen.isNew(e) {
			return true
		}
		if r.mayHaveChanged(e) {
			suspects = append(suspects, e)
		}
		return false
	}
	var backlog []entry
	var err error
	if r.request.Bounded {
		backlog = slices.DeleteFunc(slices.Clone(r.fixed), func(e entry) bool { return r.skipped[e.Name] || !isWanted(e) })
	} else {
		backlog, err = r.folder.list(ctx, isWanted)
	}
	took := time.Since(began)
	if err == nil {
		err = r.checkUnchanged(ctx, suspects)
	}
	if err != nil {
		return err
	}
	clear(r.skipped)
	if r.request.Bounded {
		r.fixed = slices.Clone(backlog)
	} else if took > slowListing && len(backlog) == 0 {
		r.relist = began.Add(5 * took)
	}
	if r.LatestFirst {
		slices.Reverse(backlog)
	}
	r.backlog, r.backlogBytes = backlog, 0
	for _, e := range backlog {
		r.backlogBytes += e.Size
	}
	return nil
}

func (r *stream) Splits(ctx context.Context, from, to sources.Offset) ([]sources.Split, error) {
	if bytes.Equal(from.Position, to.Position) {
		return nil, nil
	}
	h, err := parseHistory(to)
	if err == nil {
		err = r.evolve(ctx, h.Batch)
	}
	if err == nil {
		err = r.typeEmptyColumns(ctx, h)
	}
	if err != nil {
		return nil, err
	}
	r.conventions.begin(h.last, h.Batch)
	if r.cleaner != nil {
		r.cleaner.begin()
	}
	splits, err := r.splits(ctx, h.Batch)
	if err != nil || r.cleaner == nil {
		return splits, err
	}
	return r.cleaner.follow(ctx, h, splits)
}

// Report returns the backlog as of the last listing, with the metric names that Databricks uses.
func (r *stream) Report(sources.Offset) sources.Status {
	backlog := &progress.Backlog{Waiting: len(r.backlog) > 0, Bytes: r.backlogBytes}
	return sources.Status{Backlog: backlog, Metrics: map[string]string{
		"numFilesOutstanding": strconv.Itoa(len(r.backlog)), "numBytesOutstanding": strconv.FormatInt(r.backlogBytes, 10),
	}}
}

func (r *stream) Commit(ctx context.Context, to sources.Offset) error {
	h, err := parseHistory(to)
	if err != nil {
		return err
	}
	if r.cleaner != nil {
		r.cleaner.commit(ctx, h)
	}
	return h.deleteRetired(ctx, r.request.Notes)
}

func (r *stream) Ration(bytes int64) {
	if r.MaxFilesPerTrigger == 0 && r.MaxBytesPerTrigger == 0 {
		r.maxBytes = bytes
	}
}

func (r *stream) Arrivals() <-chan struct{} {
	if !isRemote(r.folder.path) {
		r.folder.watch = arrival.WatchFolders()
	}
	return r.folder.watch.Signal()
}

func (r *stream) Close() error { return r.folder.watch.Close() }
