// Package objstore is the storage that checkpoints, file sources and file sinks share.
//
// A Store is a tree of named, immutable objects, on a local disk, in memory or behind a Driver. An object appears whole and durably or
// not at all. CommitNew lets exactly one of several writers take a name, which is what logs are built on.
package objstore

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"path"
	"strings"
	"syscall"
	"time"
)

// A Store is a tree of objects, named by slash-separated paths below its root.
// It is safe for concurrent use. A missing object is an error that matches fs.ErrNotExist.
type Store interface {
	// Open returns an object, whose reads end with ctx.
	Open(ctx context.Context, name string) (Object, error)
	// Create starts an object, which exists only once it is committed. A remote
	// upload ends with ctx, which must therefore last until the commit.
	Create(ctx context.Context, name string) (Upload, error)
	// List returns what is directly in a folder, in order of name. The root is "".
	List(ctx context.Context, folder string) ([]Entry, error)
	// Move renames objects in any order, and returns once that is durable. Each appears whole. An
	// interrupted move may leave both names, and can then be repeated.
	Move(ctx context.Context, moves ...Move) error
	// Delete removes an object, or a folder with all it holds. A missing one is no error.
	Delete(ctx context.Context, name string) error
	// Locate returns an object's address as a user would write it, for messages.
	Locate(name string) string
}

// An Object is open for reading, by any number of goroutines.
type Object interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// An Upload is an object being written. It ends with one call of Commit, CommitNew or Abort.
type Upload interface {
	io.Writer
	// Commit makes the object durable and visible, and replaces any object of the same name.
	Commit() error
	// CommitNew is like Commit, but fails with fs.ErrExist if the name is taken.
	CommitNew() error
	Abort()
}

// uploadPrefix starts the name of an object that is still being written. The
// dot hides it from readers of the folder.
const uploadPrefix = ".upload-"

// UploadBeside returns a new hidden name in the folder of the given one.
func UploadBeside(name string) string { return path.Join(path.Dir(name), uploadPrefix+rand.Text()) }

// IsUpload reports whether a listed name is an unfinished upload, such as a killed process leaves.
func IsUpload(name string) bool { return strings.HasPrefix(name, uploadPrefix) }

// An Entry is an object or folder in a listing.
type Entry struct {
	Name     string // without its folder
	Folder   bool
	Size     int64
	Modified time.Time
	// Revision, unless it is zero, changes whenever a file is written or replaced, even if its modification time is then set back.
	Revision uint64
}

// A Move gives an object another name.
type Move struct{ From, To string }

// Get returns the content of an object.
func Get(ctx context.Context, store Store, name string) ([]byte, error) {
	object, err := store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	data := make([]byte, object.Size())
	_, err = io.ReadFull(io.NewSectionReader(object, 0, object.Size()), data)
	return data, errors.Join(err, object.Close())
}

// Put stores an object, and replaces any object of the same name.
func Put(ctx context.Context, store Store, name string, data []byte) error {
	return upload(ctx, store, name, data, Upload.Commit)
}

// PutNew stores an object, or fails with fs.ErrExist if the name is taken.
func PutNew(ctx context.Context, store Store, name string, data []byte) error {
	return upload(ctx, store, name, data, Upload.CommitNew)
}

func upload(ctx context.Context, store Store, name string, data []byte, commit func(Upload) error) (err error) {
	const attempts = 3
	for range attempts {
		err = uploadOnce(ctx, store, name, data, commit)
		if !errors.Is(err, ErrUploadLost) {
			break
		}
	}
	return err
}

func uploadOnce(ctx context.Context, store Store, name string, data []byte, commit func(Upload) error) error {
	up, err := store.Create(ctx, name)
	if err != nil {
		return err
	}
	if _, err := up.Write(data); err != nil {
		up.Abort()
		return err
	}
	return commit(up)
}

// Probe returns the error that opening an object gives, if any.
func Probe(ctx context.Context, store Store, name string) error {
	object, err := store.Open(ctx, name)
	if err != nil {
		return err
	}
	return object.Close()
}

// Cleanup returns a context for cleaning up after a query's own context has ended. It has a short timeout, in case the store is down.
func Cleanup() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), 5*time.Second)
}

// Remedy says what to do about a failure to write.
func Remedy(err error) string {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return "the disk is full: make room, and run the query again; it resumes from its checkpoint"
	}
	return "check that the place exists and may be written to, and run the query again; it resumes from its checkpoint"
}
