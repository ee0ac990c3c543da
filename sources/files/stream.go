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

// A listing that takes longer than slowListing is not repeated until four times as long has passed.
const slowListing = 250 * time.Millisecond

// A stream takes the files that it has not seen.
type stream struct {
	*rows
	// fixed are the files that a bounded stream may take.
	fixed []entry

	// at is the offset that was last returned, and the rest is the state there.
	at      sources.Offset
	history history
	seen    *seen
	backlog []entry
	// backlogBytes is its size, and relist is when the folder may be listed again.
	backlogBytes int64
	relist       time.Time

	// touched are the files that were taken, and have since been found unchanged under another stamp. The next offset records them.
	touched map[name]entry
	// passedOver are the new files that were gone or busy when their turn came, since the last listing.
	passedOver map[name]bool
	// busySince is when each file was first found open for writing, or zero once that has been warned of.
	busySince map[name]time.Time
	// patience is how long a bounded stream waits for writers in all, and waited how long it has.
	patience, waited time.Duration
}

func openStream(ctx context.Context, rows *rows) (_ *stream, err error) {
	r := &stream{
		rows: rows, touched: map[name]entry{}, passedOver: map[name]bool{}, busySince: map[name]time.Time{}, patience: writerPatience,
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
	r.seen = nil // the backlog has moved on, so a failure from here must lead to a fresh start
	r.history.Recent = withDigests(r.history.Recent, slices.Collect(maps.Values(r.touched)))
	clear(r.touched)
	if r.history, err = r.history.then(ctx, r.request.Notes, r.request.Retain, batch); err != nil {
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

// refill finds the backlog anew, and checks the files that have been taken. If it fails, it changes nothing.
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
		backlog = slices.DeleteFunc(slices.Clone(r.fixed), func(e entry) bool { return r.passedOver[e.Name] || !isWanted(e) })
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
	clear(r.passedOver)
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

// Report gives the backlog as of the last listing, under Databricks' names.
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
	return r.folder.watch.Bell()
}

func (r *stream) Close() error { return r.folder.watch.Close() }
