package gcs

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
)

// A resumable upload takes its condition when it starts, before it is known whether the name must be new.
// So it goes to a hidden name, and is then copied. The client reads it from a pipe, and retries each chunk by itself.
type resumable struct {
	bucket      *bucket
	key, hidden string
	pipe        *io.PipeWriter
	cancel      context.CancelFunc
	// ended is closed once the client has returned, with err.
	ended chan struct{}
	err   error
	whole bool // the hidden object exists
}

func (b *bucket) Begin(ctx context.Context, key string) (remote.Parts, error) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	content, pipe := io.Pipe()
	r := &resumable{bucket: b, key: key, hidden: objstore.UploadBeside(key), pipe: pipe, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(r.ended)
		defer cancel()
		_, r.err = b.insert(lasting, r.hidden, content, remote.PartBytes).WithRetry(nil, nil).Do()
		content.CloseWithError(r.err)
	}()
	return r, nil
}

func (r *resumable) Add(ctx context.Context, data []byte) error {
	defer context.AfterFunc(ctx, r.cancel)()
	_, err := r.pipe.Write(data)
	return lost(err)
}

// lost translates the error with which the client has given up. Unless the server refuses for good, a new upload may succeed.
func lost(err error) error {
	if err == nil {
		return nil
	}
	refused, isRefusal := errors.AsType[*remote.Refusal](refusal(err))
	if !isRefusal {
		// The client's text may hold the address of the upload, which lets anyone add to it.
		return &remote.Refusal{Reason: "the connection failed or timed out during the upload", Kind: objstore.ErrUploadLost}
	}
	if refused.Transient() || errors.Is(refused, fs.ErrNotExist) {
		return &remote.Refusal{Status: refused.Status, Reason: refused.Reason, Kind: objstore.ErrUploadLost}
	}
	return refused
}

func (r *resumable) Finish(ctx context.Context, data []byte, onlyNew bool) error {
	if !r.whole {
		if err := r.Add(ctx, data); err != nil {
			return err
		}
		defer context.AfterFunc(ctx, r.cancel)()
		_ = r.pipe.Close() // it never fails
		<-r.ended
		if r.err != nil {
			return lost(r.err)
		}
		r.whole = true
	}
	if err := r.bucket.rewrite(ctx, r.hidden, r.key, onlyNew); err != nil {
		return err
	}
	return r.bucket.Delete(ctx, r.hidden)
}

// Abort leaves an unfinished upload to the server, which shows it to no reader and drops it after a week.
func (r *resumable) Abort(ctx context.Context) error {
	r.cancel()
	r.pipe.CloseWithError(context.Canceled)
	<-r.ended
	return r.bucket.Delete(ctx, r.hidden)
}
