package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

// This file keeps a stream from losing the rows of a file that changes. A file is read only when no
// process is known to be writing it, and the query stops if a file's content changes after it was read.

const (
	// writerTimeout is how long a file may stay open for writing before a warning is
	// logged. It is also how long a bounded stream waits for such files.
	writerTimeout = 10 * time.Second
	writerPoll    = 20 * time.Millisecond
	// remoteInspections is the number of remote files that are inspected concurrently.
	remoteInspections = 16
)

// An inspection is the current state of a file. It includes the checksum, unless the file is gone or busy.
type inspection struct {
	entry
	isGone bool
	// isBusy means that the file is being written.
	isBusy bool
}

// use tells whether a file is being written. An object in a bucket appears whole, but a file in HDFS does not.
func (f *folder) use(e entry) arrival.Use {
	switch {
	case !isRemote(f.path):
		return arrival.UseOf(f.store.Locate(string(e.Name)))
	case isHDFS(f.path):
		return arrival.Unknown
	}
	return arrival.Closed
}

// inspect returns the current state of a file.
func (t *table) inspect(ctx context.Context, e entry, workers int) (inspection, error) {
	found := inspection{entry: e, isBusy: t.folder.use(e) == arrival.OpenForWriting}
	object, err := t.folder.store.Open(ctx, string(e.Name))
	if err == nil {
		found.Size = object.Size()
		if !found.isBusy {
			found.Sum, err = t.checksum(ctx, object, found.entry, workers)
		}
		err = errors.Join(err, object.Close())
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		found.isGone = true
	case errors.Is(err, io.EOF):
		// The file was truncated while it was being read.
		found.isBusy = true
	case err != nil:
		return inspection{entry: e}, t.folder.file(e).Unreadable("%w", err)
	}
	return found, nil
}

// inspectAll inspects files concurrently. If the options say to ignore unreadable
// files, such a file is returned without a checksum.
func (r *stream) inspectAll(ctx context.Context, files []entry) ([]inspection, error) {
	workers := max(r.request.Workers, 1)
	if isRemote(r.folder.path) {
		workers = remoteInspections
	}
	found := make([]inspection, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i, e := range files {
		group.Go(func() (err error) {
			found[i], err = r.inspect(ctx, e, max(workers/len(files), 1))
			if r.ignores(err) {
				return nil
			}
			return err
		})
	}
	return found, group.Wait()
}

// admit returns the new files that are ready to be read, with their current sizes and checksums. It leaves out a file that is
// gone, since a batch that logged it could never be committed, and a file that is busy, which a later listing will find.
func (r *stream) admit(ctx context.Context, files []entry) (admitted []entry, err error) {
	found, err := r.inspectAll(ctx, files)
	if err != nil {
		return nil, err
	}
	for i, file := range found {
		if file.isBusy {
			if file, err = r.awaitWriter(ctx, file); err != nil {
				return nil, err
			}
		}
		switch {
		case file.isGone || file.isBusy:
			r.skipped[file.Name] = true
		case r.folder.spark != nil:
			// Spark's log has the size, and its files never change.
			admitted = append(admitted, files[i])
		default:
			admitted = append(admitted, file.entry)
			delete(r.busySince, file.Name)
		}
	}
	return admitted, nil
}

// awaitWriter handles a busy file. A bounded stream will not list the folder again, so
// it waits a while for the writer to finish. A file that stays busy gets one warning.
func (r *stream) awaitWriter(ctx context.Context, file inspection) (_ inspection, err error) {
	since, known := r.busySince[file.Name]
	if !known {
		since = time.Now()
		r.busySince[file.Name] = since
	}
	for r.request.Bounded && file.isBusy && r.waited < r.writerWait {
		select {
		case <-time.After(writerPoll):
			r.waited += writerPoll
		case <-ctx.Done():
			return file, context.Cause(ctx)
		}
		if file, err = r.inspect(ctx, file.entry, 1); err != nil {
			return file, err
		}
	}
	if file.isBusy && !since.IsZero() && (r.request.Bounded || time.Since(since) >= r.writerWait) {
		r.busySince[file.Name] = time.Time{}
		busy := fault.Failed("", "the file is open for writing, and will be read only once it is closed")
		r.request.Warn(fault.At(fault.Position{File: r.folder.file(file.entry).Path}, busy))
	}
	return file, nil
}

// mayHaveChanged reports whether a file was read earlier and is now listed with
// another size or time. Empty files are ignored, since they have no rows to lose.
func (r *stream) mayHaveChanged(e entry) bool {
	taken, found := r.seen.find(e)
	if !found || taken.describes(e) || taken.wasEmpty() || e.Size == 0 {
		return false
	}
	checked, wasChecked := r.touched[e.Name]
	return !wasChecked || checked.Stamp != e.Stamp || checked.Size != e.Size
}

// checkUnchanged returns an error if the content of any of the files has changed since it was read.
func (r *stream) checkUnchanged(ctx context.Context, files []entry) error {
	found, err := r.inspectAll(ctx, files)
	if err != nil {
		return err
	}
	for _, file := range found {
		taken, _ := r.seen.find(file.entry)
		isGettingSameBytes := file.isBusy && file.Size <= int64(taken.size())
		if file.isGone || file.Size == 0 || isGettingSameBytes {
			continue
		}
		if err := r.compare(file.entry, taken); err != nil {
			return err
		}
		r.touched[file.Name] = file.entry
		if r.cleaner != nil {
			r.cleaner.warnOfDuplicate(file.entry)
		}
	}
	return nil
}

// compare returns an error unless a file matches the digest from when it was read, or the user has accepted the difference.
func (r *stream) compare(e entry, taken digest) error {
	switch {
	case uint32(e.Size) != taken.size():
		return r.errChanged(e, taken)
	case e.Sum == taken.sum() || taken.sum() == 0 || e.Sum == 0:
		return nil
	case !r.hasPartialChecksum(e.Size) || (e.Sum^taken.sum())&^timeBits != 0:
		return r.errChanged(e, taken)
	}
	// The message names no file, so that the user need accept it only once for a whole folder that was copied.
	unsure := fault.Failed("",
		"a large file has a new time since it was read; its size and its ends are the same, but rows between may differ").
		WithHint("to read all of it as a new file, rename it; copy a job with cp -p or rsync -a, which keep the times")
	if err := r.request.Refuse(unsure); err != nil {
		return fault.At(fault.Position{File: r.folder.file(e).Path}, err)
	}
	return nil
}

func (r *stream) errChanged(e entry, taken digest) error {
	const advice = "in future, write each file under a name that starts with a dot, and give it a new name once it is complete"
	at := fault.Position{File: r.folder.file(e).Path}
	before := int64(taken.size())
	changed := fault.Failed("", "the file has been changed or replaced since it was read, and its new rows would be lost").
		WithHint("to read all of it as a new file, rename it; to go on without it, move it out of the folder; %s", advice)
	if e.Size > before && e.Size <= 1<<32 {
		changed = fault.Failed("",
			"the file has grown or been replaced since its %d bytes were read, and its new rows would be lost", before).
			WithHint("move it out of the folder, and put what has not been read there under a new name: all of it if it was replaced, "+
				"or else what tail -c +%d gives; %s", before+1, advice)
	}
	return fault.At(at, changed)
}
