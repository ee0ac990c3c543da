package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/arrowstream/arrowstream/internal/base/fault"
	"github.com/arrowstream/arrowstream/internal/base/options"
	"github.com/arrowstream/arrowstream/internal/io/format"
	"github.com/arrowstream/arrowstream/internal/io/objstore"
	"github.com/arrowstream/arrowstream/sources/internal/arrival"
)

// A folder is the set of files that a source's path selects.
type folder struct {
	path  string // As the user wrote it.
	store objstore.Store
	// only is the file's name, if the path names a single file. Otherwise steps has a pattern
	// for each path segment from the store's root to the files, or to their folders.
	only      string
	steps     []pattern
	filter    pattern
	recursive bool
	// above is the path from basePath to the store's root. It may contain partition folders.
	above string
	// spark is set once the folder is known to be the output of Spark's file sink.
	spark *sparkLog
	// mayChange means that files may be replaced while they are being read, as in a joined table.
	mayChange bool
	// watch, unless it is nil, watches each folder that is listed.
	watch *arrival.Folders
}

// An entry is a file as it was listed.
type entry struct {
	Name name  `json:"name"`
	Size int64 `json:"size"`
	// Modified is in microseconds.
	Modified int64 `json:"modified"`
	// Stamp changes whenever the file may have changed. A file with an unchanged stamp need not be inspected.
	Stamp uint64 `json:"stamp,omitempty,string"`
	// Sum is the checksum of a file that a stream has read, or zero if it is unknown.
	Sum uint64 `json:"sum,omitempty,string"`
}

const fileGone = "FAILED_READ_FILE.FILE_NOT_EXIST"

// folder resolves the source's path. It is treated as a pattern only if no file or folder has that exact name.
func (s Source) folder(ctx context.Context) (_ *folder, err error) {
	if s.Path == "" {
		return nil, invalid("the %s source needs a path", s.Format).WithHint("add OPTIONS (path 'folder')")
	}
	f := &folder{path: s.Path, recursive: s.RecursiveFileLookup}
	if f.filter, err = parsePattern("pathGlobFilter", s.PathGlobFilter); err != nil {
		return nil, err
	}
	err = f.locate(ctx, s.Path)
	if i := strings.IndexAny(s.Path, wildcards); i >= 0 && errors.Is(err, fs.ErrNotExist) {
		root, _ := filepath.Split(s.Path[:i])
		for name := range strings.SplitSeq(strings.TrimRight(filepath.ToSlash(s.Path[len(root):]), "/"), "/") {
			step, err := parsePattern("path", name)
			if err != nil {
				return nil, err
			}
			f.steps = append(f.steps, step)
		}
		err = f.locate(ctx, cmp.Or(root, "."))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, options.Blame("path", notFound(ctx, s.Path))
	}
	if objstore.IsTransient(err) {
		return nil, err // The error is transient, so the option is not to blame.
	}
	if err != nil {
		return nil, options.Fault("path", err)
	}
	if s.BasePath == "" {
		return f, nil
	}
	var inside bool
	f.above, inside = below(s.BasePath, f.store.Locate(""))
	if !inside {
		return nil, options.Blame("basePath", invalid("%s is not inside %s", s.Path, s.BasePath).
			WithHint("give the folder in which the table's partitions start"))
	}
	return f, nil
}

// absolute returns the canonical form of an address: absolute, and with single forward slashes.
func absolute(address string) string {
	if local, err := filepath.Abs(strings.TrimPrefix(address, "file://")); err == nil && !isRemote(address) {
		address = filepath.ToSlash(local)
	}
	return path.Clean(address)
}

// below returns the path that leads from a folder to an address, if that is inside it.
func below(folder, address string) (rest string, inside bool) {
	return strings.CutPrefix(absolute(address)+"/", strings.TrimSuffix(absolute(folder), "/")+"/")
}

// checkOutside returns an error if a folder that the source writes to would also be read as its input.
func (f *folder) checkOutside(option, address string) error {
	rest, inside := below(f.store.Locate(""), address)
	first, _, _ := strings.Cut(rest, "/")
	if address == "" || !inside || f.only != "" || hidden(first) || len(f.steps) > 0 && first != "" && !f.steps[0].matches(first) {
		return nil
	}
	return options.Blame(option, invalid("%s is inside %s, so its files would be read too", address, f.path).
		WithHint("give a folder elsewhere, or one whose name starts with _"))
}

// locate finds out whether an address is a folder or a file.
func (f *folder) locate(ctx context.Context, address string) (err error) {
	if f.store, err = objstore.At(ctx, address); err != nil {
		return err
	}
	_, listErr := f.store.List(ctx, "")
	if listErr == nil || errors.Is(listErr, fs.ErrNotExist) || errors.Is(listErr, fs.ErrPermission) || f.steps != nil {
		return listErr
	}
	if _, explained := errors.AsType[*fault.Error](listErr); explained {
		return listErr // A remote store has already explained the error.
	}
	parent, base := filepath.Split(address)
	if f.store, err = objstore.At(ctx, cmp.Or(parent, ".")); err != nil || base == "" {
		return listErr
	}
	f.only = base
	if _, err = f.size(ctx, name(base)); err != nil && !errors.Is(listErr, syscall.ENOTDIR) {
		return listErr
	}
	return err
}

// notFound returns the error for a missing path. It finds the first missing
// segment, and suggests a similar name in that folder.
func notFound(ctx context.Context, address string) *fault.Error {
	missing := fault.Invalid(fault.Position{}, "PATH_NOT_FOUND", "the path %s does not exist", address)
	for rest := address; rest != ""; {
		parent, base := filepath.Split(strings.TrimRight(rest, "/"))
		store, err := objstore.At(ctx, cmp.Or(parent, "."))
		if err != nil || base == "" {
			break
		}
		siblings, err := store.List(ctx, "")
		if err != nil {
			rest = parent
			continue
		}
		var names []string
		for _, sibling := range siblings {
			names = append(names, sibling.Name)
		}
		if nearest, ok := fault.Nearest(base, names); ok && nearest != base {
			return missing.WithHint("did you mean %q?", parent+nearest+address[len(parent)+len(base):])
		}
		break
	}
	if isRemote(address) {
		return missing.WithHint("put a file there first; in a bucket, a folder exists only while it holds one")
	}
	return missing.WithHint("create the folder first; a relative path starts at the working directory")
}

func isRemote(address string) bool {
	return strings.Contains(address, "://") && !strings.HasPrefix(address, "file://")
}

func isHDFS(address string) bool { return strings.HasPrefix(strings.ToLower(address), "hdfs://") }

func (f *folder) size(ctx context.Context, file name) (int64, error) {
	object, err := f.store.Open(ctx, string(file))
	if err != nil {
		return 0, err
	}
	return object.Size(), object.Close()
}

// file returns a format.File that reads only the bytes that the entry had when it
// was listed, so that a replay gives the same rows.
func (f *folder) file(e entry) format.File {
	file := format.File{Path: f.store.Locate(string(e.Name)), Size: e.Size, Modified: time.UnixMicro(e.Modified)}
	file.Open = func(ctx context.Context) (format.Content, error) {
		object, err := f.store.Open(ctx, string(e.Name))
		switch {
		case f.mayChange && errors.Is(err, fs.ErrNotExist):
			return nil, replacedError(file.Path)
		case f.mayChange && err == nil && object.Size() != e.Size:
			return nil, errors.Join(replacedError(file.Path), object.Close())
		case errors.Is(err, fs.ErrNotExist):
			gone := fault.Failed(fileGone, "the file was removed before its batch was committed")
			return nil, fault.At(fault.Position{File: file.Path}, gone.WithHint("put it back, or set ignoreMissingFiles to go on without it"))
		case err != nil:
			return nil, file.Unreadable("%w", err)
		case object.Size() < e.Size:
			shrunk := file.Unreadable("the file had %d bytes when it was listed, and now has %d", e.Size, object.Size())
			return nil, errors.Join(shrunk.WithHint("put it back as it was, or start again with a new checkpoint"), object.Close())
		}
		return object, nil
	}
	return file
}

// replacedError is a transient error: the next listing will have the file that replaced this one.
type replacedError string

func (r replacedError) Error() string { return string(r) + " was replaced while it was being read" }
func (replacedError) Temporary() bool { return true }
