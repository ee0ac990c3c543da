package objstore

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/arrowstream/arrowstream/internal/base/fault"
)

// Local returns the store in a folder of this machine.
func Local(folder string) Store { return OnDisk(vfs.Default, folder) }

// OnDisk returns the store in a folder of any file system, such as one that a test can crash.
func OnDisk(disk vfs.FS, folder string) Store {
	return &local{disk: disk, root: filepath.Clean(folder), renameIfFree: renameIfFree}
}

type local struct {
	disk vfs.FS
	root string
	// renameIfFree is the one operation that disk lacks.
	renameIfFree func(from, to string) error
	// durable holds the folders whose directory entries this store has synced.
	durable sync.Map
}

func (l *local) Locate(name string) string { return filepath.Join(l.root, filepath.FromSlash(name)) }

func (l *local) Open(_ context.Context, name string) (Object, error) {
	path := l.Locate(name)
	// Opening a pipe would wait for a writer.
	if info, err := l.disk.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: path, Err: errors.New("it is a folder, a pipe or a device, and not a file")}
	}
	file, err := l.disk.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return localObject{file, info.Size()}, nil
}

type localObject struct {
	vfs.File
	size int64
}

func (o localObject) Size() int64 { return o.size }

// Create writes to a hidden file beside the final one.
func (l *local) Create(_ context.Context, name string) (Upload, error) {
	u := &localUpload{store: l, hidden: l.Locate(UploadBeside(name)), path: l.Locate(name)}
	err := l.inFolder(filepath.Dir(u.path), func() (err error) {
		u.file, err = l.disk.Create(u.hidden, vfs.WriteCategoryUnspecified)
		return err
	})
	if err != nil {
		return nil, err
	}
	return u, nil
}

type localUpload struct {
	store        *local
	file         vfs.File
	hidden, path string
}

func (u *localUpload) Write(data []byte) (int, error) { return u.file.Write(data) }

func (u *localUpload) Commit() error { return u.commit(u.store.disk.Rename) }

func (u *localUpload) CommitNew() error { return u.commit(u.store.nameIfFree) }

// nameIfFree gives a file a new name only if that name is free. It uses a hard link, which is the only portable way to do so. On a
// file system without hard links, such as many SMB shares, it uses a rename that refuses to replace a file.
func (l *local) nameIfFree(from, to string) error {
	err := l.disk.Link(from, to)
	if !isUnsupported(err) {
		return err
	}
	err = l.renameIfFree(from, to)
	if !isUnsupported(err) {
		return err
	}
	return fault.Failed("", "the file system of %s has neither hard links nor a rename that refuses a taken name, "+
		"so it cannot keep two runs from overwriting each other", filepath.Dir(to)).
		WithHint("use a local disk or NFS; for a mounted bucket, give the bucket's own address, such as s3://bucket/path")
}

// isUnsupported reports whether an error is one by which file systems say that they lack an operation.
func isUnsupported(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EINVAL)
}

// commit syncs the content, then gives it its final name, and then syncs the folder.
// After a crash, the name never refers to partial data.
func (u *localUpload) commit(name func(from, to string) error) error {
	err := errors.Join(u.file.Sync(), u.close())
	if err == nil {
		err = name(u.hidden, u.path)
	}
	u.Abort()
	if err != nil {
		return err
	}
	return u.store.sync(filepath.Dir(u.path))
}

func (u *localUpload) close() (err error) {
	if u.file != nil {
		err, u.file = u.file.Close(), nil
	}
	return err
}

func (u *localUpload) Abort() {
	_ = u.close()
	_ = u.store.disk.Remove(u.hidden) // after a rename, the file is already gone
}

// List follows symbolic links, and leaves out entries that are deleted while it runs.
func (l *local) List(ctx context.Context, folder string) ([]Entry, error) {
	return l.ListAfter(ctx, folder, "")
}

func (l *local) ListAfter(_ context.Context, folder, after string) ([]Entry, error) {
	path := l.Locate(folder)
	names, err := l.disk.List(path)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name <= after })
	slices.Sort(names)
	entries := make([]Entry, 0, len(names))
	for _, name := range names {
		info, err := l.disk.Stat(filepath.Join(path, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, Entry{
			Name: name, Folder: info.IsDir(), Size: info.Size(), Modified: info.ModTime(), Revision: revisionOf(info),
		})
	}
	return entries, nil
}

// Move renames files and then syncs each folder that received one.
func (l *local) Move(_ context.Context, moves ...Move) error {
	var folders []string
	for _, move := range moves {
		to := l.Locate(move.To)
		if !slices.Contains(folders, filepath.Dir(to)) {
			folders = append(folders, filepath.Dir(to))
		}
		if err := l.inFolder(filepath.Dir(to), func() error { return l.disk.Rename(l.Locate(move.From), to) }); err != nil {
			return err
		}
	}
	for _, folder := range folders {
		if err := l.sync(folder); err != nil {
			return err
		}
	}
	return nil
}

// Delete does not sync, because callers delete only files that are harmless if they reappear after a crash.
func (l *local) Delete(_ context.Context, name string) error { return l.disk.RemoveAll(l.Locate(name)) }

// inFolder runs an operation that needs a folder. It first creates the folder if that does not exist or has been removed.
func (l *local) inFolder(folder string, do func() error) error {
	if _, known := l.durable.Load(folder); known {
		if err := do(); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := l.makeFolder(folder); err != nil {
		return err
	}
	l.durable.Store(folder, true)
	return do()
}

// makeFolder creates a folder and syncs every directory entry on its path, since otherwise a crash could lose all that it holds.
// Existing folders are synced too, because the process that created them may have died before it synced them.
func (l *local) makeFolder(path string) error {
	if err := l.disk.MkdirAll(path, 0o777); err != nil {
		return err
	}
	for ; filepath.Dir(path) != path; path = filepath.Dir(path) {
		// A folder above the root that cannot be synced was not created by this store, so that error is ignored.
		if err := l.sync(filepath.Dir(path)); err != nil && (len(path) > len(l.root) || !cannotSync(err)) {
			return err
		}
	}
	return nil
}

func cannotSync(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) ||
		errors.Is(err, syscall.EROFS) || errors.Is(err, errors.ErrUnsupported)
}

func (l *local) sync(path string) error {
	folder, err := l.disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
