package gcs

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/internal/io/objstore/remote"
)

// A resumable upload must be given its precondition when it starts, before it is known whether the name has to be new. So
// it is written to a hidden name, and then copied. The client reads it from a pipe, and retries each chunk by itself.
type resumable struct {
	bucket      *bucket
	key, hidden string
	pipe        *io.PipeWriter
	cancel      context.CancelFunc
	// ended is closed once the client has returned, and err is then its result.
	ended chan struct{}
	err   error
	whole bool // The hidden object exists.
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
	return uploadError(err)
}

// uploadError translates the error with which the client gave up. Unless the
// server's refusal is permanent, a new upload may succeed.
func uploadError(err error) error {
	if err == nil {
		return nil
	}
	refused, isRefusal := errors.AsType[*remote.Refusal](refusal(err))
	if !isRefusal {
		// The client's message may contain the upload's URL, which lets anyone append to it.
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
		_ = r.pipe.Close() // Closing a pipe never fails.
		<-r.ended
		if r.err != nil {
			return uploadError(r.err)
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
