package files

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/arrowstream/arrowstream/sources"
)

// static reads all of a table's files. Its offset is a digest of their listing.
type static struct {
	*rows
	files  []entry
	digest sources.Offset
	listed time.Time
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
		fmt.Fprintln(hash, e.Name, e.Size, e.Modified)
	}
	r.digest, r.listed = sources.Offset{Position: fmt.Appendf(nil, `{"listing":"%016x"}`, hash.Sum64())}, time.Now()
	return r.digest, nil
}

func (r *static) Splits(ctx context.Context, _, to sources.Offset) ([]sources.Split, error) {
	if string(to.Position) != string(r.digest.Position) { // the version is from a replay, or from another output's reader
		r.listed = time.Time{}
		if _, err := r.Next(ctx, to); err != nil {
			return nil, err
		}
	}
	if string(to.Position) != string(r.digest.Position) {
		r.request.Warn(fmt.Errorf("the files of %s have changed since the batch was first run, and are read as they are now", r.Path))
	}
	r.conventions.decided = nil // each version of the table is a table of its own
	r.conventions.begin(0, r.files)
	return r.splits(ctx, slices.DeleteFunc(slices.Clone(r.files), r.isUnwanted))
}

func (r *static) isUnwanted(e entry) bool {
	return r.request.Wanted != nil && !r.request.Wanted(func(column int) sources.Range {
		if value, _ := r.constant(e, column); value != nil { // reading the file reports a fault
			return sources.Exactly(value)
		}
		return sources.Range{}
	})
}

func (*static) Commit(context.Context, sources.Offset) error { return nil }
func (*static) Close() error                                 { return nil }
