package storetest

import (
	"context"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

// A Hook may delay a call of a store, or fail it before it has any effect.
// The call is open, read, create, commit, list, move or delete.
type Hook func(call, name string) error

// Hooked returns a store that runs a hook before each call.
func Hooked(store objstore.Store, before Hook) objstore.Store { return hooked{store, before} }

type hooked struct {
	objstore.Store
	before Hook
}

func (h hooked) Open(ctx context.Context, name string) (objstore.Object, error) {
	if err := h.before("open", name); err != nil {
		return nil, err
	}
	object, err := h.Store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return hookedObject{object, h.before, name}, nil
}

type hookedObject struct {
	objstore.Object
	before Hook
	name   string
}

func (o hookedObject) ReadAt(buf []byte, offset int64) (int, error) {
	if err := o.before("read", o.name); err != nil {
		return 0, err
	}
	return o.Object.ReadAt(buf, offset)
}

func (h hooked) Create(ctx context.Context, name string) (objstore.Upload, error) {
	if err := h.before("create", name); err != nil {
		return nil, err
	}
	upload, err := h.Store.Create(ctx, name)
	if err != nil {
		return nil, err
	}
	return hookedUpload{upload, h.before, name}, nil
}

type hookedUpload struct {
	objstore.Upload
	before Hook
	name   string
}

func (u hookedUpload) Commit() error    { return u.commit(u.Upload.Commit) }
func (u hookedUpload) CommitNew() error { return u.commit(u.Upload.CommitNew) }

func (u hookedUpload) commit(commit func() error) error {
	if err := u.before("commit", u.name); err != nil {
		return err
	}
	return commit()
}

func (h hooked) List(ctx context.Context, folder string) ([]objstore.Entry, error) {
	if err := h.before("list", folder); err != nil {
		return nil, err
	}
	return h.Store.List(ctx, folder)
}

func (h hooked) Move(ctx context.Context, moves ...objstore.Move) error {
	if len(moves) > 0 {
		if err := h.before("move", moves[0].From); err != nil {
			return err
		}
	}
	return h.Store.Move(ctx, moves...)
}

func (h hooked) Delete(ctx context.Context, name string) error {
	if err := h.before("delete", name); err != nil {
		return err
	}
	return h.Store.Delete(ctx, name)
}
