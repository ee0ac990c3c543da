// Package remote builds an objstore.Store on any service that holds objects by key.
//
// A driver implements single requests (Service). This package adds folders, read-ahead, multipart uploads, timeouts, and errors
// that say whether they are transient. It never retries: objstore.At wraps it in objstore.Retrying.
package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A Service is one bucket, container or file system. It is safe for concurrent
// use. It reports what the server refuses as a *Refusal.
type Service interface {
	// Read fills buf from an offset, or as much of it as the object has.
	Read(ctx context.Context, key string, offset int64, buf []byte) (Info, error)
	// Put stores a whole object. With onlyNew the server must refuse a key that is taken.
	Put(ctx context.Context, key string, data []byte, onlyNew bool) error
	// Begin starts an object that is too large for Put.
	Begin(ctx context.Context, key string) (Parts, error)
	// List returns a page of what is directly below a prefix, and the token of the
	// next page if there is one. The prefix is empty or ends in a slash. Names are
	// whole keys, and those of folders may end in a slash.
	List(ctx context.Context, prefix, token string) (entries []objstore.Entry, next string, err error)
	// Move renames an object on the server. It returns errors.ErrUnsupported for an object that the server cannot rename.
	Move(ctx context.Context, from, to string) error
	// Delete removes an object or an empty folder.
	Delete(ctx context.Context, key string) error
}

// An AfterLister is a Service that can start a listing after a given key.
type AfterLister interface {
	ListAfter(ctx context.Context, prefix, after, token string) (entries []objstore.Entry, next string, err error)
}

// Info describes a whole object.
type Info struct {
	Size int64
	// Version changes when the object is replaced.
	Version string
	// Folder is set where folders are objects too.
	Folder bool
}

// Parts is a multipart upload, whose parts are added in order. A call that fails may be repeated.
type Parts interface {
	// Add stores a part, whose size is a multiple of 256 KiB.
	Add(ctx context.Context, data []byte) error
	// Finish stores the last part, which is not empty, and then acts as Put does.
	Finish(ctx context.Context, data []byte, onlyNew bool) error
	Abort(ctx context.Context) error
}

const (
	// requestTimeout ends a request that hangs. No request carries more than one part.
	requestTimeout = 2 * time.Minute
	// copyTimeout is for requests in which the server may copy a whole object.
	copyTimeout = 15 * time.Minute
	// parallelRequests is how many objects one call moves or deletes at once.
	parallelRequests = 16
)

// Folders returns the stores of a service. Its address, such as s3://bucket, is for messages.
func Folders(service Service, address string) objstore.Folders {
	return func(root string) objstore.Store { return &store{service, address, root} }
}

type store struct {
	service       Service
	address, root string
}

// key returns an object's key. It does not clean the name, which may have come from a listing.
func (s *store) key(name string) string {
	if s.root == "" || name == "" {
		return s.root + name
	}
	return s.root + "/" + name
}

func (s *store) Locate(name string) string { return s.address + "/" + s.key(name) }

// request runs one request under a time limit, and explains its failure.
func (s *store) request(ctx context.Context, limit time.Duration, verb, name string, do func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := do(limited); err != nil {
		return explain(ctx, verb, s.Locate(name), err)
	}
	return nil
}

func (s *store) List(ctx context.Context, folder string) ([]objstore.Entry, error) {
	entries, marked, err := s.list(ctx, folder, "")
	if err != nil || len(entries) > 0 || marked || s.key(folder) == "" {
		return entries, err
	}
	// Nothing is below the name, but it may be a file's, or an empty folder's.
	info, err := s.read(ctx, folder, 0, make([]byte, 1))
	switch {
	case err == nil && info.Folder:
		return nil, nil
	case err == nil:
		err = errors.New("not a folder")
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission): // a policy may grant only what is below
		err = fs.ErrNotExist
	default:
		return nil, err
	}
	return nil, &fs.PathError{Op: "list", Path: s.Locate(folder), Err: err}
}

// ListAfter also returns the earlier names if the service cannot skip them.
func (s *store) ListAfter(ctx context.Context, folder, after string) ([]objstore.Entry, error) {
	entries, _, err := s.list(ctx, folder, after)
	return entries, err
}

// list returns a folder's entries, and whether it has a marker: the empty object "folder/" that consoles and Hadoop create.
func (s *store) list(ctx context.Context, folder, after string) (entries []objstore.Entry, marked bool, err error) {
	prefix := strings.TrimPrefix(s.key(folder)+"/", "/")
	for token, more := "", true; more; more = token != "" {
		var page []objstore.Entry
		err := s.request(ctx, requestTimeout, "list", folder, func(ctx context.Context) (err error) {
			if lister, canSkip := s.service.(AfterLister); canSkip && after != "" {
				page, token, err = lister.ListAfter(ctx, prefix, prefix+after, token)
			} else {
				page, token, err = s.service.List(ctx, prefix, token)
			}
			return err
		})
		if err != nil {
			return nil, false, err
		}
		for _, entry := range page {
			marked = marked || entry.Name == prefix
			entry.Name = strings.TrimSuffix(strings.TrimPrefix(entry.Name, prefix), "/")
			if entry.Name != "" {
				entries = append(entries, entry)
			}
		}
	}
	slices.SortFunc(entries, func(a, b objstore.Entry) int { return cmp.Compare(a.Name, b.Name) })
	// A folder may be listed twice, as an object and as a prefix.
	return slices.CompactFunc(entries, func(a, b objstore.Entry) bool { return a.Name == b.Name && a.Folder && b.Folder }), marked, nil
}

// Move may copy and then delete, so an interrupted move leaves both names, and can be repeated.
func (s *store) Move(ctx context.Context, moves ...objstore.Move) error {
	return inParallel(moves, func(move objstore.Move) error {
		err := s.request(ctx, copyTimeout, "move", move.From, func(ctx context.Context) error {
			return s.service.Move(ctx, s.key(move.From), s.key(move.To))
		})
		if errors.Is(err, errors.ErrUnsupported) {
			return s.moveByCopying(ctx, move)
		}
		return err
	})
}

// moveByCopying downloads an object, uploads it under its new name, and deletes the original.
func (s *store) moveByCopying(ctx context.Context, move objstore.Move) error {
	from, err := s.Open(ctx, move.From)
	if err != nil {
		return err
	}
	to := &upload{ctx: ctx, store: s, name: move.To}
	defer to.Abort()
	if _, err := io.Copy(to, io.NewSectionReader(from, 0, from.Size())); err != nil {
		return err
	}
	if err := to.Commit(); err != nil {
		return err
	}
	return s.remove(ctx, move.From, s.key(move.From))
}

func (s *store) Delete(ctx context.Context, name string) error {
	entries, marked, err := s.list(ctx, name, "")
	if err != nil {
		return err
	}
	err = inParallel(entries, func(entry objstore.Entry) error {
		below := path.Join(name, entry.Name)
		if entry.Folder {
			return s.Delete(ctx, below)
		}
		return s.remove(ctx, below, s.key(below))
	})
	if err == nil && marked {
		err = s.remove(ctx, name, s.key(name)+"/")
	}
	if err != nil || s.key(name) == "" {
		return err
	}
	return s.remove(ctx, name, s.key(name))
}

func (s *store) remove(ctx context.Context, name, key string) error {
	err := s.request(ctx, requestTimeout, "delete", name, func(ctx context.Context) error { return s.service.Delete(ctx, key) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// inParallel waits for every call, even if one fails, so that no request is still in flight when it returns.
func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
