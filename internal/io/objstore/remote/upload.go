package remote

import (
	"context"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

const (
	// PartBytes is the initial size of a part, which is what an upload buffers and sends in one request.
	PartBytes = 8 << 20
	// The part size doubles after every partsOfOneSize parts, since S3 allows only 10,000 parts.
	partsOfOneSize = 2500
	abortTimeout   = 10 * time.Second
)

// An upload sends a full part only once more data follows it, so the last part is never empty.
type upload struct {
	ctx   context.Context
	store *store
	name  string
	buf   []byte
	parts Parts // nil while the object fits one request
	sent  int
}

func (s *store) Create(ctx context.Context, name string) (objstore.Upload, error) {
	return &upload{ctx: ctx, store: s, name: name}, nil
}

func (u *upload) Write(data []byte) (n int, err error) {
	for n < len(data) {
		room := PartBytes<<(u.sent/partsOfOneSize) - len(u.buf)
		if room == 0 {
			if err := u.store.request(u.ctx, requestTimeout, "write", u.name, u.send); err != nil {
				return n, err
			}
		}
		more := data[n:min(n+room, len(data))]
		u.buf, n = append(u.buf, more...), n+len(more)
	}
	return n, nil
}

func (u *upload) send(ctx context.Context) error {
	if u.parts == nil {
		parts, err := u.store.service.Begin(ctx, u.store.key(u.name))
		if err != nil {
			return err
		}
		u.parts = parts
	}
	if err := u.parts.Add(ctx, u.buf); err != nil {
		return err
	}
	// The buffer is not used again: net/http may read a request's body even after the answer has come.
	u.buf, u.sent = make([]byte, 0, len(u.buf)), u.sent+1
	return nil
}

func (u *upload) Commit() error    { return u.commit(false) }
func (u *upload) CommitNew() error { return u.commit(true) }

func (u *upload) commit(onlyNew bool) error {
	if u.parts == nil {
		return u.store.request(u.ctx, requestTimeout, "write", u.name, func(ctx context.Context) error {
			return u.store.service.Put(ctx, u.store.key(u.name), u.buf, onlyNew)
		})
	}
	err := u.store.request(u.ctx, copyTimeout, "write", u.name, func(ctx context.Context) error { return u.parts.Finish(ctx, u.buf, onlyNew) })
	if err == nil {
		u.parts = nil
	}
	return err
}

func (u *upload) Abort() {
	if u.parts != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
		defer cancel()
		_ = u.parts.Abort(ctx) // leftover parts are invisible to readers
	}
	u.parts, u.buf = nil, nil
}
