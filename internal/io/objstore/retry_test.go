package objstore_test

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"testing"
	"time"

	"github.com/arrowstream/arrowstream/internal/io/objstore"
)

type passingFault struct{ error }

func (passingFault) Temporary() bool { return true }

var (
	errReset = passingFault{errors.New("reset")}
	quick    = objstore.Policy{Attempts: 4, FirstPause: time.Nanosecond}
)

// A faulty store runs each commit and each move through around, which can inject an error.
type faulty struct {
	objstore.Memory
	calls  int
	around func(call int, do func() error) error
}

func (f *faulty) call(do func() error) error {
	f.calls++
	return f.around(f.calls, do)
}

func (f *faulty) Move(ctx context.Context, moves ...objstore.Move) error {
	for _, move := range moves {
		if err := f.call(func() error { return f.Memory.Move(ctx, move) }); err != nil {
			return err
		}
	}
	return nil
}

func (f *faulty) Create(ctx context.Context, name string) (objstore.Upload, error) {
	upload, err := f.Memory.Create(ctx, name)
	return faultyUpload{upload, f}, err
}

type faultyUpload struct {
	objstore.Upload
	store *faulty
}

func (u faultyUpload) CommitNew() error { return u.store.call(u.Upload.CommitNew) }

// losingAnswer carries out every call, but reports an error for the given one.
func losingAnswer(lost int) *faulty {
	return &faulty{around: func(call int, do func() error) error {
		err := do()
		if call != lost {
			return err
		}
		return errReset
	}}
}

func TestRetriesAreBoundedAndOnlyForTransientErrors(t *testing.T) {
	for fault, attempts := range map[error]int{errReset: 4, fs.ErrPermission: 1, syscall.ENOSPC: 1} {
		store := &faulty{around: func(int, func() error) error { return fault }}
		err := objstore.PutNew(t.Context(), objstore.Retrying(store, quick), "name", nil)
		if !errors.Is(err, fault) || store.calls != attempts || objstore.IsTransient(err) != (attempts > 1) {
			t.Errorf("%v: got %v after %d attempts", fault, err, store.calls)
		}
	}
}

func TestPauseEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	store := &faulty{around: func(int, func() error) error {
		cancel()
		return errReset
	}}
	retrying := objstore.Retrying(store, objstore.Policy{FirstPause: time.Hour})
	if err := objstore.PutNew(ctx, retrying, "name", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestRetriedCreateTellsItselfFromARival(t *testing.T) {
	for rival, want := range map[string]error{"": nil, "ourz": fs.ErrExist, "longer": fs.ErrExist} {
		store := losingAnswer(1)
		if rival != "" {
			_ = objstore.Put(t.Context(), store, "name", []byte(rival))
		}
		if err := objstore.PutNew(t.Context(), objstore.Retrying(store, quick), "name", []byte("ours")); !errors.Is(err, want) {
			t.Errorf("against %q: got %v, want %v", rival, err, want)
		}
	}
	store := losingAnswer(0)
	_ = objstore.Put(t.Context(), store, "name", []byte("same"))
	if err := objstore.PutNew(t.Context(), objstore.Retrying(store, quick), "name", []byte("same")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("with no retry: got %v", err)
	}
}

func TestRetriedMoveFinishes(t *testing.T) {
	for lost := 1; lost <= 3; lost++ {
		store, moves := losingAnswer(lost), []objstore.Move{{From: "a", To: "to/a"}, {From: "b", To: "to/b"}, {From: "c", To: "to/c"}}
		for _, move := range moves {
			_ = objstore.Put(t.Context(), store, move.From, nil)
		}
		err := objstore.Retrying(store, quick).Move(t.Context(), moves...)
		if moved, _ := store.List(t.Context(), "to"); err != nil || len(moved) != 3 {
			t.Errorf("losing answer %d: moved %v, %v", lost, moved, err)
		}
	}
	if err := objstore.Retrying(losingAnswer(1), quick).Move(t.Context(), objstore.Move{From: "a", To: "b"}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("moving nothing: got %v", err)
	}
}
