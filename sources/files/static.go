package files

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/arrowstream/arrowstream/sources"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

// static reads all of a table's files. Its offset is a digest of their listing.
type static struct {
	*rows
	files  []entry
	digest sources.Offset
	listed time.Time
	// waited is how long reading has been delayed by files that are being written.
	waited time.Duration
}

func (r *static) Next(ctx context.Context, _ sources.Offset) (_ sources.Offset, err error) {
	if !r.listed.IsZero() && time.Since(r.listed) < r.RefreshInterval {
		return r.digest, nil
	}
	r.folder.mayChange = r.request.Followed
	if r.files, err = r.folder.list(ctx, nil); err != nil {
		return r.digest, err
	}
	hash := xxh3.New()
	for _, e := range r.files {
		fmt.Fprintln(hash, e.Name, e.Size, e.Stamp)
	}
	r.digest = sources.Offset{Position: fmt.Appendf(nil, `{"listing":"%016x"}`, hash.Sum64())}
	r.listed = time.Now()
	return r.digest, nil
}

func (r *static) Splits(ctx context.Context, _, to sources.Offset) ([]sources.Split, error) {
	if string(to.Position) != string(r.digest.Position) {
		// The offset comes from a replay, or from another output's reader.
		r.listed = time.Time{}
		if _, err := r.Next(ctx, to); err != nil {
			return nil, err
		}
	}
	if string(to.Position) != string(r.digest.Position) {
		r.request.Warn(fmt.Errorf("the files of %s have changed since the batch was first run, and are read as they are now", r.Path))
	}
	if err := r.awaitWriters(ctx); err != nil {
		return nil, err
	}
	r.conventions.decided = nil // Conventions are detected afresh for each version of the table.
	r.conventions.begin(0, r.files)
	return r.splits(ctx, slices.DeleteFunc(slices.Clone(r.files), r.isUnwanted))
}

// awaitWriters lists a joined table again until none of its files is being
// written. Joining with half a table would permanently drop rows of the stream.
func (r *static) awaitWriters(ctx context.Context) error {
	for r.request.Followed {
		at := slices.IndexFunc(r.files, func(e entry) bool { return r.isIncomplete(ctx, e) })
		if at < 0 {
			break
		}
		if r.waited >= writerTimeout {
			return stillWrittenError(r.folder.file(r.files[at]).Path)
		}
		select {
		case <-time.After(writerPoll):
			r.waited += writerPoll
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		r.listed = time.Time{}
		if _, err := r.Next(ctx, r.digest); err != nil {
			return err
		}
	}
	r.waited = 0
	return nil
}

// isIncomplete reports whether a file is being written, or was listed before its first
// byte was written. Any other change of size is detected when the file is read.
func (r *static) isIncomplete(ctx context.Context, e entry) bool {
	if r.folder.use(e) == arrival.OpenForWriting {
		return true
	}
	if e.Size > 0 {
		return false
	}
	size, err := r.folder.size(ctx, e.Name)
	return err == nil && size > 0
}

// stillWrittenError is a transient error: the query restarts, and waits again.
type stillWrittenError string

func (s stillWrittenError) Error() string {
	return string(s) + " is open for writing, and a joined table is read only when it is whole; close the file, or join a copy of it"
}

func (stillWrittenError) Temporary() bool { return true }

// isUnwanted reports whether a file's partition values show that the query can use none of its rows.
func (r *static) isUnwanted(e entry) bool {
	return r.request.Wanted != nil && !r.request.Wanted(func(column int) sources.Range {
		if value, _ := r.constant(e, column); value != nil {
			// An error here is reported when the file is read.
			return sources.Exactly(value)
		}
		return sources.Range{}
	})
}

func (*static) Commit(context.Context, sources.Offset) error { return nil }
func (*static) Close() error                                 { return nil }
