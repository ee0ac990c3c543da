package objstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"time"

	"github.com/zeebo/xxh3"
)

// IsTransient reports whether err is a transient error, so that trying again may succeed.
func IsTransient(err error) bool {
	var transient interface{ Temporary() bool }
	return errors.As(err, &transient) && transient.Temporary()
}

// ErrUploadLost is wrapped by the transient error of an upload that the server has abandoned. Repeating the call cannot help,
// but writing the object again from its start can. Put does that, and so does a query when it restarts.
var ErrUploadLost = errors.New("the upload must start again")

// A Policy bounds the retries of one call. The zero value pauses for 8 to 16 seconds in all.
type Policy struct {
	// Attempts counts the first one too. Zero means 9.
	Attempts int
	// Each pause is up to twice the one before, from the first of these to the second. Zero means 100 ms and 5 s.
	FirstPause, MaxPause time.Duration
}

// Do calls try until it succeeds, fails with a permanent error or runs out of attempts, and returns its last error.
func (p Policy) Do(ctx context.Context, try func() error) error { return p.retry(ctx, try(), try) }

// retry is Do after a first attempt that gave err.
func (p Policy) retry(ctx context.Context, err error, try func() error) error {
	pause := cmp.Or(p.FirstPause, 100*time.Millisecond)
	for attempts := 1; IsTransient(err) && !errors.Is(err, ErrUploadLost) && attempts < cmp.Or(p.Attempts, 9); attempts++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause - rand.N(pause/2+1)):
		}
		err, pause = try(), min(2*pause, cmp.Or(p.MaxPause, 5*time.Second))
	}
	return err
}

// Retrying wraps a store so that calls which fail with a transient error are repeated. When the policy's
// attempts run out, the last error is returned unchanged, and so is still transient.
//
// The store's uploads must remain usable after such an error: Write is called again with the bytes that it
// did not accept, a commit is called again, and Abort follows a commit that failed.
func Retrying(store Store, policy Policy) Store { return retrying{store, policy} }

type retrying struct {
	Store
	policy Policy
}

func (r retrying) Open(ctx context.Context, name string) (object Object, err error) {
	err = r.policy.Do(ctx, func() error {
		object, err = r.Store.Open(ctx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return retryingObject{object, ctx, r.policy}, nil
}

type retryingObject struct {
	Object
	ctx    context.Context
	policy Policy
}

func (o retryingObject) ReadAt(buf []byte, offset int64) (n int, err error) {
	err = o.policy.Do(o.ctx, func() error {
		n, err = o.Object.ReadAt(buf, offset)
		return err
	})
	return n, err
}

func (r retrying) List(ctx context.Context, folder string) (entries []Entry, err error) {
	err = r.policy.Do(ctx, func() error {
		entries, err = r.Store.List(ctx, folder)
		return err
	})
	return entries, err
}

func (r retrying) Delete(ctx context.Context, name string) error {
	return r.policy.Do(ctx, func() error { return r.Store.Delete(ctx, name) })
}

// Move retries the moves one by one after a transient error, since any of them may already have happened.
func (r retrying) Move(ctx context.Context, moves ...Move) error {
	err := r.Store.Move(ctx, moves...)
	if !IsTransient(err) || len(moves) == 0 {
		return err
	}
	err = r.policy.retry(ctx, err, func() error { return r.finish(ctx, moves[0]) })
	for i := 1; err == nil && i < len(moves); i++ {
		err = r.policy.Do(ctx, func() error { return r.finish(ctx, moves[i]) })
	}
	return err
}

// finish performs a move, unless it has already happened.
func (r retrying) finish(ctx context.Context, move Move) error {
	err := r.Store.Move(ctx, move)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	moved, openErr := r.Store.Open(ctx, move.To)
	switch {
	case errors.Is(openErr, fs.ErrNotExist):
		return err
	case openErr != nil:
		return openErr
	}
	return moved.Close()
}

func (r retrying) Create(ctx context.Context, name string) (_ Upload, err error) {
	u := &retryingUpload{ctx: ctx, store: r, name: name, written: xxh3.New()}
	err = r.policy.Do(ctx, func() error {
		u.Upload, err = r.Store.Create(ctx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return u, nil
}

type retryingUpload struct {
	Upload
	ctx     context.Context
	store   retrying
	name    string
	size    int64
	written *xxh3.Hasher
}

func (u *retryingUpload) Write(data []byte) (n int, err error) {
	err = u.store.policy.Do(u.ctx, func() error {
		taken, err := u.Upload.Write(data[n:])
		n += taken
		return err
	})
	u.size += int64(n)
	_, _ = u.written.Write(data[:n]) // a hash never fails
	return n, err
}

func (u *retryingUpload) Commit() error    { return u.commit(u.Upload.Commit) }
func (u *retryingUpload) CommitNew() error { return u.commit(u.Upload.CommitNew) }

// commit reads the object back if a retry is refused, because an earlier attempt whose response was lost may
// have succeeded. That attempt would have taken the name or completed the upload.
func (u *retryingUpload) commit(commit func() error) error {
	first := commit()
	err := u.store.policy.retry(u.ctx, first, commit)
	if err == nil {
		return nil
	}
	u.Abort()
	if !IsTransient(first) || IsTransient(err) {
		return err
	}
	switch ours, readErr := u.isStored(); {
	case ours:
		return nil
	case readErr != nil && !errors.Is(readErr, fs.ErrNotExist):
		return readErr
	}
	return err
}

// isStored reports whether the object with the upload's name holds exactly what was written.
func (u *retryingUpload) isStored() (bool, error) {
	object, err := u.store.Open(u.ctx, u.name)
	if err != nil {
		return false, err
	}
	defer object.Close() //nolint:errcheck // nothing was written
	if object.Size() != u.size {
		return false, nil
	}
	stored := xxh3.New()
	_, err = io.Copy(stored, io.NewSectionReader(object, 0, u.size))
	return err == nil && stored.Sum128() == u.written.Sum128(), err
}
