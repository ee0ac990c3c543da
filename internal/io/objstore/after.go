package objstore

import (
	"context"
	"slices"
)

// An afterLister is a Store that can start a listing in the middle of a folder.
type afterLister interface {
	ListAfter(ctx context.Context, folder, after string) ([]Entry, error)
}

// ListAfter is Store.List for the names that sort after a given one. If the store supports it, the earlier names are not even fetched.
func ListAfter(ctx context.Context, store Store, folder, after string) (entries []Entry, err error) {
	if lister, canSkip := store.(afterLister); canSkip {
		entries, err = lister.ListAfter(ctx, folder, after)
	} else {
		entries, err = store.List(ctx, folder)
	}
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Name <= after }), err
}

func (r retrying) ListAfter(ctx context.Context, folder, after string) (entries []Entry, err error) {
	err = r.policy.Do(ctx, func() error {
		entries, err = ListAfter(ctx, r.Store, folder, after)
		return err
	})
	return entries, err
}
